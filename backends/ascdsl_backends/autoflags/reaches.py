"""How far from their addresses an instruction's operands reach, from its own steps.

A footprint only grows with its counts and strides, so the largest instruction that a statement
can issue bounds all the others.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence

import attrs

from ascdsl_backends.autoflags.values import ValueAnalysis
from ascdsl_backends.autoflags.writing import apply
from ascdsl_isa.binding import checked_number
from ascdsl_isa.diagnostics import Fault
from ascdsl_isa.instruction import Instruction
from ascdsl_isa.machine import State
from ascdsl_isa.operands import Operand, Role
from ascdsl_isa.program import Issue
from ascdsl_isa.scalar import Const, Expr
from ascdsl_isa.target import Target

_FAR_APART = 1 << 40
_SHAPE_FOOTPRINTS = {State.MASK_MODE, State.LOAD_REPEAT, State.LOAD_FMATRIX, State.FIX_MATRICES}
_COUNTS_WORTH_TRYING = 64

Reach = tuple[int, int]
"""The bytes reached by the regions that must stay within the tensor, and by those that need not."""


@attrs.frozen(eq=False)
class Reaches:
    issue: Issue
    form: Instruction
    target: Target
    values: ValueAnalysis

    @functools.cached_property
    def at_most(self) -> dict[str, Reach]:
        """By operand. One whose reach is unknown is missing."""
        return self._measure(self._largest)

    def extent(self, name: str) -> Expr | None:
        """A run-time bound on one operand's reach, proportional to a small count if it can be."""
        if name not in self.at_most:
            return None
        for count, (largest, *_) in self._largest.items():
            if type(largest) is not int or not 1 < largest <= _COUNTS_WORTH_TRYING:
                continue
            if isinstance(self.issue[count], Const):
                continue
            unit, rest = divmod(max(self.at_most[name]), largest)
            smaller = (self._measure({**self._largest, count: [n]}) for n in range(1, largest))
            fits = (
                name in each and max(each[name]) <= n * unit for n, each in enumerate(smaller, 1)
            )
            if not rest and all(fits):
                return apply("*", self.issue[count], unit)
        return Const(max(self.at_most[name]))

    @functools.cached_property
    def _largest(self) -> dict[str, Sequence[object]]:
        """For each operand, the values to try. Tensors are put far apart, to tell them apart."""
        choices: dict[str, Sequence[object]] = {}
        for place, operand in enumerate(self.form.operands, start=1):
            held = getattr(self.form, operand.name)
            if operand.state in _SHAPE_FOOTPRINTS or (operand.many and operand.role is Role.TENSOR):
                choices[operand.name] = []
            elif operand.role is Role.TENSOR and held:
                choices[operand.name] = [attrs.evolve(held, address=place * _FAR_APART)]
            elif operand.role is Role.NUMBER and operand.many:
                each = [self._extremes(operand, given) for given in self.issue[operand.name]]
                choices[operand.name] = list(itertools.product(*each))
            elif operand.role is Role.NUMBER:
                choices[operand.name] = self._extremes(operand, self.issue[operand.name])
        return choices

    def _extremes(self, operand: Operand, given: Expr) -> list[object]:
        if isinstance(given, Const):
            try:
                return [checked_number(self.issue.instruction, operand, given.value)]
            except Fault:
                return []
        if operand.type is bool:
            return [False, True]
        values = self.values(given)
        grows = operand.type is int and operand.unit != "bits" and max(values.low, operand.low) >= 0
        return [int(values.high)] if grows and 0 <= values.high <= operand.high else []

    def _measure(self, choices: Mapping[str, Sequence[object]]) -> dict[str, Reach]:
        reaches: dict[str, list[int]] = {}
        for chosen in itertools.product(*choices.values()):
            instruction = attrs.evolve(self.form, **dict(zip(choices, chosen, strict=True)))  # type: ignore[misc]
            tensors = {each.address: each for each in instruction.tensors()}
            try:
                instruction.check(self.target)
                steps = list(instruction.steps(self.target))
            except Fault:
                return {}
            for region in (region for step in steps for region in (*step.reads, *step.writes)):
                low, high = region.hull
                if tensor := tensors.get(round(low / _FAR_APART) * _FAR_APART):
                    if low < tensor.address:
                        return {}
                    reach, side = reaches.setdefault(tensor.operand, [0, 0]), not region.tensor
                    reach[side] = max(reach[side], high - tensor.address)
        return {name: (inside, outside) for name, (inside, outside) in reaches.items()}
