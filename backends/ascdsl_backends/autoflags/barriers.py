"""Order within one pipe, where an instruction may overtake the one before it."""

from __future__ import annotations

import attrs

from ascdsl_backends.autoflags.accesses import Access
from ascdsl_backends.autoflags.buffers import Buffer
from ascdsl_backends.autoflags.ledgers import Namer
from ascdsl_backends.autoflags.sections import Section
from ascdsl_backends.autoflags.tree import Node
from ascdsl_backends.autoflags.values import ValueAnalysis
from ascdsl_backends.autoflags.writing import Writer, apply
from ascdsl_isa import program as ir
from ascdsl_isa.machine import Pipe, Space
from ascdsl_isa.scalar import Array, Const, Element, Expr, Type
from ascdsl_isa.sync import SELF_ORDERING_FRACTALS


@attrs.define
class Barriers:
    self_ordered: frozenset[Pipe]
    """The pipes that the chip or the vendor's compiler keeps in order."""
    values: ValueAnalysis
    name: Namer
    needed: dict[tuple[Node, Pipe], list[Expr]] = attrs.Factory(dict)
    """Conditions under which a statement needs one first."""

    def plan(self, buffer: Buffer, sections: list[Section], in_turn: bool) -> None:
        """A section that follows another pipe's use of its slot is ordered by that round trip."""
        pipes = buffer.pipes(writing=True) - self.self_ordered
        readers = {access.pipe for access in buffer.slot_of if not access.writes}
        shared = len(buffer.pipes()) > 1
        last_user = Array(self.name(f"{buffer.name}_user"), Type.INT, buffer.slots)
        tracked = shared and not in_turn and bool(pipes - readers - {Pipe.M})
        for section in sections:
            pipe, marks = section.pipe, [Element(last_user, slot) for slot in section.slots]
            if pipe in pipes and pipe is not Pipe.M:
                for access in section.accesses:
                    alone = not shared and (section.repeats or section is not sections[0])
                    if pipe in readers or alone or _follows_its_own(access, section):
                        self._need(access.node, pipe, Const(True))
                for mark in marks if tracked else ():
                    self._need(section.first, pipe, apply("==", mark, int(pipe)))
            elif pipe in pipes:
                for access in section.accesses:
                    self._before_mmad(access.node)
            if tracked:
                writer = Writer(section.last.statement.site)
                section.last.after += [writer.assign(mark, Const(int(pipe))) for mark in marks]

    def write(self) -> None:
        for (node, pipe), conditions in self.needed.items():
            writer = Writer(node.statement.site)
            if Const(True) in conditions:
                node.before.append(writer.barrier(pipe))
            else:
                node.before += [writer.when(each, [writer.barrier(pipe)]) for each in conditions]

    def _need(self, node: Node, pipe: Pipe, condition: Expr) -> None:
        conditions = self.needed.setdefault((node, pipe), [])
        conditions += [] if condition in conditions else [condition]

    def _before_mmad(self, node: Node) -> None:
        """A barrier would drain the cube, so one is issued only where the Mmad is small."""
        assert isinstance(node.statement, ir.Issue)
        down, across = (apply("//", apply("+", node.statement[side], 15), 16) for side in "mn")
        fractals = apply("*", down, across)
        known = self.values(fractals)
        if known.high < SELF_ORDERING_FRACTALS:
            self._need(node, Pipe.M, Const(True))
        elif known.low < SELF_ORDERING_FRACTALS:
            self._need(node, Pipe.M, apply("<", fractals, SELF_ORDERING_FRACTALS))


def _follows_its_own(access: Access, section: Section) -> bool:
    """Whether an earlier write of the same section may overlap this one."""
    within = access.node.lineage[len(section.first.lineage) - 1 :]
    earlier = section.accesses[: section.accesses.index(access)]
    return any(node.is_loop for node in within) or any(
        access.space is Space.GM or (mine.low < theirs.high and theirs.low < mine.high)
        for other in earlier
        for theirs in other.spans
        for mine in access.spans
    )
