"""The bytes that a call touches, as few regions."""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.native.compiler import entry, inner
from ascdsl_backends.interpreter.native.intrinsics import trailing_zeros
from ascdsl_backends.interpreter.native.tables import (
    Array,
    empty,
)
from ascdsl_backends.interpreter.registers.accesses import (
    Memory,
)
from ascdsl_backends.interpreter.registers.forms import Forms
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import uint8

_BOX_WORDS = 6
"""A box is its start, its run, and a count and a pitch for each of two axes, inner first."""


def regions_of(forms: Forms, memory: Memory) -> tuple[tuple[Region, ...], ...]:
    """Those that it reads, and those that it writes."""
    sides: tuple[list[Region], ...] = [], []
    for number, (low, high, base, size) in enumerate(memory.groups.tolist()):
        if not high:
            continue
        statement, which = forms.groups[number]
        tensor = statement.tensor(which, base, size, base)
        boxes = empty(np.int64, (high - low) // 2 + 1, _BOX_WORDS)
        count = _list_boxes(memory.touched[number], low, high, boxes)
        for start, run, *rest in boxes[:count].tolist():
            axes = tuple((count, pitch) for count, pitch in (rest[2:], rest[:2]) if count > 1)
            sides[statement.stores].append(Region(Space.UB, uint8, start, run, axes, tensor))
    return tuple(map(tuple, sides))


@entry
def _list_boxes(bits: Array[int], low: int, high: int, boxes: Array[Array[int]]) -> int:
    """Covers the set bits exactly with few boxes, and returns how many."""
    count, at = 0, low
    while at < high:
        first = at = _next(bits, at, high, 0)
        at = _next(bits, at, high, -1)
        boxes[count, 0], boxes[count, 1], boxes[count, 2], boxes[count, 4] = first, at - first, 1, 1
        boxes[count, 3] = boxes[count, 5] = 0
        count += 1
    for axis in range(2, _BOX_WORDS, 2):
        last = 0
        for box in range(1, count):
            pitch, rest = divmod(boxes[box, 0] - boxes[last, 0], boxes[last, axis])
            alike = not rest and (boxes[last, axis] == 1 or pitch == boxes[last, axis + 1])
            for word in range(1, axis):
                alike &= boxes[box, word] == boxes[last, word]
            if alike:
                boxes[last, axis], boxes[last, axis + 1] = boxes[last, axis] + 1, pitch
            else:
                last += 1
                for word in range(_BOX_WORDS):
                    boxes[last, word] = boxes[box, word]
        count = last + 1
    return count


@inner
def _next(bits: Array[int], at: int, end: int, flipped: int) -> int:
    while at < end and not (bits[at >> 6] ^ flipped) >> (at & 63):
        at = (at | 63) + 1
    return (
        min(at + trailing_zeros((bits[at >> 6] ^ flipped) >> (at & 63)), end) if at < end else end
    )
