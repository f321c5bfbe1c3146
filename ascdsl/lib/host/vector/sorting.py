"""Temporary sizes and tilings for sorting and TopK."""

from __future__ import annotations

from ascdsl.adv import sizes, structs
from ascdsl.lib.host.enums import DataType
from ascdsl.lib.host.platform import PlatformAscendC
from ascdsl.lib.host.vector.arguments import (
    TensorShape,
    TmpSize,
    dims,
    elements,
    exactly,
    fill,
    per_block,
)
from ascdsl_isa.machine.granules import round_up

__all__ = [
    "get_concat_tmp_size",
    "get_sort_max_min_tmp_size",
    "get_sort_tmp_size",
    "get_topk_max_min_tmp_size",
    "topk_tiling_func",
]


def get_concat_tmp_size(platform: PlatformAscendC, count: int, type_size: int) -> int:
    return 0


def get_sort_tmp_size(platform: PlatformAscendC, count: int, type_size: int) -> int:
    return count * sizes.RECORD_BYTES


def get_sort_max_min_tmp_size(
    src_shape: TensorShape,
    value_type: DataType,
    index_type: DataType,
    is_reuse_source: bool,
    config: structs.SortConfig,
) -> TmpSize:
    """For `sort_values`, with or without indices."""
    count = elements(src_shape)
    if config.type is structs.SortType.MERGE_SORT:
        return exactly(count * sizes.RECORD_BYTES)
    copied = DataType(value_type).value.sizeof() + DataType(index_type).value.sizeof()
    return exactly(round_up(count, 32) * (7 + (4 if is_reuse_source else copied)) + 512)


def get_topk_max_min_tmp_size(
    platform: PlatformAscendC,
    inner: int,
    outter: int,
    is_reuse_source: bool,
    is_init_index: bool,
    mode: structs.TopKMode,
    is_largest: bool,
    type_size: int,
) -> TmpSize:
    outter, inner = dims((outter, inner))
    small = structs.TopKMode(mode) is structs.TopKMode.TOPK_NSMALL
    masks = 64 if small and platform.target.arch == 2201 else 0
    return exactly(sizes.topk(outter, inner, small, is_init_index, not is_largest) + masks)


def topk_tiling_func(
    platform: PlatformAscendC,
    inner: int,
    outter: int,
    k: int,
    type_size: int,
    is_init_index: bool,
    mode: structs.TopKMode,
    is_largest: bool,
    tiling: structs.TopkTiling,
) -> bool:
    size, _ = get_topk_max_min_tmp_size(
        platform, inner, outter, False, is_init_index, mode, is_largest, type_size
    )
    fill(
        tiling,
        structs.TopkTiling,
        tmp_local_size=size * per_block(type_size) // 32,
        all_data_size=inner * outter,
        k_align_four_bytes=round_up(k, 8),
        k_align_two_bytes=round_up(k, 16),
    )
    return True
