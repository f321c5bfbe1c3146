"""The copy out of L0C that takes part of its description from earlier setters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.copy.rules import U16, U32, require_dtype, require_range
from ascdsl_isa.instructions.cube.draining import (
    CO2Layout,
    FixpipePlan,
    L0cOutput,
    OutputStrides,
    matrices_setting,
    matrix_stride_unit,
)
from ascdsl_isa.instructions.cube.fixpipe_params import (
    DataCopyCO12DstParams,
)
from ascdsl_isa.instructions.cube.quantisation import is_per_column, is_scaled
from ascdsl_isa.instructions.definition.instruction import instruction
from ascdsl_isa.instructions.definition.operands import (
    bits,
    captured,
    destination,
    mention,
    number,
    switch,
)
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.scalar_unit import OnScalarUnit
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Space, State
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import signed_word
from ascdsl_isa.machine.target import Target

_U64 = (1 << 64) - 1


@instruction("set_fixpipe_nz2nd_flag", "SetFixpipeNz2ndFlag(nd_num, src_nd_stride, dst_nd_stride)")
class SetFixpipeNz2ndFlag(OnScalarUnit):
    """Sets how many matrices a later row-major `data_copy_co1` moves, and their pitches."""

    nd_num: int = number(1, U16, "matrices")
    src_nd_stride: int = number(0, U16, "1024 bytes on dav-2201, 64 on dav-3510")
    dst_nd_stride: int = number(0, U32, "elements")

    def check(self, target: Target) -> None:
        if target.arch == 2201:
            require_range(self, "src_nd_stride", 0, 512, f"on {target.name}")
            require_range(self, "dst_nd_stride", 0, U16, f"on {target.name}")

    def changes(self, target: Target) -> Mapping[State, int]:
        return matrices_setting(self.nd_num, self.src_nd_stride, self.dst_nd_stride)


@instruction("set_fix_pipe_pre_quant_flag", "SetFixpipePreQuantFlag(config)")
class SetFixpipePreQuantFlag(OnScalarUnit):
    """Sets the scale, offset and sign with which a later `data_copy_co1` quantises."""

    config: int = bits()

    def changes(self, target: Target) -> Mapping[State, int]:
        return {State.FIX_QUANT: signed_word(self.config)}


@instruction("set_fix_pipe_config", "SetFixPipeConfig(pre_data, is_unit_flag)")
class SetFixPipeConfig(OnScalarUnit):
    """Says where in the Fixpipe buffer later copies out of L0C find their scales per column.

    On the chip `is_unit_flag` also empties L0C's unit flags. Here blocks that were not drained
    stay full, so the next Mmad that waits for them is reported as a deadlock.
    """

    pre_data: Tensor = mention(Space.FB, Space.L0C)
    is_unit_flag: bool = switch()

    def check_form(self, target: Target) -> None:
        if self.pre_data.space is Space.FB:
            require_dtype(self, self.pre_data, [dtypes.uint64], "as the columns' scales")

    def changes(self, target: Target) -> Mapping[State, int]:
        in_table = self.pre_data.space is Space.FB
        return {State.FIX_SCALES: self.pre_data.address + 1} if in_table else {}


@instruction("data_copy_co1", "DataCopy(dst, src, DataCopyCO12DstParams{...})")
class DataCopyCO1(DataCopyCO12DstParams, L0cOutput):
    """A Fixpipe whose scales and matrix count are sticky settings. Nz strides count 32 bytes."""

    listed_last = "dst_stride quant_pre unit_flag relu_pre channel_split nz2nd_en"
    dst: Tensor = destination(Space.GM, Space.L1)
    sticky_matrices: int = captured(State.FIX_MATRICES)
    sticky_scale: int = captured(State.FIX_QUANT)

    def check(self, target: Target) -> None:
        super().check(target)
        if self.plan(target).layout is CO2Layout.ROW_MAJOR and not self.sticky_matrices:
            raise Fault(
                Kind.UNINITIALIZED,
                f"{self.mnemonic}: nz2nd_en is on, but no matrix count is set; call "
                "set_fixpipe_nz2nd_flag(1, 0, 0) first",
            )

    def plan(self, target: Target) -> FixpipePlan:
        word = self.sticky_matrices & _U64
        unit = matrix_stride_unit(target)
        as_nz = not self.nz2nd_en or self.only_nz(target)
        return FixpipePlan(
            CO2Layout.NZ if as_nz else CO2Layout.ROW_MAJOR,
            self.dst_stride * (BLOCK_BYTES // self.dst.dtype.sizeof() if as_nz else 1),
            OutputStrides(1 if as_nz else word & U16, word >> 32, (word >> 16 & U16) * unit),
            relu=bool(self.relu_pre),
            channel_split=self.channel_split,
            scale=self.sticky_scale & _U64,
            column_scales=self.configured_scales,
        )

    def relies_on(self, target: Target) -> Iterable[State]:
        yield from super().relies_on(target)
        if is_scaled(self.quant_pre) and not is_per_column(self.quant_pre):
            yield State.FIX_QUANT
