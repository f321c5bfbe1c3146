"""Proves that the next iterations of a vector function's loop differ only in even steps.

Two iterations in a row suggest a *slope* for each scalar register: what an iteration adds to it.
The second one runs on the slopes too, and each comparison says how long its outcome will last. If
the iteration ends with the slopes that it has assumed, they hold that long by induction.
"""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from ascdsl_backends.interpreter.bytecode.operations import Op
from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import (
    product_overflows,
    wrapping_add,
    wrapping_sub,
)
from ascdsl_backends.interpreter.native.tables import Array, Record, i64
from ascdsl_backends.interpreter.registers.records import Issued

_UNUSED, _READ_FIRST, _WRITTEN_FIRST = range(3)
_MOST_TRIES = 4
_BITS = 40
"""With values and slopes below this, nothing overflows in the iterations of one call."""


Slopes: TypeAlias = "Array[Array[int]]"
"""For each register: its value when the iteration began, its slope then and now, and its use."""
SLOPE_ROWS = 4
_BEFORE, _ASSUMED, _NOW, _USE = range(SLOPE_ROWS)


class WatchedLoop(Record):
    top: i64  # its NEXT, or -1
    earlier: i64  # where the trace has the previous iteration
    latest: i64  # and the present one
    horizon: i64  # how many more will take the same path; above 0 only while slopes are followed
    tries: i64


@inner
def begin_iteration(
    loop: WatchedLoop, slopes: Slopes, registers: Array[int], top: int, at: int, left: int
) -> None:
    """`at` is the length of the trace, and `left` counts the iterations after this one.

    The last one is never skipped, since more may be needed of its results.
    """
    loop.tries = loop.tries + 1 if loop.top == top else 0
    loop.horizon = left - 1 if 0 < loop.tries <= _MOST_TRIES else 0
    loop.top, loop.earlier, loop.latest = top, loop.latest, at
    for register in range(len(registers) if left > 1 and loop.tries <= _MOST_TRIES else 0):
        gained = wrapping_sub(registers[register], slopes[_BEFORE, register])
        slopes[_ASSUMED, register] = slopes[_NOW, register] = gained
        slopes[_BEFORE, register], slopes[_USE, register] = registers[register], _UNUSED


@inner
def skip_iterations(
    loop: WatchedLoop, slopes: Slopes, registers: Array[int], trace: Array[Issued], room: int
) -> int:
    """Turns the iteration that ends the trace into a later one. Returns the entries skipped."""
    length = len(trace) - loop.latest
    skipped, differences = min(loop.horizon, room // length), length ^ loop.latest - loop.earlier
    for register in range(len(registers)):
        gained = wrapping_sub(registers[register], slopes[_BEFORE, register])
        wrong = (gained ^ slopes[_ASSUMED, register]) | (gained ^ slopes[_NOW, register])
        differences |= wrong * (slopes[_USE, register] == _READ_FIRST)
    for index in range(loop.latest, loop.latest if differences else len(trace)):
        one, other = trace[np.uint64(index)], trace[np.uint64(index - length)]
        differences |= (one.form ^ other.form) | (
            wrapping_sub(one.number, one.slope) ^ other.number
        )
        differences |= (one.which ^ other.which) | (one.base ^ other.base) | (one.size ^ other.size)
        differences |= wrapping_sub(one.offset, one.pitch) ^ other.offset
    if differences or not skipped:
        return 0
    for register in range(len(registers)):
        gained = skipped * (slopes[_NOW, register] if slopes[_USE, register] != _UNUSED else 0)
        registers[register] = wrapping_add(registers[register], gained)
    for issued in trace[loop.latest :]:
        issued.skipped, issued.offset = skipped, issued.offset + skipped * issued.pitch
        issued.number += skipped * issued.slope
    loop.top = -1
    return skipped * length


@inlined
def slope_of(loop: WatchedLoop, slopes: Slopes, register: int, value: int) -> int:
    at = np.uint32(register)
    slopes[_USE, at], slope = slopes[_USE, at] or _READ_FIRST, slopes[_NOW, at]
    if slope and (_is_large(slope) or _is_large(value)):
        loop.horizon = 0
    return slope


@inlined
def set_slope(slopes: Slopes, register: int, slope: int) -> None:
    at = np.uint32(register)
    slopes[_USE, at], slopes[_NOW, at] = slopes[_USE, at] or _WRITTEN_FIRST, slope


@inlined
def expect_constant(loop: WatchedLoop, slopes: Slopes, register: int) -> None:
    if slope_of(loop, slopes, register, 0):
        loop.horizon = 0


@inner
def slope_after(loop: WatchedLoop, op: int, a: int, slope_a: int, b: int, slope_b: int) -> int:
    """That of an operation's result, if an operand has one. It may shorten the horizon."""
    if not loop.horizon or _is_large(a) or _is_large(b):
        loop.horizon = 0
    elif op == Op.MOVE:
        return slope_a
    elif op == Op.ADD or op == Op.SUB:
        return slope_a + slope_b if op == Op.ADD else slope_a - slope_b
    elif Op.MIN <= op <= Op.NE:
        return _compared(loop, op, a - b, slope_a, slope_b)
    elif op == Op.MUL and not (slope_a and slope_b):
        return _scaled(loop, a, slope_a, b) if slope_a else _scaled(loop, b, slope_b, a)
    elif (op == Op.SHL or op == Op.SHR) and not slope_b and b < _BITS:
        if op == Op.SHL:
            return _scaled(loop, a, slope_a, 1 << b)
        return _divided(loop, slope_a, 1 << b)
    elif (op == Op.FLOOR_DIV or op == Op.MOD) and not slope_b:
        return _divided(loop, slope_a, b) * (op == Op.FLOOR_DIV)
    else:
        loop.horizon = 0
    return 0


@inlined
def _is_large(number: int) -> bool:
    return not -1 << _BITS < number < 1 << _BITS


@inlined
def _scaled(loop: WatchedLoop, value: int, slope: int, factor: int) -> int:
    overflows = product_overflows(slope, factor) or product_overflows(value, factor)
    if overflows or _is_large(slope * factor) or _is_large(value * factor):
        loop.horizon = 0
    return slope * factor


@inlined
def _divided(loop: WatchedLoop, slope: int, divisor: int) -> int:
    if slope % divisor:
        loop.horizon = 0
    return slope // divisor


@inlined
def _compared(loop: WatchedLoop, op: int, difference: int, slope_a: int, slope_b: int) -> int:
    """For MIN and MAX, a tie counts as the side that the operands are coming from."""
    slope, chooses = slope_a - slope_b, op <= Op.MAX
    if op != Op.LE and not (chooses and slope >= 0):
        _keep_sign(loop, difference, slope)
    if op != Op.LT and not (chooses and slope < 0):
        _keep_sign(loop, difference - 1, slope)
    a_is_greater = difference > 0 or (difference == 0 and slope < 0)
    return (slope_a if a_is_greater == (op == Op.MAX) else slope_b) if chooses else 0


@inlined
def _keep_sign(loop: WatchedLoop, number: int, slope: int) -> None:
    if slope and (number < 0) == (slope > 0):
        loop.horizon = min(loop.horizon, (~number if number < 0 else number) // abs(slope))
