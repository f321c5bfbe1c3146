"""The compiled loop that runs every core's scalar unit in turn."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ascdsl_backends.interpreter.bytecode import arithmetic, operations
from ascdsl_backends.interpreter.bytecode.operations import Bytecode, Op, Stop
from ascdsl_backends.interpreter.native.bound import bind
from ascdsl_backends.interpreter.native.compiler import binder, inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import wrapping_add
from ascdsl_backends.interpreter.native.tables import Array, Record, i64
from ascdsl_backends.interpreter.stream import admission, pipes
from ascdsl_backends.interpreter.stream.catching_up import catch_up
from ascdsl_backends.interpreter.stream.records import DONE, NEEDS_CATCHING_UP, NOT_YET, Core
from ascdsl_backends.interpreter.stream.wiring import Lookup, Order
from ascdsl_isa.machine.core import Unit

_AIC = int(Unit.AIC)
_STEPS_PER_TURN = 1 << 17
STEPS_PER_ROUND = 1 << 23
_SHORT_STRETCH = 256
"""So few rows are not worth threads, and run quicker while their core's UB is in the cache."""


class Thread(Record):
    pc: i64
    started: bool
    reading_clock: bool
    last_serial: i64  # its quota for this round ends here


class Control(Record):
    core: i64  # whose turn it is
    in_turn: bool  # the turn was interrupted for Python, and goes on
    turn_ends: i64  # at this step
    turn_serial: i64  # or at this serial
    idle_turns: i64
    round_ends: i64
    steps: i64
    max_steps: i64
    while_trips: i64
    max_while_trips: i64
    origin: i64  # the taint that stopped the launch
    taint_seen: bool
    keeps_turn: bool  # a core may catch up at once, before the others have had their turns


class Machine(NamedTuple):
    code: Array[Bytecode]
    initial: Array[int]
    registers: Array[Array[int]]
    taints: Array[Array[int]]
    """Per register: 1 + the operation that read the undefined data it derives from, or 0."""
    threads: Array[Thread]
    control: Array[Control]


class Round(NamedTuple):
    machine: Machine
    order: Order
    lookup: Lookup


@binder
def bind_round(arrays: Round, room: int) -> int:
    return bind(_run_round, arrays, room)


@inner
def _run_round(arrays: Round, unused: int) -> int:
    """Gives the cores turns until none can go on, or the batch is full.

    If it returns anything but DONE, calling it again resumes exactly where it stopped, so the
    order of the Stream does not depend on which operations the Catalog already knew.
    """
    machine, order, lookup = arrays.machine, arrays.order, arrays.lookup
    control, head, cores = machine.control[0], order.head[0], len(order.cores)
    while control.idle_turns < cores and control.steps < control.round_ends:
        index = control.core
        core, thread = order.cores[index], machine.threads[index]
        before, rows = control.steps, head.rows
        if not control.in_turn:
            if core.holding:
                pipes.advance(order, index)
            control.turn_ends = control.steps + _STEPS_PER_TURN
            control.turn_serial = thread.last_serial
            if head.random:
                control.turn_serial = min(
                    thread.last_serial, core.serial + 1 + pipes.chance(head) % 8
                )
        busy = control.in_turn
        control.in_turn = True
        if not (core.finished or thread.reading_clock):
            status = _take_turn(machine, order, lookup, index)
            if status != DONE:
                return status
        control.in_turn = False
        busy |= control.steps != before or head.rows != rows
        control.idle_turns = 0 if busy else control.idle_turns + 1
        if control.idle_turns == cores and pipes.unblock(order):
            control.idle_turns = 0
        if control.steps > control.max_steps:
            return Stop.TOO_MANY_STEPS.value
        if not (busy and head.random and pipes.chance(head) < 128):
            control.core = (index + 1) % cores
        if control.idle_turns == cores and head.awaited:
            control.idle_turns = 0
            if not catch_up(head):
                return NEEDS_CATCHING_UP
    pipes.settle(order)
    return DONE


@inlined
def _start_block(machine: Machine, order: Order, index: int) -> None:
    head, core, registers = order.head[0], order.cores[index], machine.registers[index]
    for register in range(len(registers)):
        registers[register] = machine.initial[register]
        machine.taints[index, register] = 0
    on_cube = core.unit == _AIC
    siblings = 1 if on_cube else max(head.cores_per_group - 1, 1)
    registers[operations.BLOCK_IDX] = core.block * siblings + core.sub_block
    registers[operations.BLOCK_NUM] = head.blocks
    registers[operations.SUB_BLOCK_IDX] = core.sub_block
    registers[operations.SUB_BLOCK_NUM] = siblings
    registers[operations.IS_AIC], registers[operations.IS_AIV] = on_cube, not on_cube
    machine.threads[index].started = True


@inlined
def _undefined(control: Control, taints: Array[int], first: int, count: int) -> bool:
    if control.taint_seen:
        for register in range(first, first + count):
            if taints[register]:
                control.origin = taints[register]
                return True
    return False


@inlined
def _take_turn(machine: Machine, order: Order, lookup: Lookup, index: int) -> int:
    """Runs one core until it has to wait. On a stop, its `pc` stays on the operation."""
    control, head = machine.control[0], order.head[0]
    core, thread = order.cores[index], machine.threads[index]
    if core.blocked:
        return DONE
    if not thread.started:
        if not pipes.group_has_moved_on(order, index):
            return DONE
        _start_block(machine, order, index)
    registers, taints = machine.registers[index], machine.taints[index]
    pc, steps, work, status = thread.pc, control.steps, 0, DONE
    last_step = control.turn_ends
    while steps < last_step:
        now = machine.code[np.uint64(pc)]
        op, d, a, b = now.op, np.uint32(now.d), np.uint32(now.a), np.uint32(now.b)
        following = pc + 1
        if op < Op.JUMP:
            if op < Op.FLOAT_ADD:
                result, status = arithmetic.on_integers(op, registers[a], registers[b])
            else:
                result, status = arithmetic.on_floats(op, registers[a], registers[b])
            taint = max(taints[a], taints[b])
            if status and not taint:
                break
            registers[d], taints[d], status = result, taint, DONE
        elif op == Op.JUMP:
            following = now.d
        elif op == Op.JUMP_UNLESS:
            if _undefined(control, taints, now.a, 1):
                status = Stop.UNDEFINED.value
                break
            if registers[a] == 0:
                following = now.d
        elif op == Op.NEXT:
            if registers[now.a + 1] == 0:
                following = now.d
            else:
                registers[b] = core.loops[now.c] = registers[a]
                registers[a] = wrapping_add(registers[a], registers[now.a + 2])
                registers[now.a + 1] -= 1
                taints[b] = 0
        elif op == Op.ISSUE:
            if core.serial >= control.turn_serial or not pipes.has_room(order):
                break
            values = lookup.sites[now.c].values
            if _undefined(control, taints, now.a, now.b - values):
                status = Stop.UNDEFINED.value
                break
            tainted = _undefined(control, taints, now.a + now.b - values, values)
            core.scalar_work += work
            work = 0
            status = admission.issue(order, lookup, index, now.c, registers[now.a :], tainted)
            if status != DONE:
                break
            if core.blocked:
                last_step = 0
        elif op == Op.ACCESS:
            if order.ops[core.access_op].dynamic_in_gm and _undefined(control, taints, now.a, 1):
                status = Stop.UNDEFINED.value
                break
            status = admission.access(order, lookup, index, registers[a], taints[a] != 0)
            short = head.rows - head.caught_up < _SHORT_STRETCH
            if status == NOT_YET and control.keeps_turn and short:
                if catch_up(head):
                    status = DONE
                    continue
                status = NEEDS_CATCHING_UP
            if status != DONE:
                break
            registers[d], taints[d] = head.word, following if head.undefined else 0
            control.taint_seen |= head.undefined
        elif op == Op.END:
            thread.started, following, last_step = False, 0, 0
            pipes.end_block(head, core)
        elif op == Op.READ_CLOCK:
            thread.reading_clock, last_step = True, 0
        else:
            status = _bookkeep(control, core, registers, taints, now)
            if status != DONE:
                break
        pc = following
        steps += 1
        work += now.cost
    thread.pc, control.steps = pc, steps
    core.scalar_work += work
    return DONE if status == NOT_YET else status


@inlined
def _bookkeep(
    control: Control, core: Core, registers: Array[int], taints: Array[int], now: Bytecode
) -> int:
    """Loop entries, arrays and assertions."""
    a = now.a
    if now.op == Op.FAIL:
        return Stop.ASSERTION.value
    if now.op == Op.ENTER_WHILE:
        control.while_trips -= registers[a + 1]
        registers[a], registers[a + 1], registers[a + 2] = 0, 0, core.serial
    elif now.op == Op.TRIP:
        core.loops[now.c] = registers[a]
        issued = core.serial != registers[a + 2]
        registers[a] += 1
        registers[a + 1] += issued
        registers[a + 2] = core.serial
        control.while_trips += issued
        if control.while_trips > control.max_while_trips:
            return Stop.LONG_WHILE.value
    elif _undefined(control, taints, a, 3 if now.op == Op.ENTER_FOR else 1):
        return Stop.UNDEFINED.value
    elif now.op == Op.ENTER_FOR:
        if registers[a + 2] == 0:
            return Stop.ZERO_STEP.value
        registers[a + 1] = arithmetic.trips(registers[a], registers[a + 1], registers[a + 2])
        if now.b and registers[a + 1] > control.max_steps:
            return Stop.LONG_FOR.value
    else:
        if not -now.c <= registers[a] < now.c:
            return Stop.INDEX.value
        element = now.b + registers[a] % now.c
        to, source = (now.d, element) if now.op == Op.GET else (element, now.d)
        registers[to], taints[to] = registers[source], taints[source]
    return DONE
