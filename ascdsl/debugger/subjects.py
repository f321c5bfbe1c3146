"""Finds the array that a question is about."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.lib.array_utils import byte_bounds

from ascdsl.runtime.arguments import as_array
from ascdsl_backends.debugger.elements import Layout
from ascdsl_backends.debugger.launches import RecordedLaunch
from ascdsl_isa.diagnostics import suggestion
from ascdsl_isa.instructions.definition.steps import NDArray


@attrs.frozen
class Subject:
    """An array in the last of some launches: at a position, or else after that launch."""

    launches: Sequence[RecordedLaunch]
    layout: Layout
    live: NDArray | None = None
    """The user's own array."""
    position: int | None = None
    space: str = "GM"

    def values(self, indices: NDArray) -> NDArray:
        launch, places = self.launches[-1], self.layout.bytes_of(indices)
        if self.position is None and launch.computed:
            return launch.contents(places, after=True).view(self.layout.dtype).ravel()
        launch.player.seek(launch.timeline.end if self.position is None else self.position)
        return launch.player.read(places).view(self.layout.dtype).ravel()


def subject_of(launches: Sequence[RecordedLaunch], array: Any) -> Subject:
    """The last launch that has the array as an argument."""
    if isinstance(array, str):
        return _named(launches, array)
    if (given := as_array("array", array)) is None:
        raise TypeError(
            f"give an array that a kernel was given, or its parameter's name, not a "
            f"{type(array).__name__}"
        )
    if found := _latest(launches, Layout.of("", given.ctypes.data, given), *byte_bounds(given)):
        name = _name_of(found.layout, found.launches[-1].arguments)
        return Subject(found.launches, attrs.evolve(found.layout, name=name), given)
    raise ValueError(
        f"this array (shape {given.shape}, {given.dtype}) was not an argument of any launch in the "
        f"trial; pass the array that the kernel was given, not a copy, or one of the names "
        f"{', '.join(_names(launches))}"
    )


def as_left(
    launches: Sequence[RecordedLaunch], launch: RecordedLaunch, argument: Layout
) -> Subject:
    """An argument of one launch, after the last launch that has it."""
    host = launch.host_of(argument)
    ends = argument.starts(np.array([0, argument.size - 1])) - argument.address + host
    found = _latest(launches, attrs.evolve(argument, address=host), ends.min(), ends.max() + 1)
    return found or Subject(launches[: launch.number], argument)


def _latest(
    launches: Sequence[RecordedLaunch], view: Layout, low: int, high: int
) -> Subject | None:
    """`view` lies on the host, between two addresses."""
    for count in range(len(launches), 0, -1):
        for address, host, size in launches[count - 1].buffers():
            if host <= low <= high <= host + size:
                moved = attrs.evolve(view, address=view.address - host + address)
                return Subject(launches[:count], moved)
    return None


def _named(launches: Sequence[RecordedLaunch], name: str) -> Subject:
    for count in range(len(launches), 0, -1):
        for layout in launches[count - 1].arguments:
            if layout.name == name:
                return Subject(launches[:count], layout)
    remedy = suggestion(name, _names(launches)) or f"; they are {', '.join(_names(launches))}"
    raise ValueError(f"{name} is not an array argument of any launch in the trial{remedy}")


def _names(launches: Sequence[RecordedLaunch]) -> list[str]:
    return list(dict.fromkeys(each.name for launch in launches for each in launch.arguments))


def _name_of(view: Layout, arguments: Sequence[Layout]) -> str:
    """Of arguments that are one array, the last is most likely the output."""
    for each in reversed(arguments):
        if (each.address, each.size, each.dtype) == (view.address, view.size, view.dtype):
            return each.name
    holders = (each for each in arguments if each.indices(np.array([view.address]))[0] >= 0)
    return next((f"(a view of {each.name})" for each in holders), "(a view)")
