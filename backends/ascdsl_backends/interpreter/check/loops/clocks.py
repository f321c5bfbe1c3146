"""Vector clocks: what is sure to have finished before each row starts."""

from __future__ import annotations

from ascdsl_backends.interpreter.check.loops.records import AccessLog, CheckedOp, Lane, word
from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import copy_bytes
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream.records import (
    BY_MUTEX,
    BY_UNIT_FLAG,
    NO_TOKEN,
    PIPES,
    SCALAR_PIPE,
    Edge,
    Row,
)
from ascdsl_isa.machine.core import Pipe

_FIX_TO_M = int(Pipe.M) - int(Pipe.FIX)


@inlined
def _copy(clock: Array[int], source: Array[int]) -> None:
    copy_bytes(clock.ctypes.data, source.ctypes.data, source.size * source.itemsize)


@inner
def _learn(
    lanes: Array[Lane], clock: Array[int], lane: int, news: Array[int], by: int, bit: int
) -> None:
    """Joins `news` from lane `by` into a lane's clock, and notes which sites carried it."""
    first = lane - lane % PIPES
    if first <= by < first + PIPES:
        for pipe in range(PIPES):
            if news[first + pipe] > clock[first + pipe]:
                lanes[lane].carriers[pipe] |= lanes[by].carriers[pipe] | bit
    for each in range(len(clock)):
        clock[each] = max(clock[each], news[each])


@inner
def _include_idle(lanes: Array[Lane], clock: Array[int], lane: int) -> None:
    """Adds to a clock all the work that a lane has started."""
    clock[lane] = max(clock[lane], lanes[lane].last)
    if lanes[lane].trails:
        clock[lane + _FIX_TO_M] = max(clock[lane + _FIX_TO_M], lanes[lane].trails)


@inlined
def await_idle(log: AccessLog, lane: int, idle: int, bit: int) -> None:
    """`lane` waits for the work of the lane `idle`, which is on its core and may be itself."""
    if log.lanes[idle].last > log.clocks[lane, idle]:
        log.lanes[lane].carriers[idle % PIPES] |= bit
    _include_idle(log.lanes, log.clocks[lane], idle)


@inner
def _begin_epoch(log: AccessLog, row: Row) -> None:
    """The scalar unit is about to learn something that its held rows must not."""
    core, stamp = log.cores[row.core], row.serial + 1
    missing = stamp - core.epoch - 1 - core.seen
    if missing:
        slot = 0
        while slot < core.past_epochs and log.epochs[row.core, slot].missing:
            slot += 1
        core.past_epochs = max(core.past_epochs, slot + 1)
        epoch = log.epochs[row.core, slot]
        epoch.start, epoch.end, epoch.missing = core.epoch, stamp, missing
        clock = log.clocks[row.core * PIPES + SCALAR_PIPE]
        _copy(log.epoch_clocks[row.core, slot], clock)
    core.epoch, core.seen = stamp, 0


@inlined
def follow_issue(log: AccessLog, row: Row, lane: int) -> None:
    """A row follows what its scalar unit had done, and knew, when it issued the row."""
    core, stamp = log.cores[row.core], row.serial + 1
    scalar = row.core * PIPES + SCALAR_PIPE
    if lane == scalar and row.edges:
        _begin_epoch(log, row)
    else:
        start, known = core.epoch, log.clocks[scalar]
        if stamp > start:
            core.seen += 1
        else:
            for slot in range(core.past_epochs):
                epoch = log.epochs[row.core, slot]
                if epoch.missing and epoch.start < stamp < epoch.end:
                    epoch.missing -= 1
                    start, known = epoch.start, log.epoch_clocks[row.core, slot]
        if lane != scalar and log.lanes[lane].epoch != start:
            log.lanes[lane].epoch = start
            _learn(log.lanes, log.clocks[lane], lane, known, scalar, word(0))
    log.clocks[lane, scalar] = stamp


@inner
def follow_edge(log: AccessLog, edge: Edge, lane: int, op: CheckedOp) -> None:
    source = edge.core * PIPES + edge.pipe
    if edge.cause == BY_MUTEX and source == lane:
        return  # locking again on the same pipe orders nothing
    news = log.clocks[source] if edge.token == NO_TOKEN else log.tokens[edge.token]
    _learn(log.lanes, log.clocks[lane], lane, news, source, op.bit)
    if edge.token == NO_TOKEN:
        await_idle(log, lane, source, op.bit)
    elif edge.cause == BY_UNIT_FLAG and source == lane + _FIX_TO_M:
        mmad = log.ops[edge.op]
        if op.first_block <= mmad.first_block < mmad.end_block <= op.end_block:
            log.lanes[lane].trails = news[len(news) - 1]


@inlined
def leave_token(log: AccessLog, row: Row, lane: int, op: CheckedOp) -> None:
    """A set fires when its pipe is idle, but a unit flag flips while its row is still at work."""
    token = log.tokens[row.token]
    _copy(token, log.clocks[lane])
    token[len(token) - 1] = row.serial + 1
    if not op.unit_flag:
        _include_idle(log.lanes, token, lane)
