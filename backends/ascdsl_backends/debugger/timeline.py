"""A Tape as a list of *events*: each step of each row, in the order of execution.

A row without steps, such as a flag, is one event too. *Position* p is the moment before event p.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import attrs
import numpy as np

from ascdsl_backends.interpreter.native.tables import Array, dtype_of, typed
from ascdsl_backends.interpreter.stream.entries import Entry
from ascdsl_backends.interpreter.stream.records import LoggedAccess, Row
from ascdsl_backends.interpreter.stream.tape import Tape
from ascdsl_isa.diagnostics import Location
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.steps import NDArray, Show, Step, Touch
from ascdsl_isa.machine.core import Space, Unit

ACCESS_SHIFT = 1
"""The relocation that places the on-chip operand of a scalar access."""


class Thread(NamedTuple):
    """One core's share of one block."""

    block: int
    core: int


@attrs.frozen(eq=False)
class Event:
    position: int
    index: int
    """Of its row."""
    row: Row
    entry: Entry
    step: Step | None

    @property
    def thread(self) -> Thread:
        return Thread(int(self.row.block), int(self.row.core))

    @property
    def loops(self) -> dict[str, int]:
        return dict(zip(self.entry.loops, self.row.loops.tolist(), strict=False))

    @property
    def values(self) -> list[int | float]:
        return self.entry.values(self.row.values.tolist())


class Timeline:
    def __init__(self, tape: Tape) -> None:
        self.tape, self.launch = tape, tape.launch
        self.entries = self.launch.catalog.entries
        self.rows: Array[Row] = _joined([*tape.rows, *tape.held], Row)
        released = sum(map(len, tape.rows))
        tape.rows, tape.held = [self.rows[:released]], [self.rows[released:]]
        self.steps: list[tuple[Entry, Step | None]] = []
        firsts, counts = np.zeros((2, len(self.entries)), np.int64)
        self.works = np.zeros(len(self.entries), np.bool_)
        """By operation: whether it reads or writes anything."""
        for op in np.unique(self.rows["op"]).tolist():
            steps = [_placed(s) for s in self.entries[op].operation.steps if type(s) is not Show]
            firsts[op], counts[op], self.works[op] = len(self.steps), len(steps) or 1, bool(steps)
            self.steps += [(self.entries[op], step) for step in steps]
            self.steps += [(self.entries[op], None)] * (not steps)
        ops = self.rows["op"]
        self.first_events = np.concatenate([[0], np.cumsum(counts[ops])])
        """By row, and then the number of events."""
        self.row_of = np.repeat(np.arange(len(ops), dtype=np.int32), counts[ops])
        self.step_of = (firsts[ops] - self.first_events[:-1])[self.row_of]
        self.step_of += np.arange(len(self.row_of))
        self.end = int(self.first_events[released])
        """The events from here on were never executed."""
        self._pair_accesses()
        self.writers, self.lows, self.highs = self._write_hulls()

    def event(self, position: int) -> Event:
        index = int(self.row_of[position])
        return Event(position, index, self.rows[index], *self.steps[self.step_of[position]])

    def first_event(self, index: int) -> Event:
        return self.event(int(self.first_events[index]))

    def origin(self, core: int, space: Space, sub_block: int = 0) -> int:
        """The address of byte 0 of an on-chip buffer."""
        return int(self.launch.memory.offsets[core, space, sub_block])

    def start(self, event: Event, region: Region) -> int:
        row = event.row
        if region.space is Space.GM:
            return int(row.address + region.start)
        shift = row.shifts.address[region.relocation]
        return self.origin(row.core, region.space, region.sub_block) + int(shift) + region.start

    def base(self, event: Event, region: Region) -> int:
        """The address of the first element of an on-chip region's tensor."""
        origin = self.origin(event.row.core, region.space, region.sub_block)
        base = region.tensor.base if region.tensor else 0
        return origin + base + int(event.row.shifts.base[region.relocation])

    def writes_between(self, first: int, last: int) -> slice:
        """The part of `writers`, `lows` and `highs` for the events between two positions."""
        return slice(*np.searchsorted(self.writers, np.array([first, last], self.writers.dtype)))

    @functools.cached_property
    def threads(self) -> dict[Thread, NDArray]:
        """Each one's rows, in program order."""
        rows = self.rows
        order = np.lexsort((rows["serial"], rows["core"], rows["block"]))
        keys = rows["block"][order].astype(np.int64) << 16 | rows["core"][order]
        parts = np.split(order, np.flatnonzero(np.diff(keys)) + 1) if len(rows) else []
        found = {Thread(int(rows[p[0]].block), int(rows[p[0]].core)): p for p in parts}
        for index in np.flatnonzero(~self.launch.cores["finished"]).tolist():
            found.setdefault(Thread(int(self.launch.cores[index].block), index), order[:0])
        return dict(sorted(found.items()))

    def unit(self, thread: Thread) -> Unit:
        return Unit(self.launch.cores[thread.core].unit)

    def core_name(self, thread: Thread) -> str:
        return self.launch.core_name(thread.core, thread.block)

    def locate(self, event: Event) -> Location:
        note = [f"on {self.core_name(event.thread)}", event.entry.iteration(event.row.loops)]
        return event.entry.site.locate(", ".join(filter(None, note)))

    def _pair_accesses(self) -> None:
        """A core's n-th scalar access belongs to its n-th row of that kind."""
        rows, log = self.rows, _joined(self.tape.accesses, LoggedAccess)
        touches = np.array([isinstance(step, Touch) for _, step in self.steps], np.bool_)
        chosen = self.row_of[touches[self.step_of]]
        chosen = chosen[np.lexsort((rows["serial"][chosen], rows["core"][chosen]))]
        log = log[np.argsort(log["core"], kind="stable")]
        cores = rows["core"][chosen]
        at = np.searchsorted(log["core"], cores) + np.arange(len(cores))
        at -= np.searchsorted(cores, cores)
        done = at < np.searchsorted(log["core"], cores, "right")
        # An access that a fault has cut off is a row without an effect.
        for index in chosen[~done].tolist():
            self.step_of[self.first_events[index]] = len(self.steps)
            self.steps.append((self.entries[rows[index].op], None))
        self.accessed, self.log = chosen[done], log[at[done]]
        order = np.argsort(self.accessed)
        self.accessed, self.log = self.accessed[order], self.log[order]
        reading = np.array([isinstance(s, Touch) and bool(s.reads) for _, s in self.steps], bool)
        self.reads = self.accessed[reading[self.step_of[self.first_events[self.accessed]]]]
        on_chip = self.log["base"] < 1 << 31
        shifts = rows["shifts"]
        shifts["address"][self.accessed, ACCESS_SHIFT] = rows["address"][self.accessed] * on_chip
        shifts["base"][self.accessed, ACCESS_SHIFT] = self.log["base"] * on_chip

    def access(self, index: int) -> LoggedAccess | None:
        """What a row's scalar access found and left."""
        at = int(np.searchsorted(self.accessed, index))
        return self.log[at] if at < len(self.log) and self.accessed[at] == index else None

    def _write_hulls(self) -> tuple[NDArray, NDArray, NDArray]:
        """The event, the first address and the end of each hull that is written, in order."""
        hulls = [
            (number, each.space, each.sub_block, each.relocation, *each.hull)
            for number, (_, step) in enumerate(self.steps)
            for each in (step.writes if step else ())
        ]
        step, space, side, relocation, low, high = np.array(hulls, np.int64).reshape(-1, 6).T
        of_events = self.step_of[: self.end]
        counts = np.bincount(step, minlength=len(self.steps))[of_events]
        events = np.repeat(np.arange(self.end), counts)
        firsts = np.searchsorted(step, of_events) - np.cumsum(counts) + counts
        hull, row = np.arange(len(events)) + firsts[events], self.row_of[events]
        on_chip = self.launch.memory.offsets[self.rows["core"][row], space[hull], side[hull]]
        on_chip = on_chip + self.rows["shifts"]["address"][row, relocation[hull]]
        starts = np.where(space[hull] == Space.GM, self.rows["address"][row], on_chip)
        return events, starts + low[hull], starts + high[hull]


def _joined(parts: list[Any], record: type) -> Any:
    raw = [np.ascontiguousarray(part).view(np.uint8) for part in parts]
    return typed(np.concatenate([*raw, np.zeros(0, np.uint8)]).view(dtype_of(record)))


def _placed(step: Step) -> Step:
    if not isinstance(step, Touch):
        return step

    def moved(region: Region) -> Region:
        assert isinstance(region.tensor, Tensor)
        return attrs.evolve(region, tensor=attrs.evolve(region.tensor, relocation=ACCESS_SHIFT))

    return attrs.evolve(step, reads=(*map(moved, step.reads),), writes=(*map(moved, step.writes),))
