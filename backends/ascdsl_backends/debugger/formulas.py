"""Evaluates a formula in numpy, and finds the bits of its inputs that given results need.

The second is a compiler's "demanded bits", for the data of one run: `where` needs its condition
and the side that was chosen, and `take` needs its offset and the element that was there.
Values and demands are both unsigned integers, with a row for each run and a column for each lane.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.instructions.definition.vectors import BIT, Vector, is_signed
from ascdsl_isa.machine.dtypes import DType

_ON_BITS = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "lt", "le", "eq")},
    **{name: getattr(np, name) for name in ("sqrt", "floor", "ceil", "trunc", "rint")},
    "shl": np.left_shift,
    "shr": np.right_shift,
}


def held(dtype: DType) -> np.dtype[Any]:
    """A lane of fewer than 8 bits has a byte to itself."""
    return np.dtype(f"u{dtype.sizeof()}")


def regrouped(lanes: NDArray, source: DType, dtype: DType) -> NDArray:
    """The same bits as lanes of another type."""
    if source is BIT:
        lanes = np.packbits(lanes != 0, axis=1, bitorder="little")
    lanes = np.ascontiguousarray(lanes)
    if dtype is BIT:
        return np.unpackbits(lanes.view(np.uint8), axis=1, bitorder="little")
    return lanes.view(held(dtype))


def in_order(results: Iterable[Vector]) -> list[Vector]:
    """Every node, after its arguments."""
    done: dict[Vector, None] = {}
    pending = [(each, False) for each in results]
    while pending:
        node, ready = pending.pop()
        if ready:
            done[node] = None
        elif node not in done:
            pending += [(node, True), *((each, False) for each in node.args)]
    return list(done)


class Evaluation:
    """The values of all nodes. The value of a table is an address in `memory`."""

    def __init__(
        self, nodes: list[Vector], inputs: Mapping[Vector, NDArray], memory: NDArray, runs: int
    ) -> None:
        self._nodes, self._runs = nodes, runs
        self.values = dict(inputs)
        with np.errstate(all="ignore"):
            for node in nodes:
                if node not in inputs:
                    self.values[node] = self._compute(node, memory)

    def places(self, table: Vector, offsets: Vector, size: int) -> NDArray:
        """The addresses of each lane's bytes in a table."""
        starts = self.values[table] + self.values[offsets].view(np.int64)
        return np.asarray(starts[..., None] + np.arange(size))

    def _compute(self, node: Vector, memory: NDArray) -> NDArray:
        args = [self.values[each] for each in node.args]
        match node.op:
            case "constant":
                return np.array([node.detail], held(node.dtype)).repeat(self._runs, axis=0)
            case "shuffle":
                return np.asarray(args[0][:, node.detail])
            case "join":
                return np.concatenate(args, axis=1)
            case "view":
                return regrouped(args[0], node.args[0].dtype, node.dtype)
            case "where":
                return np.where(args[0], args[1], args[2])
            case "spill":  # its runs lie back to back, in a memory of its own
                return np.arange(self._runs)[:, None] * int(args[0][0].nbytes)
            case "take":
                table, offsets = node.args
                if table.op == "spill":
                    memory = np.ascontiguousarray(self.values[table.args[0]]).view(np.uint8)
                taken = memory.take(self.places(table, offsets, node.dtype.sizeof()), mode="clip")
                return np.asarray(taken).reshape(self._runs, -1).view(held(node.dtype))
            case op if op in _ON_BITS:
                return np.asarray(_ON_BITS[op](*args))
        numbers = [_numbers(arg, each.dtype) for arg, each in zip(args, node.args, strict=True)]
        result = _arithmetic(node, numbers).astype(_numbers(args[0][:0, :0], node.dtype).dtype)
        return result.view(held(node.dtype))

    def needs(
        self, demands: dict[Vector, NDArray], fixed: set[Vector]
    ) -> Iterator[tuple[Vector, NDArray, NDArray]]:
        """Adds to `demands` those of the inputs. No data can change the `fixed` nodes.

        Yields each `take` from memory, with its addresses and the demand for each byte.
        """
        for node in reversed(self._nodes):
            demand = demands.get(node)
            if demand is None or node in fixed or not node.args or not demand.any():
                continue
            if node.op == "take":
                table, offsets = node.args
                places = self.places(table, offsets, node.dtype.sizeof())
                wanted = np.ascontiguousarray(demand).view(np.uint8).reshape(places.shape)
                add_demand(demands, offsets, whole(demand, offsets.dtype))
                if table.op != "spill":
                    yield node, places, wanted
                    continue
                spilled = np.zeros(self.values[table.args[0]].shape, held(table.dtype))
                flat = spilled.reshape(-1).view(np.uint8)
                np.bitwise_or.at(flat, places.clip(0, len(flat) - 1), wanted)
                add_demand(demands, table.args[0], spilled)
            else:
                for arg, part in zip(node.args, self._of_args(node, demand, fixed), strict=True):
                    add_demand(demands, arg, part)

    def _of_args(self, node: Vector, demand: NDArray, fixed: set[Vector]) -> list[NDArray]:
        first, last = node.args[0], node.args[-1]
        match node.op:
            case "shuffle":
                gathered = np.zeros((self._runs, first.lanes), demand.dtype)
                runs, lanes = np.nonzero(demand)
                np.bitwise_or.at(gathered, (runs, node.detail[lanes]), demand[runs, lanes])
                return [gathered]
            case "join":
                return np.split(demand, np.cumsum([each.lanes for each in node.args[:-1]]), axis=1)
            case "view":
                return [regrouped(demand, node.dtype, first.dtype)]
            case "where":
                chosen = self.values[first] != 0
                return [whole(demand, BIT), demand * chosen, demand * ~chosen]
            case op if op in _ON_BITS:
                return [self._let_through(op, demand, other, fixed) for other in (last, first)]
            case "shl" if last in fixed:
                return [demand >> self.values[last], demand]
            case "shr" if last in fixed:
                return [
                    demand << self.values[last] | _sign(demand, self.values[last], first),
                    demand,
                ]
            case "convert" if not (
                node.dtype.floating or first.dtype.floating or first.dtype is BIT
            ):
                kept = demand.astype(held(first.dtype))
                extension = max(node.dtype.bits - first.dtype.bits, 0)
                return [kept | _sign(demand, extension, first)]
        return [whole(demand, each.dtype) for each in node.args]

    def _let_through(self, op: str, demand: NDArray, other: Vector, fixed: set[Vector]) -> NDArray:
        if op == "xor" or other not in fixed:
            return demand
        return np.asarray(demand & (self.values[other] if op == "and" else ~self.values[other]))


def add_demand(demands: dict[Vector, NDArray], node: Vector, demand: NDArray) -> None:
    demands[node] = demands[node] | demand if node in demands else demand


def whole(demand: NDArray, dtype: DType) -> NDArray:
    """All bits of each lane of which any is demanded."""
    return np.asarray((demand != 0) * held(dtype).type((1 << dtype.bits) - 1))


def _sign(demand: NDArray, copies: NDArray | int, source: Vector) -> NDArray:
    """The sign bit of a signed source, where one of its copies at the top is demanded."""
    kind = held(source.dtype).type
    needed = (demand << copies >> copies != demand) & is_signed(source.dtype)
    return np.asarray(needed * kind(1 << source.dtype.bits - 1))


def _numbers(lanes: NDArray, dtype: DType) -> NDArray:
    kind = np.dtype(np.bool_) if dtype is BIT else dtype.numpy
    return lanes.view(kind) if lanes.size else np.zeros(0, kind)


def _arithmetic(node: Vector, numbers: list[NDArray]) -> NDArray:
    match node.op:
        case "convert":
            return numbers[0] & 1 if node.dtype is BIT else numbers[0]
        case "ufunc":
            return np.asarray(node.detail(numbers[0]))
        case "div" if node.dtype.floating:
            return np.asarray(numbers[0] / numbers[1])
        case "div":
            return np.asarray((numbers[0] - np.fmod(*numbers)) // numbers[1])
    return np.asarray(_ON_NUMBERS[node.op](*numbers))
