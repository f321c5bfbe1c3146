"""Sets of the bytes of a register, by number."""

from __future__ import annotations

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import leading_zeros, mixed, trailing_zeros
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.registers.records import ALL, NONE, SLOT_WORDS, Call

MOST_PER_NODE = 12


@inlined
def forget_sets(call: Call) -> None:
    """Only NONE and ALL remain. The known demands go too, since they refer to sets."""
    for slot in range(len(call.set_slots)):
        call.set_slots[slot] = call.demand_slots[slot] = 0
    call.progress[0].sets, call.progress[0].demands = ALL + 1, 1


@inlined
def number_of(call: Call, first: int) -> int:
    """That of the set whose words lie in `call.bits`, from this one on."""
    some, every = 0, -1
    for word in range(first, first + SLOT_WORDS):
        some, every = some | call.bits[word], every & call.bits[word]
    return ALL if every == -1 else _listed(call, first) if some else NONE


@inner
def _listed(call: Call, first: int) -> int:
    hashed, mask = 0, len(call.set_slots) - 1
    for word in range(SLOT_WORDS):
        hashed = mixed(hashed, call.bits[first + word])
    slot, differences = hashed >> 20 & mask, 1
    while differences and call.set_slots[slot]:
        differences = 0
        for word in range(SLOT_WORDS):
            differences |= call.sets[call.set_slots[slot]].words[word] ^ call.bits[first + word]
        slot = slot + (differences != 0) & mask
    if differences:
        call.set_slots[slot] = call.progress[0].sets
        call.progress[0].sets += 1
        new, starts, carry = call.sets[call.set_slots[slot]], 0, 0
        for word in range(SLOT_WORDS):
            bits = new.words[word] = call.bits[first + word]
            if bits and not starts:
                new.first = 64 * word + trailing_zeros(bits)
            if bits:
                new.end = 64 * word + 64 - leading_zeros(bits)
            rising, carry = bits & ~(bits << 1 | carry), bits >> 63 & 1
            starts += (rising != 0) + (rising != rising & -rising)
        new.solid = starts == 1
    return call.set_slots[slot]


@inlined
def union(call: Call, one: int, other: int) -> int:
    if min(one, other) == NONE or one == other:
        return one | other
    for word in range(SLOT_WORDS):
        call.bits[word] = call.sets[one].words[word] | call.sets[other].words[word]
    return number_of(call, 0)


@inlined
def word_of(call: Call, numbers: Array[int], word: int) -> int:
    """One word of some sets that stand one after another."""
    return call.sets[numbers[word // SLOT_WORDS]].words[word % SLOT_WORDS]
