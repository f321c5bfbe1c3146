"""The parameters that decide which of a kernel's accesses can overlap."""

from __future__ import annotations

import functools
import math
from collections import defaultdict

from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.machine.core import Space
from ascdsl_isa.program import ir, scalar as ex
from ascdsl_isa.program.ranges import ValueAnalysis
from ascdsl_isa.program.traversal import (
    Storage,
    expressions,
    given_operands,
    pointer_roots,
    refs,
    storage_in,
    written_by,
)


@functools.lru_cache(maxsize=64)
def placing_parameters(program: ir.Program) -> frozenset[str]:
    """Slots can be told apart only once these are known, as with a tile size in a tiling."""
    on_chip = [r for i in ir.issues(program.body) for _, r in refs(i) if r.space is not Space.GM]
    doubtful = [e for ref in on_chip for e in (ref.offset, *(c.base for c in ref.candidates))]
    doubtful += _pitches_in_place(program)
    if not storage_in(*doubtful):
        return frozenset()
    values = ValueAnalysis(program)
    sources: defaultdict[Storage | None, list[ex.Expr]] = defaultdict(list)
    for statement in ir.walk(program.body):
        if isinstance(statement, ir.Assign | ir.For):
            sources[written_by(statement)] += expressions(statement)
    reached: set[ex.Expr] = set()
    while doubtful:
        expr = doubtful.pop()
        if expr in reached or values(expr).high < math.inf:
            continue
        reached.add(expr)
        match expr:
            case ex.Reg() | ex.Element():
                doubtful += [each for home in storage_in(expr) for each in sources[home]]
            case ex.Binary(op=ex.BinaryOp.MOD):
                doubtful.append(expr.right)
            case _:
                doubtful += ex.children(expr)
    numbers = (each.register for each in program.parameters if not each.pointee)
    return frozenset(each.name for each in numbers if each in reached)


def _pitches_in_place(program: ir.Program) -> list[ex.Expr]:
    """The strides in those arguments that are both read and written."""
    roots = pointer_roots(program)
    uses = [
        (issue, operand, root)
        for issue in ir.issues(program.body)
        for operand, ref in refs(issue)
        if ref.space is Space.GM
        for base in storage_in(*(each.base for each in ref.candidates))
        for root in roots.get(base, ())
    ]
    read = {root for _, operand, root in uses if operand.reads}
    in_place = read & {root for _, operand, root in uses if operand.writes}
    return [
        given
        for issue, tensor, root in uses
        if root in in_place
        for operand, given in given_operands(issue, Role.NUMBER)
        if operand.name.startswith(f"{tensor.name}_")
    ]
