"""Cache keys that change whenever a value that a kernel can see changes."""

from __future__ import annotations

import array
import dis
import enum
import functools
import hashlib
import sys
import types
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ascdsl.frontend import Function, heap
from ascdsl.language.context import is_library, is_users

_ATOMS = (int, str, bytes, type(None), enum.Enum, range)


class _Identity:
    """Equal only for the same object, which it keeps alive."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value


@functools.lru_cache(maxsize=4096)
def _names(code: types.CodeType) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The globals that the code reads, and every name that it might look up in a module."""
    nested = [_names(each) for each in code.co_consts if isinstance(each, types.CodeType)]
    loaded = [each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"]
    strings = [each for each in code.co_consts if isinstance(each, str) and each.isidentifier()]
    return (
        tuple(dict.fromkeys([*loaded, *(name for found, _ in nested for name in found)])),
        tuple({*code.co_names, *strings, *(name for _, found in nested for name in found)}),
    )


def _is_fixed_module(module: types.ModuleType | None) -> bool:
    """Whether it is ours or installed, so that its globals are left out."""
    if module is None or module.__name__ == "__main__":
        return False
    file = vars(module).get("__file__")
    return not is_users(file) if file else module.__name__ in sys.builtin_module_names


def _is_written_by_hand(method: object) -> bool:
    if isinstance(method, types.FunctionType):
        return is_users(method.__code__.co_filename)
    return isinstance(method, Function)


class _Walk:
    def __init__(self) -> None:
        self._seen: dict[int, tuple[int, Any]] = {}
        self._attributes: tuple[str, ...] = ()

    def each(self, values: Iterable[Any]) -> tuple[Hashable, ...]:
        return tuple([self.of(value) for value in values])

    def of(self, value: Any) -> Any:
        if isinstance(value, _ATOMS):
            return type(value), value
        if isinstance(value, float | complex | np.generic):
            return type(value), repr(value)  # tells -0.0 from 0.0, and finds a NaN again
        if isinstance(value, types.ModuleType):
            return self._module(value)
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        return self._compound(value)

    def _compound(self, value: Any) -> Any:
        match value:
            case Function():
                return self._function(value.python, is_library(value.file))
            case types.FunctionType():
                return self._function(value, _is_fixed_module(sys.modules.get(value.__module__)))
            case type():
                return self._class(value)
            case np.ndarray():
                return value.dtype, value.shape, hashlib.blake2b(value.tobytes()).digest()
            case bytearray() | array.array():
                return self.of(np.array(value))
            case tuple() | frozenset():
                return self.of(type(value)), self.each(value)
            case types.MethodType() | staticmethod() | classmethod():
                return self.each([value.__func__, getattr(value, "__self__", None)])
            case property():
                return self.each([value.fget, value.fset])
            case functools.partial():
                return self.each([value.func, value.args, value.keywords])
            case functools.cached_property():
                return self.of(value.func)
            case types.MappingProxyType():
                return self.of(dict(value))
        if not heap.is_tracked(value):
            return _Identity(value)
        held = heap.contents(value)
        return self.of(type(value)), self.each(held), self.each(held.values())

    def _function(self, function: types.FunctionType, fixed: bool) -> Hashable:
        code, scope = function.__code__, function.__globals__
        loaded, attributes = ((), ()) if fixed else _names(code)
        outer, self._attributes = self._attributes, attributes or self._attributes
        defaults = (function.__defaults__, function.__kwdefaults__)
        seen = self.each([*map(scope.get, loaded), *(function.__closure__ or ()), *defaults])
        self._attributes = outer
        return _Identity(code), seen

    def _class(self, cls: Any) -> Any:
        if _is_fixed_module(sys.modules.get(cls.__module__)) or issubclass(cls, enum.Enum):
            return cls
        members = [
            member
            for name, member in vars(cls).items()
            if not name.startswith(("__", "_abc")) or _is_written_by_hand(member)
        ]
        return cls, self.each([*members, *cls.__bases__])

    def _module(self, module: types.ModuleType) -> Hashable:
        if _is_fixed_module(module):
            return module
        outer = self._attributes
        found = []
        for name in outer:
            if name in vars(module):
                self._attributes = tuple(other for other in outer if other != name)
                found.append(self.of(vars(module)[name]))
        self._attributes = outer
        return module, tuple(found)


def fingerprint(*values: Any) -> Hashable:
    """Follows fields, items and closures, and the globals of the user's functions."""
    try:
        return _Walk().each(values)
    except RecursionError:
        raise ValueError("a constant or captured value is nested too deeply") from None
