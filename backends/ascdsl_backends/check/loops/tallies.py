"""Counts the sets and waits of every flag, mutex and cross-core counter, and notes misuse."""

from __future__ import annotations

from ascdsl_backends.check.loops.ledger import (
    CROSS_SET,
    CROSS_WAIT,
    LOCK,
    LOCKED_TWICE,
    NOT_LOCKED,
    OVERFLOW,
    SET,
    SET_TWICE,
    UNLOCK,
    Ledger,
    describe,
    discard,
    new_visit,
    report,
)
from ascdsl_backends.native.compiler import inlined, inner
from ascdsl_backends.native.tables import Record, Records
from ascdsl_backends.stream.records import COUNTER_CHANNELS, LOOPS_KEPT, PIPES
from ascdsl_isa.sync import CROSS_CORE_COUNTER_LIMIT

REMEMBERED_WAITS = CROSS_CORE_COUNTER_LIMIT + 1


@inlined
def _may_overflow(ledger: Ledger, row: Record, edges: Records, channel: int) -> bool:
    """Whether this wait's signal can arrive before the wait 15 turns back has made room for it."""
    waits = ledger.counted[row.core, channel - COUNTER_CHANNELS]
    waits[row.ticket % REMEMBERED_WAITS] = (row.core * PIPES + row.pipe) << 32 | row.serial + 1
    if row.ticket <= CROSS_CORE_COUNTER_LIMIT:
        return False
    wait = waits[(row.ticket - CROSS_CORE_COUNTER_LIMIT) % REMEMBERED_WAITS]
    for each in range(row.first_edge, row.first_edge + row.edges):
        if ledger.tokens[edges[each].token, wait >> 32] >= wait & 0xFFFFFFFF:
            return False
    return True


@inlined
def _misuse(ledger: Ledger, row: Record, edges: Records, op: Record) -> int:
    tally = ledger.tallies[row.core, op.channel]
    if op.role == SET and row.surplus > 1:
        return SET_TWICE
    if op.role == LOCK:
        tally.locked |= 1 << row.pipe
        return LOCKED_TWICE if row.surplus < -1 else 0
    if op.role == UNLOCK:
        held = tally.locked >> row.pipe & 1
        tally.locked &= ~(1 << row.pipe)
        return 0 if held else NOT_LOCKED
    if op.role == CROSS_WAIT and _may_overflow(ledger, row, edges, op.channel):
        return OVERFLOW
    return 0


@inner
def count(ledger: Ledger, row: Record, edges: Records, op: Record) -> None:
    head, tally = ledger.head[0], ledger.tallies[row.core, op.channel]
    kind = _misuse(ledger, row, edges, op)
    if kind:
        index = new_visit(head, ledger.visits)
        visit, other = ledger.visits[index], ledger.visits[0]
        describe(visit, row)
        describe(other, row)
        source = tally
        if kind == OVERFLOW:
            edge = edges[row.first_edge]
            source = ledger.tallies[edge.core, ledger.ops[edge.op].channel]
            other.lane = edge.core * PIPES + edge.pipe
        if source.sets:
            other.op, other.block, other.stamp = source.op, source.block, 0
            for loop in range(LOOPS_KEPT):
                other.loops[loop] = source.loops[loop]
        report(ledger, kind, other, visit, row.address)
        discard(head, ledger.visits, index)
    if op.role == SET or op.role == LOCK or op.role == CROSS_SET:
        tally.sets += 1
        tally.op, tally.block = row.op, row.block
        for loop in range(LOOPS_KEPT):
            tally.loops[loop] = row.loops[loop]
    else:
        tally.waits += 1
