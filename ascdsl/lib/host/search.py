"""Finds the share of each core and the base block that a rough estimate makes quickest."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import attrs

from ascdsl.adv.matmul.shapes import BlockTiling
from ascdsl.tiles.matrices import square
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.granules import FRACTAL, ceil_div, round_up

# The estimate only ranks tilings, so its rates are round figures, per core and cycle.
_LOADED_BYTES, _STORED_BYTES = 96, 64
_BURST_BYTES = 512
_SHORTEST_ROW_BYTES = 128
_CYCLES_PER_TILE = 200
_RAGGED_PENALTY = 1.15
"""Many kernels leave tails out, so an exact division wins unless it is clearly slower."""
_LEAST_BUSY_SHARE = 0.65
_BASE_SIDES = (512, 256, 128, 64, 32, 16)
_DEEPEST_BASE_K = 256

_Sizes: TypeAlias = tuple[int, int, int]


@attrs.define
class Dimension:
    """What is asked of M, N or K."""

    name: str
    size: int = 0
    base: int | None = None
    single: int | None = None
    base_multiple: int = 1
    single_multiple: int | None = None
    least_single: int = 1
    most_single: float = math.inf
    along_rows: bool = False
    """Whether the stored rows of its operand run along it, so that the base cuts them short."""
    resident: bool = False
    """Whether its operand lies in L1, where a core holds all of it."""

    def loaded(self, dtype: DType, base: int) -> float:
        """What one element of K costs to load, in bytes. A short burst wastes part of its time."""
        size = dtype.bytes(base)
        return (size + round_up(size, _BURST_BYTES)) / 2 if self.along_rows else size

    def singles(self, most_parts: int, dtype: DType) -> list[int]:
        """The shares that a core may get, largest first."""
        if self.single:
            return [min(self.single, self.size)]
        grain, least = math.lcm(self.base or square(dtype), self.single_multiple or 1), 1
        if self.most_single == math.inf and self.resident:
            least = self.size
        elif self.most_single == math.inf and self.along_rows and not self.base:
            least = _SHORTEST_ROW_BYTES * 8 // dtype.bits
        even = (ceil_div(self.size, parts) for parts in range(1, most_parts + 1))
        shares = {
            min(round_up(max(each, least, self.least_single), grain), self.size) for each in even
        }
        return sorted((each for each in shares if each <= self.most_single), reverse=True)

    def bases(self, single: int, grain: int) -> list[int]:
        """The usual sides, and those that give as many tiles with less left over."""
        if self.base:
            return [self.base]
        usual = [side for side in _BASE_SIDES if grain <= side <= single]
        even = [round_up(ceil_div(single, ceil_div(single, side)), grain) for side in _BASE_SIDES]
        return sorted({*usual, *even}, reverse=True)


@attrs.frozen
class Problem:
    axes: tuple[Dimension, Dimension, Dimension]
    dtype: DType
    result: DType
    room: Mapping[Space, int]
    cores: int
    split_k: bool
    bias: bool
    scales: bool
    to_ub: bool


class Solution(NamedTuple):
    singles: _Sizes
    parts: _Sizes
    block: BlockTiling


def solve(problem: Problem) -> Solution:
    """Raises a Fault that says why, if there is no tiling."""
    (m, n, _), grain = problem.axes, square(problem.dtype)
    _check_smallest(problem)
    blocks = (
        (singles, parts, base_m, base_n)
        for singles, parts in _splits(problem)
        for base_m in m.bases(singles[0], grain)
        for base_n in n.bases(singles[1], grain)
    )
    ranked = sorted(blocks, key=lambda each: _rank(problem, each[0], *each[2:]))
    for singles, parts, base_m, base_n in ranked:
        if block := _deepened(problem, base_m, base_n, singles[2]):
            return Solution(singles, parts, block)
    raise Fault(
        Kind.RANGE,
        f"no split of {' x '.join(str(axis.size) for axis in problem.axes)} (M, N, K) over "
        f"{problem.cores} cores gives each core the sizes that you asked for; raise set_dim, or "
        "allow more sizes in set_single_shape and set_single_range (K is split only after "
        "enable_multi_core_split_k)",
    )


def _check_smallest(problem: Problem) -> None:
    m, n, k = (axis.base or square(problem.dtype) for axis in problem.axes)
    block = BlockTiling(m, n, k, a_buffers=1, b_buffers=1, l0_buffers=1)
    block.check(problem.dtype, problem.room, problem.bias, problem.scales)
    if _ub_bytes(problem, m, n) > problem.room[Space.UB]:
        raise Fault(
            Kind.BOUNDS,
            f"a {m} x {n} tile of C takes {_ub_bytes(problem, m, n)} bytes of UB, and there are "
            f"{problem.room[Space.UB]}; make the block smaller, or let the Matmul use more of UB",
        )


def _ub_bytes(problem: Problem, base_m: int, base_n: int) -> int:
    return problem.result.bytes(base_m * base_n) if problem.to_ub else 0


def _splits(problem: Problem) -> list[tuple[_Sizes, _Sizes]]:
    """The shares and parts that keep most of the cores busy. They are in the order for a tie.

    Some kernels rely on how the vendor breaks one: it cuts the axis whose base is the shorter.
    """
    m, n, k = problem.axes
    most = (problem.cores, problem.cores, problem.cores if problem.split_k else 1)
    shares = [
        axis.singles(parts, problem.dtype) for axis, parts in zip(problem.axes, most, strict=True)
    ]
    splits = []
    for single_m, single_n, single_k in itertools.product(*shares):
        parts = ceil_div(m.size, single_m), ceil_div(n.size, single_n), ceil_div(k.size, single_k)
        if math.prod(parts) <= problem.cores and parts[2] <= most[2]:
            splits.append(((single_m, single_n, single_k), parts))
    splits.sort(key=lambda split: split[1][0] * (m.base or 128) + split[1][1] * (n.base or 256))
    busiest = max((math.prod(parts) for _, parts in splits), default=0)
    return [split for split in splits if math.prod(split[1]) >= _LEAST_BUSY_SHARE * busiest]


def _rank(problem: Problem, singles: _Sizes, base_m: int, base_n: int) -> tuple[bool, float]:
    """Whether a tile would leave no room for a second in UB, and then the estimated cycles."""
    dtype, (m, n, k), axes = problem.dtype, singles, problem.axes
    multiplying = base_m * base_n * k / (FRACTAL * FRACTAL * dtype.c0)
    loading = k * (axes[0].loaded(dtype, base_m) + axes[1].loaded(dtype, base_n)) / _LOADED_BYTES
    storing = problem.result.bytes(base_m * base_n) / _STORED_BYTES
    tiles = ceil_div(m, base_m) * ceil_div(n, base_n)
    cycles = tiles * (max(multiplying, loading) + storing + _CYCLES_PER_TILE)
    if axes[0].size % m or axes[1].size % n or axes[2].size % k or m % base_m or n % base_n:
        cycles *= _RAGGED_PENALTY
    return 2 * _ub_bytes(problem, base_m, base_n) > problem.room[Space.UB], cycles


def _deepened(problem: Problem, base_m: int, base_n: int, k: int) -> BlockTiling | None:
    """The block with the most double buffers, then the deepest step and packet, that fit."""
    dtype, fixed_k = problem.dtype, problem.axes[2].base
    if _ub_bytes(problem, base_m, base_n) > problem.room[Space.UB]:
        return None

    def fits(block: BlockTiling) -> bool:
        return block.fits(dtype, problem.room, problem.bias, problem.scales)

    least_k = max(square(dtype), problem.axes[2].base_multiple)
    depths = [fixed_k] if fixed_k else _halvings(k, _DEEPEST_BASE_K, least_k)
    for l1_buffers, l0_buffers, base_k in itertools.product((2, 1), (2, 1), depths):
        # Two packets that cover K overlap with the multiply, and stay in L1 for the next tile.
        half = ceil_div(ceil_div(k, base_k), 2)
        for steps in _halvings(half, 8, 1):
            buffers = (l1_buffers, l1_buffers, l0_buffers)
            block = BlockTiling(base_m, base_n, base_k, steps, steps, *buffers)
            if fits(block):
                doubled = block._replace(l0c_buffers=2)
                return doubled if fits(doubled) else block
    return None


def _halvings(wanted: int, most: int, least: int) -> list[int]:
    """`wanted` in multiples of `least` if that is not above `most`, then smaller powers of two."""
    top = min(round_up(wanted, least), most)
    return [
        top,
        *(most >> shift for shift in range(most.bit_length()) if least <= most >> shift < top),
    ]
