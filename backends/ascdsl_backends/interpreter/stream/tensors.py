"""The on-chip tensors that a launch has used, for its memory map and for advice."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream.batch import Launch
from ascdsl_backends.interpreter.stream.entries import Entry
from ascdsl_backends.interpreter.stream.records import Placement
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import Space


class UsedTensor(NamedTuple):
    entry: Entry
    """An operation that used it."""
    name: str
    space: Space
    base: int
    size: int | None
    reach: int
    """If it has no size, the offset after the last byte that was touched."""


class UsedTensors:
    """It keeps what it needs of a finished launch, and works the rest out when asked."""

    def __init__(self, launch: Launch) -> None:
        catalog, placements = launch.catalog, launch.memory.placements
        self._entries, self._names = catalog.entries, catalog.names
        ops = catalog.ops.array[: catalog.ops.count]
        self._used = np.flatnonzero(ops["uses"])
        self._models = ops["model"][self._used]
        self._placements = placements[placements["used"]]

    def __iter__(self) -> Iterator[UsedTensor]:
        """In the order of the operations. A tensor may come more than once."""
        models = np.unique(self._models).tolist()
        unsized = [n for n in models if any(t.size is None for t in _fixed(self._entries[n]))]
        operations = np.where(np.isin(self._models, unsized), self._used, self._models)
        return self._of(operations, self._placements)

    def ending_above(self, byte: int) -> Iterator[UsedTensor]:
        """At least those. `reach` may be too low, as no instance is elaborated for it."""
        ends = self._placements["base"] + np.maximum(self._placements["size"], 0)
        return self._of(self._models, self._placements[ends > byte])

    def _of(self, operations: NDArray, placements: Array[Placement]) -> Iterator[UsedTensor]:
        names, listed = list(self._names), set(operations.tolist())
        placed: dict[int, list[Placement]] = {}
        for each in placements:
            placed.setdefault(each.op, []).append(each)
        for index in sorted(listed | placed.keys()):
            entry = self._entries[index]
            yield from _fixed(entry) if index in listed else ()
            for each in placed.get(index, ()):
                size = None if each.size == -1 else each.size
                yield UsedTensor(entry, *names[each.name][1:], each.base, size, each.reach)


def _fixed(entry: Entry) -> Iterator[UsedTensor]:
    operation = entry.operation
    for tensor in operation.instruction.tensors():
        if not (tensor.dynamic or tensor.relocation):
            regions = [each.region for each in operation.footprint if tensor.size is None]
            end = max((region.hull[1] for region in regions if region.tensor == tensor), default=0)
            yield UsedTensor(
                entry, tensor.name, tensor.space, tensor.base, tensor.size, end - tensor.base
            )
