"""Counts the sets and waits of every flag, mutex and cross-core counter, and notes misuse."""

from __future__ import annotations

from ascdsl_backends.interpreter.check.loops.records import (
    CROSS_SET,
    CROSS_WAIT,
    LOCK,
    LOCKED_TWICE,
    NOT_LOCKED,
    OVERFLOW,
    SET,
    SET_TWICE,
    UNLOCK,
    AccessLog,
    CheckedOp,
    describe,
    discard,
    new_visit,
    report,
)
from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream.records import (
    COUNTER_CHANNELS,
    LOOPS_KEPT,
    PIPES,
    Edge,
    Row,
)
from ascdsl_isa.instructions.definition.sync import CROSS_CORE_COUNTER_LIMIT

REMEMBERED_WAITS = CROSS_CORE_COUNTER_LIMIT + 1


@inlined
def _may_overflow(log: AccessLog, row: Row, edges: Array[Edge], channel: int) -> bool:
    """Whether this wait's signal can arrive before the wait 15 turns back has made room for it."""
    waits = log.counted[row.core, channel - COUNTER_CHANNELS]
    waits[row.ticket % REMEMBERED_WAITS] = (row.core * PIPES + row.pipe) << 32 | row.serial + 1
    if row.ticket <= CROSS_CORE_COUNTER_LIMIT:
        return False
    wait = waits[(row.ticket - CROSS_CORE_COUNTER_LIMIT) % REMEMBERED_WAITS]
    for each in range(row.first_edge, row.first_edge + row.edges):
        if log.tokens[edges[each].token, wait >> 32] >= wait & 0xFFFFFFFF:
            return False
    return True


@inlined
def _misuse(log: AccessLog, row: Row, edges: Array[Edge], op: CheckedOp) -> int:
    tally = log.tallies[row.core, op.channel]
    if op.role == SET and row.surplus > 1:
        return SET_TWICE
    if op.role == LOCK:
        tally.locked |= 1 << row.pipe
        return LOCKED_TWICE if row.surplus < -1 else 0
    if op.role == UNLOCK:
        held = tally.locked >> row.pipe & 1
        tally.locked &= ~(1 << row.pipe)
        return 0 if held else NOT_LOCKED
    if op.role == CROSS_WAIT and _may_overflow(log, row, edges, op.channel):
        return OVERFLOW
    return 0


@inner
def count(log: AccessLog, row: Row, edges: Array[Edge], op: CheckedOp) -> None:
    head, tally = log.head[0], log.tallies[row.core, op.channel]
    kind = _misuse(log, row, edges, op)
    if kind:
        index = new_visit(head, log.visits)
        visit, other = log.visits[index], log.visits[0]
        describe(visit, row)
        describe(other, row)
        source = tally
        if kind == OVERFLOW:
            edge = edges[row.first_edge]
            source = log.tallies[edge.core, log.ops[edge.op].channel]
            other.lane = edge.core * PIPES + edge.pipe
        if source.sets:
            other.op, other.block, other.stamp = source.op, source.block, 0
            for loop in range(LOOPS_KEPT):
                other.loops[loop] = source.loops[loop]
        report(log, kind, other, visit, row.address)
        discard(head, log.visits, index)
    if op.role == SET or op.role == LOCK or op.role == CROSS_SET:
        tally.sets += 1
        tally.op, tally.block = row.op, row.block
        for loop in range(LOOPS_KEPT):
            tally.loops[loop] = row.loops[loop]
    else:
        tally.waits += 1
