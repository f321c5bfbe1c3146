"""Temporary sizes for the calls that work on each element."""

from __future__ import annotations

from collections.abc import Callable

from ascdsl.adv import sizes
from ascdsl.language.ascendc import ascendc
from ascdsl.lib.host.platform import PlatformAscendC
from ascdsl.lib.host.vector.arguments import (
    BufferFactors,
    TensorShape,
    TmpSize,
    dims,
    elements,
    exactly,
    in_registers,
    least,
    most,
    per_block,
)
from ascdsl_isa.machine.granules import round_up

__all__ = [
    "get_acos_max_min_tmp_size",
    "get_acos_tmp_buffer_factor_size",
    "get_acosh_max_min_tmp_size",
    "get_acosh_tmp_buffer_factor_size",
    "get_asin_max_min_tmp_size",
    "get_asin_tmp_buffer_factor_size",
    "get_asinh_max_min_tmp_size",
    "get_asinh_tmp_buffer_factor_size",
    "get_atan_max_min_tmp_size",
    "get_atan_tmp_buffer_factor_size",
    "get_atanh_max_min_tmp_size",
    "get_atanh_tmp_buffer_factor_size",
    "get_axpy_max_min_tmp_size",
    "get_axpy_tmp_buffer_factor_size",
    "get_bitwise_and_max_min_tmp_size",
    "get_bitwise_and_tmp_buffer_factor_size",
    "get_bitwise_not_max_min_tmp_size",
    "get_bitwise_not_tmp_buffer_factor_size",
    "get_bitwise_or_max_min_tmp_size",
    "get_bitwise_or_tmp_buffer_factor_size",
    "get_bitwise_xor_max_min_tmp_size",
    "get_bitwise_xor_tmp_buffer_factor_size",
    "get_ceil_max_min_tmp_size",
    "get_ceil_tmp_buffer_factor_size",
    "get_clamp_max_min_tmp_size",
    "get_clamp_tmp_buffer_factor_size",
    "get_cos_max_min_tmp_size",
    "get_cos_tmp_buffer_factor_size",
    "get_cosh_max_min_tmp_size",
    "get_cosh_tmp_buffer_factor_size",
    "get_digamma_max_min_tmp_size",
    "get_digamma_tmp_buffer_factor_size",
    "get_drop_out_max_min_tmp_size",
    "get_drop_out_max_tmp_size",
    "get_drop_out_min_tmp_size",
    "get_erf_max_min_tmp_size",
    "get_erf_tmp_buffer_factor_size",
    "get_erfc_max_min_tmp_size",
    "get_erfc_tmp_buffer_factor_size",
    "get_exp_max_min_tmp_size",
    "get_exp_tmp_buffer_factor_size",
    "get_floor_max_min_tmp_size",
    "get_floor_tmp_buffer_factor_size",
    "get_fma_max_min_tmp_size",
    "get_fma_tmp_buffer_factor_size",
    "get_fmod_max_min_tmp_size",
    "get_fmod_tmp_buffer_factor_size",
    "get_frac_max_min_tmp_size",
    "get_frac_tmp_buffer_factor_size",
    "get_geglu_max_min_tmp_size",
    "get_geglu_tmp_buffer_factor_size",
    "get_gelu_max_min_tmp_size",
    "get_gelu_max_tmp_size",
    "get_gelu_min_tmp_size",
    "get_hypot_max_min_tmp_size",
    "get_hypot_tmp_buffer_factor_size",
    "get_is_inf_max_min_tmp_size",
    "get_is_inf_tmp_buffer_factor_size",
    "get_is_nan_max_min_tmp_size",
    "get_is_nan_tmp_buffer_factor_size",
    "get_lgamma_max_min_tmp_size",
    "get_lgamma_tmp_buffer_factor_size",
    "get_log2_max_min_tmp_size",
    "get_log2_tmp_buffer_factor_size",
    "get_log10_max_min_tmp_size",
    "get_log10_tmp_buffer_factor_size",
    "get_log_max_min_tmp_size",
    "get_log_tmp_buffer_factor_size",
    "get_logical_and_max_min_tmp_size",
    "get_logical_and_tmp_buffer_factor_size",
    "get_logical_ands_max_min_tmp_size",
    "get_logical_ands_tmp_buffer_factor_size",
    "get_logical_not_max_min_tmp_size",
    "get_logical_not_tmp_buffer_factor_size",
    "get_logical_or_max_min_tmp_size",
    "get_logical_or_tmp_buffer_factor_size",
    "get_logical_ors_max_min_tmp_size",
    "get_logical_ors_tmp_buffer_factor_size",
    "get_logical_xor_max_min_tmp_size",
    "get_logical_xor_tmp_buffer_factor_size",
    "get_power_max_min_tmp_size",
    "get_power_tmp_buffer_factor_size",
    "get_reglu_max_min_tmp_size",
    "get_rint_max_min_tmp_size",
    "get_rint_tmp_buffer_factor_size",
    "get_round_max_min_tmp_size",
    "get_round_tmp_buffer_factor_size",
    "get_select_max_min_tmp_size",
    "get_select_max_tmp_size",
    "get_select_min_tmp_size",
    "get_select_with_bytes_mask_max_min_tmp_size",
    "get_select_with_bytes_mask_max_tmp_size",
    "get_select_with_bytes_mask_min_tmp_size",
    "get_sigmoid_max_min_tmp_size",
    "get_sign_max_min_tmp_size",
    "get_sign_tmp_buffer_factor_size",
    "get_silu_tmp_size",
    "get_sin_cos_max_min_tmp_size",
    "get_sin_cos_tmp_buffer_factor_size",
    "get_sin_max_min_tmp_size",
    "get_sin_tmp_buffer_factor_size",
    "get_sinh_max_min_tmp_size",
    "get_sinh_tmp_buffer_factor_size",
    "get_swiglu_max_min_tmp_size",
    "get_swiglu_tmp_buffer_factor_size",
    "get_swish_tmp_size",
    "get_tan_max_min_tmp_size",
    "get_tan_tmp_buffer_factor_size",
    "get_tanh_max_min_tmp_size",
    "get_tanh_tmp_buffer_factor_size",
    "get_trunc_max_min_tmp_size",
    "get_trunc_tmp_buffer_factor_size",
    "get_where_max_min_tmp_size",
    "get_where_tmp_buffer_factor_size",
    "get_xor_max_min_tmp_size",
    "get_xor_tmp_buffer_factor_size",
]


def _tmp_size(call: str, shape: TensorShape, type_size: int) -> TmpSize:
    per_block(type_size)
    factors = sizes.FACTORS.get(call, sizes.NO_SPACE)
    return TmpSize(factors.most(elements(shape), type_size), factors.least(type_size))


def _buffer_factors(call: str, type_size: int) -> BufferFactors:
    per_block(type_size)
    return BufferFactors(sizes.FACTORS.get(call, sizes.NO_SPACE).factor(type_size))


def _sizes(call: str) -> Callable[..., TmpSize]:
    def get(src_shape: TensorShape, type_size: int, is_reuse_source: bool = False) -> TmpSize:
        return _tmp_size(call, src_shape, type_size)

    return get


def _factors(call: str) -> Callable[..., BufferFactors]:
    def get(type_size: int) -> BufferFactors:
        return _buffer_factors(call, type_size)

    return get


def _sizes_on_platform(call: str) -> Callable[..., TmpSize]:
    def get(
        platform: PlatformAscendC,
        src_shape: TensorShape,
        type_size: int,
        is_reuse_source: bool = False,
    ) -> TmpSize:
        return _tmp_size(call, src_shape, type_size)

    return get


def _factors_on_platform(call: str) -> Callable[..., BufferFactors]:
    def get(platform: PlatformAscendC, type_size: int) -> BufferFactors:
        return _buffer_factors(call, type_size)

    return get


get_acos_max_min_tmp_size = _sizes("Acos")
get_acosh_max_min_tmp_size = _sizes("Acosh")
get_asin_max_min_tmp_size = _sizes("Asin")
get_asinh_max_min_tmp_size = _sizes("Asinh")
get_atan_max_min_tmp_size = _sizes("Atan")
get_atanh_max_min_tmp_size = _sizes("Atanh")
get_axpy_max_min_tmp_size = _sizes("Axpy")
get_ceil_max_min_tmp_size = _sizes("Ceil")
get_cos_max_min_tmp_size = _sizes("Cos")
get_cosh_max_min_tmp_size = _sizes("Cosh")
get_digamma_max_min_tmp_size = _sizes("Digamma")
get_erf_max_min_tmp_size = _sizes("Erf")
get_erfc_max_min_tmp_size = _sizes("Erfc")
get_exp_max_min_tmp_size = _sizes("Exp")
get_floor_max_min_tmp_size = _sizes("Floor")
get_fmod_max_min_tmp_size = _sizes("Fmod")
get_frac_max_min_tmp_size = _sizes("Frac")
get_geglu_max_min_tmp_size = _sizes("GeGLU")
get_hypot_max_min_tmp_size = _sizes("Hypot")
get_lgamma_max_min_tmp_size = _sizes("Lgamma")
get_log_max_min_tmp_size = _sizes("Log")
get_log10_max_min_tmp_size = _sizes("Log10")
get_log2_max_min_tmp_size = _sizes("Log2")
get_reglu_max_min_tmp_size = _sizes("ReGlu")
get_sigmoid_max_min_tmp_size = _sizes("Sigmoid")
get_sign_max_min_tmp_size = _sizes("Sign")
get_sin_max_min_tmp_size = _sizes("Sin")
get_sinh_max_min_tmp_size = _sizes("Sinh")
get_swiglu_max_min_tmp_size = ascendc(
    "GetSwiGLUMaxMinTmpSize(src_shape, type_size, &most, &least, is_reuse_source) -> True"
)(_sizes("SwiGLU"))
get_tan_max_min_tmp_size = _sizes("Tan")
get_tanh_max_min_tmp_size = _sizes("Tanh")
get_trunc_max_min_tmp_size = _sizes("Trunc")
get_xor_max_min_tmp_size = _sizes("Xor")
get_silu_tmp_size = _sizes("Silu")
get_swish_tmp_size = _sizes("Swish")

get_acos_tmp_buffer_factor_size = _factors("Acos")
get_acosh_tmp_buffer_factor_size = _factors("Acosh")
get_asin_tmp_buffer_factor_size = _factors("Asin")
get_asinh_tmp_buffer_factor_size = _factors("Asinh")
get_atan_tmp_buffer_factor_size = _factors("Atan")
get_atanh_tmp_buffer_factor_size = _factors("Atanh")
get_axpy_tmp_buffer_factor_size = _factors("Axpy")
get_ceil_tmp_buffer_factor_size = _factors("Ceil")
get_cos_tmp_buffer_factor_size = _factors("Cos")
get_cosh_tmp_buffer_factor_size = _factors("Cosh")
get_digamma_tmp_buffer_factor_size = _factors("Digamma")
get_erf_tmp_buffer_factor_size = _factors("Erf")
get_erfc_tmp_buffer_factor_size = _factors("Erfc")
get_exp_tmp_buffer_factor_size = _factors("Exp")
get_floor_tmp_buffer_factor_size = _factors("Floor")
get_fmod_tmp_buffer_factor_size = _factors("Fmod")
get_frac_tmp_buffer_factor_size = _factors("Frac")
get_geglu_tmp_buffer_factor_size = _factors("GeGLU")
get_hypot_tmp_buffer_factor_size = _factors("Hypot")
get_lgamma_tmp_buffer_factor_size = _factors("Lgamma")
get_log_tmp_buffer_factor_size = _factors("Log")
get_log10_tmp_buffer_factor_size = _factors("Log10")
get_log2_tmp_buffer_factor_size = _factors("Log2")
get_sign_tmp_buffer_factor_size = _factors("Sign")
get_sin_tmp_buffer_factor_size = _factors("Sin")
get_sinh_tmp_buffer_factor_size = _factors("Sinh")
get_swiglu_tmp_buffer_factor_size = _factors("SwiGLU")
get_tan_tmp_buffer_factor_size = _factors("Tan")
get_tanh_tmp_buffer_factor_size = _factors("Tanh")
get_trunc_tmp_buffer_factor_size = _factors("Trunc")
get_xor_tmp_buffer_factor_size = _factors("Xor")

get_bitwise_and_max_min_tmp_size = _sizes_on_platform("BitwiseAnd")
get_bitwise_not_max_min_tmp_size = _sizes_on_platform("BitwiseNot")
get_bitwise_or_max_min_tmp_size = _sizes_on_platform("BitwiseOr")
get_bitwise_xor_max_min_tmp_size = _sizes_on_platform("BitwiseXor")
get_fma_max_min_tmp_size = _sizes_on_platform("Fma")
get_is_inf_max_min_tmp_size = _sizes_on_platform("IsInf")
get_is_nan_max_min_tmp_size = _sizes_on_platform("IsNan")
get_logical_and_max_min_tmp_size = _sizes_on_platform("LogicalAnd")
get_logical_ands_max_min_tmp_size = _sizes_on_platform("LogicalAnds")
get_logical_not_max_min_tmp_size = _sizes_on_platform("LogicalNot")
get_logical_or_max_min_tmp_size = _sizes_on_platform("LogicalOr")
get_logical_ors_max_min_tmp_size = _sizes_on_platform("LogicalOrs")
get_logical_xor_max_min_tmp_size = _sizes_on_platform("LogicalXor")
get_rint_max_min_tmp_size = _sizes_on_platform("Rint")
get_round_max_min_tmp_size = _sizes_on_platform("Round")
get_sin_cos_max_min_tmp_size = _sizes_on_platform("SinCos")
get_where_max_min_tmp_size = _sizes_on_platform("Where")

get_bitwise_and_tmp_buffer_factor_size = _factors_on_platform("BitwiseAnd")
get_bitwise_not_tmp_buffer_factor_size = _factors_on_platform("BitwiseNot")
get_bitwise_or_tmp_buffer_factor_size = _factors_on_platform("BitwiseOr")
get_bitwise_xor_tmp_buffer_factor_size = _factors_on_platform("BitwiseXor")
get_fma_tmp_buffer_factor_size = _factors_on_platform("Fma")
get_is_inf_tmp_buffer_factor_size = _factors_on_platform("IsInf")
get_is_nan_tmp_buffer_factor_size = _factors_on_platform("IsNan")
get_logical_and_tmp_buffer_factor_size = _factors_on_platform("LogicalAnd")
get_logical_ands_tmp_buffer_factor_size = _factors_on_platform("LogicalAnds")
get_logical_not_tmp_buffer_factor_size = _factors_on_platform("LogicalNot")
get_logical_or_tmp_buffer_factor_size = _factors_on_platform("LogicalOr")
get_logical_ors_tmp_buffer_factor_size = _factors_on_platform("LogicalOrs")
get_logical_xor_tmp_buffer_factor_size = _factors_on_platform("LogicalXor")
get_rint_tmp_buffer_factor_size = _factors_on_platform("Rint")
get_round_tmp_buffer_factor_size = _factors_on_platform("Round")
get_sin_cos_tmp_buffer_factor_size = _factors_on_platform("SinCos")
get_where_tmp_buffer_factor_size = _factors_on_platform("Where")


def get_gelu_max_min_tmp_size(src_shape: TensorShape, type_size: int) -> TmpSize:
    """Also for `faster_gelu` and `faster_gelu_v2`."""
    return _tmp_size("Gelu", src_shape, type_size)


get_gelu_max_tmp_size = most(get_gelu_max_min_tmp_size)
get_gelu_min_tmp_size = least(get_gelu_max_min_tmp_size)


def get_clamp_max_min_tmp_size(
    src_shape: TensorShape, type_size: int, is_reuse_source: bool = False
) -> TmpSize:
    lanes = 8 * per_block(type_size)
    return TmpSize(max(elements(src_shape), lanes), lanes)


def get_clamp_tmp_buffer_factor_size(type_size: int) -> BufferFactors:
    return BufferFactors(1)


def get_power_tmp_buffer_factor_size(
    base_is_tensor: bool, exp_is_tensor: bool, type_is_int: bool, type_size: int
) -> BufferFactors:
    if in_registers():
        return BufferFactors(0 if type_is_int else 12 // type_size)
    with_scalar = not (base_is_tensor and exp_is_tensor)
    if type_is_int:
        return BufferFactors(6 + with_scalar)
    return BufferFactors(4 + with_scalar if type_size == 4 else 14, sizes.REPEAT_BYTES)


def get_power_max_min_tmp_size(
    src_shape1: TensorShape,
    src_shape2: TensorShape,
    type_is_int: bool,
    type_size: int,
    is_reuse_source: bool = False,
) -> TmpSize:
    """The shape of a number is [1]."""
    base, exponent, lanes = elements(src_shape1), elements(src_shape2), sizes.FLOAT_LANES
    per_block(type_size)
    factor, extra = get_power_tmp_buffer_factor_size(base > 1, exponent > 1, type_is_int, type_size)
    if in_registers():
        return exactly(factor * type_size * max(base, exponent))
    return TmpSize(
        *(factor * type_size * count + extra for count in (max(base, exponent, lanes), lanes))
    )


def get_drop_out_max_min_tmp_size(
    src_shape: TensorShape, type_size: int, is_reuse_source: bool = False
) -> TmpSize:
    return TmpSize(max(8 * elements(src_shape), sizes.DROP_OUT), sizes.DROP_OUT)


get_drop_out_max_tmp_size = most(get_drop_out_max_min_tmp_size)
get_drop_out_min_tmp_size = least(get_drop_out_max_min_tmp_size)


def get_select_max_min_tmp_size(
    src0_shape: TensorShape,
    src1_shape: TensorShape,
    src_type_size: int,
    mask_shape: TensorShape,
    mask_type_size: int,
    is_reuse_mask: bool = True,
) -> TmpSize:
    """The shape of a number is [1]."""
    shape = max(src0_shape, src1_shape, key=elements)
    count, width = elements(shape), dims(mask_shape)[-1]
    copies_mask = not is_reuse_mask and width not in (1, shape[-1])
    mask = round_up(count * mask_type_size, 32) * copies_mask
    at_a_time = count, min(count, 4096)
    return TmpSize(*(max(sizes.SELECT, 2 * round_up(each, 32) + 512) + mask for each in at_a_time))


get_select_max_tmp_size = most(get_select_max_min_tmp_size)
get_select_min_tmp_size = least(get_select_max_min_tmp_size)
get_select_with_bytes_mask_max_min_tmp_size = get_select_max_min_tmp_size
get_select_with_bytes_mask_max_tmp_size = get_select_max_tmp_size
get_select_with_bytes_mask_min_tmp_size = get_select_min_tmp_size
