"""Shortens the first start: a second process compiles the checker while this one compiles issue."""

from __future__ import annotations

import contextlib
import functools
import os
import subprocess
import sys
from collections.abc import Iterator

from ascdsl_backends.interpreter.check.loops.walk import bind_walk
from ascdsl_backends.interpreter.check.ordering import Ordering
from ascdsl_backends.interpreter.check.tables import Tables
from ascdsl_backends.interpreter.issue.vector_functions import runnable
from ascdsl_backends.interpreter.native.compiler import is_worth_compiling_aside
from ascdsl_backends.interpreter.stream.batch import Launch
from ascdsl_backends.interpreter.stream.catalog import Catalog
from ascdsl_backends.interpreter.stream.stream import InstructionStream, plan_launch
from ascdsl_backends.settings import Settings
from ascdsl_isa.diagnostics import Site
from ascdsl_isa.machine.core import KernelKind
from ascdsl_isa.machine.target import DEFAULT_TARGET, load_target


@functools.cache
def _compiler() -> subprocess.Popen[bytes] | None:
    """If it fails, nothing is lost: the checker is then compiled when it is first needed."""
    if not (sys.executable and is_worth_compiling_aside(bind_walk)):
        return None
    quiet = subprocess.DEVNULL
    command = [sys.executable, "-P", "-m", __name__]
    with contextlib.suppress(OSError):
        return subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
    return None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_compiler.cache_clear)  # only its parent can wait for it


@contextlib.contextmanager
def checker_compiled_aside(launch: Launch) -> Iterator[None]:
    if launch.settings.check:
        _compiler()
    try:
        yield
    finally:
        await_the_checker(launch)


def await_the_checker(launch: Launch) -> None:
    if launch.settings.check and (process := _compiler()):
        process.wait()


def _check_an_empty_batch() -> None:
    catalog = Catalog(load_target(DEFAULT_TARGET), KernelKind.VECTOR, runnable)
    launch = plan_launch("", Site(()), catalog, 1, {}, Settings(), auto_sync=False)
    batch = InstructionStream(launch, computes=False, scalar_accesses=False).take()
    Ordering(launch).feed(batch, catalog.derived(Tables))


if __name__ == "__main__":
    _check_an_empty_batch()
