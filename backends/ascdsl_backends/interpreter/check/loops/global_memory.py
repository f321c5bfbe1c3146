"""Races in GM.

Most buffers are only ever read, so a read first goes into its buffer's log, whole. It is cut into
pieces and filed only once a write comes near.
"""

from __future__ import annotations

from ascdsl_backends.interpreter.check.loops import cells, scalar_cache
from ascdsl_backends.interpreter.check.loops.cells import share_a_line
from ascdsl_backends.interpreter.check.loops.records import (
    LINE_BYTES,
    PAGE_BYTES,
    AccessLog,
    CheckedOp,
    Visit,
    discard,
    truth,
)
from ascdsl_backends.interpreter.check.loops.shapes import run_of
from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.stream.records import BUFFER_SHIFT

_LONGEST_LOG = 1 << 20


@inner
def _visit_piece(log: AccessLog, piece: Visit, checks: bool) -> None:
    buffer, writes = cells.buffer_at(log, piece.low), log.parts[piece.part].writes
    page = cells.page_at(buffer, piece.low)
    first, last = cells.line_at(buffer, piece.low), cells.line_at(buffer, piece.high - 1)
    if log.ops[piece.op].cached:
        scalar_cache.use_line(log, piece, checks)
    if checks:
        cells.compare(log, piece, page)
        for line in range(first, last + 1 if buffer.uses_lines else first):
            cells.compare(log, piece, line)
            if writes:
                scalar_cache.outdate(log, piece, line)
    if writes or not checks:
        buffer.uses_lines |= first == last
        cells.file(log, piece, first if first == last else page)


@inner
def _visit_pieces(log: AccessLog, visit: Visit, checks: bool) -> None:
    """Checks a new visit and files it if it writes, or else files a logged read."""
    part, piece = log.parts[visit.part], log.visits[0]
    log.visits[0] = visit
    run, cut = run_of(visit, part), LINE_BYTES if log.ops[visit.op].scalar else PAGE_BYTES
    for each in range(part.first_offset, part.first_offset + part.offsets):
        for step in range(visit.count):
            piece.high = visit.low + log.offsets[each] + step * visit.pitch
            end = piece.high + run
            while piece.high < end:
                piece.low, piece.high = piece.high, min((piece.high & -cut) + cut, end)
                _visit_piece(log, piece, checks)


@inlined
def has_room(log: AccessLog, op: CheckedOp, count: int, span: int) -> bool:
    """Whether the visits can take a row whose scalar access has `count` runs over `span` bytes."""
    head = log.head[0]
    lines = count if count > 1 else span // LINE_BYTES + 2
    head.wanted = op.room + (3 * lines if op.scalar and op.in_gm else 0)
    return bool(head.live + head.wanted + 2 < len(log.visits))


@inner
def file_log(log: AccessLog, low: int, high: int, writes: bool) -> bool:
    """Files the logged reads if a write of these bytes could matter. False if room runs out."""
    number = (low >> BUFFER_SHIFT) - 1
    if not 0 <= number < len(log.buffers):
        return True
    buffer = log.buffers[number]
    near = writes and share_a_line(low, high, buffer.log_low, buffer.log_high)
    if near or buffer.logged > _LONGEST_LOG:
        while buffer.log:
            visit = log.visits[buffer.log]
            if not has_room(log, log.ops[visit.op], visit.count, visit.high - visit.low):
                return False
            _visit_pieces(log, visit, truth(False))
            buffer.log = discard(log.head[0], log.visits, buffer.log)
        buffer.logged = buffer.log_low = buffer.log_high = 0
    return True


@inner
def visit_gm(log: AccessLog, index: int) -> None:
    visit = log.visits[index]
    buffer, low, high = cells.buffer_at(log, visit.low), visit.low, visit.high
    writes = log.parts[visit.part].writes
    if log.ops[visit.op].polls:  # it is meant to race with the write that it waits for
        if log.ops[visit.op].cached:
            scalar_cache.use_line(log, visit, truth(True))
        discard(log.head[0], log.visits, index)
        return
    if writes:
        buffer.written_low = min(buffer.written_low, low) if buffer.written_high else low
        buffer.written_high = max(buffer.written_high, high)
        if log.ops[visit.op].cached:
            visit.stamp = -visit.stamp
    if share_a_line(low, high, buffer.written_low, buffer.written_high):
        _visit_pieces(log, visit, truth(True))
    if writes or not buffer.writable:
        discard(log.head[0], log.visits, index)
    else:
        buffer.log_low = min(buffer.log_low, low) if buffer.log else low
        buffer.log_high = max(buffer.log_high, high)
        visit.next, buffer.log = buffer.log, index
        buffer.logged += 1
