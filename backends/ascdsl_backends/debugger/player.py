"""Memory as it was at any position of a timeline.

Going forward executes events, on copies of the arguments. It goes half of the remaining way at a
time, and saves what each half overwrites. So the saved bytes grow with the logarithm of the
launch's length, and the nearer a position behind it is, the less it costs to go back there.
"""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from ascdsl_backends.debugger.bits import GM_START
from ascdsl_backends.debugger.timeline import Timeline
from ascdsl_backends.interpreter.execute.executor import Executor
from ascdsl_backends.interpreter.issue.vector_functions import runnable
from ascdsl_backends.interpreter.native.tables import typed
from ascdsl_backends.interpreter.stream.batch import Batch
from ascdsl_backends.interpreter.stream.catalog import Catalog
from ascdsl_backends.interpreter.stream.entries import Entry
from ascdsl_backends.interpreter.stream.memory import MOST_OVERRUN, Memory
from ascdsl_backends.interpreter.stream.records import POISON
from ascdsl_isa.diagnostics import KernelError
from ascdsl_isa.instructions.definition.passes import Compiled, Value
from ascdsl_isa.instructions.definition.steps import Compute, NDArray, Step, Touch
from ascdsl_isa.instructions.definition.vectors import Vector, unsigned
from ascdsl_isa.program.scalar import Reg, Type

_EVENTS_AT_ONCE = 1 << 15
_FEW_EVENTS = 4
_GAP_WORTH_SAVING = 4096


class _Undo(NamedTuple):
    position: int
    saved: list[tuple[int, NDArray]]


class Player:
    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        launch = timeline.launch
        spares = launch.memory.buffers["spare"]
        arrays = {
            str(index): np.append(data, np.full(MOST_OVERRUN if spare else 1, POISON, np.uint8))
            for index, (data, spare) in enumerate(zip(timeline.tape.before, spares, strict=True))
        }
        groups = len(launch.cores) // len(launch.kind.cores)
        self._memory = Memory(launch.target, launch.kind, groups, arrays, {})
        self._memory.local[:] = POISON
        catalog = Catalog(launch.target, launch.kind, runnable)
        for each in timeline.steps:
            catalog.add(_alone(*each))
        self._executor = Executor(attrs.evolve(launch, catalog=catalog, memory=self._memory), True)
        self._position = 0
        self._undos: list[_Undo] = []
        if timeline.tape.error:
            self._end_at_the_fault()

    def seek(self, position: int) -> None:
        position = min(position, self.timeline.end)
        while self._position > position:
            self._undo()
        while (way := position - self._position) > 0:
            self._advance(self._position + (way if way <= _FEW_EVENTS else way // 2))

    def bytes_from(self, address: int) -> NDArray:
        """The memory from an address to the end of its buffer, as it is at present."""
        if address < GM_START // 2:
            return self._memory.local[address:]
        index, offset = self._memory.buffer_at(address)
        return self._memory.gm[index].data[offset:]

    def read(self, addresses: NDArray) -> NDArray:
        """The bytes at addresses in one buffer."""
        first = int(addresses.min()) if addresses.size else 0
        return np.asarray(self.bytes_from(first).take(addresses - first, mode="clip"))

    def _advance(self, position: int) -> None:
        timeline = self.timeline
        start = self._position
        # Many short moves forward are saved as one, so that the list stays short.
        if len(self._undos) > 2 * max(timeline.end, 2).bit_length():
            self._undo_to_half()
            start = self._position
        part = timeline.writes_between(start, position)
        spans = _merged(timeline.lows[part], timeline.highs[part])
        saved = [(low, self.bytes_from(low)[: high - low].copy()) for low, high in spans]
        self._undos.append(_Undo(start, saved))
        for first in range(start, position, _EVENTS_AT_ONCE):
            self._execute(first, min(first + _EVENTS_AT_ONCE, position))
        self._position = position

    def _undo_to_half(self) -> None:
        for _ in range(len(self._undos) // 2):
            self._undo()

    def _undo(self) -> None:
        self._position, saved = self._undos.pop()
        for address, data in saved:
            self.bytes_from(address)[: len(data)] = data

    def _execute(self, first: int, last: int) -> None:
        timeline = self.timeline
        indices, whole = timeline.row_of[first:last], timeline.rows
        rows = whole.view(f"V{whole.itemsize}")[indices].view(whole.dtype)
        rows["op"] = timeline.step_of[first:last]
        if len(timeline.accessed):
            at = np.searchsorted(timeline.accessed, indices).clip(max=len(timeline.accessed) - 1)
            scalar = timeline.accessed[at] == indices
            rows["values"][scalar, 0] = timeline.log["after"][at[scalar]]
        nothing = typed(np.zeros(0, np.int64))
        batch = Batch(typed(rows), nothing, nothing, 0, nothing, nothing)
        for phase in self._executor.phases(batch, 1):
            for job in phase:
                job()

    def _end_at_the_fault(self) -> None:
        """An instruction may have refused its data, and then nothing from there on has run."""
        timeline = self.timeline
        way = timeline.end
        while way and self._position < timeline.end:
            try:
                self._advance(min(self._position + way, timeline.end))
            except KernelError:
                self._undo()
                way //= 2
        timeline.end = self._position


def _alone(entry: Entry, step: Step | None) -> Entry:
    """An operation of one step. A scalar store takes the bits that it left as its value."""
    origin = entry.origin
    if isinstance(step, Touch):
        origin = attrs.evolve(origin, values=(Reg("bits", Type.INT),))
        step = _store(step) if step.writes else None
    return Entry(attrs.evolve(entry.operation, steps=(step,) if step else ()), origin)


def _store(step: Touch) -> Compute:
    held = unsigned(step.writes[0].dtype.bits)
    element = step.writes[0].view(held)
    copy = Compiled(lambda passes: passes.runwise(Vector.astype, [element], Value(), held))
    return Compute(copy, (element,))


def _merged(lows: NDArray, highs: NDArray) -> list[tuple[int, int]]:
    """Few spans that cover the given ones."""
    if not len(lows):
        return []
    order = np.argsort(lows)
    lows, reach = lows[order], np.maximum.accumulate(highs[order])
    gaps = np.flatnonzero(lows[1:] > reach[:-1] + _GAP_WORTH_SAVING)
    return list(zip(lows[[0, *gaps + 1]].tolist(), reach[[*gaps, -1]].tolist(), strict=True))
