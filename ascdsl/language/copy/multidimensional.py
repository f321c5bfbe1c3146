"""Copies between GM and UB that walk several dimensions."""

from __future__ import annotations

from collections.abc import Sequence

from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import counting, emit, require
from ascdsl.language.dispatch import operands
from ascdsl.language.params import params
from ascdsl.language.scalars import Int, describe
from ascdsl.language.tensors import GlobalTensor, LocalTensor
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.copy import loop_mode, multidimensional, padded_copies
from ascdsl_isa.instructions.copy.loop_mode import DataCopyMVType, LoopModeParams
from ascdsl_isa.instructions.copy.multidimensional import NdDmaConfig, NdDmaLoopInfo, NdDmaParams
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES

__all__ = ["SliceInfo", "nd_dma_dci", "reset_loop_mode_para", "set_loop_mode_para"]

_MOST_SLICES = 8


@params
class SliceInfo:
    """One dimension of a slice: pieces from `start_index` to `end_index`, inclusive."""

    start_index: Int = 0
    end_index: Int = BLOCK_BYTES - 1
    stride: Int = 0
    """Elements left out between pieces."""
    burst_len: Int = BLOCK_BYTES
    """In the first dimension, a piece's length in 32-byte blocks. In the others it is one index."""
    shape_value: Int = 0
    """The dimension's whole length."""


def nd_dma_dci() -> None:
    """Empties the cache of multidimensional copies. Call it before one that reads fresh data."""
    emit(multidimensional.NdDmaDci)


def set_loop_mode_para(loop_params: LoopModeParams, type: DataCopyMVType) -> None:
    """On dav-3510, repeats later data_copy and data_copy_pad calls in this direction."""
    loops = operands("set_loop_mode_para", loop_params, LoopModeParams)
    emit(loop_mode.SetLoopModePara, **loops, direction=type)


def reset_loop_mode_para(type: DataCopyMVType) -> None:
    """Ends the loop mode of this direction."""
    emit(loop_mode.ResetLoopModePara, direction=type)


def copy_nd(dst: object, src: object, given: NdDmaParams, config: NdDmaConfig | None) -> None:
    emit(
        multidimensional.DataCopyNdDma,
        dst=dst,
        src=src,
        **operands("data_copy", given.loop_info, NdDmaLoopInfo),
        constant_value=given.constant_value,
        dim=len(given.loop_info.loop_size),
        config=config or NdDmaConfig(),
    )


@ascendc(
    "DataCopy<T=dst>(dst, src, dst_slices[1], src_slices[1])",
    "DataCopy<T=dst>(dst, src, dst_slices[dimensions], src_slices[dimensions], dimensions: int)",
)
def copy_slices(
    dst: LocalTensor | GlobalTensor,
    src: LocalTensor | GlobalTensor,
    dst_slices: Sequence[SliceInfo],
    src_slices: Sequence[SliceInfo],
) -> None:
    """One padded copy for each row."""
    both = (*dst_slices, *src_slices)
    if not 1 <= len(dst_slices) == len(src_slices) <= _MOST_SLICES or not all(
        isinstance(each, SliceInfo) for each in both
    ):
        raise Fault(
            Kind.TYPE,
            f"data_copy: give two lists of dim_value SliceInfo objects, 1 to {_MOST_SLICES} in "
            f"each, not {describe(dst_slices)} and {describe(src_slices)}",
        )
    (*dst_inner, to), (*src_inner, origin) = dst_slices, src_slices
    piece = 1 if dst_inner else to.burst_len * dst.dtype.c0
    count = _pieces(to, piece)
    require(
        (count == _pieces(origin, piece)) & (to.burst_len == origin.burst_len),
        Kind.RANGE,
        f"data_copy: the slices differ in dimension {len(dst_inner)}; give both the same pieces",
    )
    if not dst_inner:
        _copy_row(dst[to.start_index], src[origin.start_index], to, origin, count)
        return
    for at in counting(count):
        places = dst[_offset(dst_slices, at)], src[_offset(src_slices, at)]
        copy_slices(*places, dst_inner, src_inner)


def _pieces(info: SliceInfo, piece: Int) -> Int:
    span, pitch = info.end_index - info.start_index + 1 + info.stride, piece + info.stride
    require(
        (piece > 0) & (span > 0),
        Kind.RANGE,
        f"data_copy: the slice from {info.start_index} to {info.end_index} is empty",
    )
    require(
        span % pitch == 0,
        Kind.RANGE,
        f"data_copy: a slice from {info.start_index} to {info.end_index} does not end with a "
        f"whole piece of {piece}; move its end_index",
    )
    return span // pitch


def _offset(slices: Sequence[SliceInfo], piece: Int) -> Int:
    *inner, outer = slices
    offset = outer.start_index + piece * (outer.stride + 1)
    for each in inner:
        offset = offset * each.shape_value
    return offset


def _copy_row(
    dst: LocalTensor | GlobalTensor,
    src: LocalTensor | GlobalTensor,
    to: SliceInfo,
    origin: SliceInfo,
    count: Int,
) -> None:
    inward = src.space is Space.GM
    local, in_gm = (to, origin) if inward else (origin, to)
    require(
        local.stride % dst.dtype.c0 == 0,
        Kind.ALIGNMENT,
        f"data_copy: a slice in UB has gaps of {local.stride} elements; make them whole blocks",
    )
    gaps = local.stride // dst.dtype.c0, in_gm.stride * dst.dtype.sizeof()
    emit(
        padded_copies.DataCopyPadIn if inward else padded_copies.DataCopyPadOut,
        dst=dst,
        src=src,
        block_count=count,
        block_len=to.burst_len * BLOCK_BYTES,
        dst_stride=gaps[not inward],
        src_stride=gaps[inward],
    )
