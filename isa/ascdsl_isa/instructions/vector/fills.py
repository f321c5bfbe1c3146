"""Instructions that fill a tensor or copy into it, without arithmetic."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.implied import S_V, V_BARRIER, Implied
from ascdsl_isa.instructions.definition.instruction import instruction, shared_operands
from ascdsl_isa.instructions.definition.operands import value
from ascdsl_isa.instructions.definition.params import Int, Params, member, struct
from ascdsl_isa.instructions.definition.passes import Compiled, Passes
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.steps import Compute, Move, Step, VectorWork
from ascdsl_isa.instructions.definition.vectors import Vector
from ascdsl_isa.instructions.vector import formulas, overlap
from ascdsl_isa.instructions.vector.base import (
    VectorInstruction,
    read_from_ub,
    repeats,
    stride,
    strides_in,
    written_to_ub,
)
from ascdsl_isa.instructions.vector.elementwise import Elementwise, Unary, checked_scalar
from ascdsl_isa.instructions.vector.forms import Bits, Lanewise, mask_state
from ascdsl_isa.instructions.vector.lanes import Lanes, Walk, first_bits
from ascdsl_isa.instructions.vector.types import Types
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import State
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType
from ascdsl_isa.machine.granules import REPEAT_BLOCKS
from ascdsl_isa.machine.target import Target

__all__ = ["BrcbRepeatParams", "CopyRepeatParams"]

WORDS = "int16 uint16 half bfloat16 int32 uint32 float32"
OTHER_WIDTHS = "int8 uint8 int64 uint64"
_FP8 = "fp8_e8m0 fp8_e5m2 fp8_e4m3fn"


@shared_operands
class _Generating(Lanewise):
    counted_call = "dst, scalar, count"
    strided_call = "dst, scalar, $mask, repeat_times, dst_blk_stride, dst_rep_stride"
    strides: ClassVar[Mapping[str, Any]] = {
        "repeat_times": repeats(),
        "dst_blk_stride": stride(1, 65535),
        "dst_rep_stride": stride(8),
    }

    dst: Tensor = written_to_ub()
    scalar: None = value()


@shared_operands
class Duplicate(_Generating, Elementwise):
    formula = formulas.copy

    def scalars(self, passes: Passes) -> Sequence[object]:
        return [checked_scalar(passes, self.dst.dtype)]


def _counted_from(first: Vector, dtype: DType, steps: Vector) -> Vector:
    return formulas.evaluated(formulas.counted_from, formulas.as_element(first, dtype), steps)


@shared_operands
class CreateVecIndex(_Generating):
    preset_types = None

    def steps(self, target: Target) -> Iterable[Step]:
        grid, dtype = self.grid(self.dst), self.dst.dtype

        def count_up(passes: Passes) -> None:
            table, first = grid.blank(passes), checked_scalar(passes, dtype)
            count = self.lanes.repeats * self.width
            steps = passes.listed(np.arange(count), dtypes.int32).elements(count)
            passes.lanewise(_counted_from, [table.tensor.elements(count)], first, dtype, steps)
            grid.store(passes, table)

        explain = functools.partial(formulas.explain_scalar, dtype)
        yield Compute(Compiled(count_up, explain), grid.regions)

    def _last_adds(self) -> int:
        """The lanes of the last Adds with which dav-2201 spreads its first block, or 0."""
        block, count = self.dst.dtype.c0, self.lanes.count
        if self.lanes.repeats > 1:
            return first_bits(self.lanes.tail) if self.lanes.tail else self.lanes.mask
        return 0 if isinstance(self, Bits) or count <= block else first_bits(count % block or block)

    def implied(self, target: Target) -> Implied:
        """On dav-2201: S_V before it, and a V barrier after it unless it ends with part of a
        repeat or the scalar unit writes all of it.
        """
        ragged = self.has_count and self.lanes.repeats > 1 and self.lanes.tail
        after = (V_BARRIER,) if self._last_adds() and not ragged else ()
        return Implied((S_V,), after) if target.arch == 2201 else Implied()

    def changes(self, target: Target) -> Mapping[State, int]:
        """On dav-2201 every form leaves the mask of its last Adds, and the mode as it was."""
        if target.arch == 3510:
            return super().changes(target)
        return mask_state(mask) if (mask := self._last_adds()) else {}

    def relies_on(self, target: Target) -> Iterable[State]:
        return (State.MASK_MODE,) if target.arch == 2201 and self._last_adds() else ()


@struct()
class CopyRepeatParams(Params):
    """The strides of `copy`: from one block of a repeat to the next, and between repeats."""

    dst_stride: Int = member(stride(1, 65535), python=0, operand="dst_blk_stride")
    src_stride: Int = member(stride(1, 65535), python=0, operand="src_blk_stride")
    dst_repeat_size: Int = member(stride(8, 4095), python=0, cpp=8, operand="dst_rep_stride")
    src_repeat_size: Int = member(stride(8, 4095), python=0, cpp=8, operand="src_rep_stride")


@shared_operands
class Copy(Unary):
    strided_call = "dst, src, $mask, repeat_times, CopyRepeatParams{...}"
    strides = Unary.strides | strides_in(CopyRepeatParams)
    formula = formulas.copy

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        if self.has_count and target.arch == 2201:
            raise Fault(Kind.TYPE, f"{target.name} has no copy with a count; use data_copy")

    def counter_lanes(self, count: int) -> Lanes:
        """Here the count is that of each repeat, and repeat_times still applies."""
        if count > 1 << 18:  # more than any UB holds, so it is refused without building a mask
            return super().counter_lanes(count)
        width = math.ceil(max(count, 1) / self.width) * self.width
        return Lanes.masked(width, self.repeat_times, first_bits(count))

    def step(self, dst: Region, sources: Sequence[Region], target: Target) -> Step:
        (src,) = sources
        return super().step(dst, sources, target) if overlap.meet(dst, src) else Move(dst, src)


@struct()
class BrcbRepeatParams(Params):
    """Where `brcb` writes."""

    dst_blk_stride: Int = stride(1, 65535)
    dst_rep_stride: Int = stride(8, 65535)


@instruction("brcb", "Brcb(dst, src, repeat_times, BrcbRepeatParams{...})")
class Brcb(BrcbRepeatParams, VectorInstruction):
    """Each repeat takes the next eight elements of src, and fills one block of dst with each."""

    listed_last = "dst_blk_stride dst_rep_stride"
    types = Types(WORDS, OTHER_WIDTHS)

    dst: Tensor = written_to_ub()
    src: Tensor = read_from_ub()
    repeat_times: int = repeats()

    def blocks(self) -> Region:
        pitches = self.dst_blk_stride * BLOCK_BYTES, self.dst_rep_stride * BLOCK_BYTES
        return Walk(self.dst, REPEAT_BLOCKS * self.dst.dtype.c0, *pitches).blocks(self.repeat_times)

    def elements(self) -> Region:
        size = self.src.dtype.sizeof()
        return self.src.region(
            size, (self.repeat_times, REPEAT_BLOCKS * size), (REPEAT_BLOCKS, size)
        )

    def check(self, target: Target) -> None:
        if self.dst_blk_stride == 0:
            raise Fault(Kind.RANGE, "brcb: dst_blk_stride is 0; 1 writes the blocks side by side")

    def check_overlap(self, target: Target) -> None:
        overlap.check_apart(self.mnemonic, self.blocks(), self.elements())

    def steps(self, target: Target) -> Iterable[Step]:
        blocks, elements = self.blocks(), self.elements()
        spread = Compiled(lambda passes: passes.runwise(formulas.copy, [blocks], elements))
        yield Compute(spread, (blocks,), (elements,))

    def vector_work(self, target: Target) -> Iterable[VectorWork]:
        yield VectorWork(self.rate, self.bits, self.repeat_times, writes=(self.blocks(),))

    def changes(self, target: Target) -> Mapping[State, int]:
        """On dav-2201 it turns every lane of the mask on."""
        return mask_state(first_bits(128)) if target.arch == 2201 else {}


# fmt: off
DUPLICATE = Duplicate.define(
    "duplicate", "Duplicate", "dst = scalar", Types(WORDS, counted=f"{OTHER_WIDTHS} {_FP8}")
)
CREATE_VEC_INDEX = CreateVecIndex.define(
    "create_vec_index", "CreateVecIndex", "dst[i] = scalar + i, where i also counts masked lanes",
    Types("int16 half int32 float32", counted="int8 int64"),
)
COPY = Copy.define("copy", "Copy", "dst = src", Types(WORDS, f"{OTHER_WIDTHS} {_FP8}"))
# fmt: on
