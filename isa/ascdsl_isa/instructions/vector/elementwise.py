"""The families in which each lane's result depends on that lane alone."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import ClassVar

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import shared_operands
from ascdsl_isa.instructions.definition.operands import number, value
from ascdsl_isa.instructions.definition.params import (
    Int,
    Params,
    struct,
)
from ascdsl_isa.instructions.definition.passes import Compiled, Number, Passes, Value
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.steps import Compute, Step
from ascdsl_isa.instructions.definition.vectors import Vector
from ascdsl_isa.instructions.vector import formulas, overlap
from ascdsl_isa.instructions.vector.base import (
    read_from_ub,
    repeats,
    stride,
    strides_in,
    written_to_ub,
)
from ascdsl_isa.instructions.vector.forms import Lanewise
from ascdsl_isa.instructions.vector.formulas import LaneFormula
from ascdsl_isa.instructions.vector.lanes import Grid
from ascdsl_isa.machine.dtypes import DType, float32, half, int32
from ascdsl_isa.machine.target import Target

__all__ = ["BinaryRepeatParams", "UnaryRepeatParams"]


@struct(4, "dst_blk_stride src_blk_stride dst_rep_stride src_rep_stride half_block")
class UnaryRepeatParams(Params):
    """Strides, from the start of one block or repeat to the start of the next."""

    dst_blk_stride: Int = stride(1, 65535)
    src_blk_stride: Int = stride(1, 65535)
    dst_rep_stride: Int = stride(8)
    src_rep_stride: Int = stride(8)


@struct()
class BinaryRepeatParams(Params):
    """Strides as in UnaryRepeatParams. A source stride of 0 reads the same data again."""

    dst_blk_stride: Int = stride(1)
    src0_blk_stride: Int = stride(1)
    src1_blk_stride: Int = stride(1)
    dst_rep_stride: Int = stride(8)
    src0_rep_stride: Int = stride(8)
    src1_rep_stride: Int = stride(8)


UNARY_STRIDES = {"repeat_times": repeats(), **strides_in(UnaryRepeatParams)}
BINARY_STRIDES = {"repeat_times": repeats(), **strides_in(BinaryRepeatParams)}
UNARY_PARAMS, BINARY_PARAMS = "UnaryRepeatParams{...}", "BinaryRepeatParams{...}"


@shared_operands
class Elementwise(Lanewise):
    formula: ClassVar[LaneFormula]
    """It takes the sources and then any scalar, all converted to the type of dst."""
    integer_rate: ClassVar[str | None] = None
    carries: ClassVar[bool] = False
    """Whether the chip forwards dst to src1 when one of them stays in place."""

    dst: Tensor = written_to_ub()

    def work_rate(self) -> str:
        return self.rate if self.dst.dtype.floating else self.integer_rate or self.rate

    @functools.cached_property
    def grids(self) -> list[Grid]:
        """That of dst, then those of the sources."""
        return [self.grid(tensor) for tensor in self.data()]

    def check_overlap(self, target: Target) -> None:
        dst, *sources = self.grids
        for src in sources:
            carries = (
                self.carries
                and src.walk.tensor.operand == "src1"
                and self.dst.dtype in (half, float32, int32)
                and 0 in (dst.walk.repeat_pitch, src.walk.repeat_pitch)
            )
            overlap.check_lanewise(self.mnemonic, dst, src, carries=carries)

    def steps(self, target: Target) -> Iterable[Step]:
        """All repeats at once, unless their order shows in the result."""
        lanes, (dst, *sources) = self.lanes, self.grids
        ordered = overlap.revisits(lanes, dst.walk) or any(
            overlap.tangled(dst, src) for src in sources
        )
        walks = [grid.walk for grid in self.grids]
        for piece in lanes.pieces_in_turn(walks) if ordered else lanes.pieces(walks):
            written, *read = (piece.region(walk) for walk in walks)
            yield self.step(written, read, target)

    def step(self, dst: Region, sources: Sequence[Region], target: Target) -> Step:
        reads = (*sources, dst) if self.operands[0].reads else tuple(sources)
        build = functools.partial(self.build, dst, reads, target)
        explain = functools.partial(formulas.explain_scalar, self.pair()[0])
        return Compute(Compiled(build, explain), (dst,), reads)

    def build(self, dst: Region, reads: Sequence[Region], target: Target, passes: Passes) -> None:
        inputs = *reads, *self.scalars(passes)
        passes.lanewise(in_lanes, [dst], self.formula_on(target), *self.pair(), *inputs)

    def formula_on(self, target: Target) -> LaneFormula:
        return type(self).formula

    def scalars(self, passes: Passes) -> Sequence[object]:
        return ()


def in_lanes(formula: LaneFormula, source: DType, result: DType, *inputs: Vector) -> Vector:
    """An input of neither type is a scalar."""
    elements = (
        each if each.dtype in (source, result) else formulas.as_element(each, source)
        for each in inputs
    )
    return formulas.evaluated(formula, *(each.astype(result) for each in elements))


def checked_scalar(passes: Passes, dtype: DType) -> Value:
    """The instruction's scalar, which `formulas.explain_scalar` may have to explain."""
    if not dtype.floating:
        passes.runwise(formulas.scalar_checks, [], Value(), dtype)
    return Value()


class _MultiplyingAndAdding(Elementwise):
    def formula_on(self, target: Target) -> LaneFormula:
        formula = type(self).formula
        return formulas.unfused(formula) if target.arch == 2201 else formula


@shared_operands
class Unary(Elementwise):
    counted_call = "dst, src, count"
    strided_call = f"dst, src, $mask, repeat_times, {UNARY_PARAMS}"
    strides = UNARY_STRIDES

    src: Tensor = read_from_ub()


@shared_operands
class Binary(Elementwise):
    counted_call = "dst, src0, src1, count"
    strided_call = f"dst, src0, src1, $mask, repeat_times, {BINARY_PARAMS}"
    strides = BINARY_STRIDES

    src0: Tensor = read_from_ub()
    src1: Tensor = read_from_ub()


@shared_operands
class Ternary(Binary, _MultiplyingAndAdding):
    """The formula's last input is the old destination."""

    dst: Tensor = written_to_ub(also_read=True)
    src0: Tensor = read_from_ub()
    src1: Tensor = read_from_ub()


@shared_operands
class WithScalar(Unary):
    counted_call = "dst, src, scalar, count"
    strided_call = f"dst, src, scalar, $mask, repeat_times, {UNARY_PARAMS}"

    scalar: None = value()

    def scalars(self, passes: Passes) -> Sequence[object]:
        return [checked_scalar(passes, self.src.dtype)]


@shared_operands
class TernaryWithScalar(WithScalar, _MultiplyingAndAdding):
    """The formula takes the source, the old destination and the scalar."""

    dst: Tensor = written_to_ub(also_read=True)
    src: Tensor = read_from_ub()
    scalar: None = value()


@shared_operands
class Shift(Unary):
    counted_call = "dst, src, src.dtype(scalar), count"
    strided_call = f"dst, src, src.dtype(scalar), $mask, repeat_times, {UNARY_PARAMS}"

    scalar: int = number(0, 64, "places")

    def check(self, target: Target) -> None:
        super().check(target)
        if self.scalar > self.bits:
            raise Fault(
                Kind.RANGE,
                f"{self.mnemonic}: scalar is {self.scalar}, but {self.src.dtype} shifts by 0 to "
                f"{self.bits} places",
            )

    def scalars(self, passes: Passes) -> Sequence[object]:
        return [Number(self.scalar)]
