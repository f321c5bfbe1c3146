"""Records the launches of this thread."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator

import attrs
import numpy as np

from ascdsl.frontend.marking import marked
from ascdsl.language.core.debugging import BreakpointWarning
from ascdsl.runtime.kernels import KernelLaunch, intercepting
from ascdsl_backends.debugger.launches import RecordedLaunch, ScalarCode
from ascdsl_backends.debugger.player import Player
from ascdsl_backends.debugger.timeline import Timeline
from ascdsl_backends.interpreter.stream.tape import RECORDER, Recorder
from ascdsl_backends.report import Report
from ascdsl_isa.diagnostics import KernelError
from ascdsl_isa.program.ir import Program
from ascdsl_isa.program.marks import MarkedProgram

_PLAYERS_KEPT = 2
"""Each has a copy of its launch's arguments, and of the chip's memory."""
_Compiled = dict[int, MarkedProgram]
"""By the id of a launched Program. Equal Programs may differ in constants that only marks show."""


@contextlib.contextmanager
def recording(*, marks_at_once: bool = False) -> Iterator[list[RecordedLaunch]]:
    """Each launch is added to the list as it ends, however it ends.

    With `marks_at_once`, a kernel is compiled with marks before the host can change its globals.
    """
    compiled: _Compiled = {}
    launches: list[RecordedLaunch] = []
    play: Callable[[Timeline], Player] = functools.lru_cache(_PLAYERS_KEPT)(Player)
    recorder = Recorder(lambda tape: launches.append(RecordedLaunch(tape, len(launches) + 1, play)))

    def note_code(launch: KernelLaunch, proceed: Callable[[KernelLaunch], Report]) -> Report:
        first = len(launches)
        try:
            return proceed(launch)
        finally:
            for each in launches[first:]:
                each.code = each.code or _scalar_code(launch, compiled)
                if marks_at_once and each.code and each.code.marked:
                    try:
                        each.code.marked()
                    except (ValueError, KernelError):  # its instructions still give stops
                        each.code = attrs.evolve(each.code, marked=None)

    token = RECORDER.set(recorder)
    try:
        with intercepting(note_code), _breakpoints_expected():
            yield launches
    finally:
        RECORDER.reset(token)


def _scalar_code(launch: KernelLaunch, compiled: _Compiled) -> ScalarCode | None:
    program, prepare = launch.program, launch.prepare
    if not isinstance(program, Program):
        return None
    numbers = {name: n for name, n in launch.arguments.items() if not isinstance(n, np.ndarray)}

    def compile_marked() -> MarkedProgram:
        assert prepare is not None
        if id(program) in compiled:
            return compiled[id(program)]
        with _breakpoints_expected():
            if prepare()[0] != program:
                raise ValueError(
                    f"a global variable or a constant of {program.name} has changed since the "
                    "trial, so its variables cannot be shown; run asc.debug again"
                )
            return compiled.setdefault(id(program), marked(lambda: prepare()[0]))

    return ScalarCode(program, numbers, compile_marked if prepare else None)


def _breakpoints_expected() -> contextlib.AbstractContextManager[object]:
    return warnings.catch_warnings(action="ignore", category=BreakpointWarning)
