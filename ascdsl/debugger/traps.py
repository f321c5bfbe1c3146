"""Breakpoints and watchpoints."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import attrs
import numpy as np

from ascdsl.debugger.cursor import Cursor, Place
from ascdsl.debugger.lines import is_file
from ascdsl.debugger.wording import described
from ascdsl_backends.debugger.bits import Bits, find
from ascdsl_backends.debugger.elements import Elements, Layout
from ascdsl_backends.debugger.launches import RecordedLaunch
from ascdsl_isa.instructions.definition.steps import NDArray


class Trap(Protocol):
    def springs(self, cursor: Cursor, place: Place) -> str | None:
        """What to say, if the trial should stop at this place."""


@attrs.frozen
class Breakpoint:
    file: str
    line: int
    condition: str
    evaluate: Callable[[str, Place], Any]

    def springs(self, cursor: Cursor, place: Place) -> str | None:
        stop = cursor.stop(place)
        if cursor.is_an_end(place) or not (
            stop.covers(self.line) and is_file(self.file, stop.frame.file)
        ):
            return None
        try:
            return "" if not self.condition or self.evaluate(self.condition, place) else None
        except Exception as error:  # as pdb does
            return f"The condition has failed: {error}"

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + f" if {self.condition}" * bool(self.condition)


@attrs.frozen(eq=False)
class Watchpoint:
    """It springs after a line that has changed one of the elements."""

    text: str
    launch: RecordedLaunch
    layout: Layout
    indices: NDArray

    def springs(self, cursor: Cursor, place: Place) -> str | None:
        path = cursor.path(place.thread)
        if not place.index or (layout := self._in(path.launch)) is None:
            return None
        earlier = path.before[place.index - 1]
        rows = path.rows[earlier.rows.start : cursor.stop(place).rows.start]
        timeline, player = path.launch.timeline, path.launch.player
        for index in rows[timeline.works[timeline.rows["op"][rows]]].tolist():
            first, last = timeline.first_events[index : index + 2].tolist()
            places = layout.bytes_of(self.indices)
            if not self._reaches(path.launch, Bits.of(places), first, last):
                continue
            player.seek(first)
            old = player.read(places)
            player.seek(last)
            new = player.read(places)
            if (changed := (old != new).any(axis=1)).any():
                was, now = (
                    described(Elements(layout.name, "", self.indices[changed], each, layout.shape))
                    for each in (x[changed].view(layout.dtype).ravel() for x in (old, new))
                )
                return f"line {earlier.frame.line} has changed it.\n  old: {was}\n  new: {now}"
        return None

    def _in(self, launch: RecordedLaunch) -> Layout | None:
        """An argument is watched in every launch that has it."""
        if launch is self.launch:
            return self.layout
        there = launch.from_host(self.launch.to_host(Bits.of(np.array([self.layout.address]))))
        return attrs.evolve(self.layout, address=int(there.addresses[0])) if there else None

    def _reaches(self, launch: RecordedLaunch, bits: Bits, first: int, last: int) -> bool:
        events = map(launch.timeline.event, range(first, last))
        writes = ((event, each) for event in events if event.step for each in event.step.writes)
        return any(find(bits, each, launch.timeline.start(at, each))[0] for at, each in writes)

    def __str__(self) -> str:
        return self.text
