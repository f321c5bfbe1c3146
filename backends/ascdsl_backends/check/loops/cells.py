"""The accesses to GM so far, filed by address.

An access is cut into pieces at the ends of its runs and of pages. A piece that lies within one
cache line is filed in that line's cell, and a longer one in its page's, so no list grows long.
"""

from __future__ import annotations

from ascdsl_backends.check.loops.ledger import (
    LINE_BYTES,
    PAGE_BYTES,
    RACE,
    WRITES,
    Ledger,
    discard,
    new_visit,
    report,
    word,
)
from ascdsl_backends.native.compiler import inlined, inner
from ascdsl_backends.native.tables import Record
from ascdsl_backends.stream.records import BUFFER_SHIFT, PIPES

WITHIN_BUFFER = (1 << BUFFER_SHIFT) - 1


@inlined
def buffer_at(ledger: Ledger, address: int) -> Record:
    return ledger.buffers[(address >> BUFFER_SHIFT) - 1]


@inlined
def page_at(buffer: Record, address: int) -> int:
    cell: int = buffer.first_page + (address & WITHIN_BUFFER) // PAGE_BYTES
    return cell


@inlined
def line_at(buffer: Record, address: int) -> int:
    cell: int = buffer.first_line + (address & WITHIN_BUFFER) // LINE_BYTES
    return cell


@inlined
def share_a_line(low: int, high: int, other_low: int, other_high: int) -> bool:
    return (low & -LINE_BYTES < other_high) & (other_low & -LINE_BYTES < high)


@inlined
def _covers(outer: Record, visit: Record) -> bool:
    return bool((outer.low <= visit.low) & (visit.high <= outer.high))


@inner
def is_ordered(ledger: Ledger, other: Record, piece: Record) -> bool:
    """Blocks that take turns on a core could as well have run side by side."""
    if ledger.head[0].in_turns and other.block != piece.block:
        return False
    if other.lane == piece.lane and (other.stamp == piece.stamp or ledger.ops[piece.op].cached):
        return True
    return bool(0 < other.stamp <= ledger.clocks[piece.lane, other.lane])


@inner
def push(ledger: Ledger, visit: Record, following: int) -> int:
    index = new_visit(ledger.head[0], ledger.visits)
    ledger.visits[index] = visit
    ledger.visits[index].next = following
    return index


@inner
def _unlink(ledger: Ledger, cell: int, which: int, kept: int, index: int) -> int:
    """Removes the visit that follows `kept`, or heads the list. Returns the next."""
    following = discard(ledger.head[0], ledger.visits, index)
    if kept:
        ledger.visits[kept].next = following
    else:
        ledger.cells[cell, which] = following
    return following


@inner
def _supersedes(ledger: Ledger, piece: Record, other: Record) -> bool:
    """Judges two pieces that share a line. Returns whether the older can now be forgotten."""
    part, other_part = ledger.parts[piece.part], ledger.parts[other.part]
    cached = other_part.writes & ledger.ops[other.op].cached
    by_line = part.writes & (cached | (other_part.writes & ledger.ops[piece.op].cached))
    overlaps = (other.low < piece.high) & (piece.low < other.high)
    if not (by_line | overlaps) or part.atomic & other_part.atomic:
        return False
    ordered = is_ordered(ledger, other, piece)
    if not ordered:
        report(ledger, RACE, other, piece, max(piece.low, other.low))
    elif other.lane // PIPES == piece.lane // PIPES:
        ledger.head[0].needed |= ledger.lanes[piece.lane].carriers[other.lane % PIPES]
    if part.atomic or cached & ordered:  # a scalar store also stands for the rest of its line
        return False
    return bool(part.writes & _covers(piece, other))


@inner
def compare(ledger: Ledger, piece: Record, cell: int) -> None:
    """Checks a piece against the writes of a cell, and if it writes against the reads too."""
    for which in range(WRITES - ledger.parts[piece.part].writes, WRITES + 1):
        index, kept = word(ledger.cells[cell, which]), word(0)
        while index:
            other = ledger.visits[index]
            near = share_a_line(piece.low, piece.high, other.low, other.high)
            if near and _supersedes(ledger, piece, other):
                index = _unlink(ledger, cell, which, kept, index)
            else:
                kept, index = index, other.next


@inlined
def _are_alike(ledger: Ledger, a: Record, b: Record) -> bool:
    same_path = ledger.ops[a.op].cached == ledger.ops[b.op].cached
    return bool(same_path & (ledger.parts[a.part].atomic == ledger.parts[b.part].atomic))


@inner
def file(ledger: Ledger, piece: Record, cell: int) -> None:
    """Adds a piece to a cell, unless a visit by its lane says as much. It may replace such ones."""
    which = word(ledger.parts[piece.part].writes)
    index, kept = word(ledger.cells[cell, which]), word(0)
    while index:
        other, replaced = ledger.visits[index], False
        if other.lane == piece.lane and _are_alike(ledger, other, piece):
            # Nothing that is yet to come is ordered after an earlier block.
            newer = (other.block == piece.block) & (abs(other.stamp) > abs(piece.stamp))
            outlasts = newer | (other.block < piece.block)
            if outlasts & _covers(other, piece):
                return
            replaced = _covers(piece, other) and not outlasts
        if replaced:
            index = _unlink(ledger, cell, which, kept, index)
        else:
            kept, index = index, other.next
    ledger.cells[cell, which] = push(ledger, piece, ledger.cells[cell, which])
