"""Follows bits back through all launches of a trial."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from ascdsl_backends.debugger.bits import GM_START, Bits, union
from ascdsl_backends.debugger.elements import Elements, StoryStep, in_arguments
from ascdsl_backends.debugger.launches import RecordedLaunch
from ascdsl_backends.debugger.slicing import Slice
from ascdsl_isa.instructions.definition.steps import NDArray


@attrs.frozen
class Input:
    """Elements that the host has supplied, under the name of the launch that read them."""

    launch: RecordedLaunch
    elements: Elements
    host: int
    """The host address of the array's first element."""


@attrs.define
class Trail:
    steps: list[StoryStep] = attrs.Factory(list)
    inputs: list[Input] = attrs.Factory(list)
    unwritten: list[Elements] = attrs.Factory(list)
    doubts: set[str] = attrs.Factory(set)


def follow(
    launches: Sequence[RecordedLaunch],
    asked: Bits,
    position: int | None = None,
    only_nonfinite: bool = False,
) -> Trail:
    """Starts in the last launch, at a position or at its end. `asked` has its addresses."""
    trail, last = Trail(), launches[-1]
    waiting: list[tuple[RecordedLaunch, Bits]] = []
    """What each later launch has read, as far as no writer of it has been found."""
    unseen = asked[asked.addresses >= GM_START]
    """What is asked of the last launch, until a writer of it is found."""
    for launch in reversed(launches):
        offered = [_inherited(*each, launch) for each in [(last, unseen), *waiting]]
        seeds = asked if launch is last else union(*offered)
        if not seeds:
            continue
        start = launch.timeline.end if position is None or launch is not last else position
        found = Slice(launch, seeds, start, only_nonfinite)
        trail.steps += found.steps
        trail.unwritten += found.unwritten
        trail.doubts |= found.doubts
        settled = [each[found.written.holds(each.addresses)] for each in offered]
        unseen = unseen.without(
            found.written if launch is last else last.from_host(launch.to_host(settled[0]))
        )
        waiting = [
            (reader, bits.without(reader.from_host(launch.to_host(written))))
            for (reader, bits), written in zip(waiting, settled[1:], strict=True)
        ]
        waiting.append((launch, found.inputs))
    for reader, bits in reversed(waiting):
        for layout, indices in in_arguments(reader.arguments, bits):
            values = reader.contents(layout.bytes_of(indices), after=False).view(layout.dtype)
            elements = Elements(layout.name, "GM", indices, values.ravel(), layout.shape)
            trail.inputs.append(Input(reader, elements, reader.host_of(layout)))
            if layout.name in reader.undefined_arguments:
                trail.unwritten.append(elements)
    return trail


def _inherited(reader: RecordedLaunch, bits: Bits, earlier: RecordedLaunch) -> Bits:
    """Those of a reader's bits that are as an earlier launch left them, at that one's addresses.

    An element that the host has changed in between is an input.
    """
    shared = reader.from_host(earlier.to_host(earlier.from_host(reader.to_host(bits))))
    for layout, indices in in_arguments(reader.arguments, shared) if earlier is not reader else ():
        places = layout.bytes_of(indices)
        changed = _left_by(earlier, reader, places) != reader.contents(places, after=False)
        shared = shared.without(Bits.of(places[changed.any(axis=1)]))
    return earlier.from_host(reader.to_host(shared))


def _left_by(earlier: RecordedLaunch, reader: RecordedLaunch, places: NDArray) -> NDArray:
    """Bytes of one buffer of the reader. Those that the earlier launch never had are kept."""
    contents, slot = reader.contents(places, after=False), int(places.flat[0]) // GM_START
    hosts = places - slot * GM_START + reader.tape.hosts[slot - 1]
    for address, host, size in earlier.buffers():
        inside = (hosts >= host) & (hosts < host + size)
        contents[inside] = earlier.contents(hosts[inside] - host + address, after=True)
    return contents
