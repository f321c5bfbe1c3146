"""The scalar unit: it issues a core's rows in program order, and carries out those of pipe S."""

from __future__ import annotations

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import prefetch_item
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream.records import BUFFER_SHIFT, PIPES, ROWS_AHEAD, SCALAR_PIPE
from ascdsl_backends.interpreter.timing import counters
from ascdsl_backends.interpreter.timing.copies import on_grain
from ascdsl_backends.interpreter.timing.critical_path import extend
from ascdsl_backends.interpreter.timing.jobs import release_time, retire, sources_known
from ascdsl_backends.interpreter.timing.records import GM_ACCESS, Chip, Job, Pipes

_BUFFER_SKEW = 97  # keeps equal offsets of different buffers apart in the cache
_LONGEST_CODE = 512
"""More scalar operations than this before one instruction are taken to be a loop."""


@inlined
def _cache_misses(chip: Chip, tags: Array[int], job: Job) -> int:
    misses = 0
    for step in range(job.repeat):
        address = job.address + step * job.pitch
        line = address // chip.cache_line_bytes
        place = (line + (address >> BUFFER_SHIFT) * _BUFFER_SKEW) & (len(tags) - 1)
        misses += tags[place] != line
        tags[place] = line
    return misses


@inner
def _carry_out(pipes: Pipes, core: int, index: int, now: float) -> bool:
    """Carries out a job of pipe S that is reached at `now`, if all that it waits for is known."""
    head, chip, jobs = pipes.head[0], pipes.chip[0], pipes.jobs
    job, scalar = jobs[index], pipes.lanes[core, SCALAR_PIPE]
    if not sources_known(jobs, index):
        return False
    end, source = release_time(chip, jobs, job)
    cause = jobs[source].node
    for pipe in range(PIPES if job.drains else 0):
        lane = pipes.lanes[core, pipe]
        if job.drains >> pipe & 1:
            if lane.started < lane.issued:
                return False
            if lane.done > end:
                end, cause = lane.done, lane.done_node
    cost, tally = pipes.costs[job.op], pipes.tallies[job.op]
    start, stalled = max(now, end), max(end - now, 0.0)
    cycles = job.repeat * cost.cycles
    if cost.kind == GM_ACCESS:
        misses = max(_cache_misses(chip, pipes.tags[core], job), job.source != 0)
        cycles += misses * on_grain(chip.l2_latency)
    if job.retry and not stalled:
        cycles = 0.0
    if now > scalar.free:
        counters.note_busy(scalar, pipes.activity[core, SCALAR_PIPE], scalar.free, now)
    if cycles:
        counters.note_busy(scalar, pipes.activity[core, SCALAR_PIPE], start, start + cycles)
    if not stalled:
        cause = extend(head, pipes.nodes, scalar.node, job.op, now, True)
    job.time = start
    job.end = scalar.free = scalar.done = start + cycles
    job.node = scalar.node = extend(head, pipes.nodes, cause, job.op, job.end, False)
    pipes.nodes[job.node].stalled = stalled
    tally.cycles += cycles
    tally.stalled += stalled
    counters.note_line(pipes, job, cycles, stalled)
    counters.note_span(pipes, job, stalled if cycles else 0.0, start if cycles else now, source)
    return True


@inner
def issue(pipes: Pipes, core: int) -> bool:
    """Lets a scalar unit go as far as it can. Returns whether it ran out of rows."""
    chip, jobs, state = pipes.chip[0], pipes.jobs, pipes.cores[core]
    lanes = pipes.lanes[core]
    scalar = lanes[SCALAR_PIPE]
    while True:
        pipe = 0
        while pipe < PIPES and lanes[pipe].next_serial != state.serial + 1:
            pipe += 1
        if pipe == PIPES:
            return True
        lane = lanes[pipe]
        index = lane.unissued
        job = jobs[index]
        prefetch_item(jobs, index + ROWS_AHEAD)
        cost, fetching = pipes.costs[job.op], 0.0
        code = cost.site * len(pipes.cores) + core
        if not pipes.fetched[code]:
            fetching = min(job.time // job.repeat, _LONGEST_CODE) * state.fetch_cycles
        now = scalar.free + job.time * chip.operation_cycles + cost.issue + fetching
        if job.retry:
            now = scalar.free
        if pipe == SCALAR_PIPE:
            if not _carry_out(pipes, core, index, now):
                return False
        else:
            if lane.issued - lane.started >= chip.depth:
                return False
            counters.note_busy(scalar, pipes.activity[core, SCALAR_PIPE], scalar.free, now)
            slot = pipes.slots[core, pipe, (lane.issued - chip.depth) & (pipes.slots.shape[2] - 1)]
            if slot.time > now:
                now, scalar.node = slot.time, slot.node
            job.time = scalar.free = now
            job.node = scalar.node
        if not pipes.fetched[code]:
            pipes.fetched[code] = True
            state.fetching += fetching
        pipes.tallies[job.op].count += job.repeat
        lane.issued += 1
        lane.unissued = job.next
        lane.next_serial = jobs[job.next].serial + 1 if job.next else 0
        state.serial += 1
        state.backlog -= 1
        if pipe == SCALAR_PIPE:
            retire(pipes, lane, index)
