"""How long the vector unit of dav-3510 takes over the instructions of one vector function.

It dispatches them in order into a window, from which each starts once its inputs and a port are
ready. So iterations overlap, across inner and outer loops alike, as far as the window reaches.
"""

from __future__ import annotations

import functools
from typing import Annotated, NamedTuple

import attrs
import numpy as np

from ascdsl_backends.interpreter.native.compiler import entry, inlined
from ascdsl_backends.interpreter.native.tables import (
    Array,
    Record,
    Table,
    f64,
    i64,
    typed,
    zeros,
)
from ascdsl_backends.interpreter.timing.banks import bank_cycles
from ascdsl_backends.interpreter.timing.vector_rates import (
    LOADS,
    SINGLE_ISSUE,
    STORES,
    VectorCost,
    port_cycles,
    rate_of,
)
from ascdsl_isa.instructions.definition.steps import LOOP, TRIP, RegisterCode, RegisterOp
from ascdsl_isa.machine.granules import REPEAT_BYTES
from ascdsl_isa.machine.target import Target

_PORTS = 6
_ARITHMETIC, _SLOW, _SINGLE, _LOAD, _STORE, _UB = range(_PORTS)
"""A slow unit, such as that of exp, works beside its arithmetic port."""
_PLAIN, _TRANSFER, _BARRIER = range(3)
_CALENDAR_CYCLES = 1024


class Priced(Record):
    """What one RegisterOp takes."""

    kind: i64
    places: i64  # in the window; a sequence of instructions takes several
    dispatch: f64
    latency: f64
    ports: Annotated[Array[f64], _PORTS]  # cycles of each kind of port, with all of that kind
    elements: i64
    read_bytes: i64
    write_bytes: i64


class Booking(Record):
    """How much of one cycle of a port is taken."""

    cycle: i64
    taken: f64


class Machine(NamedTuple):
    calendars: Array[Array[Booking]]
    full_until: Array[int]
    """Per port: no instruction that is still to come can have an earlier cycle."""
    window: Array[float]
    """When each place comes free. They do so in order."""
    ready: Array[float]
    """Per instruction, when its result can be used."""


@functools.lru_cache(maxsize=512)
def register_cost(code: RegisterCode, target: Target) -> VectorCost:
    priced = _prices(code.ops, target)
    cycles = plain = _cycles(code, priced, target)
    if any(op and op.blocks for op in code.ops):
        apart = tuple(op and attrs.evolve(op, blocks=None) for op in code.ops)
        priced = _prices(apart, target)
        plain = _cycles(code, priced, target)
    counts = np.bincount(code.order, minlength=len(code.ops))
    peak = float((counts @ priced["ports"]).max())
    volumes = (int(counts @ priced[name]) for name in ("elements", "read_bytes", "write_bytes"))
    return VectorCost(cycles, max(cycles - plain, 0), peak, *volumes)


def _cycles(code: RegisterCode, priced: Array[Priced], target: Target) -> float:
    machine = Machine(
        zeros(Booking, _PORTS, _CALENDAR_CYCLES),
        zeros(np.int64, _PORTS),
        zeros(np.float64, max(round(target.rates.vector.window), 1)),
        zeros(np.float64, len(code.order)),
    )
    return _run(machine, priced, typed(code.order), typed(code.inputs))


@functools.lru_cache(maxsize=256)
def _prices(ops: tuple[RegisterOp | None, ...], target: Target) -> Array[Priced]:
    table = Table(Priced, len(ops) + 1)
    for op in ops:
        table.append(**(_price(op, target) if op else {}))
    return table.array[: len(ops)]


def _price(op: RegisterOp, target: Target) -> dict[str, object]:
    vector, banks = target.rates.vector, target.rates.banks
    if op.rate == LOOP:
        return {"dispatch": vector.loop_cycles}
    if op.rate == TRIP:
        return {"dispatch": vector.trip_cycles / op.unroll}
    rate, cycles = rate_of(op, vector), port_cycles(op, vector)
    ports, places = np.zeros(_PORTS), 1
    fields: dict[str, object] = {"latency": vector.latency_cycles[rate]}
    if rate in LOADS | STORES:
        if op.blocks:
            sides = ((), [op.blocks]) if rate in STORES else ([op.blocks], ())
            cycles = max(cycles, bank_cycles(banks, 1, *sides))
        ports[_UB] = cycles / banks.accesses_per_group
        if rate in STORES:
            ports[_STORE] = cycles
        else:
            ports[_LOAD] = cycles / (vector.load_ports if rate == "load" else 1)
        fields |= {
            "kind": _TRANSFER,
            "write_bytes" if rate in STORES else "read_bytes": REPEAT_BYTES,
        }
    elif rate == "barrier":
        fields["kind"] = _BARRIER
    elif rate != "mask":
        places = 1 if rate == op.rate else max(round(cycles), 1)
        ports[_ARITHMETIC] = places / vector.arithmetic_ports
        if rate in SINGLE_ISSUE:
            ports[_SINGLE] = cycles
        elif cycles > places:
            ports[_SLOW] = cycles / vector.arithmetic_ports
        fields["elements"] = REPEAT_BYTES * 8 // op.bits
    return fields | {"ports": ports, "places": places, "dispatch": 1 / vector.dispatch_width}


@inlined
def _book(machine: Machine, port: int, cycles: float, now: float, ready: float) -> float:
    """Takes the earliest free cycles of a port from `ready` on. Returns when they begin."""
    calendar, begin = machine.calendars[port], -1.0
    full_until = max(machine.full_until[port], int(now))
    cycle = max(int(ready), full_until)
    while cycles > 0:
        booking = calendar[cycle & (_CALENDAR_CYCLES - 1)]
        if booking.cycle != cycle:
            booking.cycle, booking.taken = cycle, 0.0
        part = min(1 - booking.taken, cycles)
        if part > 0 and begin < 0:
            begin = max(ready, float(cycle))
        booking.taken += part
        cycles -= part
        full_until += cycle == full_until and booking.taken >= 1
        cycle += 1
    machine.full_until[port] = full_until
    return begin


@entry
def _run(
    machine: Machine, priced: Array[Priced], order: Array[int], inputs: Array[Array[int]]
) -> float:
    window, place = machine.window, 0
    now = finished = fence = 0.0
    for index in range(len(order)):
        op = priced[order[index]]
        if op.places:
            now = max(now, window[place])
        start = max(now, fence) if op.kind == _TRANSFER else now
        for slot in range(inputs.shape[1]):
            if inputs[index, slot] >= 0:
                start = max(start, machine.ready[inputs[index, slot]])
        longest = op.latency
        for port in range(_PORTS):
            if op.ports[port] > 0:
                start = _book(machine, port, op.ports[port], now, start)
                longest = max(longest, op.ports[port])
        if op.kind == _BARRIER:
            start = fence = max(start, finished) + op.latency
            longest = 0.0
        machine.ready[index] = start + longest
        finished = max(finished, start + longest)
        for _ in range(min(op.places, len(window))):
            window[place] = finished
            place = place + 1 if place + 1 < len(window) else 0
        now += op.dispatch
    return finished
