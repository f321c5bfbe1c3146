"""Runs the passes of a Compute step on a copy of their memory, and then follows bits back."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from ascdsl_backends.debugger.bits import Bits, run_starts
from ascdsl_backends.debugger.formulas import Evaluation, add_demand, in_order, regrouped, whole
from ascdsl_backends.debugger.player import Player
from ascdsl_backends.debugger.timeline import Event
from ascdsl_backends.interpreter.formulas.calls import word_type
from ascdsl_isa.instructions.definition.passes import Formula, Number, Table, Value
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.instructions.definition.vectors import BIT, Vector
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType, int64, uint8
from ascdsl_isa.machine.granules import round_up

_TEMPORARY, _LISTED = "temporary", "listed"
_WORD = 8
_SPARE = 1024
"""A pass may read a little past the end of a run."""

_Need = tuple[Vector, NDArray, NDArray]
"""A node, the places of its bytes, and the demand for each."""


class Workspace:
    """Copies of the buffers that one event uses, its values, and temporaries, in one array."""

    def __init__(self, player: Player, event: Event) -> None:
        self.player, self.event = player, event
        self.data = np.zeros(0, np.uint8)
        self._buffers: dict[int, tuple[int, int]] = {}
        """By the address of a buffer, its place here and its size."""
        self._values = self.hold(np.ascontiguousarray(event.row.values))
        self.demand = self.open = self.data
        """While going back: the bits that are needed, and the asked bits not yet seen written."""

    def hold(self, contents: NDArray) -> int:
        place, raw = len(self.data), contents.reshape(-1).view(np.uint8)
        self.data = np.concatenate([self.data, raw, np.zeros(-len(raw) % 64, np.uint8)])
        return place

    def origin(self, space: Space, sub_block: int = 0) -> int:
        """The place of byte 0 of an on-chip buffer."""
        timeline = self.player.timeline
        address = timeline.origin(self.event.row.core, space, sub_block)
        if address not in self._buffers:
            size = timeline.launch.target.sizes[space]
            copy = self.player.bytes_from(address)[: size + _SPARE]
            self._buffers[address] = self.hold(copy), size
        return self._buffers[address][0]

    def value(self, position: int) -> int:
        return self._values + _WORD * position

    def ask(self, wanted: Bits) -> None:
        self.demand, self.open = np.zeros((2, len(self.data)), np.uint8)
        for address, (place, size) in self._buffers.items():
            inside = wanted.within(address, address + size)
            self.open[inside.addresses - address + place] = inside.masks

    def as_bits(self, masks: NDArray) -> Bits:
        """From a mask for each byte here, those of the chip's buffers."""
        parts = []
        for address, (place, size) in sorted(self._buffers.items()):
            offsets = np.flatnonzero(masks[place : place + size] != 0)
            parts.append((offsets + address, masks[place + offsets]))
        return Bits(*map(np.concatenate, zip(*parts, strict=True)))

    def needed_values(self) -> list[int]:
        words = self.demand[self._values :][: self.event.row.values.nbytes].view(np.int64)
        positions: list[int] = np.flatnonzero(words).tolist()
        return positions

    def wanted(self, places: NDArray) -> NDArray:
        return np.asarray(
            self.demand.take(places, mode="clip") | self.open.take(places, mode="clip")
        )

    def overwrite(self, places: NDArray) -> NDArray:
        """Going back over a write: returns what was demanded of it."""
        demand = self.wanted(places)
        self.demand[places] = self.open[places] = 0
        return demand

    def need(self, places: NDArray, demand: NDArray) -> None:
        some = demand != 0
        np.bitwise_or.at(self.demand, places[some].clip(0, len(self.demand) - 1), demand[some])


class Graph:
    """A formula's results for given inputs. `outputs` has the size in bytes of each output."""

    def __init__(
        self, results: Vector | Sequence[Vector], outputs: Sequence[int], fixed: set[Vector]
    ) -> None:
        listed = [results] if isinstance(results, Vector) else list(results)
        self.stores: list[tuple[Vector | None, Vector]] = []
        """For each output, the lanes that are stored, and its bytes."""
        for result, size in zip(listed, outputs, strict=False):
            on, values = result.args if result.op == "only" else (None, result)
            if values.lanes == 1:
                values = values.repeat(8 * size // values.dtype.bits)
            by_byte = None if on is None else on.repeat(values.dtype.sizeof())
            self.stores.append((by_byte, values.view(uint8)))
        self.puts = [each for each in listed[len(outputs) :] if each.op == "put"]
        roots = [each for store in self.stores for each in store if each is not None]
        self.nodes = in_order([*roots, *(each for put in self.puts for each in put.args)])
        self.fixed = set(fixed)
        for node in self.nodes:
            computed = node.op not in ("input", "table", "take")
            if computed and self.fixed.issuperset(node.args):
                self.fixed.add(node)


class Pass:
    """A graph that has been run. Operands are the places of their bytes, with a row per run."""

    def __init__(
        self,
        workspace: Workspace,
        graph: Graph,
        outputs: Sequence[NDArray],
        inputs: dict[Vector, NDArray],
    ) -> None:
        self._workspace, self._graph, self.outputs, self.inputs = workspace, graph, outputs, inputs
        data, runs = workspace.data, len([*outputs, *inputs.values()][0])
        given = {
            node: places
            if node.op == "table"
            else regrouped(data.take(places, mode="clip"), uint8, node.dtype)
            for node, places in inputs.items()
        }
        self.evaluation = Evaluation(graph.nodes, given, data, runs)
        for places, on, values in self.writes():
            stored = np.ascontiguousarray(self.evaluation.values[values]).view(np.uint8)
            data[places[on]] = stored[:, : on.shape[1]][on]

    def writes(self) -> Iterator[tuple[NDArray, NDArray, Vector]]:
        """Each effect and output in order: places, whether each is stored, and what."""
        values, size = self.evaluation.values, len(self._workspace.data)
        for put in self._graph.puts:
            on, stored, offsets, table = put.args
            places = self.evaluation.places(table, offsets, stored.dtype.sizeof())
            enabled = (values[on] != 0)[..., None] & (places >= 0) & (places < size)
            yield places.reshape(len(places), -1), enabled.reshape(len(places), -1), stored
        for (mask, stored), places in zip(self._graph.stores, self.outputs, strict=True):
            every = np.ones(places.shape, np.bool_)
            yield places, every if mask is None else values[mask] != 0, stored

    def go_back(self) -> None:
        """Moves the workspace's demand from its outputs to its inputs."""
        demands, taken = self.demands()
        for _, places, demand in (*taken, *self.needs(demands)):
            self._workspace.need(places, demand)

    def demands(self, masks_decide: bool = True) -> tuple[dict[Vector, NDArray], list[_Need]]:
        """Takes the demand off its outputs. Returns that of each node, and what tables owe.

        With `masks_decide`, a byte that stays needs the lane of the mask that has let it stay.
        """
        demands: dict[Vector, NDArray] = {}
        workspace, graph = self._workspace, self._graph
        controls = [*(put.args[::2] for put in graph.puts), *((on,) for on, _ in graph.stores)]
        for (places, on, stored), deciding in list(zip(self.writes(), controls, strict=True))[::-1]:
            values = self.evaluation.values[stored]
            demand = np.zeros((len(values), values[0].nbytes), np.uint8)
            if masks_decide and len(deciding) == 1 and deciding[0] is not None:
                add_demand(demands, deciding[0], whole(workspace.wanted(places) * ~on, BIT))
            demand[:, : on.shape[1]][on] = _of_latest(places[on], workspace.overwrite(places[on]))
            if demand.any():
                add_demand(demands, stored, lanes := demand.view(values.dtype))
                for each in deciding:
                    if each is not None:
                        add_demand(demands, each, whole(lanes, each.dtype))
        return demands, list(self.evaluation.needs(demands, graph.fixed)) if demands else []

    def needs(self, demands: dict[Vector, NDArray]) -> Iterator[_Need]:
        for node, places in self.inputs.items():
            if node in demands and node not in self._graph.fixed and node.op != "table":
                yield node, places, regrouped(demands[node], node.dtype, uint8)


def _of_latest(places: NDArray, demand: NDArray) -> NDArray:
    """Of several writes to one byte, only the last is needed."""
    wanted = np.flatnonzero(demand)[::-1]
    kept = wanted[np.unique(places[wanted], return_index=True)[1]]
    latest = np.zeros_like(demand)
    latest[kept] = demand[kept]
    return latest


class _Operand(NamedTuple):
    starts: NDArray
    """The place of each run."""
    size: int
    """The bytes of a run, or those that a table may reach."""


@attrs.frozen
class PassRunner:
    """Runs each pass as a definition states it."""

    workspace: Workspace
    done: list[Pass] = attrs.Factory(list)

    def temporary(self, dtype: DType, count: int) -> Tensor:
        place = self.workspace.hold(np.zeros(dtype.bytes(count), np.uint8))
        return Tensor(_TEMPORARY, _TEMPORARY, Space.UB, dtype, place)

    def listed(self, elements: NDArray, dtype: DType) -> Tensor:
        contents = np.ascontiguousarray(elements, None if dtype.bits < 8 else dtype.numpy)
        return Tensor(_LISTED, _LISTED, Space.UB, dtype, self.workspace.hold(contents))

    def lanewise(self, formula: Formula, outputs: Sequence[Region], *inputs: object) -> None:
        self._run(formula, outputs, inputs, lanewise=True)

    def runwise(self, formula: Formula, outputs: Sequence[Region], *inputs: object) -> None:
        self._run(formula, outputs, inputs, lanewise=False)

    def _run(
        self, formula: Formula, outputs: Sequence[Region], inputs: Sequence[object], lanewise: bool
    ) -> None:
        regions = [each for each in (*outputs, *inputs) if isinstance(each, Region)]
        counts = [count for count, _ in max((each.axes for each in regions), key=len, default=())]
        runs, lanes = math.prod(counts), _lanes(regions[0]) if regions else 1
        if not runs * lanes:
            return

        def placed(region: Region, size: int) -> _Operand:
            starts = run_starts(region, self._place(region))
            return _Operand(np.resize(starts, runs), size)

        def sized(region: Region) -> int:
            streams = lanewise and (_lanes(region) > 1 or lanes == 1)
            return region.dtype.bytes(round_up(lanes, 8)) if streams else region.run

        sources: dict[Vector, _Operand] = {}
        fixed: set[Vector] = set()
        arguments = []
        for given in inputs:
            argument = given
            if isinstance(given, Table):
                argument = Vector("table", given.region.dtype, 1)
                sources[argument] = placed(given.region, given.region.run)
            elif isinstance(given, Region):
                held = uint8 if given.dtype.bits < 8 else given.dtype
                node = Vector("input", held, sized(given) // held.sizeof())
                sources[node], argument = placed(given, sized(given)), node.view(given.dtype)
                fixed.update([node] if given.tensor and given.tensor.operand == _LISTED else ())
            elif isinstance(given, Value | Number):
                argument, place = self._scalar(given)
                sources[argument] = _Operand(np.full(runs, place), _WORD)
                fixed.update([argument] if isinstance(given, Number) else ())
            arguments.append(argument)
        with np.errstate(all="ignore"):
            graph = Graph(formula(*arguments), [sized(each) for each in outputs], fixed)
        written = [
            placed(each, each.dtype.bytes(lanes) if lanewise else each.run) for each in outputs
        ]
        if graph.nodes:
            self._run_in_groups(graph, written, sources, [runs, *counts[1:], 1])

    def _run_in_groups(
        self,
        graph: Graph,
        outputs: list[_Operand],
        inputs: dict[Vector, _Operand],
        sizes: list[int],
    ) -> None:
        """Runs are evaluated together, as far as none reads what an earlier one has written."""
        written = [_bytes(each) for each in outputs]
        read = {
            node: each.starts[:, None] if node.op == "table" else _bytes(each)
            for node, each in inputs.items()
        }
        size = next(each for each in sizes if _independent(outputs, inputs.values(), each))
        for first in range(0, sizes[0], size):
            part = slice(first, first + size)
            given = {node: places[part] for node, places in read.items()}
            self.done.append(Pass(self.workspace, graph, [each[part] for each in written], given))

    def _scalar(self, given: Value | Number) -> tuple[Vector, int]:
        workspace = self.workspace
        if isinstance(given, Number):
            return Vector("input", int64, 1), workspace.hold(np.array(given.number, np.int64))
        kind = workspace.event.entry.origin.values[given.position].type
        return Vector("input", word_type(kind), 1), workspace.value(given.position)

    def _place(self, region: Region) -> int:
        if region.tensor and region.tensor.operand in (_TEMPORARY, _LISTED):
            return region.start
        shift = int(self.workspace.event.row.shifts.address[region.relocation])
        return self.workspace.origin(region.space, region.sub_block) + shift + region.start


def _lanes(region: Region) -> int:
    return region.run * 8 // region.dtype.bits


def _bytes(operand: _Operand) -> NDArray:
    return np.asarray(operand.starts[:, None] + np.arange(operand.size))


def _independent(outputs: list[_Operand], inputs: Iterable[_Operand], size: int) -> bool:
    """Whether, in each group of `size` runs, no run reads the output of an earlier one."""
    for output, source in itertools.product(outputs, inputs if size > 1 else ()):
        low, high = output.starts.min(), output.starts.max() + output.size
        if source.starts.min() < high and low < source.starts.max() + source.size:
            group = np.arange(len(output.starts))[:, None] // size << 32
            run = np.arange(len(output.starts))[:, None]
            written, first = np.unique(_bytes(output) + group, return_index=True)
            read = _bytes(source) + group
            at = np.searchsorted(written, read).clip(max=len(written) - 1)
            if ((written[at] == read) & (first[at] // output.size < run)).any():
                return False
    return True
