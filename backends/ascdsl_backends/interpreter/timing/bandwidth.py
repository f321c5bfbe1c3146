"""How the cores share L2 and HBM.

A *flow* is one core's loads, or its stores. A server gives each flow that has work waiting an equal
share (fair queueing), so a small copy does not wait for the whole of another core's large one.

A copy's end is settled when it starts, from the work that is waiting then. If later copies take
some of its share, its flow keeps that much work, and the flow's next copy waits for it.
"""

from __future__ import annotations

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.timing.records import Backlog, Flight, Server, Shared

L2, HBM = range(2)
_LOAD_STEP = 32.0
"""Summing the load more often than this, in cycles, would only slow the simulator."""


@inlined
def _drain(server: Server, queue: Array[Backlog], now: float) -> None:
    """Shares out the time since the last arrival. What one flow cannot use goes to the others."""
    spare, count = now - server.drained, server.flows
    if spare >= server.waiting:
        count = 0
    while count and spare > 0:
        share, spare, kept = spare / count, 0.0, 0
        for index in range(count):
            left = queue[index].cycles - share
            queue[kept].flow, queue[kept].cycles = queue[index].flow, left
            kept += left > 0
            spare += max(-left, 0.0)
        count = kept
    server.waiting = max(server.waiting - (now - server.drained), 0.0) if count else 0.0
    server.drained, server.flows = max(now, server.drained), count


@inner
def serve(shared: Shared, which: int, flow: int, cycles: float, ahead: float, now: float) -> float:
    """Queues work that would take `cycles` of the whole server. Returns when it is done.

    Up to `ahead` cycles of each other flow's work are in the server already, and go first.
    """
    if not cycles:
        return now
    server, queue = shared.servers[which], shared.backlogs[which]
    _drain(server, queue, max(now, server.drained))
    place = 0
    while place < server.flows and queue[place].flow != flow:
        place += 1
    if place == server.flows:
        queue[place].flow, queue[place].cycles = flow, 0.0
        server.flows += 1
    queue[place].cycles += cycles
    server.waiting += cycles
    most, end = max(queue[place].cycles, ahead), now
    for index in range(server.flows):
        end += min(queue[index].cycles, most)
    return end


@inlined
def loads(shared: Shared, now: float) -> tuple[float, float]:
    """The shares of L2's and HBM's bandwidth that the copies under way are using."""
    l2, hbm = shared.servers[L2], shared.servers[HBM]
    if now >= l2.load_until:
        l2.load, hbm.load, l2.load_until = 0.0, 0.0, now + _LOAD_STEP
        for index in range(len(shared.flights)):
            flight = shared.flights[index]
            if flight.until > now:
                l2.load += flight.l2_share
                hbm.load += flight.hbm_share
    return min(l2.load, 1.0), min(hbm.load, 1.0)


@inlined
def note_flight(
    flight: Flight, l2_cycles: float, hbm_cycles: float, now: float, end: float
) -> None:
    """Spreads a copy's work, and what is left of its flow's earlier work, evenly up to its end."""
    left, span = max(flight.until - now, 0.0), max(end - now, 1.0)
    flight.l2_share = (flight.l2_share * left + l2_cycles) / span
    flight.hbm_share = (flight.hbm_share * left + hbm_cycles) / span
    flight.until = end
