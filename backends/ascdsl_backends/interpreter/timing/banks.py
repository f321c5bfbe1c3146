"""UB bank conflicts: the cycles that the banks need to serve the repeats of a vector operation.

They depend on each row's addresses. The pattern of banks soon comes round, so the cycles of a
piece of work, and of a single repeat, are remembered by the pattern.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from ascdsl_backends.interpreter.native.compiler import entry, inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import bits_of_double, mixed
from ascdsl_backends.interpreter.native.references import by_reference
from ascdsl_backends.interpreter.native.tables import Array, Record, Table, f64, i8, i32, i64, zeros
from ascdsl_backends.interpreter.stream.records import RELOCATIONS
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import REPEAT_BLOCKS
from ascdsl_isa.machine.rates import BankRates

_SAMPLED_REPEATS = 1024  # the pattern of banks comes round sooner than this
_PATTERNS_KEPT = 1 << 13


class BankLayout(Record):
    groups: i64
    bank_bytes: i64
    banks_per_group: i64
    reads_per_group: i64
    accesses_per_group: i64
    read_write_cycles: f64
    period: i64  # addresses this far apart lie in the same bank
    bank_shift: i64


class BankOperand(Record):
    start: i64
    repeat_pitch: i64
    block_pitch: i64
    blocks: i32
    relocation: i8
    writes: bool


class BankWork(Record):
    """Repeats that each take `least` cycles, or as many as the banks need."""

    repeats: i64
    least: f64
    first_operand: i32
    operands: i32


class Pattern(Record):
    hashed: i64
    cycles: f64


class Banks(NamedTuple):
    layout: Array[BankLayout]
    works: Array[BankWork]
    operands: Array[BankOperand]
    patterns: Array[Pattern]
    """A direct-mapped cache."""
    uses: Array[Array[int]]
    """For one repeat: the blocks read, and those written, by bank."""


class BankTables:
    def __init__(self, rates: BankRates, new_table: Callable[[Any], Table[Any]] = Table) -> None:
        self.works: Table[BankWork] = new_table(BankWork)
        self.operands: Table[BankOperand] = new_table(BankOperand)
        self._fixed = _fixed_tables(rates)
        self._patterns = zeros(Pattern, _PATTERNS_KEPT)
        self._uses = zeros(np.int64, 2, rates.groups * rates.banks_per_group)

    def add(
        self, repeats: int, least: float, reads: Sequence[Region], writes: Sequence[Region]
    ) -> int:
        """A region's axes are its repeats and the blocks of one repeat."""
        first = self.operands.count
        for written, regions in enumerate((reads, writes)):
            for region in regions:
                (_, repeat_pitch), (blocks, block_pitch) = [(1, 0), (1, 0), *region.axes][-2:]
                if region.size > 0:
                    self.operands.append(
                        start=region.start,
                        repeat_pitch=repeat_pitch,
                        block_pitch=block_pitch,
                        blocks=min(blocks, REPEAT_BLOCKS),
                        relocation=region.relocation,
                        writes=written,
                    )
        operands = self.operands.count - first
        return self.works.append(
            repeats=repeats, least=least, first_operand=first, operands=operands
        )

    def arrays(self) -> Banks:
        return Banks(self._fixed, self.works.array, self.operands.array, self._patterns, self._uses)


@functools.cache
def _fixed_tables(rates: BankRates) -> Array[BankLayout]:
    layout = Table(BankLayout, 1)
    layout.append(
        **attrs.asdict(rates),
        period=math.lcm(rates.groups * BLOCK_BYTES, rates.bank_bytes * rates.banks_per_group),
        bank_shift=rates.bank_bytes.bit_length() - 1,
    )
    return layout.array


def bank_cycles(
    rates: BankRates,
    repeats: int,
    reads: Sequence[Region],
    writes: Sequence[Region],
    least: float = 0,
) -> float:
    """The cycles of all the repeats together."""
    tables = BankTables(rates)
    tables.add(repeats, least, reads, writes)
    return _first_work(tables.arrays(), zeros(np.int32, RELOCATIONS))


@entry
def _first_work(banks: Banks, shifts: Array[int]) -> float:
    return work_cycles(by_reference(banks), banks.works[0], shifts)


@inner
def work_cycles(banks: Banks, work: BankWork, shifts: Array[int]) -> float:
    sampled = min(work.repeats, _SAMPLED_REPEATS)
    hashed = _hash_of(banks, work, shifts, work.repeats * 0, sampled)
    whole = banks.patterns[hashed & (len(banks.patterns) - 1)]
    if whole.hashed != hashed:
        total = 0.0
        for repeat in range(sampled):
            own = _hash_of(banks, work, shifts, repeat, min(sampled, 1))
            one = banks.patterns[own & (len(banks.patterns) - 1)]
            if one.hashed != own:
                one.hashed, one.cycles = own, max(_repeat(banks, work, shifts, repeat), work.least)
            total += one.cycles
        whole.hashed, whole.cycles = hashed, total
    return whole.cycles * work.repeats / sampled


@inlined
def _span(
    operand: BankOperand, shifts: Array[int], first: int, repeats: int
) -> tuple[int, int, int]:
    """Where these repeats of an operand start, and their lowest and their highest block."""
    start = operand.start + shifts[operand.relocation] + first * operand.repeat_pitch
    along, across = (repeats - 1) * operand.repeat_pitch, (operand.blocks - 1) * operand.block_pitch
    low, high = start + min(along, 0) + min(across, 0), start + max(along, 0) + max(across, 0)
    return start, low & -BLOCK_BYTES, high & -BLOCK_BYTES


@inner
def _hash_of(banks: Banks, work: BankWork, shifts: Array[int], first: int, repeats: int) -> int:
    """Covers all that decides the banks of these repeats, and which of their blocks coincide."""
    layout = banks.layout[0]
    hashed: int = mixed(mixed(1, repeats), bits_of_double(work.least))
    for index in range(work.first_operand, work.first_operand + work.operands):
        one = banks.operands[index]
        start, low, high = _span(one, shifts, first, repeats)
        bank = low >> layout.bank_shift
        if bank == high >> layout.bank_shift and layout.bank_bytes >= layout.groups * BLOCK_BYTES:
            place = start & (layout.groups * BLOCK_BYTES - 1) | bank << 32
        else:
            place = ~(start % layout.period)
        hashed = mixed(mixed(hashed, place), one.repeat_pitch)
        hashed = mixed(hashed, one.block_pitch << 8 | one.blocks << 1 | one.writes)
        for earlier in range(work.first_operand, index):
            other = banks.operands[earlier]
            other_start, other_low, other_high = _span(other, shifts, first, repeats)
            if one.writes == other.writes and low <= other_high and other_low <= high:
                hashed = mixed(hashed, (start - other_start) << 8 | index - earlier)
    return hashed | 1 << 62


@inlined
def _block(operand: BankOperand, shifts: Array[int], repeat: int, position: int) -> int:
    start = operand.start + shifts[operand.relocation] + repeat * operand.repeat_pitch
    return (start + position * operand.block_pitch) // BLOCK_BYTES


@inner
def _bank_of(layout: BankLayout, block: int) -> int:
    within = (block * BLOCK_BYTES >> layout.bank_shift) % layout.banks_per_group
    return (block & (layout.groups - 1)) * layout.banks_per_group + within


@inner
def _repeat(banks: Banks, work: BankWork, shifts: Array[int], repeat: int) -> float:
    """The cycles that the banks need for one repeat."""
    layout, uses = banks.layout[0], banks.uses
    delayed = _count_uses(banks, work, shifts, repeat)
    cycles, clash = 0, False
    for group in range(layout.groups):
        reads = writes = 0
        for bank in range(group * layout.banks_per_group, (group + 1) * layout.banks_per_group):
            cycles, reads, writes = (
                max(cycles, uses[0, bank]),
                reads + uses[0, bank],
                writes + uses[1, bank],
            )
            clash |= uses[0, bank] * uses[1, bank] > 0
            uses[0, bank] = uses[1, bank] = 0
        cycles = max(cycles, writes, -(-reads // layout.reads_per_group))
        cycles = max(cycles, -(-(reads + writes) // layout.accesses_per_group))
    return max(float(cycles), 1 + (layout.read_write_cycles if clash and not delayed else 0.0))


@inlined
def _count_uses(banks: Banks, work: BankWork, shifts: Array[int], repeat: int) -> bool:
    """Counts each distinct block. Returns whether a write follows a read bank for bank.

    Such a write is just delayed by one repeat.
    """
    layout, delayed = banks.layout[0], False
    for index in range(work.first_operand, work.first_operand + work.operands):
        one, merged = banks.operands[index], 0
        for earlier in range(work.first_operand, index + 1):
            other = banks.operands[earlier]
            follows = one.writes and not other.writes and one.blocks == other.blocks
            for position in range(one.blocks):
                block = _block(one, shifts, repeat, position)
                if follows:
                    read = _block(other, shifts, repeat, position)
                    follows = _bank_of(layout, block) == _bank_of(layout, read)
                for before in range(position if earlier == index else other.blocks):
                    same = block == _block(other, shifts, repeat, before)
                    merged |= (same and one.writes == other.writes) << position
            delayed |= follows
        for position in range(one.blocks):
            bank = _bank_of(layout, _block(one, shifts, repeat, position))
            banks.uses[int(one.writes), bank] += ~merged >> position & 1
    return delayed
