"""The parameters that decide where a kernel's tensors lie on chip."""

from __future__ import annotations

import functools
import math
from collections import defaultdict

from ascdsl_backends.autoflags.values import ValueAnalysis
from ascdsl_isa import program as ir
from ascdsl_isa import scalar as ex
from ascdsl_isa.machine import Space
from ascdsl_isa.traversal import Storage, expressions, refs, storage_in, written_by


@functools.lru_cache(maxsize=64)
def placing_parameters(program: ir.Program) -> frozenset[str]:
    """Slots can be told apart only once these are known, as with a tile size in a tiling."""
    values = ValueAnalysis(program)
    sources: defaultdict[Storage | None, list[ex.Expr]] = defaultdict(list)
    for statement in ir.walk(program.body):
        if isinstance(statement, ir.Assign | ir.For):
            sources[written_by(statement)] += expressions(statement)
    on_chip = [r for i in ir.issues(program.body) for _, r in refs(i) if r.space is not Space.GM]
    doubtful = [e for ref in on_chip for e in (ref.offset, *(c.base for c in ref.candidates))]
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
