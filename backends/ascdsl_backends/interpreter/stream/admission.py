"""The one way into the Stream: a site and its words become a checked row."""

from __future__ import annotations

from ascdsl_backends.interpreter.native import elements
from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import fill_bytes
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream import atomics, implied, keys, pipes, polls, relocation
from ascdsl_backends.interpreter.stream.catching_up import is_early
from ascdsl_backends.interpreter.stream.records import (
    BUFFER_SHIFT,
    DONE,
    LOOPS_KEPT,
    MISALIGNED,
    NEEDS_COPY,
    NEEDS_EXECUTION,
    NEEDS_NUMERICS,
    NEEDS_ROOM,
    NEW_OPERATION,
    NOT_YET,
    OUT_OF_BOUNDS,
    PIPES,
    POISON,
    READ_ONLY,
    RELOCATIONS,
    SCALAR_PIPE,
    STATES,
    Core,
    Head,
    IssuedOp,
)
from ascdsl_backends.interpreter.stream.wiring import Lookup, Order
from ascdsl_isa.machine.core import Space, Unit

_UB, _SPR, _AIV = int(Space.UB), int(Space.SPR), int(Unit.AIV)


@inlined
def _buffer_of(address: int) -> int:
    return ((address + (1 << (BUFFER_SHIFT - 1))) >> BUFFER_SHIFT) - 1


@inlined
def _check_dynamic(head: Head, lookup: Lookup, op: IssuedOp) -> int:
    low, high = head.address + op.dynamic_low, head.address + op.dynamic_high
    if head.size != -1 and max(head.base - low, high - head.base - head.size) > op.slack:
        return OUT_OF_BOUNDS
    start, size = 0, lookup.sizes[op.dynamic_space]
    if op.dynamic_in_gm:
        buffer = _buffer_of(head.base)
        if not 0 <= buffer < len(lookup.buffers):
            return OUT_OF_BOUNDS
        start, size = (buffer + 1) << BUFFER_SHIFT, lookup.buffers[buffer].size
        size += min(op.slack, lookup.buffers[buffer].spare)
        if op.dynamic_writes and not lookup.buffers[buffer].writable:
            return READ_ONLY
        lookup.buffers[buffer].reach = max(lookup.buffers[buffer].reach, high - start)
    if low < start or high > start + size or high < low:
        return OUT_OF_BOUNDS
    return MISALIGNED if head.address & (op.dynamic_alignment - 1) else DONE


@inlined
def prepare(head: Head, lookup: Lookup, index: int, space: int, side: int, high: int) -> None:
    """Poisons on-chip memory only as far as it is used, which keeps a small launch quick."""
    start = lookup.offsets[index, space, side]
    mark = start >> 9
    if high > lookup.poisoned[mark]:
        done = lookup.poisoned[mark]
        fill_bytes(head.local + start + done, POISON, high - done)
        lookup.poisoned[mark] = high


@inlined
def _block_bits(lookup: Lookup, space: int, low: int, high: int) -> tuple[int, int]:
    """The first and last bit of `activity` for these bytes. SPR comes after UB."""
    shift = lookup.sizes[_UB] if space == _SPR else 0
    top = 64 * lookup.activity.shape[3] - 1
    return max(shift + low, 0) >> 5, min((shift + high - 1) >> 5, top)


@inlined
def _word_mask(word: int, first: int, last: int) -> int:
    low = -1 << (first & 63) if word == first >> 6 else -1
    return low & ~(-2 << (last & 63)) if word == last >> 6 else low


@inlined
def _note_work(order: Order, lookup: Lookup, index: int, op: IssuedOp) -> None:
    """Notes what a pipe is going to touch, for the scalar accesses that come after it."""
    head, core = order.head[0], order.cores[index]
    for each in range(op.first_extent, op.first_extent + op.extents):
        extent = lookup.extents[each]
        shift = head.shifts.address[extent.relocation]
        if head.computes:
            prepare(head, lookup, index, extent.space, extent.sub_block, extent.high + shift)
        if extent.space >= _UB:
            order.cores[core.group * head.cores_per_group].piped_ub |= extent.writes
            if head.auto_sync and core.unit == _AIV and op.pipe != SCALAR_PIPE:
                first, last = _block_bits(
                    lookup, extent.space, extent.low + shift, extent.high + shift
                )
                for word in range(first >> 6, (last >> 6) + 1):
                    mask = _word_mask(word, first, last)
                    lookup.activity[index, op.pipe, int(extent.writes), word] |= mask
    if op.dynamic_in_gm:
        number = _buffer_of(head.base)
        buffer = lookup.buffers[number]
        low, high = head.address + op.dynamic_low, head.address + op.dynamic_high
        buffer.touched_low = min(buffer.touched_low, low) if buffer.touched_high else low
        buffer.touched_high = max(buffer.touched_high, high)
        if op.dynamic_writes:
            buffer.written_low = min(buffer.written_low, low) if buffer.written_high else low
            buffer.written_high = max(buffer.written_high, high)
            core.buffers_written[op.pipe] |= 1 << (number & 63)


@inner
def _auto_sync(head: Head, lookup: Lookup, core: Core, index: int, op: IssuedOp) -> int:
    """The pipes that the vendor's compiler would make this scalar access wait for.

    Like that compiler, it sees whole tensors.
    """
    end = lookup.sizes[op.dynamic_space] if head.size == -1 else head.base + head.size
    first, last = _block_bits(lookup, op.dynamic_space, head.base, end)
    drains = 0
    for pipe in range(PIPES):
        touched = 0
        if op.dynamic_in_gm:
            touched = core.buffers_written[pipe] >> (_buffer_of(head.base) & 63) & 1
        else:
            for word in range(first >> 6, (last >> 6) + 1):
                reads = lookup.activity[index, pipe, 0, word] if op.dynamic_writes else 0
                writes = lookup.activity[index, pipe, 1, word]
                touched |= (reads | writes) & _word_mask(word, first, last)
        drains |= (touched != 0) << pipe
    return drains


@inner
def _forget_work(
    activity: Array[Array[Array[Array[int]]]], core: Core, index: int, drains: int
) -> None:
    for pipe in range(PIPES):
        if drains >> pipe & 1 and core.issued[pipe]:
            core.buffers_written[pipe] = 0
            for word in range(activity.shape[3]):
                activity[index, pipe, 0, word] = activity[index, pipe, 1, word] = 0


@inlined
def _needs_a_row(order: Order, op: IssuedOp) -> bool:
    return bool(
        op.gm.update or len(order.accesses) or (order.polls[0].active and polls.concerns(op))
    )


@inlined
def _extend_run(order: Order, lookup: Lookup, index: int, number: int) -> bool:
    """Folds a scalar access into an earlier row of the same loop, if it continues its stride."""
    head, core = order.head[0], order.cores[index]
    position = lookup.runs[index, number & (lookup.runs.shape[1] - 1)]
    if not head.caught_up <= position < head.rows:
        return False
    row = order.rows[position]
    if row.op != number or row.core != index or row.serial < core.last_piped:
        return False
    step = head.address - row.address
    if row.repeat == 1 and abs(step) < 1 << 20:
        row.pitch = step
    if step != row.repeat * row.pitch or row.repeat == 1 << 30:
        return False
    row.repeat += 1
    row.scalar_work += core.scalar_work
    core.scalar_work = 0
    return True


@inlined
def issue(
    order: Order, lookup: Lookup, index: int, site: int, words: Array[int], taint: bool
) -> int:
    """Issues one instruction on a core that is not blocked. Anything but DONE changes nothing.

    After a scalar access, the producer calls `access` once the core is no longer blocked.
    """
    head, core, layout = order.head[0], order.cores[index], lookup.sites[site]
    if head.placements + RELOCATIONS >= len(lookup.placements):
        return NEEDS_ROOM
    number = -1
    while number < 0:
        number = relocation.find(order, lookup, core, site, words)
        if number < 0 and not keys.provide(order, lookup, layout):
            return NEW_OPERATION
    op, first = order.ops[number], layout.keys + layout.places
    head.op, head.address = number, 0
    if layout.dynamic:
        head.base, head.size = words[first], words[first + 1]
        head.address = head.base + words[first + 2]
        status = _check_dynamic(head, lookup, op) if op.dynamic_alignment else DONE
        if status != DONE:
            return status

    if layout.places:
        relocation.note_placements(order, lookup, number, words)
    drains = op.drains
    if op.element:
        core.access_op, core.access_address, core.access_after = number, head.address, 0
        core.access_base = head.base
        if not _needs_a_row(order, op) and _extend_run(order, lookup, index, number):
            return DONE
        if op.auto_synced and head.auto_sync and core.unit == _AIV:
            drains = _auto_sync(head, lookup, core, index, op)
        lookup.runs[index, number & (lookup.runs.shape[1] - 1)] = head.rows
    else:
        _note_work(order, lookup, index, op)
    if not op.element or drains:
        core.last_piped = core.serial + (not op.element)
    if drains and head.auto_sync:
        _forget_work(lookup.activity, core, index, drains)

    outermost = max(layout.depth - LOOPS_KEPT, 0)
    if op.implied_before:
        implied.enqueue(order, index, op.first_implied, op.implied_before, outermost)
    row = pipes.enqueue(order, index, number)
    row.address, row.drains, row.tainted = head.address, drains, taint
    row.shifts = head.shifts
    for value in range(layout.values):
        row.values[value] = words[first + 3 * layout.dynamic + value]
    for loop in range(LOOPS_KEPT):
        row.loops[loop] = core.loops[outermost + loop]
    if op.implied_after:
        after = op.first_implied + op.implied_before
        implied.enqueue(order, index, after, op.implied_after, outermost)
    op.inherited |= op.relied_on & ~core.settings
    if op.changed:
        core.settings |= op.changed
        word = op.first_state
        for state in range(STATES):
            if op.changed >> state & 1:
                core.state[state], word = lookup.keys[word], word + 1
    pipes.advance(order, index)
    return DONE


@inlined
def access(order: Order, lookup: Lookup, index: int, word: int, taint: bool) -> int:
    """Carries out a core's latest scalar access, once execution has caught up with it.

    A write stores `word`. A read leaves its result in the head's `word` and `undefined`.
    """
    head, core = order.head[0], order.cores[index]
    op, address = order.ops[core.access_op], core.access_address
    head.address, head.undefined = address, False
    if op.dynamic_in_gm:
        buffer = lookup.buffers[_buffer_of(address)]
        computed = buffer.written_low < address + op.dynamic_high and address < buffer.written_high
        if computed and op.dynamic_reads and not head.computes:
            return NEEDS_NUMERICS
        if op.dynamic_writes and buffer.borrowed:
            return NEEDS_COPY
        touched = buffer.touched_low < address + op.dynamic_high and address < buffer.touched_high
        if head.executing and op.dynamic_writes and buffer.defined:
            return NEEDS_EXECUTION  # the checker may be changing the bits beside ours
        if touched if op.dynamic_writes else computed:
            if head.executing:
                return NEEDS_EXECUTION
            if is_early(head, core, head.worked_in):
                return NOT_YET
        position = address & ((1 << BUFFER_SHIFT) - 1)
        host, bitmap = buffer.host + position, buffer.defined
    else:
        first = order.cores[core.group * head.cores_per_group]
        if first.piped_ub and op.dynamic_reads and not head.computes:
            return NEEDS_NUMERICS
        if head.executing:
            return NEEDS_EXECUTION
        if is_early(head, core, first.worked_in):
            return NOT_YET
        prepare(head, lookup, index, op.dynamic_space, 0, address + op.dynamic_high)
        position = lookup.offsets[index, op.dynamic_space, 0] + address
        host, bitmap = head.local + position, head.defined
    if bitmap:
        bits = ((1 << op.dynamic_high) - 1) << (position & 7)
        marks = elements.load(bitmap + (position >> 3), 1)
        if op.dynamic_writes:
            held = marks & ~bits if taint else marks | bits
            elements.store(bitmap + (position >> 3), 1, held)
        head.undefined = head.checks and marks & bits != bits
    before = after = elements.load(host, op.dynamic_high)
    if op.dynamic_reads:
        head.word = elements.decode(before, op.element)
    if op.gm.update:
        slot = core.issued[SCALAR_PIPE] & (order.queues.shape[2] - 1)
        values = order.queues[index, SCALAR_PIPE, slot].values
        word = atomics.updated(op.gm.update, op.element, head.word, values[0], values[1])
    if op.dynamic_writes:
        after = elements.encode(word, op.element)
        elements.store(host, op.dynamic_high, after)
    if head.accesses < len(order.accesses):
        logged = order.accesses[head.accesses]
        logged.core, logged.base = index, core.access_base
        logged.before, logged.after = before, after
        head.accesses += 1
    if order.polls[0].active and polls.concerns(op):
        polls.end_access(order, index, op, after != before)
    return DONE
