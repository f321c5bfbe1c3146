"""UB bank conflicts: the cycles that the banks need to serve each repeat of a vector operation."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ascdsl_isa.instructions.definition.regions import Axis, Region
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.rates import BankRates

_BLOCKS = 8
_Walk: TypeAlias = tuple[int, tuple[Axis, ...]]


def bank_cycles(
    banks: BankRates, repeats: int, reads: Sequence[Region], writes: Sequence[Region]
) -> NDArray:
    """One figure per repeat. A region's axes are its repeats and the blocks of one repeat."""
    return _bank_cycles(banks, repeats, *(_walks(regions) for regions in (reads, writes)))


def _walks(regions: Sequence[Region]) -> tuple[_Walk, ...]:
    return tuple((region.start, region.axes) for region in regions if region.size > 0)


@functools.lru_cache(maxsize=4096)
def _bank_cycles(
    banks: BankRates, repeats: int, reads: tuple[_Walk, ...], writes: tuple[_Walk, ...]
) -> NDArray:
    read_blocks = [_blocks(walk, repeats) for walk in reads]
    written_blocks = [_blocks(walk, repeats) for walk in writes]
    reading, writing = (_per_bank(banks, repeats, each) for each in (read_blocks, written_blocks))
    group_reads, group_writes = reading.sum(axis=2), writing.sum(axis=2)
    needs = (
        reading.max(axis=2),
        group_writes,
        -(-group_reads // banks.reads_per_group),
        -(-(group_reads + group_writes) // banks.accesses_per_group),
    )
    cycles = np.max(needs, axis=(0, 2))
    clashes = (reading * writing).any(axis=(1, 2))
    for written in written_blocks:
        for read in read_blocks:
            if read.shape == written.shape:  # such a write is just delayed by one repeat
                clashes &= (_bank_of(banks, read) != _bank_of(banks, written)).any(axis=1)
    return np.asarray(np.maximum(cycles, 1 + clashes * banks.read_write_cycles))


def _blocks(walk: _Walk, repeats: int) -> NDArray:
    """The blocks that each repeat touches."""
    start, axes = walk
    (_, repeat_pitch), (blocks, block_pitch) = [(1, 0), (1, 0), *axes][-2:]
    within = np.arange(min(blocks, _BLOCKS)) * block_pitch
    return np.asarray((start + np.arange(repeats)[:, None] * repeat_pitch + within) // BLOCK_BYTES)


def _bank_of(banks: BankRates, blocks: NDArray) -> NDArray:
    within = blocks * BLOCK_BYTES // banks.bank_bytes % banks.banks_per_group
    return np.asarray(blocks % banks.groups * banks.banks_per_group + within)


def _per_bank(banks: BankRates, repeats: int, operands: list[NDArray]) -> NDArray:
    """The distinct blocks by repeat, group and bank. Accesses to one block are merged."""
    blocks = np.sort(np.hstack([np.empty((repeats, 0), np.int64), *operands]), axis=1)
    distinct = np.diff(blocks, axis=1, prepend=-1) != 0
    total = banks.groups * banks.banks_per_group
    places = _bank_of(banks, blocks) + total * np.arange(repeats)[:, None]
    counts = np.bincount(places[distinct], minlength=repeats * total)
    return counts.reshape(repeats, banks.groups, banks.banks_per_group)
