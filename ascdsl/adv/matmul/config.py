"""What is fixed about a Matmul when it is compiled: its operands' types, and its template."""

from __future__ import annotations

from typing import Any, TypeAlias

import attrs

from ascdsl.adv.enums import (
    BatchMode,
    BatchOutMode,
    CubeFormat,
    IterateMode,
    IterateOrder,
    LayoutMode,
    MatmulConfigMode,
    ScheduleType,
)
from ascdsl.adv.matmul.shapes import check_dtypes
from ascdsl.language.ascendc import ascendc, in_cpp
from ascdsl.language.builder import require
from ascdsl.language.core import TPosition
from ascdsl.language.scalars import describe, select
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType, int4, int8
from ascdsl_isa.machine.target import Target

_SMALL_BATCHES = BatchMode.BATCH_LESS_THAN_L1


@attrs.frozen
class MatmulType:
    """One operand. With `is_trans`, `set_tensor_a` or `set_tensor_b` may give it transposed.

    If both A and B have `ib_share`, the two vector cores of a block ask for one product together.
    """

    position: TPosition
    format: CubeFormat
    dtype: DType
    is_trans: bool = False
    layout: LayoutMode = LayoutMode.NONE
    ib_share: bool = False
    src_position: TPosition = TPosition.GM
    """Where an operand in L1 came from. It makes no difference here."""
    has_scales: bool = False
    """A and B have MX scales, which `set_tensor_scale_a` and `set_tensor_scale_b` give."""
    is_sparse: bool = False
    """B holds two of every four weights, and `set_sparse_index` gives their places."""

    @property
    def space(self) -> Space:
        """The buffer that holds the operand."""
        return self.position.space


_INPUT_FORMATS = (CubeFormat.ND, CubeFormat.NZ, CubeFormat.COLUMN_MAJOR)
_FORMATS: dict[str, dict[Space, tuple[CubeFormat, ...]]] = {
    "A": {
        Space.GM: (*_INPUT_FORMATS, CubeFormat.VECTOR),
        Space.UB: (CubeFormat.ND, CubeFormat.NZ, CubeFormat.VECTOR),
        Space.L1: (CubeFormat.NZ,),
    },
    "B": {
        Space.GM: _INPUT_FORMATS,
        Space.UB: (CubeFormat.ND, CubeFormat.NZ),
        Space.L1: (CubeFormat.NZ,),
    },
    "C": {
        Space.GM: (*_INPUT_FORMATS, CubeFormat.ND_ALIGN),
        Space.UB: (CubeFormat.ND, CubeFormat.NZ, CubeFormat.ND_ALIGN),
        Space.L0C: (CubeFormat.NZ,),
    },
    "the bias": dict.fromkeys((Space.GM, Space.UB), (CubeFormat.ND, CubeFormat.ND_ALIGN)),
}


def refuse(asked: Any, what: str, remedy: str) -> None:
    require(select(asked, False, True), Kind.TYPE, f"{what} is not modelled; {remedy}")


def check_types(
    a: MatmulType, b: MatmulType, c: MatmulType, bias: MatmulType | None, target: Target
) -> None:
    for role, kind in zip(_FORMATS, (a, b, c, bias), strict=True):
        if kind is None and role == "the bias":
            continue
        if not isinstance(kind, MatmulType):
            raise Fault(Kind.TYPE, f"{role} is described by a MatmulType, not {describe(kind)}")
        where = " or ".join(space.name for space in _FORMATS[role])
        refuse(kind.space not in _FORMATS[role], f"{role} at {kind.position.name}", f"use {where}")
        formats = [
            each
            for each in _FORMATS[role][kind.space]
            if (each != CubeFormat.COLUMN_MAJOR or target.arch == 3510)
            and (each == CubeFormat.ND or kind.layout <= LayoutMode.NORMAL)
        ]
        if kind.format not in formats:
            layout = f" in the {kind.layout.name} layout" * (kind.layout > LayoutMode.NORMAL)
            raise Fault(
                Kind.TYPE,
                f"{role} has the {kind.format.name} format, but in {kind.space.name}{layout} a "
                f"Matmul on {target.name} takes {' or '.join(each.name for each in formats)}",
            )
    check_dtypes(a.dtype, b.dtype, c.dtype, bias.dtype if bias else None, target, a.has_scales)
    refuse(a.dtype is int4 and a.is_trans, "a transposed A of int4", "store it as M x K")
    if a.has_scales or b.has_scales or b.is_sparse:
        _check_companions(a, b, target)


def without_scales(l1_bytes: int, a: MatmulType) -> int:
    """What is sure to be left for the operands once their MX scales have room."""
    return l1_bytes * 8 // 9 if a.has_scales else l1_bytes


def _check_companions(a: MatmulType, b: MatmulType, target: Target) -> None:
    what = "a sparse B" if b.is_sparse else "MX scales"
    needs = {"A and B in GM or UB": Space.L1 not in (a.space, b.space), "no batch": not a.layout}
    if b.is_sparse:
        plain = b.dtype is int8 and b.is_trans and b.format == CubeFormat.ND
        needs |= {"dav-2201": target.arch == 2201, "B as a transposed ND matrix of int8": plain}
    else:
        needs |= {"dav-3510": target.arch == 3510, "them on A and B": a.has_scales == b.has_scales}
    for need in (each for each in needs if not needs[each]):
        raise Fault(Kind.TYPE, f"a Matmul with {what} needs {need}")


@attrs.frozen(kw_only=True)
class MatmulConfig:
    """The vendor's template. Every template runs the same pipeline, so only these fields matter:

    `en_unit_flag` lets Fixpipe start before Mmad has finished. `is_bias_batch` gives each matrix
    of a batch its own bias. `is_enable_channel_split` gives a float32 Nz result columns of 8
    elements. `enable_relu` replaces negative results with 0. With `is_partial_output`, `iterate`
    gives the product of each base_k by itself. Fields that would change a result
    in a way that is not modelled are refused.
    """

    do_norm: bool = True
    do_basic_block: bool = False
    do_multi_data_load: bool = False
    basic_m: int = 0
    basic_n: int = 0
    basic_k: int = 0
    intrinsics_check: bool = False
    is_n_batch: bool = False
    en_vec_nd2nz: bool = False
    do_special_basic_block: bool = False
    do_mte2_preload: int = 0
    single_core_m: int = 0
    single_core_n: int = 0
    single_core_k: int = 0
    step_m: int = 0
    step_n: int = 0
    base_mn: int = 0
    single_core_mn: int = 0
    en_unit_flag: bool = True
    is_per_tensor: bool = False
    has_anti_quant_offset: bool = False
    do_ib_share_norm: bool = False
    do_special_mdl: bool = False
    enable_init: bool = True
    batch_mode: BatchMode = _SMALL_BATCHES
    enable_end: bool = True
    enable_get_tensor_c: bool = True
    enable_set_org_shape: bool = True
    enable_set_bias: bool = True
    enable_set_tail: bool = True
    enable_quant_vector: bool = True
    enable_set_define_data: bool = True
    iterate_mode: IterateMode = IterateMode.ITERATE_MODE_DEFAULT
    enable_reuse: bool = True
    enable_ub_reuse: bool = False
    enable_l1_cache_ub: bool = False
    intra_block_part_sum: bool = False
    iterate_order: IterateOrder = IterateOrder.UNDEF
    schedule_type: ScheduleType = ScheduleType.INNER_PRODUCT
    enable_double_cache: int = 0
    is_bias_batch: bool = True
    enable_static_pad_zeros: bool = False
    is_partial_output: bool = False
    enable_mix_dual_master: bool = False
    is_a2b2_shared: bool = False
    is_enable_channel_split: bool = False
    enable_kdim_reorder_load: bool = False
    is_co1_shared: bool = False
    shared_co1_buffer_size: int = 64 * 1024
    batch_out_mode: BatchOutMode = attrs.field(
        default=BatchOutMode.SINGLE_BATCH, metadata=in_cpp("bmmOutMode")
    )
    enable_l1_bank_conflict_optimise: bool = False
    enable_relu: bool = False

    def refuse_unmodelled(self) -> None:
        for name in _UNMODELLED:
            refuse(getattr(self, name), f"MatmulConfig's {name}", "leave it at its default")


_UNMODELLED = (
    "has_anti_quant_offset",
    "intra_block_part_sum",
    "batch_out_mode",
)


@ascendc(
    "constexpr ::GetNormalConfig(intrinsics_limit=, batch_loop=, is_vec_nd2_nz=, bmm_mode=, "
    "is_msg_reuse=, iterate_order=, schedule_type=, en_unit_flag=, enable_mix_dual_master=, "
    "batch_out_mode=)"
)
def get_normal_config(
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    is_vec_nd2_nz: bool = False,
    bmm_mode: BatchMode = _SMALL_BATCHES,
    is_msg_reuse: bool = True,
    iterate_order: IterateOrder = IterateOrder.ORDER_M,
    schedule_type: ScheduleType = ScheduleType.INNER_PRODUCT,
    en_unit_flag: bool = True,
    enable_mix_dual_master: bool = False,
    batch_out_mode: BatchOutMode = BatchOutMode.SINGLE_BATCH,
) -> MatmulConfig:
    """Returns the vendor's Norm template."""
    return MatmulConfig(
        enable_mix_dual_master=enable_mix_dual_master,
        batch_out_mode=batch_out_mode,
        intrinsics_check=intrinsics_limit,
        is_n_batch=batch_loop,
        en_vec_nd2nz=is_vec_nd2_nz,
        batch_mode=bmm_mode,
        enable_reuse=is_msg_reuse,
        iterate_order=iterate_order,
        schedule_type=schedule_type,
        en_unit_flag=en_unit_flag,
    )


@ascendc(
    "constexpr ::GetMDLConfig(intrinsics_limit=, batch_loop=, do_mte2_preload=, is_vec_nd2_nz=, "
    "is_per_tensor=, has_anti_quant_offset=, en_unit_flag=, is_msg_reuse=, enable_ub_reuse=, "
    "enable_l1_cache_ub=, enable_mix_dual_master=, enable_kdim_reorder_load=, _=)"
)
def get_mdl_config(
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    do_mte2_preload: int = 0,
    is_vec_nd2_nz: bool = False,
    is_per_tensor: bool = False,
    has_anti_quant_offset: bool = False,
    en_unit_flag: bool = False,
    is_msg_reuse: bool = True,
    enable_ub_reuse: bool = True,
    enable_l1_cache_ub: bool = False,
    enable_mix_dual_master: bool = False,
    enable_kdim_reorder_load: bool = False,
) -> MatmulConfig:
    """Returns the vendor's MDL template."""
    return attrs.evolve(
        get_normal_config(intrinsics_limit, batch_loop, is_vec_nd2_nz, is_msg_reuse=is_msg_reuse),
        do_norm=False,
        do_multi_data_load=True,
        do_mte2_preload=do_mte2_preload,
        is_per_tensor=is_per_tensor,
        has_anti_quant_offset=has_anti_quant_offset,
        en_unit_flag=en_unit_flag,
        enable_ub_reuse=enable_ub_reuse,
        enable_l1_cache_ub=enable_l1_cache_ub,
        enable_mix_dual_master=enable_mix_dual_master,
        enable_kdim_reorder_load=enable_kdim_reorder_load,
    )


@ascendc(
    "constexpr ::GetSpecialMDLConfig(intrinsics_limit=, batch_loop=, do_mte2_pre_load=, "
    "is_vec_nd2_nz=, is_per_tensor=, has_anti_quant_offset=)"
)
def get_special_mdl_config(
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    do_mte2_pre_load: int = 0,
    is_vec_nd2_nz: bool = False,
    is_per_tensor: bool = False,
    has_anti_quant_offset: bool = False,
) -> MatmulConfig:
    """Returns the vendor's SpecialMDL template."""
    loads = (intrinsics_limit, batch_loop, do_mte2_pre_load, is_vec_nd2_nz)
    config = get_mdl_config(*loads, is_per_tensor, has_anti_quant_offset)
    return attrs.evolve(config, do_multi_data_load=False, do_special_mdl=True)


@ascendc(
    "constexpr ::GetBasicConfig(basic_m, basic_n, basic_k, intrinsics_limit=, batch_loop=, "
    "bmm_mode=)"
)
def get_basic_config(
    basic_m: int,
    basic_n: int,
    basic_k: int,
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    bmm_mode: BatchMode = _SMALL_BATCHES,
) -> MatmulConfig:
    """Returns the vendor's BasicBlock template, which has a fixed base block."""
    config = get_normal_config(intrinsics_limit, batch_loop, bmm_mode=bmm_mode)
    return attrs.evolve(
        config, do_basic_block=True, basic_m=basic_m, basic_n=basic_n, basic_k=basic_k
    )


@ascendc(
    "constexpr ::GetSpecialBasicConfig(basic_m, basic_n, basic_k, single_core_m, single_core_n, "
    "single_core_k, step_m, step_n, intrinsics_limit=, batch_loop=, bmm_mode=)"
)
def get_special_basic_config(
    basic_m: int,
    basic_n: int,
    basic_k: int,
    single_core_m: int,
    single_core_n: int,
    single_core_k: int,
    step_m: int,
    step_n: int,
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    bmm_mode: BatchMode = _SMALL_BATCHES,
) -> MatmulConfig:
    """Returns the vendor's SpecialBasicBlock template, which also fixes one core's sizes."""
    return attrs.evolve(
        get_basic_config(basic_m, basic_n, basic_k, intrinsics_limit, batch_loop, bmm_mode),
        do_special_basic_block=True,
        single_core_m=single_core_m,
        single_core_n=single_core_n,
        single_core_k=single_core_k,
        step_m=step_m,
        step_n=step_n,
    )


@ascendc(
    "constexpr ::GetIBShareNormConfig(intrinsics_limit=, batch_loop=, is_vec_nd2_nz=, bmm_mode=, "
    "is_double_cache=, en_unit_flag=)"
)
def get_ib_share_norm_config(
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    is_vec_nd2_nz: bool = False,
    bmm_mode: BatchMode = _SMALL_BATCHES,
    is_double_cache: bool = False,
    en_unit_flag: bool = True,
) -> MatmulConfig:
    """Returns the vendor's IBShare template."""
    config = get_normal_config(intrinsics_limit, batch_loop, is_vec_nd2_nz, bmm_mode)
    return attrs.evolve(
        config,
        do_ib_share_norm=True,
        enable_double_cache=is_double_cache,
        en_unit_flag=en_unit_flag,
    )


@attrs.frozen
class MatmulShapeParams:
    """The sizes of one core's part and of the base block, for `get_mm_config`."""

    single_core_m: int = 0
    single_core_n: int = 0
    single_core_k: int = 0
    basic_m: int = 0
    basic_n: int = 0
    basic_k: int = 0


@attrs.frozen
class MatmulQuantParams:
    """The fields of a MatmulConfig that concern quantisation, for `get_mm_config`."""

    is_per_tensor: bool = False
    has_anti_quant_offset: bool = False


# The aliases are the keywords, and the fields are named as in MatmulConfig.
@attrs.frozen
class MatmulBatchParams:
    """The fields of a MatmulConfig that concern batches, for `get_mm_config`."""

    is_n_batch: bool = attrs.field(default=False, alias="is_b_batch")
    batch_mode: BatchMode = _SMALL_BATCHES
    is_bias_batch: bool = attrs.field(default=False, metadata=in_cpp(default=True))
    batch_out_mode: BatchOutMode = attrs.field(
        default=BatchOutMode.SINGLE_BATCH, metadata=in_cpp("bmmOutMode")
    )


@attrs.frozen
class MatmulBiasParams:
    enable_set_bias: bool = True


@attrs.frozen
class MatmulFuncParams:
    """The feature switches of a MatmulConfig, for `get_mm_config`."""

    intrinsics_check: bool = attrs.field(default=False, alias="intrinsics_limit")
    en_vec_nd2nz: bool = attrs.field(default=False, alias="en_vec_nd2_nz")
    enable_double_cache: bool = False
    enable_l1_cache_ub: bool = attrs.field(default=False, alias="enable_l1_cache")
    do_mte2_preload: int = attrs.field(default=0, alias="do_mte2_pre_load")
    iterate_order: IterateOrder = IterateOrder.ORDER_M
    schedule_type: ScheduleType = ScheduleType.INNER_PRODUCT
    enable_reuse: bool = True
    enable_ub_reuse: bool = False
    is_partial_output: bool = False
    is_a2b2_shared: bool = attrs.field(default=False, alias="is_a2_b2_shared")
    is_enable_channel_split: bool = False
    enable_kdim_reorder_load: bool = False
    enable_l1_bank_conflict_optimise: bool = False
    enable_relu: bool = False


_Params: TypeAlias = (
    MatmulShapeParams | MatmulQuantParams | MatmulBatchParams | MatmulBiasParams | MatmulFuncParams
)


@ascendc("constexpr ascdsl::library::WithParams(config, params)")
def _with_params(config: MatmulConfig, params: _Params) -> MatmulConfig:
    return attrs.evolve(config, **attrs.asdict(params, recurse=False))


def get_mm_config(*parts: Any) -> MatmulConfig:
    """A template from a MatmulConfigMode and any `Matmul*Params`."""
    templates = {
        MatmulConfigMode.CONFIG_NORM: get_normal_config,
        MatmulConfigMode.CONFIG_MDL: get_mdl_config,
        MatmulConfigMode.CONFIG_SPECIALMDL: get_special_mdl_config,
        MatmulConfigMode.CONFIG_IBSHARE: get_ib_share_norm_config,
    }
    modes = [part for part in parts if isinstance(part, MatmulConfigMode)]
    config: MatmulConfig = templates[modes[-1]]() if modes else CFG_NORM  # type: ignore[operator]
    for part in parts:
        config = config if part in modes else _with_params(config, part)
    return config


CFG_NORM, CFG_MDL = get_normal_config(), get_mdl_config()
CFG_IBSHARE_NORM = get_ib_share_norm_config()
