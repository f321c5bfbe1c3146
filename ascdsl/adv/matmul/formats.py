"""Where the elements of a stored matrix lie."""

from __future__ import annotations

from typing import Any, NamedTuple

from ascdsl.language.scalars import Bool, Int, ceildiv, select
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.granules import FRACTAL


class Format(NamedTuple):
    """ND, with rows that start `pitch` elements apart; or Nz, with `pitch` rows in each column.

    A column of an Nz matrix is `c0` elements wide. In ND, `c0` is 0.
    """

    pitch: Int
    transposed: Bool = False
    """Whether the stored rows are the matrix's columns."""
    c0: int = 0

    def offset(self, row: Int, column: Int) -> Any:
        """In Nz, the element must be the first of its stored row within a column."""
        down, across = (self.c0, self.pitch) if self.c0 else (self.pitch, 1)
        return select(self.transposed, column * down + row * across, row * down + column * across)

    def runs(self, rows: Int, columns: Int) -> tuple[Any, Any, Any]:
        """A part of this size is so many runs of elements, of this length and this far apart."""
        rows, columns = (
            select(self.transposed, columns, rows),
            select(self.transposed, rows, columns),
        )
        if self.c0:
            return ceildiv(columns, self.c0), rows * self.c0, self.pitch * self.c0
        return rows, columns, self.pitch

    def extent(self, rows: Int, columns: Int) -> Any:
        """The elements from the first of such a part to its last."""
        count, length, distance = self.runs(rows, columns)
        return (count - 1) * distance + length


def result_c0(dtype: DType, channel_split: bool) -> int:
    """The width of a column in an Nz result."""
    return dtype.c0 if channel_split else max(dtype.c0, FRACTAL)
