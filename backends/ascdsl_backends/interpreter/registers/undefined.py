"""How undefined data passes through an analysed trace."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from ascdsl_backends.interpreter.formulas.dependence import WORDS
from ascdsl_backends.interpreter.native.compiler import entry, inlined
from ascdsl_backends.interpreter.native.references import by_reference
from ascdsl_backends.interpreter.native.tables import (
    Array,
    zeros,
)
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.accesses import block_address, table_bytes
from ascdsl_backends.interpreter.registers.byte_sets import word_of
from ascdsl_backends.interpreter.registers.liveness import may_be_on
from ascdsl_backends.interpreter.registers.records import (
    SLOT_WORDS,
    Call,
)
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.definition.steps import NDArray


def defined_after(
    call: Call, capacity: int, reads: Iterable[tuple[Region, NDArray]], writes: Sequence[Region]
) -> Sequence[NDArray]:
    """From which bytes of each region are defined before the call, those that are after it."""
    taints = zeros(np.uint8, capacity)

    def view(region: Region) -> NDArray:
        return np.ndarray(region.shape, np.uint8, taints, region.start, region.strides)

    for region, defined in reads:
        view(region)[...] = ~defined
    _spread_undefined(
        call, taints, zeros(np.int64, call.verdict[0].length + 2, WORDS + 2 * SLOT_WORDS)
    )
    return [view(region) == 0 for region in writes]


@entry
def _spread_undefined(arrays: Call, taints: Array[int], held: Array[Array[int]]) -> None:
    """Runs the function on `taints`, which is 1 for each undefined byte of UB.

    `held` has a zeroed row for each node: the undefined bytes of its inputs, then of its outputs.
    """
    call = by_reference(arrays)
    for index in range(call.verdict[0].length):
        node, form, row = call.nodes[index], call.forms[call.trace[index].form], held[index]
        if not node.live:
            continue
        start, everything = block_address(call, index, 0), False
        end = start + table_bytes(call, index, len(taints)) if form.kind <= records.SCATTER else 0
        for word in range(WORDS):
            value = node.inputs[word // SLOT_WORDS]
            row[word] = held[value >> 1, WORDS + (value & 1) * SLOT_WORDS + word % SLOT_WORDS]
            row[word] &= word_of(call, node.demand.needs, word)
        if form.kind == records.LOAD:
            for byte in range(64 * 2 * SLOT_WORDS):
                if word_of(call, node.demand.needs, byte >> 6) >> (byte & 63) & 1:
                    at = block_address(call, index, byte >> 5) + (byte & 31)
                    row[byte >> 6] |= taints[at] << (byte & 63)
        elif form.kind == records.GATHER:
            everything = True
            for at in range(start, end):
                everything &= taints[at] != 0
        anything = _spread(call, index, row, everything)
        if form.kind == records.STORE:
            for byte in range(form.rows):
                if word_of(call, node.demand.wanted, byte >> 6) >> (byte & 63) & 1:
                    at = block_address(call, index, byte >> 5) + (byte & 31)
                    taints[at] = row[WORDS + (byte >> 6)] >> (byte & 63) & 1
        elif form.kind == records.SCATTER:
            for at in range(start, end):
                taints[at] = anything


@inlined
def _spread(call: Call, index: int, row: Array[int], everything: bool) -> bool:
    form = call.forms[call.trace[index].form]
    demand, any_input, any_output = call.nodes[index].demand, 0, False
    for word in range(WORDS):
        any_input |= row[word]
    for byte in range(form.rows if any_input or everything else 0):
        sources, met = call.dependences[form.first_row + byte], 0
        on = may_be_on(sources, call.sets[demand.on].words)
        if_on, if_off = -1 if on else 0, 0 if on and demand.surely_on else -1
        for word in range(WORDS):
            met |= (sources[word] & if_on | sources[WORDS + word] & if_off) & row[word]
        if met or everything:
            row[WORDS + (byte >> 6)] |= 1 << (byte & 63)
            any_output = True
    return any_output
