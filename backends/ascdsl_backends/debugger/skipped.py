"""The writes that a branch has skipped. Its condition has decided that those bytes stay.

Only the user's own branches count, and only writes whose place is known without running them.
"""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Hashable, Iterator, MutableMapping
from typing import Any

from ascdsl_backends.debugger.timeline import Thread, Timeline
from ascdsl_backends.interpreter.issue.vector_functions import runnable
from ascdsl_isa.diagnostics import Fault, KernelError
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.scalar_unit import DEFAULT_MASK
from ascdsl_isa.machine.core import Space
from ascdsl_isa.program import ir
from ascdsl_isa.program.binding import bind, is_dynamic
from ascdsl_isa.program.evaluation import evaluate
from ascdsl_isa.program.scalar import Element, Expr, Reg, Special
from ascdsl_isa.program.traversal import expressions, refs, storage_in, written_by

_MOST_STATEMENTS = 1000
_UNKNOWN = object()


def branches_on_data(program: ir.Program) -> bool:
    """Whether a branch of the user's may depend on what a call of the user's has read."""
    statements = list(ir.walk(program.body))
    own = [each for each in statements if not each.site.frames[0].library]
    from_data = {written_by(each) for each in own if isinstance(each, ir.Issue)} - {None}
    flows = [(storage_in(*expressions(each)), written_by(each)) for each in statements]
    count = 0
    while count < len(from_data):
        count = len(from_data)
        from_data |= {to for sources, to in flows if to and not from_data.isdisjoint(sources)}
    conditions = (each.condition for each in own if isinstance(each, ir.If))
    return not from_data.isdisjoint(storage_in(*conditions))


class Speculation:
    """Runs statements on a copy of the registers. What they would read from memory is unknown."""

    def __init__(self, timeline: Timeline, thread: Thread, held: dict[Hashable, Any]) -> None:
        self._timeline, self._thread = timeline, thread
        self._held: MutableMapping[Hashable, Any] = collections.ChainMap({}, held)
        self._budget = _MOST_STATEMENTS

    def writes(self, body: ir.Body) -> Iterator[tuple[Region, int]]:
        """Each region, and the address at which it starts."""
        for statement in body:
            self._budget -= 1
            if self._budget < 0 or isinstance(statement, ir.Break | ir.Continue | ir.Return):
                return
            target = written_by(statement)
            with contextlib.suppress(Fault, KernelError, LookupError):
                yield from self._statement(statement)
                target = None if isinstance(statement, ir.Assign) else target
            if target:
                self._held[target] = _UNKNOWN

    def _statement(self, statement: ir.Statement) -> Iterator[tuple[Region, int]]:
        if isinstance(statement, ir.Assign):
            self._held[self._place(statement.destination)] = self._value(statement.value)
        elif isinstance(statement, ir.Issue):
            yield from self._issue(statement)
        elif isinstance(statement, ir.For):
            start, stop, step = map(self._value, (statement.start, statement.stop, statement.step))
            for count in range(start, stop, step or 1)[:_MOST_STATEMENTS]:
                self._held[statement.counter] = count
                yield from self.writes(statement.body)
        else:
            for body in self._possible(statement):
                yield from self.writes(body)

    def _possible(self, statement: ir.Statement) -> tuple[ir.Body, ...]:
        with contextlib.suppress(LookupError):
            if isinstance(statement, ir.If):
                return (
                    statement.then if self._value(statement.condition) else statement.otherwise,
                )
        return ir.bodies(statement)

    def _issue(self, issue: ir.Issue) -> Iterator[tuple[Region, int]]:
        if not any(operand.writes for operand, _ in refs(issue)):
            return
        timeline, target = self._timeline, self._timeline.launch.target
        instruction = runnable(bind(issue, self._value, DEFAULT_MASK))
        if timeline.unit(self._thread) not in instruction.units(target):
            return
        instruction.check(target)
        for region in (each for step in instruction.steps(target) for each in step.writes):
            start = region.start
            if region.tensor and region.tensor.dynamic:
                ref = next(ref for _, ref in refs(issue) if is_dynamic(issue, ref))
                start += self._value(ref.chosen(lambda each: each.base)) + self._value(ref.offset)
            if region.space is not Space.GM:
                start += timeline.origin(self._thread.core, region.space, region.sub_block)
            yield region, start

    def _value(self, expr: Expr) -> Any:
        return evaluate(expr, self._read)

    def _place(self, storage: Reg | Element | Special) -> Hashable:
        if isinstance(storage, Element):
            return storage.array, self._value(storage.index) % storage.array.length
        return storage

    def _read(self, storage: Reg | Element | Special) -> Any:
        if (value := self._held.get(self._place(storage), 0)) is _UNKNOWN:
            raise LookupError(storage)
        return value
