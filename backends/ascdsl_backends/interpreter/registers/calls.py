"""The step and the cost of one call of a vector function, from its trace."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from ascdsl_backends.interpreter.formulas.calls import BASES_BYTES, REFUSED, Calls
from ascdsl_backends.interpreter.formulas.loops import OVERREAD, Signature
from ascdsl_backends.interpreter.formulas.machine_code import compiled
from ascdsl_backends.interpreter.native.tables import Array, empty, typed, zeros
from ascdsl_backends.interpreter.registers import (
    accesses,
    costs,
    faults,
    footprint,
    schedule,
    undefined,
)
from ascdsl_backends.interpreter.registers.forms import Forms
from ascdsl_backends.interpreter.registers.liveness import find_what_matters
from ascdsl_backends.interpreter.registers.records import (
    Call,
    Group,
    Issued,
    Node,
    Verdict,
)
from ascdsl_isa.diagnostics import Diagnostic, KernelError
from ascdsl_isa.instructions.definition.steps import Compute, NDArray
from ascdsl_isa.instructions.definition.vectors import BIT, Vector, constant, refuse
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.granules import ceil_div

_NO_LOG = np.zeros(0, np.int64)
_NANOSECONDS_PER_WORD = 2
_SPARE_MARKS: list[Array[Array[int]]] = []


class RegisterCalls(Calls):
    """Raises a KernelError if the trace cannot run. Races and overruns are its `findings`."""

    anchors = ((Space.UB, 0, 0),)

    def __init__(self, forms: Forms, record: Callable[[], Array[Issued]]) -> None:
        """`record` gives the trace. It is asked again in the rare cases that need more of it."""
        self.forms, self.record = forms, record
        self._capacity = forms.target.sizes[Space.UB]
        call = self._analysed()
        memory, self.findings = self._follow(call, _NO_LOG)
        self._reads, self._writes = footprint.regions_of(forms, memory)
        words = empty(np.int64, schedule.MOST_WORDS * len(call.trace))
        self._log_start = forms.register_bytes
        count, self._log_end = schedule.list_calls(call, words, self._capacity, self._log_start)
        # Python judges the logged offsets, so the last call hands over to it.
        hand_over = (
            [compiled(Signature(_refuse, 0, ())), 0, 0, 3, 1, 1, 1]
            if call.verdict[0].watched
            else []
        )
        self.words = np.concatenate([words[:count], np.array(hand_over, np.int64)])
        self.scratch_bytes = self._log_end + OVERREAD
        self.nanoseconds = _NANOSECONDS_PER_WORD * count
        self.code = costs.code_of(forms, call)
        self._ends_at = count
        self._judged = b""

    def step(self) -> Compute:
        return Compute(cast(Any, self), self._writes, self._reads, self._defined)

    def refused(self, scratch: NDArray, *arguments: object) -> None:
        at = int(scratch.view(np.int64)[REFUSED])
        if at < self._ends_at:
            refusal = faults.refusal(
                self.forms, self._analysed(), self.words[at:], scratch, arguments
            )
            raise KernelError([refusal])
        log = scratch[BASES_BYTES:][self._log_start : self._log_end]
        if (offsets := log.tobytes()) != self._judged:
            _, found = self._follow(self._analysed(), log.view(np.int64))
            if new := [each for each in found if each not in self.findings]:
                raise KernelError(new)
            self._judged = offsets

    def _analysed(self) -> Call:
        forms, trace = self.forms, self.record()
        table = forms.table.array[: forms.table.count]
        own = typed(table.view(np.uint8).copy().view(table.dtype))
        call = Call(trace, own, zeros(Node, len(trace) + 2), forms.dependences, zeros(Verdict, 1))
        scratch = np.empty(BASES_BYTES + forms.register_bytes, np.uint8)
        find_what_matters(call, empty(np.int32, len(forms.registers)), scratch.ctypes.data)
        self._judge(call)
        return call

    def _follow(self, call: Call, log: NDArray) -> tuple[accesses.Memory, list[Diagnostic]]:
        """An overrun of a tensor is a finding. The call goes on, unless it also leaves UB."""
        groups = len(self.forms.groups)
        found: list[Diagnostic] = []
        while True:
            latest = _unused_marks(self._capacity)
            memory = accesses.Memory(
                latest,
                zeros(np.int64, groups, ceil_div(self._capacity, 64)),
                zeros(Group, groups),
                empty(np.int64, accesses.MOST_RUNS + 1, 2),
                typed(log),
            )
            accesses.follow_accesses(call, memory)
            for low, high, *_ in memory.groups.tolist():
                latest[:, low:high] = 0
            _SPARE_MARKS.append(latest)
            verdict, trace = call.verdict[0], np.asarray(call.trace)
            if not verdict.fault:
                return memory, [*found, *faults.races(self.forms, call)]
            found.append(faults.describe(self.forms, call))
            if verdict.first < 0 or verdict.second > self._capacity:
                raise KernelError(found)
            group = np.asarray(call.forms)["first_group"][trace["form"]]
            trace["size"][group == group[verdict.node]] = -1

    def _judge(self, call: Call) -> None:
        if call.verdict[0].fault:
            raise KernelError([faults.describe(self.forms, call)])

    def _defined(self, *inputs: NDArray) -> Sequence[NDArray]:
        reads = zip(self._reads, inputs, strict=True)
        return undefined.defined_after(self._analysed(), self._capacity, reads, self._writes)


def _unused_marks(capacity: int) -> Array[Array[int]]:
    """Fresh zeros for all of UB would cost more than the rest of a small call's analysis."""
    with contextlib.suppress(IndexError):
        if (marks := _SPARE_MARKS.pop()).shape[1] == capacity:
            return marks
    return zeros(np.int32, 2, capacity)


def _refuse() -> Vector:
    return refuse(constant(1, BIT))
