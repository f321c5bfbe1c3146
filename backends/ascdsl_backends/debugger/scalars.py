"""Runs a Program's scalar code again for one thread, beside the rows that it has issued.

Whatever the scalar unit read from memory or from the clock comes from the Tape.
"""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ascdsl_backends.debugger.timeline import Thread, Timeline
from ascdsl_isa.diagnostics import Fault
from ascdsl_isa.instructions.scalar_unit import GetSystemCycle
from ascdsl_isa.machine.core import Unit
from ascdsl_isa.machine.granules import signed_word
from ascdsl_isa.program import ir
from ascdsl_isa.program.binding import sketch
from ascdsl_isa.program.evaluation import convert, evaluate
from ascdsl_isa.program.scalar import Element, Expr, Reg, Special, Type

MOST_STATEMENTS = 5_000_000
_CONVERSIONS = {Type.BOOL: bool, Type.INT: int, Type.FLOAT: float}

Jump = type[ir.Break | ir.Continue | ir.Return] | None


class _Ended(Exception):
    """The thread got no further."""


class ScalarRun:
    """Subclasses watch it by extending its methods."""

    def __init__(
        self, timeline: Timeline, thread: Thread, program: ir.Program, numbers: Mapping[str, Any]
    ) -> None:
        self.timeline, self.thread, self.program = timeline, thread, program
        self.rows: list[int] = timeline.threads[thread].tolist()
        self.issued = 0
        """How many of the rows have been passed."""
        self.statements = 0
        self._ops: list[int] = timeline.rows["op"][self.rows].tolist()
        self._acts: dict[int, bool] = {}
        launch, self._unit = timeline.launch, timeline.unit(thread)
        siblings, sub_block = (
            launch.kind.cores.count(self._unit),
            launch.cores[thread.core].sub_block,
        )
        self.held: dict[Hashable, Any] = {
            Special.BLOCK_IDX: thread.block * siblings + int(sub_block),
            Special.BLOCK_NUM: launch.blocks,
            Special.SUB_BLOCK_IDX: int(sub_block),
            Special.SUB_BLOCK_NUM: siblings,
            Special.IS_AIC: self._unit is Unit.AIC,
            Special.IS_AIV: self._unit is Unit.AIV,
        }
        given = {**numbers, **launch.memory.addresses}
        for register in (parameter.register for parameter in program.parameters):
            number = _CONVERSIONS[register.type](given[register.name])
            self.held[register] = signed_word(number) if register.type is Type.INT else number

    def run(self) -> None:
        """It ends where a fault has ended the thread, or else after MOST_STATEMENTS."""
        with contextlib.suppress(_Ended, Fault):
            self.body(self.program.body)

    def body(self, body: ir.Body) -> Jump:
        for statement in body:
            self.statements += 1
            if self.statements > MOST_STATEMENTS:
                raise _Ended
            if jump := self.statement(statement):
                return jump
        return None

    def statement(self, statement: ir.Statement) -> Jump:
        match statement:
            case ir.Assign(destination=destination):
                value = _CONVERSIONS[destination.type](self.value(statement.value))
                self.assign(self.place(destination), value)
            case ir.Issue():
                self._issue(statement)
            case ir.If():
                holds = self.holds(statement.condition)
                return self.body(statement.then if holds else statement.otherwise)
            case ir.For() | ir.While():
                return self._loop(statement)
            case ir.Inlined():
                self.body(statement.body)
            case ir.Assert():
                if not self.value(statement.condition):
                    raise _Ended
            case _:
                return type(statement)
        return None

    def holds(self, condition: Expr) -> bool:
        return bool(self.value(condition))

    def trip(self, loop: ir.For | ir.While) -> Jump:
        return self.body(loop.body)

    def assign(self, place: Hashable, value: Any) -> None:
        self.held[place] = value

    def passed(self, issue: ir.Issue, index: int) -> None:
        """The statement has issued the row with this index."""

    def value(self, expr: Expr) -> Any:
        return evaluate(expr, self._read)

    def place(self, storage: Reg | Element | Special) -> Hashable:
        if isinstance(storage, Element):
            return storage.array, self.value(storage.index) % storage.array.length
        return storage

    def _read(self, storage: Reg | Element | Special) -> Any:
        return self.held.get(self.place(storage), 0)

    def _loop(self, loop: ir.For | ir.While) -> Jump:
        if isinstance(loop, ir.For):
            start, stop, step = map(self.value, (loop.start, loop.stop, loop.step))
            counts = iter(range(start, stop, step) if step else ())
        while True:
            self.statements += 1
            if isinstance(loop, ir.While):
                if not self.holds(loop.condition):
                    return None
            elif (count := next(counts, None)) is None:
                return None
            else:
                self.assign(loop.counter, count)
            if (jump := self.trip(loop)) in (ir.Break, ir.Return):
                return jump if jump is ir.Return else None
            if self.statements > MOST_STATEMENTS:
                raise _Ended

    def _issue(self, issue: ir.Issue) -> None:
        if id(issue) not in self._acts:
            units = sketch(issue, checked=False).units(self.timeline.launch.target)
            self._acts[id(issue)] = self._unit in units
        if self._acts[id(issue)] and (index := self._row_of(issue)) is not None:
            if issue.result:
                self.assign(issue.result, _CONVERSIONS[issue.result.type](self._result(index)))
            self.passed(issue, index)

    def _row_of(self, issue: ir.Issue) -> int | None:
        """It looks past the flags and barriers that a call or inserted sync has added."""
        timeline = self.timeline
        for at in range(self.issued, len(self.rows)):
            own = timeline.entries[self._ops[at]].origin.issue
            if own.instruction is issue.instruction and own.site == issue.site:
                self.issued = at + 1
                return self.rows[at]
            if timeline.works[self._ops[at]]:
                return None
        if timeline.tape.error:
            raise _Ended
        return None

    def _result(self, index: int) -> Any:
        timeline = self.timeline
        instruction = timeline.first_event(index).entry.operation.instruction
        if isinstance(instruction, GetSystemCycle):
            return self._cycle(index)
        if (access := timeline.access(index)) is None:
            raise _Ended
        dtype = next(instruction.tensors()).dtype
        element = np.array([access.before], np.int64).view(dtype.numpy)[0]
        return float(element) if dtype.floating else convert(int(element), dtype)

    def _cycle(self, index: int) -> int:
        timeline, core = self.timeline, self.thread.core
        reads = [type(each.model.instruction) is GetSystemCycle for each in timeline.entries]
        rows = timeline.rows[:index]
        earlier = np.count_nonzero(np.array(reads)[rows["op"]] & (rows["core"] == core))
        if earlier >= len(timeline.tape.cycles[core]):
            raise _Ended
        return timeline.tape.cycles[core][earlier]
