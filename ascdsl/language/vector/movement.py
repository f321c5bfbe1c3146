"""Filling, copying, gathering and rearranging within UB."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, overload

from ascdsl.language.builder import emit
from ascdsl.language.scalars import Bool, Int, Number, Scalar, describe
from ascdsl.language.tensors import BaseTensor, LocalTensor
from ascdsl.language.vector.calls import Mask, bind, flattened, issue, overloaded
from ascdsl.language.vector.reductions import read_result
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.vector import (
    fills,
    gathers,
    interpolation,
    results,
    tensor_scalars,
    transposes,
)
from ascdsl_isa.instructions.vector.fills import BrcbRepeatParams, CopyRepeatParams
from ascdsl_isa.instructions.vector.gathers import GatherMaskParams, GatherRepeatParams
from ascdsl_isa.instructions.vector.transposes import TransDataTo5HDParams, TransposeParamsExt
from ascdsl_isa.machine.dtypes import DType, half, uint64

__all__ = [
    "GatherMaskMode",
    "bilinear_interpolation",
    "brcb",
    "copy",
    "create_vec_index",
    "de_interleave",
    "duplicate",
    "gather",
    "gather_mask",
    "gatherb",
    "get_gather_mask_remain_count",
    "interleave",
    "scatter",
    "trans_data_to_5hd",
    "transpose",
]


@overload
def duplicate(dst: LocalTensor, scalar: Number, count: Int) -> None: ...
@overload
def duplicate(
    dst: LocalTensor,
    scalar: Number,
    mask: Mask,
    repeat_times: Int,
    dst_block_stride: Int,
    dst_repeat_stride: Int,
    is_set_mask: bool = True,
) -> None: ...
@overload
def duplicate(dst: LocalTensor, src: LocalTensor, count: Int) -> None: ...
@overloaded
def duplicate(**operands: Any) -> None:
    """Fills dst with the scalar, or on dav-3510 with the first element of src."""
    if "src" in operands:
        emit(tensor_scalars.DuplicateElement, **operands)
    else:
        issue(fills.DUPLICATE, operands)


@overload
def create_vec_index(dst: LocalTensor, first_value: Number, count: Int) -> None: ...
@overload
def create_vec_index(
    dst: LocalTensor,
    first_value: Number,
    mask: Mask,
    repeat_time: Int,
    dst_blk_stride: Int,
    dst_rep_stride: Int,
) -> None: ...
@overloaded
def create_vec_index(**operands: Any) -> None:
    """Fills dst with first_value, first_value + 1 and so on."""
    issue(fills.CREATE_VEC_INDEX, operands)


@overload
def copy(dst: LocalTensor, src: LocalTensor, count: Int) -> None: ...
@overload
def copy(
    dst: LocalTensor,
    src: LocalTensor,
    mask: Mask,
    repeat_time: Int,
    repeat_params: CopyRepeatParams,
    is_set_mask: bool = True,
) -> None: ...
@overloaded
def copy(**operands: Any) -> None:
    """Copies within UB, on the vector unit. The count form is for dav-3510."""
    issue(fills.COPY, operands)


def brcb(
    dst: LocalTensor, src0: LocalTensor, repeat_times: Int, repeat_params: BrcbRepeatParams
) -> None:
    """Each repeat takes the next eight elements of src0, and fills one block of dst with each."""
    operands = flattened(bind("brcb", brcb, (), locals()))
    emit(fills.Brcb, src=operands.pop("src0"), **operands)


@overload
def gather(
    dst: LocalTensor, src: LocalTensor, src_offset: LocalTensor, src_base: Int, count: Int
) -> None: ...
@overload
def gather(
    dst: LocalTensor,
    src: LocalTensor,
    src_offset: LocalTensor,
    src_base: Int,
    mask: Mask,
    repeat_times: Int,
    dst_rep_stride: Int,
) -> None: ...
@overloaded
def gather(**operands: Any) -> None:
    """dst[i] is the element that lies src_base + src_offset[i] bytes into src."""
    issue(gathers.GATHER, operands)


@overload
def scatter(
    dst: LocalTensor, src: LocalTensor, dst_offset: LocalTensor, dst_base: Int, count: Int
) -> None: ...
@overload
def scatter(
    dst: LocalTensor,
    src: LocalTensor,
    dst_offset: LocalTensor,
    dst_base: Int,
    mask: Mask,
    repeat_times: Int,
    src_rep_stride: Int,
) -> None: ...
@overloaded
def scatter(**operands: Any) -> None:
    """src[i] goes dst_base + dst_offset[i] bytes into dst, on dav-3510."""
    issue(gathers.SCATTER, operands)


def gatherb(
    dst: LocalTensor,
    src0: LocalTensor,
    offset: LocalTensor,
    repeat_times: Int,
    repeat_params: GatherRepeatParams,
) -> None:
    """Each repeat takes the next eight byte offsets, and copies the block of src0 at each."""
    operands = flattened(bind("gatherb", gatherb, (), locals()))
    emit(gathers.Gatherb, src=operands.pop("src0"), **operands)


class GatherMaskMode(enum.IntEnum):
    """Reserved."""

    DEFAULT = 0


@overload
def gather_mask(
    dst: LocalTensor,
    src0: LocalTensor,
    src1_pattern: LocalTensor,
    reduce_mode: Bool,
    mask: Int,
    params: GatherMaskParams,
    gather_mask_mode: GatherMaskMode = GatherMaskMode.DEFAULT,
) -> Scalar: ...
@overload
def gather_mask(
    dst: LocalTensor,
    src0: LocalTensor,
    src1_pattern: Int,
    reduce_mode: Bool,
    mask: Int,
    params: GatherMaskParams,
    gather_mask_mode: GatherMaskMode = GatherMaskMode.DEFAULT,
) -> Scalar: ...
@overloaded
def gather_mask(**operands: Any) -> Scalar:
    """Packs into dst the elements that a pattern of bits keeps, and returns how many.

    The fixed patterns are 1 (even lanes), 2 (odd), 3 to 6 (one of each four) and 7 (all).
    """
    operands = flattened(operands)
    del operands["gather_mask_mode"]
    fixed = not isinstance(operands["src1_pattern"], BaseTensor)
    emit(gathers.GatherFixedMask if fixed else gathers.GatherMask, **operands)
    return get_gather_mask_remain_count()


def get_gather_mask_remain_count() -> Scalar:
    """How many elements the last gather_mask kept."""
    return read_result(results.GetRemainCount, results.REMAIN_COUNT, results.REMAIN_COUNT.dtype)


@overload
def transpose(dst: LocalTensor, src: LocalTensor) -> None: ...
@overload
def transpose(
    dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor, params: TransposeParamsExt
) -> None: ...
@overloaded
def transpose(**operands: Any) -> None:
    """Transposes 16 by 16 elements, or with params converts between NCHW and NHWC."""
    operands = flattened(operands)
    emit(transposes.TransposeExt if "n_size" in operands else transposes.Transpose, **operands)


def trans_data_to_5hd(
    dst_list: Sequence[LocalTensor] | Sequence[Int] | LocalTensor,
    src_list: Sequence[LocalTensor] | Sequence[Int] | LocalTensor,
    params: TransDataTo5HDParams,
    dtype: DType = half,
) -> None:
    """Each repeat transposes the 16 blocks at src_list into the 16 blocks at dst_list.

    A list holds tensors or byte addresses. A uint64 tensor of addresses also works. Addresses
    point at elements of `dtype`.
    """
    if not isinstance(params, TransDataTo5HDParams):
        raise Fault(Kind.TYPE, "trans_data_to_5hd: params must be a TransDataTo5HDParams")
    lists = {"dst_list": _sixteen(dst_list), "src_list": _sixteen(src_list)}
    if any(isinstance(item, BaseTensor) for item in lists["dst_list"]):
        emit(transposes.TransDataTo5HD, **lists, **flattened({"params": params}))
    else:
        emit(transposes.TransDataTo5HDAt, dtype=dtype, **lists, **flattened({"params": params}))


def _sixteen(places: object) -> Sequence[object]:
    if isinstance(places, LocalTensor) and places.dtype is uint64:
        return [places.get_value(index) for index in range(16)]
    if not isinstance(places, Sequence) or len(places) != 16:
        raise Fault(
            Kind.TYPE,
            f"trans_data_to_5hd takes lists of 16 tensors or addresses, or uint64 tensors of "
            f"addresses, but got {describe(places)}",
        )
    return places


def interleave(
    dst0: LocalTensor, dst1: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: Int
) -> None:
    """Takes elements from src0 and src1 in turn, filling dst0 and then dst1, on dav-3510."""
    emit(transposes.Interleave, dst0=dst0, dst1=dst1, src0=src0, src1=src1, count=count)


def de_interleave(
    dst0: LocalTensor, dst1: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: Int
) -> None:
    """dst0 gets the even elements of src0 and then of src1, and dst1 the odd ones, on dav-3510."""
    emit(transposes.DeInterleave, dst0=dst0, dst1=dst1, src0=src0, src1=src1, count=count)


def bilinear_interpolation(
    dst: LocalTensor,
    src0: LocalTensor,
    src0_offset: LocalTensor,
    src1: LocalTensor,
    mask: Mask,
    h_repeat: Int,
    repeat_mode: Bool,
    dst_blk_stride: Int,
    v_r_offset: Int,
    v_repeat: Int,
    shared_tmp_buffer: LocalTensor,
) -> None:
    """Computes v_repeat rows of dst from blocks that it gathers from src0.

    Each row is the sum of h_repeat groups of blocks, with the weights in src1.
    """
    operands = bind("bilinear_interpolation", bilinear_interpolation, (), locals())
    operands["repeat_times"] = operands.pop("v_repeat")
    issue(interpolation.BILINEAR_INTERPOLATION, operands)
