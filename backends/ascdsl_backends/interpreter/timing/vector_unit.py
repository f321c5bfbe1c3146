"""What vector work costs: instructions on UB, and vector functions."""

from __future__ import annotations

import attrs

from ascdsl_backends.interpreter.timing.banks import bank_cycles
from ascdsl_backends.interpreter.timing.register_code import register_cost
from ascdsl_backends.interpreter.timing.vector_rates import (
    LOADS,
    SINGLE_ISSUE,
    VectorCost,
    port_cycles,
    rate_of,
)
from ascdsl_isa.instructions.definition.numbering import Numbering
from ascdsl_isa.instructions.definition.steps import RegisterCode, VectorWork
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import REPEAT_BYTES, ceil_div
from ascdsl_isa.machine.rates import Rates, VectorRates
from ascdsl_isa.machine.target import Target


def vector_cost(work: VectorWork | RegisterCode, target: Target) -> VectorCost:
    if isinstance(work, VectorWork):
        return _on_ub(work, target.rates)
    return register_cost(work, target)


def extra_latency(work: VectorWork, rates: VectorRates, *, first: bool) -> float:
    """What a chip with registers adds to the start-up of a simple instruction on UB.

    It runs each pass as a loop of register instructions. A later pass waits for the stores of the
    one before it.
    """
    if not (latencies := rates.latency_cycles):
        return 0
    own = latencies.get(rate_of(work, rates), latencies["simple"])
    if first:
        return max(own - latencies["simple"], 0)
    return latencies["store"] + latencies["barrier"] + latencies["load"] + own


def _on_ub(work: VectorWork, rates: Rates) -> VectorCost:
    if work.repeats <= 0:
        return VectorCost(0, 0, 0, 0, 0, 0)
    least = least_cycles(work, rates)
    cycles = bank_cycles(rates.banks, work.repeats, work.reads, work.writes, least)
    return attrs.evolve(
        volume_of(work, least), cycles=cycles, bank_cycles=cycles - least * work.repeats
    )


def least_cycles(work: VectorWork, rates: Rates) -> float:
    """Those of one repeat, if its banks do not conflict."""
    ports = 1 if work.rate in SINGLE_ISSUE | LOADS else rates.vector.arithmetic_ports
    streams = len(Numbering(region.start for region in work.reads).items) + len(work.writes)
    banks = rates.banks
    # With few groups, every repeat uses them all, wherever its operands lie.
    crowding = ceil_div(
        streams * REPEAT_BYTES, BLOCK_BYTES * banks.groups * banks.accesses_per_group
    )
    return max(port_cycles(work, rates.vector) / ports, crowding, 1)


def volume_of(work: VectorWork, least: float) -> VectorCost:
    """Its cost without its cycles."""
    return VectorCost(
        0,
        0,
        least * work.repeats,
        work.repeats * REPEAT_BYTES * 8 // work.bits,
        sum(region.size for region in work.reads),
        sum(region.size for region in work.writes),
    )
