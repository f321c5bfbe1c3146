"""Which pipes meet at a queue."""

from __future__ import annotations

from typing import NamedTuple

from ascdsl.language.core import HardEvent, TPosition
from ascdsl.language.scalars import describe
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import Space

_FORWARD = {
    (Space.GM, Space.UB): HardEvent.MTE2_V,
    (Space.UB, Space.GM): HardEvent.V_MTE3,
    (Space.UB, Space.UB): HardEvent.MTE2_MTE3,
    (Space.GM, Space.L1): HardEvent.MTE2_MTE1,
    (Space.UB, Space.L1): HardEvent.MTE2_MTE1,  # a vector core skips these flags
    (Space.GM, Space.L0A): HardEvent.MTE2_M,
    (Space.GM, Space.L0B): HardEvent.MTE2_M,
    (Space.L1, Space.L0A): HardEvent.MTE1_M,
    (Space.L1, Space.L0B): HardEvent.MTE1_M,
    (Space.L1, Space.BT): HardEvent.MTE1_M,
    (Space.L1, Space.FB): HardEvent.MTE1_FIX,
    (Space.L0C, Space.GM): HardEvent.M_FIX,
}
_SOURCES = {
    TPosition.VECIN: TPosition.GM,
    TPosition.A1: TPosition.GM,
    TPosition.B1: TPosition.GM,
    TPosition.C1: TPosition.GM,
    TPosition.TSCM: TPosition.GM,
    TPosition.A2: TPosition.A1,
    TPosition.B2: TPosition.B1,
    TPosition.C2: TPosition.C1,
    TPosition.C2PIPE2GM: TPosition.B1,
    TPosition.VECCALC: TPosition.VECCALC,
}


class Route(NamedTuple):
    position: TPosition
    """Where the buffers lie."""
    filled: HardEvent
    """From the pipe that fills a buffer to the one that reads it."""
    freed: HardEvent


def reverse(event: HardEvent) -> HardEvent:
    source, destination = event.pipes
    return HardEvent[f"{destination.name}_{source.name}"]


FREEING_EVENTS = tuple(sorted(set(map(reverse, _FORWARD.values()))))


def checked_position(position: object) -> TPosition:
    if not isinstance(position, TPosition):
        raise Fault(
            Kind.TYPE, f"expected a position such as asc.TPosition.VECIN, not {describe(position)}"
        )
    return position


def route(src: TPosition, dst: TPosition) -> Route:
    filled = _FORWARD.get((checked_position(src).space, checked_position(dst).space))
    if filled is None:
        raise Fault(
            Kind.TYPE,
            f"no queue leads from {src.name} to {dst.name}; a TQue lies at one of "
            f"{', '.join(position.name for position in _SOURCES)}, VECOUT or CO1",
        )
    return Route(src if dst.space is Space.GM else dst, filled, reverse(filled))


def ends(position: TPosition) -> tuple[TPosition, TPosition]:
    """Where the data of a TQue at this position comes from, and where it goes."""
    if checked_position(position) in _SOURCES:
        return _SOURCES[position], position
    return position, TPosition.GM
