"""Follows defined data through a batch. A step that reads an undefined byte is left to Python."""

from __future__ import annotations

from typing import NamedTuple

from ascdsl_backends.interpreter.check.loops.records import END_BLOCK, CheckedOp, Part, Visit
from ascdsl_backends.interpreter.check.loops.shapes import ERASE, MARK, TEST, paint
from ascdsl_backends.interpreter.check.loops.walk import place
from ascdsl_backends.interpreter.native.compiler import entry, inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import fill_bytes
from ascdsl_backends.interpreter.native.references import by_reference
from ascdsl_backends.interpreter.native.tables import Array, Record, i32, i64
from ascdsl_backends.interpreter.stream.records import (
    BUFFER_SHIFT,
    RELOCATIONS,
    Buffer,
    Row,
    Shifts,
)
from ascdsl_isa.machine.core import Space

_GM = int(Space.GM)


class Effect(Record):
    """What one step does to one region. A step's TESTs come first."""

    step: i32
    part: i32
    how: i64


class Settled(Record):
    """At this version, the operation changed no bit here, so it would change none again."""

    op: i64
    version: i64
    shifts: Shifts


class Cursor(Record):
    row: i64
    step: i64  # the first step of that row that is still to do
    version: i64  # of the row's group, before the row
    bits: i64  # the host address of Memory.defined
    cores_per_group: i64
    in_turns: bool


class Shadow(NamedTuple):
    cursor: Array[Cursor]
    ops: Array[CheckedOp]
    parts: Array[Part]
    offsets: Array[int]
    effects: Array[Effect]
    versions: Array[int]
    """By group. It changes whenever one of the group's bits may have."""
    starts: Array[int]
    """By core, where its bits begin, in bytes. Then comes the end of the last."""
    settled: Array[Array[Settled]]
    """By core, a direct-mapped cache."""
    places: Array[Array[Array[int]]]
    """Memory.offsets."""
    buffers: Array[Buffer]
    scratch: Array[Visit]
    """One visit."""


@inlined
def _start(row: Row, op: CheckedOp) -> int:
    """The address of the buffer that a row reaches into."""
    return (row.address + op.gm_low) >> BUFFER_SHIFT << BUFFER_SHIFT


@inlined
def _buffer(shadow: Shadow, row: Row, op: CheckedOp) -> Buffer:
    return shadow.buffers[(_start(row, op) >> BUFFER_SHIFT) - 1]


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
            bits, origin = gm_bits, -_start(row, op)
        if row.tainted or (effect.how == ERASE and part.space == _GM):
            return False
        if bits and (effect.how == TEST or not part.atomic):
            place(visit, row, op, part)
            if paint(bits, origin, shadow.offsets, visit, part, effect.how):
                if effect.how == TEST:
                    return False
                shadow.versions[group] += part.space != _GM
    return True


@inlined
def _repeats(row: Row, settled: Settled) -> bool:
    same = settled.op == row.op
    for each in range(1, RELOCATIONS):
        same &= settled.shifts.address[each] == row.shifts.address[each]
    return same


@inner
def _mark_stored(shadow: Shadow, row: Row, op: CheckedOp) -> None:
    bits, visit = _buffer(shadow, row, op).stored, shadow.scratch[0]
    for number in range(op.first_part, op.first_part + op.parts):
        part = shadow.parts[number]
        if part.writes and part.space == _GM:
            place(visit, row, op, part)
            paint(bits, -_start(row, op), shadow.offsets, visit, part, MARK)


@entry
def spread(arrays: Shadow, rows: Array[Row]) -> None:
    """Moves the cursor to the next step that needs Python, or past the last row."""
    shadow = by_reference(arrays)
    cursor = shadow.cursor[0]
    while cursor.row < len(rows):
        row = rows[cursor.row]
        op = shadow.ops[row.op]
        group = row.core // cursor.cores_per_group
        if op.effects:
            gm_bits = _buffer(shadow, row, op).defined if op.in_gm else 0
            slot = row.op
            for each in range(1, RELOCATIONS):
                slot += row.shifts.address[each] * each * 0x2545F4914F6CDD1D >> 40
            settled = shadow.settled[row.core, slot & (shadow.settled.shape[1] - 1)]
            plain = not (gm_bits or row.tainted)
            if not (plain and settled.version == shadow.versions[group] and _repeats(row, settled)):
                if not cursor.step:
                    cursor.version = shadow.versions[group]
                if not _apply(shadow, row, op, group, gm_bits):
                    return
                if plain and cursor.version == shadow.versions[group]:
                    settled.op, settled.version = row.op, shadow.versions[group]
                    settled.shifts = row.shifts
            if op.writes_gm:
                _mark_stored(shadow, row, op)
        elif op.role == END_BLOCK and cursor.in_turns:
            start, end = shadow.starts[row.core], shadow.starts[row.core + 1]
            fill_bytes(cursor.bits + start, 0, end - start)
            shadow.versions[group] += 1
        cursor.row += 1
        cursor.step = 0
