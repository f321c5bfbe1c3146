"""What every way of taking results out of L0C shares: the layouts, conversions and rules."""

from __future__ import annotations

import enum
import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.copy.atomics import GmStore
from ascdsl_isa.instructions.copy.rules import (
    require_dtype,
    require_multiple,
    require_unit_flag,
)
from ascdsl_isa.instructions.copy.strides import Stride, at, move, regions, shifted
from ascdsl_isa.instructions.cube.mmad import RESULT_FRACTAL_BYTES
from ascdsl_isa.instructions.cube.quantisation import (
    QuantModes,
    is_per_column,
    is_scaled,
    modes_between,
    quantise,
)
from ascdsl_isa.instructions.definition.instruction import shared_operands
from ascdsl_isa.instructions.definition.operands import (
    captured,
    destination,
    source,
)
from ascdsl_isa.instructions.definition.params import (
    Int,
)
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.steps import Compute, Move, Step
from ascdsl_isa.instructions.definition.sync import Sync, UnitFlag
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Space, State
from ascdsl_isa.machine.granules import FRACTAL, ceil_div, signed_word
from ascdsl_isa.machine.target import Target

__all__ = ["CO2Layout"]

LINE_BYTES = 64
"""One row of a fractal in L0C."""


class CO2Layout(enum.IntEnum):
    """The layout in which results leave L0C."""

    NZ = 0
    ROW_MAJOR = 1
    COLUMN_MAJOR = 2


class OutputStrides(NamedTuple):
    """One axis of a drain. The pitches are in elements of the result, of L0C and of the scales."""

    pieces: int
    dst: int
    src: int
    scale: int = 0


ONCE = OutputStrides(1, 0, 0)


def matrix_stride_unit(target: Target) -> int:
    """Elements in one unit of `src_nd_stride`, whichever struct or setter gives it."""
    return FRACTAL * FRACTAL if target.arch == 2201 else FRACTAL


def matrices_setting(count: int, src_stride: int, dst_stride: int) -> dict[State, int]:
    return {State.FIX_MATRICES: signed_word(count | src_stride << 16 | dst_stride << 32)}


@attrs.frozen
class FixpipePlan:
    """A drain, whichever struct described it. Pitches are in elements."""

    layout: CO2Layout
    dst_pitch: int
    matrices: OutputStrides = ONCE
    row_pitch: int = FRACTAL
    relu: bool = False
    channel_split: bool = False
    scale: int = 0
    column_scales: Region | None = None


class Part(NamedTuple):
    """A rectangle of the result, and the vector core that gets it if it goes to UB."""

    rows: int
    columns: int
    core: int = 0
    top: int = 0
    left: int = 0


@shared_operands
class L0cOutput(GmStore):
    """Takes `m_size` rows of `n_size` columns out of L0C."""

    dst: Tensor = destination(Space.GM, Space.L1, Space.UB)
    src: Tensor = source(Space.L0C)
    n_size: Int
    m_size: Int
    src_stride: Int
    dst_stride: Int
    unit_flag: Int
    quant_pre: QuantModes
    atomic_op: int = captured(State.ATOMIC_OP)
    atomic_dtype: int = captured(State.ATOMIC_DTYPE)
    sticky_scales: int = captured(State.FIX_SCALES)

    @property
    def configured_scales(self) -> Region | None:
        """The scales per column that `set_fix_pipe_config` has named."""
        table = Region(Space.FB, dtypes.uint64, self.sticky_scales - 1, 0)
        return table if self.sticky_scales else None

    def plan(self, target: Target) -> FixpipePlan:
        raise NotImplementedError

    def parts(self) -> Sequence[Part]:
        return [Part(self.m_size, self.n_size)]

    def only_nz(self, target: Target) -> bool:
        """dav-2201 writes L1 only as Nz, and only with a conversion."""
        return target.arch == 2201 and self.dst.space is Space.L1

    def check_dtypes(self, target: Target) -> None:
        require_dtype(self, self.src, (dtypes.float32, dtypes.int32), "in L0C")
        results = [
            dtype
            for dtype in dtypes.DTYPES.values()
            if modes_between(self.src.dtype, dtype, target.arch)
        ]
        if self.only_nz(target):
            results.remove(self.src.dtype)
        where = f"in {self.dst.space.name} on {target.name}, for sums of {self.src.dtype},"
        require_dtype(self, self.dst, results, where)

    def check(self, target: Target) -> None:
        super().check(target)
        require_unit_flag(self, self.unit_flag)
        modes = modes_between(self.src.dtype, self.dst.dtype, target.arch)
        if self.quant_pre not in modes:
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: quant_pre is {self.quant_pre.name}, which does not turn "
                f"{self.src.dtype} into {self.dst.dtype} on {target.name}; the conversion is never "
                f"deduced, so give QuantModes.{' or '.join(mode.name for mode in modes)}",
            )
        plan = self.plan(target)
        if plan.channel_split:
            self._check_channel_split(plan)
        if plan.layout is CO2Layout.NZ:
            require_multiple(self, "n_size", min(self._nz_width(plan), FRACTAL), "for Nz output")

    def _check_channel_split(self, plan: FixpipePlan) -> None:
        needs = {
            "a float32 result": self.dst.dtype is dtypes.float32,
            "Nz output": plan.layout is CO2Layout.NZ,
            "a destination in GM": self.dst.space is Space.GM,
            "unit_flag 0": not self.unit_flag,
        }
        if unmet := [need for need, met in needs.items() if not met]:
            raise Fault(Kind.RANGE, f"{self.mnemonic}: channel split needs {' and '.join(unmet)}")

    def _nz_width(self, plan: FixpipePlan) -> int:
        """8-bit results always merge two blocks into one, and channel split halves them."""
        return FRACTAL // 2 if plan.channel_split else max(FRACTAL, self.dst.dtype.c0)

    def _walks(
        self, plan: FixpipePlan, rows: int, columns: int
    ) -> Iterable[tuple[OutputStrides, list[OutputStrides]]]:
        """Whole groups of columns, then the rest. Each is a step to its start, and its axes."""
        block, pitch = self.src_stride * FRACTAL, plan.dst_pitch
        if plan.layout is CO2Layout.NZ:
            width = self._nz_width(plan)
            span, narrow = max(width, FRACTAL), min(width, FRACTAL)
            group = OutputStrides(
                columns // span, pitch * span // width, block * span // FRACTAL, span
            )
            halves = OutputStrides(
                span // narrow, *((pitch, narrow) if width < FRACTAL else (FRACTAL, block)), narrow
            )
            line = OutputStrides(narrow, 1, 1, 1)
            yield ONCE, [group, halves, OutputStrides(rows, width, FRACTAL), line]
            if columns % span:
                yield group, [OutputStrides(rows, narrow, FRACTAL), line]
            return
        down, across = (pitch, 1) if plan.layout is CO2Layout.ROW_MAJOR else (1, pitch)
        each_row = OutputStrides(rows, down, plan.row_pitch)
        group = OutputStrides(columns // FRACTAL, FRACTAL * across, block, FRACTAL)
        yield ONCE, [plan.matrices, each_row, group, OutputStrides(FRACTAL, across, 1, 1)]
        if rest := columns % FRACTAL:
            yield group, [plan.matrices, each_row, OutputStrides(rest, across, 1, 1)]

    def steps(self, target: Target) -> Iterable[Step]:
        plan, size = self.plan(target), self.dst.dtype.sizeof()
        for rows, columns, core, top, left in self.parts():
            first = (left // FRACTAL * self.src_stride + top) * LINE_BYTES
            for skipped, walks in self._walks(plan, rows, columns):
                dst = attrs.evolve(
                    at(self.dst, skipped.pieces * skipped.dst * size), sub_block=core
                )
                src = at(self.src, first + skipped.pieces * skipped.src * 4)
                column = skipped.pieces * skipped.scale
                yield self.stored(self._convert(target, plan, dst, src, column, walks))

    def _convert(
        self,
        target: Target,
        plan: FixpipePlan,
        dst: Region,
        src: Region,
        column: int,
        walks: list[OutputStrides],
    ) -> Move | Compute:
        size = self.dst.dtype.sizeof()
        strides = [Stride(walk.pieces, walk.dst * size, walk.src * 4) for walk in walks]
        if not is_scaled(self.quant_pre):
            return move(dst, src, 4, *strides, relu=plan.relu)
        out, sums = regions(dst, src, 4, strides)
        function = functools.partial(quantise, relu=plan.relu, may_shift=target.arch == 2201)
        if not is_per_column(self.quant_pre):
            word = np.array(plan.scale, np.uint64)
            return Compute(functools.partial(function, words=word), (out,), (sums,))
        if plan.column_scales is None:
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: {self.quant_pre.name} takes one uint64 per column, and none "
                "are given; pass fixpipe a workspace in L1, or call set_fix_pipe_config() first",
            )
        axes = tuple((walk.pieces if walk.scale else 1, walk.scale * 8) for walk in walks)
        words = attrs.evolve(shifted(plan.column_scales, column * 8), run=8, axes=axes)
        return Compute(function, (out,), (sums, words))

    def sync(self, target: Target) -> Sync | None:
        matrices = self.plan(target).matrices
        if not (self.unit_flag and self.m_size and self.n_size and matrices.pieces):
            return None
        columns = (ceil_div(self.n_size, FRACTAL), self.src_stride * LINE_BYTES)
        rows = self.src.region(
            self.m_size * LINE_BYTES, (matrices.pieces, matrices.src * 4), columns
        )
        # The padding rows of a last fractal are read and dropped, so their blocks are freed too.
        whole = attrs.evolve(rows, run=rows.run + -rows.hull[1] % RESULT_FRACTAL_BYTES)
        return UnitFlag(whole.merged(), needs_full=True, flips=self.unit_flag == 3)
