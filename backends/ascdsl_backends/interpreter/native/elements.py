"""Single elements of any scalar dtype: in memory as bits, in registers as integers or doubles."""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.native import intrinsics as raw
from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType

# An integer's code is its width in bits, negative if it is signed.
HALF, BFLOAT16, FLOAT32, FLOAT64 = 101, 102, 103, 104
_FLOAT_CODES = {
    dtypes.half: HALF,
    dtypes.bfloat16: BFLOAT16,
    dtypes.float32: FLOAT32,
    dtypes.float64: FLOAT64,
}


def element_code(dtype: DType) -> int:
    """Types that the scalar unit cannot compute in count as unsigned integers."""
    signed = dtype.name.startswith("int")
    return _FLOAT_CODES.get(dtype, -dtype.bits if signed else dtype.bits)


@inlined
def bits_of_bfloat16(value: np.float32) -> int:
    bits: int = raw.bits_of_float(value)
    if value != value:
        return (bits >> 16) | 0x40
    return (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16


@inner
def _round_to_odd(value: float) -> np.float32:
    """A float32 that rounds to 16 bits as the double itself would."""
    narrow = np.float32(value)
    if narrow == value or value != value:
        return narrow
    odd: np.float32 = raw.float_from_bits(
        (raw.bits_of_float(narrow) - (abs(narrow) > abs(value))) | 1
    )
    return odd


@inner
def decode(bits: int, code: int) -> int:
    """The register word for an element's bits."""
    word: int = bits
    if code == HALF:
        word = raw.bits_of_double(raw.half_from_bits(bits))
    elif code == BFLOAT16:
        word = raw.bits_of_double(raw.float_from_bits(bits << 16))
    elif code == FLOAT32:
        word = raw.bits_of_double(raw.float_from_bits(bits))
    elif code < 0:
        word = (bits << (64 + code)) >> (64 + code)
    elif code < 64:
        word = bits & ((1 << code) - 1)
    return word


@inner
def encode(word: int, code: int) -> int:
    """An element's bits, for a register word of the matching kind."""
    bits: int = word
    if code == HALF:
        bits = raw.bits_of_half(_round_to_odd(raw.double_from_bits(word)))
    elif code == BFLOAT16:
        bits = bits_of_bfloat16(_round_to_odd(raw.double_from_bits(word)))
    elif code == FLOAT32:
        bits = raw.bits_of_float(np.float32(raw.double_from_bits(word)))
    elif abs(code) < 64:
        bits = word & ((1 << abs(code)) - 1)
    return bits


@inlined
def load(address: int, size: int) -> int:
    if size <= 2:
        return int(raw.load8(address) if size == 1 else raw.load16(address))
    return int(raw.load32(address) if size == 4 else raw.load64(address))


@inlined
def store(address: int, size: int, bits: int) -> None:
    if size == 1:
        raw.store8(address, bits)
    elif size == 2:
        raw.store16(address, bits)
    elif size == 4:
        raw.store32(address, bits)
    else:
        raw.store64(address, bits)
