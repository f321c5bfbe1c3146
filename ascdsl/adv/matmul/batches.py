"""Where the matrices of a batch lie, in each of the vendor's layouts."""

from __future__ import annotations

from typing import Any, NamedTuple

from ascdsl.adv.enums import LayoutMode
from ascdsl.adv.tiling import TCubeTiling
from ascdsl.language.scalars import Int, select


class BatchLayout(NamedTuple):
    """`b * heads` matrices of `s` stored rows by `d`. `heads` is the vendor's N times G."""

    mode: LayoutMode
    b: Any = 0
    s: Any = 0
    heads: Any = 1
    d: Any = 0

    @classmethod
    def of(cls, mode: LayoutMode, tiling: TCubeTiling, matrix: str) -> BatchLayout:
        if mode <= LayoutMode.NORMAL:
            return cls(mode)
        axes = ("b", "s1", "n", "g", "s2") if matrix == "c" else "bsngd"
        b, s, n, g, d = (getattr(tiling, f"{matrix}_layout_info_{axis}") for axis in axes)
        return cls(mode, b, s, n * g, d)

    def pitch(self, plain: Int) -> Any:
        """The pitch of the rows, which is `plain` where a matrix is stored in one piece."""
        if self.mode == LayoutMode.BSNGD:
            return self.heads * self.d
        return self.b * self.heads * self.d if self.mode == LayoutMode.SBNGD else plain

    def start(self, index: Int, plain: Int) -> Any:
        """The offset of a matrix. `plain` is the size of one that is stored in one piece."""
        if self.mode == LayoutMode.BSNGD:
            return (index // self.heads * self.s * self.heads + index % self.heads) * self.d
        return index * (self.d if self.mode == LayoutMode.SBNGD else plain)

    def place(self, first: Int, index: Int, stride: Int, plain: Int) -> Any:
        """The same within a batch that starts at matrix `first`. A stride of 0 means the usual."""
        usual = self.start(first + index, plain)
        return select(stride != 0, self.start(first, plain) + index * stride, usual)
