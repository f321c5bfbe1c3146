"""Accesses that leave their tensor or argument, and the cases in which a launch goes on.

It goes on if the user allows `bounds`, or if the access stays in the padding that the device's
allocator leaves after an argument. The bytes past an argument's end are undefined.
"""

from __future__ import annotations

import attrs

from ascdsl_backends.interpreter.stream.batch import Launch
from ascdsl_backends.interpreter.stream.memory import MOST_OVERRUN, GmBuffer
from ascdsl_backends.interpreter.stream.records import Head, IssuedOp
from ascdsl_isa.allowances import is_allowed
from ascdsl_isa.diagnostics import Fault
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import round_up


def goes_on(launch: Launch, head: Head, fault: Fault) -> bool:
    """Whether the latest access may be issued after all. If so, this makes room, and warns."""
    op, memory = launch.catalog.ops.array[head.op], launch.memory
    low, high = head.address + op.dynamic_low, head.address + op.dynamic_high
    excess = max(head.base - low, high - head.base - head.size) if head.size != -1 else 0
    finding = fault.at(launch.catalog.entries[head.op].site)
    allowed = launch.catalog.persists or is_allowed(finding, launch.settings.allow)
    if op.dynamic_in_gm:
        index, offset = memory.buffer_at(head.base)
        if not 0 <= index < len(memory.gm):
            return False
        buffer, start = memory.gm[index], head.base - offset
        past = high - start - buffer.size
        if low < start or past > MOST_OVERRUN:
            return False
        sized = excess if launch.catalog.trusts_gm_sizes else 0
        if max(sized, 1) <= past <= _padding(launch, buffer, op):
            finding = attrs.evolve(
                finding, message=_in_padding(finding.message, past), warning=True
            )
        elif past <= 0 and not sized:
            finding = attrs.evolve(finding, message=_in_argument(finding.message), warning=True)
        elif not allowed:
            return False
        if past > 0:
            memory.extend(index)
        excess = max(excess, past)
    elif not (allowed and low >= 0 and high <= launch.target.sizes[Space(op.dynamic_space)]):
        return False
    op.slack = max(op.slack, excess)
    launch.note(finding)
    return high >= low


def _padding(launch: Launch, buffer: GmBuffer, op: IssuedOp) -> int:
    """The bytes after an argument that a copy may touch without a fault on the chip."""
    rounding = round_up(buffer.size, BLOCK_BYTES) - buffer.size
    if op.element:
        return 0  # the scalar unit is not bound to whole blocks, so it has a wrong index
    if all(argument.use.is_allocation for argument in buffer.arguments):
        return rounding + BLOCK_BYTES * (launch.target.arch == 2201)
    return 0 if op.dynamic_writes else rounding  # the array may be part of a larger one


def _in_argument(message: str) -> str:
    return (
        f"{message.partition(';')[0]}; the bytes still belong to the same argument, and the chip "
        "never sees a tensor's size, so check the size that SetGlobalBuffer is given"
    )


def _in_padding(message: str, past: int) -> str:
    return (
        f"{message.partition(';')[0]}; the last {past} bytes lie in the padding that the allocator "
        "adds, so the chip does not fault, but they hold no data; copy the exact length with "
        "data_copy_pad, or allocate whole 32-byte blocks"
    )
