"""What L2 holds when a launch starts, and what it leaves for the next launch of its stream."""

from __future__ import annotations

import attrs
import numpy as np

from ascdsl_backends.interpreter.native.tables import Array, zeros
from ascdsl_backends.interpreter.stream.batch import Launch
from ascdsl_backends.interpreter.stream.memory import MOST_OVERRUN
from ascdsl_backends.interpreter.timing.l2 import EPOCH_SHIFT, EPOCHS_PER_FILL, SECTORS
from ascdsl_backends.interpreter.timing.records import LINE_BYTES, L2Epoch, L2Head
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.granules import ceil_div

_EPOCHS = 1 << 14
_ARRAYS_KEPT = 256
"""Older arrays still take room in L2, but are not recognised if a launch uses them again."""


@attrs.frozen(eq=False)
class _Cached:
    """The state of each line of an array.

    An array is known by its address on the host. Holding `data` keeps that from being used again.
    """

    data: NDArray
    address: int
    lines: NDArray
    newest_epoch: int

    @classmethod
    def of(cls, data: NDArray, lines: NDArray) -> _Cached:
        return cls(data, data.ctypes.data, lines, int(lines.max(initial=0)) >> EPOCH_SHIFT)


class L2Contents:
    """The tables that `l2.py` works on. It leaves those of the launch before it unchanged."""

    def __init__(self, launch: Launch, earlier: L2Contents | None) -> None:
        self._target, self._arrays = launch.target, [each.data for each in launch.memory.gm]
        self._capacity = launch.target.rates.l2.size_bytes // LINE_BYTES
        counts = (launch.memory.buffers["size"] + MOST_OVERRUN) // LINE_BYTES + 1
        self.first_lines: Array[int] = counts.cumsum() - counts
        self.lines: Array[int] = zeros(np.uint32, counts.sum())
        self.heads: Array[L2Head] = zeros(L2Head, 1)
        self.epochs: Array[L2Epoch] = zeros(L2Epoch, _EPOCHS)
        self._others: list[_Cached] = []
        head = self.heads[0]
        if earlier and earlier._target.fingerprint == launch.target.fingerprint:
            self.heads[:], self.epochs[:] = earlier.heads, earlier.epochs
            self._others = [self._take_from(each) for each in earlier._resident()]
        else:
            head.oldest_epoch, head.free_lines = 1, self._capacity
        head.epoch += 1
        head.steady = launch.settings.l2 == "steady"
        if launch.settings.l2 == "warm":
            self._warm()
        head.first_epoch, head.touched_lines = head.epoch, 0

    def _lines_of(self, index: int) -> NDArray:
        first = self.first_lines[index]
        return np.asarray(
            self.lines[first : first + ceil_div(self._arrays[index].size, LINE_BYTES)]
        )

    def _resident(self) -> list[_Cached]:
        own = [_Cached.of(data, self._lines_of(at).copy()) for at, data in enumerate(self._arrays)]
        oldest = self.heads[0].oldest_epoch
        return [each for each in self._others + own if each.newest_epoch >= oldest][-_ARRAYS_KEPT:]

    def _take_from(self, cached: _Cached) -> _Cached:
        """Takes over the lines that this launch's arguments overlap. Returns the rest."""
        for index, data in enumerate(self._arrays):
            distance = data.ctypes.data - cached.address
            if -data.size < distance < cached.data.size:
                shift, rest = distance // LINE_BYTES, cached.lines.copy()
                ours, theirs = self._lines_of(index)[max(-shift, 0) :], rest[max(shift, 0) :]
                count = min(len(ours), len(theirs))
                ours[:count], theirs[:count] = np.maximum(ours[:count], theirs[:count]), 0
                cached = _Cached.of(cached.data, rest)
        return cached

    def _warm(self) -> None:
        """Puts in the lines of the arguments that L2 lacks, first to last, while there is room."""
        head, step = self.heads[0], ceil_div(self._capacity, EPOCHS_PER_FILL)
        for index in range(len(self._arrays)):
            lines = self._lines_of(index)
            absent = np.flatnonzero(lines >> EPOCH_SHIFT < head.oldest_epoch)[: head.free_lines]
            for start in range(0, len(absent), step):
                if head.epoch - head.oldest_epoch < _EPOCHS - 1:
                    lines[absent[start : start + step]] = head.epoch << EPOCH_SHIFT | SECTORS
                    count = min(step, len(absent) - start)
                    self.epochs[head.epoch % _EPOCHS].lines += count
                    head.free_lines -= count
                    head.epoch += 1
