"""Keeps a trial's launches, so that each can be run again with changes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs
import numpy as np

from ascdsl.runtime.kernels import KernelLaunch, intercepting, interpret
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.program.ir import Program

if TYPE_CHECKING:
    from ascdsl_backends.report import Report

Trial: TypeAlias = Callable[[], object]
Contents: TypeAlias = dict[str, NDArray]


@attrs.frozen(eq=False)
class Recording:
    launch: KernelLaunch
    before: Contents
    after: Contents
    report: Report

    def replay(self, program: Program | None = None, **settings: Any) -> Recording:
        """Another such launch, from the same contents. The arrays are left as they are."""
        launch = self.launch
        changed = attrs.evolve(launch.settings, timing=False, **settings)
        present = _contents(launch)
        try:
            _restore(launch, self.before)  # in place, so that arrays that overlap still do
            again = attrs.evolve(launch, program=program or launch.program, settings=changed)
            report = interpret(again)
            return Recording(again, self.before, _contents(launch), report)
        finally:
            _restore(launch, present)


def record(trial: Trial, **settings: Any) -> list[Recording]:
    recordings = []

    def keep(launch: KernelLaunch, proceed: Callable[[KernelLaunch], Report]) -> Report:
        launch = attrs.evolve(launch, settings=attrs.evolve(launch.settings, **settings))
        before = _contents(launch)
        report = proceed(launch)
        recordings.append(Recording(launch, before, _contents(launch), report))
        return report

    with intercepting(keep):
        trial()
    if not recordings:
        raise ValueError("the trial launched no kernel; pass a function that calls kernel[blocks]")
    return recordings


def _writable(launch: KernelLaunch) -> Contents:
    return {
        name: given
        for name, given in launch.arguments.items()
        if isinstance(given, np.ndarray) and given.flags.writeable
    }


def _contents(launch: KernelLaunch) -> Contents:
    return {name: array.copy() for name, array in _writable(launch).items()}


def _restore(launch: KernelLaunch, contents: Contents) -> None:
    for name, array in _writable(launch).items():
        array[...] = contents[name]
