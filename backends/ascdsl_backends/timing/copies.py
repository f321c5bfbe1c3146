"""How long a copy to or from GM takes.

It ends when the slowest of four things allows: its core's path, its pipe's limited number of
requests in flight, L2's bandwidth and HBM's. The last two serve all cores in order of arrival, and
their latency grows with their recent load.
"""

from __future__ import annotations

import math

from ascdsl_backends.native.compiler import inlined, inner
from ascdsl_backends.native.tables import Record, Records
from ascdsl_backends.timing import l2
from ascdsl_backends.timing.records import GRAIN, LINE_BYTES, LINE_SHIFT, Shared
from ascdsl_isa.machine import Space

_GM, _L1 = int(Space.GM), int(Space.L1)
_L2, _HBM = range(2)
_LOAD_MEMORY = 8192.0
"""The cycles over which load is averaged: several copies, but far less than a kernel's phases."""


@inlined
def on_grain(cycles: float) -> float:
    return int(cycles * GRAIN + 0.5) / GRAIN


@inner
def _serve(server: Record, now: float, cycles: float) -> tuple[float, float]:
    """Queues work. Returns when it is done, and how busy the server has lately been."""
    server.load *= math.exp(min(server.measured - now, 0.0) / _LOAD_MEMORY)
    load = min(server.load, 1.0)
    server.load += cycles / _LOAD_MEMORY
    server.measured = now
    server.free = max(server.free, now) + cycles
    return server.free if cycles else now, load


@inlined
def _rivals(flights: Records, core: int, line: int, now: float) -> int:
    """The other cores that are copying from the same line on.

    A copy's end is settled when it starts, so its core's next copy pays for those that joined it.
    """
    flight = flights[core]
    joined: int = flight.joined
    flight.line, flight.until, flight.joined = line, 0.0, 0
    present = 0
    for other in range(len(flights)):
        if flights[other].line == line and flights[other].until > now:
            flights[other].joined += 1
            present += 1
    return max(present, min(joined, len(flights) - 1))


@inlined
def _count(core: Record, tally: Record, traffic: Record, stores: bool) -> None:
    hits = traffic.requests - traffic.misses
    core.l2_read_hits += 0 if stores else hits
    core.l2_read_misses += 0 if stores else traffic.misses
    core.l2_write_hits += hits if stores else 0
    core.l2_write_misses += traffic.misses if stores else 0
    core.hbm_read_bytes += traffic.fetched
    core.hbm_write_bytes += traffic.written
    tally.bursts += traffic.bursts
    tally.misaligned_bursts += traffic.misaligned
    tally.l2_hits += hits
    tally.l2_misses += traffic.misses
    tally.refetched_bytes += traffic.refetched


@inner
def transfer(
    head: Record,
    chip: Record,
    shared: Shared,
    core: Record,
    lane: Record,
    job: Record,
    cost: Record,
    tally: Record,
    now: float,
) -> tuple[float, float]:
    """Starts a copy. Returns when its pipe can start another, and when it ends."""
    l2.visit(head, chip, shared, cost, job.address)
    traffic, stores = shared.traffic[0], cost.destination == _GM
    _count(core, tally, traffic, stores)

    waste = traffic.misaligned * chip.misaligned_extra_bytes / traffic.bytes
    fetched = traffic.fetched + waste * min(traffic.fetched, traffic.bytes)
    through_l2 = traffic.bytes * (1 + waste) + fetched + traffic.written  # fills use it too
    l2_cycles = through_l2 / chip.l2_bytes_per_cycle
    hbm_cycles = fetched / chip.hbm_read_bytes_per_cycle
    hbm_cycles += traffic.written / chip.hbm_write_bytes_per_cycle
    l2_end, l2_load = _serve(shared.servers[_L2], now, l2_cycles)
    hbm_end, hbm_load = _serve(shared.servers[_HBM], now, hbm_cycles)

    hit = chip.store_latency_cycles if stores else chip.l2_latency
    hit += l2_load * l2_load * chip.l2_loaded
    miss = chip.hbm_latency + hbm_load * hbm_load * chip.hbm_loaded
    missing = traffic.misses if traffic.fetched or cost.bypass_l2 else 0
    line = (job.address + shared.walks[cost.first_walk].start) >> LINE_SHIFT
    contention = chip.same_address_cycles * _rivals(shared.flights, job.core, line, now)
    latency = hit + contention + (miss if missing else 0.0)
    mean_latency = hit + contention + miss * missing / traffic.requests

    per_request = mean_latency / chip.requests[core.unit]
    slowed = cost.cycles * traffic.misaligned_bytes / traffic.bytes
    path = cost.cycles + slowed * (1 / chip.misaligned_port_share - 1)
    sending = max(path, chip.issue_cycles, traffic.requests * chip.request_cycles)
    lane.requests_free = max(lane.requests_free, now) + traffic.requests * per_request
    alone = max(now + sending + latency, lane.requests_free)
    answered = max(alone, l2_end, hbm_end)
    end = max(on_grain(answered), lane.done)

    added = end - max(now, lane.done)
    streaming = max(sending, traffic.requests * per_request)
    fewest = traffic.bytes / LINE_BYTES + traffic.misaligned
    ideal = max(path, fewest * max(per_request, chip.request_cycles))
    tally.short_burst_cycles += on_grain(min(max(streaming - ideal, 0.0), added))
    tally.misaligned_cycles += on_grain(max(added * waste / (1 + waste), path - cost.cycles))
    tally.same_address_cycles += on_grain(added * contention / max(mean_latency, 1.0))
    tally.bandwidth_cycles += on_grain(min(answered - alone, added))

    shared.flights[job.core].until = end
    if cost.destination == _L1:
        core.l1_written_until = end
    return on_grain(max(now + sending, answered - latency)), end
