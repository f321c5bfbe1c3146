"""Answers `why` and `first_nonfinite` for an array that has been found."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from ascdsl.debugger.story import Nonfinite, Story
from ascdsl.debugger.subjects import Subject
from ascdsl.debugger.wording import number
from ascdsl_backends.debugger.bits import Bits
from ascdsl_backends.debugger.elements import Elements, Layout, nonfinite
from ascdsl_backends.debugger.stories import Trail, follow

Index: TypeAlias = int | tuple[int, ...]


def explain(subject: Subject, given: Index) -> Story:
    index = _flat_index(subject.layout, given)
    element, trail = _followed(subject, index, only_nonfinite=False)
    note = ""
    if subject.live is not None and subject.live.flat[index].tobytes() != element.values.tobytes():
        note = f" after the trial, but the array now holds {number(subject.live.flat[index])}"
    return Story(element, trail, _names(subject), note)


def first_nonfinite(subject: Subject, index: Index | None = None) -> Nonfinite | None:
    layout = subject.layout
    asked = np.arange(layout.size) if index is None else np.array([_flat_index(layout, index)])
    found = asked[nonfinite(subject.values(asked))]
    if not len(found):
        return None
    element, trail = _followed(subject, int(found[0]), only_nonfinite=True)
    return Nonfinite(Story(element, trail, _names(subject)), trail, element)


def _flat_index(layout: Layout, index: Index) -> int:
    """It also takes what `argwhere` and `where` give for one element, in numpy or in torch."""
    given = np.asarray(index)
    parts, shape = given.ravel().tolist(), layout.shape if given.ndim else (layout.size,)
    if not all(type(each) is int for each in parts):
        raise TypeError(f"an index is a whole number or a tuple of them, not {index!r}")
    if len(parts) != len(shape) or any(
        not -n <= at < n for at, n in zip(parts, shape, strict=True)
    ):
        raise IndexError(
            f"{layout.name} has no element {index}: it has shape {layout.shape}, so a flat index "
            f"is below {layout.size}"
        )
    return int(np.ravel_multi_index(tuple(parts), shape, mode="wrap")) if shape else 0


def _followed(subject: Subject, index: int, only_nonfinite: bool) -> tuple[Elements, Trail]:
    layout, indices = subject.layout, np.array([index])
    element = Elements(layout.name, subject.space, indices, subject.values(indices), layout.shape)
    if (part := subject.holding(index)) is None:
        return element, Trail()
    asked = Bits.of(part.layout.bytes_of(indices))
    return element, follow(part.launches, asked, part.position, only_nonfinite)


def _names(subject: Subject) -> list[str]:
    return [launch.name for launch in subject.launches]
