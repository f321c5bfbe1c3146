"""What vector work costs: instructions on UB, and loops of register instructions."""

from __future__ import annotations

import collections

import attrs

from ascdsl_backends.interpreter.timing.banks import bank_cycles
from ascdsl_isa.instructions.definition.steps import RegisterLoop, RegisterOp, VectorWork
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import REPEAT_BYTES, ceil_div
from ascdsl_isa.machine.rates import Rates, VectorRates

_LOADS = frozenset({"load", "load_strided", "gather", "gatherb"})
_STORES = frozenset({"store", "store_strided"})
_SINGLE_ISSUE = frozenset({"reduce_repeat", "reduce_block", "gather_mask", "shuffle", "sort"})
_FREE = frozenset({"mask", "barrier"})
_SETTLING_TRIPS = 8


@attrs.frozen
class VectorCost:
    cycles: float
    bank_cycles: float
    """The part of `cycles` that better addresses would save."""
    elements: int
    read_bytes: int
    write_bytes: int


def vector_cost(work: VectorWork | RegisterLoop, rates: Rates) -> VectorCost:
    return _on_ub(work, rates) if isinstance(work, VectorWork) else _in_registers(work, rates)


def _port_cycles(work: VectorWork | RegisterOp, rates: VectorRates) -> float:
    return (rates.repeat_cycles_16 if work.bits <= 16 else rates.repeat_cycles_32)[work.rate]


def _on_ub(work: VectorWork, rates: Rates) -> VectorCost:
    if work.repeats <= 0:
        return VectorCost(0, 0, 0, 0, 0)
    least = least_cycles(work, rates)
    cycles = bank_cycles(rates.banks, work.repeats, work.reads, work.writes, least)
    return attrs.evolve(volume_of(work), cycles=cycles, bank_cycles=cycles - least * work.repeats)


def least_cycles(work: VectorWork, rates: Rates) -> float:
    """Those of one repeat, if its banks do not conflict."""
    ports = 1 if work.rate in _SINGLE_ISSUE | _LOADS else rates.vector.arithmetic_ports
    streams = len({region.start for region in work.reads}) + len(work.writes)
    banks = rates.banks
    # With few groups, every repeat uses them all, wherever its operands lie.
    crowding = ceil_div(
        streams * REPEAT_BYTES, BLOCK_BYTES * banks.groups * banks.accesses_per_group
    )
    return max(_port_cycles(work, rates.vector) / ports, crowding, 1)


def volume_of(work: VectorWork) -> VectorCost:
    """Its cost without its cycles."""
    return VectorCost(
        0,
        0,
        work.repeats * REPEAT_BYTES * 8 // work.bits,
        sum(region.size for region in work.reads),
        sum(region.size for region in work.writes),
    )


def _in_registers(loop: RegisterLoop, rates: Rates) -> VectorCost:
    """The first iteration takes its whole chain. Later ones follow at the tightest bound."""
    if loop.trips <= 0 or not loop.body:
        return VectorCost(0, 0, 0, 0, 0)
    chain, recurrence = _chains(loop.body, rates.vector)
    in_flight = len(loop.body) + 1 / loop.unroll  # the loop's branch takes a place too
    latency_bound = max(recurrence, min(chain * in_flight / rates.vector.window, chain))
    plain = max(latency_bound, _port_bound(loop.body, rates, conflicts=False))
    interval = max(latency_bound, _port_bound(loop.body, rates, conflicts=True))
    kinds = [op.rate for op in loop.body]
    arithmetic = [op for op in loop.body if op.rate not in _LOADS | _STORES | _FREE]
    return VectorCost(
        max(chain, interval) + (loop.trips - 1) * interval,
        (loop.trips - 1) * (interval - plain),
        loop.trips * sum(REPEAT_BYTES * 8 // op.bits for op in arithmetic),
        loop.trips * REPEAT_BYTES * sum(kind in _LOADS for kind in kinds),
        loop.trips * REPEAT_BYTES * sum(kind in _STORES for kind in kinds),
    )


def _chains(body: tuple[RegisterOp, ...], rates: VectorRates) -> tuple[float, float]:
    """The latency of one iteration, and what each further one adds through carried values."""
    previous = [0.0] * len(body)
    lengths = []
    floor = 0.0
    for _ in range(_SETTLING_TRIPS):
        ready: list[float] = []
        for op in body:
            if op.rate == "barrier":
                floor = max(*ready, *previous, floor)
            inputs = [ready[at] for at in op.after] + [previous[at] for at in op.carried]
            ready.append(max([floor, *inputs]) + rates.latency_cycles[op.rate])
        lengths.append(ready)
        previous = ready
    half = _SETTLING_TRIPS // 2
    growth = max(late - early for early, late in zip(lengths[-1 - half], previous, strict=True))
    return max(lengths[0]), growth / half


def _port_bound(body: tuple[RegisterOp, ...], rates: Rates, *, conflicts: bool) -> float:
    """The cycles per iteration of the busiest port. A slow unit works beside its port."""
    vector = rates.vector
    busy: dict[str, float] = collections.defaultdict(float)
    for op in body:
        cycles = _port_cycles(op, vector)
        stores = op.rate in _STORES
        if conflicts and op.blocks is not None:
            sides = ((), [op.blocks]) if stores else ([op.blocks], ())
            cycles = max(cycles, bank_cycles(rates.banks, 1, *sides))
        if stores or op.rate in _LOADS:
            busy["stores" if stores else "loads"] += cycles / (
                vector.load_ports if op.rate == "load" else 1
            )
            busy["ub"] += cycles / rates.banks.accesses_per_group
        elif op.rate not in _FREE:
            busy["issue"] += 1 / vector.arithmetic_ports
            if op.rate in _SINGLE_ISSUE:
                busy["single"] += cycles
            elif cycles > 1:
                busy["slow"] += cycles / vector.arithmetic_ports
    return max([1.0, *busy.values()])
