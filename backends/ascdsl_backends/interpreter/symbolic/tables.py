"""Tables that templates append to, as well as Python."""

from __future__ import annotations

import array
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ascdsl_backends.interpreter.bytecode.operations import Op
from ascdsl_backends.interpreter.native.tables import Packer, Table, flattened, packer, reserved
from ascdsl_backends.interpreter.symbolic.symbols import (
    TRACE,
    Trace,
    Untraceable,
    pinned,
    value_of,
    varies,
)
from ascdsl_isa.instructions.definition.steps import NDArray

_Item = TypeVar("_Item")
_ADDRESS, _COUNT, _CAPACITY = range(3)
_ADDITIONS, _MOST_BYTES_AHEAD = 4000, 16 << 20


class Prefix(NamedTuple):
    """The items that a compiled loop has left at the start of an array."""

    array: NDArray
    length: int


class SharedTable(Table[_Item]):
    """Its place, count and capacity lie in a header, where compiled code finds them.

    A Trace repeats a plain run, which has just appended its items. Those are the *model*. A
    template copies them, and then stores the fields that were Symbols.
    """

    def __init__(self, kind: Any, capacity: int = 64) -> None:
        self._header = array.array("q", [0, 0, 0])
        self._appends: Appends | None = None
        super().__init__(kind, capacity)
        self._publish()

    @property
    def count(self) -> int:
        return self._appends.end if self._appends and TRACE.get() else self._header[_COUNT]

    @count.setter
    def count(self, count: int) -> None:
        self._header[_COUNT] = count

    @property
    def count_address(self) -> int:
        return self._header.buffer_info()[0] + 8 * _COUNT

    def reserve(self, count: int) -> int:
        header = self._header
        first = header[_COUNT]
        header[_COUNT] = end = first + count
        if end > header[_CAPACITY]:
            self._grow(2 * end)
        return first

    def expect_more(self, model: int) -> None:
        """Templates cannot lengthen it. This allows for many additions like the latest one."""
        count = self._header[_COUNT]
        ahead = min((count - model) * _ADDITIONS, _MOST_BYTES_AHEAD // self.array.itemsize)
        if count + ahead // 2 > len(self.array):
            self._grow(2 * count + ahead)

    def make_room(self) -> bool:
        """Lengthens it if it is more than half full."""
        if full := 2 * self._header[_COUNT] > len(self.array):
            self._grow(4 * len(self.array))
        return full

    def append(self, **fields: Any) -> int:
        if not self._appends:
            return super().append(**fields)
        layout = packer(self._kind, tuple(fields))
        return self._appends.add(layout, layout.numbers(fields))

    def extend(self, items: Any) -> int:
        if isinstance(items, Prefix):
            taken = items.array[: value_of(items.length)]
            return self._appends.copy(items, taken) if self._appends else super().extend(taken)
        if not self._appends:
            return super().extend(items)
        if not len(items):
            return self.count
        return self._appends.add(packer(self._kind, len(items)), flattened(items), len(items))

    def begin(self, trace: Trace, model: int) -> None:
        """Appends are now recorded. They should equal the items from `model` on."""
        self._appends = Appends(trace, self.array, self._header, model)

    def end(self) -> Appends:
        appends, self._appends = self._appends, None
        assert appends
        return appends

    def _grow(self, length: int) -> None:
        self.array = reserved(self.array, length, self._header[_COUNT])
        self._publish()

    def _publish(self) -> None:
        self._header[_ADDRESS], self._header[_CAPACITY] = self.array.ctypes.data, len(self.array)


class Appends:
    """What a Trace appends to one table. A *run* is a stretch of items with a constant length."""

    def __init__(self, trace: Trace, items: NDArray, header: array.array[int], model: int) -> None:
        self._trace, self._items, self._header = trace, items, header
        self._run_start, self._run_length = self._load(_COUNT, model), 0
        self._fields: list[tuple[Any, int, int]] = []
        """The Symbols in the present run, each with its size and its offset."""
        self.effects: list[int] = []

    @property
    def end(self) -> int:
        return self._run_start + self._run_length

    def add(self, layout: Packer, numbers: list[Any], count: int = 1) -> int:
        first, start = self.end, self._run_length * self._items.itemsize
        self._check(value_of(first), count, layout.struct.pack(*map(value_of, numbers)))
        for number, (dtype, offset) in zip(numbers, layout.scalars, strict=True):
            if varies(number) and (word := _stored(number, dtype)) is not None:
                self._fields.append((word, dtype.itemsize, start + offset))
        self._run_length += count
        return first

    def copy(self, items: Prefix, taken: NDArray) -> int:
        self._end_run()
        first, size = self.end, items.length * taken.itemsize
        self._check(value_of(first), len(taken), taken.tobytes())
        self._effect(Op.COPY, self._address(first), items.array.ctypes.data, size)
        self._run_start = first + items.length
        return first

    def finish(self) -> int | None:
        """The expression that fails without room, or None if nothing was appended."""
        self._end_run()
        if not self.effects:
            return None
        if value_of(self.end) != self._header[_COUNT]:
            raise Untraceable
        self._effect(Op.STORE, self._header.buffer_info()[0], self.end, 8, 8 * _COUNT)
        return self._trace.expression(Op.RESERVE, self.end, self._load(_CAPACITY, 0))

    def _end_run(self) -> None:
        if self._run_length:
            place = self._address(self._run_start)
            # The table's own items will not do, since launches keep counters in them.
            held = self._items[value_of(self._run_start) :][: self._run_length].tobytes()
            model = self._trace.kept.setdefault(held, np.frombuffer(held, np.uint8))
            self._effect(Op.COPY, place, model.ctypes.data, len(held))
            for field in self._fields:
                self._effect(Op.STORE, place, *field)
            self._run_start, self._run_length, self._fields = self.end, 0, []

    def _check(self, first: int, count: int, packed: bytes) -> None:
        if packed != self._items[first : first + count].tobytes():
            raise Untraceable

    def _address(self, index: int) -> Any:
        return self._load(_ADDRESS, self._header[_ADDRESS]) + index * self._items.itemsize

    def _load(self, word: int, value: int) -> int:
        load = self._trace.expression(Op.LOAD, self._header.buffer_info()[0] + 8 * word)
        loaded: int = self._trace.symbol(load, value)
        return loaded

    def _effect(self, op: Op, *operands: int) -> None:
        self.effects.append(self._trace.expression(op, *operands))


def _stored(number: Any, dtype: np.dtype[Any]) -> Any:
    """The word to store in a field, or None if the guards ensure that the model's is right."""
    if dtype.char == "d":
        return number * 1.0
    if dtype.kind == "i" and (dtype.itemsize == 8 or number >> 8 * dtype.itemsize - 1 == 0):
        return number
    if dtype.kind == "b":
        bool(number)
    else:
        pinned(number)
    return None
