"""Indices and values in few words."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ascdsl_backends.debugger.elements import Elements
from ascdsl_backends.report.formatting import counted
from ascdsl_isa.instructions.definition.steps import NDArray

_PIECES_SHOWN, _VALUES_SHOWN = 4, 4


def slices(indices: NDArray) -> list[str]:
    """Ascending numbers in Python's notation, such as 3, 0:64 or 5:133:16."""
    steps = np.unique(np.diff(indices))
    if len(indices) > 2 and len(steps) == 1 and steps[0] > 1:
        return [f"{indices[0]}:{indices[-1] + 1}:{steps[0]}"]
    breaks = np.flatnonzero(np.diff(indices) > 1)
    ends = zip(indices[[0, *breaks + 1]].tolist(), indices[[*breaks, -1]].tolist(), strict=True)
    return [f"{first}" if first == last else f"{first}:{last + 1}" for first, last in ends]


def shortened(pieces: Sequence[str], most: int = _PIECES_SHOWN) -> str:
    return ", ".join(pieces if len(pieces) <= most else [*pieces[: most - 1], "...", pieces[-1]])


def subscript(name: str, indices: NDArray, shape: Sequence[int] = ()) -> str:
    """Such as x[3, 0:64]. Where one slice is not enough, several stand in braces."""
    if " " in name and not name.endswith(")"):  # a description, for want of a name
        name = f"({name})"
    if len(shape) > 1:
        axes = [np.unique(each) for each in np.unravel_index(indices, tuple(shape))]
        if math.prod(map(len, axes)) == len(indices):
            return f"{name}[{', '.join(map(_along_axis, axes))}]"
        name += ".flat"
    return f"{name}[{_along_axis(indices)}]"


def _along_axis(indices: NDArray) -> str:
    pieces = slices(indices)
    return pieces[0] if len(pieces) == 1 else f"{{{shortened(pieces)}}}"


def number(value: Any) -> str:
    """A whole number in full, and any other in the fewest digits that its type needs."""
    plain = float(value)
    if type(value) is float and abs(plain) < 1e38 and float(np.float32(plain)) == plain:
        value = np.float32(plain)  # a scalar register holds every float as a double
    return f"{plain:.0f}" if abs(plain) < 1e9 and plain.is_integer() else str(value)


def described(elements: Elements) -> str:
    indices, values = elements.indices, elements.values
    kind = f"{elements.space} " if elements.space in ("register", "mask") else ""
    text = kind + subscript(elements.name, indices, elements.shape)
    shown = [number(each) for each in (*values[:_VALUES_SHOWN], *values[_VALUES_SHOWN:][-1:])]
    count = f" ({counted(len(indices), 'element')})" * (len(indices) > _VALUES_SHOWN)
    return f"{text} = {shortened(shown, _VALUES_SHOWN)}{count}"
