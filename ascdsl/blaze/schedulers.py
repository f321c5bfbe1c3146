"""The schedulers, which tell a core its tiles. Kernels and the host run this same source."""

from __future__ import annotations

from typing import Any, NamedTuple

import attrs

from ascdsl.blaze.grid import Axis, cut, demand, serpentine, share
from ascdsl.language.builder import compiling
from ascdsl.language.core import get_block_idx, get_block_num, get_sub_block_num
from ascdsl.language.scalars import Bool, Int, ceildiv, maximum, minimum
from ascdsl.runtime import jit
from ascdsl_isa.machine.granules import FRACTAL

NO_FULL_LOAD_MODE = 0


class Core(NamedTuple):
    """Whom a scheduler serves: block `block_idx` of `block_num`."""

    block_idx: Any
    block_num: Any


@attrs.define
class BlockCoord:
    """A tile's place in the grid, which `get_tile_idx` fills in."""

    m: Any = 0
    n: Any = 0


class BlockShape(NamedTuple):
    """A core's part of a tile: its size, and its offset in a tile that was split."""

    m: Any
    n: Any
    m_offset: Any
    n_offset: Any


class _Scheduler:
    """Deals tiles to the cores in turn. A split tile is dealt as its pieces, one after another."""

    def __init__(self, core: Core | None) -> None:
        if core is None:
            if not compiling():
                raise TypeError("on the host a scheduler needs core=(block_idx, block_num)")
            # The vector cores of a block follow their cube core.
            core = Core(get_block_idx() // get_sub_block_num(), get_block_num())
        self._core, self._cores = core
        demand(
            (self._core >= 0) & (self._core < self._cores),
            f"there is no block {self._core} among {self._cores}",
        )
        self._rows = self._columns = Axis(0, 1, 0, 0, 0)
        self._first_core: Any = 0
        self._whole: Any = 0
        """How many tiles are dealt whole, before the pieces."""
        self._turns: Any = 0
        """Whole tiles and pieces together."""
        self._turn: Any = 0
        """The one that this core took last."""
        self._parts: tuple[Any, Any] = (1, 1)
        self._alignment: tuple[Any, Any] = (FRACTAL, FRACTAL)

    def set_tail_align(self, m_align: Int, n_align: Int) -> None:
        """The pieces of a split tile start at multiples of these, which are 16 at first."""
        demand(
            (m_align >= 1) & (n_align >= 1),
            f"the tail alignment is {m_align} x {n_align}, but both must be at least 1",
        )
        self._alignment = m_align, n_align

    @jit
    def get_tile_idx(self, coord: BlockCoord) -> Bool:
        """Moves `coord` to this core's next tile. False when there is none."""
        self._turn += self._cores
        while self._turn < self._turns:
            index = self._turn
            if index > self._whole:
                index = self._whole + (index - self._whole) // (self._parts[0] * self._parts[1])
            coord.m, coord.n = self.locate(index, self._rows.blocks, self._columns.blocks)
            shape = self.get_block_shape(coord)
            if shape.m > 0 and shape.n > 0:  # A small tile has too few fractals for all pieces.
                return True
            self._turn += self._cores
        return False

    @jit
    def get_block_shape(self, coord: BlockCoord) -> BlockShape:
        """This core's part of the tile that `get_tile_idx` has just given."""
        m, n = self._rows.size(coord.m), self._columns.size(coord.n)
        if self._turn < self._whole:
            return BlockShape(m, n, 0, 0)
        (down, across), piece = self._parts, self._turn - self._whole
        height, width = share(m, down, self._alignment[0]), share(n, across, self._alignment[1])
        top, left = piece % down * height, piece // down % across * width
        return BlockShape(min(height, m - top), min(width, n - left), top, left)

    def get_tile_coord(self, coord: BlockCoord) -> tuple[Any, Any]:
        """The first row and column of that part."""
        shape = self.get_block_shape(coord)
        top, left = self._rows.start(coord.m), self._columns.start(coord.n)
        return top + shape.m_offset, left + shape.n_offset

    def locate(self, index: Int, rows: Int, columns: Int) -> tuple[Any, Any]:
        """Returns the tile that has this number. A subclass may choose another order."""
        return serpentine(index, rows, columns)

    def _begin(self, rows: Axis, columns: Axis) -> None:
        """Deals a new grid, from the core after the one that took the last tile."""
        self._first_core = (self._first_core + self._turns) % self._cores
        self._rows, self._columns = rows, columns
        self._whole = self._turns = rows.blocks * columns.blocks
        self._turn = (self._core - self._first_core) % self._cores - self._cores

    def _last_round(self) -> tuple[Any, Any]:
        """How many tiles an incomplete last round has, and how many cores it leaves idle."""
        tiles = self._rows.blocks * self._columns.blocks
        busy = (self._first_core + tiles) % self._cores
        return minimum(busy, tiles), -busy % self._cores

    def _split(self, down: Int, across: Int) -> None:
        demand(
            (down >= 1) & (across >= 1),
            f"m_tail_tile and n_tail_tile are {down} and {across}, but both must be at least 1",
        )
        tail, _ = self._last_round()
        self._parts = down, across
        self._whole = self._rows.blocks * self._columns.blocks - tail
        self._turns = self._whole + tail * down * across


class MatmulBlockScheduler(_Scheduler):
    """The tiles of one product, whose `shape` starts with M and N."""

    class Params(NamedTuple):
        base_m: Any
        base_n: Any
        m_tail_tile: Any = 1
        """Pieces along M into which each tile of an incomplete last round is split."""
        n_tail_tile: Any = 1
        m_base_tail_split_cnt: Any = 1
        """How many of the last blocks along M are merged, and then cut more evenly."""
        n_base_tail_split_cnt: Any = 1
        m_tail_main: Any = 0
        """Rows in each of those blocks but the last."""
        n_tail_main: Any = 0

    def __init__(self, shape: tuple[Int, ...], params: Params, *, core: Core | None = None) -> None:
        super().__init__(core)
        self._begin(*grid_of(shape, params))
        self._split(params.m_tail_tile, params.n_tail_tile)


def grid_of(shape: tuple[Int, ...], params: MatmulBlockScheduler.Params) -> tuple[Axis, Axis]:
    return (
        cut("m", shape[0], params.base_m, params.m_base_tail_split_cnt, params.m_tail_main),
        cut("n", shape[1], params.base_n, params.n_base_tail_split_cnt, params.n_tail_main),
    )


class GroupMatmulBlockSchedulerSplitM(_Scheduler):
    """The tiles of one group after another. Each group starts on the core where the last ended."""

    class Params(NamedTuple):
        base_m: Any
        base_n: Any

    def __init__(
        self,
        base_m: Params | Int,
        base_n: Int = 0,
        base_k: Int = 0,
        *,
        core: Core | None = None,
    ) -> None:
        """Takes its Params, or the base block, whose depth has no bearing on the tiles."""
        super().__init__(core)
        base: tuple[Any, Any] = base_m if isinstance(base_m, tuple) else (base_m, base_n)
        self._base_m, self._base_n = base

    def update_base_m(self, base_m: Int) -> None:
        """Sets the height of the tiles, from the next `update_next_problem` on."""
        self._base_m = base_m

    def update_next_problem(self, shape: tuple[Int, ...]) -> None:
        """Moves on to a group whose `shape` starts with M and N. It may have no rows."""
        self._begin(cut("m", shape[0], self._base_m), cut("n", shape[1], self._base_n))

    @jit
    def update_tail_tile(self) -> None:
        """Splits this group's tiles in the last round among the cores that it leaves idle."""
        tail, idle = self._last_round()
        if tail > 0:
            pieces = 1 + idle // tail
            down = min(ceildiv(self._rows.size(0), self._alignment[0]), pieces)
            across = min(ceildiv(self._columns.size(0), self._alignment[1]), pieces)
            while down * across > pieces:
                if down >= across:
                    down -= 1
                else:
                    across -= 1
            self._split(down, across)


def calc_balanced_base_m(m: Int, base_m: Int) -> Any:
    """The smallest multiple of 16 that covers `m` rows in as few tiles as `base_m` does."""
    rows = maximum(m, 1)
    return share(rows, ceildiv(rows, base_m))


@attrs.frozen
class MatmulSwatScheduler:
    """The policy tag that selects `MatmulBlockScheduler`."""

    full_load_mode: int = NO_FULL_LOAD_MODE


Policy = MatmulSwatScheduler | type[MatmulBlockScheduler]


def block_scheduler_selector(policy: Policy) -> type[MatmulBlockScheduler]:
    """Returns the scheduler class for a policy tag. A scheduler class is returned unchanged."""
    if isinstance(policy, type) and issubclass(policy, MatmulBlockScheduler):
        return policy
    demand(
        policy == MatmulSwatScheduler(NO_FULL_LOAD_MODE),
        f"no scheduler has the policy {policy!r}; pass MatmulSwatScheduler(NO_FULL_LOAD_MODE) or "
        "a subclass of MatmulBlockScheduler",
    )
    return MatmulBlockScheduler
