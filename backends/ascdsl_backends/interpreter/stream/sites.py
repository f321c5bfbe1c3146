"""An Issue statement, as the words that a producer has to supply for it."""

from __future__ import annotations

import functools

import attrs

from ascdsl_backends.interpreter.stream.poll_records import Polling
from ascdsl_backends.interpreter.stream.records import RELOCATIONS
from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.machine.core import State
from ascdsl_isa.program.binding import Binder, is_dynamic
from ascdsl_isa.program.ir import Issue, Ref
from ascdsl_isa.program.scalar import Const, Expr
from ascdsl_isa.program.traversal import given_operands, refs


@attrs.frozen(eq=False)
class IssueSite:
    """A producer supplies the value of each of its `words`. A float goes as a double's bits."""

    issue: Issue
    loops: tuple[str, ...]
    """The counters of the loops around it, outermost first."""
    keys: tuple[Expr, ...]
    """The run-time expressions that tell its operations apart."""
    relocated: tuple[Ref, ...]
    """The on-chip tensors whose addresses vary, and which each row places."""
    places: tuple[Expr, ...]
    """The bases, sizes and offsets of those."""
    dynamic: Ref | None
    values: tuple[Expr, ...]
    polling: Polling = Polling.NONE

    @classmethod
    def of(
        cls, issue: Issue, loops: tuple[str, ...] = (), polling: Polling = Polling.NONE
    ) -> IssueSite:
        tensors = list(dict.fromkeys(ref for _, ref in refs(issue)))
        on_chip = [ref for ref in tensors if not is_dynamic(issue, ref)]
        relocated = [ref for ref in on_chip if _varying(_places(ref))][: RELOCATIONS - 1]
        keys: list[Expr] = [expr for _, expr in given_operands(issue, Role.NUMBER)]
        keys += [ref.which for ref in tensors]
        keys += [expr for ref in on_chip if ref not in relocated for expr in _places(ref)]
        return cls(
            issue,
            loops,
            _varying(keys),
            tuple(relocated),
            tuple(dict.fromkeys(expr for ref in relocated for expr in _places(ref))),
            next((ref for ref in tensors if is_dynamic(issue, ref)), None),
            tuple(expr for _, expr in given_operands(issue, Role.VALUE)),
            polling,
        )

    @property
    def words(self) -> list[Expr]:
        """Keys, places, the base, size and offset of a dynamic tensor, and then values."""
        dynamic = []
        if ref := self.dynamic:
            dynamic = [ref.chosen(lambda at: at.base), ref.chosen(lambda at: at.size), ref.offset]
        return [*self.keys, *self.places, *dynamic, *self.values]

    @functools.cached_property
    def binder(self) -> Binder:
        return Binder(self.issue, self.relocated)

    @functools.cached_property
    def states(self) -> list[State]:
        """The settings that its instruction captures, in their order."""
        return sorted({o.state for o in self.issue.instruction.operands if o.state is not None})

    @functools.cached_property
    def positions(self) -> dict[Expr, int]:
        """Where each key and each place stands among the words."""
        return {expr: at for at, expr in enumerate((*self.keys, *self.places))}


def _places(ref: Ref) -> list[Expr]:
    return [ref.offset, *(expr for each in ref.candidates for expr in (each.base, each.size))]


def _varying(expressions: list[Expr]) -> tuple[Expr, ...]:
    return tuple(expr for expr in dict.fromkeys(expressions) if not isinstance(expr, Const))
