"""Explains how a kernel's result differs from its reference."""

from __future__ import annotations

import io
import sys
from pathlib import Path

import numpy as np

from ascdsl.debugger.patterns import patterns, store_lines
from ascdsl.debugger.questions import explain
from ascdsl.debugger.subjects import Subject
from ascdsl.debugger.wording import number, subscript
from ascdsl_backends.debugger.writers import writers_of
from ascdsl_isa.instructions.definition.steps import NDArray


class Mismatch(AssertionError):
    def __init__(self, subject: Subject, got: NDArray, want: NDArray, wrong: NDArray, rule: str):
        self.wrong = wrong
        """A boolean for each element, in the array's shape."""
        self._layout = layout = subject.layout
        self._writers = writers = writers_of(subject.launches, layout, subject.host)
        flat, first = wrong.ravel(), int(wrong.argmax())
        self.story = explain(subject, first)
        """Of the first wrong element."""
        stores = [f"  {line}" for line in store_lines(flat, writers)]
        lines = [
            f"{flat.sum():,} of the {flat.size:,} elements of {layout.name} are wrong "
            f"({flat.mean():.1%}; {rule}).",
            *(f"  {sentence}" for sentence in patterns(flat, layout, writers)),
            *(["The stores that wrote them:", *stores] if stores else []),
            f"The first is {subscript(layout.name, np.array([first]), layout.shape)}, which is "
            f"{number(got.flat[first])} and should be {number(want.flat[first])}:",
            str(self.story),
        ]
        super().__init__("\n".join(lines))

    def __reduce__(self) -> tuple[type[AssertionError], tuple[object, ...]]:
        return AssertionError, self.args

    def draw(self, path: Path) -> None:
        """Writes the map of wrong elements. The suffix gives the format."""
        path.write_bytes(self._picture(path.suffix.removeprefix(".") or "png"))

    def show_in_notebook(self) -> None:
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        if hasattr(shell, "kernel"):
            sys.modules["IPython"].display.display({"image/png": self._repr_png_()}, raw=True)

    def _repr_png_(self) -> bytes:
        return self._picture("png")

    def _picture(self, kind: str) -> bytes:
        from ascdsl.debugger.picture import draw  # matplotlib is slow to import

        content = io.BytesIO()
        draw(self.wrong.ravel(), self._layout, self._writers).savefig(content, format=kind, dpi=120)
        return content.getvalue()
