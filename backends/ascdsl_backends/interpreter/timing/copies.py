"""How long a copy to or from GM takes.

It ends when the slowest of four things allows: its core's path, its pipe's limited number of
requests in flight, L2's bandwidth and HBM's. All cores share the last two, whose latency grows with
their load.
"""

from __future__ import annotations

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.timing import bandwidth, l2
from ascdsl_backends.interpreter.timing.records import (
    GRAIN,
    LINE_BYTES,
    LINE_SHIFT,
    Chip,
    Cost,
    Flight,
    Job,
    Pipes,
    Shared,
    Tally,
    TimedCore,
    TimedLane,
    Traffic,
)
from ascdsl_isa.machine.core import Space

_GM, _L1 = int(Space.GM), int(Space.L1)


@inlined
def on_grain(cycles: float) -> float:
    return int(cycles * GRAIN + 0.5) / GRAIN


@inlined
def share_l1(chip: Chip, core: TimedCore, cost: Cost, now: float) -> float:
    """Starts a read of L1, whose port a copy from GM may be using. Returns the read's delay."""
    overlap = min(max(core.l1_written_until - now, 0.0), cost.cycles)
    core.l1_owed += overlap * chip.l1_write_delay
    return on_grain(overlap * chip.l1_read_delay)


@inlined
def _rivals(flights: Array[Flight], flow: int, line: int, now: float) -> int:
    """The other cores that are copying in the same direction, from the same line on.

    A copy's end is settled when it starts, so its core's next copy pays for those that joined it.
    """
    flight, cores = flights[flow], len(flights) // 2
    joined: int = flight.joined
    flight.line, flight.joined = line, 0
    first, present = flow // cores * cores, 0
    for other in range(first, first + cores):
        if flights[other].line == line and flights[other].until > now and other != flow:
            flights[other].joined += 1
            present += 1
    return max(present, min(joined, cores - 1))


@inlined
def _count(core: TimedCore, tally: Tally, traffic: Traffic, stores: bool) -> None:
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


@inlined
def _demand(chip: Chip, traffic: Traffic, waste: float) -> tuple[float, float]:
    """The cycles that the copy would take of L2 and of HBM, if it had them to itself."""
    fetched = traffic.fetched + waste * min(traffic.fetched, traffic.bytes)
    through_l2 = traffic.bytes * (1 + waste) + fetched + traffic.written
    reading = fetched / chip.hbm_read_bytes_per_cycle
    writing = traffic.written / chip.hbm_write_bytes_per_cycle
    return through_l2 / chip.l2_bytes_per_cycle, reading + writing


@inlined
def _path_cycles(chip: Chip, core: TimedCore, cost: Cost, traffic: Traffic) -> tuple[float, float]:
    """The time on the core's own path, and the part of it that misalignment causes."""
    misaligned = cost.cycles * traffic.misaligned_bytes / traffic.bytes
    slower = misaligned * (1 / chip.misaligned_port_share - 1)
    owed = core.l1_owed if cost.destination == _L1 else 0.0
    core.l1_owed -= owed
    return cost.cycles + slower + owed, slower


@inlined
def _sent(chip: Chip, now: float, pace: tuple[float, float], path: float, requests: int) -> float:
    """When a copy's last request leaves.

    `pace` is the limit that the requests in flight set: a time, and what each request adds to it.
    """
    sending = max(path, chip.issue_cycles, requests * chip.request_cycles)
    return max(now + sending, pace[0] + requests * pace[1])


@inner
def transfer(
    pipes: Pipes, shared: Shared, lane: TimedLane, job: Job, now: float
) -> tuple[float, float]:
    """Starts a copy. Returns when its pipe can start another, and when it ends."""
    chip, core, cost = pipes.chip[0], pipes.cores[job.core], pipes.costs[job.op]
    traffic, tally, stores = shared.traffic[0], pipes.tallies[job.op], cost.destination == _GM
    l2.visit(chip, shared, cost, job.address)
    _count(core, tally, traffic, stores)
    waste = traffic.misaligned * chip.misaligned_extra_bytes / traffic.bytes
    flow = job.core + stores * len(pipes.cores)
    l2_cycles, hbm_cycles = _demand(chip, traffic, waste)
    l2_load, hbm_load = bandwidth.loads(shared, now)
    lag = 0.0 if traffic.waits_for_hbm else chip.write_back_lag  # those need only be under way
    in_flight = min(chip.requests[0], chip.requests[1]) * LINE_BYTES  # misses pile up at HBM
    ahead = in_flight / chip.hbm_read_bytes_per_cycle
    served = max(
        bandwidth.serve(shared, bandwidth.L2, flow, l2_cycles, 0.0, now),
        bandwidth.serve(shared, bandwidth.HBM, flow, hbm_cycles, ahead, now) - lag,
    )

    line = (job.address + shared.walks[cost.first_walk].start) >> LINE_SHIFT
    contention = chip.same_address_cycles * _rivals(shared.flights, flow, line, now)
    idle = cost.latency + (chip.store_latency_cycles if stores else chip.l2_latency)
    hit = idle + l2_load**2 * chip.l2_loaded + contention
    miss = chip.hbm_latency + hbm_load**2 * chip.hbm_loaded if traffic.waits_for_hbm else 0.0
    mean_latency = hit + miss * traffic.misses / traffic.requests
    per_request = mean_latency / chip.requests[core.unit]

    path, slower = _path_cycles(chip, core, cost, traffic)
    pace = max(lane.requests_free, now) - hit - miss, per_request
    sent = _sent(chip, now, pace, path, traffic.requests)
    lane.requests_free = max(lane.requests_free, now) + traffic.requests * per_request
    alone = sent + hit + miss
    answered = max(alone, served + idle + traffic.waits_for_hbm * chip.hbm_latency)
    end = max(on_grain(answered), lane.done)

    added = end - max(now, lane.done)
    fewest = traffic.bytes / LINE_BYTES + traffic.misaligned
    long_bursts = max(now + path, pace[0] + fewest * per_request)
    aligned = _sent(chip, now, pace, path - slower, traffic.requests - traffic.misaligned)
    wasted = added * waste / (1 + waste) * max(l2_load, hbm_load)
    tally.short_burst_cycles += on_grain(min(max(sent - long_bursts, 0.0), added))
    tally.misaligned_cycles += on_grain(max(wasted, sent - aligned))
    tally.same_address_cycles += on_grain(added * contention / max(mean_latency, 1.0))
    tally.bandwidth_cycles += on_grain(min(answered - alone, added))

    bandwidth.note_flight(shared.flights[flow], l2_cycles, hbm_cycles, now, end)
    if cost.destination == _L1:
        core.l1_written_until = end
    return on_grain(max(sent, served - chip.l2_latency)), end
