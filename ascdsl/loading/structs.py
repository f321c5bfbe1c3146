"""C++ structs and numbers as Python values, in the layout that the compiler gave them."""

from __future__ import annotations

import enum
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from ascdsl_isa.diagnostics import suggestion
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.dtypes import DTYPES

CppType = Any
"""As `include/ascdsl/entries.h` describes one: the name of a dtype, or a dict."""


class StructType:
    """A plain C++ struct. Call it with its fields as keywords."""

    def __init__(self, told: Mapping[str, Any]) -> None:
        self.__name__: str = told["struct"]
        self._told = told

    def __call__(self, *unnamed: object, **fields: Any) -> CppStruct:
        """A field that is left out has its C++ default, or else it is 0."""
        if unnamed:
            raise TypeError(f"{self.__name__} takes its fields as keywords")
        data = np.frombuffer(bytearray.fromhex(self._told["initial"]), np.uint8)
        struct = CppStruct(self._told["type"], data, self._told["qualified"])
        for name, value in fields.items():
            if name not in _fields(self._told["type"]):
                raise TypeError(_no_field(self._told["type"], name))
            setattr(struct, name, value)
        return struct

    def __repr__(self) -> str:
        return f"<C++ struct {self.__name__}({', '.join(_fields(self._told['type']))})>"


class CppStruct:
    """Its fields are attributes. `bytes(struct)` is what a kernel gets."""

    __slots__ = ("cpp_data", "cpp_name", "cpp_type")
    cpp_data: NDArray
    cpp_name: str
    cpp_type: CppType

    def __init__(self, type_: CppType, data: NDArray, name: str = "") -> None:
        for slot, value in zip(self.__slots__, (data, name or type_["class"], type_), strict=True):
            object.__setattr__(self, slot, value)

    def __getattr__(self, name: str) -> Any:
        return _read(*self._field(name))

    def __setattr__(self, name: str, value: Any) -> None:
        type_, data = self._field(name)
        draft = data.copy()
        store(type_, draft, value, f"{_name(self.cpp_type)}.{name}")
        data[:] = draft

    def __dir__(self) -> list[str]:
        return list(_fields(self.cpp_type))

    def __bytes__(self) -> bytes:
        return self.cpp_data.tobytes()

    def __eq__(self, other: object) -> bool:
        same = isinstance(other, CppStruct) and other.cpp_type == self.cpp_type
        return same and bytes(self) == bytes(other)  # type: ignore[call-overload]

    __hash__ = None  # type: ignore[assignment]

    def __reduce__(self) -> tuple[Any, ...]:
        return CppStruct, (self.cpp_type, self.cpp_data.copy(), self.cpp_name)

    def __repr__(self) -> str:
        fields = (f"{name}={getattr(self, name)!r}" for name in _fields(self.cpp_type))
        return f"{_name(self.cpp_type)}({', '.join(fields)})"

    def _field(self, name: str) -> tuple[CppType, NDArray]:
        if name not in (fields := _fields(self.cpp_type)):
            raise AttributeError(_no_field(self.cpp_type, name))
        offset, type_ = fields[name]
        return type_, self.cpp_data[offset : offset + size_of(type_)]


def size_of(type_: CppType) -> int:
    match type_:
        case str():
            return _numpy_type(type_).itemsize
        case {"count": int(count), "of": element}:
            return count * size_of(element)
        case {"bytes": int(size)}:
            return size
    return 0


def store(type_: CppType, data: NDArray, value: Any, what: str) -> None:
    """Writes a Python value as the C++ type. It refuses any value that the type cannot hold."""
    match type_:
        case str():
            data.view(_numpy_type(type_))[0] = _number(type_, value, what)
        case {"count": count, "of": element}:
            if isinstance(value, str | Mapping) or not hasattr(value, "__len__"):
                raise TypeError(f"{what} is an array of {count}; give a list, not {value!r}")
            if len(value) > count:
                raise ValueError(f"{what} has room for {count} elements, but is given {len(value)}")
            data[len(value) * size_of(element) :] = 0
            for at, (item, place) in enumerate(zip(value, data.reshape(count, -1), strict=False)):
                store(element, place, item, f"{what}[{at}]")
        case {"class": name}:
            _store_struct(type_, data, value, f"{what} is a {name}")
        case _:
            raise TypeError(f"{what} has a C++ type that Python cannot fill, such as a pointer")


def library_tiling(value: Any) -> NDArray | None:
    """The bytes of a tiling such as TCubeTiling. Our header declares its struct from this class."""
    if not (hasattr(value, "struct_fields") and type(value).__module__.startswith("ascdsl.adv")):
        return None
    layout = [(name, field.dtype.numpy) for name, field in value.struct_fields.items()]
    held = np.zeros(1, np.dtype(layout, align=True))
    held[0] = tuple(getattr(value, name) for name in value.struct_fields)
    return held.view(np.uint8)


def _store_struct(type_: CppType, data: NDArray, value: Any, wanted: str) -> None:
    if isinstance(value, CppStruct) and value.cpp_type["class"] == type_["class"]:
        data[:] = value.cpp_data
        return
    own = type(value)
    is_same = type_["class"] == f"AscendC::tiling::{getattr(own, 'cpp_name', own.__name__)}"
    if is_same and (held := library_tiling(value)) is not None:
        data[:] = held
        return
    # The host's tiling calls return structs of the DSL, whose fields are in snake_case.
    fields = {_spelling(name): name for name in _fields(type_)}
    if hasattr(value, "struct_fields"):
        given = (name for name in value.struct_fields if _spelling(name) in fields)
        value = {fields[_spelling(name)]: getattr(value, name) for name in given} or value
    if not (isinstance(value, Mapping) and fields):
        kind = value.cpp_name if isinstance(value, CppStruct) else type(value).__name__
        raise TypeError(f"{wanted}, but is given a {kind}")
    struct = CppStruct(type_, data)
    for name, item in value.items():
        setattr(struct, name, item)


def _number(dtype: str, value: Any, what: str) -> int | float:
    value = value.value if isinstance(value, enum.Enum) else value
    value = value.item() if getattr(value, "shape", None) == () else value
    if dtype != "bool" and DTYPES[dtype].floating and DTYPES[dtype].bits > 4:
        if not isinstance(value, numbers.Real):
            raise TypeError(f"{what} is a {dtype}, but is given {value!r}")
        return float(value)
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"{what} is a {dtype}, but is given {value!r}; give a whole number")
    limits = np.iinfo(np.uint8 if dtype == "bool" else DTYPES[dtype].numpy)
    low, high = int(limits.min), 1 if dtype == "bool" else int(limits.max)
    if not low <= int(value) <= high:
        raise ValueError(f"{what} is a {dtype}, which holds {low} to {high}, but is given {value}")
    return int(value)


def _read(type_: CppType, data: NDArray) -> Any:
    match type_:
        case str():
            return data.view(_numpy_type(type_))[0].item()
        case {"count": _, "of": str(element)}:
            return data.view(_numpy_type(element))
        case {"count": count, "of": element}:
            return tuple(_read(element, place) for place in data.reshape(count, -1))
        case {"class": _}:
            return CppStruct(type_, data)
    return None


def _numpy_type(dtype: str) -> np.dtype[Any]:
    return np.dtype(np.bool_) if dtype == "bool" else DTYPES[dtype].numpy


def _fields(type_: CppType) -> dict[str, tuple[int, CppType]]:
    listed = sorted(type_["fields"][1:], key=lambda each: each[1])
    return {name: (offset, each) for name, offset, each in listed}


def _name(type_: CppType) -> str:
    return str(type_["class"]).partition("<")[0].rpartition("::")[2]


def _spelling(name: str) -> str:
    return name.replace("_", "").lower()


def _no_field(type_: CppType, name: str) -> str:
    known = list(_fields(type_))
    remedy = suggestion(name, known) or f"; its fields are {', '.join(known)}"
    return f"{_name(type_)} has no field {name}{remedy}"
