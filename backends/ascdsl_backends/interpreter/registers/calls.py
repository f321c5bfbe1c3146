"""The steps and the cost of one call of a vector function, which only running it can tell."""

from __future__ import annotations

import functools
from collections.abc import Iterable

import attrs

from ascdsl_backends.interpreter.registers import costs
from ascdsl_backends.interpreter.registers.batches import BatchSchedule
from ascdsl_backends.interpreter.registers.control import Control
from ascdsl_backends.interpreter.registers.ordering import assign_levels
from ascdsl_backends.interpreter.registers.trace import Late, Trace
from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.instructions.definition.steps import RegisterLoop, Step
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.ir import Program
from ascdsl_isa.program.vector_function import VectorFunction


class _TracedCall(VectorFunction):
    def steps(self, target: Target) -> Iterable[Step]:
        return _call(self.function, self.scalars, len(self.values), target)[0]

    def vector_work(self, target: Target) -> Iterable[RegisterLoop]:
        return _call(self.function, self.scalars, len(self.values), target)[1]


def runnable(instruction: Instruction) -> Instruction:
    """The instruction itself, or for a vector function, a call that knows its steps."""
    if isinstance(instruction, VectorFunction):
        return _TracedCall(**attrs.asdict(instruction, recurse=False))
    return instruction


@functools.lru_cache(maxsize=64)
def _call(
    function: Program, scalars: tuple[float, ...], values: int, target: Target
) -> tuple[list[Step], list[RegisterLoop]]:
    trace = Trace(target)
    Control(trace).run(function, [*scalars, *map(Late, range(values))])
    trace.find_what_matters()
    assign_levels(trace.nodes, target)
    step = BatchSchedule(trace.nodes, target).step()
    return [step] if step.writes else [], list(costs.loops(trace.stretches))
