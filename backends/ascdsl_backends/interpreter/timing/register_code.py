"""How long the vector unit of dav-3510 takes over the instructions of one vector function.

It dispatches them in order into a window, from which each starts once its inputs and a port are
ready. So iterations overlap, across inner and outer loops alike, as far as the window reaches.
"""

from __future__ import annotations

import functools
from typing import Annotated, NamedTuple

import attrs
import numpy as np

from ascdsl_backends.interpreter.native.bound import BoundLoop, bind
from ascdsl_backends.interpreter.native.compiler import binder, inlined, inner
from ascdsl_backends.interpreter.native.tables import (
    Array,
    Record,
    Table,
    empty,
    f64,
    i64,
    typed,
    zeros,
)
from ascdsl_backends.interpreter.symbolic import foreign
from ascdsl_backends.interpreter.symbolic.symbols import TRACE
from ascdsl_backends.interpreter.timing.banks import bank_cycles
from ascdsl_backends.interpreter.timing.vector_rates import (
    LOADS,
    SINGLE_ISSUE,
    STORES,
    VectorCost,
    port_cycles,
    rate_of,
)
from ascdsl_isa.instructions.definition.steps import FREE, LOOP, TRIP, RegisterCode, RegisterOp
from ascdsl_isa.machine.granules import REPEAT_BYTES
from ascdsl_isa.machine.target import Target

_PORTS = 6
_ARITHMETIC, _SLOW, _SINGLE, _LOAD, _STORE, _UB = range(_PORTS)
"""A slow unit, such as that of exp, works beside its arithmetic port."""
_PLAIN, _TRANSFER, _BARRIER, _FREE = range(4)
_INPUTS, _OUTPUTS = 4, 2
_CALENDAR_CYCLES = 1024
_TOTALS_KEPT = 1024


class Priced(Record):
    """What one RegisterOp takes."""

    kind: i64
    inputs: Annotated[Array[i64], _INPUTS]  # its registers plus 1, or 0
    outputs: Annotated[Array[i64], _OUTPUTS]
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


class Totals(Record):
    key: i64  # that of the code
    cycles: f64
    peak_cycles: f64
    elements: i64
    read_bytes: i64
    write_bytes: i64


class Machine(NamedTuple):
    given: Array[int]
    """The length and the key of the code."""
    priced: Array[Priced]
    order: Array[int]
    totals: Array[Totals]
    """The result, and then a direct-mapped cache of earlier ones."""
    calendars: Array[Array[Booking]]
    full_until: Array[int]
    """Per port: no instruction that is still to come can have an earlier cycle."""
    used: Array[float]
    """Per port, the sum of its cycles."""
    window: Array[float]
    """When each place comes free. They do so in order."""
    ready: Array[float]
    """Per register, when its latest value can be used. Item 0 stands for none."""


@functools.lru_cache(maxsize=512)
def register_cost(code: RegisterCode, target: Target) -> VectorCost:
    actual = plain = _totals(code, code.ops, target)
    if any(op and op.blocks for op in code.ops):
        plain = _totals(
            code, tuple(op and attrs.evolve(op, blocks=None) for op in code.ops), target
        )
    volumes = plain.elements, plain.read_bytes, plain.write_bytes
    conflicts = max(actual.cycles - plain.cycles, 0)
    return VectorCost(actual.cycles, conflicts, plain.peak_cycles, *volumes)


def _totals(code: RegisterCode, ops: tuple[RegisterOp | None, ...], target: Target) -> Totals:
    trace = TRACE.get()
    kept, key = trace.kept if trace else {}, (code.order.ctypes.data, ops)
    if key not in kept:
        prices = _prices(ops, target)
        machine = Machine(
            *(zeros(np.int64, 2), prices, typed(code.order)),
            zeros(Totals, 1 + (_TOTALS_KEPT if trace else 1)),
            empty(Booking, _PORTS, _CALENDAR_CYCLES),
            empty(np.int64, _PORTS),
            empty(np.float64, _PORTS),
            empty(np.float64, max(round(target.rates.vector.window), 1)),
            empty(np.float64, 1 + max(prices[n].max(initial=0) for n in ("inputs", "outputs"))),
        )
        kept[key] = BoundLoop(_bind_machine), machine
        kept[key][0].bind(machine)
    loop, machine = kept[key]
    foreign.call(loop, machine.given, (code.length, code.key))
    totals: Totals = foreign.result(machine.totals)
    return totals


@functools.lru_cache(maxsize=256)
def _prices(ops: tuple[RegisterOp | None, ...], target: Target) -> Array[Priced]:
    table = Table(Priced, len(ops) + 1)
    for op in ops:
        table.append(**(_price(op, target) | _registers(op) if op else {}))
    return table.array[: len(ops)]


def _registers(op: RegisterOp) -> dict[str, object]:
    inputs, outputs = ([max(each + 1, 0) for each in side] for side in (op.inputs, op.outputs))
    return {
        "inputs": (*inputs, *[0] * _INPUTS)[:_INPUTS],
        "outputs": (*outputs, *[0] * _OUTPUTS)[:_OUTPUTS],
    }


def _price(op: RegisterOp, target: Target) -> dict[str, object]:
    vector, banks = target.rates.vector, target.rates.banks
    if op.rate == FREE:
        return {"kind": _FREE}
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


@binder
def _bind_machine(machine: Machine, room: int) -> int:
    return bind(_price_code, machine, room)


@inner
def _price_code(machine: Machine, unused: int) -> int:
    length, key = machine.given[0], machine.given[1]
    totals = machine.totals[1 + (key >> 1 & len(machine.totals) - 2)]
    if totals.key != key or not key:
        for port in range(_PORTS):
            machine.full_until[port], machine.used[port] = 0, 0.0
            for cycle in range(_CALENDAR_CYCLES):
                machine.calendars[port, cycle].cycle = -1
        for place in range(len(machine.window)):
            machine.window[place] = 0.0
        for register in range(len(machine.ready)):
            machine.ready[register] = 0.0
        totals.peak_cycles = totals.elements = totals.read_bytes = totals.write_bytes = 0
        totals.key, totals.cycles = key, _run(machine, length, totals)
    machine.totals[0] = totals
    return 0


@inlined
def _count(machine: Machine, op: Priced, totals: Totals) -> None:
    totals.elements += op.elements
    totals.read_bytes += op.read_bytes
    totals.write_bytes += op.write_bytes
    for port in range(_PORTS):
        machine.used[port] += op.ports[port]
        totals.peak_cycles = max(totals.peak_cycles, machine.used[port])


@inlined
def _run(machine: Machine, length: int, totals: Totals) -> float:
    window, order, ready = machine.window, machine.order, machine.ready
    now = finished = fence = 0.0
    place = index = trip = 0
    while index < length:
        if order[index] < 0:
            trip = trip + 1 if trip < -order[index] else 0
            index = index - order[index + 1] if trip else index + 2
            continue
        op, index = machine.priced[order[index]], index + 1
        _count(machine, op, totals)
        if op.places:
            now = max(now, window[place])
        start = max(now, fence) if op.kind == _TRANSFER else now
        for slot in range(_INPUTS):
            start = max(start, ready[op.inputs[slot]])
        longest = op.latency
        for port in range(_PORTS):
            if op.ports[port] > 0:
                start = _book(machine, port, op.ports[port], now, start)
                longest = max(longest, op.ports[port])
        if op.kind == _BARRIER:
            start = fence = max(start, finished) + op.latency
            longest = 0.0
        result = ready[op.inputs[0]] if op.kind == _FREE else start + longest
        ready[op.outputs[0]] = ready[op.outputs[1]] = result
        ready[0] = 0.0
        finished = max(finished, start + longest)
        for _ in range(min(op.places, len(window))):
            window[place] = finished
            place = place + 1 if place + 1 < len(window) else 0
        now += op.dispatch
    return finished
