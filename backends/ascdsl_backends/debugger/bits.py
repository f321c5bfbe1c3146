"""Sets of bits of memory, and where they lie in a region.

An address below 2**40 is an offset into all on-chip memory. Any other is a modelled GM address.
"""

from __future__ import annotations

import attrs
import numpy as np

from ascdsl_backends.interpreter.stream.records import BUFFER_SHIFT
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.definition.steps import NDArray

GM_START = 1 << BUFFER_SHIFT


@attrs.frozen(eq=False)
class Bits:
    addresses: NDArray
    """Of bytes, in ascending order."""
    masks: NDArray
    """The bits of each. None of these is zero."""

    @classmethod
    def of(cls, addresses: NDArray, masks: NDArray | int = 255) -> Bits:
        """The addresses may come in any order, and more than once."""
        given = np.broadcast_to(np.asarray(masks, np.uint8), addresses.shape)
        addresses, given = addresses[given != 0], given[given != 0]
        if not len(addresses):
            return NO_BITS
        order = np.argsort(addresses, kind="stable")
        addresses = addresses[order]
        firsts = np.flatnonzero(np.diff(addresses, prepend=addresses[0] - 1))
        return cls(addresses[firsts], np.bitwise_or.reduceat(given[order], firsts))

    @classmethod
    def of_elements(cls, starts: NDArray, size: int) -> Bits:
        return cls.of(starts[..., None] + np.arange(size))

    def __bool__(self) -> bool:
        return bool(len(self.addresses))

    def __getitem__(self, which: NDArray | slice) -> Bits:
        return Bits(self.addresses[which], self.masks[which])

    def within(self, low: int, high: int) -> Bits:
        return self[slice(*np.searchsorted(self.addresses, [low, high]))]

    def shifted(self, distance: int) -> Bits:
        return Bits(self.addresses + distance, self.masks)

    def holds(self, addresses: NDArray) -> NDArray:
        """Whether it has any bit of each of these bytes."""
        if not self:
            return np.zeros(len(addresses), np.bool_)
        at = np.searchsorted(self.addresses, addresses).clip(max=len(self.addresses) - 1)
        return np.asarray(self.addresses[at] == addresses)

    def without(self, other: Bits) -> Bits:
        """Leaves out whole bytes."""
        return self[~other.holds(self.addresses)]


NO_BITS = Bits(np.zeros(0, np.int64), np.zeros(0, np.uint8))


def union(*parts: Bits) -> Bits:
    filled = [part for part in parts if part]
    if len(filled) < 2:
        return filled[0] if filled else NO_BITS
    addresses = np.concatenate([part.addresses for part in filled])
    return Bits.of(addresses, np.concatenate([part.masks for part in filled]))


def run_starts(region: Region, start: int) -> NDArray:
    """The address of each run, in order, if the first is at `start`."""
    starts = np.array([start], np.int64)
    for count, pitch in region.axes:
        starts = (starts[:, None] + np.arange(count) * pitch).ravel()
    return starts


def addresses_in(region: Region, start: int, places: NDArray) -> NDArray:
    """The addresses of bytes, from their places in the region's own order."""
    runs, addresses = np.divmod(places, region.run)
    for count, pitch in reversed(region.axes):
        runs, index = np.divmod(runs, count)
        addresses = addresses + index * pitch
    return np.asarray(addresses + start)


def find(bits: Bits, region: Region, start: int) -> tuple[Bits, NDArray]:
    """The bits that lie in a region, and their bytes' places. A byte met twice has the later."""
    starts = run_starts(region, start)
    firsts = np.searchsorted(bits.addresses, starts)
    counts = np.searchsorted(bits.addresses, starts + region.run) - firsts
    runs = np.repeat(np.arange(len(starts)), counts)
    found = np.arange(len(runs)) + (firsts - np.cumsum(counts) + counts)[runs]
    found, latest = np.unique(found[::-1], return_index=True)
    runs = runs[::-1][latest]
    return bits[found], runs * region.run + bits.addresses[found] - starts[runs]
