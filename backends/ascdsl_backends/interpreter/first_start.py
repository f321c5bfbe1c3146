"""Shortens the first start: other processes compile the later loops while this one compiles issue.

If one of them fails, nothing is lost: its loops are then compiled when they are first needed.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import subprocess
import sys
from collections.abc import Iterator

from ascdsl_backends.interpreter.check.definedness import Definedness
from ascdsl_backends.interpreter.check.loops.walk import bind_walk
from ascdsl_backends.interpreter.check.ordering import Ordering
from ascdsl_backends.interpreter.check.tables import Tables
from ascdsl_backends.interpreter.execute.executor import Executor
from ascdsl_backends.interpreter.issue.vector_functions import runnable
from ascdsl_backends.interpreter.native.compiler import is_worth_compiling_aside
from ascdsl_backends.interpreter.registers.analyser import Analyser, bind_analysis
from ascdsl_backends.interpreter.registers.forms import Forms
from ascdsl_backends.interpreter.stream.batch import Launch
from ascdsl_backends.interpreter.stream.catalog import Catalog
from ascdsl_backends.interpreter.stream.stream import InstructionStream, plan_launch
from ascdsl_backends.interpreter.timing import Clock
from ascdsl_backends.interpreter.timing.engine import advance
from ascdsl_backends.settings import Settings
from ascdsl_isa.diagnostics import Site
from ascdsl_isa.machine.core import KernelKind
from ascdsl_isa.machine.target import DEFAULT_TARGET, load_target

_LARGEST_LOOPS = {"checker": bind_walk, "clock": advance, "registers": bind_analysis}
"""The parts that a process each compiles. That of the clock also compiles the executor."""


@functools.cache
def _compiler(part: str) -> subprocess.Popen[bytes] | None:
    if not (sys.executable and is_worth_compiling_aside(_LARGEST_LOOPS[part])):
        return None
    quiet = subprocess.DEVNULL
    command = [sys.executable, "-P", "-m", __name__, part]
    with contextlib.suppress(OSError):
        return subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
    return None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_compiler.cache_clear)  # only its parent can wait for it


def _compilers(launch: Launch) -> list[subprocess.Popen[bytes]]:
    settings, registers = launch.settings, launch.catalog.has_vector_functions
    wanted = {"checker": settings.check, "clock": settings.timing, "registers": registers}
    return [process for part in wanted if wanted[part] and (process := _compiler(part))]


@contextlib.contextmanager
def compiling_aside(launch: Launch) -> Iterator[None]:
    _compilers(launch)
    try:
        yield
    finally:
        await_compilers(launch)


def await_compilers(launch: Launch) -> None:
    for process in _compilers(launch):
        process.wait()


def _feed_an_empty_batch(part: str) -> None:
    catalog = Catalog(load_target(DEFAULT_TARGET), KernelKind.VECTOR, runnable)
    launch = plan_launch("", Site(()), catalog, 1, {}, Settings(), auto_sync=False)
    batch = InstructionStream(launch, computes=False, scalar_accesses=False).take()
    if part == "checker":
        Ordering(launch).feed(batch, catalog.derived(Tables))
        Definedness(launch).feed(batch, catalog.derived(Tables))
    elif part == "registers":
        Analyser(Forms(launch.target, {}, ()), room=2)
    else:
        Clock(launch).feed(batch)
        executor = Executor(launch, computes=True)
        executor.follower(batch.rows, 0)
        executor.phases(batch, threads=1)


if __name__ == "__main__":
    gc.disable()  # the process is short, and collecting would take a twentieth of its time
    _feed_an_empty_batch(sys.argv[1])
