"""Which bytes of a formula's inputs each byte of a result depends on, read off its graph."""

from __future__ import annotations

import functools
from collections.abc import Mapping

import numpy as np

from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.instructions.definition.vectors import Vector

WORDS = 16
"""A set of input bytes is a row of this many 64-bit words."""


def assumed(condition: Vector) -> Vector:
    """A condition that `Dependence` takes to be true in all lanes, or false in all."""
    return Vector("assumed", condition.dtype, condition.lanes, (condition,))


class Dependence:
    def __init__(self, inputs: Mapping[Vector, int], assumption: bool) -> None:
        """`inputs` gives the number of each input's first byte."""
        self._assumption = assumption
        self._known = {each: _numbered(first, each.lanes) for each, first in inputs.items()}

    def of_bytes(self, result: Vector) -> NDArray:
        return self._of(result).reshape(-1, WORDS)

    def _of(self, node: Vector) -> NDArray:
        """A set for each byte of each lane."""
        if node not in self._known:
            shape = node.lanes, node.dtype.sizeof(), WORDS
            self._known[node] = np.broadcast_to(self._follow(node), shape)
        return self._known[node]

    def _follow(self, node: Vector) -> NDArray:
        match node.op:
            case "shuffle":
                return np.asarray(self._of(node.args[0])[node.detail])
            case "join":
                return np.concatenate([self._of(each) for each in node.args])
            case "view":
                return self._regrouped(node)
            case "spill":
                return _together(_together(self._of(node.args[0])), axis=0)
            case "where" | "only" | "put":
                return self._chosen(node)
        sets = [_together(self._of(each)) for each in node.args]
        return functools.reduce(np.bitwise_or, sets, np.zeros(WORDS, np.int64))

    def _regrouped(self, node: Vector) -> NDArray:
        held, size = self._of(node.args[0]).reshape(-1, WORDS), node.dtype.sizeof()
        if node.args[0].dtype.bits == 1:
            held = _together(held.reshape(-1, 8, WORDS))
        if node.dtype.bits == 1:
            held = held.repeat(8, axis=0)
        return held.reshape(-1, size, WORDS)

    def _chosen(self, node: Vector) -> NDArray:
        condition, *sides = node.args
        sets = [self._of(side) for side in sides[:2]]
        if node.op != "where":  # nothing is stored where the condition is false
            sets = [
                functools.reduce(np.bitwise_or, map(_together, sets[1:]), sets[0]),
                sets[0] & 0,
            ]
        source = condition
        while source.op == "shuffle":
            (source,) = source.args
        chosen = sets[not self._assumption] if source.op == "assumed" else sets[0] | sets[1]
        return np.asarray(chosen | self._of(condition))


def _together(sets: NDArray, axis: int = 1) -> NDArray:
    return np.asarray(np.bitwise_or.reduce(sets, axis=axis, keepdims=True))


@functools.cache
def _numbered(first: int, count: int) -> NDArray:
    bits = np.eye(count, 64 * WORDS, first, np.bool_)
    return np.packbits(bits, axis=1, bitorder="little").view(np.int64)[:, None]
