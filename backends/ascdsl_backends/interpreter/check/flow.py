"""How undefined data passes through each kind of step. Masks are true where data is defined."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.definition.steps import Compute, Move, Multiply, NDArray, Step
from ascdsl_isa.machine.granules import FRACTAL, round_up


def pass_through(step: Step, inputs: Sequence[NDArray]) -> list[NDArray]:
    """From a mask of bytes for each region that a step reads, one for each that it writes."""
    if isinstance(step, Move) and step.src.dtype is step.dst.dtype:
        return [inputs[0].reshape(byte_shape(step.dst))]
    elements = [_elements(mask, region) for mask, region in zip(inputs, step.reads, strict=True)]
    outputs: Sequence[NDArray]
    if isinstance(step, Multiply):
        outputs = [_product(step, inputs, elements)]
    elif isinstance(step, Compute) and step.defined:
        outputs = step.defined(*elements)
    else:
        outputs = [_broadcast(elements, region.shape) for region in step.writes]
    return [
        np.broadcast_to(mask, region.shape).repeat(region.dtype.numpy.itemsize, axis=-1)
        for mask, region in zip(outputs, step.writes, strict=True)
    ]


def culprit(step: Step, inputs: Sequence[NDArray]) -> int:
    """Which of the regions that a step reads is most to blame for what it leaves undefined."""
    if isinstance(step, Multiply):
        a, b = _operand_rows(step, inputs)
        if not (a[: step.m].all() and b[: step.n].all()):
            return int(a[: step.m].all())
        order = [*range(2, len(inputs)), 0, 1]
    else:  # a destination that is read only keeps its masked-off lanes
        order = sorted(range(len(inputs)), key=lambda index: step.reads[index] in step.writes)
    return next(index for index in order if not inputs[index].all())


def byte_shape(region: Region) -> tuple[int, ...]:
    return (*(count for count, _ in region.axes), region.run)


def _elements(mask: NDArray, region: Region) -> NDArray:
    size = region.dtype.numpy.itemsize
    whole: NDArray = np.ascontiguousarray(mask).view(f"u{size}") == int("01" * size, 16)
    return whole


def _broadcast(inputs: Sequence[NDArray], shape: tuple[int, ...]) -> NDArray:
    result = np.ones(shape, np.bool_)
    for mask in inputs:
        fits = mask.ndim <= len(shape) and all(
            have in (1, want) for have, want in zip(mask.shape[::-1], shape[::-1], strict=False)
        )
        result &= mask if fits else mask.all()
    return result


def _operand_rows(step: Multiply, inputs: Sequence[NDArray]) -> list[NDArray]:
    """For a and b, whether the first k elements of each row are defined."""
    rows: list[Any] = []
    for mask, region in zip(inputs, (step.a, step.b), strict=False):
        blocks, columns, run = mask.shape
        matrix = mask.reshape(blocks, columns, run // 32, 32).transpose(0, 2, 1, 3)
        rows.append(matrix.reshape(-1, columns * 32)[:, : region.dtype.bytes(step.k)].all(axis=1))
    if step.scales:
        for side, mask in enumerate(inputs[-2:]):
            scaled = mask.reshape(len(mask), -1, FRACTAL, 2).all(axis=(1, 3)).ravel()
            rows[side] = rows[side] & scaled[: len(rows[side])]
    return rows


def _product(step: Multiply, inputs: Sequence[NDArray], elements: Sequence[NDArray]) -> NDArray:
    """An element of c needs its row of a, its row of b, and what it starts from."""
    a, b = _operand_rows(step, inputs)
    c = a.reshape(1, -1, 1) & b.reshape(-1, 1, FRACTAL)
    c = np.broadcast_to(c, (len(c), round_up(step.m, FRACTAL), FRACTAL))
    if step.accumulate:
        c = c & elements[2].reshape(c.shape)
    elif step.bias:
        bias = np.zeros(len(b), np.bool_)
        given = elements[2].ravel()[: len(b)]
        bias[: len(given)] = given
        c = c & bias.reshape(-1, 1, FRACTAL)
    return c.reshape(step.c.shape)
