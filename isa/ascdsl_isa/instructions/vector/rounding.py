"""Conversion between element types, in each rounding mode."""

from __future__ import annotations

import enum
import math

from ascdsl_isa.instructions.definition.vectors import (
    FLOAT_FORMATS,
    Vector,
    constant,
    function,
    is_signed,
    where,
)
from ascdsl_isa.instructions.vector.formulas import canonical
from ascdsl_isa.machine.dtypes import DType, float32, float64, int32, int64, uint64


class RoundMode(enum.IntEnum):
    """How a cast rounds. RINT and NONE round a tie to even, and ROUND rounds it away from zero."""

    CAST_NONE = 0
    CAST_RINT = 1
    CAST_FLOOR = 2
    CAST_CEIL = 3
    CAST_ROUND = 4
    CAST_TRUNC = 5
    CAST_ODD = 6


TO_EVEN = (RoundMode.CAST_NONE, RoundMode.CAST_RINT)


_DIRECTIONS = {
    **dict.fromkeys(TO_EVEN, "rint"),
    RoundMode.CAST_FLOOR: "floor",
    RoundMode.CAST_CEIL: "ceil",
    RoundMode.CAST_TRUNC: "trunc",
}


def convert(values: Vector, to: DType, mode: RoundMode, *, saturate: bool = True) -> Vector:
    """A cast to the same floating type rounds to a whole number, and turns -0 into +0.

    With `saturate`, an integer result is clamped. Without it, a finite number wraps. NaN gives 0.
    """
    if not to.floating:
        narrow = _from_float if values.dtype.floating else _from_integer
        return narrow(values, to, mode, saturate).astype(to)
    if values.dtype is to:
        return canonical(_to_whole(values.astype(float32) + 0.0, mode).astype(to))
    if mode not in TO_EVEN and values.dtype is float32 and to.bits == 16:
        return _from_nearest(values, to, mode)
    if mode not in TO_EVEN or to.bits == 4:
        values = _to_precision(_as_double(values), to, mode)
    return canonical(values.astype(to))


def clamped(values: Vector, low: float, high: float) -> Vector:
    """NaN stays as it is."""
    return where(values < low, low, where(values > high, high, values))


def _to_whole(values: Vector, mode: RoundMode) -> Vector:
    if mode in _DIRECTIONS:
        return function(_DIRECTIONS[mode], values)
    whole = function("trunc", values)
    if mode is RoundMode.CAST_ROUND:
        outwards = abs(values - whole) >= 0.5
    else:
        outwards = (abs(values - whole) > 0) & function("trunc", whole * 0.5).equals(whole * 0.5)
    return where(outwards, where(values < 0, whole - 1, whole + 1), whole)


def limits(dtype: DType) -> tuple[int, int]:
    """The least and the greatest number of an integer type."""
    low = -(1 << dtype.bits - 1) if is_signed(dtype) else 0
    return low, low + (1 << dtype.bits) - 1


def _from_integer(values: Vector, to: DType, mode: RoundMode, saturate: bool) -> Vector:
    if values.dtype.bits == 4:
        values = values.astype(int32)
    (least, greatest), (low, high) = limits(values.dtype), limits(to)
    return clamped(values, max(low, least), min(high, greatest)) if saturate else values


def _from_float(values: Vector, to: DType, mode: RoundMode, saturate: bool) -> Vector:
    low, high = limits(to)
    whole = _to_whole(values if values.dtype is float64 else values.astype(float32), mode)
    if saturate:
        above, below = whole >= high + 1, whole < low
        inside = where(whole.is_nan(), 0, whole.astype(int32 if high < 1 << 31 else int64))
    else:
        above, below = whole.equals(math.inf), whole.equals(-math.inf)
        inside = where(abs(whole) < 2.0**63, whole.astype(int64), 0)
    return where(above, high, where(below, low, inside))


def _from_nearest(values: Vector, to: DType, mode: RoundMode) -> Vector:
    """The result is the nearest number or its neighbour, so no doubles are needed."""
    if mode is RoundMode.CAST_ROUND:  # the lowest bit moves only a tie, and moves it outwards
        nudged = where(abs(values) < math.inf, values.raw() | 1, values.raw())
        return canonical(nudged.view(float32).astype(to))
    nearest = values.astype(to)
    size, wanted = abs(nearest.astype(float32)), abs(values)
    inexact = (size < wanted) | (size > wanted)
    bits = where(size > wanted, nearest.raw() - 1, nearest.raw())
    if mode is RoundMode.CAST_ODD:
        bits = where(inexact, bits | 1, bits)
    elif mode is not RoundMode.CAST_TRUNC:
        outwards = values > 0 if mode is RoundMode.CAST_CEIL else values < 0
        bits = where(inexact & outwards, bits + 1, bits)
    return canonical(bits.view(to))


def _as_double(values: Vector) -> Vector:
    """Exact, except that a long int64 keeps a sticky bit, so that it still rounds correctly."""
    if values.dtype is int64:
        sticky = values & ~0x7FF | ((values & 0x7FF) > 0).astype(int64) << 11
        values = where((values >= 1 << 53) | (values <= -1 << 53), sticky, values)
    return values.astype(float64)


def _to_precision(values: Vector, to: DType, mode: RoundMode) -> Vector:
    """Doubles that `to` holds exactly, or that overflow it."""
    mantissa, lowest, largest = FLOAT_FORMATS[to]
    power = clamped((values.raw() & 0x7FF << 52).view(float64), 2.0**lowest, 2.0**200)
    last_place = power * 2.0**-mantissa
    inverse = (constant(2046 << 52, uint64) - last_place.raw()).view(float64)
    rounded = _to_whole(values * inverse, mode) * last_place
    if to.bits == 4:
        return clamped(where(values.is_nan(), 0, rounded), -largest, largest)
    inward = (RoundMode.CAST_TRUNC, RoundMode.CAST_ODD)
    low = -largest if mode in (*inward, RoundMode.CAST_CEIL) else -math.inf
    high = largest if mode in (*inward, RoundMode.CAST_FLOOR) else math.inf
    return where(abs(values).equals(math.inf), values, clamped(rounded, low, high))
