"""The statements that the pass inserts."""

from __future__ import annotations

from collections.abc import Sequence

from ascdsl_isa.diagnostics import Frame, Site
from ascdsl_isa.instructions.synchronisation import (
    HardEvent,
    PipeBarrier,
    PipeID,
    SetFlag,
    WaitFlag,
)
from ascdsl_isa.machine.core import Pipe
from ascdsl_isa.program import ir
from ascdsl_isa.program.scalar import Binary, BinaryOp, Const, Element, Expr, Reg

_INSERTED = Frame("<insert_sync>", 1, function="insert_sync", library=True)


def event_between(source: Pipe, destination: Pipe) -> HardEvent | None:
    return HardEvent.__members__.get(f"{source.name}_{destination.name}")


def apply(op: str, left: Expr | int, right: Expr | int) -> Expr:
    sides = [Const(side) if isinstance(side, int) else side for side in (left, right)]
    return Binary(BinaryOp(op), *sides)


def id_among(ids: range, turn: Expr) -> Expr:
    """The event id whose turn it is."""
    if isinstance(turn, Const) or len(ids) == 1:
        return Const(ids[int(turn.value) % len(ids) if isinstance(turn, Const) else 0])
    wrapped = isinstance(turn, Binary) and (turn.op, turn.right) == (BinaryOp.MOD, Const(len(ids)))
    index = turn if wrapped else apply("%", turn, len(ids))
    return apply("+", ids.start, index) if ids.start else index


class Writer:
    """Writes statements on behalf of one of the user's."""

    def __init__(self, site: Site) -> None:
        self.site = Site((_INSERTED, *site.frames))

    def set(self, event: HardEvent, event_id: Expr) -> ir.Statement:
        return ir.Issue(SetFlag, (("event", event), ("event_id", event_id)), self.site)

    def wait(self, event: HardEvent, event_id: Expr) -> ir.Statement:
        return ir.Issue(WaitFlag, (("event", event), ("event_id", event_id)), self.site)

    def barrier(self, pipe: Pipe | None) -> ir.Statement:
        """On one pipe, or with None on all."""
        return ir.Issue(
            PipeBarrier,
            (("on", PipeID[f"PIPE_{'ALL' if pipe is None else pipe.name}"]),),
            self.site,
        )

    def assign(self, destination: Reg | Element, value: Expr) -> ir.Statement:
        return ir.Assign(destination, value, self.site)

    def when(self, condition: Expr, body: Sequence[ir.Statement]) -> ir.Statement:
        return ir.If(condition, tuple(body), (), self.site)

    def while_(self, condition: Expr, body: Sequence[ir.Statement]) -> ir.Statement:
        return ir.While(condition, tuple(body), self.site)
