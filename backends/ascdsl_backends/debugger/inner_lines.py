"""The runs of a line inside a vector function. Its call is a single row, so they are no stops."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ascdsl_backends.debugger.passes import Workspace
from ascdsl_backends.debugger.registers import RegisterRun
from ascdsl_backends.debugger.stops import Path, Stop
from ascdsl_backends.debugger.timeline import Event
from ascdsl_backends.interpreter.registers.calls import RegisterCalls
from ascdsl_isa.diagnostics import Site
from ascdsl_isa.instructions.definition.steps import Compute, NDArray
from ascdsl_isa.instructions.register.markers import Marker


class InnerRun(NamedTuple):
    stop: Stop
    """It has the line's site, and the rows of the call."""
    variables: Callable[[], dict[str, NDArray]]


def inner_runs(path: Path, line: int, in_file: Callable[[str], bool]) -> Iterator[InnerRun]:
    timeline = path.launch.timeline
    for at in np.flatnonzero(path.works).tolist():
        event = timeline.first_event(path.rows[at])
        if isinstance(event.step, Compute) and isinstance(event.step.function, RegisterCalls):
            calls = event.step.function
            for count, site in _instructions_at(calls, line, in_file):
                stop = Stop(path, site, line, event.loops, range(at, at + 1))
                yield InnerRun(stop, functools.partial(_variables, path, event, calls, count))


def _instructions_at(
    calls: RegisterCalls, line: int, in_file: Callable[[str], bool]
) -> Iterator[tuple[int, Site]]:
    """For each run of the line, how many instructions have then run."""
    forms = {
        n: s for n, s in calls.forms.statements.items() if not isinstance(s.instruction, Marker)
    }
    frames = {number: each.issue.site.user_frames[0] for number, each in forms.items()}
    here = {n for n, frame in frames.items() if frame.line == line and in_file(frame.file)}
    trace = (
        [number for number in calls.record()["form"].tolist() if number in forms] if here else []
    )
    for count, (number, following) in enumerate(itertools.pairwise([*trace, -1]), 1):
        if number in here and not (following in here and following > number):
            yield count, forms[number].issue.site


def _variables(path: Path, event: Event, calls: RegisterCalls, count: int) -> dict[str, NDArray]:
    path.launch.player.seek(event.position)
    run = RegisterRun(Workspace(path.launch.player, event), calls)
    return run.variables(list(itertools.islice(run.instructions(), count)))
