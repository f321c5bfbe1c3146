"""What the clock notes down for reports."""

from __future__ import annotations

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream.records import RELOCATIONS, Row, Shifts
from ascdsl_backends.interpreter.timing.records import (
    ACTIVITY_BINS,
    Cost,
    Job,
    Pipes,
    Tally,
    TimedCore,
    TimedLane,
)


@inner
def note_busy(lane: TimedLane, bins: Array[float], start: float, end: float) -> None:
    """Adds a stretch of work to a pipe. Its bins widen as the launch goes on."""
    lane.busy += end - start
    while int(end) >> lane.bin_shift >= ACTIVITY_BINS:
        for index in range(ACTIVITY_BINS):
            pair = 2 * index
            bins[index] = bins[pair] + bins[pair + 1] if pair < ACTIVITY_BINS else 0.0
        lane.bin_shift += 1
    index = int(start) >> lane.bin_shift
    while start < end:
        edge = min(float((index + 1) << lane.bin_shift), end)
        bins[index] += edge - start
        start, index = edge, index + 1


@inlined
def compare_places(one: Shifts, other: Shifts) -> int:
    """Negative if the first has the lower addresses, and 0 if they are the same."""
    for each in range(1, RELOCATIONS):
        if one.address[each] != other.address[each]:
            return one.address[each] - other.address[each]
    return 0


@inlined
def note_place(tally: Tally, row: Row) -> None:
    order = compare_places(row.shifts, tally.lowest_shifts) if tally.in_one_place else -1
    if order < 0:
        tally.in_one_place, tally.lowest_shifts = 0, row.shifts
    tally.in_one_place += row.repeat if order <= 0 else 0


@inlined
def note_work(core: TimedCore, cost: Cost) -> None:
    core.moved[cost.source, cost.destination] += cost.bytes
    core.macs += cost.macs
    core.vector_elements += cost.vector_elements
    core.ub_read_bytes += cost.ub_read_bytes
    core.ub_write_bytes += cost.ub_write_bytes


@inlined
def note_line(pipes: Pipes, job: Job, working: float, waiting: float) -> None:
    tally = pipes.line_tallies[pipes.costs[job.op].line, job.core]
    tally.count += job.repeat
    tally.working += working
    tally.waiting += waiting


@inlined
def note_span(pipes: Pipes, job: Job, waited: float, start: float, source: int) -> None:
    spans, jobs = pipes.spans, pipes.jobs
    if job.serial < len(spans):
        span = spans[job.serial, job.core]
        span.op, span.waited, span.start, span.end = job.op, waited, start, job.end
        span.source_core = jobs[source].core if source else -1
        span.source_serial = min(jobs[source].serial, len(spans))
