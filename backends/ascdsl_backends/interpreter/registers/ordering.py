"""The order of a vector function's accesses to UB, and the barriers that they need.

The chip keeps two accesses in order only if they use the same register, if the store's data
comes from the load, or if a barrier stands between them.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from ascdsl_backends.interpreter.registers.trace import TracedIssue
from ascdsl_isa.diagnostics import Diagnostic, Fault, KernelError, Kind
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.instructions.register.indexed import Indexed
from ascdsl_isa.instructions.register.markers import LocalMemBar, MemType
from ascdsl_isa.instructions.register.transfers import LoadStore, Transfer
from ascdsl_isa.instructions.vector.gathers import reach
from ascdsl_isa.instructions.vector.lanes import bits_of
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.target import Target

_LOAD, _STORE = MemType.VEC_LOAD, MemType.VEC_STORE
_VERBS = {_LOAD: "loads", _STORE: "stores"}


def assign_levels(nodes: Sequence[TracedIssue], target: Target) -> None:
    """Gives each live node the lowest level that follows all that it depends on."""
    memory = _Memory(nodes, target)
    for node in nodes:
        if isinstance(node.instruction, LocalMemBar):
            memory.fence(node.instruction, node.number)
        elif node.live:
            levels = (value.node.level for value in node.sources if value and value.node)
            node.level = max(levels, default=0) + 1
            if isinstance(node.instruction, Indexed) or node.bytes_in_ub:
                memory.access(node)


@functools.lru_cache(maxsize=1024)
def _offsets(bits: int, span: int, block_pitch: int) -> NDArray:
    block, within = np.divmod(np.flatnonzero(bits_of(bits, span)), BLOCK_BYTES)
    return np.asarray(block * block_pitch + within)


class _Memory:
    """For each byte of UB and each kind of access: the latest node, and the highest level."""

    def __init__(self, nodes: Sequence[TracedIssue], target: Target) -> None:
        self._nodes, self._target = nodes, target
        size = target.sizes[Space.UB]
        self._latest = {kind: np.full(size, -1, np.int32) for kind in _VERBS}
        self._level = {kind: np.zeros(size, np.int32) for kind in _VERBS}
        self._fenced = dict.fromkeys([(_STORE, _LOAD), (_LOAD, _STORE), (_STORE, _STORE)], -1)

    def fence(self, barrier: LocalMemBar, number: int) -> None:
        for kinds in self._fenced:
            if barrier.earlier is MemType.VEC_ALL or kinds == (barrier.earlier, barrier.later):
                self._fenced[kinds] = number

    def access(self, node: TracedIssue) -> None:
        kind, at = _STORE if node.form.written else _LOAD, self._addresses(node)
        for earlier in (_LOAD, _STORE) if kind is _STORE else (_STORE,):
            if level := int(self._level[earlier][at].max()):
                node.level = max(node.level, level + 1)
                self._check_order(node, earlier, kind, at)
        self._latest[kind][at] = node.number
        self._level[kind][at] = np.maximum(self._level[kind][at], node.level)

    def _addresses(self, node: TracedIssue) -> NDArray:
        access = node.instruction
        assert isinstance(access, LoadStore)
        if isinstance(access, Transfer):
            at = node.address + _offsets(node.bytes_in_ub, access.span, access.block_pitch)
        else:
            at = np.arange(*reach(access.tensor, self._target).hull)
        tensor, capacity = access.tensor, self._target.sizes[Space.UB]
        owner, base, size = tensor.name, tensor.base, tensor.size
        if size is None or not 0 <= base <= capacity - size:
            owner, base, size = "UB", 0, capacity
        low, high = int(at.min()) - base, int(at.max()) + 1 - base
        if low < 0 or high > size:
            message = (
                f"{access.mnemonic}: {tensor.operand} reaches bytes {low} to {high} of {owner}, "
                f"which has {size} bytes ({size * 8 // tensor.dtype.bits} {tensor.dtype} "
                "elements); check the offset, the loop's bound and the mask of the last iteration"
            )
            raise KernelError([Fault(Kind.BOUNDS, message).at(node.form.site)])
        return at

    def _check_order(
        self, node: TracedIssue, earlier: MemType, later: MemType, at: NDArray
    ) -> None:
        others = self._latest[earlier][at]
        if earlier is later:  # a load in between has been checked against both stores
            others = others[others > self._latest[_LOAD][at]]
        for number in set(others[others > self._fenced[earlier, later]].tolist()):
            other = self._nodes[number]
            unknown = any(isinstance(each.instruction, Indexed) for each in (node, other))
            shared = _registers(node) & _registers(other)
            if not (unknown or shared or (earlier is _LOAD and _flows(other, node))):
                raise KernelError([_race(other, node, earlier, later)])


def _registers(node: TracedIssue) -> set[str]:
    return {*node.instruction.inputs(), *node.instruction.outputs()}


def _flows(source: TracedIssue, sink: TracedIssue) -> bool:
    """Whether `sink` has to wait for a register that `source` writes."""
    waiting, seen = [sink], {sink}
    while waiting:
        for producer in {value.node for value in waiting.pop().inputs if value.node} - seen:
            if producer is source:
                return True
            if producer.number > source.number:
                seen.add(producer)
                waiting.append(producer)
    return False


def _race(first: TracedIssue, second: TracedIssue, earlier: MemType, later: MemType) -> Diagnostic:
    assert isinstance(second.instruction, LoadStore)
    message = (
        f"a vector function {_VERBS[earlier]} and then {_VERBS[later]} the same bytes of "
        f"{second.instruction.tensor.name} through different registers, which the chip may "
        f"reorder; put local_mem_bar(MemType.{earlier.name}, MemType.{later.name}) between them"
    )
    places = first.form.site.locate(_VERBS[earlier]), second.form.site.locate(_VERBS[later])
    return Diagnostic(Kind.RACE, message, places)
