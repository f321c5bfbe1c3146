"""Assertions about a trial's launches."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ascdsl.testing.mutants import sync_mutants
from ascdsl.testing.recording import Trial, record
from ascdsl_backends.uses import Use
from ascdsl_isa.diagnostics import Diagnostic, KernelError, Kind
from ascdsl_isa.instructions.definition.steps import NDArray


def assert_clean(trial: Trial, *, allow_warnings: bool = False) -> None:
    """Runs the trial, and fails if any of its launches has a finding."""
    __tracebackhide__ = True
    found = [each for each in _findings(trial) if not (allow_warnings and each.warning)]
    if found:
        raise AssertionError("\n\n".join(map(str, found)))


def assert_finds(kind: str, trial: Trial) -> Diagnostic:
    """Runs the trial, and returns its first finding of this kind. Fails if there is none."""
    __tracebackhide__ = True
    wanted, found = Kind(kind), _findings(trial)
    for finding in found:
        if finding.kind == wanted:
            return finding
    instead = "\n\n".join(["there were only these:", *map(str, found)]) if found else "it is clean"
    raise AssertionError(f"the trial has no {kind} finding; {instead}")


def assert_schedule_independent(trial: Trial, schedules: Iterable[int] = range(8)) -> None:
    """Fails unless each launch writes the same bits in these orders as in the usual one.

    This does not rely on the checker. Atomic sums of floats may round differently, and so fail.
    An `asc.workspace` is not compared.
    """
    __tracebackhide__ = True
    seeds = list(schedules)
    for recording in record(trial, numerics=True):
        for seed in seeds:
            for name, array in recording.replay(schedule=seed, check=False).after.items():
                if recording.launch.uses.get(name) is Use.WORKSPACE:
                    continue
                usual = recording.after[name]
                if (differing := np.flatnonzero((_bytes(array) != _bytes(usual)).any(axis=1))).size:
                    first = differing[0]
                    raise AssertionError(
                        f"under schedule={seed}, {recording.launch.program.name} leaves "
                        f"{differing.size} other elements in {name}; element {first} is "
                        f"{array.flat[first]} instead of {usual.flat[first]}"
                    )


def assert_sync_needed(trial: Trial) -> None:
    """Fails unless removing any flag pair, set before a loop, or barrier gives a finding.

    If one can be removed, either the kernel does not need it or the trial is too small to show why.
    """
    __tracebackhide__ = True
    dropped = [mutant for mutant in sync_mutants(trial) if mutant.kind.startswith("drop")]
    if survivors := [mutant for mutant in dropped if not mutant.findings()]:
        raise AssertionError("\n".join(["these changes go unnoticed:", *map(repr, survivors)]))


def _findings(trial: Trial) -> list[Diagnostic]:
    try:
        recordings = record(trial, check=True)
    except KernelError as error:
        return list(error.diagnostics)
    return [warning for recording in recordings for warning in recording.report.warnings]


def _bytes(array: NDArray) -> NDArray:
    return array.reshape(-1).view(np.uint8).reshape(array.size, array.itemsize)
