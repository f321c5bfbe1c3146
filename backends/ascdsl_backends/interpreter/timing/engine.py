"""The event loop.

A core runs ahead of the others as far as its own instructions decide its times. A job whose
duration depends on what else is happening waits in a heap, and starts in global time order, but
never later than a row that has not arrived yet could be issued. So the times do not depend on how
the Stream was cut into batches.
"""

from __future__ import annotations

import math

from ascdsl_backends.interpreter.native.compiler import entry, inlined, inner
from ascdsl_backends.interpreter.native.references import by_reference
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream.records import PIPES, SCALAR_PIPE
from ascdsl_backends.interpreter.timing import counters, events
from ascdsl_backends.interpreter.timing.copies import share_l1, transfer
from ascdsl_backends.interpreter.timing.critical_path import extend
from ascdsl_backends.interpreter.timing.jobs import release_time, retire, sources_known
from ascdsl_backends.interpreter.timing.records import (
    FENCE,
    GM_COPY,
    L1_READ,
    SIGNAL,
    WORK,
    Job,
    Pipes,
    Shared,
    TimedLane,
)
from ascdsl_backends.interpreter.timing.scalar_unit import issue
from ascdsl_isa.machine.core import Pipe

_MTE2, _FIX = int(Pipe.MTE2), int(Pipe.FIX)


@inlined
def _work(
    pipes: Pipes, shared: Shared, pipe: int, job: Job, stalled: float, start: float
) -> tuple[float, float]:
    """Runs a job that keeps its pipe busy. Returns how long Fixpipe was held back, and the end."""
    chip, core, lane = pipes.chip[0], pipes.cores[job.core], pipes.lanes[job.core, pipe]
    cost = pipes.costs[job.op]
    if cost.kind == GM_COPY:
        free, end = transfer(pipes, shared, lane, job, start)
    else:
        delay = share_l1(chip, core, cost, start) if cost.kind == L1_READ else 0.0
        free = start + job.cycles + delay
        end = max(free + cost.latency, lane.done)
    own_end = end
    if job.source:  # a unit flag: it trails the other pipe, and cannot overtake it
        free = max(free, pipes.jobs[job.source].end)
        end = max(end, pipes.jobs[job.source].end + chip.flag_cycles)
    since, held = max(start, lane.done), 0.0
    pipes.tallies[job.op].cycles += end - since
    if pipe == _FIX:  # the profiler counts it as busy while it waits for a unit flag
        held = end - own_end
        lane.busy += stalled + held
        core.fixpipe_waiting += stalled + held
    counters.note_busy(lane, pipes.activity[job.core, pipe], since + held, end)
    counters.note_line(pipes, job, end - since - held, stalled + held)
    counters.note_work(core, cost)
    lane.free = free
    return held, end


@inner
def _start_next(pipes: Pipes, shared: Shared, core: int, pipe: int, its_turn: bool) -> None:
    """Starts a pipe's oldest job, unless that must wait for its turn."""
    head, jobs, nodes, lane = pipes.head[0], pipes.jobs, pipes.nodes, pipes.lanes[core, pipe]
    job = jobs[lane.first]
    kind = pipes.costs[job.op].kind
    follows_all = job.chained or kind in (FENCE, SIGNAL)
    ready, node = (lane.done, lane.done_node) if follows_all else (lane.free, lane.node)
    reached = max(ready, job.time)
    released, source = release_time(pipes.chip[0], jobs, job)
    start = max(reached, released)
    copy_may_come_first = kind == L1_READ and start >= pipes.lanes[core, _MTE2].free
    if (kind == GM_COPY or copy_may_come_first) and not its_turn:
        events.push(head, pipes.events, start, core * PIPES + pipe)
        lane.scheduled = True
        return

    if job.retry and kind >= WORK and released <= reached:
        kind = FENCE
    stalled = max(start - max(reached, lane.done), 0.0)
    if released > reached:
        node = jobs[source].node
    elif job.time > ready:
        node = extend(head, nodes, job.node, job.op, job.time, True)
    slot = pipes.slots[core, pipe, lane.started & (pipes.slots.shape[2] - 1)]
    holds_pipe = kind != SIGNAL or job.time > ready  # a set lets later jobs pass while it waits
    slot.time, slot.node = (start, node) if holds_pipe else (max(lane.free, job.time), lane.node)

    if kind >= WORK:
        held, end = _work(pipes, shared, pipe, job, stalled, start)
        waited, shown = stalled + held, max(start, lane.done) + held if held else start
    else:
        waited, shown, end, lane.free = 0.0, start - stalled, start, slot.time
        counters.note_line(pipes, job, 0.0, stalled)
    if kind >= WORK or released > reached:
        node = extend(head, nodes, node, job.op, end, False)
        nodes[node].stalled = stalled
    pipes.tallies[job.op].stalled += stalled
    if holds_pipe:
        lane.node = node
    if end > lane.done:
        lane.done, lane.done_node = end, node
    job.time, job.end, job.node = start, end, node
    counters.note_span(pipes, job, waited, shown, source)
    retire(pipes, lane, lane.first)


@inlined
def _may_start(jobs: Array[Job], lane: TimedLane) -> bool:
    return bool(lane.started < lane.issued and not lane.scheduled) and sources_known(
        jobs, lane.first
    )


@entry
def advance(
    all_pipes: Pipes, all_shared: Shared, finished: Array[bool], waiting: Array[bool]
) -> None:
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
            moved, dry = False, issue(pipes, core)
            for pipe in range(SCALAR_PIPE + 1, PIPES):
                while _may_start(jobs, lanes[pipe]):
                    _start_next(pipes, shared, core, pipe, pipe == turn)
                    moved = True
                    turn = SCALAR_PIPE if pipe == turn else turn
        if dry and not finished[core] and (cores[core].backlog or not waiting[core]):
            head.horizon = min(head.horizon, pipes.lanes[core, SCALAR_PIPE].free)
