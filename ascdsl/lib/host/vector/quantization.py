"""Temporary sizes for the quantisation calls."""

from __future__ import annotations

from ascdsl.adv import sizes
from ascdsl.lib.host.enums import DataType
from ascdsl.lib.host.vector.arguments import (
    BufferFactors,
    TensorShape,
    TmpSize,
    dims,
    elements,
    exactly,
    least,
    most,
    rows_and_width,
)
from ascdsl_isa.machine.granules import round_up

__all__ = [
    "get_anti_quantize_max_min_tmp_size",
    "get_anti_quantize_tmp_buffer_factor_size",
    "get_ascend_anti_quant_max_min_tmp_size",
    "get_ascend_anti_quant_max_tmp_size",
    "get_ascend_anti_quant_min_tmp_size",
    "get_ascend_anti_quant_tmp_buffer_factor_size",
    "get_ascend_dequant_max_min_tmp_size",
    "get_ascend_dequant_tmp_buffer_factor_size",
    "get_ascend_quant_max_min_tmp_size",
    "get_ascend_quant_tmp_buffer_factor_size",
    "get_dequantize_max_min_tmp_size",
    "get_dequantize_tmp_buffer_factor_size",
    "get_quantize_max_min_tmp_size",
    "get_quantize_tmp_buffer_factor_size",
]


def get_ascend_quant_max_min_tmp_size(src_shape: TensorShape, type_size: int) -> TmpSize:
    smallest = 2 * sizes.REPEAT_BYTES
    return TmpSize(max(round_up(2 * elements(src_shape), 32), smallest), smallest)


def get_ascend_quant_tmp_buffer_factor_size() -> BufferFactors:
    return BufferFactors(2)


def get_ascend_dequant_max_min_tmp_size(src_shape: TensorShape, type_size: int) -> TmpSize:
    rows, width = rows_and_width(src_shape)
    return TmpSize(sizes.dequant(rows, width), sizes.dequant(1, width))


def get_ascend_dequant_tmp_buffer_factor_size(src_shape: TensorShape) -> BufferFactors:
    *rows, width = dims(src_shape, 1, 2)
    return BufferFactors(1, 72 + width) if rows else BufferFactors(2, 72)


def get_ascend_anti_quant_tmp_buffer_factor_size(
    src_shape: TensorShape,
    scale_shape: TensorShape,
    is_transpose: bool,
    input_type: DataType,
    output_type: DataType,
) -> BufferFactors:
    scales = elements(scale_shape)
    if DataType(output_type) is DataType.DT_FLOAT16:
        return BufferFactors(0)
    if scales == 1:
        return BufferFactors(1)
    return BufferFactors(0, 320 * scales if is_transpose else 8 * scales + 256 * dims(src_shape)[0])


def get_ascend_anti_quant_max_min_tmp_size(
    src_shape: TensorShape,
    scale_shape: TensorShape,
    is_transpose: bool,
    input_type: DataType,
    output_type: DataType,
) -> TmpSize:
    copies, extra = get_ascend_anti_quant_tmp_buffer_factor_size(
        src_shape, scale_shape, is_transpose, input_type, output_type
    )
    return TmpSize(max(4 * elements(src_shape), 1024), 1024) if copies else exactly(extra)


def get_anti_quantize_max_min_tmp_size(
    src_shape: TensorShape,
    scale_shape: TensorShape,
    is_transpose: bool,
    input_type: DataType,
    output_type: DataType,
) -> TmpSize:
    return exactly(0)


def get_anti_quantize_tmp_buffer_factor_size(
    src_shape: TensorShape, scale_shape: TensorShape, input_type: DataType, output_type: DataType
) -> BufferFactors:
    return BufferFactors(0)


get_ascend_anti_quant_max_tmp_size = most(get_ascend_anti_quant_max_min_tmp_size)
get_ascend_anti_quant_min_tmp_size = least(get_ascend_anti_quant_max_min_tmp_size)
get_quantize_max_min_tmp_size = get_ascend_quant_max_min_tmp_size
get_quantize_tmp_buffer_factor_size = get_ascend_quant_tmp_buffer_factor_size
get_dequantize_max_min_tmp_size = get_ascend_dequant_max_min_tmp_size
get_dequantize_tmp_buffer_factor_size = get_ascend_dequant_tmp_buffer_factor_size
