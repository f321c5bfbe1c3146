"""The compiled loop that moves the program's records into the Stream."""

from __future__ import annotations

from typing import Annotated, Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils

from ascdsl_backends.ascendc.protocol import (
    ASKS_FOR_ROUTINE,
    ENDS_BLOCK,
    PAGE_BYTES,
    PLAIN,
    READS,
    READS_CLOCK,
    TURN,
    UNKNOWN,
    Ring,
)
from ascdsl_backends.interpreter.native import elements
from ascdsl_backends.interpreter.native.compiler import entry, inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import I8, I32, I64, INT, primitive
from ascdsl_backends.interpreter.native.references import by_reference
from ascdsl_backends.interpreter.native.tables import Array, Record, i8, i32, i64
from ascdsl_backends.interpreter.stream import admission, pipes
from ascdsl_backends.interpreter.stream.catching_up import catch_up
from ascdsl_backends.interpreter.stream.records import (
    BUFFER_SHIFT,
    DONE,
    NEEDS_CATCHING_UP,
    NOT_YET,
    Head,
)
from ascdsl_backends.interpreter.stream.wiring import Lookup, Order

NEW_FORM, NO_REPLY, UNDEFINED, ENDLESS_POLL = range(100, 104)
"""What `run_round` may return, besides the statuses of the Stream."""

REMEMBERED_READS = 256


class FormAction(Record):
    action: i8
    skipped: i8  # the words at the start of a record that its site does not take
    site: i32  # or where a routine starts


class Reader(Record):
    quota: i64
    issued: bool  # its next record has been issued, and now waits for its access or the clock
    reading_clock: bool
    seen: Annotated[Array[Array[i64]], REMEMBERED_READS, 2]  # addresses read, and what they held


class Relay(Record):
    bell: i64
    core: i64  # whose turn it is
    form: i64  # of the latest record
    moved: bool
    stale_reads: i64  # those that found nothing new, since one that did
    max_stale_reads: i64


class RingTables(NamedTuple):
    rings: Array[Ring]
    readers: Array[Reader]
    forms: Array[FormAction]
    state: Array[Relay]


@primitive(INT, INT, INT)
def _converse(builder: Any, socket: Any, command: Any) -> Any:
    """Sends a byte, and waits for one. Returns 1, 0 if the program is gone, or -1 on a signal."""
    byte = cgutils.alloca_once_value(builder, builder.trunc(command, I8))
    signature = ir.FunctionType(I64, [I32, I8.as_pointer(), I64])
    for name in ("write", "read"):
        function = cgutils.get_or_insert_function(builder.module, signature, name)
        count = builder.call(function, [builder.trunc(socket, I32), byte, I64(1)])
    return count


@entry
def run_round(feed: RingTables, order: Order, lookup: Lookup) -> int:
    """Issues until no core can go on. After any status but DONE, it resumes where it stopped."""
    return _run_round(by_reference(feed), by_reference(order), by_reference(lookup))


@inner
def _run_round(feed: RingTables, order: Order, lookup: Lookup) -> int:
    state = feed.state[0]
    while True:
        rows, starved = order.head[0].rows, False
        for index in range(state.core, len(order.cores)):
            state.core = index
            if order.cores[index].holding:
                pipes.advance(order, index)
            status = _drain(feed, order, lookup, index)
            if status != DONE and status != NOT_YET:
                return status
        state.core = 0
        for index in range(len(order.cores)):
            ring = feed.rings[index]
            starved |= ring.read == ring.written and _may_issue(feed, order, index)
        if starved:
            if _converse(state.bell, TURN) != 1:
                return NO_REPLY
        elif order.head[0].rows == rows and not pipes.unblock(order):
            if not order.head[0].awaited:
                pipes.settle(order)
                return DONE
            if not catch_up(order.head[0]):
                return NEEDS_CATCHING_UP


@inlined
def _may_issue(feed: RingTables, order: Order, index: int) -> bool:
    core, reader = order.cores[index], feed.readers[index]
    if core.finished or core.blocked or reader.reading_clock:
        return False
    may_start = (
        reader.quota > 0 and pipes.has_room(order) and pipes.group_has_moved_on(order, index)
    )
    return bool(reader.issued or may_start)


@inner
def _drain(feed: RingTables, order: Order, lookup: Lookup, index: int) -> int:
    state, ring, reader = feed.state[0], feed.rings[index], feed.readers[index]
    head, core = order.head[0], order.cores[index]
    while ring.read < ring.written and _may_issue(feed, order, index):
        words = ring.words[ring.read :]
        state.form = words[1]
        if state.form >= len(feed.forms) or feed.forms[state.form].action == UNKNOWN:
            return NEW_FORM
        form = feed.forms[state.form]
        if form.action == ASKS_FOR_ROUTINE:
            ring.answer = form.site
        elif not lookup.sites[form.site].units >> core.unit & 1:
            ring.answer = 0
        elif not reader.issued:
            given = words[2 + form.skipped :]
            status = admission.issue(order, lookup, index, form.site, given, False)
            if status != DONE:
                return status
            reader.issued, state.moved = True, True
            reader.quota -= 1
            if form.action != PLAIN:
                continue
        elif form.action == READS_CLOCK:
            reader.reading_clock = True
            continue
        elif form.action == ENDS_BLOCK:
            pipes.end_block(head, core)
        else:
            status = admission.access(order, lookup, index, words[words[0] - 1], False)
            if status == DONE and form.action == READS:
                status = _note_read(state, reader, head)
                if status == DONE and ring.wants_page and ring.read + words[0] == ring.written:
                    _copy_page(ring, order, lookup, index)
            if status != DONE:
                return status
            ring.answer = head.word
        reader.issued, state.moved = False, True
        ring.read += words[0]
    return DONE


@inlined
def _note_read(state: Relay, reader: Reader, head: Head) -> int:
    """C++ hides its loops, so a poll that never ends shows only as reads with nothing new."""
    if head.undefined:
        return UNDEFINED
    seen = reader.seen[(head.address ^ head.address >> 8) % REMEMBERED_READS]
    stale = seen[0] == head.address and seen[1] == head.word
    seen[0], seen[1] = head.address, head.word
    state.stale_reads = state.stale_reads + 1 if stale else 0
    return ENDLESS_POLL if state.stale_reads > state.max_stale_reads else DONE


@inlined
def _copy_page(ring: Ring, order: Order, lookup: Lookup, index: int) -> None:
    """Copies the defined words around the element that was just read, if they are up to date."""
    head, core = order.head[0], order.cores[index]
    if core.holding or order.polls[0].active:
        return
    op, start = order.ops[core.access_op], head.address - head.address % PAGE_BYTES
    if op.dynamic_in_gm:
        buffer = lookup.buffers[(start >> BUFFER_SHIFT) - 1]
        written = buffer.written_low < start + PAGE_BYTES and start < buffer.written_high
        if written and (head.executing or not head.computes):
            return
        position = start & ((1 << BUFFER_SHIFT) - 1)
        host, bitmap, left = buffer.host, buffer.defined, buffer.size - position
    else:
        left = lookup.sizes[op.dynamic_space] - start
        admission.prepare(head, lookup, index, op.dynamic_space, 0, start + min(left, PAGE_BYTES))
        position = lookup.offsets[index, op.dynamic_space, 0] + start
        host, bitmap = head.local, head.defined
    marks = bitmap + position // 8 if bitmap and head.checks else 0
    low = high = (head.address - start) // 8
    while high < min(left, PAGE_BYTES) // 8 and (
        not marks or elements.load(marks + high, 1) == 255
    ):
        high += 1
    while 0 < low < high and (not marks or elements.load(marks + low - 1, 1) == 255):
        low -= 1
    for word in range(low, high):
        ring.page[word] = elements.load(host + position + 8 * word, 8)
    ring.page_low, ring.page_high = start + 8 * low, start + 8 * high
