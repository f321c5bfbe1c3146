"""The event loop.

A core runs ahead of the others as far as its own instructions decide its times. A job whose
duration depends on what else is happening waits in a heap, and starts in global time order, but
never later than a row that has not arrived yet could be issued. So the times do not depend on how
the Stream was cut into batches.
"""

from __future__ import annotations

import math

from ascdsl_backends.native.compiler import entry, inlined, inner
from ascdsl_backends.native.references import by_reference
from ascdsl_backends.native.tables import Record, Records
from ascdsl_backends.stream.records import (
    BUFFER_SHIFT,
    BY_CROSS_CORE_FLAG,
    BY_UNIT_FLAG,
    PIPES,
    SCALAR_PIPE,
)
from ascdsl_backends.timing import events, ledger
from ascdsl_backends.timing.copies import on_grain, share_l1, transfer
from ascdsl_backends.timing.critical_path import extend
from ascdsl_backends.timing.intake import let_go
from ascdsl_backends.timing.records import (
    FENCE,
    GM_ACCESS,
    GM_COPY,
    L1_READ,
    SIGNAL,
    WORK,
    Pipes,
    Shared,
)
from ascdsl_isa.machine import Pipe

_V, _MTE2, _FIX = int(Pipe.V), int(Pipe.MTE2), int(Pipe.FIX)
_BUFFER_SKEW = 97  # keeps equal offsets of different buffers apart in the scalar cache


@inlined
def _sources_known(jobs: Records, index: int) -> bool:
    while index and jobs[index].source:
        if not jobs[jobs[index].source].passed:
            return False
        index = jobs[index].more
    return True


@inlined
def _may_start(jobs: Records, lane: Record) -> bool:
    return bool(lane.started < lane.issued and not lane.scheduled) and _sources_known(
        jobs, lane.first
    )


@inlined
def _released(chip: Record, jobs: Records, job: Record) -> tuple[float, int]:
    """When the jobs that it waits for let it start, and the last of them to do so."""
    time, latest, link = 0.0, 0, job
    while link.source:
        source = jobs[link.source]
        moment = source.end + chip.flag_cycles
        if link.cause == BY_UNIT_FLAG:
            moment = source.time + chip.flag_cycles
        elif link.cause == BY_CROSS_CORE_FLAG:
            moment = source.end + chip.cross_core_flag_cycles
        if moment >= time:
            time, latest = moment, link.source
        link = jobs[link.more]
    return time, latest


@inlined
def _retire(
    head: Record, jobs: Records, cores: Records, queued: Records, lane: Record, index: int
) -> None:
    """Takes a job whose times are known off its pipe, and wakes the cores that wait for it."""
    job = jobs[index]
    job.passed = True
    lane.first = job.next
    lane.started += 1
    for core in range(job.wake_low, job.wake_high):
        if not cores[core].queued:
            cores[core].queued = True
            queued[head.queued] = core
            head.queued += 1
    while index:
        link = jobs[index]
        if link.source:
            let_go(head, jobs, link.source)
        let_go(head, jobs, index)
        index = link.more


@inner
def _depends(ops: Records, extents: Records, one: int, other: int) -> bool:
    """Whether one operation writes on-chip bytes that the other uses."""
    for a in extents[ops[one].first_extent :][: ops[one].extents]:
        for b in extents[ops[other].first_extent :][: ops[other].extents]:
            if (a.writes or b.writes) and a.space == b.space and a.low < b.high and b.low < a.high:
                return True
    return False


@inlined
def _cache_misses(chip: Record, tags: Records, job: Record) -> int:
    misses = 0
    for step in range(job.repeat):
        address = job.address + step * job.pitch
        line = address // chip.cache_line_bytes
        place = (line + (address >> BUFFER_SHIFT) * _BUFFER_SKEW) & (len(tags) - 1)
        misses += tags[place] != line
        tags[place] = line
    return misses


@inner
def _pass_on_scalar_unit(pipes: Pipes, core: int, index: int, now: float) -> bool:
    """Carries out a job of pipe S that is reached at `now`, if all that it waits for is known."""
    head, chip, jobs = pipes.head[0], pipes.chip[0], pipes.jobs
    job, scalar = jobs[index], pipes.lanes[core, SCALAR_PIPE]
    if not _sources_known(jobs, index):
        return False
    end, source = _released(chip, jobs, job)
    cause = jobs[source].node
    for pipe in range(PIPES if job.drains else 0):
        lane = pipes.lanes[core, pipe]
        if job.drains >> pipe & 1:
            if lane.started < lane.issued:
                return False
            if lane.done > end:
                end, cause = lane.done, lane.node
    cost, tally = pipes.costs[job.op], pipes.tallies[job.op]
    start, stalled = max(now, end), max(end - now, 0.0)
    cycles = job.repeat * cost.cycles
    if cost.kind == GM_ACCESS:
        cycles += _cache_misses(chip, pipes.tags[core], job) * on_grain(chip.l2_latency)
    if now > scalar.free:
        ledger.note_busy(scalar, pipes.activity[core, SCALAR_PIPE], scalar.free, now)
    if cycles:
        ledger.note_busy(scalar, pipes.activity[core, SCALAR_PIPE], start, start + cycles)
    if not stalled:
        cause = extend(head, pipes.nodes, scalar.node, job.op, now, True)
    job.time = start
    job.end = scalar.free = scalar.done = start + cycles
    job.node = scalar.node = extend(head, pipes.nodes, cause, job.op, job.end, False)
    pipes.nodes[job.node].stalled = stalled
    tally.cycles += cycles
    tally.stalled += stalled
    ledger.note_span(pipes.spans, jobs, job, start if cycles else now, source)
    return True


@inner
def _issue(pipes: Pipes, core: int) -> bool:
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
        now = scalar.free + job.time * chip.operation_cycles + pipes.costs[job.op].issue
        if pipe == SCALAR_PIPE:
            if not _pass_on_scalar_unit(pipes, core, index, now):
                return False
        else:
            if lane.issued - lane.started >= chip.depth:
                return False
            ledger.note_busy(scalar, pipes.activity[core, SCALAR_PIPE], scalar.free, now)
            slot = pipes.slots[core, pipe, (lane.issued - chip.depth) & (pipes.slots.shape[2] - 1)]
            if slot.time > now:
                now, scalar.node = slot.time, slot.node
            job.time = scalar.free = now
            job.node = scalar.node
        pipes.tallies[job.op].count += job.repeat
        lane.issued += 1
        lane.unissued = job.next
        lane.next_serial = jobs[job.next].serial + 1 if job.next else 0
        state.serial += 1
        state.backlog -= 1
        if pipe == SCALAR_PIPE:
            _retire(pipes.head[0], jobs, pipes.cores, pipes.queued, lane, index)


@inner
def _start_next(pipes: Pipes, shared: Shared, core: int, pipe: int, its_turn: bool) -> None:
    """Starts a pipe's oldest job, unless that must wait for its turn."""
    head, chip, jobs, nodes = pipes.head[0], pipes.chip[0], pipes.jobs, pipes.nodes
    lane, state = pipes.lanes[core, pipe], pipes.cores[core]
    job = jobs[lane.first]
    released, source = _released(chip, jobs, job)
    cost, tally = pipes.costs[job.op], pipes.tallies[job.op]
    ready = lane.free
    if cost.kind == FENCE or (
        pipe == _V
        and cost.kind == WORK
        and _depends(pipes.ops, pipes.extents, job.op, lane.last_op)
    ):
        ready = lane.done
    reached = max(ready, job.time)
    start = max(reached, released)
    copy_may_come_first = cost.kind == L1_READ and start >= pipes.lanes[core, _MTE2].free
    if (cost.kind == GM_COPY or copy_may_come_first) and not its_turn:
        events.push(head, pipes.events, start, core * PIPES + pipe)
        lane.scheduled = True
        return

    node, stalled = lane.node, max(start - max(reached, lane.done), 0.0)
    if released > reached:
        node = jobs[source].node
    elif job.time > (lane.done if cost.kind == SIGNAL else ready):
        node = extend(head, nodes, job.node, job.op, job.time, True)
    slot = pipes.slots[core, pipe, lane.started & (pipes.slots.shape[2] - 1)]
    slot.time, slot.node = start, node

    free = end = start
    if cost.kind >= WORK:
        if cost.kind == GM_COPY:
            free, end = transfer(pipes, shared, lane, job, start)
        else:
            free += cost.cycles + (
                share_l1(chip, state, cost, start) if cost.kind == L1_READ else 0
            )
            end = max(free + cost.latency, lane.done)
        if source:  # a unit flag: it trails the other pipe, and cannot overtake it
            end = max(end, jobs[source].end + chip.flag_cycles)
            free = max(free, jobs[source].end)
        tally.cycles += end - max(start, lane.done)
        # As in the profiler, Fixpipe counts as busy while it waits for a unit flag.
        since = max(reached if pipe == _FIX else start, lane.done)
        ledger.note_busy(lane, pipes.activity[core, pipe], since, end)
        ledger.note_work(state, cost)
        lane.last_op = job.op
    if cost.kind >= WORK or released > reached:
        node = extend(head, nodes, node, job.op, end, False)
        nodes[node].stalled = stalled
    tally.stalled += stalled
    lane.free, lane.done, lane.node = free, max(end, lane.done), node
    job.time, job.end, job.node = start, lane.done if cost.kind == SIGNAL else end, node
    shown = start if cost.kind >= WORK else job.end if cost.kind == SIGNAL else start - stalled
    ledger.note_span(pipes.spans, jobs, job, shown, source)
    _retire(head, jobs, pipes.cores, pipes.queued, lane, lane.first)


@entry
def advance(all_pipes: Pipes, all_shared: Shared, finished: Records, waiting: Records) -> None:
    """Times every job that no row still to come can affect."""
    pipes, shared = by_reference(all_pipes), by_reference(all_shared)
    head, cores, jobs = pipes.head[0], pipes.cores, pipes.jobs
    head.horizon, head.queued = math.inf, len(cores)
    for core in range(len(cores)):
        cores[core].queued, pipes.queued[core] = True, core
    while head.queued or (head.events and pipes.events[0].time < head.horizon):
        turn = SCALAR_PIPE
        if head.queued:
            head.queued -= 1
            core = pipes.queued[head.queued]
            cores[core].queued = False
        else:
            core, turn = divmod(events.pop(head, pipes.events), PIPES)
            pipes.lanes[core, turn].scheduled = False
        lanes, moved, dry = pipes.lanes[core], True, False
        while moved:
            moved, dry = False, _issue(pipes, core)
            for pipe in range(SCALAR_PIPE + 1, PIPES):
                while _may_start(jobs, lanes[pipe]):
                    _start_next(pipes, shared, core, pipe, pipe == turn)
                    moved = True
                    turn = SCALAR_PIPE if pipe == turn else turn
        if dry and not finished[core] and (cores[core].backlog or not waiting[core]):
            head.horizon = min(head.horizon, pipes.lanes[core, SCALAR_PIPE].free)
