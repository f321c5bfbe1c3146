"""The reverse of inserting sync: the mistakes that people make in it, one at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import attrs

from ascdsl_backends.insert_sync.tree import Anchor, nodes_in, plant
from ascdsl_backends.insert_sync.writing import apply
from ascdsl_isa.diagnostics import Site
from ascdsl_isa.instructions import synchronisation as sync
from ascdsl_isa.instructions.scalar_unit import Declare
from ascdsl_isa.program import ir
from ascdsl_isa.program.ranges import ValueAnalysis
from ascdsl_isa.program.scalar import Const
from ascdsl_isa.program.traversal import (
    expressions,
    leaves_early,
    storage_in,
    with_bodies,
    written_by,
)

_SETS = (sync.SetFlag, sync.CrossCoreSetFlag, sync.Unlock)
_WAITS = (sync.WaitFlag, sync.CrossCoreWaitFlag, sync.Lock)
_Edits = Mapping[Anchor, Sequence[ir.Statement]]
"""What stands in place of each of these statements."""


@attrs.frozen
class Mutation:
    kind: str
    description: str
    site: Site
    program: ir.Program


@attrs.frozen(eq=False)
class _Use:
    """A set or a wait."""

    node: Anchor
    issue: ir.Issue
    family: str
    id_operand: str
    ids: frozenset[int]

    @property
    def waits(self) -> bool:
        return self.issue.instruction in _WAITS

    def __str__(self) -> str:
        return f"the {self.issue.instruction.mnemonic} of {self.family}"


def mutations(program: ir.Program) -> Iterator[Mutation]:
    tree = plant(program.body)
    values = ValueAnalysis(program)
    uses = [use for node in nodes_in(tree) if (use := _use(node, values))]

    def mutation(kind: str, description: str, node: Anchor, edits: _Edits) -> Mutation:
        changed = attrs.evolve(program, body=_edited(tree, edits))
        return Mutation(kind, description, node.statement.site, changed)

    for pair in _pairs(uses):
        what = f"drop every set and wait of {pair[0].family} that goes with this one"
        yield mutation("drop pair", what, pair[0].node, {use.node: () for use in pair})
    for position, use in enumerate(uses):
        if _is_preset(use, uses[:position], uses[position + 1 :]):
            yield mutation("drop preset", f"drop {use}", use.node, {use.node: ()})
        yield mutation("swap id", f"swap the id in {use}", use.node, {use.node: [_swapped(use)]})
        if use.waits and (edits := _delayed(use.node)):
            yield mutation("move wait", f"move {use} past the next instruction", use.node, edits)
    for node in nodes_in(tree):
        if _is_inner_barrier(node, tree):
            yield mutation("drop barrier", "drop this barrier", node, {node: ()})


def _use(node: Anchor, values: ValueAnalysis) -> _Use | None:
    issue = node.statement
    if not isinstance(issue, ir.Issue) or issue.instruction not in _SETS + _WAITS:
        return None
    operands = dict(issue.operands)
    id_operand = next(name for name in operands if name.endswith("_id"))
    family = {"flag_id": "a cross-core flag", "mutex_id": "a mutex"}.get(id_operand)
    possible = values(operands[id_operand])
    ids = frozenset(each for each in range(32) if each in possible)
    return _Use(node, issue, family or operands["event"].name, id_operand, ids)


def _shares_a_flag(one: _Use, other: _Use) -> bool:
    return one.family == other.family and bool(one.ids & other.ids)


def _pairs(uses: list[_Use]) -> list[list[_Use]]:
    """The uses of each flag. Where sets and waits simply alternate, each two are a pair."""
    groups: list[list[_Use]] = []
    for use in uses:
        joined = [group for group in groups if any(_shares_a_flag(use, each) for each in group)]
        merged = sorted([each for group in joined for each in group] + [use], key=uses.index)
        groups = [group for group in groups if group not in joined] + [merged]
    pairs = []
    for group in groups:
        twos = [group[at : at + 2] for at in range(0, len(group), 2)]
        simple = all(
            [use.waits for use in two] == [False, True]
            and two[0].node.siblings is two[1].node.siblings
            for two in twos
        )
        pairs += twos if simple else [group]
    return pairs


def _is_preset(use: _Use, earlier: list[_Use], later: list[_Use]) -> bool:
    """A first set, whose wait lies in a loop that it does not."""
    if use.waits or any(each.waits and _shares_a_flag(use, each) for each in earlier):
        return False
    wait = next((each for each in later if each.waits and _shares_a_flag(use, each)), None)
    around = set(use.node.lineage)
    return wait is not None and any(n.is_loop and n not in around for n in wait.node.lineage)


def _swapped(use: _Use) -> ir.Issue:
    old = use.issue[use.id_operand]
    new = Const(int(old.value) ^ 1) if isinstance(old, Const) else apply("^", old, 1)
    operands = dict(use.issue.operands) | {use.id_operand: new}
    return attrs.evolve(use.issue, operands=tuple(operands.items()))


def _delayed(wait: Anchor) -> _Edits:
    """The wait, with any guard around it, goes behind the next statement that moves data."""
    node = wait
    while node.parent and len(list(ir.issues([node.parent.statement]))) == 1:
        node = node.parent
    moved = list(ir.walk([node.statement]))
    needs = storage_in(*(expr for statement in moved for expr in expressions(statement)))
    gives = set(map(written_by, moved))
    passed: list[ir.Statement] = []
    for follower in node.siblings[node.siblings.index(node) + 1 :]:
        passed += ir.walk([follower.statement])
        reads = storage_in(*(expr for statement in passed for expr in expressions(statement)))
        if (
            needs & set(map(written_by, passed))
            or gives & reads
            or leaves_early([follower.statement])
        ):
            break
        if _moves_data(follower.statement):
            return {node: (), follower: (follower.statement, node.statement)}
    return {}


def _moves_data(statement: ir.Statement) -> bool:
    return any(
        issue.instruction is not Declare and any(o.spaces for o in issue.instruction.operands)
        for issue in ir.issues([statement])
    )


def _is_inner_barrier(node: Anchor, tree: list[Anchor]) -> bool:
    """The barrier that ends a kernel orders nothing, but the vendor asks for it."""
    if not (
        isinstance(node.statement, ir.Issue) and node.statement.instruction is sync.PipeBarrier
    ):
        return False
    everything = list(nodes_in(tree))
    later = everything[everything.index(node) + 1 :]
    return any(each.is_loop for each in node.lineage) or any(
        _moves_data(n.statement) for n in later
    )


def _edited(block: list[Anchor], edits: _Edits) -> ir.Body:
    statements: list[ir.Statement] = []
    for node in block:
        bodies = [_edited(nested, edits) for nested in node.blocks]
        statements += edits.get(node, [with_bodies(node.statement, bodies)])
    return tuple(statements)
