"""The atomic mode, in which every DMA write to GM combines with what is there."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar

import attrs
import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.copy.rules import DmaTransfer
from ascdsl_isa.instructions.definition.instruction import instruction, shared_operands
from ascdsl_isa.instructions.definition.operands import constant
from ascdsl_isa.instructions.definition.steps import Accumulate, Compute, Move, NDArray, Step
from ascdsl_isa.instructions.scalar_unit import OnScalarUnit
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Space, State
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import Target

_DTYPES = (dtypes.float32, dtypes.half, dtypes.int16, dtypes.int32, dtypes.int8, dtypes.bfloat16)
_COMBINE: dict[int, np.ufunc] = {1: np.add, 2: np.maximum, 3: np.minimum}


@shared_operands
class _SetsAtomic(OnScalarUnit):
    operation: ClassVar[int | None] = None
    dtype: DType = constant(DType)

    def check_form(self, target: Target) -> None:
        if self.dtype not in _DTYPES:
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: atomic stores have no {self.dtype}; use one of "
                f"{', '.join(map(str, _DTYPES))}",
            )

    def changes(self, target: Target) -> Mapping[State, int]:
        mode = {} if self.operation is None else {State.ATOMIC_OP: self.operation}
        return {**mode, State.ATOMIC_DTYPE: _DTYPES.index(self.dtype)}


@instruction("set_atomic_add", "SetAtomicAdd<dtype>()")
class SetAtomicAdd(_SetsAtomic):
    """Later copies and Fixpipes to GM add to what is there."""

    operation = 1


@instruction("set_atomic_max", "SetAtomicMax<dtype>()")
class SetAtomicMax(_SetsAtomic):
    """Later copies and Fixpipes to GM keep the larger value."""

    operation = 2


@instruction("set_atomic_min", "SetAtomicMin<dtype>()")
class SetAtomicMin(_SetsAtomic):
    """Later copies and Fixpipes to GM keep the smaller value."""

    operation = 3


@instruction("set_atomic_type", "SetAtomicType<dtype>()")
class SetAtomicType(_SetsAtomic):
    """Changes the element type of atomic stores."""


@instruction("disable_dma_atomic", "DisableDmaAtomic()")
class DisableDmaAtomic(OnScalarUnit):
    """Later copies and Fixpipes to GM overwrite what is there."""

    def changes(self, target: Target) -> Mapping[State, int]:
        return {State.ATOMIC_OP: 0}


class GmStore(DmaTransfer):
    """A transfer that may end in GM, and so captures the atomic mode."""

    atomic_op: int
    atomic_dtype: int

    @property
    def atomic(self) -> bool:
        return self.atomic_op != 0 and self.dst.space is Space.GM

    def check(self, target: Target) -> None:
        mode, held = _DTYPES[self.atomic_dtype], self.dst.dtype
        same_integers = mode.bits == held.bits and not (mode.floating or held.floating)
        if self.atomic and mode is not held and not same_integers:
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: atomic stores are on for {mode}, but {self.dst.name} holds "
                f"{held}; set the mode for {held}, or call set_atomic_none() first",
            )

    def relies_on(self, target: Target) -> Iterable[State]:
        yield from super().relies_on(target)
        if self.dst.space is Space.GM:
            yield State.ATOMIC_OP

    def stored(self, step: Move | Compute) -> Step:
        """The step as the atomic mode leaves it."""
        if not self.atomic:
            return step
        operation, dtype = _COMBINE[self.atomic_op], _DTYPES[self.atomic_dtype]
        if isinstance(step, Move):
            if operation is np.add and step.dst.dtype is step.src.dtype and not step.relu:
                return Compute(Accumulate(dtype), step.writes, step.reads, atomic=True)
            step = Compute(functools.partial(_convert, step.relu), step.writes, step.reads)
        assert callable(step.function)
        combine = functools.partial(_combine, operation, dtype, step.function)
        return attrs.evolve(step, function=combine, atomic=True)


def _convert(relu: bool, out: NDArray, source: NDArray) -> None:
    out[...] = np.maximum(source, 0) if relu else source


def _combine(
    combine: np.ufunc, dtype: DType, produce: Callable[..., object], out: NDArray, *inputs: NDArray
) -> None:
    arriving = np.empty(out.shape, out.dtype)
    produce(arriving, *inputs)
    present = out.view(dtype.numpy)
    arriving = arriving.view(dtype.numpy)
    if combine is not np.add and dtype.floating:  # numpy may take either zero, but -0 is less
        loses = (present == arriving) & (np.signbit(present) == (combine is np.maximum))
        np.copyto(present, arriving, where=loses)
        np.copyto(arriving, present, where=present == arriving)
    combine(present, arriving, out=present)
