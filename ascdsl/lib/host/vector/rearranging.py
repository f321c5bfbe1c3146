"""Temporary sizes and tilings for broadcasts, padding, transposes and progressions."""

from __future__ import annotations

from ascdsl.adv import sizes, structs
from ascdsl.language.vector import TransposeType
from ascdsl.lib.host.platform import PlatformAscendC
from ascdsl.lib.host.vector.arguments import (
    TensorShape,
    TmpSize,
    dims,
    elements,
    exactly,
    fill,
    per_block,
    rows_and_width,
)
from ascdsl_isa.machine.granules import FRACTAL, ceil_div, round_up

__all__ = [
    "get_arange_max_min_tmp_size",
    "get_arith_progression_max_min_tmp_size",
    "get_broadcast_max_min_tmp_size",
    "get_confusion_transpose_max_min_tmp_size",
    "get_confusion_transpose_tiling_info",
    "get_pad_max_min_tmp_size",
    "get_transpose_max_min_tmp_size",
    "get_transpose_tiling_info",
    "get_unpad_max_min_tmp_size",
    "pad_tiling_func",
    "unpad_tiling_func",
]


def get_arange_max_min_tmp_size() -> TmpSize:
    return exactly(0)


def get_broadcast_max_min_tmp_size(
    platform: PlatformAscendC,
    src_shape: TensorShape,
    dst_shape: TensorShape,
    type_size: int,
    is_reuse_source: bool = False,
) -> TmpSize:
    own, count, block = elements(src_shape), elements(dst_shape), min(per_block(type_size), 16)
    if platform.target.arch == 3510 or (own in (1, count) and type_size > 1):
        return exactly(0)
    as_halves = 2 * (round_up(own, 16) + round_up(count, 16)) if type_size == 1 else 0
    if own in (1, count) or src_shape[-1] > 1:
        return exactly(as_halves + 32)
    rows, width = rows_and_width(dst_shape)
    row_bytes = 32 * (1 + (ceil_div(width, block) if width % block else 0))
    return TmpSize(*(as_halves + row_bytes * each for each in (round_up(rows, block), block)))


def get_pad_max_min_tmp_size(src_shape: TensorShape, type_size: int) -> TmpSize:
    return TmpSize(sizes.PAD * ceil_div(elements(src_shape), FRACTAL), sizes.PAD)


def pad_tiling_func(
    src_shape: TensorShape,
    ori_src_shape: TensorShape,
    stack_buffer_size: int,
    type_size: int,
    tiling: structs.PadTiling,
) -> None:
    (rows, width), own = dims(src_shape, 2), dims(ori_src_shape, 2)[1]
    fill(tiling, structs.PadTiling, src_height=rows, src_width=width, src_ori_width=own)


def get_unpad_max_min_tmp_size(
    platform: PlatformAscendC, src_shape: TensorShape, type_size: int
) -> TmpSize:
    return exactly(0)


def unpad_tiling_func(
    src_shape: TensorShape, stack_buffer_size: int, type_size: int, tiling: structs.UnPadTiling
) -> None:
    rows, width = dims(src_shape, 2)
    fill(tiling, structs.UnPadTiling, src_height=rows, src_width=width)


def get_transpose_max_min_tmp_size(
    src_shape: TensorShape, type_size: int, transpose_type: TransposeType | int
) -> TmpSize:
    kind, fractal = TransposeType(transpose_type).name, FRACTAL**2 * type_size
    if kind.endswith("0213"):
        return TmpSize(fractal * ceil_div(dims(src_shape, 4)[2], FRACTAL), fractal)
    return exactly(2 * fractal if "_012_" in kind else 0)


def get_transpose_tiling_info(
    src_shape: TensorShape,
    stack_buffer_size: int,
    type_size: int,
    transpose_type: TransposeType | int,
    tiling: structs.ConfusionTransposeTiling,
) -> None:
    """The shape of a source in the NZ format is [B, N, S, H / N]."""
    kind, block = (
        TransposeType(transpose_type).name.removeprefix("TRANSPOSE_"),
        per_block(type_size),
    )
    if kind == "ND2ND_ONLY":
        params = dict(enumerate([block, *dims(src_shape, 2)]))
    elif kind in ("ND2ND_021", "ND2ND_102", "ND2ND_210"):
        shape = dims(src_shape, 2, 3) if kind == "ND2ND_021" else dims(src_shape, 3)
        params = dict(enumerate([1, *shape][-3:]))
    elif kind.startswith("NZ2"):
        batch, heads, tokens, depth = dims(src_shape, 4)
        params, tokens = {0: block, 1: batch, 2: heads, 3: depth}, round_up(tokens, FRACTAL)
        if kind.endswith("0213"):
            params |= {3: round_up(depth, FRACTAL), 4: tokens}
        else:
            params |= {9: tokens} if kind == "NZ2NZ_012_WITH_N" else {6: tokens // FRACTAL}
    else:
        raise ValueError(f"asc.adv.transpose with TRANSPOSE_{kind} is not modelled")
    fields = {f"param{number}": value for number, value in params.items()}
    fill(tiling, structs.ConfusionTransposeTiling, **fields)


get_arith_progression_max_min_tmp_size = get_arange_max_min_tmp_size
get_confusion_transpose_max_min_tmp_size = get_transpose_max_min_tmp_size
get_confusion_transpose_tiling_info = get_transpose_tiling_info
