"""Register instructions in which each lane of the result depends on that lane alone."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, ClassVar

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import INSTRUCTIONS, shared_operands
from ascdsl_isa.instructions.definition.operands import constant, value
from ascdsl_isa.instructions.definition.vectors import Vector, signed
from ascdsl_isa.instructions.register.base import (
    MaskMergeMode,
    RegisterInstruction,
    masked,
    register,
)
from ascdsl_isa.instructions.vector import formulas
from ascdsl_isa.instructions.vector.formulas import LaneFormula
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import Target


@shared_operands
class Lanewise(RegisterInstruction):
    stays_in_blocks = True
    formula: ClassVar[LaneFormula]
    """It takes the sources and then any scalar."""
    integer_rate: ClassVar[str | None] = None
    accumulates: ClassVar[bool] = False
    """Whether the formula also takes the old dst, after the sources."""
    can_merge: ClassVar[bool] = False
    has_algorithms: ClassVar[bool] = False
    """Whether C++ may give a choice of precision in the place of the mode."""

    dtype: DType = constant(DType)
    dst: str = register()

    @functools.cached_property
    def merges(self) -> bool:
        return getattr(self, "mode", None) is MaskMergeMode.MERGING

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        if self.merges and not self.can_merge:
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic} has no MERGING mode; compute into another register, then "
                "use move or select",
            )

    def work_rate(self) -> str:
        return self.rate if self.dtype.floating else self.integer_rate or self.rate

    def inputs(self) -> list[str]:
        return super().inputs() + [self.dst] * (self.accumulates or self.merges)

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        given = self.elements(inputs)
        old = given.pop(len(super().inputs())) if self.merges else None
        result = formulas.evaluated(type(self).formula, *given)
        return [masked(result, on, old)]

    def elements(self, inputs: Sequence[Vector]) -> list[Vector]:
        """The registers and then any scalar, in the instruction's type."""
        count = len(self.inputs())
        scalars = (formulas.as_element(each, self.dtype) for each in inputs[count:])
        return [*(each.view(self.dtype) for each in inputs[:count]), *scalars]


def merge_mode(default: MaskMergeMode = MaskMergeMode.ZEROING) -> Any:
    return constant(MaskMergeMode, default=default)


@shared_operands
class Unary(Lanewise):
    src: str = register()
    mask: str = register()
    mode: MaskMergeMode = merge_mode()


@shared_operands
class Binary(Lanewise):
    src0: str = register()
    src1: str = register()
    mask: str = register()
    mode: MaskMergeMode = merge_mode()


@shared_operands
class Shift(Binary):
    integers = ("src1",)

    def held_in(self, field: str) -> DType:
        return signed(self.dtype.bits) if field in self.integers else self.dtype


@shared_operands
class WithScalar(Lanewise):
    src: str = register()
    scalar: None = value()
    mask: str = register()
    mode: MaskMergeMode = merge_mode()


@shared_operands
class Unmasked(Lanewise):
    src: str = register()


@shared_operands
class Filled(Lanewise):
    scalar: None = value()


@shared_operands
class FilledUnderMask(Filled):
    mask: str = register()
    mode: MaskMergeMode = merge_mode()


@shared_operands
class Select(Lanewise):
    src0: str = register()
    src1: str = register()
    mask: str = register()

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        return [masked(inputs[0].view(self.dtype), on, inputs[1])]


@functools.cache
def flushing(mnemonic: str) -> Any:
    """That instruction, with subnormal sources and results taken as zero."""
    definition: Any = INSTRUCTIONS[mnemonic]

    def formula(*sources: Vector) -> Vector:
        return formulas.flushed(definition.formula(*map(formulas.flushed, sources)))

    return type(definition.__name__, (definition,), {"formula": formula})
