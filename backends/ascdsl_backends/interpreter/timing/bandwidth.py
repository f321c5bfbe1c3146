"""How the cores share L2 and HBM.

A *flow* is one core's loads, or its stores. A server gives each flow that has work waiting an equal
share (fair queueing), so a small copy does not wait for the whole of another core's large one.

A copy's end is settled when it starts, from the work that is waiting then. If later copies take
some of its share, its flow keeps that much work, and the flow's next copy waits for it.
"""

from __future__ import annotations

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.timing.records import Flight, Server, Shared

L2, HBM = range(2)
_TICKS = 4096
"""Per cycle. Backlogs are whole numbers, whose sums the host can vectorise."""
_LOAD_STEP = 32.0
"""Summing the load more often than this, in cycles, would only slow the simulator."""


@inlined
def _drain(server: Server, backlogs: Array[int], now: float) -> None:
    """Shares out the time since the last arrival. What one flow cannot use goes to the others."""
    spare = int((now - server.drained) * _TICKS)
    server.drained = now
    while server.flows and spare > 0:
        share = spare if spare >= server.waiting else (spare - 1) // server.flows + 1
        flows = waiting = 0
        for flow in range(len(backlogs)):
            left = max(backlogs[flow] - share, 0)
            backlogs[flow] = left
            flows += left > 0
            waiting += left
        spare -= server.waiting - waiting
        server.flows, server.waiting = flows, waiting


@inner
def serve(shared: Shared, which: int, flow: int, cycles: float, ahead: float, now: float) -> float:
    """Queues work that would take `cycles` of the whole server. Returns when it is done.

    Up to `ahead` cycles of each other flow's work are in the server already, and go first.
    """
    if not cycles:
        return now
    server, backlogs, work = shared.servers[which], shared.backlogs[which], int(cycles * _TICKS) + 1
    _drain(server, backlogs, max(now, server.drained))
    server.flows += backlogs[flow] == 0
    server.waiting += work
    backlogs[flow] += work
    most, wait = max(backlogs[flow], int(ahead * _TICKS)), 0
    for other in range(len(backlogs)):
        wait += min(backlogs[other], most)
    return now + wait / _TICKS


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
