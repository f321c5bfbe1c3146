"""Remembers what a step did with undefined bytes, and does the same when it meets them again.

Every core and every iteration tends to meet the same padding. Python works out the first outcome.
Its key is a hash of all that Python looked at: the bits, and where the undefined bytes came from.
"""

from __future__ import annotations

from ascdsl_backends.interpreter.check.loops.records import CheckedOp, Part, word
from ascdsl_backends.interpreter.check.loops.shadow import (
    FIRST_RECURRENCE,
    MOST_EFFECTS,
    Cursor,
    Outcome,
    Shadow,
    buffer_of,
    buffer_start,
)
from ascdsl_backends.interpreter.check.loops.shapes import (
    ERASE,
    MARK,
    TEST,
    bit_range,
    paint,
    run_of,
)
from ascdsl_backends.interpreter.check.loops.walk import place
from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import (
    load8,
    load32,
    load64,
    mixed,
    store32,
    store64,
    trailing_zeros,
)
from ascdsl_backends.interpreter.stream.records import BUFFER_SHIFT, LOOPS_KEPT, Row
from ascdsl_isa.machine.core import Space

_GM = int(Space.GM)
_HASH, _SAVE, _RESTORE = map(word, range(3))
_NO_GAP = 1 << 62


@inlined
def recall(shadow: Shadow, row: Row, op: CheckedOp, effect: int) -> bool:
    """Carries out the step of an effect that has found undefined bytes, if its outcome is known."""
    cursor, effects = shadow.cursor[0], shadow.effects
    first = end = effect
    while first > op.first_effect and effects[first - 1].step == cursor.step:
        first -= 1
    while end < op.first_effect + op.effects and effects[end].step == cursor.step:
        end += 1
    cursor.first_effect, cursor.end_effect = first, end
    if op.scalar or end - first > MOST_EFFECTS:
        return False
    _find_key(shadow, row, op)
    key = _key_in_block(cursor, row)
    outcome = shadow.outcomes[key & (len(shadow.outcomes) - 1)]
    if not cursor.key or not (outcome.key == key or _recurs(shadow, row, outcome)):
        return False
    cursor.word, cursor.source = outcome.first_word, outcome.source
    outcome.key, cursor.key, cursor.taken_up = key, 0, outcome.taken_up
    _carry_over(shadow, row, op, _RESTORE)
    return True


@inlined
def _key_in_block(cursor: Cursor, row: Row) -> int:
    """Each block has its own origins for the on-chip bytes that it takes up."""
    return mixed(cursor.key, row.block) | 1 << 62 if cursor.takes_up else cursor.key


@inlined
def _recurs(shadow: Shadow, row: Row, outcome: Outcome) -> bool:
    """Fills in an outcome from another block's, unless Python has to look for a maker."""
    cursor = shadow.cursor[0]
    other = shadow.outcomes[cursor.key & (len(shadow.outcomes) - 1)]
    if other.key != cursor.key or cursor.has_makers:
        return False
    if cursor.recurrences == len(shadow.recurrences):
        return False
    outcome.first_word, outcome.source = other.first_word, other.source
    new = shadow.recurrences[cursor.recurrences]
    new.origin, new.op, new.core, new.block = other.taken_up, row.op, row.core, row.block
    for loop in range(LOOPS_KEPT):
        new.loops[loop] = row.loops[loop]
    outcome.taken_up = FIRST_RECURRENCE + cursor.recurrences if new.origin else 0
    cursor.recurrences += new.origin != 0
    return True


@inlined
def remember(shadow: Shadow, row: Row, op: CheckedOp) -> None:
    """After Python has carried out the step that `recall` did not know."""
    cursor, needed = shadow.cursor[0], 0
    for each in range(cursor.first_effect, cursor.end_effect):
        part = shadow.parts[shadow.effects[each].part]
        needed += part.writes * (1 + part.offsets * part.count * (part.run // 64 + 2))
    if needed <= len(shadow.words) < cursor.words_used + needed:
        cursor.words_used = 0
        for slot in range(len(shadow.outcomes)):
            shadow.outcomes[slot].key = 0
    if needed <= len(shadow.words):
        for key in (cursor.key, _key_in_block(cursor, row)):
            outcome = shadow.outcomes[key & (len(shadow.outcomes) - 1)]
            outcome.key, outcome.source, outcome.taken_up = key, cursor.source, cursor.taken_up
            outcome.first_word = cursor.word = cursor.words_used
        _carry_over(shadow, row, op, _SAVE)
        cursor.words_used = cursor.word
    cursor.key = 0


@inlined
def _bitmap(shadow: Shadow, row: Row, op: CheckedOp, part: Part) -> tuple[int, int, int]:
    """A part's plane, the address of its bits or 0, and the bit that stands for address 0."""
    if part.space == _GM:
        start = buffer_start(row, op)
        return start >> BUFFER_SHIFT, buffer_of(shadow, row, op).defined, -start
    return 0, shadow.cursor[0].bits, shadow.places[row.core, part.space, part.sub_block]


@inner
def _find_key(shadow: Shadow, row: Row, op: CheckedOp) -> None:
    cursor, visit = shadow.cursor[0], shadow.scratch[0]
    cursor.key, cursor.takes_up = mixed(1, cursor.first_effect), False
    for each in range(cursor.first_effect, cursor.end_effect):
        effect = shadow.effects[each]
        part = shadow.parts[effect.part]
        if part.atomic:
            cursor.key = 0
            return
        plane, bits, zero = _bitmap(shadow, row, op, part)
        place(visit, row, op, part)
        cursor.key = mixed(cursor.key, (zero + visit.low) & 63 | (bits != 0) << 6 | plane << 7)
        origin = 0
        if bits and (plane or effect.how == TEST):
            gap = _sweep(shadow, bits, zero, part, _HASH, plane, word(0))
            if effect.how != TEST:
                stored = buffer_of(shadow, row, op).stored
                _sweep(shadow, stored, zero, part, _HASH, plane, word(0))
            elif gap != _NO_GAP:
                origin = _trace(shadow, row, op, part, plane, gap)
        cursor.origins[each - cursor.first_effect] = origin
    cursor.key |= 1 << 62


@inlined
def _trace(shadow: Shadow, row: Row, op: CheckedOp, part: Part, plane: int, gap: int) -> int:
    """The origin of an undefined byte, or 0 if this row is the first to take it up."""
    cursor, arrays = shadow.cursor[0], shadow.planes[plane]
    origin = load32(arrays.origins + 4 * (gap >> 5))
    if plane:
        buffer = buffer_of(shadow, row, op)
        origin *= load8(buffer.stored + (gap >> 3)) >> (gap & 7) & 1
        afresh = int(gap >= buffer.size)
    else:
        origin *= load32(arrays.blocks + 4 * (gap >> 5)) == row.block
        offset = row.shifts.address[part.relocation] - row.shifts.base[part.relocation]
        afresh = offset & 0xFFFFFFFF
        cursor.takes_up |= origin == 0
    # An origin passes through unchanged, except that a store to GM makes a new one from it.
    cursor.key = mixed(cursor.key, ~(origin * op.writes_gm) if origin else afresh)
    return origin  # type: ignore[no-any-return]


@inner
def _carry_over(shadow: Shadow, row: Row, op: CheckedOp, how: int) -> None:
    """Copies what the step writes to or from the words of its outcome."""
    cursor, visit = shadow.cursor[0], shadow.scratch[0]
    for each in range(cursor.first_effect, cursor.end_effect):
        part = shadow.parts[shadow.effects[each].part]
        plane, bits, zero = _bitmap(shadow, row, op, part)
        place(visit, row, op, part)
        if bits and plane:
            read_back = shadow.planes[plane].read_back
            paint(read_back, zero, shadow.offsets, visit, part, ERASE if part.writes else MARK)
        if bits and part.writes:
            if how == _SAVE:
                shadow.words[cursor.word] = cursor.origins[each - cursor.first_effect]
            origin = shadow.words[cursor.word]
            if cursor.source >= 0 and not plane:
                origin = cursor.origins[cursor.source]
            elif cursor.taken_up and not plane:
                origin = cursor.taken_up
            cursor.word += 1
            _sweep(shadow, bits, zero, part, how, plane, origin)


@inner
def _sweep(
    shadow: Shadow, bits: int, zero: int, part: Part, how: int, plane: int, origin: int
) -> int:
    """Goes over the words of the scratch visit in a bitmap. _HASH returns its first clear bit."""
    cursor, visit, arrays = shadow.cursor[0], shadow.scratch[0], shadow.planes[plane]
    run, words, gap = run_of(visit, part), shadow.words, _NO_GAP
    key, position, changed = cursor.key, cursor.word, 0
    row = shadow.rows[cursor.row]
    for each in range(part.first_offset, part.first_offset + part.offsets):
        for piece in range(visit.count):
            low = zero + visit.low + shadow.offsets[each] + piece * visit.pitch
            for at in range(low >> 6, (low + run + 63) >> 6):
                mask = bit_range(max(low - 64 * at, 0), min(low + run - 64 * at, 64))
                held = load64(bits + 8 * at)
                if how == _HASH:
                    key = mixed(key, held & mask)
                    if mask & ~held:
                        gap = min(gap, 64 * at + trailing_zeros(mask & ~held))
                elif how == _SAVE:
                    words[position] = held
                else:
                    changes, spoilt = (held ^ words[position]) & mask, mask & ~words[position]
                    store64(bits + 8 * at, held ^ changes)
                    changed |= changes
                    for half in range(2 if spoilt else 0):
                        if spoilt >> 32 * half & 0xFFFFFFFF:
                            store32(arrays.origins + 8 * at + 4 * half, origin)
                            if not plane:
                                store32(arrays.blocks + 8 * at + 4 * half, row.block)
                position += 1
    cursor.key, cursor.word = key, position
    shadow.versions[row.core // cursor.cores_per_group] += changed != 0
    return gap
