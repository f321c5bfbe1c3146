"""The bytes that a call touches, as few regions."""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import trailing_zeros
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.registers.forms import Forms
from ascdsl_backends.interpreter.registers.records import Analysis, Box, Memory
from ascdsl_backends.interpreter.symbolic.foreign import result
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import uint8


def regions_of(forms: Forms, analysis: Analysis, boxes: int) -> tuple[tuple[Region, ...], ...]:
    """Those that it reads, and those that it writes."""
    sides: tuple[list[Region], ...] = [], []
    latest = None
    for index in range(boxes):
        box = result(analysis.results.boxes, index)
        if (number := int(box.group)) != latest:
            latest, group = number, result(analysis.memory.groups, number)
            statement, which = forms.groups[number]
            tensor = statement.tensor(which, group.base, group.size, group.base)
        both = (box.outer_count, box.outer_pitch), (box.inner_count, box.inner_pitch)
        axes = tuple(axis for axis in both if axis[0] > 1)
        sides[statement.stores].append(Region(Space.UB, uint8, box.start, box.run, axes, tensor))
    return tuple(map(tuple, sides))


@inlined
def clear_groups(memory: Memory) -> None:
    for number in range(len(memory.groups)):
        group = memory.groups[number]
        if group.marked:
            for word in range(group.low >> 6, (group.high + 63) >> 6):
                memory.touched[number, word] = 0
        group.low = group.high = group.run_low = group.run_high = group.marked = 0


@inlined
def add_run(memory: Memory, number: int, low: int, high: int) -> None:
    """Most runs continue the one before, and many groups have just one in the end."""
    group = memory.groups[np.uint64(number)]
    if group.run_high and (high < group.run_low or low > group.run_high):
        _flush(memory, number)
    group.run_low = min(group.run_low, low) if group.run_high else low
    group.run_high = max(group.run_high, high)


@inner
def _flush(memory: Memory, number: int) -> None:
    group = memory.groups[number]
    at = group.run_low
    while at < group.run_high:
        count = min(group.run_high - at, 64 - (at & 63))
        memory.touched[number, at >> 6] |= ~(-2 << count - 1) << (at & 63)
        at += count
    group.run_low, group.run_high, group.marked = 0, 0, True


@inner
def list_boxes(memory: Memory, boxes: Array[Box]) -> int:
    """Covers each group's bytes exactly with few boxes. Returns how many, or -1 without room."""
    count = 0
    for number in range(len(memory.groups)):
        group, first = memory.groups[number], count
        if group.marked:
            _flush(memory, number)
        at = group.low
        while at < group.high:
            if count == len(boxes):
                return -1
            box, bits = boxes[count], memory.touched[number]
            box.start = _next(bits, at, group.high, 0) if group.marked else at
            at = _next(bits, box.start, group.high, -1) if group.marked else group.high
            box.group, box.run, box.inner_count, box.outer_count = number, at - box.start, 1, 1
            box.inner_pitch = box.outer_pitch = 0
            count += 1
        if count > first + 1:
            count = _join_outer(boxes, first, _join_inner(boxes, first, count))
    return count


@inlined
def _join_inner(boxes: Array[Box], last: int, end: int) -> int:
    for index in range(last + 1, end):
        box, kept = boxes[index], boxes[last]
        pitch = _pitch(box.start - kept.start, kept.inner_count, kept.inner_pitch)
        if pitch and box.run == kept.run:
            kept.inner_count, kept.inner_pitch = kept.inner_count + 1, pitch
        else:
            last += 1
            boxes[last] = box
    return last + 1


@inlined
def _join_outer(boxes: Array[Box], last: int, end: int) -> int:
    for index in range(last + 1, end):
        box, kept = boxes[index], boxes[last]
        pitch = _pitch(box.start - kept.start, kept.outer_count, kept.outer_pitch)
        alike = box.inner_count == kept.inner_count and box.inner_pitch == kept.inner_pitch
        if pitch and alike and box.run == kept.run:
            kept.outer_count, kept.outer_pitch = kept.outer_count + 1, pitch
        else:
            last += 1
            boxes[last] = box
    return last + 1


@inlined
def _pitch(distance: int, count: int, pitch: int) -> int:
    """That of an axis with one more piece at this distance, or 0 if it would be uneven."""
    return distance if count == 1 else pitch * (distance == count * pitch)


@inner
def _next(bits: Array[int], at: int, end: int, flipped: int) -> int:
    while at < end and not (bits[at >> 6] ^ flipped) >> (at & 63):
        at = (at | 63) + 1
    return (
        min(at + trailing_zeros((bits[at >> 6] ^ flipped) >> (at & 63)), end) if at < end else end
    )
