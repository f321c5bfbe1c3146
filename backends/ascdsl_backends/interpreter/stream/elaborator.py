"""From the key of an operation to the Operation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import attrs

from ascdsl_backends.interpreter.bytecode.operations import as_number
from ascdsl_backends.interpreter.native.tables import Table
from ascdsl_backends.interpreter.stream.entries import Entry
from ascdsl_backends.interpreter.stream.records import KEY_LENGTH, KEY_SITE, KEY_WORDS, IssuedOp
from ascdsl_backends.interpreter.stream.sites import IssueSite
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.instructions.definition.operation import Operation, elaborate
from ascdsl_isa.machine.core import KernelKind
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.binding import Evaluate
from ascdsl_isa.program.scalar import Const, Expr, Type

Runnable = Callable[[Instruction, Sequence[Expr]], Instruction]
"""Gives the call of a vector function its steps. It also takes what the site gives as values."""


@attrs.frozen
class Elaborator:
    """A key is always followed by the site's places. Any thread may use this at any time."""

    target: Target
    kind: KernelKind
    runnable: Runnable
    sites: list[IssueSite]
    keys: Table[int]

    def with_places(self, words: Sequence[int]) -> list[int]:
        """The key that these words start with."""
        end = words[KEY_LENGTH] + len(self.sites[words[KEY_SITE]].places)
        return list(map(int, words[:end]))

    def evaluator(self, key: Sequence[int]) -> Evaluate:
        site = self.sites[key[KEY_SITE]]
        words = *key[KEY_WORDS:][: len(site.keys)], *key[key[KEY_LENGTH] :]

        def evaluate(expr: Expr) -> int | float:
            if isinstance(expr, Const):
                return expr.value
            word = words[site.positions[expr]]
            return as_number(word, expr.type) if expr.type is Type.FLOAT else word

        return evaluate

    def entry(self, key: Sequence[int], goes_on: Callable[[Fault], bool] | None = None) -> Entry:
        """A launch can go on after an overlap, and after an overrun that stays in the buffer."""
        site = self.sites[key[KEY_SITE]]
        state = dict(zip(site.states, key[KEY_WORDS + len(site.keys) :], strict=False))
        instruction = site.binder.bind(self.evaluator(key), state)
        errors: dict[Kind, Fault] = {}
        while True:
            try:
                runnable = self.runnable(instruction, site.values)
                operation = elaborate(runnable, self.target, self.kind, Kind.RACE not in errors)
                return Entry(operation, site, tuple(errors.values()))
            except Fault as fault:
                survivable = fault.kind in {Kind.BOUNDS, Kind.RACE} - errors.keys()
                if not (survivable and goes_on and goes_on(fault)):
                    raise
                errors[fault.kind] = fault
                if fault.kind == Kind.BOUNDS:
                    instruction = _without_sizes(instruction)

    def instance(self, op: IssuedOp) -> Operation:
        return self.entry(self.with_places(self.keys.array[op.first_key :])).operation  # type: ignore[arg-type]


def _without_sizes(instruction: Instruction) -> Instruction:
    def unsized(held: Any) -> Any:
        return (
            tuple(map(unsized, held))
            if isinstance(held, tuple)
            else held and attrs.evolve(held, size=None)
        )

    names = [operand.name for operand in instruction.operands if operand.role is Role.TENSOR]
    return attrs.evolve(
        instruction, **{name: unsized(getattr(instruction, name)) for name in names}
    )  # type: ignore[misc]
