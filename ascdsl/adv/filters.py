"""Keeping or replacing elements, as a mask says."""

from __future__ import annotations

from typing import Any

from ascdsl.adv import sizes
from ascdsl.adv.elementwise import ALL_FLOATS, FLOATS, expect_terms
from ascdsl.adv.lanewise.control import barrier, pieces, provided
from ascdsl.adv.lanewise.evaluate import apply, widened
from ascdsl.adv.lanewise.operands import matrix
from ascdsl.adv.lanewise.scratch import begin, expect, expect_struct
from ascdsl.adv.lanewise.values import Value, nonzero, where
from ascdsl.adv.structs import DropOutShapeInfo, SelectWithBytesMaskShapeInfo
from ascdsl.language import scalars, vector
from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import require
from ascdsl.language.core import LocalTensor
from ascdsl.language.scalars import Number, convert
from ascdsl_isa.diagnostics import Kind
from ascdsl_isa.machine.dtypes import int8, int16, int32, uint8, uint16, uint32

DROPOUT_MODE_BYTE_MISALIGN = 1
DROPOUT_MODE_BYTE_ALIGN = 2
DROPOUT_MODE_BIT_ALIGN = 3
DROPOUT_MODE_BIT_MISALIGN = 4

_SELECTED = "(dst, src0, src1, mask, temp_buffer, info)"


@ascendc(
    f"Select<T=dst, U=mask, is_reuse_mask>{_SELECTED}",
    f"SelectWithBytesMask<T=dst, U=mask, is_reuse_mask>{_SELECTED}",
)
def select(
    dst: LocalTensor,
    src0: LocalTensor | Number,
    src1: LocalTensor | Number,
    mask: LocalTensor,
    info: SelectWithBytesMaskShapeInfo,
    temp_buffer: LocalTensor | None = None,
    is_reuse_mask: bool = True,
) -> None:
    """dst = src0 where an element of the mask is 0, and src1 elsewhere. One may be a number."""
    expect_terms("select", FLOATS, dst=dst, src0=src0, src1=src1)
    expect("select", (uint8, int8, uint16, int16, uint32, int32), mask=mask)
    expect_struct("select", SelectWithBytesMaskShapeInfo, info=info)
    width = info.src_last_axis
    require(
        width <= info.mask_last_axis,
        Kind.RANGE,
        f"select: the mask's rows have {info.mask_last_axis} elements, but need {width} or more",
    )

    def chosen(flag: Value, if_zero: Any, otherwise: Any) -> Value:
        return where(nonzero(flag, dst.dtype), otherwise, if_zero)

    sides = [matrix(x, width) if isinstance(x, LocalTensor) else x for x in (src0, src1)]
    sources, scratch = (
        [matrix(mask, info.mask_last_axis), *sides],
        begin("select", temp_buffer, sizes.SELECT, beside=(dst, src0, src1, mask)),
    )
    apply(chosen, matrix(dst, width), sources, width, scratch, info.first_axis)


select_with_bytes_mask = select


@ascendc(
    "DropOut<T=dst, is_init_bit_mode, drop_out_mode>(dst, src, mask, temp_buffer?, keep_prob, info)"
)
def drop_out(
    dst: LocalTensor,
    src: LocalTensor,
    mask: LocalTensor,
    keep_prob: Number,
    info: DropOutShapeInfo,
    temp_buffer: LocalTensor | None = None,
    is_init_bit_mode: bool = False,
    drop_out_mode: int = 0,
) -> None:
    """dst = src / keep_prob where the mask is 1, and 0 where it is 0.

    The mask has a byte for each element, or a bit if its rows are shorter than those of src.
    """
    expect("drop_out", ALL_FLOATS, dst=dst, src=src)
    expect("drop_out", (uint8,), mask=mask)
    expect_struct("drop_out", DropOutShapeInfo, info=info)
    require(keep_prob > 0, Kind.RANGE, f"drop_out: keep_prob is {keep_prob}; give more than 0")
    rows, width, pitch = info.first_axis, info.src_last_axis, info.mask_last_axis
    of_bytes = 0 < drop_out_mode <= DROPOUT_MODE_BYTE_ALIGN if drop_out_mode else width <= pitch
    dense = drop_out_mode in (DROPOUT_MODE_BYTE_ALIGN, DROPOUT_MODE_BIT_ALIGN)
    dense = dense if drop_out_mode else (width == pitch) | (width == 8 * pitch)
    rows, width = scalars.select(dense, 1, rows), scalars.select(dense, rows * width, width)
    y, x = (matrix(each, scalars.select(dense, 0, width)) for each in (dst, src))
    flags = matrix(mask, scalars.select(dense, 0, pitch))
    scale, scratch = (
        convert(1 / keep_prob, dst.dtype),
        begin("drop_out", temp_buffer, sizes.DROP_OUT, beside=(dst, src, mask)),
    )
    for _ in provided(of_bytes):
        apply(widened(lambda x, flag: x * flag * scale), y, [x, flags], width, scratch, rows)
    for _ in provided(of_bytes == 0):
        for row, _ in pieces(rows, 1, "row"):
            kept, bits, given = (each.at(row, 0).tensor for each in (y, flags, x))
            vector.select(kept, bits, given, 0, vector.SELMODE.VSEL_TENSOR_SCALAR_MODE, width)
        barrier()
        apply(Value.__mul__, y, [y, scale], width, scratch, rows)


dropout = drop_out
