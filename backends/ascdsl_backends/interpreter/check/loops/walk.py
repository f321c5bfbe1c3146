"""The walk over a batch that keeps the clocks and finds races and flag misuse."""

from __future__ import annotations

from ascdsl_backends.interpreter.check.loops import (
    clocks,
    global_memory,
    on_chip,
    scalar_cache,
    tallies,
)
from ascdsl_backends.interpreter.check.loops.records import (
    CROSS_SET,
    CROSS_WAIT,
    END_BLOCK,
    FENCE,
    FLUSH_ALL,
    FLUSH_LINE,
    SET,
    WAIT,
    WORK,
    AccessLog,
    CheckedOp,
    Part,
    Visit,
    describe,
    new_visit,
)
from ascdsl_backends.interpreter.native.bound import bind
from ascdsl_backends.interpreter.native.compiler import binder, inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import prefetch_item
from ascdsl_backends.interpreter.stream.records import NO_TOKEN, PIPES, ROWS_AHEAD, SCALAR_PIPE, Row
from ascdsl_isa.machine.core import Space

_GM = int(Space.GM)


@inlined
def place(visit: Visit, row: Row, op: CheckedOp, part: Part) -> None:
    """Gives a visit the bytes that a row touches through one part."""
    address = row.address if op.scalar or part.space == _GM else row.shifts.address[part.relocation]
    reach = (row.repeat - 1) * row.pitch
    visit.low, visit.high = address + part.low + min(reach, 0), address + part.high + max(reach, 0)
    visit.count, visit.pitch = part.count, part.pitch
    if abs(row.pitch) > part.run:
        visit.count, visit.pitch = row.repeat, abs(row.pitch)


@inlined
def _make_ready(log: AccessLog, row: Row, op: CheckedOp) -> bool:
    """Does all that may need more visits than there are. It can be done again."""
    reach = (row.repeat - 1) * row.pitch
    if op.in_gm or op.role == FLUSH_LINE:
        low = row.address + op.gm_low + min(reach, 0)
        high = row.address + op.gm_high + max(reach, 0)
        if not global_memory.file_log(log, low, high, op.writes_gm):
            return False
    runs = row.repeat if abs(row.pitch) > op.gm_high else 1
    return global_memory.has_room(log, op, runs, abs(reach))


@inner
def _touch(log: AccessLog, row: Row, op: CheckedOp) -> None:
    for number in range(op.first_part, op.first_part + op.parts):
        index = new_visit(log.head[0], log.visits)
        visit, part = log.visits[index], log.parts[number]
        describe(visit, row)
        place(visit, row, op, part)
        visit.part = number
        if part.space == _GM:
            global_memory.visit_gm(log, index)
        else:
            on_chip.visit_on_chip(log, index)


@inner
def _synchronise(log: AccessLog, row: Row, op: CheckedOp, lane: int) -> None:
    head, stamp = log.head[0], row.serial + 1
    if op.role == FENCE:
        clocks.await_idle(log, lane, lane, op.bit)
    elif op.role == FLUSH_LINE:
        scalar_cache.flush_line(log, lane, stamp, row.address)
    elif op.role == FLUSH_ALL or op.role == END_BLOCK:
        scalar_cache.flush_all(log, lane, stamp)
        if op.role == END_BLOCK:
            on_chip.forget_buffers(log, log.cores[row.core])
    elif op.role == CROSS_WAIT:
        log.lanes[lane].last = stamp
    polled = row.token != NO_TOKEN and (op.writes_gm or op.role == FLUSH_ALL)
    if op.role == CROSS_SET or polled:
        for pipe in range(PIPES):
            head.needed |= log.lanes[lane].carriers[pipe]


@binder
def bind_walk(log: AccessLog, room: int) -> int:
    return bind(_walk, log, room)


@inner
def _walk(log: AccessLog, end: int) -> bool:
    """False if it ran out of room before row `end`, or has found stores to compare."""
    head, edges = log.head[0], log.edges
    while head.row < end:
        row = log.rows[head.row]
        prefetch_item(log.rows, head.row + ROWS_AHEAD)
        op, lane = log.ops[row.op], row.core * PIPES + row.pipe
        if row.token >= len(log.tokens) or not _make_ready(log, row, op):
            return False
        head.rows += 1
        clocks.follow_issue(log, row, lane)
        for each in range(row.first_edge, row.first_edge + row.edges):
            edge = edges[each]
            clocks.follow_edge(log, edge, lane, op)
            # Data can also pass from the scalar unit in a register, which leaves no trace.
            scalar = log.lanes[row.core * PIPES + SCALAR_PIPE]
            if op.role == WAIT and edge.pipe == SCALAR_PIPE and scalar.last:
                head.needed |= op.bit
        if op.observes:
            log.cores[row.core].observer = row.block + 1
        if op.parts or op.effects:
            log.lanes[lane].last = row.serial + 1
            _touch(log, row, op)
        if op.role >= SET:
            tallies.count(log, row, edges, op)
        if op.role != WORK or row.token != NO_TOKEN:
            _synchronise(log, row, op, lane)
        if row.token != NO_TOKEN:
            clocks.leave_token(log, row, lane, op)
        head.row += 1
    return head.overlaps == 0
