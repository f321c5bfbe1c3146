"""The picture of a search."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib import ticker
from matplotlib.figure import Figure

_COLUMNS = 4


def draw(timed: Sequence[tuple[Mapping[str, Any], float]], error: float) -> Figure:
    """`timed` has each legal config with its time, fastest first."""
    configs, times = zip(*timed, strict=True)
    varied = [name for name in configs[0] if len({str(each[name]) for each in configs}) > 1]
    columns = min(1 + len(varied), _COLUMNS)
    rows = -(-(1 + len(varied)) // columns)
    figure = Figure(figsize=(1 + 3 * columns, 0.4 + 3 * rows), layout="constrained")
    figure.suptitle(f"Modelled task time; shaded: within {error:.0%} of the best", fontsize=11)
    panels = list(figure.subplots(rows, columns, sharey=True, squeeze=False).flat)
    for panel in panels[1 + len(varied) :]:
        panel.remove()
    for panel, name in zip(panels, [None, *varied], strict=False):
        if name is None:
            places = list(range(1, len(times) + 1))
            panel.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        else:
            values = _in_order([config[name] for config in configs])
            places = [values.index(str(config[name])) for config in configs]
            panel.set_xticks(
                range(len(values)), values, parse_math=False, rotation=45 * (len(values) > 6)
            )
            panel.margins(x=0.15)
        panel.axhspan(times[0], times[0] * (1 + error), color="tab:green", alpha=0.15)
        panel.plot(places, times, ".", color="tab:blue", alpha=0.6)
        panel.plot(places[0], times[0], "*", color="tab:red", markersize=11)
        panel.set_xlabel(name or "rank", parse_math=False)
        panel.set_yscale("log" if times[-1] > 10 * times[0] else "linear")
        panel.yaxis.set_major_formatter("{x:g}")
    figure.supylabel("microseconds", fontsize=10)
    return figure


def _in_order(values: list[Any]) -> list[str]:
    try:
        return list(dict.fromkeys(map(str, sorted(values))))
    except TypeError:
        return sorted(set(map(str, values)))
