"""Finds the operation for a site's words, wherever its on-chip operands lie this time.

An operation is elaborated at the addresses of its first row. It serves a later row, shifted, if
each operand is still aligned and within bounds, and each two operands are still apart, or still
overlap at the same distance. Any other row gets a longer key, and so an operation of its own.
That one is checked afresh, and Python puts any fault into words.
"""

from __future__ import annotations

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import mixed
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream.keys import has_key, probe
from ascdsl_backends.interpreter.stream.records import (
    KEY_LENGTH,
    KEY_SITE,
    KEY_WORDS,
    RELOCATIONS,
    STATES,
    Core,
    IssuedOp,
    Relocation,
    Shifts,
    SiteLayout,
)
from ascdsl_backends.interpreter.stream.wiring import Lookup, Order

_UNSIZED = -1
_APART = 1 << 40
_BY_DISTANCES, _BY_ADDRESSES = range(2)


@inlined
def find(order: Order, lookup: Lookup, core: Core, site: int, words: Array[int]) -> int:
    """The operation, with its shifts in the head, or -1 after leaving its key and places."""
    head, layout, key = order.head[0], lookup.sites[site], lookup.key
    length = KEY_WORDS + layout.keys
    for word in range(layout.keys):
        key[KEY_WORDS + word] = words[word]
    for state in range(STATES if layout.captures else 0):
        if layout.captures >> state & 1:
            key[length] = core.state[state]
            length += 1
    key[KEY_LENGTH], key[KEY_SITE] = length, site
    for each in range(RELOCATIONS):
        head.shifts.address[each] = head.shifts.base[each] = 0
    number = layout.latest - 1
    if number < 0 or not (length == KEY_WORDS or has_key(order, lookup, number)):
        number = probe(order, lookup)
        layout.latest = number + 1
    if number >= 0 and layout.places and not _serves(order, lookup, layout, number, words):
        number = probe(order, lookup)
        if number >= 0:
            _shift(lookup, order.ops[number], words, head.shifts)
    if number < 0:
        for word in range(layout.places):
            key[key[KEY_LENGTH] + word] = words[layout.keys + word]
    return number


@inner
def _serves(
    order: Order, lookup: Lookup, layout: SiteLayout, number: int, words: Array[int]
) -> bool:
    """Whether an operation serves these words. If not, the key gains what sets them apart."""
    head, op, key = order.head[0], order.ops[number], lookup.key
    first, end = op.first_relocation, op.first_relocation + op.relocations
    same, legal = True, op.relocatable
    for index in range(first, end):
        each = lookup.relocations[index]
        if each.number:
            base, size, offset = (
                words[each.base_word],
                words[each.size_word],
                words[each.offset_word],
            )
            same &= (base == each.base) & (size == each.size) & (offset == each.address - each.base)
            legal &= _is_legal(each, lookup.sizes[each.space], base, size, offset)
    if same:
        return True
    length = key[KEY_LENGTH] + 1
    if legal:
        _shift(lookup, op, words, head.shifts)
        same = True
        for index in range(first, first + layout.relocations):
            one = lookup.relocations[index]
            for later in range(index + 1, end):
                other = lookup.relocations[later]
                if one.space == other.space:
                    moved = head.shifts.address[other.number] - head.shifts.address[one.number]
                    key[length] = _distance(one, other, moved)
                    same &= key[length] == _distance(one, other, 0)
                    length += 1
    else:
        for word in range(layout.places):
            key[length + word] = words[layout.keys + word]
        length += layout.places
    key[key[KEY_LENGTH]] = _BY_DISTANCES if legal else _BY_ADDRESSES
    key[KEY_LENGTH] = length
    return same


@inlined
def _is_legal(operand: Relocation, capacity: int, base: int, size: int, offset: int) -> bool:
    """Whether it is aligned, and both its address and what it touches lie within its tensor."""
    if not (0 <= base <= capacity and _UNSIZED <= size <= capacity - base):
        return False
    least, room = (-base, capacity - base) if size == _UNSIZED else (0, size)
    within = least - min(operand.low, 0) <= offset <= room - max(operand.high, 1)
    return within and (base + offset) % operand.alignment == 0


@inlined
def _distance(one: Relocation, other: Relocation, moved: int) -> int:
    """From one operand's address to the other's, unless they are apart."""
    distance = other.address + moved - one.address
    before = distance + max(other.high, 1) <= min(one.low, 0)
    return _APART if before or max(one.high, 1) <= distance + min(other.low, 0) else distance


@inner
def _shift(lookup: Lookup, op: IssuedOp, words: Array[int], shifts: Shifts) -> None:
    for index in range(op.first_relocation, op.first_relocation + op.relocations):
        each = lookup.relocations[index]
        if each.number:
            base = words[each.base_word]
            shifts.base[each.number] = base - each.base
            shifts.address[each.number] = base + words[each.offset_word] - each.address


@inner
def note_placements(order: Order, lookup: Lookup, number: int, words: Array[int]) -> None:
    """Lists the tensors that a row's relocated operands lie in, once each."""
    head, op, placements = order.head[0], order.ops[number], lookup.placements
    for index in range(op.first_relocation, op.first_relocation + op.relocations):
        each = lookup.relocations[index]
        if not each.number:
            return
        base, size = words[each.base_word], words[each.size_word]
        bucket = mixed(each.name << 32 | base, size) & (len(lookup.buckets) - 1)
        at = lookup.buckets[bucket]
        while at and not (
            placements[at].name == each.name
            and placements[at].base == base
            and placements[at].size == size
        ):
            at = placements[at].next
        if not at:
            at = head.placements = head.placements + 1
            new = placements[at]
            new.name, new.base, new.size, new.op, new.used = each.name, base, size, number, True
            new.next, lookup.buckets[bucket] = lookup.buckets[bucket], at
        if each.high > each.low:
            placements[at].reach = max(placements[at].reach, words[each.offset_word] + each.high)
