"""A rough cost of a schedule, by which the tiling engines choose among candidates."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from ascdsl.blaze.grid import Axis, serpentine
from ascdsl.blaze.schedulers import MatmulBlockScheduler, grid_of
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.granules import FRACTAL
from ascdsl_isa.machine.target import Target

LINE_BYTES = 512
"""The most that one request of a copy brings from GM."""


@attrs.frozen
class TileCosts:
    target: Target
    dtype: DType
    trans_a: bool
    trans_b: bool

    def tile(self, m: Any, n: Any) -> Any:
        """Cycles for each element of K, on the slower of the cube and the copies from GM."""
        return np.maximum(self._multiplying(m, n), self.copying(m, n))

    def copying(self, m: Any, n: Any, packet: float = np.inf) -> Any:
        """The same for the copies alone, if each brings `packet` elements of K."""
        return self._operand(m, self.trans_a, packet) + self._operand(n, not self.trans_b, packet)

    def hides_copies(self, m: int, n: int, packet: int) -> bool:
        """Whether the cube stays busy even if its loads from L1 delay the copies all the time."""
        delay = 1 + self.target.rates.on_chip.l1_write_delay
        return bool(self.copying(m, n, packet) * delay <= self._multiplying(m, n))

    def _multiplying(self, m: Any, n: Any) -> Any:
        rate = self.target.rates.cube.k_per_cycle[f"bits{self.dtype.bits}"]
        return np.ceil(m / FRACTAL) * np.ceil(n / FRACTAL) / rate

    def _operand(self, lines: Any, k_down: bool, packet: float) -> Any:
        """Each stored row takes a request, however short it is."""
        copies = self.target.rates.copies
        latency = self.target.rates.l2.latency_cycles + copies.nd_to_nz_latency_cycles
        request = max(latency / copies.cube_requests, copies.request_cycles)
        streaming = lines * self.dtype.bits / 8 / copies.nd_to_nz_bytes_per_cycle
        return np.maximum(streaming, request * (1 if k_down else lines / packet))


class Schedules:
    """Compares ways to merge and split the tails of one grid, which all share its walk."""

    def __init__(self, costs: TileCosts, shape: tuple[int, int], base: tuple[int, int]) -> None:
        self._costs, self._shape, self._cores = costs, shape, costs.target.cube_cores
        rows, columns = (axis.blocks for axis in grid_of(shape, MatmulBlockScheduler.Params(*base)))
        self._walk = np.array([serpentine(i, rows, columns) for i in range(rows * columns)]).T

    def splits(self, params: MatmulBlockScheduler.Params) -> list[MatmulBlockScheduler.Params]:
        """Every split of the last round's tiles that still fits that round, the coarsest first."""
        tail = self._walk.shape[1] % self._cores
        pieces = self._cores // tail if tail else 1
        parts = [
            (down, across)
            for down in range(1, min(pieces, params.base_m // FRACTAL) + 1)
            for across in range(1, min(pieces // down, params.base_n // FRACTAL) + 1)
        ]
        parts.sort(key=lambda each: each[0] * each[1])
        return [params._replace(m_tail_tile=down, n_tail_tile=across) for down, across in parts]

    def time(self, params: MatmulBlockScheduler.Params) -> float:
        """That of the busiest core, if every piece is as large as its tile's first."""
        rows, columns = grid_of(self._shape, params)
        m, n = _sizes(rows)[self._walk[0]], _sizes(columns)[self._walk[1]]
        whole = len(m) - len(m) % self._cores
        down, across = params.m_tail_tile, params.n_tail_tile
        pieces = self._costs.tile(np.ceil(m[whole:] / down), np.ceil(n[whole:] / across))
        turns = np.append(self._costs.tile(m[:whole], n[:whole]), pieces.repeat(down * across))
        return float(np.bincount(np.arange(len(turns)) % self._cores, turns).max())


def _sizes(axis: Axis) -> NDArray:
    merged = [axis.size(index) for index in range(axis.plain, axis.blocks)]
    return np.append(np.full(axis.plain, axis.base), merged)
