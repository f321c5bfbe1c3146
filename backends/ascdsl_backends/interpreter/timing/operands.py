"""The scalar work of a C++ kernel, which runs on the host and so cannot be counted.

It is estimated from its calls: an operand that differs from the last call at the same place must
have been computed.
"""

from __future__ import annotations

from ascdsl_backends.interpreter.native.compiler import inner
from ascdsl_backends.interpreter.stream.records import RELOCATIONS, SCALAR_PIPE, Row
from ascdsl_backends.interpreter.timing.records import WORK, Pipes

_PER_ACCESS = 2
"""An index, and something done with the value, for each get_value or set_value."""


@inner
def estimated_operations(pipes: Pipes, row: Row) -> float:
    cost = pipes.costs[row.op]
    if row.pipe == SCALAR_PIPE and cost.kind >= WORK:
        return _PER_ACCESS * row.repeat
    last = pipes.last_calls[cost.site * len(pipes.cores) + row.core]
    changes = int(cost.kind >= WORK)
    if last.made:
        changes = int(last.op != row.op) + int(last.address != row.address)
        for each in range(1, RELOCATIONS):
            changes += last.shifts.address[each] != row.shifts.address[each]
    last.made, last.op, last.address, last.shifts = True, row.op, row.address, row.shifts
    return changes * pipes.chip[0].operand_operations
