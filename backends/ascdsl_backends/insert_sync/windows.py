"""Flags for an argument that is updated in place, where only the run tells what overlaps.

The addresses of a pipe's latest accesses are kept in registers. Another pipe waits for those of
them that it overlaps, and for all older ones, which have usually ended long before.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import attrs

from ascdsl_backends.insert_sync.accesses import MayAccess
from ascdsl_backends.insert_sync.buffers import SharedRange, address_of
from ascdsl_backends.insert_sync.scoreboards import Scoreboard
from ascdsl_backends.insert_sync.sections import CriticalSection
from ascdsl_backends.insert_sync.writing import Writer, apply
from ascdsl_isa.machine.core import Pipe, Space
from ascdsl_isa.program import ir
from ascdsl_isa.program.scalar import Const, Expr, Reg, Type

_REMEMBERED = 2


class _Use(NamedTuple):
    number: Expr
    """Of the set that followed it."""
    low: Expr
    high: Expr


@attrs.frozen(eq=False)
class Window:
    buffer: SharedRange
    hulls: dict[MayAccess, tuple[Expr, Expr]]

    @classmethod
    def of(cls, buffer: SharedRange) -> Window | None:
        if buffer.space is not Space.GM or len(buffer.pipes()) < 2 or Pipe.S in buffer.pipes():
            return None
        hulls = {}
        for access in buffer.slot_of:
            if access.ref is None or (extent := access.extent()) is None:
                return None
            hulls[access] = address_of(access.ref), apply("+", address_of(access.ref), extent)
        return cls(buffer, hulls)

    @property
    def sections(self) -> list[CriticalSection]:
        return [CriticalSection(each.node, each.node, (each,), (Const(0),)) for each in self.hulls]

    def guard(self, scoreboard: Scoreboard) -> None:
        """Makes the accesses of the scoreboard's destination pipe follow those of its source."""
        source, destination = scoreboard.event.pipes

        def register(what: str) -> Reg:
            return Reg(
                scoreboard.name(f"{self.buffer.name}_{source.name.lower()}_{what}"), Type.INT
            )

        older = register("older")
        recent = [[register(f"{what}{age}") for what in _Use._fields] for age in range(_REMEMBERED)]
        for access, hull in self.hulls.items():
            node, writer = access.node, Writer(access.node.statement.site)
            if access.pipe is source:
                scoreboard.signal_after(node, writer)
                shifted = [*itertools.chain(*recent[1:]), scoreboard.sets, *hull]
                node.after.append(writer.assign(older, recent[0][0]))
                node.after += map(writer.assign, itertools.chain(*recent), shifted)
            elif access.pipe is destination:
                node.before.append(scoreboard.catch_up(writer, older))
                for use in itertools.starmap(_Use, recent):
                    wait: ir.Statement = scoreboard.catch_up(writer, use.number)
                    for condition in self._overlap(use, *hull):
                        wait = writer.when(condition, [wait])
                    node.before.append(wait)

    def _overlap(self, use: _Use, low: Expr, high: Expr) -> list[Expr]:
        """What has to hold for two accesses to share bytes, the dearest test first."""
        in_line = [apply("<", use.low, high), apply("<", low, use.high)]
        shape, *others = {access.rows() for access in self.hulls}
        if shape is None or others:
            return in_line
        run, pitch = shape
        column = apply("%", apply("+", apply("-", low, use.low), run - 1), pitch)
        return [apply("<", column, 2 * run - 1), *in_line]
