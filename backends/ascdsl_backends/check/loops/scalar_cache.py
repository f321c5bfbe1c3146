"""What the scalar units' private caches do to GM.

A line that a core holds is a visit on its cell's CACHED list. Its `pitch` has a bit for each byte
that others have written since it was loaded, and its `count` says when it was listed as dirty.
"""

from __future__ import annotations

from ascdsl_backends.check.loops.cells import (
    WITHIN_BUFFER,
    buffer_at,
    is_ordered,
    line_at,
    page_at,
    push,
)
from ascdsl_backends.check.loops.ledger import (
    CACHED,
    LINE_BYTES,
    STALE,
    WRITES,
    Ledger,
    discard,
    report,
)
from ascdsl_backends.check.loops.shapes import bit_range
from ascdsl_backends.native.compiler import inlined, inner
from ascdsl_backends.native.tables import Record
from ascdsl_backends.stream.records import BUFFER_SHIFT, PIPES


@inlined
def _bytes_in_line(visit: Record, line: int) -> int:
    first, end = max(visit.low - line, 0), min(visit.high - line, LINE_BYTES)
    return bit_range(first, end) if first < end else 0


@inlined
def _is_own(ledger: Ledger, write: Record, cached: Record) -> bool:
    return bool((write.lane == cached.lane) & ledger.ops[write.op].cached)


@inner
def _held_by(ledger: Ledger, cell: int, lane: int) -> int:
    index: int = ledger.cells[cell, CACHED]
    while index and ledger.visits[index].lane != lane:
        index = ledger.visits[index].next
    return index


@inner
def _meet_writes(ledger: Ledger, piece: Record, cached: Record, cell: int, stale: int) -> None:
    """Reports who wrote the `stale` bytes. With none, notes the writes that a load may miss."""
    index = ledger.cells[cell, WRITES]
    while index:
        other = ledger.visits[index]
        written = 0 if _is_own(ledger, other, cached) else _bytes_in_line(other, cached.low)
        if written & stale:
            report(ledger, STALE, other, piece, max(other.low, cached.low))
        elif not stale and not is_ordered(ledger, other, piece):
            cached.pitch |= written
        index = other.next


@inner
def use_line(ledger: Ledger, piece: Record, checks: bool) -> None:
    """A scalar access loads its line, unless that is cached already."""
    core, buffer = ledger.cores[piece.lane // PIPES], buffer_at(ledger, piece.low)
    if abs(piece.stamp) < core.flushed:
        return
    cell, buffer.uses_lines = line_at(buffer, piece.low), True
    index = _held_by(ledger, cell, piece.lane)
    if not index:
        index = ledger.cells[cell, CACHED] = push(ledger, piece, ledger.cells[cell, CACHED])
        ledger.visits[index].stamp, ledger.visits[index].count = 0, -1
    cached, stores = ledger.visits[index], piece.stamp < 0
    loads = cached.stamp <= core.flushed
    if loads:
        cached.low, cached.pitch, cached.stamp = piece.low & -LINE_BYTES, 0, abs(piece.stamp)
    stale = cached.pitch & (-1 if stores else _bytes_in_line(piece, cached.low))
    if checks & (loads | (stale != 0)):
        _meet_writes(ledger, piece, cached, cell, stale)
        _meet_writes(ledger, piece, cached, page_at(buffer, piece.low), stale)
    if stores & (cached.count != core.flushed):
        cached.count, core.dirty = core.flushed, push(ledger, piece, core.dirty)


@inner
def outdate(ledger: Ledger, piece: Record, cell: int) -> None:
    """A write does not reach the copies that scalar units hold."""
    index = ledger.cells[cell, CACHED]
    while index:
        cached = ledger.visits[index]
        if not _is_own(ledger, piece, cached):
            cached.pitch |= _bytes_in_line(piece, cached.low)
        index = cached.next


@inner
def _write_back(ledger: Ledger, lane: int, stamp: int, address: int) -> None:
    """Ends a lane's stores to one line, and forgets its copy."""
    cell = line_at(buffer_at(ledger, address), address)
    for which in range(WRITES, CACHED + 1):
        index = ledger.cells[cell, which]
        while index:
            visit = ledger.visits[index]
            if visit.lane == lane and (which == CACHED or visit.stamp < 0):
                visit.stamp = 0 if which == CACHED else stamp
            index = visit.next


@inlined
def flush_line(ledger: Ledger, lane: int, stamp: int, address: int) -> None:
    known = 1 <= address >> BUFFER_SHIFT <= len(ledger.buffers)
    if known and address & WITHIN_BUFFER & -LINE_BYTES < buffer_at(ledger, address).size:
        _write_back(ledger, lane, stamp, address)


@inlined
def flush_all(ledger: Ledger, lane: int, stamp: int) -> None:
    core = ledger.cores[lane // PIPES]
    core.flushed = stamp
    while core.dirty:
        _write_back(ledger, lane, stamp, ledger.visits[core.dirty].low)
        core.dirty = discard(ledger.head[0], ledger.visits, core.dirty)
