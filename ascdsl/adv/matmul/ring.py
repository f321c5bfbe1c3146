"""Buffers that one pipe fills and another reads, in turn."""

from __future__ import annotations

from typing import Any

from ascdsl.language.core import HardEvent, set_flag, wait_flag
from ascdsl.language.scalars import Int
from ascdsl.queues.routes import reverse
from ascdsl.runtime import jit


class Ring:
    """The flags of one or two buffers, with ids from `first_id`. Nothing needs priming."""

    def __init__(self, filled: HardEvent, first_id: int = 0) -> None:
        self._filled, self._freed = filled, reverse(filled)
        self._first_id = first_id
        self.slot: Any = -1
        self._used: Any = 0

    @jit
    def acquire(self, buffers: Int = 1) -> None:
        """Moves to the next slot. The filling pipe waits until its last reader is done."""
        self.slot = (self.slot + 1) % buffers
        if self.slot < self._used:
            wait_flag(self._freed, self._first_id + self.slot)
        else:
            self._used += 1

    def hand_over(self) -> None:
        set_flag(self._filled, self._first_id + self.slot)
        wait_flag(self._filled, self._first_id + self.slot)

    def release(self) -> None:
        set_flag(self._freed, self._first_id + self.slot)

    @jit
    def close(self) -> None:
        """Waits for every slot's last reader, which leaves no flag raised."""
        for slot in range(self._used):
            wait_flag(self._freed, self._first_id + slot)
        self.slot, self._used = -1, 0
