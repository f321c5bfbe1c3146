"""Flags for buffers whose users come in an order that only the run decides, as with prefetching.

Each pair of pipes numbers its sets, and rotates through its event ids. A slot remembers the number
of the set that followed its latest use, and the next user waits up to that number. When every id
is in flight the oldest is waited for early, so fewer ids mean coarser sync, never a race.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import attrs

from ascdsl_backends.insert_sync.buffers import SharedRange
from ascdsl_backends.insert_sync.sections import CriticalSection
from ascdsl_backends.insert_sync.tree import Anchor
from ascdsl_backends.insert_sync.writing import Writer, apply, id_among
from ascdsl_isa.instructions.synchronisation import HardEvent
from ascdsl_isa.machine.core import Pipe
from ascdsl_isa.program import ir
from ascdsl_isa.program.scalar import Array, Element, Expr, Reg, Type

Namer = Callable[[str], str]


def hazards(sections: list[CriticalSection]) -> Iterator[tuple[Pipe, Pipe]]:
    """The ordered pairs of pipes that may conflict over a buffer."""
    pipes = sorted({section.pipe for section in sections})
    writers = {section.pipe for section in sections if section.writes}
    return ((a, b) for a in pipes for b in pipes if a is not b and writers & {a, b})


@attrs.define(eq=False)
class Scoreboard:
    event: HardEvent
    ids: range
    name: Namer
    sets: Reg = attrs.field(init=False)
    waits: Reg = attrs.field(init=False)
    signalled: set[Anchor] = attrs.Factory(set)

    def __attrs_post_init__(self) -> None:
        self.sets, self.waits = (
            Reg(self.name(f"{self.event.name.lower()}_{what}"), Type.INT)
            for what in ("sets", "waits")
        )

    def guard(self, buffer: SharedRange, sections: list[CriticalSection]) -> None:
        """Makes the destination pipe's sections follow those of the source pipe."""
        source, destination = self.event.pipes
        latest = Array(
            self.name(f"{buffer.name}_{self.event.name.lower()}"), Type.INT, buffer.slots
        )
        writers = {section.pipe for section in sections if section.writes}
        for section in sections:
            writer = Writer(section.first.statement.site)
            marks = [Element(latest, slot) for slot in section.slots]
            if section.pipe is source and (section.writes or destination in writers):
                self.signal_after(section.last, writer)
                section.last.after += [writer.assign(mark, self.sets) for mark in marks]
            elif section.pipe is destination and (section.writes or source in writers):
                section.first.before += [self.catch_up(writer, mark) for mark in marks]

    def signal_after(self, node: Anchor, writer: Writer) -> None:
        if node not in self.signalled:
            self.signalled.add(node)
            node.after += self._signal(writer)

    def catch_up(self, writer: Writer, number: Expr) -> ir.Statement:
        return writer.while_(apply("<", self.waits, number), self._wait(writer))

    def _wait(self, writer: Writer) -> list[ir.Statement]:
        return [
            writer.wait(self.event, id_among(self.ids, self.waits)),
            writer.assign(self.waits, apply("+", self.waits, 1)),
        ]

    def _signal(self, writer: Writer) -> list[ir.Statement]:
        all_in_flight = apply("==", apply("-", self.sets, self.waits), len(self.ids))
        return [
            writer.when(all_in_flight, self._wait(writer)),
            writer.set(self.event, id_among(self.ids, self.sets)),
            writer.assign(self.sets, apply("+", self.sets, 1)),
        ]
