"""Ordering through GM: a read that waits for a write follows it.

In a kernel that polls, every row that writes GM leaves a token in a log. A poll gets an edge from
each logged write of the bytes that it reads. Three rules hold rows back, so that these edges are
the ones that the kernel relies on:

- A poll that would see nothing new waits for a write.
- A word changes once in an *epoch*, which ends when no core can move. So a poll sees each value of
  a counter, and follows no later write than the one that it needs.
- Nothing passes between a scalar access and its row, so what it reads matches its edges.
"""

from __future__ import annotations

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.stream import signals
from ascdsl_backends.interpreter.stream.poll_records import (
    CACHE_LINE_BYTES,
    FLUSHES_LINE,
    Change,
    LoggedWrite,
    Poller,
    Polling,
)
from ascdsl_backends.interpreter.stream.records import (
    BY_ATOMIC,
    BY_POLL,
    NO_TOKEN,
    PIPES,
    SCALAR_PIPE,
    IssuedOp,
    Row,
)
from ascdsl_backends.interpreter.stream.wiring import Order

_NONE, _USED_ATOMIC, _POLLS = int(Polling.NONE), int(Polling.USED_ATOMIC), int(Polling.POLLS)
_READS_BETWEEN_MARKS = 256
_SCALAR_TRIES, _COPY_TRIES = 1 << 12, 1 << 8
"""A loop may come back to a word with another test, so it is tried this often before we give up."""


@inlined
def concerns(op: IssuedOp) -> bool:
    """Whether it writes GM, or observes the writes of others."""
    return bool(op.dynamic_in_gm and (op.dynamic_writes or op.gm.polling >= _USED_ATOMIC))


@inlined
def _overlaps(write: LoggedWrite, low: int, high: int) -> bool:
    if high <= write.low or write.high <= low:
        return False
    into = (low - write.low) % write.pitch
    return bool(into < write.run or write.pitch - into < high - low)


@inlined
def _change_at(order: Order, address: int) -> Change:
    return order.changes[(address * 0x2545F4914F6CDD1D >> 40) & (len(order.changes) - 1)]


@inlined
def _is_retry(poller: Poller, row: Row) -> bool:
    """The latest read finds a loop over one word, and the marked one a loop over several."""
    latest = poller.op == row.op and poller.address == row.address
    return bool(latest or (poller.marked_op == row.op and poller.marked_address == row.address))


@inner
def may_pass(order: Order, row: Row, op: IssuedOp) -> bool:
    poller = order.pollers[row.core]
    if order.polls[0].accessing:
        return False
    low, high = row.address + op.dynamic_low, row.address + op.dynamic_high
    if op.gm.polling == _POLLS:
        poller.parked = not poller.woken and _is_retry(poller, row)
        if poller.parked or _awaits_a_flush(order, row.core, low, high):
            return False
    return not op.dynamic_writes or _is_its_turn(order, poller, low)


@inlined
def _awaits_a_flush(order: Order, core: int, low: int, high: int) -> bool:
    """The model stores at once, but on the chip a store stays in its core's cache."""
    if order.polls[0].cached == order.pollers[core].cached:
        return False
    for place in range(min(order.polls[0].logged[0], order.writes.shape[1])):
        write = order.writes[0, place]
        if write.cached and write.core != core and _overlaps(write, low, high):
            return True
    return False


@inlined
def _is_its_turn(order: Order, poller: Poller, address: int) -> bool:
    """Of the cores that want to change a word again, the one that has waited longest goes first."""
    epoch, change = order.polls[0].epoch, _change_at(order, address)
    if change.address != address:
        return True
    poller.wanted, poller.wanted_in = address, epoch
    if change.epoch == epoch:
        return False
    for other in order.pollers:
        waits = other.wanted == address and other.wanted_in >= epoch - 1
        if waits and other.wrote_in < poller.wrote_in:
            return False
    return True


@inner
def release(order: Order, row: Row, op: IssuedOp) -> None:
    """Gives a row that is leaving its queue its edges and its token."""
    poller = order.pollers[row.core]
    if op.gm.polling == _POLLS:
        _note_poll(poller, row, op)
    elif op.gm.polling == _NONE or op.gm.polling == _USED_ATOMIC:
        poller.op = poller.marked_op = -1
        poller.low = poller.high = poller.tries = 0
        poller.retrying = False
    row.retry = poller.retrying
    if op.gm.flushes and poller.cached:
        _flush(order, row, op)
    if concerns(op):
        if op.gm.polling >= _USED_ATOMIC:
            _observe(order, row, op)
        if op.dynamic_writes:
            _log(order, row, op)
        head, polls = order.head[0], order.polls[0]
        if head.edges > row.first_edge or (op.dynamic_writes and polls.copying):
            order.cuts[head.cuts] = head.rows
            head.cuts += 1
            polls.copying = False
        polls.accessing = op.element != 0
        polls.copying |= not (op.element or op.dynamic_writes)


@inlined
def _note_poll(poller: Poller, row: Row, op: IssuedOp) -> None:
    retry = _is_retry(poller, row)
    poller.reads += 1
    if retry or poller.marked_op < 0 or poller.reads > poller.reads_between_marks:
        doubled = 0 if retry or poller.marked_op < 0 else 2 * poller.reads_between_marks
        poller.reads, poller.reads_between_marks = 0, max(doubled, _READS_BETWEEN_MARKS)
        poller.marked_op, poller.marked_address, poller.woken = row.op, row.address, False
    poller.op, poller.address = row.op, row.address
    poller.retrying |= retry
    low, high = row.address + op.dynamic_low, row.address + op.dynamic_high
    poller.low = min(poller.low, low) if poller.high else low
    poller.high = max(poller.high, high)


@inlined
def _observe(order: Order, row: Row, op: IssuedOp) -> None:
    """Follows each pipe's latest write of these bytes. An atomic that is no poll sees atomics."""
    low, high = row.address + op.dynamic_low, row.address + op.dynamic_high
    for size in range(len(order.writes)):
        for place in range(min(order.polls[0].logged[size], order.writes.shape[1])):
            write = order.writes[size, place]
            counts = write.token != NO_TOKEN and (write.atomic or op.gm.polling == _POLLS)
            if counts and _overlaps(write, low, high):
                token = order.tokens[write.token]
                latest = order.pollers[token.core].observed
                if not latest[token.pipe] or order.tokens[latest[token.pipe] - 1].rank < token.rank:
                    latest[token.pipe] = write.token + 1
    cause = BY_POLL if op.gm.polling == _POLLS else BY_ATOMIC
    for core in range(len(order.pollers)):
        latest = order.pollers[core].observed
        for pipe in range(PIPES):
            if latest[pipe] and (core != row.core or pipe != row.pipe):
                signals.follow(order.head[0], order.edges, order.tokens, latest[pipe] - 1, cause)
            latest[pipe] = 0


@inlined
def _log(order: Order, row: Row, op: IssuedOp) -> None:
    """Small and large writes have a log each, so that data does not crowd out the signals."""
    polls, poller = order.polls[0], order.pollers[row.core]
    low, high = row.address + op.dynamic_low, row.address + op.dynamic_high
    poller.wanted, poller.wrote_in = 0, polls.epoch
    write = order.writes[0, poller.place]
    same_line = (write.low ^ low) < CACHE_LINE_BYTES
    if op.gm.cached and write.cached and write.core == row.core and same_line:
        write.low, write.high = min(write.low, low), max(write.high, high)
        return
    size = int(op.gm.run > CACHE_LINE_BYTES)
    place = polls.logged[size] & (order.writes.shape[1] - 1)
    write = order.writes[size, place]
    if polls.logged[size] >= order.writes.shape[1]:
        _forget(order, write)
    polls.logged[size] += 1
    write.low, write.high, write.run, write.pitch = low, high, op.gm.run, op.gm.pitch
    write.core, write.cached, write.atomic = row.core, op.gm.cached, op.gm.atomic
    write.token = NO_TOKEN
    if row.pipe == SCALAR_PIPE:
        poller.place = place
    if op.gm.cached:
        poller.cached += 1
        polls.cached += 1
    else:
        _sign(order, write, row)
        if row.pipe != SCALAR_PIPE:
            _announce(order, write)


@inner
def _sign(order: Order, write: LoggedWrite, row: Row) -> None:
    if row.token == NO_TOKEN:
        signals.new_token(order.head[0], order.tokens, row)
    write.token = row.token
    order.tokens[row.token].holders += 1


@inner
def _forget(order: Order, write: LoggedWrite) -> None:
    if write.token != NO_TOKEN:
        signals.let_go(order.head[0], order.tokens, write.token)
    order.pollers[write.core].cached -= write.cached
    order.polls[0].cached -= write.cached
    write.token, write.cached = NO_TOKEN, False


@inner
def _announce(order: Order, write: LoggedWrite) -> None:
    change = _change_at(order, write.low)
    change.address, change.epoch = write.low, order.polls[0].epoch
    order.polls[0].quiet_epochs = 0
    for poller in order.pollers:
        if _overlaps(write, poller.low, poller.high):
            poller.woken, poller.tries = True, 0


@inlined
def _flush(order: Order, row: Row, op: IssuedOp) -> None:
    for place in range(min(order.polls[0].logged[0], order.writes.shape[1])):
        write = order.writes[0, place]
        reached = op.gm.flushes != FLUSHES_LINE or 0 <= write.low ^ row.address < CACHE_LINE_BYTES
        if write.cached and write.core == row.core and reached:
            _forget(order, write)
            _sign(order, write, row)
            _announce(order, write)


@inner
def end_access(order: Order, index: int, op: IssuedOp, changed: bool) -> None:
    """No read can tell that a store left its word as it was, such as a failed try at a lock."""
    order.polls[0].accessing, order.polls[0].quiet_epochs = False, 0
    if op.dynamic_writes and not op.gm.cached:
        write = order.writes[0, order.pollers[index].place]
        if changed:
            _announce(order, write)
        else:
            _forget(order, write)


@inlined
def end_epoch(order: Order) -> bool:
    """Once no core can move. Returns whether one may now."""
    polls = order.polls[0]
    polls.epoch += 1
    polls.quiet_epochs += 1
    if polls.quiet_epochs <= 2:  # after two, no core gives way to one that has stopped asking
        return True
    tries_again = False
    for poller in order.pollers:
        if poller.parked and poller.op >= 0:
            most = _SCALAR_TRIES if order.ops[poller.op].element else _COPY_TRIES
            poller.tries += 1
            poller.woken = poller.tries <= most
            tries_again |= poller.woken
    return tries_again
