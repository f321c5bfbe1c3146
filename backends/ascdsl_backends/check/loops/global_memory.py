"""Races in GM, and what the scalar units' caches do to it.

Accesses are cut into runs and filed by page. Most buffers are only ever read, so a read first goes
into its buffer's log, whole, and is filed only once a write comes near.
"""

from __future__ import annotations

import numpy as np

from ascdsl_backends.check.loops.ledger import (
    CACHED,
    LINE_BYTES,
    PAGE_BYTES,
    RACE,
    READS,
    STALE,
    WRITES,
    Ledger,
    discard,
    new_visit,
    report,
)
from ascdsl_backends.check.loops.shapes import bit_range, run_of
from ascdsl_backends.native.compiler import inlined, inner
from ascdsl_backends.native.tables import Record, Records
from ascdsl_backends.stream.records import BUFFER_SHIFT, PIPES

_WITHIN_BUFFER = (1 << BUFFER_SHIFT) - 1
_LONGEST_LOG = 1 << 20


@inlined
def _page_of(buffers: Records, address: int) -> int:
    first: int = buffers[(address >> BUFFER_SHIFT) - 1].first_page
    return first + (address & _WITHIN_BUFFER) // PAGE_BYTES


@inlined
def _share_a_line(low: int, high: int, other_low: int, other_high: int) -> bool:
    return low & -LINE_BYTES < other_high and other_low & -LINE_BYTES < high


@inlined
def _bytes_in_line(visit: Record, line: int) -> int:
    first, end = max(visit.low - line, 0), min(visit.high - line, LINE_BYTES)
    return bit_range(first, end) if first < end else 0


@inlined
def _is_ordered(ledger: Ledger, other: Record, piece: Record) -> bool:
    """Blocks that take turns on a core could as well have run side by side."""
    if ledger.head[0].in_turns and other.block != piece.block:
        return False
    if other.lane == piece.lane and (other.stamp == piece.stamp or ledger.ops[other.op].scalar):
        return True
    return bool(0 < other.stamp <= ledger.clocks[piece.lane, other.lane])


@inlined
def _compare(ledger: Ledger, piece: Record, page: int, which: int) -> None:
    """Checks a piece against one list of its page, and drops the visits that it supersedes."""
    head, part = ledger.head[0], ledger.parts[piece.part]
    index, kept = ledger.pages[page, which], 0
    while index:
        other, superseded = ledger.visits[index], False
        if _share_a_line(piece.low, piece.high, other.low, other.high):
            cached = which == WRITES and ledger.ops[other.op].scalar
            by_line = part.writes and which == WRITES and (cached or ledger.ops[piece.op].scalar)
            conflicts = by_line or (other.low < piece.high and piece.low < other.high)
            if conflicts and not (part.atomic and ledger.parts[other.part].atomic):
                ordered = _is_ordered(ledger, other, piece)
                if not ordered:
                    report(ledger, RACE, other, piece, max(piece.low, other.low))
                elif other.lane // PIPES == piece.lane // PIPES:
                    head.needed |= ledger.lanes[piece.lane].carriers[other.lane % PIPES]
                covered = piece.low <= other.low and other.high <= piece.high
                superseded = covered and part.writes and not part.atomic
                superseded &= not (cached and ordered)  # it also stands for the rest of its line
        if not superseded:
            kept, index = index, other.next
        elif kept:
            index = ledger.visits[kept].next = discard(head, ledger.visits, index)
        else:
            index = ledger.pages[page, which] = discard(head, ledger.visits, index)


@inner
def _push(head: Record, visits: Records, visit: Record, following: int) -> int:
    index = new_visit(head, visits)
    visits[index] = visit
    visits[index].next = following
    return index


@inlined
def _file(ledger: Ledger, piece: Record, page: int, which: int) -> None:
    """Adds a piece to a list, unless a visit by its lane says as much. It may replace such ones."""
    head, atomic = ledger.head[0], ledger.parts[piece.part].atomic
    index, kept = ledger.pages[page, which], 0
    while index:
        other, replaced = ledger.visits[index], False
        if other.lane == piece.lane and ledger.parts[other.part].atomic == atomic:
            # Nothing that is yet to come is ordered after an earlier block.
            newer = other.block == piece.block and abs(other.stamp) > abs(piece.stamp)
            outlasts = newer or other.block < piece.block
            if outlasts and other.low <= piece.low and piece.high <= other.high:
                return
            replaced = not outlasts and piece.low <= other.low and other.high <= piece.high
        if not replaced:
            kept, index = index, other.next
        elif kept:
            index = ledger.visits[kept].next = discard(head, ledger.visits, index)
        else:
            index = ledger.pages[page, which] = discard(head, ledger.visits, index)
    ledger.pages[page, which] = _push(head, ledger.visits, piece, ledger.pages[page, which])


@inlined
def _use_cache(ledger: Ledger, piece: Record, page: int, checks: bool) -> None:
    """A scalar access loads its line unless that is cached. `pitch` marks the bytes now stale."""
    visits, line = ledger.visits, piece.low & -LINE_BYTES
    flushed = ledger.cores[piece.lane // PIPES].flushed
    if abs(piece.stamp) < flushed:
        return
    index = ledger.pages[page, CACHED]
    while index and not (visits[index].lane == piece.lane and visits[index].low == line):
        index = visits[index].next
    loads = not index or visits[index].stamp <= flushed
    if not index:
        index = _push(ledger.head[0], visits, piece, ledger.pages[page, CACHED])
        ledger.pages[page, CACHED] = index
    cached = visits[index]
    if loads:
        cached.low, cached.pitch, cached.stamp = line, 0, abs(piece.stamp)
    used = -1 if ledger.parts[piece.part].writes else _bytes_in_line(piece, line)
    index = ledger.pages[page, WRITES] if checks and (loads or cached.pitch & used) else 0
    while index:
        other = visits[index]
        written = _bytes_in_line(other, line) if other.lane != piece.lane else 0
        if loads and not _is_ordered(ledger, other, piece):
            cached.pitch |= written
        elif not loads and written & cached.pitch & used:
            report(ledger, STALE, other, piece, max(other.low, line))
            return
        index = other.next


@inlined
def _visit_piece(ledger: Ledger, piece: Record, checks: bool) -> None:
    page, writes = _page_of(ledger.buffers, piece.low), ledger.parts[piece.part].writes
    if ledger.ops[piece.op].scalar:
        _use_cache(ledger, piece, page, checks)
    if checks:
        for which in range(READS if writes else WRITES, WRITES + 1):
            _compare(ledger, piece, page, which)
    if writes or not checks:
        _file(ledger, piece, page, WRITES if writes else READS)
    index = ledger.pages[page, CACHED] if writes else 0
    while index:
        cached = ledger.visits[index]
        if cached.lane != piece.lane:
            cached.pitch |= _bytes_in_line(piece, cached.low)
        index = cached.next
    if piece.stamp < 0:
        core = ledger.cores[piece.lane // PIPES]
        if not core.dirty or _page_of(ledger.buffers, ledger.visits[core.dirty].low) != page:
            core.dirty = _push(ledger.head[0], ledger.visits, piece, core.dirty)


@inner
def _visit_pieces(ledger: Ledger, visit: Record, checks: bool) -> None:
    """Checks a new visit and files it if it writes, or else files a logged read."""
    part, piece = ledger.parts[visit.part], ledger.visits[0]
    ledger.visits[0] = visit
    run, cut = run_of(visit, part), LINE_BYTES if ledger.ops[visit.op].scalar else PAGE_BYTES
    for each in range(part.first_offset, part.first_offset + part.offsets):
        for step in range(visit.count):
            piece.high = visit.low + ledger.offsets[each] + step * visit.pitch
            end = piece.high + run
            while piece.high < end:
                piece.low, piece.high = piece.high, min((piece.high & -cut) + cut, end)
                _visit_piece(ledger, piece, checks)


@inlined
def has_room(ledger: Ledger, op: Record, count: int, span: int) -> bool:
    """Whether the visits can take a row whose scalar access has `count` runs over `span` bytes."""
    head = ledger.head[0]
    lines = count if count > 1 else span // LINE_BYTES + 2
    head.wanted = op.room + (3 * lines if op.scalar and op.in_gm else 0)
    return bool(head.live + head.wanted + 2 < len(ledger.visits))


@inlined
def file_log(ledger: Ledger, low: int, high: int, writes: bool) -> bool:
    """Files the logged reads if a write of these bytes could matter. False if room runs out."""
    number = (low >> BUFFER_SHIFT) - 1
    if not 0 <= number < len(ledger.buffers):
        return True
    buffer = ledger.buffers[number]
    near = writes and _share_a_line(low, high, buffer.log_low, buffer.log_high)
    if near or buffer.logged > _LONGEST_LOG:
        while buffer.log:
            visit = ledger.visits[buffer.log]
            if not has_room(ledger, ledger.ops[visit.op], visit.count, visit.high - visit.low):
                return False
            _visit_pieces(ledger, visit, np.bool_(False))
            buffer.log = discard(ledger.head[0], ledger.visits, buffer.log)
        buffer.logged = buffer.log_low = buffer.log_high = 0
    return True


@inlined
def visit_gm(ledger: Ledger, index: int) -> None:
    visit = ledger.visits[index]
    buffer, low, high = ledger.buffers[(visit.low >> BUFFER_SHIFT) - 1], visit.low, visit.high
    writes = ledger.parts[visit.part].writes
    if writes:
        buffer.written_low = min(buffer.written_low, low) if buffer.written_high else low
        buffer.written_high = max(buffer.written_high, high)
        if ledger.ops[visit.op].scalar:
            visit.stamp = -visit.stamp
    if _share_a_line(low, high, buffer.written_low, buffer.written_high):
        _visit_pieces(ledger, visit, np.bool_(True))
    if writes or not buffer.writable:
        discard(ledger.head[0], ledger.visits, index)
    else:
        buffer.log_low = min(buffer.log_low, low) if buffer.log else low
        buffer.log_high = max(buffer.log_high, high)
        visit.next, buffer.log = buffer.log, index
        buffer.logged += 1


@inner
def _write_back(visits: Records, index: int, lane: int, stamp: int, low: int, high: int) -> None:
    while index:
        visit = visits[index]
        if visit.lane == lane and visit.stamp < 0 and low <= visit.low < high:
            visit.stamp = stamp
        index = visit.next


@inlined
def flush_line(ledger: Ledger, lane: int, stamp: int, address: int) -> None:
    number, line = (address >> BUFFER_SHIFT) - 1, address & -LINE_BYTES
    if 0 <= number < len(ledger.buffers) and line & _WITHIN_BUFFER < ledger.buffers[number].size:
        page = _page_of(ledger.buffers, line)
        _write_back(ledger.visits, ledger.pages[page, WRITES], lane, stamp, line, line + LINE_BYTES)
        index = ledger.pages[page, CACHED]
        while index:
            cached = ledger.visits[index]
            if cached.lane == lane and cached.low == line:
                cached.stamp = 0
            index = cached.next


@inlined
def flush_all(ledger: Ledger, lane: int, stamp: int) -> None:
    core = ledger.cores[lane // PIPES]
    core.flushed = stamp
    while core.dirty:
        start = ledger.visits[core.dirty].low & -PAGE_BYTES
        newest = ledger.pages[_page_of(ledger.buffers, start), WRITES]
        _write_back(ledger.visits, newest, lane, stamp, start, start + PAGE_BYTES)
        core.dirty = discard(ledger.head[0], ledger.visits, core.dirty)
