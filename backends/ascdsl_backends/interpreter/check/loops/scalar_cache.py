"""What the scalar units' private caches do to GM.

A line that a core holds is a visit on its cell's CACHED list. Its `pitch` has a bit for each byte
that others have written since it was loaded, and its `count` says when it was listed as dirty.
"""

from __future__ import annotations

from ascdsl_backends.interpreter.check.loops.cells import (
    WITHIN_BUFFER,
    buffer_at,
    is_ordered,
    line_at,
    page_at,
    push,
)
from ascdsl_backends.interpreter.check.loops.records import (
    CACHED,
    LINE_BYTES,
    STALE,
    WRITES,
    AccessLog,
    Visit,
    discard,
    report,
)
from ascdsl_backends.interpreter.check.loops.shapes import bit_range
from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.stream.records import BUFFER_SHIFT, PIPES


@inlined
def _bytes_in_line(visit: Visit, line: int) -> int:
    first, end = max(visit.low - line, 0), min(visit.high - line, LINE_BYTES)
    return bit_range(first, end) if first < end else 0


@inlined
def _is_own(log: AccessLog, write: Visit, cached: Visit) -> bool:
    return bool((write.lane == cached.lane) & log.ops[write.op].cached)


@inner
def _held_by(log: AccessLog, cell: int, lane: int) -> int:
    index: int = log.cells[cell, CACHED]
    while index and log.visits[index].lane != lane:
        index = log.visits[index].next
    return index


@inner
def _meet_writes(log: AccessLog, piece: Visit, cached: Visit, cell: int, stale: int) -> None:
    """Reports who wrote the `stale` bytes. With none, notes the writes that a load may miss."""
    index = log.cells[cell, WRITES]
    while index:
        other = log.visits[index]
        written = 0 if _is_own(log, other, cached) else _bytes_in_line(other, cached.low)
        if written & stale:
            report(log, STALE, other, piece, max(other.low, cached.low))
        elif not stale and not is_ordered(log, other, piece):
            cached.pitch |= written
        index = other.next


@inner
def use_line(log: AccessLog, piece: Visit, checks: bool) -> None:
    """A scalar access loads its line, unless that is cached already."""
    core, buffer = log.cores[piece.lane // PIPES], buffer_at(log, piece.low)
    if abs(piece.stamp) < core.flushed:
        return
    cell, buffer.uses_lines = line_at(buffer, piece.low), True
    index = _held_by(log, cell, piece.lane)
    if not index:
        index = log.cells[cell, CACHED] = push(log, piece, log.cells[cell, CACHED])
        log.visits[index].stamp, log.visits[index].count = 0, -1
    cached, stores = log.visits[index], piece.stamp < 0
    loads = (cached.stamp <= core.flushed) | log.ops[piece.op].polls
    if loads:
        cached.low, cached.pitch, cached.stamp = piece.low & -LINE_BYTES, 0, abs(piece.stamp)
    stale = cached.pitch & (-1 if stores else _bytes_in_line(piece, cached.low))
    if checks & (loads | (stale != 0)):
        _meet_writes(log, piece, cached, cell, stale)
        _meet_writes(log, piece, cached, page_at(buffer, piece.low), stale)
    if stores & (cached.count != core.flushed):
        cached.count, core.dirty = core.flushed, push(log, piece, core.dirty)


@inner
def outdate(log: AccessLog, piece: Visit, cell: int) -> None:
    """A write does not reach the copies that scalar units hold."""
    index = log.cells[cell, CACHED]
    while index:
        cached = log.visits[index]
        if not _is_own(log, piece, cached):
            cached.pitch |= _bytes_in_line(piece, cached.low)
        index = cached.next


@inner
def _write_back(log: AccessLog, lane: int, stamp: int, address: int) -> None:
    """Ends a lane's stores to one line, and forgets its copy."""
    cell = line_at(buffer_at(log, address), address)
    for which in range(WRITES, CACHED + 1):
        index = log.cells[cell, which]
        while index:
            visit = log.visits[index]
            if visit.lane == lane and (which == CACHED or visit.stamp < 0):
                visit.stamp = 0 if which == CACHED else stamp
            index = visit.next


@inlined
def flush_line(log: AccessLog, lane: int, stamp: int, address: int) -> None:
    known = 1 <= address >> BUFFER_SHIFT <= len(log.buffers)
    if known and address & WITHIN_BUFFER & -LINE_BYTES < buffer_at(log, address).size:
        _write_back(log, lane, stamp, address)


@inlined
def flush_all(log: AccessLog, lane: int, stamp: int) -> None:
    core = log.cores[lane // PIPES]
    core.flushed = stamp
    while core.dirty:
        _write_back(log, lane, stamp, log.visits[core.dirty].low)
        core.dirty = discard(log.head[0], log.visits, core.dirty)
