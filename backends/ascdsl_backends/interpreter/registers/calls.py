"""The step and the cost of one call of a vector function, from its trace."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np

from ascdsl_backends.interpreter.formulas.calls import BASES_BYTES, REFUSED, Calls
from ascdsl_backends.interpreter.formulas.loops import OVERREAD
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.registers import costs, faults, footprint, records, undefined
from ascdsl_backends.interpreter.registers.analyser import Analyser, Tracer
from ascdsl_backends.interpreter.registers.records import Issued, Verdict
from ascdsl_backends.interpreter.symbolic.symbols import TRACE
from ascdsl_backends.interpreter.symbolic.tables import Prefix
from ascdsl_isa.diagnostics import Diagnostic, KernelError
from ascdsl_isa.instructions.definition.steps import Compute, NDArray
from ascdsl_isa.machine.core import Space

_NANOSECONDS_PER_CALL = 10


class RegisterCalls(Calls):
    """Raises a KernelError if the trace cannot run. Races and overruns are its `findings`."""

    anchors = ((Space.UB, 0, 0),)

    def __init__(self, tracer: Tracer, scalars: Sequence[float]) -> None:
        """The trace is recorded again in the rare cases that need more of it."""
        self.forms, self._tracer, self._scalars = tracer.forms, tracer, scalars
        self._capacity = self.forms.target.sizes[Space.UB]
        self.findings: list[Diagnostic] = []
        with self._analysed(self.findings, folds=True) as (analyser, verdict):
            arrays, words = analyser.arrays, analyser.arrays.results.words
            self._reads, self._writes = footprint.regions_of(self.forms, arrays, verdict.boxes)
            self.code = costs.code_of(self.forms, arrays.results, verdict)
            words = words if TRACE.get() else words[: verdict.words].copy()
            self.words: Prefix = Prefix(words, verdict.words)
        self.scratch_bytes = verdict.log_end + OVERREAD
        self.nanoseconds = _NANOSECONDS_PER_CALL * verdict.calls
        self._checked_words = verdict.checked_words
        self._log = slice(self.forms.register_bytes, verdict.log_end)
        self._judged = b""

    def step(self) -> Compute:
        return Compute(cast(Any, self), self._writes, self._reads, self._defined)

    def record(self) -> Array[Issued]:
        with self._tracer.recorded(self._scalars) as analyser:
            return analyser.call.trace[: analyser.call.verdict[0].length].copy()

    def refused(self, scratch: NDArray, *arguments: object) -> None:
        at = int(scratch.view(np.int64)[REFUSED])
        if at < self._checked_words:
            with self._analysed([]) as (analyser, _):
                words = self.words.array[at:]
                refusal = faults.refusal(self.forms, analyser.call, words, scratch, arguments)
            raise KernelError([refusal])
        log = scratch[BASES_BYTES:][self._log]
        if (offsets := log.tobytes()) != self._judged:
            found: list[Diagnostic] = []
            with self._analysed(found, log.ctypes.data):
                if new := [each for each in found if each not in self.findings]:
                    raise KernelError(new)
            self._judged = offsets

    @contextlib.contextmanager
    def _analysed(
        self, found: list[Diagnostic], log: int = 0, folds: bool = False
    ) -> Iterator[tuple[Analyser, Verdict]]:
        """An overrun of a tensor is a finding. The call goes on, unless it also leaves UB."""
        unsized: list[int] = []
        while True:
            with self._tracer.analysed(self._scalars, log, unsized, folds) as (analyser, verdict):
                call = analyser.call
                if not verdict.fault:
                    found += faults.races(self.forms, call) if verdict.races else ()
                    yield analyser, verdict
                    return
                found.append(faults.describe(self.forms, call))
                overruns = verdict.fault == records.OUT_OF_BOUNDS
                if not (overruns and verdict.first >= 0 and verdict.second <= self._capacity):
                    raise KernelError(found)
                unsized.append(call.forms[call.trace[verdict.node].form].first_group)

    def _defined(self, *inputs: NDArray) -> Sequence[NDArray]:
        reads = zip(self._reads, inputs, strict=True)
        with self._analysed([]) as (analyser, _):
            return undefined.defined_after(analyser.call, self._capacity, reads, self._writes)
