"""Turns the rows of a batch into jobs, which outlive it and wait on their pipes."""

from __future__ import annotations

from ascdsl_backends.native.compiler import entry, inlined
from ascdsl_backends.native.tables import Record, Records
from ascdsl_backends.stream.records import NO_TOKEN
from ascdsl_backends.timing.records import Pipes

_NO_CORE = 1 << 14


@inlined
def _new_job(head: Record, jobs: Records) -> int:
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
def let_go(head: Record, jobs: Records, index: int) -> None:
    job = jobs[index]
    job.holders -= 1
    if job.holders == 0:
        job.node = 0
        head.live_jobs -= 1


@entry
def admit(pipes: Pipes, rows: Records, edges: Records, tokens: Records) -> None:
    """`tokens` holds the job that last carried each token."""
    head, jobs = pipes.head[0], pipes.jobs
    for position in range(len(rows)):
        row = rows[position]
        index = _new_job(head, jobs)
        job = link = jobs[index]
        job.op, job.core, job.serial, job.drains = row.op, row.core, row.serial, row.drains
        job.address, job.repeat, job.pitch = row.address, row.repeat, row.pitch
        job.time = row.scalar_work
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
                let_go(head, jobs, tokens[row.token])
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
