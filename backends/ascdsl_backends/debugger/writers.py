"""Which store last wrote each element of an array."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ascdsl_backends.debugger.bits import GM_START, Bits, find
from ascdsl_backends.debugger.elements import Layout
from ascdsl_backends.debugger.launches import RecordedLaunch
from ascdsl_isa.diagnostics import Location
from ascdsl_isa.instructions.definition.steps import NDArray


class Store(NamedTuple):
    launch: int
    location: Location
    """Without a note, so it is equal for all runs of a statement."""
    instruction: str
    core: str


class Writers(NamedTuple):
    stores: list[Store]
    store_of: NDArray
    """For each element, its index in `stores`, or -1."""
    place: NDArray
    """For each element, how many that store wrote before it."""


def writers_of(launches: Sequence[RecordedLaunch], layout: Layout, on_host: int) -> Writers:
    """`on_host` is the host address of the array's first element."""
    starts = layout.starts(np.arange(layout.size)) - layout.address + on_host
    order = np.argsort(starts, kind="stable")
    elements = Bits(starts[order], np.full(layout.size, 255, np.uint8))
    found = Writers([], np.full(layout.size, -1, np.int32), np.zeros(layout.size, np.int32))
    for launch in launches:
        for address, host, size in launch.buffers():
            first = int(np.searchsorted(elements.addresses, host))
            if inside := elements.within(host, host + size).shifted(address - host):
                _paint(launch, inside, order[first:], layout.dtype.itemsize, found)
    return found


def _paint(launch: RecordedLaunch, bits: Bits, indices: NDArray, size: int, found: Writers) -> None:
    """`bits` has the first byte of each element, and `indices` says which element that is."""
    timeline = launch.timeline
    row, written = -1, 0
    near = timeline.lows // GM_START == bits.addresses[0] // GM_START
    for position in np.unique(timeline.writers[near & (timeline.writers < timeline.end)]).tolist():
        event = timeline.event(position)
        if event.index != row:
            row, written = event.index, 0
            what = event.entry.site.locate(), event.entry.mnemonic
            found.stores.append(Store(launch.number, *what, timeline.core_name(event.thread)))
        for region in event.step.writes if event.step else ():
            inside, places = find(bits, region, timeline.start(event, region))
            chosen = indices[np.searchsorted(bits.addresses, inside.addresses)]
            found.store_of[chosen] = len(found.stores) - 1
            found.place[chosen] = (written + places) // size
            written += region.size
