"""The scalar unit's arithmetic: counting bits, conversions and the limits of types."""

from __future__ import annotations

import math
from typing import Any

import attrs

from ascdsl.language.builder import require
from ascdsl.language.scalars import (
    Int,
    Number,
    bitcast,
    convert,
    integer,
    maximum,
    minimum,
    saved,
    select,
)
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.vector.rounding import RoundMode
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType

__all__ = [
    "NumericLimits",
    "count_bits_cnt_same_as_sign_bit",
    "count_leading_zero",
    "get_bit_count",
    "get_sff_value",
    "get_uint_div_magic_and_shift",
    "scalar_cast",
    "scalar_count_leading_zero",
    "scalar_get_count_of_value",
    "scalar_get_sff_value",
]

_SIGN, _INT32_SIGN = 1 << 63, 1 << 31
_FRACTION_BITS = {dtypes.half: 10, dtypes.bfloat16: 7, dtypes.float32: 23}


def _word(value: Int) -> Any:
    """The value's 64 bits, as the signed number that a register holds."""
    if isinstance(value, int) and _SIGN <= value < 2 * _SIGN:
        return value - 2 * _SIGN
    return saved(integer(value, "value_in"), "bits")


def _matching(value: Int, count_value: Int) -> Any:
    """A one for each bit that equals `count_value`."""
    is_bit = (count_value == 0) | (count_value == 1)
    require(is_bit, Kind.RANGE, f"count_value is {count_value}, but must be 0 or 1")
    return saved(_word(value) ^ (count_value - 1), "bits")


def _ones(word: Any) -> Any:
    # The sign is counted apart, because the sum of the top two bits would overflow.
    sign, word = word >> 63 & 1, saved(word & (_SIGN - 1), "bits")
    for width in (1, 2, 4, 8, 16, 32):
        low_halves = (2 * _SIGN - 1) // ((1 << width) + 1)
        word = saved((word & low_halves) + (word >> width & low_halves), "ones")
    return word + sign


def _spread(word: Any) -> Any:
    """Ones from the highest one downwards."""
    for width in (1, 2, 4, 8, 16, 32):
        word = saved(word | word >> width, "bits")
    return word


def get_bit_count(value_in: Int, count_value: Int) -> Any:
    """How many of the value's 64 bits equal `count_value`, which is 0 or 1."""
    return _ones(_matching(value_in, count_value))


def get_sff_value(value_in: Int, count_value: Int) -> Any:
    """The position of the lowest bit that equals `count_value`, or -1 if there is none."""
    word = _matching(value_in, count_value)
    below_sign = saved(word & (_SIGN - 1), "bits")
    lowest = select(below_sign == 0, 63, _ones(saved(~below_sign & (below_sign - 1), "bits")))
    return select(word == 0, -1, lowest)


def count_leading_zero(value_in: Int) -> Any:
    """The number of leading zeros in the value's 64 bits."""
    return 64 - _ones(_spread(_word(value_in)))


def count_bits_cnt_same_as_sign_bit(value_in: Int) -> Any:
    """How many bits after the sign bit equal it. For 0 and -1 it is -1."""
    word = _word(value_in)
    differing = saved(word ^ word >> 63, "bits")
    return select(differing == 0, -1, count_leading_zero(differing) - 1)


scalar_get_count_of_value = get_bit_count
scalar_get_sff_value = get_sff_value
scalar_count_leading_zero = count_leading_zero


def get_uint_div_magic_and_shift(divisor: Int) -> tuple[Any, Any]:
    """For a uint32 n, `n // divisor` is `(n + (n * magic >> 32)) >> shift`."""
    fits = (divisor > 0) & (divisor < _INT32_SIGN)
    require(fits, Kind.RANGE, f"the divisor is {divisor}, but must be 1 to {_INT32_SIGN - 1}")
    shift = saved(64 - count_leading_zero(divisor - 1), "shift")
    return ((1 << shift) - divisor << 32) // divisor + 1, shift


def scalar_cast(value_in: Number, dtype: DType, round_mode: RoundMode) -> Any:
    """A float32 as an int32, by RINT, FLOOR, CEIL or ROUND, or as a half, by CAST_ODD."""
    value = saved(convert(value_in, dtypes.float32), "value")
    if (dtype, round_mode) == (dtypes.half, RoundMode.CAST_ODD):
        nearest = saved(convert(value, dtype), "nearest")
        bits = saved(bitcast(nearest, dtype, dtypes.uint16), "bits")
        step = select(abs(nearest) > abs(value), -1, select(abs(nearest) < abs(value), 1, 0))
        return bitcast(bits + step * (1 - bits % 2), dtypes.uint16, dtype)
    if dtype is not dtypes.int32 or round_mode not in tuple(RoundMode)[1:5]:
        raise Fault(
            Kind.TYPE,
            "scalar_cast gives a half by CAST_ODD, or an int32 by CAST_RINT, CAST_FLOOR, "
            "CAST_CEIL or CAST_ROUND",
        )
    limited = minimum(maximum(value, -2.0 * _INT32_SIGN), 2.0 * _INT32_SIGN)
    value = saved(select(value == value, limited, 0.0), "value")
    if round_mode is RoundMode.CAST_ROUND:
        whole = math.trunc(value)
        whole = whole + (value - whole >= 0.5) - (whole - value >= 0.5)
    else:
        rounding: Any = {RoundMode.CAST_FLOOR: math.floor, RoundMode.CAST_CEIL: math.ceil}
        whole = rounding.get(round_mode, round)(value)
    return minimum(maximum(whole, -_INT32_SIGN), _INT32_SIGN - 1)


@attrs.frozen
class NumericLimits:
    """The limits of a dtype, as in `NumericLimits(asc.half).max()`."""

    dtype: DType

    def _format(self) -> tuple[int, int]:
        """The bits of its fraction, and its greatest exponent."""
        if self.dtype not in _FRACTION_BITS:
            raise Fault(Kind.TYPE, f"{self.dtype} has no such limit; use half, bfloat16 or float32")
        fraction = _FRACTION_BITS[self.dtype]
        return fraction, (1 << self.dtype.bits - fraction - 2) - 1

    def max(self) -> int | float:
        """The largest finite value."""
        if not self.dtype.floating:
            return (1 << self.dtype.bits) - 1 + int(self.lowest())
        fraction, exponent = self._format()
        return math.ldexp(2 - 2.0**-fraction, exponent)

    def lowest(self) -> int | float:
        """The smallest finite value, which is negative for a signed type."""
        if self.dtype.floating:
            return -self.max()
        return 0 if self.dtype.name.startswith("u") else -(1 << self.dtype.bits - 1)

    def min(self) -> int | float:
        """The smallest integer, or for a float type the smallest positive normal number."""
        return 2.0 ** (1 - self._format()[1]) if self.dtype.floating else self.lowest()

    def de_norm_min(self) -> float:
        """The smallest positive subnormal number of a float type."""
        return math.ldexp(self.min(), -self._format()[0])

    def infinity(self) -> float:
        """The positive infinity of a float type."""
        return self._special(math.inf)

    def negative_infinity(self) -> float:
        """The negative infinity of a float type."""
        return self._special(-math.inf)

    def quiet_nan(self) -> float:
        """A NaN of a float type."""
        return self._special(math.nan)

    def _special(self, value: float) -> float:
        self._format()
        return value
