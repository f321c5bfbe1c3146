"""Temporary sizes and tilings for the softmax family."""

from __future__ import annotations

from ascdsl.adv import sizes, structs
from ascdsl.language.ascendc import ascendc
from ascdsl.lib.host.vector.arguments import (
    TensorShape,
    TmpSize,
    dims,
    exactly,
    fill,
    in_registers,
    least,
    most,
    per_block,
    require_space,
    rows_and_width,
)
from ascdsl_isa.machine.granules import round_up

__all__ = [
    "get_log_softmax_max_tmp_size",
    "get_log_softmax_min_tmp_size",
    "get_softmax_flash_max_tmp_size",
    "get_softmax_flash_min_tmp_size",
    "get_softmax_flash_v2_max_tmp_size",
    "get_softmax_flash_v2_min_tmp_size",
    "get_softmax_flash_v3_max_min_tmp_size",
    "get_softmax_grad_max_tmp_size",
    "get_softmax_grad_min_tmp_size",
    "get_softmax_max_tmp_size",
    "get_softmax_min_tmp_size",
    "is_basic_block_in_softmax",
    "log_softmax_tiling_func",
    "softmax_flash_tiling_func",
    "softmax_flash_v2_tiling_func",
    "softmax_flash_v3_tiling_func",
    "softmax_grad_tiling_func",
    "softmax_tiling_func",
]

_ROWS_TOGETHER = 8


def _by_rows(shape: TensorShape, row_bytes: int) -> TmpSize:
    """dav-2201 can take one row at a time. dav-3510 takes them all at once."""
    rows, width = rows_and_width(shape)
    if in_registers():
        return exactly(max(rows * row_bytes, 4 * (rows * (width + 8) + 256 + round_up(rows, 8))))
    return TmpSize(rows * row_bytes, row_bytes)


def _split(
    tiling: structs.SoftmaxTiling, shape: TensorShape, type_size: int, space: int, row_bytes: int
) -> None:
    (rows, width), block = rows_and_width(shape), per_block(type_size)
    require_space(space, row_bytes)
    height = min(space // row_bytes, rows)
    if _ROWS_TOGETHER < height < rows:
        height -= height % _ROWS_TOGETHER
    if height > _ROWS_TOGETHER and rows % _ROWS_TOGETHER == width % sizes.FLOAT_LANES == 0:
        height = next(each for each in range(height, 0, -_ROWS_TOGETHER) if rows % each == 0)
        while height > 1 and height * width >= 16384:
            height //= 2
    rounds, tail = divmod(rows, height)
    fields = {"range_m": rounds, "tail_m": tail}
    fields |= {"tail_split_size": tail * width, "tail_reduce_size": tail * block}
    parts = {
        "src": (rows, width),
        "out_max": (rows, block),
        "split": (height, width),
        "reduce": (height, block),
    }
    for part, (m, k) in parts.items():
        fields |= {f"{part}_m": m, f"{part}_k": k, f"{part}_size": m * k}
    fill(tiling, structs.SoftmaxTiling, **fields)


def _row(shape: TensorShape, type_size: int, is_update: bool = False) -> int:
    block, width = per_block(type_size), dims(shape)[-1]
    plain: int = sizes.softmax_row(width, type_size)
    return max(plain, 4 * (4 * block + 2 * width)) if is_update else plain


def _softmax(src_shape: TensorShape, type_size: int, is_reuse_source: bool = False) -> TmpSize:
    return _by_rows(src_shape, _row(src_shape, type_size))


def softmax_tiling_func(
    src_shape: TensorShape, type_size: int, work_space_size: int, tiling: structs.SoftmaxTiling
) -> None:
    _split(tiling, src_shape, type_size, work_space_size, _row(src_shape, type_size))


def log_softmax_tiling_func(
    src_shape: TensorShape, type_size: int, work_space_size: int, tiling: structs.LogSoftMaxTiling
) -> None:
    softmax_tiling_func(src_shape, type_size, work_space_size, tiling)


def is_basic_block_in_softmax(tiling: structs.SoftmaxTiling, type_size: int = 2) -> bool:
    """Whether the tiling has no tail, and rows of a length that the basic-block form accepts."""
    width = tiling.src_k
    whole = tiling.tail_m == 0 and width % sizes.FLOAT_LANES == 0
    return bool(whole and 8 * per_block(type_size) <= width < 2048)


@ascendc(
    "GetSoftMaxFlashV3MaxMinTmpSize"
    "(src_shape, type_size1, type_size2, &most, &least, is_update, is_basic_block=) -> True"
)
def get_softmax_flash_v3_max_min_tmp_size(
    src_shape: TensorShape,
    type_size1: int,
    type_size2: int,
    is_update: bool,
    is_basic_block: bool = False,
) -> TmpSize:
    rows, width = rows_and_width(src_shape)
    if in_registers():
        return exactly(4 * rows * (sizes.FLOAT_LANES + width + per_block(type_size2) * is_update))
    return TmpSize(*(each * sizes.softmax_flash_v3_row(width) for each in (rows, 1)))


def softmax_flash_v3_tiling_func(
    src_shape: TensorShape,
    type_size1: int,
    type_size2: int,
    work_space_size: int,
    tiling: structs.SoftmaxTiling,
    is_update: bool,
    is_basic_block: bool = False,
) -> None:
    row_bytes = sizes.softmax_flash_v3_row(dims(src_shape)[-1])
    _split(tiling, src_shape, type_size2, work_space_size, row_bytes)


def _flash(
    src_shape: TensorShape, type_size: int, is_update: bool, is_reuse_source: bool = False
) -> TmpSize:
    return _by_rows(src_shape, _row(src_shape, type_size, is_update))


def softmax_flash_tiling_func(
    src_shape: TensorShape,
    type_size: int,
    work_space_size: int,
    tiling: structs.SoftmaxTiling,
    is_update: bool = False,
) -> None:
    _split(tiling, src_shape, type_size, work_space_size, _row(src_shape, type_size, is_update))


def _flash_v2_row(shape: TensorShape, type_size: int, sum_type_size: int) -> int:
    per_block(type_size), per_block(sum_type_size)
    return int(sizes.softmax_flash_v2_row(dims(shape)[-1], type_size, sum_type_size))


def _flash_v2(
    src_shape: TensorShape,
    type_size1: int,
    type_size2: int,
    is_update: bool,
    is_basic_block: bool = False,
    is_flash_output_brc: bool = False,
) -> TmpSize:
    """`type_size1` is that of the source, and `type_size2` that of the maxima and the sums."""
    largest, smallest = _by_rows(src_shape, _flash_v2_row(src_shape, type_size1, type_size2))
    together = per_block(type_size1) if is_flash_output_brc else _ROWS_TOGETHER**is_basic_block
    return TmpSize(largest, min(smallest * together, largest))


def softmax_flash_v2_tiling_func(
    src_shape: TensorShape,
    type_size1: int,
    type_size2: int,
    work_space_size: int,
    tiling: structs.SoftmaxTiling,
    is_update: bool,
    is_basic_block: bool = False,
    is_flash_output_brc: bool = False,
) -> None:
    row_bytes = _flash_v2_row(src_shape, type_size1, type_size2)
    _split(tiling, src_shape, type_size2, work_space_size, row_bytes)


def _grad_row(shape: TensorShape, type_size: int, is_front: bool) -> int:
    blocks, copies = (2, 3) if type_size == 2 else (1 if is_front else 2, 1)
    return 4 * (blocks * per_block(type_size) + copies * dims(shape)[-1] + sizes.FLOAT_LANES)


def _grad(
    src_shape: TensorShape, type_size: int, is_front: bool, is_reuse_source: bool = False
) -> TmpSize:
    return _by_rows(src_shape, _grad_row(src_shape, type_size, is_front))


def softmax_grad_tiling_func(
    src_shape: TensorShape,
    type_size: int,
    work_space_size: int,
    tiling: structs.SoftmaxTiling,
    is_front: bool = False,
) -> None:
    _split(tiling, src_shape, type_size, work_space_size, _grad_row(src_shape, type_size, is_front))


get_softmax_max_tmp_size = most(_softmax)
get_softmax_min_tmp_size = least(_softmax)
get_log_softmax_max_tmp_size = most(_softmax)
get_log_softmax_min_tmp_size = least(_softmax)
get_softmax_flash_max_tmp_size = most(_flash)
get_softmax_flash_min_tmp_size = least(_flash)
get_softmax_flash_v2_max_tmp_size = most(_flash_v2)
get_softmax_flash_v2_min_tmp_size = least(_flash_v2)
get_softmax_grad_max_tmp_size = most(_grad)
get_softmax_grad_min_tmp_size = least(_grad)
