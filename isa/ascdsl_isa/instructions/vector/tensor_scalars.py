"""The forms of dav-3510 that take their scalar, or their shift, from a tensor."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import instruction, shared_operands
from ascdsl_isa.instructions.definition.operands import choice, constant, number
from ascdsl_isa.instructions.definition.passes import Compiled, Passes
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.steps import Compute, NDArray, Step, VectorWork
from ascdsl_isa.instructions.definition.vectors import (
    BIT,
    Vector,
    refuse,
    where,
)
from ascdsl_isa.instructions.vector import arithmetic, comparisons, fills, formulas, overlap
from ascdsl_isa.instructions.vector.base import (
    MAX_COUNT,
    VectorInstruction,
    read_from_ub,
    written_to_ub,
)
from ascdsl_isa.instructions.vector.comparisons import CMPMODE
from ascdsl_isa.instructions.vector.forms import Forms
from ascdsl_isa.instructions.vector.formulas import LaneFormula
from ascdsl_isa.instructions.vector.types import Types
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.granules import REPEAT_BYTES, ceil_div
from ascdsl_isa.machine.target import Target


@attrs.frozen
class BinaryConfig:
    """Which source, 0 or 1, gives only its first element."""

    scalar_tensor_index: int = 1


@shared_operands
class _OfTwoTensors(VectorInstruction):
    has_count = True

    dst: Tensor = written_to_ub()
    src0: Tensor = read_from_ub()
    src1: Tensor = read_from_ub()
    count: int = number(0, MAX_COUNT, "elements")

    def result(self) -> Region:
        return self.dst.elements(self.count)

    def sources(self) -> tuple[Region, ...]:
        return self.src0.elements(self.count), self.src1.elements(self.count)

    def check_overlap(self, target: Target) -> None:
        result = self.result()
        for each in self.sources():
            if (each.start, each.run) != (result.start, result.run):
                overlap.check_apart(self.mnemonic, result, each)

    def vector_work(self, target: Target) -> Iterable[VectorWork]:
        yield VectorWork(
            self.rate, self.bits, ceil_div(self.src0.dtype.bytes(self.count), REPEAT_BYTES)
        )


@shared_operands
class _WithElement(_OfTwoTensors):
    config: BinaryConfig = constant(BinaryConfig, default=BinaryConfig())

    def _element(self) -> Tensor:
        return self.src1 if self.config.scalar_tensor_index else self.src0

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        if (index := self.config.scalar_tensor_index) not in (0, 1):
            raise Fault(Kind.RANGE, f"{self.mnemonic}: scalar_tensor_index is {index}; give 0 or 1")

    def alignment(self, tensor: Tensor, target: Target) -> int:
        is_element = tensor.operand == self._element().operand
        return tensor.dtype.sizeof() if is_element else super().alignment(tensor, target)

    def sources(self) -> tuple[Region, ...]:
        sides = (self.src0, self.src1)
        return tuple(each.elements(1 if each is self._element() else self.count) for each in sides)


def _like(forms: Forms) -> Any:
    """The count form with a plain scalar, whose types, rate and formula a new form shares."""
    return forms.counted


class _Arithmetic(_WithElement):
    formula: ClassVar[LaneFormula]

    def steps(self, target: Target) -> Iterable[Step]:
        dst, sources, formula = self.result(), self.sources(), type(self).formula
        apply = Compiled(
            lambda passes: passes.lanewise(formulas.evaluated, [dst], formula, *sources)
        )
        yield Compute(apply, (dst,), sources)


def _with_element(forms: Forms) -> type[_Arithmetic]:
    plain = _like(forms)
    traits = {name: getattr(plain, name) for name in ("types", "rate", "formula")}
    traits["__doc__"] = f"{forms.name}, whose scalar is the first element of one of the sources."
    function = plain.ascendc.partition("(")[0]
    spelling = f"{function}<BinaryDefaultType, true, config>(dst, src0, src1, count)"
    define = instruction(f"{forms.name}.element", spelling, archs=(3510,))
    return define(type(f"{function}Element", (_Arithmetic,), {"__module__": __name__, **traits}))


@instruction(
    "compare_scalar.element",
    "Compares<BinaryDefaultType, BinaryDefaultType, true, config>"
    "(dst, src0, src1, cmp_mode, count)",
    archs=(3510,),
)
class CompareElement(_WithElement):
    """compare_scalar, whose scalar is the first element of one of the sources."""

    types = _like(comparisons.COMPARE_SCALAR).types
    auxiliary = _like(comparisons.COMPARE_SCALAR).auxiliary

    cmp_mode: CMPMODE = choice(CMPMODE)

    def check(self, target: Target) -> None:
        if self.count % (width := REPEAT_BYTES // self.src0.dtype.sizeof()):
            raise Fault(
                Kind.RANGE,
                f"{self.mnemonic}: count is {self.count}, but only whole repeats are compared; "
                f"give a multiple of {width}",
            )

    def result(self) -> Region:
        return self.dst.region(self.count // 8).view(dtypes.uint8)

    def steps(self, target: Target) -> Iterable[Step]:
        def compare(passes: Passes) -> None:
            passes.lanewise(
                CMPMODE.holds, [self.result().view(BIT)], self.cmp_mode, *self.sources()
            )

        yield Compute(Compiled(compare), (self.result(),), self.sources())


@instruction(
    "select_scalar.element",
    "Select<BinaryDefaultType, sel_mask.dtype, config>"
    "(dst, sel_mask, src0, src1, SELMODE::VSEL_TENSOR_SCALAR_MODE, count)",
    archs=(3510,),
)
class SelectElement(_WithElement):
    """select_scalar, whose scalar is the first element of one of the sources."""

    types = _like(comparisons.SELECT_SCALAR).types
    auxiliary = _like(comparisons.SELECT_SCALAR).auxiliary

    sel_mask: Tensor = read_from_ub()

    def steps(self, target: Target) -> Iterable[Step]:
        def per_lane(packed: NDArray) -> NDArray:
            return np.unpackbits(packed, count=self.count, bitorder="little").view(np.bool_)

        def select(passes: Passes) -> None:
            passes.lanewise(where, [self.result()], choices.view(BIT), *self.sources())

        def defined(packed: NDArray, left: NDArray, right: NDArray) -> Sequence[NDArray]:
            return [(left | right) & per_lane(packed * np.uint8(255))]

        choices = self.sel_mask.region(ceil_div(self.count, 8)).view(dtypes.uint8)
        yield Compute(Compiled(select), (self.result(),), (choices, *self.sources()), defined)


@instruction("duplicate.element", "Duplicate(dst, src, count)", archs=(3510,))
class DuplicateElement(VectorInstruction):
    """duplicate, whose scalar is the first element of src."""

    has_count = True
    types, rate = _like(fills.DUPLICATE).types, _like(fills.DUPLICATE).rate

    dst: Tensor = written_to_ub()
    src: Tensor = read_from_ub()
    count: int = number(0, MAX_COUNT, "elements")

    def steps(self, target: Target) -> Iterable[Step]:
        dst, element = self.dst.elements(self.count), self.src.elements(1)
        spread = Compiled(lambda passes: passes.runwise(formulas.copy, [dst], element))
        yield Compute(spread, (dst,), (element,))

    def vector_work(self, target: Target) -> Iterable[VectorWork]:
        repeats = ceil_div(self.dst.dtype.bytes(self.count), REPEAT_BYTES)
        yield VectorWork(self.rate, self.bits, repeats)


class _ShiftByTensor(_OfTwoTensors):
    types = Types("", counted="int8 uint8 int16 uint16 int32 uint32 int64 uint64")
    auxiliary = {"src1": ()}  # noqa: RUF012
    formula: ClassVar[LaneFormula]

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        self.expect(self.src1, [dtypes.dtype_named(f"int{self.bits}")], f" for {self.src0.dtype}")

    def steps(self, target: Target) -> Iterable[Step]:
        dst, (src0, src1) = self.result(), self.sources()

        def shift(passes: Passes) -> None:
            passes.lanewise(_refuse_negative, [], src1)
            passes.lanewise(type(self).formula, [dst], src0, src1.view(dst.dtype))

        def explain(out: NDArray, elements: NDArray, places: NDArray) -> None:
            message = f"{self.mnemonic}: {self.src1.name} holds {places.min()}; shift by 0 or more"
            raise Fault(Kind.RANGE, message)

        yield Compute(Compiled(shift, explain), (dst,), (src0, src1))


def _refuse_negative(places: Vector) -> Vector:
    return refuse(places < 0)


@instruction("shift_left.tensor", "ShiftLeft(dst, src0, src1, count)", archs=(3510,))
class ShiftLeftByTensor(_ShiftByTensor):
    """dst = src0 << src1. A signed element keeps its sign."""

    formula = _like(arithmetic.SHIFT_LEFT).formula


@instruction("shift_right.tensor", "ShiftRight(dst, src0, src1, count)", archs=(3510,))
class ShiftRightByTensor(_ShiftByTensor):
    """dst = src0 >> src1"""

    formula = _like(arithmetic.SHIFT_RIGHT).formula


WITH_TENSOR: dict[Forms, type[_OfTwoTensors]] = {
    **{
        forms: _with_element(forms)
        for forms in (
            *(arithmetic.ADDS, arithmetic.SUBS, arithmetic.MULS, arithmetic.DIVS),
            *(arithmetic.MAXS, arithmetic.MINS, arithmetic.ANDS, arithmetic.ORS),
        )
    },
    comparisons.COMPARE_SCALAR: CompareElement,
    comparisons.SELECT_SCALAR: SelectElement,
    arithmetic.SHIFT_LEFT: ShiftLeftByTensor,
    arithmetic.SHIFT_RIGHT: ShiftRightByTensor,
}
"""For each operation with a scalar, its form with a tensor in that place."""
