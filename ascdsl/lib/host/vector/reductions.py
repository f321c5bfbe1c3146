"""Temporary sizes for reductions and running sums."""

from __future__ import annotations

from ascdsl.adv import sizes, structs
from ascdsl.lib.host.enums import DataType
from ascdsl.lib.host.vector.arguments import (
    BufferFactors,
    TensorShape,
    TmpSize,
    dims,
    exactly,
    per_block,
)
from ascdsl_isa.machine.granules import round_up

__all__ = [
    "get_cumsum_max_min_tmp_size",
    "get_mean_max_min_tmp_size",
    "get_mean_tmp_buffer_factor_size",
    "get_reduce_all_max_min_tmp_size",
    "get_reduce_any_max_min_tmp_size",
    "get_reduce_max_max_min_tmp_size",
    "get_reduce_mean_max_min_tmp_size",
    "get_reduce_min_max_min_tmp_size",
    "get_reduce_prod_max_min_tmp_size",
    "get_reduce_sum_max_min_tmp_size",
    "get_sum_max_min_tmp_size",
]


def _reduction(
    src_shape: TensorShape,
    data_type: DataType,
    pattern: structs.ReducePattern,
    is_src_inner_pad: bool = True,
    is_reuse_source: bool = False,
) -> TmpSize:
    """The same size is enough for every kind of reduction."""
    (rows, width), type_size = dims(src_shape, 2), DataType(data_type).value.sizeof()
    row_bytes = round_up(width * type_size, 32)
    if structs.ReducePattern(pattern) is structs.ReducePattern.RA:
        return exactly(0 if is_reuse_source else max(rows - 1, 1) * row_bytes)
    if type_size == 1:
        return exactly(2 * row_bytes + rows * max(row_bytes, 32))
    return exactly(sizes.REPEAT_BYTES + (0 if is_reuse_source else rows * (row_bytes + 32)))


get_reduce_all_max_min_tmp_size = _reduction
get_reduce_any_max_min_tmp_size = _reduction
get_reduce_max_max_min_tmp_size = _reduction
get_reduce_mean_max_min_tmp_size = _reduction
get_reduce_min_max_min_tmp_size = _reduction
get_reduce_prod_max_min_tmp_size = _reduction
get_reduce_sum_max_min_tmp_size = _reduction


def get_sum_max_min_tmp_size(n: int, type_size: int, is_reuse_source: bool = False) -> TmpSize:
    per_block(type_size)
    return exactly(sizes.sum(n, type_size))


def get_mean_max_min_tmp_size(
    n: int, src_type_size: int, acc_type_size: int, is_reuse_source: bool = False
) -> TmpSize:
    widened = 4 * round_up(n, per_block(src_type_size)) * (acc_type_size > src_type_size)
    return exactly(get_sum_max_min_tmp_size(n, acc_type_size).min_value + widened)


def get_mean_tmp_buffer_factor_size(type_size: int) -> BufferFactors:
    return BufferFactors(1)


def get_cumsum_max_min_tmp_size(
    src_shape: TensorShape, type_size: int, is_last_axis: bool = True, is_reuse_source: bool = False
) -> TmpSize:
    rows, width = dims(src_shape, 2)
    if not is_last_axis:
        return exactly(4 * rows * width if type_size == 2 else 0)
    row_bytes = width * (6 if type_size == 2 else 8)
    return TmpSize(round_up(rows, 16) * row_bytes, 16 * row_bytes)
