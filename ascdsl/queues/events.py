"""The event ids of one core, and the flags that freed buffers have left set."""

from __future__ import annotations

from typing import Any

from ascdsl.language.builder import may_have, require
from ascdsl.language.core import HardEvent, set_flag, wait_flag
from ascdsl.language.core.arrays import Array
from ascdsl.language.scalars import Int, is_constant, saved
from ascdsl.queues.routes import FREEING_EVENTS
from ascdsl.runtime import jit
from ascdsl_isa.diagnostics import Kind
from ascdsl_isa.instructions.definition.sync import EVENT_IDS
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Space

_ALL_IDS = (1 << EVENT_IDS) - 1
_BEYOND_ALL_PLACES = len(Space) << 32


def place(space: Space, address: Int) -> Int:
    """One number for an address in any on-chip buffer."""
    return (space << 32) + address


def _index(event: HardEvent, event_id: Int) -> Int:
    return FREEING_EVENTS.index(event) * EVENT_IDS + event_id


class Events:
    """Each pair of pipes has eight ids. Sets of them are held as bits."""

    def __init__(self) -> None:
        self._taken: dict[HardEvent, Any] = dict.fromkeys(HardEvent, 0)
        self._fetched: dict[HardEvent, Any] = dict.fromkeys(HardEvent, 0)
        self._left_raised: dict[HardEvent, Any] = dict.fromkeys(FREEING_EVENTS, 0)
        self._guarded = Array(dtypes.int64, len(FREEING_EVENTS) * EVENT_IDS)

    def lowest_free(self, event: HardEvent) -> Any:
        taken = self._taken[event]
        require(
            taken != _ALL_IDS,
            Kind.LIMIT,
            f"all {EVENT_IDS} ids of {event.name} are in use; each freed buffer of a queue holds "
            "one, so use fewer buffers at this position, call free_all_event() on a queue that is "
            "finished, or release the ids from alloc_event_id",
        )
        bit = saved(~taken & (taken + 1), "id_bit")
        return saved((bit & 0xAA != 0) + (bit & 0xCC != 0) * 2 + (bit > 8) * 4, "event_id")

    def take(self, event: HardEvent) -> Any:
        event_id = self.lowest_free(event)
        self._taken[event] = saved(self._taken[event] | 1 << event_id, "ids_taken")
        return event_id

    def fetch(self, event: HardEvent) -> Any:
        event_id = self.lowest_free(event)
        self._fetched[event] |= 1 << event_id
        return event_id

    def was_handed_out(self, event: HardEvent, event_id: Int) -> Any:
        return (self._taken[event] | self._fetched[event]) >> event_id & 1

    def release(self, event: HardEvent, event_id: Int) -> None:
        self._taken[event] = saved(self._taken[event] & ~(1 << event_id), "ids_taken")

    def release_all(self) -> None:
        for event in HardEvent:
            self._taken[event] = 0

    def signal(self, event: HardEvent) -> Any:
        """Sets a flag, and returns the id to `wait` for."""
        event_id = self.take(event)
        set_flag(event, event_id)
        return event_id

    def wait(self, event: HardEvent, event_id: Int) -> None:
        wait_flag(event, event_id)
        self.release(event, event_id)

    def order(self, event: HardEvent) -> None:
        """Makes later work on the second pipe follow earlier work on the first."""
        event_id = self.lowest_free(event)
        set_flag(event, event_id)
        wait_flag(event, event_id)

    def guard(self, event: HardEvent, buffer: Int) -> Any:
        """Sets the flag for which the next user of the buffer at this `place` waits."""
        event_id = self.signal(event)
        self._left_raised[event] |= 1 << event_id
        self._guarded[_index(event, event_id)] = buffer
        return event_id

    @jit
    def reclaim(self, event: HardEvent, event_id: Int, low: Int, high: Int) -> None:
        """Waits for this flag if it still guards a buffer between the two places."""
        raised = self._left_raised[event] >> event_id & 1
        if raised and low <= self._guarded[_index(event, event_id)] < high:
            self.wait(event, event_id)
            self._left_raised[event] ^= 1 << event_id

    @jit
    def reclaim_all(self, low: Int = 0, high: Int = _BEYOND_ALL_PLACES) -> None:
        for event in self._maybe_raised():
            for event_id in range(EVENT_IDS):
                self.reclaim(event, event_id, low, high)

    def _maybe_raised(self) -> list[HardEvent]:
        raised = self._left_raised
        possible = (each for each in raised if not is_constant(raised[each]) or raised[each])
        return [event for event in possible if may_have(*event.pipes)]
