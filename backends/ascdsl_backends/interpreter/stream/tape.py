"""What the debugger keeps of a launch: its rows, and GM before and after it."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TypeVar

import numpy as np

from ascdsl_backends.interpreter.native.tables import Array, typed
from ascdsl_backends.interpreter.stream.batch import Batch
from ascdsl_backends.interpreter.stream.memory import Memory
from ascdsl_backends.interpreter.stream.records import LoggedAccess, Row
from ascdsl_backends.interpreter.stream.stream import InstructionStream
from ascdsl_isa.diagnostics import KernelError
from ascdsl_isa.instructions.definition.steps import NDArray

RECORDER: ContextVar[Recorder | None] = ContextVar("ascdsl_recorder", default=None)

_Record = TypeVar("_Record", Row, LoggedAccess)
_Copies = Callable[[Memory, list[int]], list[NDArray]]


class Tape:
    """Execution is deterministic, so every value on the chip can be computed again from this."""

    def __init__(self, stream: InstructionStream, copies: _Copies) -> None:
        launch, memory = stream.launch, stream.launch.memory
        self.launch = launch
        self.rows: list[Array[Row]] = []
        """One array for each batch."""
        self.held: list[Array[Row]] = []
        """The rows that were still waiting when a fault ended the launch."""
        self.accesses: list[Array[LoggedAccess]] = []
        self.cycles: collections.defaultdict[int, list[int]] = collections.defaultdict(list)
        """By core, what `get_system_cycle` has returned."""
        self.hosts: list[int] = memory.buffers["host"].tolist()
        self.before = copies(memory, self.hosts)
        self.after = self.before
        self.error: KernelError | None = None
        self._stream = stream
        stream.log_accesses()

    def feed(self, batch: Batch) -> None:
        self.rows.append(_copied(batch.rows))
        if count := self._stream.head.accesses:
            self.accesses.append(_copied(self._stream.order.accesses[:count]))
            self._stream.head.accesses = 0

    def close(self, copies: _Copies) -> None:
        stream, launch = self._stream, self.launch
        holding = np.flatnonzero(launch.cores["holding"]).tolist()
        self.held = [rows for core in holding for rows in stream.held(core)]
        self.after = copies(launch.memory, self.hosts)
        launch.memory.local = launch.memory.defined = typed(np.zeros(0, np.uint8))
        del self._stream


class Recorder:
    def __init__(self, keep: Callable[[Tape], None]) -> None:
        outer = RECORDER.get()
        self._keepers: list[Callable[[Tape], None]] = [keep, *(outer._keepers if outer else ())]
        self._latest: dict[int, NDArray] = {}
        """By host address. Launches that see the same bytes there share one copy of them."""

    @contextlib.contextmanager
    def recording(self, stream: InstructionStream) -> Iterator[Tape]:
        """Keeps the launch inside, unless it is given up to be started again."""
        tape = Tape(stream, self._copies)
        try:
            yield tape
        except KernelError as error:
            tape.error = error
        tape.close(self._copies)
        for keep in self._keepers:
            keep(tape)
        if tape.error:
            raise tape.error

    def _copies(self, memory: Memory, hosts: list[int]) -> list[NDArray]:
        for buffer, host in zip(memory.gm, hosts, strict=True):
            data = buffer.data[: buffer.size]
            if host not in self._latest or not np.array_equal(self._latest[host], data):
                self._latest[host] = data.copy()
        return [self._latest[host] for host in hosts]


def _copied(records: Array[_Record]) -> Array[_Record]:
    """numpy copies records field by field, which is far slower than copying their bytes."""
    return typed(np.asarray(records).view(np.uint8).copy().view(records.dtype))
