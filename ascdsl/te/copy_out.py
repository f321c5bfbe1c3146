"""The copies out of L0C."""

from __future__ import annotations

from typing import Any

from ascdsl.language import cube
from ascdsl.language.builder import require
from ascdsl.language.scalars import ceildiv, describe, is_number
from ascdsl.runtime import jit
from ascdsl.te.copy_in import no_route
from ascdsl.te.layouts import NZLayoutPtn, Storage
from ascdsl.te.tensors import Location, Tensor, require_location
from ascdsl.te.traits import CopyL0C2GMTrait, DualDstMode, FixpipeParams
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.cube.quantisation import is_per_column, is_scaled, modes_between
from ascdsl_isa.machine.granules import FRACTAL


def _mode(dst: Tensor, src: Tensor, quant: object) -> cube.QuantModes:
    """The conversion that the two dtypes and the kind of `quant` call for."""
    per_column = isinstance(quant, Tensor)
    if per_column:
        require_location("te.copy", "quant", quant, Location.L1)
    elif quant is not None and not is_number(quant):
        raise Fault(Kind.TYPE, f"te.copy: quant is a uint64 or a tensor, not {describe(quant)}")
    modes = modes_between(src.dtype, dst.dtype, 3510)
    for mode in modes:
        if (is_scaled(mode), is_per_column(mode)) == (quant is not None, per_column):
            return mode
    how = "with" if quant is not None else "without"
    raise Fault(
        Kind.TYPE,
        f"te.copy: {src.dtype} ({src.name}) cannot become {dst.dtype} ({dst.name})"
        + (f" {how} a quant argument" if modes else "; choose another dtype for the result"),
    )


def _layout(dst: Tensor, src: Tensor, trait: CopyL0C2GMTrait) -> cube.CO2Layout:
    pattern = dst.frame.pattern
    if src.frame.pattern is NZLayoutPtn and pattern.storage is Storage.PLAIN:
        return cube.CO2Layout.COLUMN_MAJOR if pattern.by_columns else cube.CO2Layout.ROW_MAJOR
    if src.frame.pattern is not NZLayoutPtn or pattern is not NZLayoutPtn:
        raise no_route(dst, src, "NZ to ND, DN or NZ")
    width = FRACTAL // 2 if trait.enable_channel_split else max(FRACTAL, dst.dtype.c0)
    if dst.frame.c0 != width:
        raise Fault(
            Kind.TYPE,
            f"te.copy: these results come in fractals {width} elements wide, but those of "
            f"{dst.name} are {dst.frame.c0}; give make_frame_layout trait={width}",
        )
    return cube.CO2Layout.NZ


@jit
def out_of_l0c(
    dst: Tensor, src: Tensor, trait: CopyL0C2GMTrait, params: FixpipeParams, quant: Any
) -> None:
    to, held, layout = dst.frame, src.frame, _layout(dst, src, trait)
    split = getattr(trait, "dual_dst_ctl", DualDstMode.DUAL_DST_DISABLE)
    # With a split, the destination describes what each of the two cores gets.
    rows = min(held.rows, to.rows * (2 if split == DualDstMode.DUAL_DST_SPLIT_M else 1))
    columns = min(held.columns, to.columns * (2 if split == DualDstMode.DUAL_DST_SPLIT_N else 1))
    batch, whole = min(to.batch, held.batch), min(to.c0, FRACTAL)
    tile = cube.FixpipeParamsArch3510(
        n_size=ceildiv(columns, whole) * whole if layout is cube.CO2Layout.NZ else columns,
        m_size=rows,
        src_stride=held.pitch // FRACTAL,
        dst_stride=to.pitch,
        quant_pre=_mode(dst, src, quant),
        deq_scalar=quant if is_number(quant) else 0,
        relu_en=trait.enable_relu,
        unit_flag=params.unit_flag,
        dual_dst_ctl=split,
        sub_block_id=params.sub_block_id,
        is_channel_split=trait.enable_channel_split,
    )
    config = cube.FixpipeConfig(layout, is_to_ub=dst.location is Location.UB)
    per_column = isinstance(quant, Tensor)
    if per_column and quant.frame.batched:
        require(
            quant.frame.batch >= batch,
            Kind.RANGE,
            f"te.copy: {quant.name} has scales for {quant.frame.batch} of {batch} matrices",
        )
    if layout is cube.CO2Layout.NZ or (per_column and quant.frame.batched):
        for i in range(batch):
            scales = quant.matrix(i) if per_column else None
            cube.fixpipe(dst.matrix(i), src.matrix(i), tile, config, cbuf_workspace=scales)
    else:
        several = cube.Nz2DnParams if to.pattern.by_columns else cube.Nz2NdParams
        tile.params = several(batch, held.batch_pitch // FRACTAL, to.batch_pitch)
        scales = quant.memory if per_column else None
        cube.fixpipe(dst.memory, src.memory, tile, config, cbuf_workspace=scales)
