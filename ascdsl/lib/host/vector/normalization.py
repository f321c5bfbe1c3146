"""Temporary sizes and tilings for the normalisations and their gradients."""

from __future__ import annotations

from ascdsl.adv import sizes, structs
from ascdsl.language.ascendc import ascendc
from ascdsl.lib.host.vector.arguments import (
    TensorShape,
    TmpSize,
    dims,
    elements,
    exactly,
    fill,
    in_registers,
    per_block,
    require_space,
    rows_and_width,
)
from ascdsl.runtime import get_target
from ascdsl_isa.machine.granules import ceil_div, round_up

__all__ = [
    "get_deep_norm_max_min_tmp_size",
    "get_deep_norm_tiling_info",
    "get_layer_norm_grad_beta_max_min_tmp_size",
    "get_layer_norm_grad_beta_nd_tiling_info",
    "get_layer_norm_grad_max_min_tmp_size",
    "get_layer_norm_grad_nd_tiling_info",
    "get_layer_norm_max_min_tmp_size",
    "get_layer_norm_nd_tiling_info",
    "get_layer_norm_rstd_max_min_tmp_size",
    "get_layer_norm_rstd_nd_tiling_info",
    "get_normalize_max_min_tmp_size",
    "get_rms_norm_max_min_tmp_size",
    "get_rms_norm_tiling_info",
    "get_rmsnorm_max_min_tmp_size",
    "get_rmsnorm_tiling_info",
    "get_welford_finalize_max_min_tmp_size",
    "get_welford_update_max_min_tmp_size",
]


def _check_rows(pitch: int, width: int, type_size: int) -> None:
    if pitch % per_block(type_size) or width > pitch:
        raise ValueError(
            f"rows of {pitch} elements must fill whole 32-byte blocks, and hold {width} elements"
        )


@ascendc("GetRmsNormMaxMinTmpSize(src_shape, type_size, &most, &least, is_basic_block=) -> True")
def get_rmsnorm_max_min_tmp_size(
    src_shape: TensorShape, type_size: int, is_basic_block: bool = False
) -> TmpSize:
    rows, pitch = rows_and_width(src_shape)
    per_block(type_size)
    return TmpSize(*(sizes.rmsnorm(each, pitch, type_size) for each in (rows, 1)))


def get_rmsnorm_tiling_info(
    src_shape: TensorShape,
    origin_src_shape: TensorShape,
    stack_buffer_size: int,
    type_size: int,
    tiling: structs.RmsNormTiling,
    is_basic_block: bool = False,
) -> bool:
    """The shapes are [B, S, H], with and without the padding of each row."""
    (batch, length, pitch), width = dims(src_shape, 3), dims(origin_src_shape, 3)[-1]
    _check_rows(pitch, width, type_size)
    require_space(stack_buffer_size, sizes.rmsnorm(1, pitch, type_size))
    rows = batch * length
    heights = range(min(rows, 255), 0, -1)
    height = next(h for h in heights if sizes.rmsnorm(h, pitch, type_size) <= stack_buffer_size)
    if is_basic_block and height > 8:
        height -= height % 8
    rounds, tail = divmod(rows, height)
    fill(
        tiling,
        structs.RmsNormTiling,
        b_length=batch,
        s_length=length,
        h_length=pitch,
        original_h_length=width,
        reciprocal_of_h_length=1 / width,
        main_bsh_length=height * pitch,
        main_bs_length=height,
        main_bs_length_align=round_up(height, 8),
        loop_round=rounds,
        input_tail_pos=(rows - tail) * pitch,
        tail_bsh_length=tail * pitch,
        tail_bs_length=tail,
    )
    return True


get_rms_norm_max_min_tmp_size = get_rmsnorm_max_min_tmp_size
get_rms_norm_tiling_info = get_rmsnorm_tiling_info


def get_layer_norm_max_min_tmp_size(
    src_shape: TensorShape, type_size: int, is_reuse_source: bool = False
) -> TmpSize:
    """The shape is [B, S, H with its padding, H]."""
    batch, length, pitch, *_ = dims(src_shape, 3, 4)
    rows, copies = batch * length, 2 if is_reuse_source and type_size == 4 else 3
    return TmpSize(*(sizes.layer_norm(rows, each, pitch, copies) for each in (rows, 1)))


def get_layer_norm_nd_tiling_info(
    src_shape: TensorShape,
    stack_buffer_size: int,
    type_size: int,
    is_reuse_source: bool,
    tiling: structs.LayerNormTiling,
) -> None:
    """The shape is [B, S, H with its padding, H]."""
    batch, length, pitch, width = dims(src_shape, 4)
    _check_rows(pitch, width, type_size)
    smallest = get_layer_norm_max_min_tmp_size(src_shape, type_size, is_reuse_source).min_value
    require_space(stack_buffer_size, smallest)
    fill(
        tiling,
        structs.LayerNormTiling,
        b_length=batch,
        s_length=length,
        h_length=pitch,
        original_h_length=width,
        input_x_size=batch * length * pitch,
        mean_var_size=batch * length,
        tmp_buf_size=stack_buffer_size // 4,
        last_dim_value_back=1 / width,
    )


def get_deep_norm_max_min_tmp_size(
    src_shape: TensorShape, type_size: int, is_reuse_source: bool, is_basic_block: bool
) -> TmpSize:
    """The shape is [B, S, H with its padding]."""
    return get_layer_norm_max_min_tmp_size(dims(src_shape, 3), type_size, is_reuse_source)


def get_deep_norm_tiling_info(
    src_shape: TensorShape,
    origin_src_shape: TensorShape,
    stack_buffer_size: int,
    type_size: int,
    is_reuse_source: bool,
    is_basic_block: bool,
    tiling: structs.DeepNormTiling,
) -> bool:
    """The shapes are [B, S, H], with and without the padding of each row."""
    shape = [*dims(src_shape, 3), dims(origin_src_shape, 3)[-1]]
    get_layer_norm_nd_tiling_info(shape, stack_buffer_size, type_size, is_reuse_source, tiling)
    return True


def _lengths(shape: TensorShape, type_size: int) -> dict[str, int]:
    batch, length, pitch, width = dims(shape, 4)
    _check_rows(pitch, width, type_size)
    return {"b_length": batch, "s_length": length, "h_length": pitch, "original_h_length": width}


def get_layer_norm_grad_max_min_tmp_size(
    src_shape: TensorShape, type_size: int, is_reuse_source: bool = False
) -> TmpSize:
    """The shape is [B, S, H with its padding, H]."""
    batch, length, pitch, _ = dims(src_shape, 4)
    rows, arch = batch * length, get_target().arch
    return TmpSize(*sizes.layer_norm_grad(rows, pitch, type_size, is_reuse_source, arch))


def get_layer_norm_grad_nd_tiling_info(
    src_shape: TensorShape,
    stack_buffer_size: int,
    type_size: int,
    is_reuse_source: bool,
    tiling: structs.LayerNormGradTiling,
) -> None:
    """The shape is [B, S, H with its padding, H]."""
    lengths = _lengths(src_shape, type_size)
    fill(tiling, structs.LayerNormGradTiling, stack_buffer_size=stack_buffer_size, **lengths)


def get_layer_norm_grad_beta_max_min_tmp_size(
    src_shape: TensorShape, type_size: int, is_reuse_source: bool = False
) -> TmpSize:
    """The shape is [B, S, H with its padding, H]."""
    batch, length, pitch, _ = dims(src_shape, 4)
    heights = batch * length, 1
    return TmpSize(*(sizes.layer_norm_grad_beta(each, pitch, type_size) for each in heights))


def get_layer_norm_grad_beta_nd_tiling_info(
    src_shape: TensorShape,
    stack_buffer_size: int,
    type_size: int,
    is_reuse_source: bool,
    tiling: structs.LayerNormGradBetaTiling,
) -> None:
    """The shape is [B, S, H with its padding, H]."""
    lengths = _lengths(src_shape, type_size)
    fill(tiling, structs.LayerNormGradBetaTiling, stack_buffer_size=stack_buffer_size, **lengths)


def get_normalize_max_min_tmp_size(
    src_shape: TensorShape,
    type_size_u: int,
    type_size_t: int,
    is_reuse_source: bool = False,
    is_compute_rstd: bool = True,
    is_only_output: bool = False,
) -> TmpSize:
    """The shape is [A, R]. `type_size_u` is that of gamma, and `type_size_t` that of the source."""
    rows, width = dims(src_shape, 2)
    if in_registers():
        return exactly(0)
    row_bytes = 4 * round_up(width, per_block(type_size_t))
    smallest = max(4 * round_up(rows, 8), row_bytes * (2 if type_size_u == 4 else 4))
    return TmpSize(2 * row_bytes * (1 + round_up(rows, 8)), smallest)


@ascendc(
    "GetLayerNormMaxMinTmpSize(src_shape, type_size, is_reuse_source, is_compute_rstd, "
    "is_only_output, &most, &least) -> True"
)
def get_layer_norm_rstd_max_min_tmp_size(
    src_shape: TensorShape,
    type_size: int,
    is_reuse_source: bool = False,
    is_compute_rstd: bool = True,
    is_only_output: bool = False,
) -> TmpSize:
    """For `layer_norm_rstd`, with the shape [A, R]. C++ spells it GetLayerNormMaxMinTmpSize."""
    rows, width = dims(src_shape, 2)
    if in_registers():
        partial_sums = round_up(ceil_div(width, sizes.FLOAT_LANES), 128)
        return exactly(4 * (partial_sums + rows * (1 if is_compute_rstd else 2)))
    last_step = get_normalize_max_min_tmp_size(src_shape, type_size, type_size)
    return TmpSize(*(each + 4 * round_up(rows, 8) for each in last_step))


@ascendc(
    "GetLayerNormNDTilingInfo"
    "(src_shape, stack_buffer_size, type_size, is_reuse_source, is_compute_rstd, &tiling)"
)
def get_layer_norm_rstd_nd_tiling_info(
    src_shape: TensorShape,
    stack_buffer_size: int,
    type_size: int,
    is_reuse_source: bool,
    is_compute_rstd: bool,
    tiling: structs.LayerNormSeparateTiling,
) -> None:
    """For `layer_norm_rstd`, with the shape [A, R]. C++ spells it GetLayerNormNDTilingInfo."""
    rows, width = dims(src_shape, 2)
    fill(
        tiling,
        structs.LayerNormSeparateTiling,
        a_length=rows,
        r_length=width,
        input_x_size=rows * round_up(width, per_block(type_size)),
        mean_var_size=rows,
        tmp_buf_size=stack_buffer_size // 4,
        r_value_back=1 / width,
    )


def get_welford_update_max_min_tmp_size(
    src_shape: TensorShape,
    type_size_t: int,
    type_size_u: int,
    is_reuse_source: bool = False,
    is_inplace: bool = False,
) -> TmpSize:
    """`type_size_t` is that of the source."""
    copies = 0 if in_registers() else 3 if type_size_t == 2 else 1 if is_reuse_source else 2
    smallest = copies * sizes.REPEAT_BYTES
    return TmpSize(smallest * ceil_div(elements(src_shape), sizes.FLOAT_LANES), smallest)


def get_welford_finalize_max_min_tmp_size(
    src_shape: TensorShape, type_size: int, is_reuse_source: bool = False
) -> TmpSize:
    lanes = dims(src_shape)[-1]
    if in_registers():
        return exactly(4 * (lanes + round_up((1 << lanes.bit_length()) // 128, 128)))
    return TmpSize(max(512 + 8 * lanes, sizes.WELFORD_FINALIZE), sizes.WELFORD_FINALIZE)
