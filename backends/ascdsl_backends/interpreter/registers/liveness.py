"""Links a trace into a graph of values, and finds which bytes of each one matter.

A load then needs only the bytes that reach UB again, so a tail may run past its tensor's end.
"""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.formulas.calls import BASES_BYTES, DATA, SCRATCH
from ascdsl_backends.interpreter.formulas.dependence import WORDS
from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import (
    address_of,
    bitwise_or_of,
    call_with_two,
    lowest_bits,
    mixed,
    store64,
)
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.byte_sets import (
    MOST_PER_NODE,
    forget_sets,
    number_of,
    union,
    word_of,
)
from ascdsl_backends.interpreter.registers.records import (
    ALL,
    MASK_SLOT,
    NO_MASK,
    NONE,
    SLOT_WORDS,
    SLOTS,
    UNWRITTEN,
    Call,
    Demand,
    Form,
    KnownDemand,
)
from ascdsl_isa.instructions.register.base import REGISTER_BYTES

_MASK_WORDS = MASK_SLOT * SLOT_WORDS
_unite = bitwise_or_of(WORDS)


@inner
def find_what_matters(call: Call) -> bool:
    """False at a fault."""
    if 2 * max(call.progress[0].sets, call.progress[0].demands) > len(call.sets):
        forget_sets(call)
    for register in range(len(call.values)):
        call.values[register] = 2 * UNWRITTEN
    call.values[-1] = 2 * NO_MASK
    for form in call.forms:
        form.latest = 0
    length = call.verdict[0].length
    for index in range(length):
        if not _link(call, index):
            return False
    for form in call.forms:
        form.latest = 0
    index = length - 1
    while index >= 0 and _want_inputs(call, index):
        index -= 1
    return index < 0


@inlined
def fail(call: Call, fault: int, node: int, first: int, second: int) -> bool:
    verdict = call.verdict[0]
    verdict.fault, verdict.node, verdict.first, verdict.second = fault, node, first, second
    return False


@inlined
def _has_room(call: Call) -> bool:
    return max(call.progress[0].sets, call.progress[0].demands) + MOST_PER_NODE < len(call.sets)


@inlined
def _link(call: Call, index: int) -> bool:
    issued, node = call.trace[np.uint64(index)], call.nodes[np.uint64(index)]
    form = call.forms[np.uint64(issued.form)]
    node.live, node.mark = False, 0
    if not form.low <= issued.number <= form.high:
        return fail(call, records.BAD_OPERAND, index, 0, 0)
    if form.groups and not -form.groups <= issued.which < form.groups:
        return fail(call, records.BAD_OPERAND, index, 0, 0)
    if form.groups and (issued.base + issued.offset) & form.alignment - 1:
        return fail(call, records.MISALIGNED, index, 0, 0)
    for slot in range(SLOTS):
        node.inputs[slot] = call.values[form.inputs[slot]]
    if form.kind > records.BARRIER:
        return True
    mask = node.inputs[MASK_SLOT]
    node.demand.on, node.demand.surely_on = _gate(call, mask), call.nodes[mask >> 1].exact
    node.demand.wanted[0] = node.demand.wanted[1] = NONE
    bound = _gate(call, node.inputs[0 if form.copies else MASK_SLOT]) if form.zeroes else ALL
    node.gates[0] = node.gates[1] = bound
    node.exact = form.kind == records.MAKE_MASK
    for slot in range(SLOTS if node.exact else 0):
        node.exact &= call.nodes[node.inputs[slot] >> 1].exact
    if node.exact:
        if not _has_room(call):
            return fail(call, records.NO_ROOM, index, 0, 0)
        _make_mask(call, form, index)
    for output in range(2):
        if form.outputs[output] >= 0:
            call.values[np.uint32(form.outputs[output])] = 2 * index + output
    return True


@inlined
def _gate(call: Call, value: int) -> int:
    return call.nodes[value >> 1].gates[value & 1]


@inlined
def _make_mask(call: Call, form: Form, index: int) -> None:
    """A mask that needs no data is known now."""
    issued, node, scratch = call.trace[index], call.nodes[index], address_of(call.scratch)
    alone = max(form.inputs[0], form.inputs[MASK_SLOT], form.outputs[1]) < 0 and not issued.slope
    still_held = alone and form.latest and call.values[form.outputs[0]] == 2 * form.latest - 2
    if still_held and issued.number == call.trace[form.latest - 1].number:
        node.gates[0], form.latest = call.nodes[form.latest - 1].gates[0], index + 1
        return
    store64(scratch + 8 * SCRATCH, scratch + BASES_BYTES)
    store64(scratch + 8 * DATA, scratch + BASES_BYTES - 8)
    store64(scratch + BASES_BYTES - 8, issued.number)
    call_with_two(form.function, form.layout, scratch)
    for output in range(1 + (form.outputs[1] >= 0)):
        made = scratch + BASES_BYTES + REGISTER_BYTES * form.outputs[output]
        for word in range(SLOT_WORDS):
            call.bits[word] = lowest_bits(made + 64 * word)
        node.gates[output] = number_of(call, 0)
    # With equal numbers, the iterations of a loop share their calls.
    if alone and form.latest and call.nodes[form.latest - 1].gates[0] == node.gates[0]:
        issued.number = call.trace[form.latest - 1].number
    form.latest = index + 1


@inlined
def _want_inputs(call: Call, index: int) -> bool:
    node, issued = call.nodes[np.uint64(index)], call.trace[np.uint64(index)]
    form, demand = call.forms[np.uint64(issued.form)], node.demand
    stores = records.STORE <= form.kind <= records.SCATTER
    if not (node.live or stores):
        return True
    if not _has_room(call):
        return fail(call, records.NO_ROOM, index, 0, 0)
    number = issued.number if form.counted else 0
    known = call.demands[np.uint32(form.latest)]
    if not _answers(known, issued.form, number, demand):
        form.latest = _find_demand(call, issued.form, number, demand)
        known = call.demands[np.uint32(form.latest)]
    node.demand = known.demand
    node.live |= (demand.wanted[0] | demand.wanted[1]) != NONE or form.kind == records.SCATTER
    for slot in range(SLOTS):
        if node.live and form.inputs[slot] >= 0:
            value, needed = node.inputs[slot], demand.needs[slot]
            if value < 0:
                if needed:
                    return fail(call, records.NOT_WRITTEN, index, slot, 0)
                continue
            source = call.nodes[np.uint32(value >> 1)]
            source.demand.wanted[value & 1] = union(call, source.demand.wanted[value & 1], needed)
            # What is known of a mask has to be true when the function runs, too.
            source.live |= needed != NONE or slot == MASK_SLOT or source.exact
    return True


@inlined
def _answers(known: KnownDemand, form: int, number: int, demand: Demand) -> bool:
    """Most iterations of a loop, and most calls, ask the same of a form."""
    differences = (known.form ^ form + 1) | (known.number ^ number) | (known.demand.on ^ demand.on)
    differences |= (known.asked[0] ^ demand.wanted[0]) | (known.asked[1] ^ demand.wanted[1])
    return differences == 0 and known.demand.surely_on == demand.surely_on


@inner
def _find_demand(call: Call, form: int, number: int, asked: Demand) -> int:
    """Returns its place among the known ones."""
    hashed = mixed(mixed(form << 32 | asked.on, number), asked.wanted[0] << 32 | asked.wanted[1])
    slots, mask = call.demand_slots, len(call.demand_slots) - 1
    slot: int = hashed >> 20 & mask
    while slots[slot] and not _answers(call.demands[slots[slot]], form, number, asked):
        slot = slot + 1 & mask
    if not slots[slot]:
        slots[slot] = call.progress[0].demands
        call.progress[0].demands += 1
        known = call.demands[slots[slot]]
        known.form, known.number, known.demand = form + 1, number, asked
        known.asked[0], known.asked[1] = asked.wanted[0], asked.wanted[1]
        _find_needs(call, call.forms[form], known.demand, number)
    return slots[slot]


@inlined
def may_be_on(sources: Array[int], on: Array[int]) -> bool:
    """For the byte with these sources, whether its lane may be enabled, or has no mask."""
    governing = enabling = 0
    for word in range(SLOT_WORDS):
        governing |= sources[_MASK_WORDS + word]
        enabling |= sources[_MASK_WORDS + word] & on[word]
    return enabling != 0 or governing == 0


@inlined
def _find_needs(call: Call, form: Form, demand: Demand, number: int) -> None:
    """`call.bits` holds the words of the needs, and then those of the wanted bytes."""
    bits, enabled = call.bits, call.sets[demand.on].words
    stores = records.STORE <= form.kind <= records.SCATTER
    for word in range(WORDS):
        bits[word] = 0
    for word in range(2 * SLOT_WORDS):
        bits[WORDS + word] = word_of(call, demand.wanted, word)
    for byte in range(number * form.element if form.counted else form.rows):
        at, bit = np.uint64(WORDS + (byte >> 6)), 1 << (byte & 63)
        if stores or bits[at] & bit:
            sources = call.dependences[np.uint64(form.first_row + byte)]
            on = may_be_on(sources, enabled)
            if on:
                bits[at] |= bit
                _unite(address_of(bits), address_of(sources))
            if bits[at] & bit and not (on and demand.surely_on):
                _unite(address_of(bits), address_of(sources) + 8 * WORDS)
    for word in range(SLOT_WORDS):
        lanes = bits[_MASK_WORDS + word] & enabled[word]
        bits[_MASK_WORDS + word] = 0 if demand.surely_on else lanes
        if form.masks_sources:
            bits[word] &= lanes * ((1 << form.element) - 1)
    for slot in range(SLOTS + 2):
        found = number_of(call, slot * SLOT_WORDS)
        if slot < SLOTS:
            demand.needs[slot] = found
        else:
            demand.wanted[slot - SLOTS] = found
