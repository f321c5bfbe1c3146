"""A place in a trial that moves from stop to stop.

Cores are visited one after another, so all stops of a trial form one sequence.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import attrs

from ascdsl.debugger.lines import Lines
from ascdsl_backends.debugger.launches import RecordedLaunch
from ascdsl_backends.debugger.stops import Path, Stop
from ascdsl_isa.diagnostics import Location, Site


@attrs.frozen
class Place:
    thread: int
    """Among those of all launches."""
    index: int
    """Among its stops. The one after its last stop in front of a line is its end."""


class Cursor:
    def __init__(self, lines: Lines) -> None:
        self.lines = lines
        self.threads = [(each, t) for each in lines.launches for t in each.timeline.threads]
        self.place = Place(0, 0)

    @property
    def launch(self) -> RecordedLaunch:
        return self.threads[self.place.thread][0]

    @property
    def end(self) -> Place:
        last = len(self.threads) - 1
        return Place(last, len(self.path(last).before))

    def path(self, thread: int) -> Path:
        return self.lines.path(*self.threads[thread])

    def stop(self, place: Place) -> Stop:
        path = self.path(place.thread)
        return path.before[place.index] if place.index < len(path.before) else path.last

    def caller(self, place: Place, levels: int) -> Stop:
        """The stop at the call that is some levels above a place."""
        stop = self.stop(place)
        if not levels:
            return stop
        frames = stop.site.user_frames[levels:]
        for each in reversed(self.path(place.thread).before[: place.index]):
            if each.site.user_frames[1:] == frames[1:] and each.covers(frames[0].line):
                return each
        return attrs.evolve(stop, site=Site(frames), variables=None)  # C++ stops at no call

    def start_of(self, function: str) -> tuple[str, int]:
        """The file and the line where the trial first stops in a function."""
        for thread in range(len(self.threads)):
            for stop in self.path(thread).before:
                if re.split(r"\.|::", stop.frame.function)[-1] == function:
                    return stop.frame.file, stop.frame.line
        raise ValueError(f"no core has run a function called {function}; give a line instead")

    def is_an_end(self, place: Place) -> bool:
        return place.index == len(self.path(place.thread).before)

    def position(self, place: Place) -> int:
        """At the end of a launch's last thread, all of the launch has been executed."""
        launch, following = self.threads[place.thread][0], self.threads[place.thread + 1 :][:1]
        if self.is_an_end(place) and not (following and following[0][0] is launch):
            return launch.timeline.end
        return self.stop(place).position

    def onward(self, step: int = 1) -> Iterator[Place]:
        """The places after the present one, or with -1 those before it."""
        thread, index = self.place.thread, self.place.index
        while 0 <= thread < len(self.threads):
            count = len(self.path(thread).before) + 1
            if thread != self.place.thread:
                index = -1 if step > 0 else count
            stop = count if step > 0 else -1
            yield from (Place(thread, each) for each in range(index + step, stop, step))
            thread += step

    def same_run_on(self, thread: int) -> Place:
        """The same run of the present line on another thread, or else that thread's start."""
        own, site = self.path(self.place.thread).before, self.stop(self.place).site
        run = sum(each.site == site for each in own[: self.place.index])
        there = [at for at, each in enumerate(self.path(thread).before) if each.site == site]
        return Place(thread, there[min(run, len(there) - 1)] if there else 0)

    def place_of(self, launch: RecordedLaunch, location: Location) -> Place | None:
        """Where a finding points. Its note names the core and the loop counters."""
        cores = re.findall(r"AI[CV] \d+", location.note)
        counters = {name: int(n) for name, n in re.findall(r"(\w+) = (-?\d+)", location.note)}
        threads = [at for at, (owner, _) in enumerate(self.threads) if owner is launch]
        named = [at for at in threads if launch.timeline.core_name(self.threads[at][1]) in cores]
        for thread in named or threads:
            stops = self.path(thread).before
            there = [
                at
                for at, each in enumerate(stops)
                if each.frame.file == location.file and each.covers(location.line)
            ]
            fitting = [
                at
                for at in there
                if all(stops[at].loops.get(name, n) == n for name, n in counters.items())
            ]
            if there:
                stopped_here = there[-1] == len(stops) - 1 and there[-1] in fitting
                unfinished = not launch.tape.launch.cores[self.threads[thread][1].core].finished
                return Place(thread, (fitting or there)[-(stopped_here and bool(unfinished))])
        return None
