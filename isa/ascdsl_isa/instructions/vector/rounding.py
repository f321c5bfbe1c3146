"""Conversion between element types, in each rounding mode."""

from __future__ import annotations

import enum
from collections.abc import Callable

import numpy as np

from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType, code_values

_NARROW_FORMATS = {
    dtypes.bfloat16: (7, -126, (2 - 2**-7) * 2.0**127),
    dtypes.fp8_e4m3fn: (3, -6, 448.0),
    dtypes.fp8_e5m2: (2, -14, 57344.0),
    dtypes.fp8_e8m0: (0, -127, 2.0**127),
    dtypes.fp4_e2m1: (1, 0, 6.0),
    dtypes.fp4_e1m2: (2, 0, 1.75),
}


class RoundMode(enum.IntEnum):
    """How a cast rounds. RINT ties to even, ROUND ties away from zero, and NONE acts as RINT."""

    CAST_NONE = 0
    CAST_RINT = 1
    CAST_FLOOR = 2
    CAST_CEIL = 3
    CAST_ROUND = 4
    CAST_TRUNC = 5
    CAST_ODD = 6


TO_EVEN = (RoundMode.CAST_NONE, RoundMode.CAST_RINT)


def _ties_away(values: NDArray) -> NDArray:
    whole = np.trunc(values)
    return np.where(np.abs(values - whole) >= 0.5, whole + np.sign(values), whole)


def _to_odd(values: NDArray) -> NDArray:
    whole = np.trunc(values)
    return np.where((whole != values) & (whole % 2 == 0), whole + np.sign(values), whole)


_TO_WHOLE: dict[RoundMode, Callable[[NDArray], NDArray]] = {
    RoundMode.CAST_NONE: np.rint,
    RoundMode.CAST_RINT: np.rint,
    RoundMode.CAST_FLOOR: np.floor,
    RoundMode.CAST_CEIL: np.ceil,
    RoundMode.CAST_ROUND: _ties_away,
    RoundMode.CAST_TRUNC: np.trunc,
    RoundMode.CAST_ODD: _to_odd,
}


def convert(values: NDArray, to: DType, mode: RoundMode, *, saturate: bool = True) -> NDArray:
    """The values as elements of `to`, one to an element even if it has four bits.

    A cast to the same floating type rounds to a whole number. With `saturate`, an integer result
    is clamped and NaN gives 0; without it, the result wraps.
    """
    if not to.floating:
        return _to_integer(values, to, mode, saturate)
    if values.dtype == to.numpy:
        return _TO_WHOLE[mode](values.astype(np.float64)).astype(to.numpy)
    if mode in TO_EVEN and values.dtype.kind == "f" and to.bits >= 16:
        return values.astype(to.numpy)
    rounded = _to_precision(_as_double(values), to, mode)
    return rounded if to.bits == 4 else rounded.astype(to.numpy)


def _to_integer(values: NDArray, to: DType, mode: RoundMode, saturate: bool) -> NDArray:
    low = 0 if to.name.startswith("u") else -(1 << to.bits - 1)
    high = low + (1 << to.bits) - 1
    if values.dtype.kind in "iu":
        whole = values.astype(np.int64)
    else:
        real = np.nan_to_num(_TO_WHOLE[mode](values.astype(np.float64)))
        whole = np.where(real >= 2.0**63, (1 << 63) - 1, real.clip(-(2.0**63)).astype(np.int64))
    held_as = np.int8 if to is dtypes.int4 else to.numpy
    return (whole.clip(low, high) if saturate else whole).astype(held_as)


def _as_double(values: NDArray) -> NDArray:
    """Exact, except that a long int64 keeps a sticky bit, so that it still rounds correctly."""
    if values.dtype == np.int64:
        sticky = values & ~0x7FF | np.where(values & 0x7FF, 0x800, 0)
        values = np.where((values >= 1 << 53) | (values <= -1 << 53), sticky, values)
    return values.astype(np.float64)


def float_format(dtype: DType) -> tuple[int, int, float]:
    """Mantissa bits, the exponent of the smallest normal number, and the largest number."""
    if dtype in _NARROW_FORMATS:
        return _NARROW_FORMATS[dtype]
    info = np.finfo(dtype.numpy)
    return info.nmant, info.minexp, float(info.max)


def _to_precision(values: NDArray, to: DType, mode: RoundMode) -> NDArray:
    """Doubles that `to` holds exactly, or that overflow it."""
    mantissa, lowest, largest = float_format(to)
    last_place = np.maximum(np.frexp(values)[1] - 1, lowest) - mantissa
    rounded = np.ldexp(_TO_WHOLE[mode](np.ldexp(values, -last_place)), last_place)
    if to.bits == 4:
        return np.asarray(np.nan_to_num(rounded).clip(-largest, largest))
    inward = (RoundMode.CAST_TRUNC, RoundMode.CAST_ODD)
    low = -largest if mode in (*inward, RoundMode.CAST_CEIL) else -np.inf
    high = largest if mode in (*inward, RoundMode.CAST_FLOOR) else np.inf
    return np.where(np.isinf(values), values, rounded.clip(low, high))


def unpack(held: NDArray, dtype: DType) -> NDArray:
    """The values of elements as memory holds them. The first of two 4-bit elements is low."""
    if dtype.bits != 4:
        return held
    codes = np.stack([held & 15, held >> 4], axis=-1).reshape(*held.shape[:-1], -1)
    return code_values(dtype)[codes]


def pack(values: NDArray, dtype: DType) -> NDArray:
    """The inverse of `unpack`."""
    if dtype.bits != 4:
        return values
    if dtype.floating:
        codes = np.searchsorted(code_values(dtype)[:8], np.abs(values)) | np.signbit(values) << 3
    else:
        codes = values & 15
    return np.asarray(codes[..., ::2] | codes[..., 1::2] << 4).astype(np.uint8)
