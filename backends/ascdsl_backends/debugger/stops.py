"""The lines that a thread passes. They come from marks, or where there are none, from its rows."""

from __future__ import annotations

import bisect
import collections
import functools
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

from ascdsl_backends.debugger.launches import RecordedLaunch
from ascdsl_backends.debugger.scalars import Jump, ScalarRun
from ascdsl_backends.debugger.timeline import Thread
from ascdsl_isa.diagnostics import Frame, Site
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.instructions.scalar_unit import EndBlock
from ascdsl_isa.program import ir
from ascdsl_isa.program.evaluation import evaluate
from ascdsl_isa.program.marks import BREAKPOINT, Held, MarkedProgram
from ascdsl_isa.program.scalar import Element, Reg, Special


class Variables(NamedTuple):
    """A Mark's variables, and the numbers that they refer to."""

    given: Mapping[str, Any]
    number: Callable[[Held], Any]


@attrs.define(eq=False)
class Stop:
    """A moment before or after one run of a statement."""

    path: Path
    site: Site
    last_line: int
    loops: Mapping[str, int]
    rows: range
    """Those of the statement, among the thread's. Before it has run, the range is empty."""
    variables: Variables | None = None
    breaks: bool = False
    """The statement calls `breakpoint()`."""

    @property
    def frame(self) -> Frame:
        return self.site.user_frames[0]

    def covers(self, line: int) -> bool:
        return self.frame.line <= line <= self.last_line

    @property
    def position(self) -> int:
        """A pipe may be ahead of the others, so the statement's own rows come first."""
        own = self.path.ends[self.rows.start : self.rows.stop]
        own = own[self.path.works[self.rows.start : self.rows.stop]]
        return int(own.max() if len(own) else self.path.reached[self.rows.stop])


class Path:
    """All stops of one thread, in order."""

    def __init__(self, launch: RecordedLaunch, thread: Thread) -> None:
        timeline = launch.timeline
        self.launch, self.thread = launch, thread
        self.core = timeline.core_name(thread)
        self.rows = timeline.threads[thread]
        self.works: NDArray = timeline.works[timeline.rows["op"][self.rows]]
        self.ends = timeline.first_events[self.rows + 1].clip(max=timeline.end)
        first = timeline.first_events[self.rows].min(initial=timeline.end)
        self.reached = np.maximum.accumulate(np.concatenate([[first], self.ends]))
        """By a number of rows: the position at which that many have all been executed."""

    @functools.cached_property
    def before(self) -> list[Stop]:
        """A stop in front of each statement."""
        return self._marked[0] or [
            attrs.evolve(s, rows=range(s.rows.start, s.rows.start)) for s in self._of_rows
        ]

    def runs_of(self, line: int, in_file: Callable[[str], bool]) -> list[Stop]:
        """The stop after each run of a line. Of several statements there, the last counts."""

        def there(stops: list[Stop]) -> list[Stop]:
            return [each for each in stops if each.covers(line) and in_file(each.frame.file)]

        found = there(self._marked[1]) or there(self._of_rows)
        last = max(((each.frame.line, each.frame.column) for each in found), default=None)
        return [each for each in found if (each.frame.line, each.frame.column) == last]

    @property
    def last(self) -> Stop:
        """After its last statement."""
        site, rows = self.launch.tape.launch.site, range(len(self.rows), len(self.rows))
        stop = (self._marked[1] or self._of_rows or [Stop(self, site, 0, {}, rows)])[-1]
        return attrs.evolve(stop, rows=rows)

    @functools.cached_property
    def _marked(self) -> tuple[list[Stop], list[Stop]]:
        launch = self.launch
        if not (launch.code and launch.marked and launch.marked.marks):
            return [], []
        run = _MarkedRun(self, launch.marked, launch.code.numbers)
        run.run()
        return run.before, run.after

    @functools.cached_property
    def _of_rows(self) -> list[Stop]:
        stops: list[Stop] = []
        opening, repeatable = None, False
        for at, index in enumerate(self.rows.tolist()):
            event = self.launch.timeline.first_event(index)
            issue, site = event.entry.origin.issue, _users_lines(event.entry.site)
            if issue.instruction is EndBlock:
                break
            # A line has begun again if its own first instruction follows one that did its work.
            again = repeatable and opening == (issue.instruction, issue.site)
            if again or not stops or stops[-1].site != site:
                stops.append(Stop(self, site, site.frames[0].line, event.loops, range(at, at)))
                opening, repeatable = None, False
            if opening is None and issue.site.frames[0] == issue.site.user_frames[0]:
                opening = issue.instruction, issue.site
            repeatable |= not event.step or bool(event.step.writes) or site not in self._writing
            stops[-1].rows = range(stops[-1].rows.start, at + 1)
        return stops

    @functools.cached_property
    def _writing(self) -> set[Site]:
        steps = self.launch.timeline.steps
        return {_users_lines(entry.site) for entry, step in steps if step and step.writes}


@functools.lru_cache(maxsize=4096)
def _users_lines(site: Site) -> Site:
    return Site(tuple(attrs.evolve(frame, column=0) for frame in site.user_frames))


class _MarkedRun(ScalarRun):
    """Keeps every value that each register has had, so that a stop only needs to know its time."""

    def __init__(self, path: Path, marked: MarkedProgram, numbers: Mapping[str, Any]) -> None:
        super().__init__(path.launch.timeline, path.thread, marked.program, numbers)
        self._path, self._marks = path, marked.marks
        self._history: dict[Hashable, tuple[list[int], list[Any]]] = collections.defaultdict(
            lambda: ([0], [0]), {place: ([0], [value]) for place, value in self.held.items()}
        )
        self.before: list[Stop] = []
        self.after: list[Stop] = []
        self._counters: list[Reg] = []
        self._starts: dict[Site, int] = {}

    def assign(self, place: Hashable, value: Any) -> None:
        super().assign(place, value)
        times, values = self._history[place]
        times.append(self.statements)
        values.append(value)

    def statement(self, statement: ir.Statement) -> Jump:
        if isinstance(statement, ir.For):
            self._counters.append(statement.counter)
            jump = super().statement(statement)
            self._counters.pop()
            return jump
        if isinstance(statement, ir.Assert) and statement.message in self._marks:
            self._stop(statement)
        elif isinstance(statement, ir.Assert) and statement.message == BREAKPOINT:
            self.before[-1].breaks = True
        return super().statement(statement)

    def _stop(self, statement: ir.Assert) -> None:
        mark, site = self._marks[statement.message], statement.site
        loops = {counter.name: self.held[counter] for counter in self._counters}
        number = functools.partial(self._number, statement, self.statements)
        first = self._starts.pop(site, self.issued) if mark.after else self.issued
        rows, variables = range(first, self.issued), Variables(mark.variables, number)
        stop = Stop(self._path, site, mark.last_line, loops, rows, variables)
        (self.after if mark.after else self.before).append(stop)
        if not mark.after:
            self._starts[site] = self.issued

    def _number(self, statement: ir.Assert, time: int, held: Held) -> Any:
        def read(storage: Reg | Element | Special) -> Any:
            place: Hashable = storage
            if isinstance(storage, Element):
                place = storage.array, evaluate(storage.index, read) % storage.array.length
            times, values = self._history[place]
            return values[bisect.bisect_right(times, time) - 1]

        return evaluate(statement.values[held.position], read)
