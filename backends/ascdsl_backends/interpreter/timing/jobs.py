"""Jobs: the rows of a batch, kept until they have run and no other waits for them."""

from __future__ import annotations

from ascdsl_backends.interpreter.native.compiler import entry, inlined
from ascdsl_backends.interpreter.native.intrinsics import prefetch_item, prefetch_to_write
from ascdsl_backends.interpreter.native.references import by_reference
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream.records import (
    BY_ATOMIC,
    BY_CROSS_CORE_FLAG,
    BY_UNIT_FLAG,
    NO_TOKEN,
    ROWS_AHEAD,
    Edge,
    Row,
)
from ascdsl_backends.interpreter.timing.banks import Banks
from ascdsl_backends.interpreter.timing.counters import note_place
from ascdsl_backends.interpreter.timing.operands import estimated_operations
from ascdsl_backends.interpreter.timing.records import WORK, Chip, ClockHead, Job, Pipes, TimedLane
from ascdsl_backends.interpreter.timing.vector_rows import place_vector_work
from ascdsl_isa.machine.core import Pipe

_V = int(Pipe.V)
_NO_CORE = 1 << 14


@inlined
def _new_job(head: ClockHead, jobs: Array[Job]) -> int:
    """Takes the next free place, so that a core's jobs lie in order in the host's memory."""
    index: int = head.newest_job
    while index == 0 or jobs[index].holders:
        index = index + 1 if index + 1 < len(jobs) else 0
    head.newest_job = index
    head.live_jobs += 1
    job = jobs[index]
    job.next = job.source = job.more = 0
    job.holders, job.passed = 1, False
    job.wake_low, job.wake_high = _NO_CORE, 0
    return index


@inlined
def _let_go(head: ClockHead, jobs: Array[Job], index: int) -> None:
    job = jobs[index]
    job.holders -= 1
    if job.holders == 0:
        job.node = 0
        head.live_jobs -= 1


@entry
def admit(
    all_pipes: Pipes, all_banks: Banks, rows: Array[Row], edges: Array[Edge], tokens: Array[int]
) -> None:
    """`tokens` holds the job that last carried each token."""
    pipes, banks = by_reference(all_pipes), by_reference(all_banks)
    head, jobs = pipes.head[0], pipes.jobs
    head.newest_job = 0  # the places that the previous batch has freed are still in the cache
    for position in range(len(rows)):
        row = rows[position]
        prefetch_item(rows, position + ROWS_AHEAD)
        index = _new_job(head, jobs)
        prefetch_to_write(jobs, index + ROWS_AHEAD)
        job = link = jobs[index]
        job.op, job.core, job.serial, job.drains = row.op, row.core, row.serial, row.drains
        job.address, job.repeat, job.pitch = row.address, row.repeat, row.pitch
        job.time, job.cycles, job.chained = row.scalar_work, pipes.costs[row.op].cycles, False
        if len(pipes.last_calls):
            job.time = estimated_operations(pipes, row)
        note_place(pipes.tallies[row.op], row)
        if row.pipe == _V and pipes.costs[row.op].kind == WORK:
            place_vector_work(pipes, banks, row, job)
        job.retry = row.retry
        for each in range(row.first_edge, row.first_edge + row.edges):
            edge = edges[each]
            if edge.token == NO_TOKEN:
                continue  # `drains` says the same
            if link.source:
                link.more = _new_job(head, jobs)
                link = jobs[link.more]
            link.source, link.cause = tokens[edge.token], edge.cause
            source = jobs[link.source]
            source.holders += 1
            if edge.core != row.core:
                source.wake_low = min(source.wake_low, row.core)
                source.wake_high = max(source.wake_high, row.core + 1)
        if row.token != NO_TOKEN:
            if tokens[row.token]:
                _let_go(head, jobs, tokens[row.token])
            tokens[row.token] = index
            job.holders += 1

        lane = pipes.lanes[row.core, row.pipe]
        if lane.first:
            jobs[lane.last].next = index
        else:
            lane.first = index
        lane.last = index
        if not lane.unissued:
            lane.unissued, lane.next_serial = index, row.serial + 1
        pipes.cores[row.core].backlog += 1


@inlined
def sources_known(jobs: Array[Job], index: int) -> bool:
    while index and jobs[index].source:
        if not jobs[jobs[index].source].passed:
            return False
        index = jobs[index].more
    return True


@inlined
def release_time(chip: Chip, jobs: Array[Job], job: Job) -> tuple[float, int]:
    """When the jobs that it waits for let it start, and the last of them to do so."""
    time, latest, link = 0.0, 0, job
    while link.source:
        source = jobs[link.source]
        moment = source.end + chip.flag_cycles
        if link.cause == BY_UNIT_FLAG or link.cause == BY_ATOMIC:
            moment = source.time + chip.flag_cycles
        elif link.cause == BY_CROSS_CORE_FLAG:
            moment = source.end + chip.cross_core_flag_cycles
        if moment >= time:
            time, latest = moment, link.source
        link = jobs[link.more]
    return time, latest


@inlined
def retire(pipes: Pipes, lane: TimedLane, index: int) -> None:
    """Takes a job whose times are known off its pipe, and wakes the cores that wait for it."""
    head, jobs = pipes.head[0], pipes.jobs
    job = jobs[index]
    job.passed = True
    lane.first = job.next
    lane.started += 1
    for core in range(job.wake_low, job.wake_high):
        if not pipes.cores[core].queued:
            pipes.cores[core].queued = True
            pipes.queued[head.queued] = core
            head.queued += 1
    while index:
        link = jobs[index]
        if link.source:
            _let_go(head, jobs, link.source)
        _let_go(head, jobs, index)
        index = link.more
