"""Finds the array that a question is about."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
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

    def holding(self, index: int) -> Subject | None:
        """The same array in the last launch that has this element."""
        return self

    @property
    def host(self) -> int:
        """The host address of its first element."""
        return self.launches[-1].host_of(self.layout)


@attrs.frozen
class HostArray(Subject):
    """An array after the trial. Its layout has host addresses, as a launch may have only a part."""

    def values(self, indices: NDArray) -> NDArray:
        found, left = np.zeros(len(indices), self.layout.dtype), np.ones(len(indices), np.bool_)
        for part, inside in self._parts(indices):
            found[inside], left[inside] = part.values(indices[inside]), False
        if self.live is not None:
            found[left] = self.live.flat[indices[left]]
        return found

    def holding(self, index: int) -> Subject | None:
        return next((part for part, _ in self._parts(np.array([index]))), None)

    @property
    def host(self) -> int:
        return self.layout.address

    def _parts(self, indices: NDArray) -> Iterator[tuple[Subject, NDArray]]:
        """The array in each launch that is the last to have some elements, and which those are."""
        layout, left = self.layout, np.ones(len(indices), np.bool_)
        starts = layout.starts(indices)
        for launch in reversed(self.launches):
            for address, host, size in launch.buffers():
                inside = left & (starts >= host) & (starts + layout.dtype.itemsize <= host + size)
                if inside.any():
                    moved = attrs.evolve(layout, address=layout.address - host + address)
                    yield Subject(self.launches[: launch.number], moved), inside
                    left = left & ~inside


def subject_of(launches: Sequence[RecordedLaunch], array: Any) -> Subject:
    """`array` shares memory with an argument, or is the name of a parameter."""
    if isinstance(array, str):
        return _named(launches, array)
    if (given := as_array("array", array)) is None:
        raise TypeError(
            f"give an array that a kernel was given, or its parameter's name, not a "
            f"{type(array).__name__}"
        )
    if name := _name_of(launches, given):
        return HostArray(launches, Layout.of(name, given.ctypes.data, given), given)
    raise ValueError(
        f"this array (shape {given.shape}, {given.dtype}) was not an argument of any launch in the "
        f"trial; pass the array that the kernel was given, not a copy, or one of the names "
        f"{', '.join(_names(launches))}"
    )


def as_left(
    launches: Sequence[RecordedLaunch], launch: RecordedLaunch, argument: Layout
) -> Subject:
    """An argument of one launch, as the trial left it."""
    return HostArray(launches, attrs.evolve(argument, address=launch.host_of(argument)))


def _named(launches: Sequence[RecordedLaunch], name: str) -> Subject:
    for count in range(len(launches), 0, -1):
        for layout in launches[count - 1].arguments:
            if layout.name == name:
                return Subject(launches[:count], layout)
    remedy = suggestion(name, _names(launches)) or f"; they are {', '.join(_names(launches))}"
    raise ValueError(f"{name} is not an array argument of any launch in the trial{remedy}")


def _names(launches: Sequence[RecordedLaunch]) -> list[str]:
    return list(dict.fromkeys(each.name for launch in launches for each in launch.arguments))


def _name_of(launches: Sequence[RecordedLaunch], array: NDArray) -> str | None:
    """After the argument that is most like it: the same array, then one that was written, then the
    last one. None if it overlaps no argument.
    """
    low, high = byte_bounds(array)
    found: list[tuple[bool, bool, int, str]] = []
    for launch in launches:
        for each in launch.arguments:
            host = launch.host_of(each)
            ends = each.starts(np.array([0, max(each.size - 1, 0)])) - each.address + host
            first, last = ends.min(), ends.max() + each.dtype.itemsize
            if each.size and first < high and low < last:
                same = (host, each.size, each.dtype) == (array.ctypes.data, array.size, array.dtype)
                kind = "a view of" if first <= low and high <= last else "the array that holds"
                name = each.name if same else f"({kind} {each.name})"
                found.append((same, launch.writes_to(each), len(found), name))
    return max(found)[-1] if found else None
