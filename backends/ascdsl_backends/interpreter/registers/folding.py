"""Folded traces, in which one iteration of a loop stands for those that the recorder has skipped.

Such an iteration follows a plain one with the same forms and counts. If the analysis finds the
same of both, it has reached a fixed point, and would find the same of all that lie between them.
Whenever it is in doubt, or has something to report, it unfolds the trace and starts again.
"""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.records import SLOTS, Call, Issued, Memory, Node


@inlined
def iteration_length(call: Call, first: int) -> int:
    """That of the folded iteration that starts at this entry."""
    end = first
    while end < call.verdict[0].length and call.trace[np.uint64(end)].skipped:
        end += 1
    return end - first


@inner
def is_steady(call: Call) -> bool:
    """After liveness, whether each folded iteration is like the one before it."""
    length = differences = 0
    for index in range(call.verdict[0].length):
        issued = call.trace[np.uint64(index)]
        form = call.forms[np.uint64(issued.form)]
        length = (length or iteration_length(call, index)) if issued.skipped else 0
        if length and form.kind <= records.BARRIER:
            one, other = call.nodes[np.uint64(index)], call.nodes[np.uint64(index - length)]
            differences |= _differences(one, other)
        if length and not form.scalar:
            differences |= issued.slope
        if length and form.kind <= records.SCATTER:
            differences |= issued.pitch & (-1 if form.kind & 1 else form.alignment - 1)
    return not differences


@inlined
def _differences(one: Node, other: Node) -> int:
    ours, theirs = one.demand, other.demand
    found = (one.exact != other.exact) | (one.live != other.live) | (ours.on ^ theirs.on)
    found |= ours.surely_on != theirs.surely_on
    for output in range(2):
        found |= one.gates[output] ^ other.gates[output]
        found |= ours.wanted[output] ^ theirs.wanted[output]
    for slot in range(SLOTS if one.live else 0):
        found |= ours.needs[slot] ^ theirs.needs[slot]
    return found


@inlined
def swept(issued: Issued, low: int, high: int) -> tuple[int, int]:
    """The hull of these bytes of an access, in all the iterations that it stands for."""
    back = issued.skipped * issued.pitch
    return low - max(back, 0), high - min(back, 0)


@inlined
def sweep(memory: Memory, issued: Issued, runs: int) -> int:
    """How often to take an access's runs, with `step_back` after each. One run may grow instead."""
    low, high, back = memory.runs[0, 0], memory.runs[0, 1], issued.skipped * issued.pitch
    if back and runs == 1 and abs(issued.pitch) <= high - low:
        memory.runs[0, 0], memory.runs[0, 1] = swept(issued, low, high)
        return 1
    return 1 + issued.skipped if back else 1


@inlined
def step_back(memory: Memory, issued: Issued, runs: int) -> None:
    for run in range(runs):
        memory.runs[run, 0] -= issued.pitch
        memory.runs[run, 1] -= issued.pitch


@inner
def unfold(call: Call) -> None:
    verdict, trace = call.verdict[0], call.trace
    end = verdict.length
    to = verdict.length = end + verdict.skipped
    verdict.skipped, verdict.fault = 0, records.FINE
    while to > end:
        first, skipped = end - 1, trace[end - 1].skipped
        while skipped and trace[first - 1].skipped:
            first -= 1
        for back in range(skipped + 1):
            for index in range(end - 1, first - 1, -1):
                to -= 1
                trace[to] = trace[index]
                issued = trace[to]
                issued.offset, issued.skipped = issued.offset - back * issued.pitch, 0
                issued.number -= back * issued.slope
        end = first
