"""How C is cut into tiles, and the order in which they are dealt."""

from __future__ import annotations

from typing import Any, NamedTuple

from ascdsl.language.builder import compiling, require
from ascdsl.language.scalars import ceildiv, maximum, minimum, round_up, select
from ascdsl_isa.diagnostics import Kind
from ascdsl_isa.machine.granules import FRACTAL

WINDOW_LEN = 4


def demand(condition: Any, message: str) -> None:
    """A finding in a kernel, and a ValueError on the host."""
    if compiling():
        require(condition, Kind.RANGE, message)
    elif not condition:
        raise ValueError(message)


class Axis(NamedTuple):
    """The rows or the columns of C: `plain` blocks of `base`, and then blocks of `main`.

    The last block has whatever is left.
    """

    length: Any
    base: Any
    blocks: Any
    plain: Any
    main: Any

    def start(self, index: Any) -> Any:
        return minimum(index, self.plain) * self.base + maximum(index - self.plain, 0) * self.main

    def size(self, index: Any) -> Any:
        usual = select(index < self.plain, self.base, self.main)
        return select(index == self.blocks - 1, self.length - self.start(index), usual)


def cut(name: str, length: Any, base: Any, merged: Any = 1, main: Any = 0) -> Axis:
    """Blocks of `base`, of which the last `merged` share their total in blocks of `main`."""
    demand(length >= 0, f"{name} is {length}, but cannot be negative")
    demand(base >= 1, f"base_{name} is {base}, but must be at least 1")
    blocks = ceildiv(length, base)
    demand(
        (merged >= 1) & (merged <= maximum(blocks, 1)),
        f"{name}_base_tail_split_cnt is {merged}, but must be from 1 to {blocks}, the number of "
        f"blocks of {base} in {length}",
    )
    axis = Axis(length, base, blocks, blocks - merged, main)
    last = length - axis.start(blocks - 1)
    demand(
        (merged == 1) | ((main >= 1) & (main <= base) & (last >= 1) & (last <= base)),
        f"{name}_tail_main is {main}, which leaves {last} for the last of {merged} merged blocks; "
        f"both must be from 1 to base_{name}, {base}",
    )
    return axis


def share(length: Any, parts: Any, alignment: Any = FRACTAL) -> Any:
    """The size of all but the last of `parts` nearly equal parts."""
    return round_up(ceildiv(length, parts), alignment)


def serpentine(index: Any, rows: Any, columns: Any) -> tuple[Any, Any]:
    """The row and column of the tile with this number.

    The walk goes down each column of a window of four rows, and turns round for the next window.
    The last window also takes the rows that are left over.
    """
    last_window = maximum(rows // WINDOW_LEN - 1, 0)
    window = minimum(index // (WINDOW_LEN * columns), last_window)
    top = window * WINDOW_LEN
    height = select(window == last_window, rows - top, WINDOW_LEN)
    within = index - top * columns
    column = within // height
    return top + within % height, select(window % 2 == 1, columns - 1 - column, column)
