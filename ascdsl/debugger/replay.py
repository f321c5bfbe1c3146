"""The launches of one trial, which can be asked about afterwards."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from ascdsl.debugger.lines import Lines
from ascdsl.debugger.questions import Index, explain, first_nonfinite
from ascdsl.debugger.recording import recording
from ascdsl.debugger.snapshot import Snapshot
from ascdsl.debugger.story import Nonfinite, Story
from ascdsl.debugger.subjects import Subject, subject_of
from ascdsl.debugger.wording import shortened
from ascdsl_backends.debugger.launches import RecordedLaunch
from ascdsl_backends.report.formatting import counted
from ascdsl_isa.diagnostics import KernelError


class Replay:
    """It works on copies, so the arrays stay as the trial left them."""

    def __init__(
        self, launches: Sequence[RecordedLaunch], error: KernelError | None, result: object = None
    ) -> None:
        self.error = error
        """The fault that ended the trial, if one did."""
        self.result = result
        """What the trial has returned."""
        self._launches = list(launches)
        self._lines = Lines(launches)

    @classmethod
    def of(cls, trial: Callable[[], object]) -> Replay:
        result = error = None
        with recording() as launches:
            try:
                result = trial()
            except KernelError as fault:
                error = fault
        if not (launches or error):
            raise ValueError("the trial launched no kernel; pass a function that calls kernel[n]")
        return cls(launches, error, result)

    def why(self, array: Any, index: Index) -> Story:
        """Follows one element back to the inputs that made it.

        `array` is an argument of a launch, an array that shares memory with one, or a parameter's
        name. `index` is flat, or a tuple.
        """
        return explain(self.subject(array), index)

    def first_nonfinite(self, array: Any, index: Index | None = None) -> Nonfinite | None:
        """Where the array's first NaN or infinity was made, or the one at `index`.

        It is None if there is none.
        """
        return first_nonfinite(self.subject(array), index)

    def at(
        self,
        line: int,
        core: int | str | None = None,
        hit: int = 1,
        *,
        file: str | None = None,
        launch: int | None = None,
    ) -> Snapshot:
        """The scalars and tensors after a line has run `hit` times on a core.

        `core` is what `get_block_idx` returns there, or a name such as "AIV 3". By default it is
        the first core that runs the line. Hits count from 1 through all launches, or from -1 at
        the end. `launch` counts from 1.
        """
        self._require_launch()
        return self._lines.snapshot(operator.index(line), core, operator.index(hit), file, launch)

    def subject(self, array: Any) -> Subject:
        """For our own tools: where an array lies in the launches."""
        self._require_launch()
        return subject_of(self._launches, array)

    def _require_launch(self) -> None:
        if not self._launches:
            raise ValueError(f"no kernel ran, because of this fault:\n{self.error}")

    def __repr__(self) -> str:
        names = shortened([launch.name for launch in self._launches]) or "none"
        ending = f", ended by error[{self.error.diagnostics[0].kind}]" if self.error else ""
        return f"<Replay of {counted(len(self._launches), 'launch', 'launches')}: {names}{ending}>"
