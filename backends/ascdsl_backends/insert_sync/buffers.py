"""Groups accesses into buffers, and each buffer into slots that can be in use at once."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator

import attrs

from ascdsl_backends.insert_sync.accesses import MayAccess
from ascdsl_backends.insert_sync.offsets import slot_at, terms_of
from ascdsl_isa.machine.core import Pipe, Space, Unit
from ascdsl_isa.program.ir import Ref
from ascdsl_isa.program.ranges import ValueAnalysis
from ascdsl_isa.program.scalar import Binary, BinaryOp, Const, Expr
from ascdsl_isa.program.traversal import storage_in, written_by

_MOST_SLOTS = 16


@attrs.frozen(eq=False)
class SharedRange:
    """Memory that several accesses share. Each execution of an access stays in one slot."""

    name: str
    space: Space
    slots: int
    slot_of: dict[MayAccess, Expr]
    """In program order."""

    def pipes(self, *, writing: bool = False) -> set[Pipe]:
        return {access.pipe for access in self.slot_of if access.writes or not writing}


def find_buffers(accesses: Iterable[MayAccess], values: ValueAnalysis) -> Iterator[SharedRange]:
    by_memory: defaultdict[tuple[Unit, Space], list[MayAccess]] = defaultdict(list)
    for access in accesses:
        by_memory[access.unit, access.space].append(access)
    for together in by_memory.values():
        starts = _slot_starts(together)
        slots = {
            access: [bisect.bisect(starts, span.low) - 1 for span in access.spans]
            for access in together
        }
        for group in _connected(slots):
            members = [access for access in together if slots[access][0] in group]
            if any(access.writes for access in members):
                yield _buffer(members, slots, sorted(group), starts, values)


def _slot_starts(accesses: list[MayAccess]) -> list[float]:
    """Spans that overlap, directly or through others, make one slot."""
    starts: list[float] = []
    reach = 0.0
    for low, high in sorted({(s.low, s.high) for access in accesses for s in access.spans}):
        if not starts or low >= reach:
            starts.append(low)
        reach = max(reach, high)
    return starts


def _connected(slots: dict[MayAccess, list[int]]) -> list[set[int]]:
    groups: list[set[int]] = []
    for reached in map(set, slots.values()):
        joined = [group for group in groups if group & reached]
        groups = [group for group in groups if not group & reached] + [reached.union(*joined)]
    return groups


def _buffer(
    members: list[MayAccess],
    slots: dict[MayAccess, list[int]],
    group: list[int],
    starts: list[float],
    values: ValueAnalysis,
) -> SharedRange:
    space = members[0].space
    name = next((each.ref.candidates[0].name for each in members if each.ref), space.name)
    choosers = {}
    for access in members:
        reached = [group.index(slot) for slot in slots[access]]
        choosers[access] = _chooser(access, reached, [starts[slot] for slot in group], values)
    # A flag comes after its instruction, when a scalar read may have changed the choice.
    fickle = any(written_by(a.node.statement) in storage_in(slot) for a, slot in choosers.items())
    if fickle or len(group) > _MOST_SLOTS:
        return SharedRange(name, space, 1, dict.fromkeys(members, Const(0)))
    return SharedRange(name, space, len(group), choosers)


def _chooser(
    access: MayAccess, reached: list[int], starts: list[float], values: ValueAnalysis
) -> Expr:
    """An expression for the slot that an access uses. `reached` has the slot of each span."""
    ref, possible = access.ref, sorted(set(reached))
    if ref is None or len(possible) == 1:
        return Const(possible[0])
    pairs = {(span.candidate, slot) for span, slot in zip(access.spans, reached, strict=True)}
    if sorted(pairs) == [(index, index) for index in range(len(ref.candidates))]:
        return ref.which
    return slot_at(terms_of(address_of(ref), values), starts, possible)


def address_of(ref: Ref) -> Expr:
    base = ref.chosen(lambda candidate: candidate.base)
    return ref.offset if base == Const(0) else Binary(BinaryOp.ADD, base, ref.offset)
