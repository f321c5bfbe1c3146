"""How far from their addresses an instruction's operands reach, from its own steps.

A footprint only grows with its counts and strides, so the largest instruction that a statement
can issue bounds all the others.
"""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import attrs

from ascdsl_backends.insert_sync.writing import apply
from ascdsl_isa.diagnostics import Fault
from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.instructions.definition.operands import Operand, Role
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.settings import MASK_COUNTER
from ascdsl_isa.machine.core import Space, State
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.binding import checked_number, sketch
from ascdsl_isa.program.ir import Issue, Program, issues
from ascdsl_isa.program.ranges import Values
from ascdsl_isa.program.scalar import Const, Expr
from ascdsl_isa.program.traversal import given_operands, refs

_FAR_APART = 1 << 40
_REPEATING = {State.LOAD_REPEAT, State.FIX_MATRICES, State.LOOP_IN_SIZES, State.LOOP_OUT_SIZES}
_ANY_STRIDE = 4096
_COUNTS_WORTH_TRYING = 64

Reach = tuple[int, int]
"""The bytes reached by the regions that must stay within the tensor, and by those that need not."""


def unsettled_states(program: Program, target: Target) -> frozenset[State]:
    """The settings that the Program changes so that an instruction may reach further."""
    setters = (
        sketch(issue, checked=False) for issue in issues(program.body) if not any(refs(issue))
    )
    return frozenset(
        state
        for setter in setters
        for state, value in setter.changes(target).items()
        if (state in _REPEATING and value) or (state, value) == (State.MASK_MODE, MASK_COUNTER)
    )


@attrs.frozen(eq=False)
class Reaches:
    issue: Issue
    form: Instruction
    target: Target
    values: Callable[[Expr], Values]
    unsettled: frozenset[State]

    @functools.cached_property
    def at_most(self) -> dict[str, Reach]:
        """By operand. One whose reach is unknown is missing."""
        reaches = self._measure(self._largest)
        return {name: reach for name, reach in reaches.items() if name not in self._strided}

    def rows(self, name: str) -> tuple[int, int] | None:
        """The length and the pitch of one operand's rows, if it has rows and they are constant."""
        if all(isinstance(given, Const) for _, given in given_operands(self.issue, Role.NUMBER)):
            match [(t, r.merged()) for t, r in self._regions(self._largest) if t.operand == name]:
                case [(tensor, Region(axes=[(_, pitch)]) as only)] if only.start == tensor.address:
                    return only.run, pitch
        return None

    def exceptions(self, possible: Callable[[Expr], Values]) -> Iterator[Expr]:
        """Conditions under which a count lies outside what was tried for it."""
        for operand, given in given_operands(self.issue, Role.NUMBER):
            if (largest := self._largest_of(operand, given)) is not None:
                if possible(given).high > largest:
                    yield apply(">", given, largest)
                if max(possible(given).low, operand.low) < 0:
                    yield apply("<", given, 0)

    @functools.cached_property
    def _strided(self) -> dict[str, list[str]]:
        """The GM operand, with those of its strides that have no bound. They shape it alone."""
        found = defaultdict(list)
        in_gm = [operand.name for operand, ref in refs(self.issue) if ref.space is Space.GM]
        for operand, given in given_operands(self.issue, Role.NUMBER):
            tensor = operand.name.partition("_")[0]
            if tensor in in_gm and not operand.many and not self._extremes(operand, given):
                found[tensor].append(operand.name)
        return dict(found)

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
            if operand.state in self.unsettled or (operand.many and operand.role is Role.TENSOR):
                choices[operand.name] = []
            elif operand.role is Role.TENSOR and held:
                choices[operand.name] = [attrs.evolve(held, address=place * _FAR_APART)]
            elif operand.role is Role.NUMBER and operand.many:
                each = [self._extremes(operand, given) for given in self.issue[operand.name]]
                choices[operand.name] = list(itertools.product(*each))
            elif operand.role is Role.NUMBER:
                choices[operand.name] = self._extremes(operand, self.issue[operand.name])
        return choices | {name: [_ANY_STRIDE] for name in itertools.chain(*self._strided.values())}

    def _extremes(self, operand: Operand, given: Expr) -> list[object]:
        if isinstance(given, Const):
            try:
                return [checked_number(self.issue.instruction, operand, given.value)]
            except Fault:
                return []
        if operand.type is bool:
            return [False, True]
        largest = self._largest_of(operand, given)
        return [] if largest is None else [largest]

    def _largest_of(self, operand: Operand, given: Expr) -> int | None:
        values = self.values(given)
        grows = operand.type is int and operand.unit != "bits" and max(values.low, operand.low) >= 0
        return int(values.high) if grows and 0 <= values.high <= operand.high else None

    def _measure(self, choices: Mapping[str, Sequence[object]]) -> dict[str, Reach]:
        reaches: dict[str, list[int]] = {}
        for tensor, region in self._regions(choices):
            low, high = region.hull
            if low < tensor.address:
                return {}
            reach, side = reaches.setdefault(tensor.operand, [0, 0]), not region.tensor
            reach[side] = max(reach[side], high - tensor.address)
        return {name: (inside, outside) for name, (inside, outside) in reaches.items()}

    def _regions(self, choices: Mapping[str, Sequence[object]]) -> list[tuple[Tensor, Region]]:
        """Of every combination of the choices, or none if one of them is illegal."""
        found = []
        for chosen in itertools.product(*choices.values()):
            instruction = attrs.evolve(self.form, **dict(zip(choices, chosen, strict=True)))  # type: ignore[misc]
            try:
                found += _footprint(instruction, self.target)
            except Fault:
                return []
        return found


@functools.lru_cache(maxsize=256)
def _footprint(instruction: Instruction, target: Target) -> list[tuple[Tensor, Region]]:
    instruction.check(target)
    tensors = {each.address: each for each in instruction.tensors()}
    regions = (each for step in instruction.steps(target) for each in (*step.reads, *step.writes))
    owned = ((tensors.get(round(each.start / _FAR_APART) * _FAR_APART), each) for each in regions)
    return [(tensor, region) for tensor, region in owned if tensor and region.size]
