"""Each pipe's bounded queue. A row leaves it for the batch as soon as its waits are met."""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import prefetch_to_write, trailing_zeros
from ascdsl_backends.interpreter.stream import polls, signals
from ascdsl_backends.interpreter.stream.records import (
    AWAIT,
    BY_AUTO_SYNC,
    BY_BARRIER,
    GATHER,
    LOCK,
    NO_TOKEN,
    PIPES,
    ROWS_AHEAD,
    SCALAR_PIPE,
    SIGNAL,
    UNIT_FLAG,
    Core,
    Head,
    IssuedOp,
    Row,
)
from ascdsl_backends.interpreter.stream.wiring import Order

_WRITERS_OF_GM = 3
"""The most pipes of one core that a poll can follow."""


@inlined
def has_room(order: Order) -> bool:
    """Whether the batch can take one more row, however many edges it has."""
    head = order.head[0]
    edges = _WRITERS_OF_GM * len(order.cores) + PIPES
    return bool(head.rows < len(order.rows) and head.edges + edges <= len(order.edges))


@inlined
def chance(head: Head) -> int:
    """A pseudo-random number below 256 (xorshift)."""
    state = head.random
    state ^= state << np.uint64(13)
    state ^= state >> np.uint64(7)
    state ^= state << np.uint64(17)
    head.random = state
    return int(state >> np.uint64(56))


@inlined
def enqueue(order: Order, index: int, number: int) -> Row:
    """Starts the row of an operation that core `index` issues. The caller fills in the rest."""
    core, op = order.cores[index], order.ops[number]
    core.issued[op.pipe] += 1
    row: Row = order.queues[index, op.pipe, core.issued[op.pipe] & (order.queues.shape[2] - 1)]
    row.op, row.core, row.pipe, row.block = number, index, op.pipe, core.block
    row.serial, row.rank, row.scalar_work = core.serial, core.issued[op.pipe], core.scalar_work
    row.drains, row.token, row.repeat, row.pitch = op.drains, NO_TOKEN, 1, 0
    row.ticket = row.surplus = 0
    row.retry = False
    core.serial += 1
    core.scalar_work = 0
    core.holding |= 1 << op.pipe
    op.uses += 1
    if op.sync == SIGNAL or op.sync == AWAIT or op.sync == LOCK:
        channel = order.channels[index, op.channel]
        channel.signals_issued += op.sync == SIGNAL
        channel.waits_issued += op.sync != SIGNAL
        row.ticket = channel.signals_issued if op.sync == LOCK else channel.waits_issued
        row.surplus = channel.signals_issued - channel.waits_issued
    return row


@inlined
def _may_pass(order: Order, core: Core, op: IssuedOp, row: Row) -> bool:
    if row.drains & core.holding:
        return False
    if order.polls[0].active and polls.concerns(op) and not polls.may_pass(order, row, op):
        return False
    if op.sync == AWAIT or op.sync == LOCK:
        channel = order.channels[row.core, op.channel]
        # Waits on one counter from several pipes take their turns in program order.
        in_turn = op.sync == LOCK or channel.consumed + 1 == row.ticket
        return bool(channel.delivered >= row.ticket and in_turn)
    if op.sync != UNIT_FLAG:
        return True
    return signals.unit_flags_allow(order.full_blocks[core.group], order.block_words, op)


@inlined
def _release(order: Order, core: Core, op: IssuedOp, row: Row) -> None:
    head = order.head[0]
    row.first_edge = head.edges
    if row.drains:
        for pipe in range(PIPES):
            if row.drains >> pipe & 1 and core.released[pipe]:
                edge = order.edges[head.edges]
                edge.core, edge.pipe, edge.rank = row.core, pipe, core.released[pipe]
                edge.op = order.queues[row.core, pipe, edge.rank & (order.queues.shape[2] - 1)].op
                edge.token, edge.cause = NO_TOKEN, BY_BARRIER if op.drains else BY_AUTO_SYNC
                head.edges += 1
    if op.sync == SIGNAL:
        token = signals.new_token(head, order.tokens, row)
        channel = order.channels[row.core, op.channel]
        signals.deliver(head, order.nodes, order.tokens, channel, token, True)
    elif op.sync == AWAIT or op.sync == LOCK:
        signals.consume(order, order.channels[row.core, op.channel], row.ticket, op.cause)
    elif op.sync == GATHER:
        signals.gather(order, row, op)
    elif op.sync == UNIT_FLAG:
        signals.pass_unit_flags(order, row, op)
    if order.polls[0].active:
        polls.release(order, row, op)
    if op.works:
        head.worked_in = order.cores[core.group * head.cores_per_group].worked_in = head.stretch
    row.edges = head.edges - row.first_edge
    order.rows[head.rows] = row
    prefetch_to_write(order.rows, head.rows + ROWS_AHEAD)
    head.rows += 1
    core.released[row.pipe] += 1
    if core.released[row.pipe] == core.issued[row.pipe]:
        core.holding ^= 1 << row.pipe
    most = max(head.nodes + len(order.cores) ** 2, head.tokens)
    head.overflowed = most + 2 >= len(order.nodes)


@inlined
def _is_blocked(order: Order, core: Core) -> bool:
    if not core.holding:
        return False
    longest = 0
    for pipe in range(PIPES):
        longest = max(longest, core.issued[pipe] - core.released[pipe])
    return bool(core.holding >> SCALAR_PIPE & 1 or longest > order.head[0].depth)


@inner
def advance(order: Order, index: int) -> None:
    """Releases the rows of one core that can go.

    Under an arbitrary schedule a pipe may dawdle, unless the scalar unit is waiting for it.
    """
    head, core = order.head[0], order.cores[index]
    moved = True
    while moved and core.holding:
        moved, holding = False, int(core.holding)
        while holding and has_room(order) and not head.overflowed:
            pipe, holding = trailing_zeros(holding), holding & holding - 1
            slot = (core.released[pipe] + 1) & (order.queues.shape[2] - 1)
            row = order.queues[np.uint64(index), pipe, np.uint64(slot)]
            op = order.ops[np.uint32(row.op)]
            if not _may_pass(order, core, op, row):
                continue
            if head.random and pipe != SCALAR_PIPE and chance(head) > head.eagerness[pipe]:
                moved |= _is_blocked(order, core)
                continue
            _release(order, core, op, row)
            moved = True
    core.blocked = _is_blocked(order, core)


@inner
def settle(order: Order) -> None:
    """Before a batch is taken, notes which scalar units wait for a row that is yet to come."""
    for index in range(len(order.cores)):
        core = order.cores[index]
        slot = core.issued[SCALAR_PIPE] & (order.queues.shape[2] - 1)
        held = core.holding == 1 << SCALAR_PIPE
        row = order.queues[index, SCALAR_PIPE, slot]
        core.stuck = held and not _may_pass(order, core, order.ops[row.op], row)
        if core.stuck and order.ops[row.op].element:  # any other access only waits its turn
            core.stuck = order.pollers[index].parked


@inlined
def group_has_moved_on(order: Order, index: int) -> bool:
    """A core may start a block once its whole group has ended the one before: they share memory."""
    size, core = order.head[0].cores_per_group, order.cores[index]
    behind = 0
    for sibling in range(core.group * size, (core.group + 1) * size):
        behind += order.cores[sibling].block < core.block
    return behind == 0


@inner
def unblock(order: Order) -> bool:
    """After every core has had a turn in vain. Returns whether one may now move after all."""
    if not (order.polls[0].active and has_room(order)):
        return False
    waiting = False
    for index in range(len(order.cores)):
        core = order.cores[index]
        if not (core.finished or core.blocked) and group_has_moved_on(order, index):
            return False
        waiting |= core.blocked
    return waiting and polls.end_epoch(order)


@inlined
def end_block(head: Head, core: Core) -> None:
    """Moves a core on to its next block, if it has one, with its sticky state reset."""
    core.finished = core.block + head.groups >= head.blocks
    core.block += 0 if core.finished else head.groups
    core.settings = 0
    for state in range(len(core.state)):
        core.state[state] = 0
