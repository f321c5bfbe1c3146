"""The accesses to GM so far, filed by address.

An access is cut into pieces at the ends of its runs and of pages. A piece that lies within one
cache line is filed in that line's cell, and a longer one in its page's, so no list grows long.
"""

from __future__ import annotations

from ascdsl_backends.interpreter.check.loops.records import (
    LINE_BYTES,
    PAGE_BYTES,
    WRITES,
    AccessLog,
    CheckedBuffer,
    Visit,
    discard,
    new_visit,
    report_race,
    word,
)
from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.stream.records import BUFFER_SHIFT, PIPES

WITHIN_BUFFER = (1 << BUFFER_SHIFT) - 1


@inlined
def buffer_at(log: AccessLog, address: int) -> CheckedBuffer:
    return log.buffers[(address >> BUFFER_SHIFT) - 1]


@inlined
def page_at(buffer: CheckedBuffer, address: int) -> int:
    cell: int = buffer.first_page + (address & WITHIN_BUFFER) // PAGE_BYTES
    return cell


@inlined
def line_at(buffer: CheckedBuffer, address: int) -> int:
    cell: int = buffer.first_line + (address & WITHIN_BUFFER) // LINE_BYTES
    return cell


@inlined
def share_a_line(low: int, high: int, other_low: int, other_high: int) -> bool:
    return (low & -LINE_BYTES < other_high) & (other_low & -LINE_BYTES < high)


@inlined
def _covers(outer: Visit, visit: Visit) -> bool:
    return bool((outer.low <= visit.low) & (visit.high <= outer.high))


@inner
def is_ordered(log: AccessLog, other: Visit, piece: Visit) -> bool:
    """Blocks that take turns on a core could as well have run side by side.

    Only through GM can one of them wait for another.
    """
    apart = log.head[0].in_turns and other.block != piece.block
    if apart and log.cores[piece.lane // PIPES].observer != piece.block + 1:
        return False
    if other.lane == piece.lane and (other.stamp == piece.stamp or log.ops[piece.op].cached):
        return True
    return bool(0 < other.stamp <= log.clocks[piece.lane, other.lane])


@inner
def push(log: AccessLog, visit: Visit, following: int) -> int:
    index = new_visit(log.head[0], log.visits)
    log.visits[index] = visit
    log.visits[index].next = following
    return index


@inner
def _unlink(log: AccessLog, cell: int, which: int, kept: int, index: int) -> int:
    """Removes the visit that follows `kept`, or heads the list. Returns the next."""
    following = discard(log.head[0], log.visits, index)
    if kept:
        log.visits[kept].next = following
    else:
        log.cells[cell, which] = following
    return following


@inner
def _supersedes(log: AccessLog, piece: Visit, other: Visit) -> bool:
    """Judges two pieces that share a line. Returns whether the older can now be forgotten."""
    part, other_part = log.parts[piece.part], log.parts[other.part]
    cached = other_part.writes & log.ops[other.op].cached
    by_line = part.writes & (cached | (other_part.writes & log.ops[piece.op].cached))
    overlaps = (other.low < piece.high) & (piece.low < other.high)
    if not (by_line | overlaps) or part.atomic & other_part.atomic:
        return False
    ordered = is_ordered(log, other, piece)
    if not ordered:
        report_race(log, other, piece, max(piece.low, other.low))
    elif other.lane // PIPES == piece.lane // PIPES:
        log.head[0].needed |= log.lanes[piece.lane].carriers[other.lane % PIPES]
    if part.atomic or cached:  # a scalar store also stands for the rest of its line
        return False
    return bool(part.writes & ordered & _covers(piece, other))


@inner
def compare(log: AccessLog, piece: Visit, cell: int) -> None:
    """Checks a piece against the writes of a cell, and if it writes against the reads too."""
    for which in range(WRITES - log.parts[piece.part].writes, WRITES + 1):
        index, kept = word(log.cells[cell, which]), word(0)
        while index:
            other = log.visits[index]
            near = share_a_line(piece.low, piece.high, other.low, other.high)
            if near and _supersedes(log, piece, other):
                index = _unlink(log, cell, which, kept, index)
            else:
                kept, index = index, other.next


@inlined
def _are_alike(log: AccessLog, a: Visit, b: Visit) -> bool:
    same_path = log.ops[a.op].cached == log.ops[b.op].cached
    return bool(same_path & (log.parts[a.part].atomic == log.parts[b.part].atomic))


@inner
def file(log: AccessLog, piece: Visit, cell: int) -> None:
    """Adds a piece to a cell, unless a visit by its lane says as much. It may replace such ones."""
    which = word(log.parts[piece.part].writes)
    index, kept = word(log.cells[cell, which]), word(0)
    while index:
        other, replaced = log.visits[index], False
        if other.lane == piece.lane and _are_alike(log, other, piece):
            # Nothing that is yet to come is ordered after an earlier block.
            newer = (other.block == piece.block) & (abs(other.stamp) > abs(piece.stamp))
            outlasts = newer | (other.block < piece.block)
            if outlasts & _covers(other, piece):
                return
            replaced = _covers(piece, other) and not outlasts
        if replaced:
            index = _unlink(log, cell, which, kept, index)
        else:
            kept, index = index, other.next
    log.cells[cell, which] = push(log, piece, log.cells[cell, which])
