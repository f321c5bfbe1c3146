"""The compiled loop that runs the scalar code of a vector function, and so records a trace."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ascdsl_backends.interpreter.bytecode import arithmetic
from ascdsl_backends.interpreter.bytecode.operations import Bytecode, Op, Stop
from ascdsl_backends.interpreter.issue import induction
from ascdsl_backends.interpreter.issue.induction import Slopes, WatchedLoop
from ascdsl_backends.interpreter.native.bound import bind
from ascdsl_backends.interpreter.native.compiler import binder, inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import wrapping_add
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.records import Issued, Verdict

OPERAND_WORDS = 5
_NUMBER, _WHICH, _BASE, _SIZE, _OFFSET = range(OPERAND_WORDS)


class Recording(NamedTuple):
    code: Array[Bytecode]
    """ISSUE adds form `c` to the trace. Row `a` of `operands` has the registers of its fields."""
    operands: Array[Array[int]]
    initial: Array[int]
    registers: Array[int]
    inputs: Array[int]
    """The parameters, and then whether iterations may be skipped."""
    homes: Array[int]
    """The register of each parameter."""
    loop: Array[WatchedLoop]
    slopes: Slopes
    trace: Array[Issued]
    verdict: Array[Verdict]


@binder
def bind_recording(arrays: Recording, room: int) -> int:
    return bind(_record, arrays, room)


@inner
def _record(arrays: Recording, unused: int) -> int:
    code, registers, trace, verdict = arrays.code, arrays.registers, arrays.trace, arrays.verdict[0]
    for register in range(len(registers)):
        registers[register] = arrays.initial[register]
    for position in range(len(arrays.homes)):
        registers[arrays.homes[position]] = arrays.inputs[position]
    loop, folds = arrays.loop[0], arrays.inputs[len(arrays.homes)]
    count = skipped = pc = stop = loop.horizon = 0
    while not stop and code[np.uint64(pc)].op != Op.END:
        now, following = code[np.uint64(pc)], pc + 1
        op, a, b, d = now.op, np.uint32(now.a), np.uint32(now.b), np.uint32(now.d)
        if op == Op.NEXT and folds:
            if loop.horizon > 0 and loop.top == pc:
                room = len(trace) - count - skipped
                skipped += induction.skip_iterations(
                    loop, arrays.slopes, registers, trace[:count], room
                )
            left = registers[now.a + 1] - 1
            induction.begin_iteration(loop, arrays.slopes, registers, pc, count, left)
        if op < Op.JUMP:
            if op < Op.FLOAT_ADD:
                result, stop = arithmetic.on_integers(op, registers[a], registers[b])
            else:
                result, stop = arithmetic.on_floats(op, registers[a], registers[b])
            if loop.horizon > 0 and not stop:
                _follow_arithmetic(arrays, now)
            if not stop:
                registers[d] = result
        elif op == Op.ISSUE and count + skipped < len(trace):
            issued, homes = trace[np.uint64(count)], arrays.operands
            issued.form, issued.number = now.c, registers[homes[a, _NUMBER]]
            issued.which, issued.base = registers[homes[a, _WHICH]], registers[homes[a, _BASE]]
            issued.size, issued.offset = registers[homes[a, _SIZE]], registers[homes[a, _OFFSET]]
            issued.skipped = issued.pitch = issued.slope = 0
            if loop.horizon > 0:
                _follow_issue(arrays, now, issued)
            count += 1
        elif op == Op.ISSUE:
            stop = Stop.TOO_MANY_STEPS.value
        elif op == Op.JUMP:
            following = now.d
        elif op == Op.JUMP_UNLESS:
            induction.expect_constant(loop, arrays.slopes, now.a)
            following = now.d if registers[a] == 0 else following
        elif op == Op.NEXT and registers[now.a + 1] == 0:
            following = now.d
        elif op == Op.NEXT:
            if loop.horizon > 0:
                induction.slope_of(loop, arrays.slopes, now.a + 1, 0)
                _follow_move(arrays, now.b, now.a)
            registers[b], registers[now.a + 1] = registers[a], registers[now.a + 1] - 1
            registers[a] = wrapping_add(registers[a], registers[now.a + 2])
        elif op == Op.ENTER_FOR and registers[now.a + 2]:
            limit, step = registers[now.a + 1], registers[now.a + 2]
            registers[now.a + 1], loop.top = arithmetic.trips(registers[a], limit, step), -1
        elif op == Op.ENTER_FOR or op == Op.FAIL:
            stop = Stop.ZERO_STEP.value if op == Op.ENTER_FOR else Stop.ASSERTION.value
        elif -now.c <= registers[a] < now.c:
            element = now.b + registers[a] % now.c
            to, source = (now.d, element) if op == Op.GET else (element, now.d)
            induction.expect_constant(loop, arrays.slopes, now.a)
            _follow_move(arrays, to, source)
            registers[to] = registers[source]
        else:
            stop = Stop.INDEX.value
        pc = pc if stop else following
    fault = records.NO_ROOM if stop == Stop.TOO_MANY_STEPS else records.STOPPED
    verdict.fault, verdict.node, verdict.first = fault if stop else records.FINE, pc, stop
    verdict.length, verdict.skipped = count, skipped
    return 0


@inlined
def _slope(arrays: Recording, register: int) -> int:
    value = arrays.registers[np.uint32(register)]
    return induction.slope_of(arrays.loop[0], arrays.slopes, register, value)


@inlined
def _follow_move(arrays: Recording, to: int, source: int) -> None:
    induction.set_slope(arrays.slopes, to, _slope(arrays, source))


@inner
def _follow_arithmetic(arrays: Recording, now: Bytecode) -> None:
    a, b = arrays.registers[np.uint32(now.a)], arrays.registers[np.uint32(now.b)]
    slope_a, slope_b, slope = _slope(arrays, now.a), _slope(arrays, now.b), 0
    if slope_a or slope_b:
        slope = induction.slope_after(arrays.loop[0], now.op, a, slope_a, b, slope_b)
    induction.set_slope(arrays.slopes, now.d, slope)


@inner
def _follow_issue(arrays: Recording, now: Bytecode, issued: Issued) -> None:
    for word in range(_WHICH, _OFFSET):
        induction.expect_constant(arrays.loop[0], arrays.slopes, arrays.operands[now.a, word])
    issued.slope = _slope(arrays, arrays.operands[now.a, _NUMBER])
    issued.pitch = _slope(arrays, arrays.operands[now.a, _OFFSET])
