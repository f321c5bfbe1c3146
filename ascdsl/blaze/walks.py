"""The loops over a core's tiles. A kernel multiplies in them; the host only takes notes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ascdsl.blaze.grid import demand
from ascdsl.blaze.schedulers import (
    BlockCoord,
    Core,
    GroupMatmulBlockSchedulerSplitM,
    MatmulBlockScheduler,
    MatmulSwatScheduler,
    Policy,
    block_scheduler_selector,
    calc_balanced_base_m,
)
from ascdsl.blaze.tiling_data import TilingData
from ascdsl.language.scalars import Int
from ascdsl.runtime import jit
from ascdsl_isa.machine.granules import FRACTAL

SWAT = MatmulSwatScheduler()
_FRACTALS = (FRACTAL, FRACTAL)


class Tile(NamedTuple):
    """The `m` by `n` elements of C from this row and column on."""

    row: Any
    column: Any
    m: Any
    n: Any
    group: Any = 0


Visit = Callable[[Tile], object]


def walk(
    tiling: TilingData,
    policy: Policy,
    visit: Visit,
    core: Core | None = None,
    alignment: tuple[int, int] = _FRACTALS,
) -> None:
    shape, params = (tiling.m, tiling.n, tiling.k), tiling.scheduler_params()
    scheduler = block_scheduler_selector(policy)(shape, params, core=core)
    if alignment != _FRACTALS:  # otherwise a policy's own choice stands
        scheduler.set_tail_align(*alignment)
    _visit_tiles(scheduler, visit, 0, 0)


@jit
def walk_batch(tiling: TilingData, count: Int, visit: Visit, alignment: tuple[int, int]) -> None:
    scheduler = GroupMatmulBlockSchedulerSplitM(tiling.base_m, tiling.base_n)
    scheduler.set_tail_align(*alignment)
    for matrix in range(count):
        scheduler.update_next_problem((tiling.m, tiling.n, tiling.k, 1))
        if matrix == count - 1:
            scheduler.update_tail_tile()
        _visit_tiles(scheduler, visit, matrix, 0)


@jit
def walk_groups(
    tiling: TilingData,
    groups: Int,
    size_of: Callable[[Any], Any],
    visit: Visit,
    core: Core | None = None,
    alignment: tuple[int, int] = _FRACTALS,
) -> None:
    scheduler = GroupMatmulBlockSchedulerSplitM(tiling.base_m, tiling.base_n, core=core)
    scheduler.set_tail_align(*alignment)
    prefix_m = 0
    for group in range(groups):
        group_m = size_of(group)
        demand(
            (group_m >= 0) & (group_m <= tiling.m - prefix_m),
            f"group_sizes[{group}] is {group_m}, but {tiling.m - prefix_m} of the {tiling.m} rows "
            "are left for it",
        )
        if group_m == 0:
            continue
        scheduler.update_base_m(calc_balanced_base_m(group_m, tiling.base_m))
        scheduler.update_next_problem((group_m, tiling.n, tiling.k, 1))
        if prefix_m + group_m == tiling.m:  # Until then, the next group fills the round.
            scheduler.update_tail_tile()
        _visit_tiles(scheduler, visit, group, prefix_m)
        prefix_m += group_m
    demand(prefix_m == tiling.m, f"group_sizes add up to {prefix_m}, but there are {tiling.m} rows")


@jit
def _visit_tiles(
    scheduler: MatmulBlockScheduler | GroupMatmulBlockSchedulerSplitM,
    visit: Visit,
    group: Int,
    prefix_m: Int,
) -> None:
    coord = BlockCoord()
    while scheduler.get_tile_idx(coord):
        shape = scheduler.get_block_shape(coord)
        row, column = scheduler.get_tile_coord(coord)
        visit(Tile(prefix_m + row, column, shape.m, shape.n, group))


def tiles_by_core(
    tiling: TilingData, group_sizes: Sequence[int] | None = None, *, policy: Policy = SWAT
) -> list[list[Tile]]:
    """For each core, the tiles that it computes, in order."""
    dealt: list[list[Tile]] = [[] for _ in range(tiling.used_core_num)]
    for index, tiles in enumerate(dealt):
        core = Core(index, len(dealt))
        if group_sizes is None:
            walk(tiling, policy, tiles.append, core)
        else:
            sizes = [int(size) for size in group_sizes]
            walk_groups(tiling, len(sizes), sizes.__getitem__, tiles.append, core)
    return dealt
