"""The producer that issues a compiled C++ kernel's Stream."""

from __future__ import annotations

from typing import Any

import numpy as np

from ascdsl_backends.ascendc import protocol, rings
from ascdsl_backends.ascendc.child import Child
from ascdsl_backends.ascendc.forms import CallSites
from ascdsl_backends.interpreter.native.tables import dtype_of, typed, zeros
from ascdsl_backends.interpreter.stream.records import NEW_OPERATION
from ascdsl_backends.interpreter.stream.stream import InstructionStream
from ascdsl_isa.allowances import is_allowed
from ascdsl_isa.diagnostics import Fault, KernelError, Kind
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.instructions.vector.saturation import ctrl_from
from ascdsl_isa.program.scalar import INT_MAX

_STEPS_PER_MICROSECOND = 400
"""Roughly what a host does, to turn the limit on scalar steps into one on time."""


class CppCores:
    overtakes = runs_ahead = False  # C++ can also reach GM through plain pointers

    def __init__(
        self, child: Child, forms: CallSites, stream: InstructionStream, reads_clock: bool
    ) -> None:
        """Starts the kernel in the child, afresh if it was already running."""
        self.reads_clock, self.counts_operations = reads_clock, False
        self._child, self._forms, self._stream = child, forms, stream
        if forms.spin_loops.may_observe:
            stream.log_writes()
        launch, cores = stream.launch, len(stream.launch.cores)
        ring, layout = dtype_of(protocol.Ring), dtype_of(protocol.Control)
        self._rings = typed(
            child.shared[protocol.RINGS_START :][: cores * ring.itemsize].view(ring)
        )
        self._rings["written"] = self._rings["read"] = self._rings["wants_page"] = 0
        self._readers = zeros(rings.Reader, cores)
        self._states = zeros(rings.Relay, 1)
        self._state = self._states[0]
        self._state.bell = child.bell.fileno()
        self._state.max_stale_reads = min(launch.settings.max_while_trips, INT_MAX)
        patience = min(launch.settings.max_steps // _STEPS_PER_MICROSECOND + 100_000, 1 << 50)
        control = child.shared[: layout.itemsize].view(layout)
        control[0] = (*launch.kind.value, cores // len(launch.kind.cores), patience)
        child.command(protocol.START)
        self._await_turn()

    def issue(self, quotas: NDArray) -> bool:
        stream = self._stream
        self._readers["quota"], self._state.moved = quotas, False
        while status := rings.run_round(self._feed(), stream.order, stream.lookup):
            try:
                self._serve(status)
            except Fault as fault:
                core = self._state.core
                name = stream.launch.core_name(core, stream.launch.cores[core].block)
                finding = fault.at(self._forms.site(self._form()), f"on {name}")
                allow, persists = stream.launch.settings.allow, stream.launch.catalog.persists
                if status != rings.UNDEFINED or not (persists or is_allowed(finding, allow)):
                    raise KernelError([finding]) from None
                stream.launch.note(finding)
                self._answer(core, stream.head.word)
        return self._state.moved

    def clock_readers(self) -> list[int]:
        readers: list[int] = np.flatnonzero(self._readers["reading_clock"]).tolist()
        return readers

    def give_cycle(self, core: int, cycle: int) -> None:
        self._answer(core, cycle)

    def _answer(self, core: int, word: int) -> None:
        self._readers["reading_clock"][core] = self._readers["issued"][core] = False
        self._rings["answer"][core] = word
        ring = self._rings[core]
        ring.read += ring.words[ring.read]

    def _feed(self) -> rings.RingTables:
        return rings.RingTables(self._rings, self._readers, self._forms.table.array, self._states)

    def _serve(self, status: int) -> None:
        if status == rings.NEW_FORM and "reads_ctrl" in self._form():
            core, self._state.moved = self._state.core, True
            self._answer(core, ctrl_from(self._stream.order.cores[core].state))
        elif status == rings.NEW_FORM:
            self._forms.define(self._form(), self._stream)
        elif status == rings.NO_REPLY:  # the program has ended, or a signal broke off the wait
            self._await_turn()
        elif status == rings.UNDEFINED:
            raise Fault(
                Kind.UNINITIALIZED,
                "the scalar unit reads an element that nothing has written, or that derives from "
                "such data; check the index, and what fills the tensor",
            )
        elif status == rings.ENDLESS_POLL:
            raise self._stream.stale_poll(self._state.core) or Fault(
                Kind.LIMIT,
                f"the kernel has read the same values {self._state.max_stale_reads} times; if it "
                "is waiting for another core, check that this other core writes them; otherwise "
                "raise the option max_while_trips",
            )
        else:
            try:
                self._stream.serve(status)
            except Fault as fault:
                form = self._state.form
                if status != NEW_OPERATION or not self._forms.forgive(form, fault, self._stream):
                    raise

    def _form(self) -> dict[str, Any]:
        return self._child.form(self._state.form)

    def _await_turn(self) -> None:
        if not self._child.handed_over():
            status = self._child.status()
            fault = Fault(Kind.RANGE, f"the program exited with status {status} inside a kernel")
            raise KernelError([fault.at(self._forms.kernel.site)])
