"""Python's arithmetic on 64-bit words. An operation returns its result and a Stop, or 0."""

from __future__ import annotations

import math

import numpy as np

from ascdsl_backends.interpreter.bytecode.operations import Op, Stop
from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.elements import decode, encode
from ascdsl_backends.interpreter.native.intrinsics import (
    bits_of_double,
    double_from_bits,
    product_overflows,
    wrapping_add,
    wrapping_sub,
)
from ascdsl_isa.program.scalar import INT_MAX, INT_MIN

_OVERFLOW, _BY_ZERO, _DOMAIN = map(int, (Stop.OVERFLOW, Stop.DIVISION_BY_ZERO, Stop.DOMAIN))


@inlined
def on_integers(op: int, a: int, b: int) -> tuple[int, int]:
    if op == Op.MOVE:
        return a, 0
    if op == Op.ADD:
        total = wrapping_add(a, b)
        return total, _OVERFLOW if (a ^ total) & (b ^ total) < 0 else 0
    if op == Op.SUB:
        difference = wrapping_sub(a, b)
        return difference, _OVERFLOW if (a ^ b) & (a ^ difference) < 0 else 0
    if op == Op.MUL:
        return (0, _OVERFLOW) if product_overflows(a, b) else (a * b, 0)
    if op == Op.FLOOR_DIV:
        if b == 0 or (b == -1 and a == INT_MIN):
            return 0, _OVERFLOW if b else _BY_ZERO
        return a // b, 0
    if op == Op.MOD:
        if b > 0 and b & (b - 1) == 0:
            return a & (b - 1), 0
        return (a % b, 0) if b else (0, _BY_ZERO)
    if op == Op.AND:
        return a & b, 0
    if op == Op.OR:
        return a | b, 0
    if op == Op.XOR:
        return a ^ b, 0
    if op == Op.SHR and b >= 0:
        return a >> min(b, 63), 0
    if op == Op.MIN:
        return min(a, b), 0
    if op == Op.MAX:
        return max(a, b), 0
    if op == Op.LT:
        return int(a < b), 0
    if op == Op.LE:
        return int(a <= b), 0
    if op == Op.EQ:
        return int(a == b), 0
    if op == Op.NE:
        return int(a != b), 0
    return _rare_on_integers(op, a, b)


@inner
def _rare_on_integers(op: int, a: int, b: int) -> tuple[int, int]:
    if op == Op.ENCODE:
        return encode(a, b), 0
    if op == Op.DECODE:
        return decode(a, b), 0
    if op == Op.TO_FLOAT:
        return bits_of_double(float(a)), 0
    if op == Op.ABS:
        return abs(a), _OVERFLOW if a == INT_MIN else 0
    if b < 0:
        return 0, _DOMAIN
    if op == Op.SHL:
        shifted = a << min(b, 63)
        return shifted, _OVERFLOW if a and (b > 63 or shifted >> b != a) else 0
    power = 1
    for _ in range(min(b, 64 + b % 2)):  # past 64, only 0, 1 and -1 have not overflowed
        if product_overflows(power, a):
            return 0, _OVERFLOW
        power *= a
    return power, 0


@inlined
def trips(start: int, stop: int, step: int) -> int:
    if start >= stop if step > 0 else start <= stop:
        return 0
    distance = np.uint64(wrapping_sub(stop, start) if step > 0 else wrapping_sub(start, stop))
    stride = np.uint64(step if step > 0 else wrapping_sub(0, step))
    return int(min((distance - np.uint64(1)) // stride, np.uint64(INT_MAX - 1))) + 1


@inner
def on_floats(op: int, left: int, right: int) -> tuple[int, int]:
    a, b = double_from_bits(left), double_from_bits(right)
    if op == Op.TO_INT:
        return (int(a), 0) if -(2.0**63) <= a < 2.0**63 else (0, _OVERFLOW)
    if op == Op.FLOAT_LT:
        return int(a < b), 0
    if op == Op.FLOAT_LE:
        return int(a <= b), 0
    if op == Op.FLOAT_EQ:
        return int(a == b), 0
    if op == Op.FLOAT_NE:
        return int(a != b), 0
    if op == Op.FLOAT_ADD:
        result = a + b
    elif op == Op.FLOAT_SUB:
        result = a - b
    elif op == Op.FLOAT_MUL:
        result = a * b
    elif op == Op.FLOAT_MIN:
        result = b if b < a else a
    elif op == Op.FLOAT_MAX:
        result = b if b > a else a
    elif op == Op.FLOAT_SQRT:
        if a < 0:
            return 0, _DOMAIN
        result = math.sqrt(a)
    elif op == Op.FLOAT_POW:
        result = a**b
        if math.isfinite(a) and math.isfinite(b) and not math.isfinite(result):
            return 0, _BY_ZERO if a == 0 else _OVERFLOW if result == result else _DOMAIN
    elif b == 0:
        return 0, _BY_ZERO
    else:
        result = a / b if op == Op.FLOAT_DIV else a % b if op == Op.FLOAT_MOD else a // b
    return bits_of_double(result), 0
