"""The conversions that results undergo on their way out of L0C."""

from __future__ import annotations

import enum
import functools
from typing import NamedTuple

import numpy as np

from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType


class QuantModes(enum.IntEnum):
    """A conversion. One that starts with V takes a scale for each column."""

    NoQuant = 0
    F322F16 = 1
    F322BF16 = 2
    DEQF16 = 3
    VDEQF16 = 4
    QF322B8_PRE = 5
    VQF322B8_PRE = 6
    REQ8 = 7
    VREQ8 = 8
    QF322FP8_PRE = 9
    VQF322FP8_PRE = 10
    QS322BF16_PRE = 11
    VQS322BF16_PRE = 12
    QF322F16_PRE = 13
    VQF322F16_PRE = 14
    QF322BF16_PRE = 15
    VQF322BF16_PRE = 16
    QF322F32_PRE = 17
    VQF322F32_PRE = 18


class Conversion(NamedTuple):
    source: DType
    results: tuple[DType, ...]
    since: int = 2201


_BYTES = (dtypes.int8, dtypes.uint8)
_CONVERSIONS = {
    "F322F16": Conversion(dtypes.float32, (dtypes.half,)),
    "F322BF16": Conversion(dtypes.float32, (dtypes.bfloat16,)),
    "DEQF16": Conversion(dtypes.int32, (dtypes.half,)),
    "QF322B8_PRE": Conversion(dtypes.float32, _BYTES),
    "REQ8": Conversion(dtypes.int32, _BYTES),
    "QF322FP8_PRE": Conversion(dtypes.float32, (dtypes.fp8_e4m3fn,), 3510),
    "QS322BF16_PRE": Conversion(dtypes.int32, (dtypes.bfloat16,), 3510),
    "QF322F16_PRE": Conversion(dtypes.float32, (dtypes.half,), 3510),
    "QF322BF16_PRE": Conversion(dtypes.float32, (dtypes.bfloat16,), 3510),
    "QF322F32_PRE": Conversion(dtypes.float32, (dtypes.float32,), 3510),
}
_SCALE_BITS = 0xFFFFE000
_SHIFT, _SHIFT_ON, _OFFSET, _SIGNED = 32, 36, 37, 46


@functools.cache
def modes_between(source: DType, result: DType, arch: int) -> list[QuantModes]:
    """The modes with which this chip turns `source` into `result`."""

    def fits(mode: QuantModes) -> bool:
        if mode is QuantModes.NoQuant:
            return source is result
        conversion = _CONVERSIONS[mode.name.removeprefix("V")]
        return (
            conversion.source is source
            and result in conversion.results
            and conversion.since <= arch
        )

    return [mode for mode in QuantModes if fits(mode)]


def is_scaled(mode: QuantModes) -> bool:
    return mode >= QuantModes.DEQF16


def is_per_column(mode: QuantModes) -> bool:
    return mode.name.startswith("V")


def quantise(out: NDArray, sums: NDArray, words: NDArray, *, relu: bool, may_shift: bool) -> None:
    """Scales `sums` into `out` as the 64-bit `words`, which broadcast to them, prescribe."""

    def field(first: int, width: int) -> NDArray:
        return np.asarray(words >> np.uint64(first) & np.uint64((1 << width) - 1), np.int32)

    if may_shift and sums.dtype == np.int32:
        shifted = np.clip(sums >> (field(_SHIFT, 4) + 1), -(1 << 15), (1 << 15) - 1)
        sums = np.where(field(_SHIFT_ON, 1), shifted, sums)
    scale = np.asarray(words & np.uint64(_SCALE_BITS), np.uint32).view(np.float32)
    scaled = (np.maximum(sums, 0) if relu else sums).astype(np.float32) * scale
    if out.dtype.kind not in "iu":
        out[...] = scaled
        return
    offset = field(_OFFSET, 8) - (field(_OFFSET + 8, 1) << 8)
    whole = np.rint(np.clip(np.nan_to_num(scaled), -256, 255)).astype(np.int32) + offset
    lowest = -128 * field(_SIGNED, 1)
    out[...] = np.clip(whole, lowest, lowest + 255).astype(out.dtype)
