"""Bilinear interpolation: weighted sums of gathered blocks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import attrs

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import shared_operands
from ascdsl_isa.instructions.definition.operands import number, switch
from ascdsl_isa.instructions.definition.passes import Compiled, Number, Passes, Table
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.settings import MASK_NORMAL
from ascdsl_isa.instructions.definition.steps import Compute, NDArray, Step, VectorWork
from ascdsl_isa.instructions.definition.vectors import Vector
from ascdsl_isa.instructions.vector.base import read_from_ub, stride, written_to_ub
from ascdsl_isa.instructions.vector.forms import Lanewise
from ascdsl_isa.instructions.vector.formulas import canonical
from ascdsl_isa.instructions.vector.gathers import block_taken, offset_checks, places, reach
from ascdsl_isa.instructions.vector.lanes import Grid, Walk
from ascdsl_isa.instructions.vector.types import Types
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import State
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import REPEAT_BLOCKS
from ascdsl_isa.machine.target import Target

_AUXILIARY = {"src0_offset": (dtypes.uint32,), "shared_tmp_buffer": ()}
_STRIDES = {"repeat_times": number(1, 255, "rows of dst"), "dst_blk_stride": stride(1, 65535)}


def _weighted(block: Vector, weight: Vector, *earlier: Vector) -> Vector:
    term = block * weight
    return canonical(earlier[0] + term if earlier else term)


@shared_operands
class Bilinear(Lanewise):
    strided_call = (
        "dst, src0, src0_offset, src1, $mask, h_repeat, repeat_mode, dst_blk_stride, v_r_offset, "
        "repeat_times, uint8_t(shared_tmp_buffer)"
    )
    preset_types = None
    strides = _STRIDES
    auxiliary = _AUXILIARY

    dst: Tensor = written_to_ub()
    src0: Tensor = read_from_ub()
    src0_offset: Tensor = read_from_ub()
    src1: Tensor = read_from_ub()
    shared_tmp_buffer: Tensor = written_to_ub()
    h_repeat: int = number(1, 255, "terms of each sum")
    repeat_mode: bool = switch()
    v_r_offset: int = number(128, 65534, "elements between rows of dst")

    def relocatable(self, target: Target) -> bool:
        """How far it may reach depends on where in its tensor an operand starts."""
        return False

    def check(self, target: Target) -> None:
        super().check(target)
        if self.v_r_offset % self.dst.dtype.c0:
            raise Fault(
                Kind.ALIGNMENT,
                f"{self.mnemonic}: v_r_offset is {self.v_r_offset}, but must be a multiple of "
                f"{self.dst.dtype.c0} elements",
            )

    def steps(self, target: Target) -> Iterable[Step]:
        pitch = self.dst.dtype.bytes(self.v_r_offset)
        dst = Grid(self.lanes, attrs.evolve(self.walk(self.dst), repeat_pitch=pitch))
        terms = self.lanes.repeats * self.h_repeat
        src = reach(self.src0, target)
        offsets = self.src0_offset.elements(terms * REPEAT_BLOCKS)
        weights = self.src1.elements(terms * (REPEAT_BLOCKS if self.repeat_mode else 1))
        shape = self.lanes.repeats, self.h_repeat, -1, 1

        def in_blocks(tensor: Tensor, size: int, apart: int, term: int = 0) -> Region:
            """One term of each row of dst, which has an item for each block or for all."""
            row = REPEAT_BLOCKS * size if apart else size
            axes = (self.lanes.repeats, self.h_repeat * row), (REPEAT_BLOCKS, apart)
            return tensor.region(size, *axes, offset=term * row)

        def interpolate(passes: Passes) -> None:
            passes.lanewise(offset_checks, [], BLOCK_BYTES, Number(src.run), offsets)
            table = dst.blank(passes)
            taken = passes.temporary(src.dtype, self.lanes.repeats * self.width)
            sums = table.blocks(self.lanes.repeats)
            blocks = Walk.packed(taken, self.width).blocks(self.lanes.repeats)
            for term in range(self.h_repeat):
                at = in_blocks(self.src0_offset, 4, 4, term)
                weight = in_blocks(self.src1, 2, 2 * self.repeat_mode, term)
                passes.runwise(block_taken, [blocks], Table(src), at)
                passes.runwise(_weighted, [sums], blocks, weight, *[sums] * (term > 0))
            dst.store(passes, table)

        def explain(*views: NDArray) -> None:
            places(self.mnemonic, views[len(dst.regions) + 1], BLOCK_BYTES, src)

        def defined(table: NDArray, at: NDArray, weight: NDArray) -> Sequence[NDArray]:
            blocks = (at.reshape(shape) & weight.reshape(shape)).all(axis=1) & table.any()
            return dst.cut(blocks.repeat(BLOCK_BYTES // 2, axis=-1))

        if terms:
            reads = src, offsets, weights
            yield Compute(Compiled(interpolate, explain), dst.regions, reads, defined, table=True)

    def vector_work(self, target: Target) -> Iterable[VectorWork]:
        """The gather, then the broadcast, the products and the sums."""
        terms = self.lanes.repeats * self.h_repeat
        for rate in ("gatherb", "simple", "simple", "simple"):
            yield VectorWork(rate, self.bits, terms)

    def changes(self, target: Target) -> Mapping[State, int]:
        """On dav-2201 it also leaves normal mode."""
        mode = {State.MASK_MODE: MASK_NORMAL} if target.arch == 2201 else {}
        return {**super().changes(target), **mode}


BILINEAR_INTERPOLATION = Bilinear.define(
    "bilinear_interpolation",
    "BilinearInterpolation",
    "Each row of dst is a weighted sum of h_repeat groups of eight blocks, gathered from src0. "
    "src1 has one weight for each group, or with repeat_mode one for each block.",
    Types("half"),
)
