"""The rules for a destination that shares bytes with a source."""

from __future__ import annotations

import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.instructions.vector.lanes import Grid, Lanes, Walk
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import ceil_div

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


def tangled(dst: Grid, src: Grid) -> bool:
    """Whether an element that one lane writes may be read by another."""
    if dst.lanes == src.lanes and coincide(dst.walk, src.walk):
        return revisits(dst.lanes, dst.walk)
    if _end(dst) <= src.walk.tensor.address or _end(src) <= dst.walk.tensor.address:
        return False
    if not any(meet(one, other) for one in dst.regions for other in src.regions):
        return False
    return bool((_first_writers(dst, src)[1] != _NEVER).any())


def _end(grid: Grid) -> int:
    """No lane lies at or after this address, whatever the mask."""
    walk = grid.walk
    blocks = ceil_div(walk.width, walk.tensor.dtype.c0)
    last = (grid.lanes.repeats - 1) * walk.repeat_pitch + (blocks - 1) * walk.block_pitch
    return walk.tensor.address + last + BLOCK_BYTES


def check_feedback(mnemonic: str, dst: Grid, src: Grid) -> None:
    """Refuses a repeat that reads what an earlier one wrote."""
    if not tangled(dst, src):
        return
    readers, writers = _first_writers(dst, src)
    read_in, written_in = readers // src.lanes.width, writers // dst.lanes.width
    if (stale := np.flatnonzero(written_in < read_in)).size:
        raise Fault(
            Kind.RACE,
            f"{mnemonic}: {_names(dst, src)}: repeat {read_in[stale[0]]} reads what repeat "
            f"{written_in[stale[0]]} writes, and may get the old or the new value; write to "
            "another tensor",
        )


def check_lanewise(mnemonic: str, dst: Grid, src: Grid, *, carries: bool = False) -> None:
    """Also refuses a partial overlap within a repeat. `carries` allows feedback."""
    if not tangled(dst, src):
        return
    if not carries:
        check_feedback(mnemonic, dst, src)
    written, read, width = dst.walk.tensor, src.walk.tensor, dst.lanes.width
    readers, writers = _first_writers(dst, src)
    shifted = (writers // width == readers // width) & (writers != readers)
    # A conversion may overwrite what earlier lanes have read. Kernels narrow from the same address,
    # and widen from the upper part of the destination.
    follows = written.dtype.bits != read.dtype.bits and (writers > readers)[shifted].all()
    if shifted.any() and not follows:
        raise Fault(
            Kind.RACE,
            f"{mnemonic}: {_names(dst, src)} in part, at bytes {read.address} and "
            f"{written.address} of UB; within a repeat they must be the same bytes, or not "
            "overlap at all",
        )


def _names(dst: Grid, src: Grid) -> str:
    read = src.walk.tensor
    return f"{read.operand} ({read.name}) overlaps dst ({dst.walk.tensor.name})"


def _first_writers(dst: Grid, src: Grid) -> tuple[NDArray, NDArray]:
    """For each byte that is read: the lane that reads it, and the first lane that writes it."""

    def touched(grid: Grid) -> tuple[NDArray, NDArray]:
        lanes, tensor = np.flatnonzero(grid.lanes.enabled()), grid.walk.tensor
        starts, size = tensor.address + grid.walk.offset(lanes), tensor.dtype.sizeof()
        return (starts[:, None] + np.arange(size)).ravel(), np.repeat(lanes, size)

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
