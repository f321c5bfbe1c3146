"""Links a trace into a graph of values, and finds which bytes of each one matter.

A load then needs only the bytes that reach UB again, so a tail may run past its tensor's end.
"""

from __future__ import annotations

from ascdsl_backends.interpreter.formulas.calls import BASES_BYTES, DATA, SCRATCH
from ascdsl_backends.interpreter.formulas.dependence import WORDS
from ascdsl_backends.interpreter.native.compiler import entry, inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import call_with_two, load64, store64
from ascdsl_backends.interpreter.native.references import by_reference
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.records import (
    MASK_SLOT,
    NO_MASK,
    SLOT_WORDS,
    SLOTS,
    UNWRITTEN,
    Call,
    Form,
    Node,
)
from ascdsl_isa.instructions.register.base import REGISTER_BYTES

_MASK_WORDS = MASK_SLOT * SLOT_WORDS
_BYTES_TO_BITS = 0x0102040810204080
"""A product with this gathers the lowest bits of eight bytes in its highest byte."""


@entry
def find_what_matters(arrays: Call, latest: Array[int], scratch: int) -> None:
    """`latest` has room for a value for each register, and `scratch` for the registers."""
    call = by_reference(arrays)
    for word in range(2 * SLOT_WORDS):
        call.nodes[UNWRITTEN].gate[word] = call.nodes[NO_MASK].gate[word] = -1
    call.nodes[NO_MASK].exact = True
    for register in range(len(latest)):
        latest[register] = 2 * UNWRITTEN
    store64(scratch + 8 * SCRATCH, scratch + BASES_BYTES)
    store64(scratch + 8 * DATA, scratch + BASES_BYTES - 8)
    for index in range(len(call.trace)):
        if not _link(call, index, latest, scratch):
            return
    for index in range(len(call.trace) - 1, -1, -1):
        if not _want_inputs(call, index):
            return


@inlined
def fail(call: Call, fault: int, node: int, first: int, second: int) -> bool:
    verdict = call.verdict[0]
    verdict.fault, verdict.node, verdict.first, verdict.second = fault, node, first, second
    return False


@inlined
def _link(call: Call, index: int, latest: Array[int], scratch: int) -> bool:
    issued, node = call.trace[index], call.nodes[index]
    form = call.forms[issued.form]
    if not form.low <= issued.number <= form.high:
        return fail(call, records.BAD_OPERAND, index, 0, 0)
    if form.groups and not -form.groups <= issued.which < form.groups:
        return fail(call, records.BAD_OPERAND, index, 0, 0)
    if form.groups and (issued.base + issued.offset) & form.alignment - 1:
        return fail(call, records.MISALIGNED, index, 0, 0)
    if form.kind > records.BARRIER:
        return True
    node.exact = form.kind == records.MAKE_MASK
    for slot in range(SLOTS):
        node.inputs[slot] = latest[form.inputs[slot]] if form.inputs[slot] >= 0 else 2 * NO_MASK
        node.exact &= call.nodes[node.inputs[slot] >> 1].exact
    node.surely_on = call.nodes[node.inputs[MASK_SLOT] >> 1].exact
    bound = node.inputs[0 if form.copies else MASK_SLOT] if form.zeroes else 2 * NO_MASK
    for word in range(SLOT_WORDS):
        node.on[word] = _gate(call, node.inputs[MASK_SLOT], word)
        node.gate[word] = node.gate[SLOT_WORDS + word] = _gate(call, bound, word)
    if node.exact:
        store64(scratch + BASES_BYTES - 8, issued.number)
        call_with_two(form.function, form.layout, scratch)
    for output in range(1 + (form.outputs[1] >= 0) if form.outputs[0] >= 0 else 0):
        latest[form.outputs[output]] = 2 * index + output
        made = scratch + BASES_BYTES + REGISTER_BYTES * form.outputs[output]
        for word in range(SLOT_WORDS if node.exact else 0):
            bits = 0
            for part in range(8):
                bits |= (
                    load64(made + 64 * word + 8 * part) * _BYTES_TO_BITS >> 56 & 255
                ) << 8 * part
            node.gate[SLOT_WORDS * output + word] = bits
    return True


@inlined
def _gate(call: Call, value: int, word: int) -> int:
    return call.nodes[value >> 1].gate[(value & 1) * SLOT_WORDS + word]


@inlined
def _want_inputs(call: Call, index: int) -> bool:
    node, form = call.nodes[index], call.forms[call.trace[index].form]
    stores = records.STORE <= form.kind <= records.SCATTER
    if not (node.live or stores):
        return True
    if form.latest and _alike(call, form, index, form.latest - 1):
        before = call.nodes[form.latest - 1]
        for word in range(WORDS):
            node.needs[word], node.wanted[word >> 1] = before.needs[word], before.wanted[word >> 1]
    else:
        _find_needs(call, form, node, call.trace[index].number)
    form.latest = index + 1
    for word in range(2 * SLOT_WORDS):
        node.live |= node.wanted[word] != 0 or form.kind == records.SCATTER
    for slot in range(SLOTS):
        if node.live and form.inputs[slot] >= 0:
            source, needed = call.nodes[node.inputs[slot] >> 1], 0
            for word in range(SLOT_WORDS):
                needed |= node.needs[slot * SLOT_WORDS + word]
                place = (node.inputs[slot] & 1) * SLOT_WORDS + word
                source.wanted[place] |= node.needs[slot * SLOT_WORDS + word]
            if needed and node.inputs[slot] == 2 * UNWRITTEN:
                return fail(call, records.NOT_WRITTEN, index, slot, 0)
            # What is known of a mask has to be true when the function runs, too.
            source.live |= needed != 0 or slot == MASK_SLOT or source.exact
    return True


@inlined
def _alike(call: Call, form: Form, index: int, other: int) -> bool:
    """Whether two issues of a form have the same needs, as most iterations of a loop do."""
    node, before = call.nodes[index], call.nodes[other]
    differences = call.trace[index].number ^ call.trace[other].number if form.counted else 0
    for word in range(2 * SLOT_WORDS):
        differences |= node.on[word >> 1] ^ before.on[word >> 1]
        if not records.STORE <= form.kind <= records.SCATTER:
            differences |= node.wanted[word] ^ before.wanted[word]
    return differences == 0 and node.surely_on == before.surely_on


@inlined
def may_be_on(sources: Array[int], node: Node) -> bool:
    """For the byte with these sources, whether its lane may be enabled, or has no mask."""
    governing = enabling = 0
    for word in range(SLOT_WORDS):
        governing |= sources[_MASK_WORDS + word]
        enabling |= sources[_MASK_WORDS + word] & node.on[word]
    return enabling != 0 or governing == 0


@inner
def _find_needs(call: Call, form: Form, node: Node, number: int) -> None:
    for byte in range(number * form.element if form.counted else form.rows):
        sources = call.dependences[form.first_row + byte]
        on = may_be_on(sources, node)
        if on and records.STORE <= form.kind <= records.SCATTER:
            node.wanted[byte >> 6] |= 1 << (byte & 63)
        if node.wanted[byte >> 6] >> (byte & 63) & 1:
            if_on, if_off = -1 if on else 0, 0 if on and node.surely_on else -1
            for word in range(WORDS):
                node.needs[word] |= sources[word] & if_on | sources[WORDS + word] & if_off
    for word in range(SLOT_WORDS):
        lanes = node.needs[_MASK_WORDS + word] & node.on[word]
        node.needs[_MASK_WORDS + word] = 0 if node.surely_on else lanes
        if form.masks_sources:
            node.needs[word] &= lanes * ((1 << form.element) - 1)
