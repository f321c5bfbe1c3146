"""Arrays of records, which Python and compiled code both read by field name.

A record is declared once, as a class. mypy checks its fields, and its numpy dtype is derived.
"""

from __future__ import annotations

import functools
import math
import mmap
import operator
import struct
import typing
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, Generic, SupportsIndex, TypeAlias, TypeVar

import numpy as np

i8: TypeAlias = Annotated[int, np.int8]
i16: TypeAlias = Annotated[int, np.int16]
i32: TypeAlias = Annotated[int, np.int32]
i64: TypeAlias = Annotated[int, np.int64]
u8: TypeAlias = Annotated[int, np.uint8]
f64: TypeAlias = Annotated[float, np.float64]

_Item = TypeVar("_Item")
_Inner = TypeVar("_Inner")

if TYPE_CHECKING:
    _Index: TypeAlias = int | np.integer[Any]
    _Plain: TypeAlias = np.ndarray[Any, Any]
    _RecordBase = object

    class Array(np.ndarray[Any, Any], Generic[_Item]):
        """A numpy array of `_Item`. One with two axes is an `Array[Array[_Item]]`."""

        @typing.overload  # type: ignore[override]
        def __getitem__(self, key: _Index) -> _Item: ...
        @typing.overload
        def __getitem__(self, key: slice | list[int] | list[str] | _Plain) -> Array[_Item]: ...
        @typing.overload
        def __getitem__(self: Array[Array[_Inner]], key: tuple[_Index, _Index]) -> _Inner: ...
        @typing.overload
        def __getitem__(
            self: Array[Array[Array[_Inner]]], key: tuple[_Index, _Index, _Index]
        ) -> _Inner: ...
        @typing.overload
        def __getitem__(
            self: Array[Array[Array[Array[_Inner]]]], key: tuple[_Index, _Index, _Index, _Index]
        ) -> _Inner: ...
        @typing.overload
        def __getitem__(self, key: str | tuple[object, ...]) -> Any: ...
        def __getitem__(self, key: object) -> Any: ...
        def __iter__(self) -> Iterator[_Item]: ...  # type: ignore[override]

else:
    _RecordBase = np.void

    class Array(Generic[_Item]):
        """Only an annotation: the arrays are plain numpy arrays."""


_LAYOUTS: dict[type, np.dtype[Any]] = {}
_HUGE_PAGE, _IN_SMALL_PAGES = 1 << 21, 1 << 18
_SMALL, _CACHE_LINE = 1 << 12, 128
_WORTH_MAPPING = 1 << 16
_EIGHT_BYTES = str.maketrans("lL", "qQ")


class Record(_RecordBase):
    """An item of a structured array. Setting a field changes the array.

    A field is a bool, a sized number such as `i32`, another record, or `Annotated[Array[i32], 4]`.
    """

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        hints = typing.get_type_hints(cls, include_extras=True)
        _LAYOUTS[cls] = np.dtype(
            [(name, _layout(hint)) for name, hint in hints.items()], align=True
        )
        for name, hint in hints.items():
            setattr(cls, name, _field(name, dtype_of(hint)))


def _field(name: str, dtype: np.dtype[Any]) -> property:
    number = {"b": bool, "i": int, "u": int, "f": float}.get(dtype.kind)

    def get(record: Any) -> Any:
        held = record[name]
        return number(held) if number else held.view(dtype.base) if dtype.base.names else held

    def put(record: Any, value: object) -> None:
        record[name] = value

    return property(get, put)


def _layout(kind: Any) -> np.dtype[Any]:
    if typing.get_origin(kind) is not Annotated:
        return _LAYOUTS[kind] if kind in _LAYOUTS else np.dtype(kind)
    item, *details = typing.get_args(kind)
    if typing.get_origin(item) is not Array:
        return _layout(details[0])
    while typing.get_origin(item) is Array:
        (item,) = typing.get_args(item)
    return np.dtype((_layout(item), tuple(details)))


@functools.cache
def dtype_of(kind: Any) -> np.dtype[Any]:
    """The dtype of a record, of a field's annotation, or of a numpy scalar type."""
    return np.dtype((kind, _LAYOUTS[kind]), align=True) if kind in _LAYOUTS else _layout(kind)


_Record = TypeVar("_Record", bound=Record)


@typing.overload
def zeros(kind: type[_Record], length: SupportsIndex, /) -> Array[_Record]: ...
@typing.overload
def zeros(kind: type, /, *shape: SupportsIndex) -> Array[Any]: ...
def zeros(kind: type, /, *shape: SupportsIndex) -> Any:
    return _new(np.zeros, shape, dtype_of(kind))


def empty(kind: type, /, *shape: SupportsIndex) -> Array[Any]:
    return _new(np.empty, shape, dtype_of(kind))


def _new(make: Any, shape: tuple[SupportsIndex, ...], dtype: np.dtype[Any]) -> Array[Any]:
    """All but the start of a large array lies in whole huge pages, which are quicker to fault in.

    numpy asks for such pages, but does not align its arrays to them.
    """
    size = math.prod(map(int, shape)) * dtype.itemsize
    if len(shape) == 1 and 0 < size < _SMALL:
        margin = -(-_CACHE_LINE // dtype.itemsize)  # another thread may write what lies beside it
        return typed(make(int(shape[0]) + 2 * margin, dtype)[margin:-margin])
    if make is np.zeros and _WORTH_MAPPING <= size < _HUGE_PAGE:
        # A fresh page that is read before it is written faults twice, and stops the other threads.
        return typed(np.full(size, 0, np.uint8).view(dtype).reshape(shape))
    if size < _HUGE_PAGE:
        return typed(make(shape, dtype))
    room = make(size + 2 * _HUGE_PAGE, np.uint8)
    start = (-room.ctypes.data - _IN_SMALL_PAGES) % _HUGE_PAGE
    return typed(room[start : start + size].view(dtype).reshape(shape))


def typed(array: np.ndarray[Any, Any]) -> Array[Any]:
    """The same array, for a place that says what it holds."""
    return typing.cast("Array[Any]", array)


def grown(array: Array[_Item], length: int, used: int | None = None) -> Array[_Item]:
    """The array if it has this length, or else a longer copy of what is used, and then zeros."""
    if length <= len(array):
        return array
    longer = _new(np.zeros, (length + length // 2, *array.shape[1:]), array.dtype)
    held = array[:used].view(np.uint8)
    longer.view(np.uint8)[: len(held)] = held
    return longer


def reserved(array: Array[_Item], length: int, used: int) -> Array[_Item]:
    """A longer copy of what is used. The rest takes no memory until it is written."""
    size = length * array.itemsize
    if size < _WORTH_MAPPING:
        room = np.zeros(size, np.uint8)
    else:
        room = np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.uint8)
    held = array[:used].view(np.uint8)
    room[: len(held)] = held
    return typed(room.view(array.dtype))


class Packer:
    """Writes some fields of a record, or some whole items, many times quicker than numpy does."""

    def __init__(self, kind: type, what: tuple[str, ...] | int) -> None:
        record, names = dtype_of(kind), what
        if isinstance(names, int):
            record, names = np.dtype([("items", record, (names,))]), ("items",)
        fields: Any = record.fields
        in_order = sorted(names, key=lambda name: fields[name][1])
        self.scalars = [each for name in in_order for each in _scalars(*fields[name])]
        """The dtype and the offset of each number."""
        layout, end = "=", 0
        for dtype, offset in self.scalars:
            layout += f"{offset - end}x{dtype.char.translate(_EIGHT_BYTES)}"
            end = offset + dtype.itemsize
        self.struct = struct.Struct(f"{layout}{record.itemsize - end}x")
        self._pick = operator.itemgetter(*in_order) if names[1:] else dict.values
        self._compound = [at for at, name in enumerate(in_order) if fields[name][0].kind == "V"]
        self._compound.reverse()

    def numbers(self, values: dict[str, Any]) -> list[Any]:
        """Those of `scalars`, from a value for each field."""
        numbers = list(self._pick(values))
        for at in self._compound:
            numbers[at : at + 1] = flattened(numbers[at])
        return numbers


packer = functools.lru_cache(maxsize=1024)(Packer)


def _scalars(dtype: np.dtype[Any], offset: int) -> Iterator[tuple[np.dtype[Any], int]]:
    if dtype.shape:
        for index in range(0, dtype.itemsize, dtype.base.itemsize):
            yield from _scalars(dtype.base, offset + index)
    elif dtype.fields:
        for kind, start, *_ in dtype.fields.values():
            yield from _scalars(kind, offset + start)
    else:
        yield dtype, offset


def flattened(items: Iterable[Any]) -> list[Any]:
    """The numbers in nested tuples."""
    numbers = []
    for item in items:
        if type(item) is tuple:
            numbers += flattened(item)
        else:
            numbers.append(item)
    return numbers


class Table(Generic[_Item]):
    """An array that grows at the end. Growing replaces `array`, so read it afresh."""

    @typing.overload
    def __init__(self: Table[_Record], kind: type[_Record], capacity: int = ...) -> None: ...
    @typing.overload
    def __init__(self: Table[int], kind: type[np.integer[Any]], capacity: int = ...) -> None: ...
    @typing.overload
    def __init__(self: Table[float], kind: type[np.floating[Any]], capacity: int = ...) -> None: ...
    def __init__(self, kind: type, capacity: int = 64) -> None:
        self.array: Array[_Item] = zeros(kind, capacity)
        self.count = 0
        self._kind = kind

    def reserve(self, count: int) -> int:
        """Adds `count` zeroed items, and returns the index of the first."""
        first = self.count
        self.count += count
        if self.count > len(self.array):
            self.array = grown(self.array, 2 * self.count)
        return first

    def append(self, **fields: Any) -> int:
        index, layout = self.reserve(1), packer(self._kind, tuple(fields))
        items: Any = self.array
        layout.struct.pack_into(items, index * layout.struct.size, *layout.numbers(fields))
        return index

    def extend(self, items: Any) -> int:
        first = self.reserve(len(items))
        if first < self.count:
            self.array[first : self.count] = items
        return first
