"""Fixpipe, and the settings of its `data_copy` form."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from ascdsl.language.builder import emit, require
from ascdsl.language.dispatch import chosen, only, operands
from ascdsl.language.scalars import Bool, Int
from ascdsl.language.tensors import GlobalTensor, LocalTensor
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.cube import fixpipe as isa, staged
from ascdsl_isa.instructions.cube.draining import CO2Layout
from ascdsl_isa.instructions.cube.fixpipe import FixpipeConfig
from ascdsl_isa.instructions.cube.fixpipe_params import (
    FixpipeParamsArch3510,
    FixpipeParamsV220,
    Nz2DnParams,
    Nz2NdParams,
)
from ascdsl_isa.instructions.definition.instruction import Instruction

__all__ = [
    "CFG_COLUMN_MAJOR",
    "CFG_NZ",
    "CFG_ROW_MAJOR",
    "fixpipe",
    "set_fix_pipe_config",
    "set_fix_pipe_pre_quant_flag",
    "set_fixpipe_nz2nd_flag",
]

FixpipeParams: TypeAlias = FixpipeParamsV220 | FixpipeParamsArch3510
Config: TypeAlias = FixpipeConfig | Callable[[], FixpipeConfig]

CFG_NZ = FixpipeConfig.cfg_nz()
CFG_ROW_MAJOR = FixpipeConfig.cfg_row_major()
CFG_COLUMN_MAJOR = FixpipeConfig.cfg_column_major()

_ARCH3510: dict[CO2Layout, tuple[type[Instruction], type | None]] = {
    CO2Layout.NZ: (isa.FixpipeNz, None),
    CO2Layout.ROW_MAJOR: (isa.FixpipeNd, Nz2NdParams),
    CO2Layout.COLUMN_MAJOR: (isa.FixpipeDn, Nz2DnParams),
}


def fixpipe(
    dst: GlobalTensor | LocalTensor,
    src: LocalTensor,
    *given: LocalTensor | FixpipeParams | Config,
    cbuf_workspace: LocalTensor | None = None,
    params: FixpipeParams | None = None,
    config: Config | None = None,
) -> None:
    """Converts results in L0C and writes them to GM, L1 or, on dav-3510, UB (FIX).

    The call is `fixpipe(dst, src, [cbuf_workspace,] params[, config])`. The workspace, in L1,
    holds one uint64 per column for the modes that start with V. The default config is row-major.
    """
    rest: list[Any] = list(given)
    if rest and isinstance(rest[0], LocalTensor):
        cbuf_workspace = only("fixpipe", "its workspace", cbuf_workspace, rest.pop(0))
    params = only("fixpipe", "its params", params, *rest[:1])
    form = only("fixpipe", "a config", config, *rest[1:]) if config or rest[1:] else CFG_ROW_MAJOR
    form = form() if callable(form) else form
    chosen("fixpipe", form, {FixpipeConfig: None})
    chosen("fixpipe", params, {FixpipeParamsV220: None, FixpipeParamsArch3510: None})
    if not isinstance(form.layout, CO2Layout):
        raise Fault(Kind.TYPE, "fixpipe: the config's layout must be a compile-time CO2Layout")
    fields = operands("fixpipe", params)
    drain: type[Instruction] = isa.Fixpipe
    if isinstance(params, FixpipeParamsArch3510):
        drain, wanted = _ARCH3510[form.layout]
        fields |= _matrices(params.params, wanted, form.layout)
    emit(drain, dst=dst, src=src, cbuf_workspace=cbuf_workspace, config=form, **fields)


def _matrices(given: Any, wanted: type | None, layout: CO2Layout) -> dict[str, Any]:
    """The nested params. Those of another layout may only describe a single matrix."""
    count = chosen("fixpipe", given, {Nz2NdParams: "nd_num", Nz2DnParams: "dn_num"})
    if type(given) is wanted:
        return operands("fixpipe", given)
    require(
        getattr(given, count) == 1,
        Kind.TYPE,
        f"fixpipe: {type(given).__name__} cannot describe several {layout.name} matrices",
    )
    return {}


def set_fixpipe_nz2nd_flag(nd_num: Int, src_nd_stride: Int, dst_nd_stride: Int) -> None:
    """Sets the matrices that a row-major `data_copy` out of L0C moves, and their pitches.

    The source stride counts 1024 bytes on dav-2201, and 64 bytes on dav-3510. The destination
    stride counts elements.
    """
    emit(
        staged.SetFixpipeNz2ndFlag,
        nd_num=nd_num,
        src_nd_stride=src_nd_stride,
        dst_nd_stride=dst_nd_stride,
    )


def set_fix_pipe_pre_quant_flag(config: Int) -> None:
    """Sets the 64-bit scale, offset and sign with which `data_copy` out of L0C quantises."""
    emit(staged.SetFixpipePreQuantFlag, config=config)


def set_fix_pipe_config(pre_data: LocalTensor, is_unit_flag: Bool = False) -> None:
    """Gives `data_copy` out of L0C its scales per column, which lie in the Fixpipe buffer.

    With `is_unit_flag`, `pre_data` may be in L0C. Here, that does not free the blocks that no
    Fixpipe has read.
    """
    emit(staged.SetFixPipeConfig, pre_data=pre_data, is_unit_flag=is_unit_flag)
