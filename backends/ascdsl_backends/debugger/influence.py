"""Which scalar reads decide each row: its values, or its addresses and whether it is issued."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from ascdsl_backends.debugger.scalars import Jump, ScalarRun
from ascdsl_backends.debugger.skipped import Speculation, branches_on_data
from ascdsl_backends.debugger.timeline import Thread, Timeline
from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.program import ir
from ascdsl_isa.program.scalar import Element, Expr, Reg, Select, children
from ascdsl_isa.program.traversal import (
    given_operands,
    leaves_early,
    ref_expressions,
    refs,
    written_by,
)

Reads: TypeAlias = "int | tuple[Reads, Reads] | None"
"""A set of rows that read memory: one row, the union of two sets, or none. Unions are shared."""


class Influence(NamedTuple):
    values: tuple[Reads, ...]
    steering: Reads
    exact: bool = True


class SkippedWrite(NamedTuple):
    position: int
    region: Region
    start: int
    reads: Reads
    """What has decided to skip it."""


def skipped_writes(
    timeline: Timeline, program: ir.Program, numbers: Mapping[str, Any]
) -> list[SkippedWrite]:
    """Those of all threads, in the order of their positions."""
    found: list[SkippedWrite] = []
    for thread in timeline.threads if len(timeline.reads) and branches_on_data(program) else ():
        tracker = _Skipping(timeline, thread, program, numbers)
        tracker.run()
        found += tracker.skipped
    return sorted(found, key=lambda each: each.position)


def rows_in(reads: Reads, seen: set[int]) -> Iterator[int]:
    """`seen` collects the unions that have been listed, and these are not listed again."""
    pending = [reads]
    while pending:
        if isinstance(part := pending.pop(), int):
            yield part
        elif part is not None and id(part) not in seen:
            seen.add(id(part))
            pending += part


def influences(
    timeline: Timeline, thread: Thread, program: ir.Program | None, numbers: Mapping[str, Any]
) -> dict[int, Influence]:
    """By row. Where the scalar code cannot be seen, as in C++, any earlier read may count."""
    found: dict[int, Influence] = {}
    rows, earlier = timeline.threads[thread].tolist(), None
    reading = set(timeline.reads.tolist()).intersection(rows)
    if reading and program:
        tracker = _Tracker(timeline, thread, program, numbers)
        tracker.run()
        found, rows = tracker.found, rows[tracker.issued :]
        for index in reading.difference(rows):
            earlier = _join(earlier, index)
    for index in rows if reading else ():
        count = len(timeline.first_event(index).entry.origin.values)
        found[index] = Influence((earlier,) * count, earlier, exact=earlier is None)
        earlier = _join(earlier, index) if index in reading else earlier
    return found


def _join(*sets: Reads) -> Reads:
    joined = None
    for each in sets:
        if each is not None and each is not joined:
            joined = each if joined is None else (joined, each)
    return joined


class _Tracker(ScalarRun):
    """A register depends on its expression, and on every condition that could have changed it."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.found: dict[int, Influence] = {}
        self._reads: dict[Hashable, Reads] = {}
        """For each register, element, array and setting."""
        self._control: Reads = None
        """What has decided that the present statement runs."""
        self._assigned: dict[int, list[Hashable]] = {}

    def statement(self, statement: ir.Statement) -> Jump:
        outer = self._control
        if isinstance(statement, ir.Assign):
            target, reads = statement.destination, _join(outer, self._of(statement.value))
            if isinstance(target, Element):
                self._add(target.array, self._of(target.index))
            place = self.place(target)
            super().statement(statement)
            self._reads[place] = reads
            return None
        if isinstance(statement, ir.For):
            bounds = map(self._of, (statement.start, statement.stop, statement.step))
            self._reads[statement.counter] = self._control = _join(outer, *bounds)
        jump = super().statement(statement)
        self._meet(statement, outer, not (self._control is outer or leaves_early([statement])))
        return jump

    def trip(self, loop: ir.For | ir.While) -> Jump:
        outer, jump = self._control, super().trip(loop)
        if self._control is not outer and not leaves_early(loop.body, (ir.Break, ir.Return)):
            self._meet(loop, outer, True)
        return jump

    def holds(self, condition: Expr) -> bool:
        self._control = _join(self._control, self._of(condition))
        return super().holds(condition)

    def passed(self, issue: ir.Issue, index: int) -> None:
        steering = [expr for _, expr in given_operands(issue, Role.NUMBER)]
        steering += [expr for _, ref in refs(issue) for expr in ref_expressions(ref)]
        states = [each.state for each in issue.instruction.operands if each.state is not None]
        own = _join(self._control, *map(self._of, steering))
        values = tuple(self._of(expr) for _, expr in given_operands(issue, Role.VALUE))
        self.found[index] = Influence(values, _join(own, *map(self._reads.get, states)))
        instruction = self.timeline.first_event(index).entry.operation.instruction
        self._reads |= dict.fromkeys(instruction.changes(self.timeline.launch.target), own)
        if issue.result:
            self._reads[issue.result] = None if self.timeline.access(index) is None else index

    def _meet(self, statement: ir.Statement, outer: Reads, all_paths: bool) -> None:
        """After a branch or a loop. Unless `all_paths` meet here, its conditions go on deciding."""
        if self._control is outer:
            return
        if id(statement) not in self._assigned:
            written = {written_by(each) for body in ir.bodies(statement) for each in ir.walk(body)}
            self._assigned[id(statement)] = list(written - {None})
        for storage in self._assigned[id(statement)]:
            self._add(storage, self._control)
        if all_paths:
            self._control = outer

    def _add(self, storage: Hashable, reads: Reads) -> None:
        self._reads[storage] = _join(self._reads.get(storage), reads)

    def _of(self, expr: Expr) -> Reads:
        match expr:
            case Reg():
                return self._reads.get(expr)
            case Element():
                held = self._reads.get(self.place(expr)), self._reads.get(expr.array)
                return _join(*held, self._of(expr.index))
            case Select():
                chosen = expr.then if self.value(expr.condition) else expr.otherwise
                return _join(self._of(expr.condition), self._of(chosen))
        return _join(*map(self._of, children(expr)))


class _Skipping(_Tracker):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.skipped: list[SkippedWrite] = []
        self._position = 0
        self._latest: ir.Statement | None = None
        self._jumping_branch: Reads = None

    def passed(self, issue: ir.Issue, index: int) -> None:
        super().passed(issue, index)
        self._position = max(self._position, int(self.timeline.first_events[index + 1]))

    def statement(self, statement: ir.Statement) -> Jump:
        deciding = None
        if isinstance(statement, ir.If) and not statement.site.frames[0].library:
            deciding = self._of(statement.condition)
            other = statement.otherwise if self.value(statement.condition) else statement.then
            self._speculate(other, deciding)
        elif not isinstance(statement, ir.If):
            self._jumping_branch = None
        jump = super().statement(statement)
        if deciding is not None and jump:
            self._jumping_branch = _join(self._jumping_branch, deciding)
        self._latest = statement
        return jump

    def body(self, body: ir.Body) -> Jump:
        """A jump out of a branch skips the rest of each body that it leaves."""
        jump = super().body(body)
        if jump and self._jumping_branch is not None:
            at = next(at for at, each in enumerate(body) if each is self._latest)
            self._speculate(body[at + 1 :], self._jumping_branch)
        return jump

    def _speculate(self, body: ir.Body, deciding: Reads) -> None:
        if deciding is not None:
            writes = Speculation(self.timeline, self.thread, self.held).writes(body)
            self.skipped += [SkippedWrite(self._position, *each, deciding) for each in writes]
