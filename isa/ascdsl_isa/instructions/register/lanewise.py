"""Register instructions in which each lane of the result depends on that lane alone."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import shared_operands
from ascdsl_isa.instructions.definition.operands import constant, value
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.instructions.register.base import (
    REGISTER_BYTES,
    Enabled,
    MaskMergeMode,
    RegisterInstruction,
    as_bytes,
    masked,
    register,
    spread,
    touched,
)
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import Target


@shared_operands
class Lanewise(RegisterInstruction):
    formula: ClassVar[Callable[..., object]]
    """Called as a ufunc is: `formula(*sources, *scalars, out=dst)`."""
    integer_rate: ClassVar[str | None] = None
    accumulates: ClassVar[bool] = False
    """Whether the formula also takes the old dst, after the sources."""
    can_merge: ClassVar[bool] = False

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

    def compute(self, on: NDArray, *inputs: Any) -> Sequence[NDArray]:
        held = self.dtype.numpy
        given = [each.view(held) if each.ndim else each for each in inputs]
        old = as_bytes(given.pop(len(super().inputs()))) if self.merges else None
        result = np.empty((max([each.shape[:1] for each in given]) or (1,)) + self.row, held)
        type(self).formula(*given, out=result)
        return [masked(result, on, old)]

    @functools.cached_property
    def row(self) -> tuple[int]:
        """The shape of one register."""
        return (REGISTER_BYTES // self.dtype.sizeof(),)

    def taint(self, on: Enabled, *inputs: NDArray) -> Sequence[NDArray]:
        size = self.bits // 8
        lanes = [touched(each, size) for each in inputs]
        kept = lanes.pop() & ~on.must if self.merges else False
        fresh = functools.reduce(operator.or_, lanes, np.zeros_like(on.may)) & on.may
        return [spread(fresh | kept | on.tainted, size)]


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

    def compute(self, on: NDArray, *inputs: Any) -> Sequence[NDArray]:
        return [masked(inputs[0], on, inputs[1])]

    def taint(self, on: Enabled, *inputs: NDArray) -> Sequence[NDArray]:
        size = self.bits // 8
        chosen, other = (touched(each, size) for each in inputs)
        return [spread(chosen & on.may | other & ~on.must | on.tainted, size)]
