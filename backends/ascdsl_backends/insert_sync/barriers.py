"""Order within one pipe, where an instruction may overtake the one before it."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from ascdsl_backends.insert_sync.accesses import MayAccess
from ascdsl_backends.insert_sync.buffers import SharedRange, address_of
from ascdsl_backends.insert_sync.scoreboards import Namer
from ascdsl_backends.insert_sync.sections import CriticalSection
from ascdsl_backends.insert_sync.tree import Anchor
from ascdsl_backends.insert_sync.writing import Writer, apply
from ascdsl_isa.instructions.definition.sync import SELF_ORDERING_FRACTALS
from ascdsl_isa.machine.core import Pipe, Space
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program import ir
from ascdsl_isa.program.binding import sketch
from ascdsl_isa.program.ranges import ValueAnalysis
from ascdsl_isa.program.scalar import Array, Const, Element, Expr, Reg, Type

_ALWAYS = Const(True)


@attrs.define
class Barriers:
    self_ordered: frozenset[Pipe]
    """The pipes that the chip or the vendor's compiler keeps in order."""
    values: ValueAnalysis
    name: Namer
    target: Target
    needed: dict[tuple[Anchor, Pipe], list[Expr]] = attrs.Factory(dict)
    """Conditions under which a statement needs one first."""

    def plan(self, buffer: SharedRange, sections: list[CriticalSection], in_turn: bool) -> None:
        """A section that follows another pipe's use of its slot is ordered by that round trip.

        In GM the other pipe may not have had to wait.
        """
        readers = {access.pipe for access in buffer.slot_of if not access.writes}
        for pipe in sorted(buffer.pipes(writing=True) - self.self_ordered):
            own = [section for section in sections if section.pipe is pipe]
            accesses = [access for section in own for access in section.accesses]
            if pipe is Pipe.M:
                for access in accesses:
                    self._before_mmad(access.node)
            elif pipe in readers:
                for access in accesses:
                    self._need(access.node, pipe, _ALWAYS)
            elif len(buffer.pipes()) == 1 or buffer.space is Space.GM:
                self._between_writes(buffer, accesses, None)
            else:
                for section in own:
                    self._between_writes(buffer, section.accesses, section.first)
                if not in_turn:
                    self._between_sections(buffer, sections, pipe)

    def _between_writes(
        self, buffer: SharedRange, writes: Sequence[MayAccess], start: Anchor | None
    ) -> None:
        """Writes that go up in address cannot overlap, so only a step back needs a barrier."""
        depth = len(start.lineage) - 1 if start else 0
        doubtful = [each for at, each in enumerate(writes) if _may_repeat(each, writes[:at], depth)]
        if not doubtful:
            return
        bounded = [
            (each, each.ref, extent) for each in writes if each.ref and (extent := each.extent())
        ]
        if len(bounded) < len(writes):
            for access in doubtful:
                self._need(access.node, access.pipe, _ALWAYS)
            return
        frontier = Reg(self.name(f"{buffer.name}_written"), Type.INT)
        if start:
            start.before.append(Writer(start.statement.site).assign(frontier, Const(0)))
        for access, ref, extent in bounded:
            self._need(access.node, access.pipe, apply("<", address_of(ref), frontier))
            end = apply("+", address_of(ref), extent)
            access.node.after.append(Writer(access.node.statement.site).assign(frontier, end))

    def _between_sections(
        self, buffer: SharedRange, sections: list[CriticalSection], pipe: Pipe
    ) -> None:
        """Only the run tells whether another pipe has used the slot in between."""
        ours = Array(
            self.name(f"{buffer.name}_last_on_{pipe.name.lower()}"), Type.BOOL, buffer.slots
        )
        for section in sections:
            for mark in (Element(ours, slot) for slot in section.slots):
                if section.pipe is pipe:
                    self._need(section.first, pipe, mark)
                writer = Writer(section.last.statement.site)
                section.last.after.append(writer.assign(mark, Const(section.pipe is pipe)))

    def write(self) -> None:
        for (node, pipe), conditions in self.needed.items():
            writer = Writer(node.statement.site)
            if _ALWAYS in conditions:
                node.before.append(writer.barrier(pipe))
            else:
                node.before += [writer.when(each, [writer.barrier(pipe)]) for each in conditions]

    def _need(self, node: Anchor, pipe: Pipe, condition: Expr) -> None:
        issue = node.statement
        form = sketch(issue, checked=False) if isinstance(issue, ir.Issue) else None
        if form and (pipe, pipe) in form.implied(self.target).before:
            return  # the vendor's call begins with this barrier
        conditions = self.needed.setdefault((node, pipe), [])
        conditions += [] if condition in conditions else [condition]

    def _before_mmad(self, node: Anchor) -> None:
        """A barrier would drain the cube, so one is issued only where the Mmad is small."""
        assert isinstance(node.statement, ir.Issue)
        down, across = (apply("//", apply("+", node.statement[side], 15), 16) for side in "mn")
        fractals = apply("*", down, across)
        known = self.values(fractals)
        if known.high < SELF_ORDERING_FRACTALS:
            self._need(node, Pipe.M, _ALWAYS)
        elif known.low < SELF_ORDERING_FRACTALS:
            self._need(node, Pipe.M, apply("<", fractals, SELF_ORDERING_FRACTALS))


def _may_repeat(write: MayAccess, earlier: Sequence[MayAccess], depth: int) -> bool:
    """Whether it may overlap an earlier write, or itself in a loop at `depth` or deeper."""
    return any(node.is_loop for node in write.node.lineage[depth:]) or any(
        mine.low < theirs.high and theirs.low < mine.high
        for other in earlier
        for theirs in other.spans
        for mine in write.spans
    )
