"""Which of the target's vector rates applies to an instruction."""

from __future__ import annotations

import attrs

from ascdsl_isa.instructions.definition.steps import RegisterOp, VectorWork
from ascdsl_isa.machine.rates import VectorRates

LOADS = frozenset({"load", "load_strided", "load_unaligned", "gather", "gatherb"})
STORES = frozenset({"store", "store_strided", "store_unaligned"})
SINGLE_ISSUE = frozenset({"reduce_repeat", "reduce_block", "gather_mask", "shuffle", "sort"})


@attrs.frozen
class VectorCost:
    cycles: float
    bank_cycles: float
    """The part of `cycles` that better addresses would save."""
    peak_cycles: float
    """What it takes of the busiest port."""
    elements: int
    read_bytes: int
    write_bytes: int


def rate_of(work: VectorWork | RegisterOp, rates: VectorRates) -> str:
    """Arithmetic on 64 bits is a sequence of instructions, and has a rate of its own."""
    sequence = f"{work.rate}_64"
    return sequence if work.bits == 64 and sequence in rates.repeat_cycles_32 else work.rate


def port_cycles(work: VectorWork | RegisterOp, rates: VectorRates) -> float:
    table = rates.repeat_cycles_16 if work.bits <= 16 else rates.repeat_cycles_32
    return table[rate_of(work, rates)]
