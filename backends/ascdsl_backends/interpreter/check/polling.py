"""Puts into words a poll that nothing will end."""

from __future__ import annotations

from ascdsl_backends.interpreter.check.events import Event, listed, span
from ascdsl_backends.interpreter.stream.wiring import Order
from ascdsl_isa.machine.core import Space

_VALUES_SHOWN = 8


def endless_poll(event: Event, address: int, order: Order) -> tuple[str, str]:
    """What it waits for, and what is wrong with the remedy."""
    launch = event.launch
    region = next(a.region for a in event.entry.operation.footprint if a.region.space is Space.GM)
    low, high = (address + end for end in region.hull)
    index, offset = launch.memory.buffer_at(low)
    awaited = f"a change of {span(launch, Space.GM, low, high)}"
    log = order.writes.ravel()
    writes = log[(log["low"] < high) & (low < log["high"])]
    cached = writes["core"][writes["cached"] & (writes["core"] != event.core)]
    if len(cached):
        writer = launch.core_name(cached[0], launch.cores[cached[0]].block)
        return awaited, (
            f"the store by {writer} is still in that core's cache, so call "
            "data_cache_clean_and_invalid after it, or use write_gm_by_pass_dcache"
        )
    size = region.dtype.sizeof()
    held = launch.memory.gm[index].data[offset : offset + (high - low) // size * size]
    values = listed([str(each) for each in held.view(region.dtype.numpy)], _VALUES_SHOWN)
    if launch.blocks * len(launch.kind.cores) > len(launch.cores):
        groups = len(launch.cores) // len(launch.kind.cores)
        remedy = f"later blocks cannot start until this one ends, so launch at most {groups}"
    else:
        remedy = "check the value that the loop waits for, and that the writer reaches its store"
    writer = "no core writes there again" if len(writes) else "no core writes there"
    return awaited, f"it reads {values}, and {writer}; {remedy}"
