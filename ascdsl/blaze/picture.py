"""A picture of which core takes which tile."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ascdsl.blaze.schedulers import Policy
from ascdsl.blaze.tiling_data import TilingData
from ascdsl.blaze.walks import SWAT, tiles_by_core

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_LABELS = 1200


def draw_tiles(
    tiling: TilingData, group_sizes: Sequence[int] | None = None, *, policy: Policy = SWAT
) -> Figure:
    """C as a matplotlib figure. A tile's number is its core, and its colour is its round."""
    from matplotlib import colormaps
    from matplotlib.collections import PatchCollection
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    dealt = tiles_by_core(tiling, group_sizes, policy=policy)
    taken = [(core, *each) for core, tiles in enumerate(dealt) for each in enumerate(tiles)]
    figure = Figure(figsize=(8, 7), layout="constrained")
    axes, palette = figure.subplots(), colormaps["Set3"]
    boxes = [Rectangle((tile.column, tile.row), tile.n, tile.m) for _, _, tile in taken]
    colours = [palette(turn % palette.N) for _, turn, _ in taken]
    axes.add_collection(PatchCollection(boxes, facecolor=colours, edgecolor="0.3", linewidth=0.5))
    if len(taken) <= _MAX_LABELS:
        for core, _, tile in taken:
            middle = tile.column + tile.n / 2, tile.row + tile.m / 2
            axes.text(*middle, str(core), ha="center", va="center", size=7)
    rounds = max(map(len, dealt), default=0)
    if 0 < rounds <= palette.N:
        keys = [Rectangle((0, 0), 1, 1, color=palette(turn)) for turn in range(rounds)]
        names = [str(turn + 1) for turn in range(rounds)]
        figure.legend(keys, names, title="Round", loc="outside right upper")
    axes.set(xlim=(0, tiling.n), ylim=(max(tiling.m, 1), 0), xlabel="Column", ylabel="Row")
    axes.set_title(f"The core of each tile of C: {tiling.m} x {tiling.n} on {len(dealt)} cores")
    return figure
