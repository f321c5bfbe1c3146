"""The chain of moments that decided when the launch ended, kept in bounded memory.

Each moment points at the one that it last waited for, which makes a tree. Now and then the dead
branches are dropped, and each unbranched stretch shrinks to one node per operation.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ascdsl_backends.interpreter.native.compiler import entry, inlined
from ascdsl_backends.interpreter.native.tables import Array, typed, zeros
from ascdsl_backends.interpreter.timing.records import ClockHead, Node, Tally

_KEPT = 2


@inlined
def extend(
    head: ClockHead, nodes: Array[Node], parent: int, op: int, time: float, issuing: bool
) -> int:
    """Adds a moment, and charges the time since its parent to an operation or to issuing it."""
    index: int = head.nodes
    head.nodes += 1
    node = nodes[index]
    node.parent, node.op, node.stalled = parent, op, 0.0
    node.time = max(time, nodes[parent].time)
    elapsed = node.time - nodes[parent].time
    node.cycles, node.issue = (0.0, elapsed) if issuing else (elapsed, 0.0)
    return index


def charge(nodes: Array[Node], last: int, tallies: Array[Tally]) -> None:
    """Adds the path that ends at a node to the tallies. It drops all other nodes."""
    path = nodes[1 : compact(nodes, [typed(np.array([last]))], len(tallies))]
    for part in ("cycles", "issue", "stalled"):
        tallies[f"critical_{part}"][path["op"]] += path[part]


def compact(nodes: Array[Node], holders: Sequence[Array[int]], operations: int) -> int:
    """Keeps what the holders' indices lead to, and renumbers them. Returns how many are left."""
    uses = zeros(np.int32, len(nodes))
    for holder in holders:
        uses[holder] = _KEPT
    moved, out = zeros(np.int32, len(nodes)), np.empty_like(nodes)
    count = _shrink(nodes, uses, moved, zeros(np.int32, operations), out)
    for holder in holders:
        holder[...] = moved[holder]
    return count


@entry
def _shrink(
    nodes: Array[Node], uses: Array[int], moved: Array[int], places: Array[int], out: Array[Node]
) -> int:
    for index in range(len(nodes) - 1, 0, -1):
        uses[nodes[index].parent] += uses[index] > 0
    uses[0] = _KEPT
    out[0] = nodes[0]
    count = 1
    for last in range(1, len(nodes)):
        if uses[last] < _KEPT:
            continue
        first, index = count, last
        while index == last or uses[index] < _KEPT:
            node = nodes[index]
            if places[node.op] < first:
                places[node.op] = count
                out[count] = node
                out[count].parent = count - 1
                count += 1
            else:
                merged = out[places[node.op]]
                merged.cycles += node.cycles
                merged.issue += node.issue
                merged.stalled += node.stalled
            index = node.parent
        out[first].parent = moved[index]
        out[count - 1].time = nodes[last].time
        moved[last] = count - 1
    for index in range(count):
        nodes[index] = out[index]
    return count
