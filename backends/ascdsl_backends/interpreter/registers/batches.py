"""Runs a traced call. The issues of one form on one level are independent, so they run as one."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from ascdsl_backends.interpreter.registers.trace import IssueTemplate, Late, TracedIssue
from ascdsl_isa.diagnostics import Fault, KernelError
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.definition.steps import Compute, NDArray
from ascdsl_isa.instructions.register.base import REGISTER_BYTES
from ascdsl_isa.instructions.register.indexed import Gather, Indexed, Scatter
from ascdsl_isa.instructions.register.transfers import Load, Store, Transfer
from ascdsl_isa.instructions.vector.formulas import as_element
from ascdsl_isa.instructions.vector.gathers import reach
from ascdsl_isa.instructions.vector.lanes import Lanes, Piece, Walk
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.target import Target

_ZEROS = np.zeros((1, REGISTER_BYTES), np.uint8)

Results = list[Sequence[NDArray]]
"""The outputs of each batch that has run."""


@attrs.frozen
class _Feed:
    """Where one input of a batch comes from: (batch, output, its rows, our rows)."""

    size: int
    parts: tuple[tuple[int, int, Any, Any], ...]
    whole: bool

    def read(self, results: Results) -> NDArray:
        if not self.parts:
            return _ZEROS
        gathered = _ZEROS if self.whole else np.zeros((self.size, REGISTER_BYTES), np.uint8)
        for batch, output, theirs, ours in self.parts:
            held = results[batch][output]
            rows = held if len(held) == 1 else held[theirs]
            if self.whole:
                return rows
            gathered[ours] = rows
        return gathered


def _index(rows: Sequence[int]) -> slice | NDArray:
    """A slice if one will do, since it copies nothing. One row stands for any number."""
    step = rows[1] - rows[0] if len(rows) > 1 else 0
    if step < 0 or any(b - a != step for a, b in itertools.pairwise(rows)):
        return np.array(rows)
    return slice(rows[0], rows[-1] + 1, step or 1)


def _feed(
    nodes: Sequence[TracedIssue], slot: int, places: dict[TracedIssue, tuple[int, int]]
) -> _Feed:
    rows: dict[tuple[int, int], list[tuple[int, int]]] = {}
    for ours, node in enumerate(nodes):
        if (value := node.sources[slot]) and value.node:
            batch, theirs = places[value.node]
            rows.setdefault((batch, value.output), []).append((theirs, ours))
    parts = tuple(
        (batch, output, _index([row for row, _ in pairs]), _index([row for _, row in pairs]))
        for (batch, output), pairs in rows.items()
    )
    return _Feed(len(nodes), parts, any(len(pairs) == len(nodes) for pairs in rows.values()))


def _boxes(addresses: Sequence[int]) -> Iterator[tuple[int, tuple[tuple[int, int, int], ...]]]:
    """Splits the rows into runs whose addresses form a lattice, as nested loops give.

    Yields each run's first row, and its axes as (count, rows apart, bytes apart).
    """
    boxes: list[tuple[int, tuple[tuple[int, int, int], ...]]]
    boxes = [(row, ()) for row in range(len(addresses))]
    for _ in range(2):
        folded, start = [], 0
        while start < len(boxes):
            (first, axes), end = boxes[start], start + 1
            steps: set[tuple[int, int]] = set()
            while end < len(boxes) and boxes[end][1] == axes:
                row, before = boxes[end][0], boxes[end - 1][0]
                step = row - before, addresses[row] - addresses[before]
                if step[1] < 0 or (steps and step not in steps):
                    break
                steps.add(step)
                end += 1
            folded.append((first, ((end - start, *steps.pop()), *axes) if steps else axes))
            start = end
        boxes = folded
    yield from boxes


def _transfers(nodes: Sequence[TracedIssue], access: Transfer) -> Iterator[tuple[Piece, Region]]:
    """Pairs of a part of the batch's rows and the bytes of UB that it is copied from or to."""
    origin = attrs.evolve(access.tensor, dtype=dtypes.uint8, address=0)
    walk = Walk(origin, access.span, access.block_pitch, access.span)
    pieces = list(Lanes(access.span, 1, nodes[0].bytes_in_ub).pieces_in_turn([walk]))
    for first, axes in _boxes([node.address for node in nodes]):
        in_rows = tuple((count, rows * access.span) for count, rows, _ in axes)
        in_ub = tuple((count, pitch) for count, _, pitch in axes)
        for piece in pieces:
            region = piece.region(walk)
            yield (
                Piece(first * access.span + piece.first, piece.run, in_rows + piece.axes),
                attrs.evolve(
                    region, start=nodes[first].address + region.start, axes=in_ub + region.axes
                ),
            )


@attrs.frozen
class _Batch:
    form: IssueTemplate
    size: int
    feeds: tuple[_Feed, ...]
    scalars: tuple[Any, ...]
    """Nothing, an element, a column of them, or a Late."""
    parts: tuple[Piece, ...]
    views: slice
    """Its regions among those that are written, or among those that are read."""

    def run(
        self, results: Results, views: Sequence[NDArray], late: Sequence[float] | None
    ) -> Sequence[NDArray]:
        """Without `late`, it computes taints rather than values."""
        form, instruction = self.form, self.form.instruction
        inputs = [feed.read(results) for feed in self.feeds]
        mask = None if form.gate.exact else inputs.pop()
        if isinstance(instruction, Load):
            inputs = [self._load(views, instruction.span)]
        on = None if mask is None or late is None else instruction.enabled(mask)
        if late is None:
            outputs = self._taint(inputs, mask, views)
        else:
            inputs += [
                as_element(late[each.position], instruction.dtype) if type(each) is Late else each
                for each in self.scalars
            ]
            tables = views if isinstance(instruction, Indexed) else ()
            outputs = instruction.compute(form.on if on is None else on, *inputs, *tables)
        if isinstance(instruction, Store):
            self._store(views, outputs[0], on)
        return outputs

    def _taint(
        self, inputs: Sequence[NDArray], mask: NDArray | None, views: Sequence[NDArray]
    ) -> Sequence[NDArray]:
        outputs = self.form.taint(inputs, mask)
        if isinstance(self.form.instruction, Scatter):
            views[0].view(np.uint8)[...] = outputs[0].any()
        elif isinstance(self.form.instruction, Gather) and views[0].view(np.uint8).all():
            return [np.ones_like(outputs[0])]
        return outputs

    def _load(self, views: Sequence[NDArray], span: int) -> NDArray:
        rows = np.zeros((self.size, span), np.uint8)
        for part, view in zip(self.parts, views, strict=True):
            part.within(rows)[...] = view
        return rows

    def _store(self, views: Sequence[NDArray], rows: NDArray, on: NDArray | None) -> None:
        def in_full(array: NDArray) -> NDArray:
            if len(array) != self.size:
                array = array.repeat(self.size, axis=0)
            return np.ascontiguousarray(array)

        rows, where = in_full(rows), None if on is None else in_full(on)
        for part, view in zip(self.parts, views, strict=True):
            np.copyto(view, part.within(rows), where=True if where is None else part.within(where))


def _scalars(nodes: Sequence[TracedIssue]) -> tuple[Any, ...]:
    given, dtype = [node.scalar for node in nodes], nodes[0].instruction.dtype
    if given[0] is None or type(given[0]) is Late:
        return tuple(filter(None, given[:1]))
    if len(set(map(repr, given))) == 1:
        return (as_element(given[0], dtype),)
    return (np.array([as_element(each, dtype) for each in given], dtype.numpy)[:, None],)


class BatchSchedule:
    def __init__(self, nodes: Sequence[TracedIssue], target: Target) -> None:
        self._target = target
        self._writes: list[Region] = []
        self._reads: list[Region] = []
        self._batches: list[_Batch] = []
        groups: dict[object, list[TracedIssue]] = {}
        for node in sorted((node for node in nodes if node.live), key=lambda node: node.level):
            groups.setdefault((node.level, node.form, node.bytes_in_ub), []).append(node)
        places: dict[TracedIssue, tuple[int, int]] = {}
        for number, group in enumerate(groups.values()):
            try:
                self._batches.append(self._batch(group, places))
            except Fault as fault:
                raise KernelError([fault.at(group[0].form.site)]) from None
            places.update({node: (number, row) for row, node in enumerate(group)})

    def _batch(
        self, nodes: Sequence[TracedIssue], places: dict[TracedIssue, tuple[int, int]]
    ) -> _Batch:
        form, instruction = nodes[0].form, nodes[0].instruction
        listed = self._writes if form.written else self._reads
        first, parts = len(listed), []
        if isinstance(instruction, Transfer):
            for part, region in _transfers(nodes, instruction):
                parts.append(part)
                listed.append(region)
        elif isinstance(instruction, Indexed):
            listed.append(reach(instruction.tensor, self._target))
        feeds = tuple(_feed(nodes, slot, places) for slot in range(len(nodes[0].sources)))
        return _Batch(
            form, len(nodes), feeds, _scalars(nodes), tuple(parts), slice(first, len(listed))
        )

    def step(self) -> Compute:
        return Compute(self._compute, tuple(self._writes), tuple(self._reads), self._defined)

    def _run(
        self, writes: Sequence[NDArray], reads: Sequence[NDArray], late: Sequence[float] | None
    ) -> None:
        results: Results = []
        for batch in self._batches:
            views = (writes if batch.form.written else reads)[batch.views]
            try:
                results.append(batch.run(results, views, late))
            except Fault as fault:
                raise KernelError([fault.at(batch.form.site)]) from None

    def _compute(self, *arguments: Any) -> None:
        written, regions = len(self._writes), len(self._writes) + len(self._reads)
        self._run(arguments[:written], arguments[written:regions], arguments[regions:])

    def _defined(self, *inputs: NDArray) -> Sequence[NDArray]:
        """Runs the function on a UB of taints, so that they pass through its own stores too."""
        taints = np.zeros(max(region.hull[1] for region in self._writes + self._reads), np.uint8)

        def view(region: Region) -> NDArray:
            size = region.dtype.sizeof()
            strides = [pitch for _, pitch in region.axes] + [size]
            return np.ndarray(region.shape, f"u{size}", taints.data, region.start, strides)

        writes, reads = [*map(view, self._writes)], [*map(view, self._reads)]
        for held, defined in zip(reads, inputs, strict=True):
            held[...] = np.where(defined, 0, ~held.dtype.type(0))
        self._run(writes, reads, None)
        return [held == 0 for held in writes]
