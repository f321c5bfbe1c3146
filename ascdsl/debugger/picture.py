"""The map of an array's wrong elements."""

from __future__ import annotations

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ascdsl_backends.debugger.elements import Layout
from ascdsl_backends.debugger.writers import Writers
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.granules import ceil_div

_COLOURS = {"": "white", "right": "#dde5ec", "wrong": "#d1342f", "wrong, never written": "#2b2b2b"}
_MOST_CELLS = 400


def draw(wrong: NDArray, layout: Layout, writers: Writers) -> Figure:
    """A flat array is folded so that a row is one store. A cell shows the worst of its elements."""
    states = np.where(wrong, 2 + (writers.store_of < 0), 1).astype(np.uint8)
    folded = len(layout.shape) < 2
    width = _usual_store(writers) if folded else layout.shape[-1]
    table = np.pad(states, (0, -len(states) % width)).reshape(-1, width)
    extent = -0.5, width - 0.5, len(table) - 0.5, -0.5
    for axis in (0, 1):
        firsts = np.arange(0, table.shape[axis], ceil_div(table.shape[axis], _MOST_CELLS))
        table = np.maximum.reduceat(table, firsts, axis)
    figure = Figure(figsize=(8, 5), layout="constrained")
    panel = figure.subplots()
    colours = ListedColormap(list(_COLOURS.values()))
    panel.imshow(table, colours, vmin=0, vmax=3, extent=extent, aspect="auto", interpolation="none")
    title = f"{layout.name}: {wrong.sum():,} of {len(wrong):,} elements are wrong"
    panel.set_title(title, parse_math=False)
    panel.set_xlabel(f"index % {width}" if folded else "column")
    panel.set_ylabel(f"index // {width}" if folded else "row")
    for ticks in (panel.xaxis, panel.yaxis):
        ticks.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 4, 8], min_n_ticks=1))
    shown = [list(_COLOURS.items())[state] for state in np.unique(states)]
    patches = [Patch(color=colour, label=label) for label, colour in shown]
    figure.legend(handles=patches, loc="outside lower center", ncols=3, frameon=False)
    return figure


def _usual_store(writers: Writers) -> int:
    sizes = np.bincount(writers.store_of[writers.store_of >= 0])
    usual = int(np.bincount(sizes[sizes > 0]).argmax()) if sizes.any() else 0
    return usual if usual >= 8 else min(len(writers.store_of), 64)
