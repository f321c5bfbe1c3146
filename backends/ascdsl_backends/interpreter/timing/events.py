"""A binary heap of pipes, by the time of their next job. The lower pipe wins a tie."""

from __future__ import annotations

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.timing.records import ClockHead, Turn


@inlined
def _before(time: float, lane: int, event: Turn) -> bool:
    return bool(time < event.time or (time == event.time and lane < event.lane))


@inner
def push(head: ClockHead, events: Array[Turn], time: float, lane: int) -> None:
    place = head.events
    head.events += 1
    while place and _before(time, lane, events[(place - 1) >> 1]):
        events[place] = events[(place - 1) >> 1]
        place = (place - 1) >> 1
    events[place].time, events[place].lane = time, lane


@inner
def pop(head: ClockHead, events: Array[Turn]) -> int:
    earliest: int = events[0].lane
    head.events -= 1
    time, lane = events[head.events].time, events[head.events].lane
    place, child = 0, 1
    while child < head.events:
        if child + 1 < head.events:
            child += _before(events[child + 1].time, events[child + 1].lane, events[child])
        if _before(time, lane, events[child]):
            break
        events[place] = events[child]
        place, child = child, 2 * child + 1
    events[place].time, events[place].lane = time, lane
    return earliest
