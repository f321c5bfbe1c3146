"""One step that meets undefined data, carried out on the bitmaps of defined bytes.

The bits that it leaves do not depend on the block, so they are remembered apart from the origins.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from ascdsl_backends.interpreter.check import flow
from ascdsl_isa.instructions.definition.operation import Operation
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.definition.steps import Compute, NDArray
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import round_up

GRAIN = 32
"""Undefined bytes remember where they came from in blocks of this many."""


class Excerpt(NamedTuple):
    """The bits of the whole grains that a region reaches into."""

    bits: bytes | None
    """None if all are set."""
    skew: int
    """How far into its grain the region's first byte lies."""


class Result(NamedTuple):
    """What a step leaves in one region that it writes."""

    bits: NDArray
    changed: bool
    spoilt: NDArray
    """The grains in which it leaves undefined bytes."""
    tail: bool
    """They lie only at the ends of runs of whole 32-byte blocks, and fill no block."""


class Propagation(NamedTuple):
    results: list[Result]
    culprit: int | None
    """Which excerpt is to blame, if one is. An atomic step also reads what it writes."""
    gap: range
    """The first undefined bytes that it reads there, counted from the start of the excerpt."""


def extent(region: Region, base: int) -> slice:
    """Where a region's excerpt lies in a bitmap that has the region's byte 0 at bit `base`."""
    low, high = region.hull
    return slice((base + low) // GRAIN * GRAIN // 8, round_up(base + high, GRAIN) // 8)


@functools.lru_cache(maxsize=256)
def coverage(region: Region, skew: int) -> NDArray:
    """An excerpt in which just the region's bytes are set."""
    window = _Window(region, Excerpt(None, skew))
    window.mask[...] = False
    return ~window.packed()


@functools.lru_cache(maxsize=256)
def outcome(operation: Operation, number: int, tainted: bool, *excerpts: Excerpt) -> Propagation:
    """There is an excerpt for each region that the step reads, then for each that it writes."""
    step = operation.steps[number]
    windows = list(map(_Window, (*step.reads, *step.writes), excerpts))
    reads, writes = windows[: len(step.reads)], windows[len(step.reads) :]
    inputs = [window.mask for window in reads]
    atomic = isinstance(step, Compute) and step.atomic
    culprit, gap = None, range(0)
    if tainted or all(mask.all() for mask in inputs):
        outputs = [np.full((), atomic and not tainted)] * len(writes)
        if atomic and not tainted:
            culprit = next(n for n, window in enumerate(windows) if not window.mask.all())
    else:
        outputs, culprit = flow.pass_through(step, inputs), flow.culprit(step, inputs)
    if culprit is not None:
        undefined = windows[culprit].undefined()
        first = int(undefined.argmax())
        gap = range(first, first + int(np.append(undefined[first:], False).argmin()))
    results = []
    for window, output in zip(writes, outputs, strict=True):
        before = window.packed()
        window.mask[...] = output & window.mask if atomic else output
        after = window.packed()
        spoilt = np.flatnonzero(np.packbits(window.undefined()).view(f"u{GRAIN // 8}"))
        changed = not np.array_equal(before, after)
        results.append(Result(after, changed, spoilt, _is_tail(window.mask)))
    return Propagation(results, culprit, gap)


def _is_tail(mask: NDArray) -> bool:
    whole = mask.shape[-1] % BLOCK_BYTES == 0 and mask[..., : 1 - BLOCK_BYTES].all()
    return bool(whole and (mask[..., 1 - BLOCK_BYTES :] <= mask[..., -BLOCK_BYTES:-1]).all())


class _Window:
    """An excerpt, unpacked. `mask` is the region's view of it."""

    def __init__(self, region: Region, excerpt: Excerpt) -> None:
        low, high = region.hull
        self._region, self._start = region, excerpt.skew + region.start - low
        if excerpt.bits is None:
            self._all = np.ones(round_up(excerpt.skew + high - low, GRAIN), np.bool_)
        else:
            packed = np.frombuffer(excerpt.bits, np.uint8)
            self._all = np.unpackbits(packed, bitorder="little").view(np.bool_)
        self.mask = self._view(self._all)

    def packed(self) -> NDArray:
        return np.packbits(self._all, bitorder="little")

    def undefined(self) -> NDArray:
        """Over the whole excerpt, true for each of the region's bytes that is undefined."""
        flat = np.zeros(len(self._all), np.bool_)
        self._view(flat)[...] = ~self.mask
        return flat

    def _view(self, flat: NDArray) -> NDArray:
        strides = (*(pitch for _, pitch in self._region.axes), 1)
        return np.ndarray(flow.byte_shape(self._region), np.bool_, flat, self._start, strides)
