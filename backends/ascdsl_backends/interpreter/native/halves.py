"""LLVM IR that converts between half and float, for one value or a vector, on any processor.

A half is given as its 16 bits. Rounding is to nearest even, and a NaN becomes a quiet NaN.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir

from ascdsl_backends.interpreter.native.processor import CONVERTS_HALVES

_I16, _I32, _F16, _F32 = ir.IntType(16), ir.IntType(32), ir.HalfType(), ir.FloatType()
_INFINITY, _QUIET, _HALF_INFINITY = 0x7F800000, 0x400000, 0x7C00
_DROPPED_BITS = 13
_REBIAS = (127 - 15) << 23
_SMALLEST_NORMAL, _TOO_LARGE = (127 - 14) << 23, (127 + 16) << 23
_ONE_HALF = 126 << 23
"""The floats from 0.5 up are as far apart as the subnormal halves."""


def widen(builder: Any, bits: Any) -> Any:
    if CONVERTS_HALVES:
        return builder.fpext(builder.bitcast(bits, _like(bits, _F16)), _like(bits, _F32))
    return widen_in_software(builder, bits)


def narrow(builder: Any, value: Any) -> Any:
    if CONVERTS_HALVES:
        return builder.bitcast(builder.fptrunc(value, _like(value, _F16)), _like(value, _I16))
    return narrow_in_software(builder, value)


def widen_in_software(builder: Any, bits: Any) -> Any:
    word, floats = _like(bits, _I32), _like(bits, _F32)
    bits = builder.zext(bits, word)
    size = builder.and_(bits, word(0x7FFF))
    moved = builder.shl(size, word(_DROPPED_BITS))
    raised = builder.bitcast(builder.or_(size, word(_ONE_HALF)), floats)
    result = _first_that_holds(
        builder,
        size,
        (0x400, builder.bitcast(builder.fsub(raised, floats(0.5)), word)),
        (_HALF_INFINITY, builder.add(moved, word(_REBIAS))),
        (_HALF_INFINITY + 1, word(_INFINITY)),
        otherwise=builder.or_(moved, word(_INFINITY | _QUIET)),
    )
    sign = builder.shl(builder.xor(bits, size), word(16))
    return builder.bitcast(builder.or_(result, sign), floats)


def narrow_in_software(builder: Any, value: Any) -> Any:
    word, floats = _like(value, _I32), value.type
    bits = builder.bitcast(value, word)
    size = builder.and_(bits, word(0x7FFFFFFF))
    kept = builder.lshr(size, word(_DROPPED_BITS))
    raised = builder.bitcast(builder.fadd(builder.bitcast(size, floats), floats(0.5)), word)
    nudge = builder.add(builder.and_(kept, word(1)), word(0xFFF - _REBIAS))
    result = _first_that_holds(
        builder,
        size,
        (_SMALLEST_NORMAL, builder.sub(raised, word(_ONE_HALF))),
        (_TOO_LARGE, builder.lshr(builder.add(size, nudge), word(_DROPPED_BITS))),
        (_INFINITY + 1, word(_HALF_INFINITY)),
        otherwise=builder.or_(builder.and_(kept, word(0x3FF)), word(0x7E00)),
    )
    sign = builder.lshr(builder.xor(bits, size), word(16))
    return builder.trunc(builder.or_(result, sign), _like(value, _I16))


def _first_that_holds(builder: Any, size: Any, *cases: tuple[int, Any], otherwise: Any) -> Any:
    """The value of the first case whose bound is above `size`."""
    for bound, value in reversed(cases):
        otherwise = builder.select(
            builder.icmp_signed("<", size, size.type(bound)), value, otherwise
        )
    return otherwise


def _like(value: Any, element: Any) -> Any:
    is_vector = isinstance(value.type, ir.VectorType)
    return ir.VectorType(element, value.type.count) if is_vector else element
