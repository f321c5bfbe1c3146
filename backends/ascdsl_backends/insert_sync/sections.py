"""Stretches of code in which one pipe uses one slot of a buffer. Flags go around them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

import attrs

from ascdsl_backends.insert_sync.accesses import MayAccess
from ascdsl_backends.insert_sync.buffers import SharedRange
from ascdsl_backends.insert_sync.tree import Anchor
from ascdsl_isa.machine.core import Pipe
from ascdsl_isa.program import ir, scalar as ex
from ascdsl_isa.program.traversal import leaves_early, may_fault, storage_in, written_by


@attrs.frozen(eq=False)
class CriticalSection:
    """The statements from `first` to `last` of one block."""

    first: Anchor
    last: Anchor
    accesses: tuple[MayAccess, ...]
    slots: tuple[ex.Expr, ...]
    """One, unless it is a single instruction with operands in several."""

    @property
    def pipe(self) -> Pipe:
        return self.accesses[0].pipe

    @property
    def writes(self) -> bool:
        return any(access.writes for access in self.accesses)

    @property
    def repeats(self) -> bool:
        return any(node.is_loop for node in self.first.lineage[:-1])


Round = list[CriticalSection]
"""Sections that run together or not at all, in one order and on one slot."""


def rounds(buffer: SharedRange, accesses: list[MayAccess]) -> Iterator[Round | None]:
    """Cuts the accesses into rounds. It yields None for any that are in no round."""
    depth = 0
    while _share_a_block(accesses, depth + 1):
        depth += 1
    if whole := _in_turn(buffer, accesses, depth):
        yield whole
    elif all(access.node.lineage[depth].blocks for access in accesses):
        blocks: defaultdict[int, list[MayAccess]] = defaultdict(list)
        for access in accesses:
            blocks[id(access.node.lineage[depth + 1].siblings)].append(access)
        for inside in blocks.values():
            yield from rounds(buffer, inside)
    else:
        yield None


def _in_turn(buffer: SharedRange, accesses: list[MayAccess], depth: int) -> Round | None:
    parts = list(_split(accesses, depth).items())
    if not _holds_still(buffer, accesses, parts[0][0], parts[-1][0]):
        return None
    sections: list[CriticalSection] = []
    for node, inside in parts:
        if len({access.pipe for access in inside}) > 1:
            return None
        section = _section(buffer, node, inside)
        if sections and sections[-1].pipe is section.pipe:
            earlier = sections.pop()
            section = attrs.evolve(
                section, first=earlier.first, accesses=earlier.accesses + section.accesses
            )
        sections.append(section)
    return sections


def as_they_come(
    buffer: SharedRange, accesses: Iterable[MayAccess], depth: int = 0
) -> Iterator[CriticalSection]:
    """The widest statements that surely use just one slot, on one pipe."""
    for node, inside in _split(accesses, depth).items():
        alike = len({access.pipe for access in inside}) == 1
        guarded = any(
            isinstance(each.statement, ir.If)
            for access in inside
            for each in access.node.lineage[depth:]
        )
        if not node.blocks or (alike and not guarded and _holds_still(buffer, inside, node, node)):
            yield _section(buffer, node, inside)
        else:
            yield from as_they_come(buffer, inside, depth + 1)


def _section(buffer: SharedRange, node: Anchor, accesses: list[MayAccess]) -> CriticalSection:
    slots = dict.fromkeys(buffer.slot_of[access] for access in accesses)
    return CriticalSection(node, node, tuple(accesses), tuple(slots))


def _split(accesses: Iterable[MayAccess], depth: int) -> dict[Anchor, list[MayAccess]]:
    parts: defaultdict[Anchor, list[MayAccess]] = defaultdict(list)
    for access in accesses:
        parts[access.node.lineage[depth]].append(access)
    return parts


def _share_a_block(accesses: list[MayAccess], depth: int) -> bool:
    lineages = [access.node.lineage for access in accesses]
    if any(len(lineage) <= depth for lineage in lineages):
        return False
    return all(lineage[depth].siblings is lineages[0][depth].siblings for lineage in lineages)


def _holds_still(
    buffer: SharedRange, accesses: list[MayAccess], first: Anchor, last: Anchor
) -> bool:
    """Whether one slot serves from `first` to `last`, and control always gets to the end."""
    slot, *others = {buffer.slot_of[access] for access in accesses}
    block = first.siblings
    stretch = [node.statement for node in block[block.index(first) : block.index(last) + 1]]
    changed = {written_by(statement) for statement in ir.walk(stretch)}
    return not (others or may_fault(slot) or storage_in(slot) & changed or leaves_early(stretch))
