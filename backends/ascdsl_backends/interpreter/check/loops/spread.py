"""Follows defined data through a batch.

A step that reads an undefined byte is left to Python, unless its outcome is already known.
"""

from __future__ import annotations

from ascdsl_backends.interpreter.check.loops import outcomes
from ascdsl_backends.interpreter.check.loops.records import END_BLOCK, CheckedOp
from ascdsl_backends.interpreter.check.loops.shadow import (
    Settled,
    Shadow,
    buffer_of,
    buffer_start,
)
from ascdsl_backends.interpreter.check.loops.shapes import ERASE, MARK, TEST, paint
from ascdsl_backends.interpreter.check.loops.walk import place
from ascdsl_backends.interpreter.native.bound import bind
from ascdsl_backends.interpreter.native.compiler import binder, inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import fill_bytes, load64, prefetch_item
from ascdsl_backends.interpreter.stream.records import RELOCATIONS, ROWS_AHEAD, Row
from ascdsl_isa.machine.core import Space

_GM = int(Space.GM)


@inner
def _apply(shadow: Shadow, row: Row, op: CheckedOp, group: int, gm_bits: int) -> bool:
    """Carries out a row's steps from the cursor's on. False if Python has to do the cursor's."""
    cursor, visit = shadow.cursor[0], shadow.scratch[0]
    for each in range(op.first_effect, op.first_effect + op.effects):
        effect = shadow.effects[each]
        if effect.step < cursor.step:
            continue
        cursor.step = effect.step
        part = shadow.parts[effect.part]
        bits, origin = cursor.bits, shadow.places[row.core, part.space, part.sub_block]
        if part.space == _GM:
            bits, origin = gm_bits, -buffer_start(row, op)
        if row.tainted or (effect.how == ERASE and part.space == _GM):
            return False
        if bits and (effect.how == TEST or not part.atomic):
            place(visit, row, op, part)
            if effect.enough and _are_defined(bits, origin + visit.low, effect.enough):
                continue
            if paint(bits, origin, shadow.offsets, visit, part, effect.how):
                if effect.how != TEST:
                    shadow.versions[group] += part.space != _GM
                elif outcomes.recall(shadow, row, op, each):
                    cursor.step += 1
                else:
                    return False
    return True


@inlined
def _are_defined(bits: int, first: int, count: int) -> bool:
    """Of a few bytes in one word of the bitmap."""
    return not ~load64(bits + 8 * (first >> 6)) >> (first & 63) & (1 << count) - 1


@inlined
def _repeats(row: Row, settled: Settled) -> bool:
    same = settled.op == row.op
    for each in range(1, RELOCATIONS):
        same &= settled.shifts.address[each] == row.shifts.address[each]
    return same


@inner
def _mark_stored(shadow: Shadow, row: Row, op: CheckedOp) -> None:
    bits, visit = buffer_of(shadow, row, op).stored, shadow.scratch[0]
    for number in range(op.first_part, op.first_part + op.parts):
        part = shadow.parts[number]
        if part.writes and part.space == _GM:
            place(visit, row, op, part)
            paint(bits, -buffer_start(row, op), shadow.offsets, visit, part, MARK)


@binder
def bind_spread(shadow: Shadow, room: int) -> int:
    return bind(_spread, shadow, room)


@inner
def _spread(shadow: Shadow, end: int) -> bool:
    """Moves the cursor to row `end`. False if it stops at a step that needs Python."""
    cursor = shadow.cursor[0]
    if cursor.stopped:
        return False
    for group in range(len(shadow.versions) if cursor.scalar_stores else 0):
        shadow.versions[group] += 1
    if cursor.key:
        row = shadow.rows[cursor.row]
        outcomes.remember(shadow, row, shadow.ops[row.op])
    while cursor.row < end:
        row = shadow.rows[cursor.row]
        prefetch_item(shadow.rows, cursor.row + ROWS_AHEAD)
        op = shadow.ops[row.op]
        group = row.core // cursor.cores_per_group
        cursor.has_makers |= op.erases | row.tainted
        if op.effects:
            gm_bits = buffer_of(shadow, row, op).defined if op.in_gm else 0
            slot = row.op
            for each in range(1, RELOCATIONS):
                slot += row.shifts.address[each] * each * 0x2545F4914F6CDD1D >> 40
            settled = shadow.settled[row.core, slot & (shadow.settled.shape[1] - 1)]
            plain = not (gm_bits or row.tainted)
            if not (plain and settled.version == shadow.versions[group] and _repeats(row, settled)):
                if not cursor.step:
                    cursor.version = shadow.versions[group]
                if not _apply(shadow, row, op, group, gm_bits):
                    cursor.stopped = True
                    return False
                if plain and cursor.version == shadow.versions[group]:
                    settled.op, settled.version = row.op, shadow.versions[group]
                    settled.shifts = row.shifts
            if op.writes_gm:
                _mark_stored(shadow, row, op)
        elif op.role == END_BLOCK and cursor.in_turns:
            low, high = shadow.starts[row.core], shadow.starts[row.core + 1]
            fill_bytes(cursor.bits + low, 0, high - low)
            shadow.versions[group] += 1
        cursor.row += 1
        cursor.step = 0
    return True
