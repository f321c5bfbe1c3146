"""Fixpipe, which takes results out of L0C, in each of its structs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

import attrs

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.copy.rules import (
    require_dtype,
    require_multiple,
    require_range,
)
from ascdsl_isa.instructions.copy.strides import at
from ascdsl_isa.instructions.cube.draining import (
    CO2Layout,
    FixpipePlan,
    L0cOutput,
    OutputStrides,
    Part,
    matrices_setting,
    matrix_stride_unit,
)
from ascdsl_isa.instructions.cube.fixpipe_params import (
    FixpipeParamsArch3510,
    FixpipeParamsV220,
    Nz2DnParams,
    Nz2NdParams,
)
from ascdsl_isa.instructions.cube.quantisation import QuantModes, is_per_column, is_scaled
from ascdsl_isa.instructions.definition.implied import FIX_BARRIER, Implied
from ascdsl_isa.instructions.definition.instruction import instruction, shared_operands
from ascdsl_isa.instructions.definition.operands import constant, source
from ascdsl_isa.instructions.definition.params import (
    Bool,
    Int,
    Member,
)
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Space, State
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import FRACTAL, signed_word
from ascdsl_isa.machine.target import Target

__all__ = ["FixpipeConfig"]

_CALL = "Fixpipe<dst.dtype, src.dtype, config>(dst, src, cbuf_workspace, "
_LAST = "unit_flag config deq_scalar relu_en is_channel_split"
_BY_ROWS, _BY_COLUMNS = 1, 2


@attrs.frozen
class FixpipeConfig:
    """The layout of a Fixpipe's result, and whether a local destination lies in UB."""

    layout: CO2Layout = attrs.field(
        default=CO2Layout.ROW_MAJOR, metadata={Member: Member(cpp_name="format", cpp=0)}
    )
    is_to_ub: bool = attrs.field(default=False, metadata={Member: Member(cpp_name="isToUB")})

    @classmethod
    def cfg_nz(cls) -> FixpipeConfig:
        """The config for an Nz result."""
        return cls(CO2Layout.NZ)

    @classmethod
    def cfg_row_major(cls) -> FixpipeConfig:
        """The config for a row-major result."""
        return cls(CO2Layout.ROW_MAJOR)

    @classmethod
    def cfg_column_major(cls) -> FixpipeConfig:
        """The config for a column-major result."""
        return cls(CO2Layout.COLUMN_MAJOR)


@shared_operands
class _Fixpipe(L0cOutput):
    layouts: ClassVar[tuple[CO2Layout, ...]]

    cbuf_workspace: Tensor | None = source(Space.L1, optional=True)
    config: FixpipeConfig = constant(FixpipeConfig, default=FixpipeConfig())
    deq_scalar: Int
    relu_en: Bool
    is_channel_split: Bool

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        if self.cbuf_workspace is not None:
            require_dtype(self, self.cbuf_workspace, [dtypes.uint64], "as the columns' scales")
        if self.config.layout not in self.layouts:
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: these params cannot describe {self.config.layout.name} output; "
                "on dav-3510, use FixpipeParamsArch3510",
            )
        if self.config.is_to_ub != (self.dst.space is Space.UB):
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: {self.dst.name} is in {self.dst.space.name}, so the config "
                f"must be FixpipeConfig(layout, is_to_ub={not self.config.is_to_ub})",
            )

    def check(self, target: Target) -> None:
        super().check(target)
        if self.cbuf_workspace is not None and not is_per_column(self.quant_pre):
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: {self.quant_pre.name} does not use the scales in "
                f"{self.cbuf_workspace.name}; choose a mode that starts with V, or leave them out",
            )

    def plan(self, target: Target) -> FixpipePlan:
        given = self.cbuf_workspace
        return FixpipePlan(
            self.config.layout,
            self.dst_stride,
            relu=self.relu_en,
            channel_split=self.is_channel_split,
            scale=self.deq_scalar,
            column_scales=at(given) if given else self.configured_scales,
        )

    def implied(self, target: Target) -> Implied:
        """A FIX barrier before it, except on dav-2201 to L1 without scales per column."""
        skipped = target.arch == 2201 and self.dst.space is Space.L1 and not self.cbuf_workspace
        return Implied() if skipped else Implied((FIX_BARRIER,))

    def changes(self, target: Target) -> Mapping[State, int]:
        """It leaves its scale, and its matrices unless the output is Nz, for `data_copy_co1`.
        Scales per column take the place of those that set_fix_pipe_config named.
        """
        plan = self.plan(target)
        left: dict[State, int] = {}
        if plan.layout is not CO2Layout.NZ:
            count, dst_pitch, src_pitch, _ = plan.matrices
            left |= matrices_setting(count, src_pitch // matrix_stride_unit(target), dst_pitch)
        if is_per_column(self.quant_pre):
            left[State.FIX_SCALES] = 0
        elif is_scaled(self.quant_pre):
            left[State.FIX_QUANT] = signed_word(self.deq_scalar)
        return left


@instruction("fixpipe", f"{_CALL}FixpipeParamsV220{{..., nd_num, src_nd_stride, dst_nd_stride}})")
class Fixpipe(FixpipeParamsV220, _Fixpipe):
    """Converts results and writes them row-major or as Nz, whose `dst_stride` counts 32 bytes.

    On dav-2201 a result in L1 is always Nz.
    """

    layouts = (CO2Layout.ROW_MAJOR, CO2Layout.NZ)
    listed_last = f"{_LAST} nd_num src_nd_stride dst_nd_stride"

    def check(self, target: Target) -> None:
        super().check(target)
        if self.plan(target).layout is CO2Layout.ROW_MAJOR:
            require_range(self, "m_size", 0, 8192, "for row-major output")
        if target.arch == 2201:
            require_range(self, "src_nd_stride", 0, 512, f"on {target.name}")

    def plan(self, target: Target) -> FixpipePlan:
        plan = super().plan(target)
        if plan.layout is CO2Layout.NZ or self.only_nz(target):
            pitch = self.dst_stride * BLOCK_BYTES // self.dst.dtype.sizeof()
            return attrs.evolve(plan, layout=CO2Layout.NZ, dst_pitch=pitch)
        apart = self.src_nd_stride * matrix_stride_unit(target)
        return attrs.evolve(plan, matrices=OutputStrides(self.nd_num, self.dst_nd_stride, apart))


def _arch3510(layout: CO2Layout, nested: str = "") -> str:
    struct = f"FixpipeParamsArch3510<CO2Layout::{layout.name}>"
    return f"{_CALL}{struct}{{...{nested}}})"


@instruction("fixpipe_nz", _arch3510(CO2Layout.NZ), archs=(3510,))
class FixpipeNz(FixpipeParamsArch3510, _Fixpipe):
    """Converts results and writes them as Nz, with `dst_stride` in elements.

    To UB, `dual_dst_ctl` 1 gives each vector core half of the rows, and 2 half of the columns.
    """

    layouts: ClassVar[tuple[CO2Layout, ...]] = (CO2Layout.NZ,)
    listed_last = f"{_LAST} dual_dst_ctl sub_block_id"

    def check(self, target: Target) -> None:
        super().check(target)
        if self.dst.space is not Space.UB:
            require_range(self, "dual_dst_ctl", 0, 0, f"to {self.dst.space.name}")
        if self.quant_pre is not QuantModes.NoQuant or self.relu_en:
            require_range(self, "dual_dst_ctl", 0, 0, "with a conversion or ReLU")
        if self.dual_dst_ctl == _BY_ROWS:
            require_multiple(self, "m_size", 2, "to split the rows between two cores")
        if self.dual_dst_ctl == _BY_COLUMNS:
            require_multiple(self, "n_size", 2 * FRACTAL, "to split the columns between two cores")

    def parts(self) -> Sequence[Part]:
        rows, columns = self.m_size, self.n_size
        if self.dual_dst_ctl == _BY_ROWS:
            half = self.m_size // 2
            return [Part(half, columns, 0), Part(rows - half, columns, 1, top=half)]
        if self.dual_dst_ctl == _BY_COLUMNS:
            half = self.n_size // 2
            return [Part(rows, half, 0), Part(rows, columns - half, 1, left=half)]
        return [Part(rows, columns, self.sub_block_id if self.dst.space is Space.UB else 0)]


@instruction(
    "fixpipe_nd", _arch3510(CO2Layout.ROW_MAJOR, ", params=Nz2NdParams{...}"), archs=(3510,)
)
class FixpipeNd(Nz2NdParams, FixpipeNz):
    """The same with row-major output, for one matrix or several."""

    layouts = (CO2Layout.ROW_MAJOR,)

    def plan(self, target: Target) -> FixpipePlan:
        matrices = OutputStrides(self.nd_num, self.dst_nd_stride, self.src_nd_stride * FRACTAL)
        return attrs.evolve(super().plan(target), matrices=matrices)


@instruction(
    "fixpipe_dn", _arch3510(CO2Layout.COLUMN_MAJOR, ", params=Nz2DnParams{...}"), archs=(3510,)
)
class FixpipeDn(Nz2DnParams, FixpipeNz):
    """The same with column-major output, for one matrix or several."""

    layouts = (CO2Layout.COLUMN_MAJOR,)

    def check(self, target: Target) -> None:
        require_range(self, "dual_dst_ctl", 0, 0, "for column-major output")
        if self.unit_flag:
            require_range(self, "src_nz_c0_stride", 1, 1, "with a unit flag")
        super().check(target)

    def plan(self, target: Target) -> FixpipePlan:
        matrices = OutputStrides(
            self.dn_num, self.dst_dn_matrix_stride, self.src_nz_matrix_stride * FRACTAL
        )
        row_pitch = self.src_nz_c0_stride * FRACTAL
        return attrs.evolve(super().plan(target), matrices=matrices, row_pitch=row_pitch)
