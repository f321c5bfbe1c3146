"""Vector routines of several instructions each: quantisation and softmax."""

from __future__ import annotations

import math
from typing import Any

import attrs

from ascdsl.adv.matmul.config import refuse
from ascdsl.language import vector
from ascdsl.language.builder import get_target, require
from ascdsl.language.core import LocalTensor, PipeID, TPosition, pipe_barrier
from ascdsl.language.scalars import Int, Number
from ascdsl.runtime import jit
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType

_TOOLKIT_SCRATCH_BYTES = 2048
_LANES = 64
_MAX_REPEATS = 255


def _scratch(given: LocalTensor | None, dtype: DType, least: int) -> tuple[LocalTensor, Any]:
    """The caller's scratch, or else the top of UB that the toolkit keeps; and its elements."""
    if given is None:
        top = get_target().sizes[Space.UB] - _TOOLKIT_SCRATCH_BYTES
        tensor = LocalTensor(dtype, TPosition.VECCALC, top, name="toolkit_scratch")
        return tensor, _TOOLKIT_SCRATCH_BYTES // dtype.sizeof()
    tensor = given.reinterpret_cast(dtype)
    require(
        tensor.get_size() >= least,
        Kind.BOUNDS,
        f"{given.name} has {tensor.get_length()} bytes; give it {dtype.bytes(least)} or more",
    )
    return tensor, tensor.get_size()


def _then() -> None:
    pipe_barrier(PipeID.PIPE_V)


@attrs.frozen
class QuantConfig:
    """Sizes that are known at compile time. A `calc_count` above 0 replaces the call's count."""

    calc_count: int = 0
    offset_count: int = 0
    scale_count: int = 0
    work_local_size: int = 0


@jit
def quant(
    dst: LocalTensor,
    src: LocalTensor,
    scale: Number,
    offset: Number,
    count: Int | None = None,
    temp_buffer: LocalTensor | None = None,
    reuse_source: bool = False,
    config: QuantConfig | None = None,
) -> None:
    """dst = src * scale + offset, computed in half and rounded to the nearest int8."""
    if dst.dtype is not dtypes.int8 or src.dtype not in (dtypes.half, dtypes.float32):
        raise Fault(
            Kind.TYPE, f"quant turns half or float32 into int8, not {src.dtype} into {dst.dtype}"
        )
    total = src.get_size() if count is None else count
    if config is not None and config.calc_count:
        total = config.calc_count
    work, room = _scratch(temp_buffer, dtypes.half, BLOCK_BYTES)
    step = room - room % BLOCK_BYTES
    for start in range(0, total, step):
        part = min(step, total - start)
        if src.dtype is dtypes.half:
            vector.muls(work, src[start], scale, part)
        else:
            vector.cast(work, src[start], vector.RoundMode.CAST_NONE, part)
            _then()
            vector.muls(work, work, scale, part)
        _then()
        vector.adds(work, work, offset, part)
        _then()
        vector.cast(dst[start], work, vector.RoundMode.CAST_RINT, part)
        _then()


@attrs.frozen
class SoftmaxTiling:
    """Empty: as on the chip, softmax derives its tiling from the shape of its source."""


@jit
def softmax(
    dst: LocalTensor,
    sum: LocalTensor,
    max: LocalTensor,
    src: LocalTensor,
    tiling: SoftmaxTiling,
    temp_buffer: LocalTensor | None = None,
    reuse_source: bool = False,
    basic_block: bool = False,
    data_format_nz: bool = False,
) -> None:
    """The softmax of each row of `src`, whose `set_shape_info` gives the rows.

    `max` and `sum` get one 32-byte block for each row, filled with its maximum and its divisor.
    """
    refuse(data_format_nz, "softmax in the NZ format", "use ND")
    refuse(src.dtype is not dtypes.float32, f"softmax of {src.dtype}", "cast to float32")
    shape, c0 = src.get_shape_info(), dtypes.float32.c0
    if not shape.sizes:
        raise Fault(Kind.UNINITIALIZED, f"{src.name} has no shape; call its set_shape_info first")
    pitch, width = shape.sizes[-1], shape.original_sizes[-1]
    require(
        pitch % c0 == 0,
        Kind.ALIGNMENT,
        f"rows of {pitch} elements do not start on 32 bytes; pad them to a multiple of {c0}, and "
        "give the true width as the original shape",
    )
    work, _ = _scratch(temp_buffer, dtypes.float32, _LANES)
    for row in range(math.prod(shape.sizes[:-1])):
        source, result = src[row * pitch], dst[row * pitch]
        peak, total = max[row * c0], sum[row * c0]
        _fold(peak, source, width, work, largest=True)
        _along_row(vector.sub, result, source, peak, width, folds=False)
        vector.exp(result, result, width)
        _then()
        _fold(total, result, width, work, largest=False)
        _along_row(vector.div, result, result, total, width, folds=False)


def _fold(
    dst: LocalTensor, row: LocalTensor, width: Int, lanes: LocalTensor, largest: bool
) -> None:
    """Fills one block of `dst` with the row's maximum or sum."""
    vector.duplicate(lanes, -math.inf if largest else 0.0, _LANES)
    _then()
    _along_row(vector.max if largest else vector.add, lanes, row, lanes, width, folds=True)
    # With repeats that all read the same lanes, each element of the block gets the result.
    copies = dst.dtype.c0
    if largest:
        only_value = vector.ReduceOrder.ORDER_ONLY_VALUE
        vector.whole_reduce_max(dst, lanes, _LANES, copies, 1, 1, 0, only_value)
    else:
        vector.whole_reduce_sum(dst, lanes, _LANES, copies, 1, 1, 0)
    _then()


@jit
def _along_row(
    operation: Any, dst: LocalTensor, row: LocalTensor, other: LocalTensor, width: Int, folds: bool
) -> None:
    """Combines a row with one block, or if it `folds`, into one repeat's worth of lanes."""
    params = vector.BinaryRepeatParams(1, 1, int(folds), 0 if folds else 8, 8, 0)
    whole = width - width % _LANES
    for start in range(0, whole, _MAX_REPEATS * _LANES):
        repeats = min(_MAX_REPEATS, (whole - start) // _LANES)
        operation(dst if folds else dst[start], row[start], other, _LANES, repeats, params)
        _then()
    if whole < width:
        operation(dst if folds else dst[whole], row[whole], other, width - whole, 1, params)
        _then()
