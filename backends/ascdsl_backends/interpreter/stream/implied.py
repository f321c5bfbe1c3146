"""The flags and barriers inside a vendor's call become rows of their own, around the call's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import attrs

from ascdsl_backends.interpreter.native.compiler import inner
from ascdsl_backends.interpreter.stream import pipes
from ascdsl_backends.interpreter.stream.records import LOOPS_KEPT, RELOCATIONS
from ascdsl_backends.interpreter.stream.sites import IssueSite
from ascdsl_backends.interpreter.stream.wiring import Order
from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.program.ir import Issue
from ascdsl_isa.program.scalar import Const

MOST_ROWS = 8
"""How far one call may take a pipe's queue past its depth."""


def sites_within(call: IssueSite, instructions: Iterable[Instruction]) -> Iterator[IssueSite]:
    """They count as a library's, called from the call's line, so no advice is given about them."""
    frames = call.issue.site.frames
    header = attrs.evolve(frames[0], function=call.issue.instruction.mnemonic, library=True)
    site = attrs.evolve(call.issue.site, frames=(header, *frames))
    for each in instructions:
        held = ((operand.name, getattr(each, operand.name)) for operand in each.operands)
        given = tuple((name, Const(v) if type(v) is int else v) for name, v in held)
        yield IssueSite.of(Issue(type(each), given, site), call.loops)


@inner
def enqueue(order: Order, index: int, first: int, count: int, outermost: int) -> None:
    """Issues `count` operations from `first` on. `outermost` is the first loop that rows keep."""
    for number in range(first, first + count):
        row = pipes.enqueue(order, index, number)
        row.address, row.tainted = 0, False
        for each in range(RELOCATIONS):
            row.shifts.address[each] = row.shifts.base[each] = 0
        for loop in range(LOOPS_KEPT):
            row.loops[loop] = order.cores[index].loops[outermost + loop]
    order.cores[index].last_piped = order.cores[index].serial
