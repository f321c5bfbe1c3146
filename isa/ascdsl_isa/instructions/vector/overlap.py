"""The rules for a destination that shares bytes with a source."""

from __future__ import annotations

import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.vector.lanes import Lanes, Walk
from ascdsl_isa.regions import Region
from ascdsl_isa.steps import NDArray

_NEVER = np.iinfo(np.int64).max


def meet(one: Region, other: Region) -> bool:
    """Whether the spans of two regions, gaps included, have a byte in common."""
    return one.hull[0] < other.hull[1] and other.hull[0] < one.hull[1]


def coincide(dst: Walk, src: Walk) -> bool:
    """Whether each lane reads the very element that it writes."""

    def layout(walk: Walk) -> tuple[int, ...]:
        return walk.tensor.address, walk.tensor.dtype.bits, walk.block_pitch, walk.repeat_pitch

    return layout(dst) == layout(src)


def revisits(lanes: Lanes, walk: Walk) -> bool:
    """Whether two repeats touch the same element."""
    if lanes.repeats < 2 or walk.repeat_pitch > walk.offset(lanes.mask.bit_length() - 1):
        return False
    offsets = walk.offset(np.flatnonzero(lanes.enabled()))
    return len(np.unique(offsets)) < len(offsets)


def tangled(lanes: Lanes, dst: Walk, src: Walk) -> bool:
    """Whether an element that one lane writes may be read by another."""
    if coincide(dst, src):
        return revisits(lanes, dst)
    if not lanes.count or not meet(dst.blocks(lanes.repeats), src.blocks(lanes.repeats)):
        return False
    return bool((_first_writers(lanes, dst, src)[1] != _NEVER).any())


def check_overlap(mnemonic: str, lanes: Lanes, dst: Walk, src: Walk, *, carries: bool) -> None:
    """Refuses what the vector unit's pipeline gets wrong.

    With `carries`, a repeat may read what an earlier one wrote.
    """
    if not tangled(lanes, dst, src):
        return
    readers, writers = _first_writers(lanes, dst, src)
    read_in, written_in = readers // lanes.width, writers // lanes.width
    names = f"{src.tensor.operand} ({src.tensor.name}) overlaps dst ({dst.tensor.name})"
    if not carries and (stale := np.flatnonzero(written_in < read_in)).size:
        raise Fault(
            Kind.RACE,
            f"{mnemonic}: {names}: repeat {read_in[stale[0]]} reads what repeat "
            f"{written_in[stale[0]]} writes, and may get the old or the new value; write to "
            "another tensor",
        )
    narrows_in_place = (
        dst.tensor.address == src.tensor.address and dst.tensor.dtype.bits < src.tensor.dtype.bits
    )
    shifted = np.flatnonzero((written_in == read_in) & (writers != readers))
    if shifted.size and not narrows_in_place:
        raise Fault(
            Kind.RACE,
            f"{mnemonic}: {names} in part, at bytes {src.tensor.address} and "
            f"{dst.tensor.address} of UB; within a repeat they must coincide or be disjoint",
        )


def _first_writers(lanes: Lanes, dst: Walk, src: Walk) -> tuple[NDArray, NDArray]:
    """For each byte that is read: the lane that reads it, and the first lane that writes it."""
    enabled = np.flatnonzero(lanes.enabled())

    def touched(walk: Walk) -> tuple[NDArray, NDArray]:
        size = walk.tensor.dtype.sizeof()
        starts = walk.tensor.address + walk.offset(enabled)
        return (starts[:, None] + np.arange(size)).ravel(), np.repeat(enabled, size)

    (written, writers), (read, readers) = touched(dst), touched(src)
    addresses, first = np.unique(written, return_index=True)
    place = np.searchsorted(addresses, read).clip(max=len(addresses) - 1)
    return readers, np.where(addresses[place] == read, writers[first[place]], _NEVER)


def check_apart(mnemonic: str, written: Region, read: Region) -> None:
    """For the instructions that allow no overlap at all."""
    if written.size and read.size and meet(written, read) and written.tensor and read.tensor:
        raise Fault(
            Kind.RACE,
            f"{mnemonic}: {read.tensor.operand} ({read.tensor.name}) overlaps "
            f"{written.tensor.operand} ({written.tensor.name}), but {mnemonic} cannot work in "
            "place; write to another tensor",
        )
