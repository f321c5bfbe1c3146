"""Finds one run of a line on one core."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath

from ascdsl.debugger.snapshot import Snapshot
from ascdsl.debugger.wording import shortened
from ascdsl_backends.debugger.inner_lines import InnerRun, inner_runs
from ascdsl_backends.debugger.launches import RecordedLaunch
from ascdsl_backends.debugger.stops import Path
from ascdsl_backends.debugger.timeline import Thread
from ascdsl_backends.report.formatting import counted

_PATHS_KEPT = 256
FileTest = Callable[[str], bool]


class Lines:
    def __init__(self, launches: Sequence[RecordedLaunch]) -> None:
        self.launches = launches
        self.path: Callable[[RecordedLaunch, Thread], Path] = functools.lru_cache(_PATHS_KEPT)(Path)

    def snapshot(
        self, line: int, core: int | str | None, hit: int, file: str | None, launch: int | None
    ) -> Snapshot:
        launches = self.chosen(launch)
        cores = self.cores(launches, core)
        for in_file in self._file_tests(launches, file):
            found = ((name, self._runs(cores[name], line, in_file)) for name in cores)
            name, runs = _working(found) if core is not None else _first(found)
            if runs and not 1 <= abs(hit) <= len(runs):
                raise ValueError(
                    f"line {line} ran {counted(len(runs), 'time')} on {name}, so there is no hit "
                    f"{hit}; hits count from 1"
                )
            if runs:
                stop, inner = runs[hit - (hit > 0)]
                return Snapshot(stop, inner=inner())
        where = f" of {file}" * bool(file), f" on core {core}" * (core is not None)
        raise ValueError(
            f"line {line}{where[0]} never ran{where[1]}; give a line of a kernel that a core "
            "reaches. In C++, the line must issue an instruction"
        )

    def chosen(self, launch: int | None) -> Sequence[RecordedLaunch]:
        if launch is None:
            return self.launches
        if not 1 <= launch <= len(self.launches):
            count = counted(len(self.launches), "launch", "launches")
            raise ValueError(
                f"the trial has {count}, counted from 1, so there is no launch {launch}"
            )
        return [self.launches[launch - 1]]

    def cores(
        self, launches: Sequence[RecordedLaunch], core: int | str | None
    ) -> dict[str, list[tuple[RecordedLaunch, Thread]]]:
        """By name, the cores that a number or a name may stand for."""
        every: dict[str, list[tuple[RecordedLaunch, Thread]]] = {}
        for launch in launches:
            for thread in launch.timeline.threads:
                every.setdefault(launch.timeline.core_name(thread), []).append((launch, thread))
        if core is None:
            return every
        wanted = re.sub(r"\s", "", str(core).upper())
        found = {n: each for n, each in every.items() if wanted in (n.replace(" ", ""), n[4:])}
        if not found:
            raise ValueError(f"there is no core {core}; the cores are {shortened(list(every))}")
        return found

    def _runs(
        self, threads: Sequence[tuple[RecordedLaunch, Thread]], line: int, in_file: FileTest
    ) -> list[InnerRun]:
        runs: list[InnerRun] = []
        for path in (self.path(*each) for each in threads):
            stops = path.runs_of(line, in_file)
            runs += [InnerRun(stop, dict) for stop in stops] or inner_runs(path, line, in_file)
        return runs

    def _file_tests(self, launches: Sequence[RecordedLaunch], file: str | None) -> list[FileTest]:
        """Without a file, the kernels' own files come before those of their helpers."""
        if file is not None:
            return [functools.partial(is_file, file)]
        own = {launch.tape.launch.site.frames[0].file for launch in launches}
        return [own.__contains__, lambda other: other not in own]


@functools.lru_cache(maxsize=256)
def is_file(given: str, file: str) -> bool:
    """`given` may be only the end of the path."""
    parts = PurePath(given).parts
    return PurePath(file).parts[-len(parts) :] == parts or os.path.realpath(
        given
    ) == os.path.realpath(file)


def _first(found: Iterator[tuple[str, list[InnerRun]]]) -> tuple[str, list[InnerRun]]:
    return next(((name, runs) for name, runs in found if runs), ("", []))


def _working(found: Iterator[tuple[str, list[InnerRun]]]) -> tuple[str, list[InnerRun]]:
    """Of a cube core and a vector core with one number, the one for which the line has work."""
    return max(found, key=lambda each: (any(run.stop.rows for run in each[1]), bool(each[1])))
