"""Cache keys that change whenever a value that a kernel can see changes."""

from __future__ import annotations

import contextvars
import enum
import hashlib
import threading
import types
import weakref
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ascdsl.frontend import Function, objects, packages

_EXACT = frozenset([bool, int, str, bytes, type(None), range])
_OWN_FIELDS = frozenset(["_definers", "_source", "annotations", "body", "constants", "signature"])
"""What a Function works out from its Python function."""


class _Identity:
    """Equal only for the same object, which it keeps alive."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value


class Fingerprinter:
    """Follows fields, items, classes and closures, but not the variables of modules.

    It numbers the objects that it meets, so the result also tells which of them are the same.
    """

    def __init__(self) -> None:
        self._seen: dict[int, tuple[int, Any]] = {}

    def __call__(self, *values: Any) -> Hashable:
        try:
            return self._each(values)
        except RecursionError:
            raise ValueError("a constant or captured value is nested too deeply") from None

    def _each(self, values: Iterable[Any]) -> tuple[Hashable, ...]:
        return tuple([self._of(value) for value in values])

    def _of(self, value: Any) -> Any:
        cls = type(value)
        if cls in _EXACT:
            return cls, value
        if cls in (float, complex) or issubclass(cls, np.number | np.bool_):
            return cls, repr(value)  # tells -0.0 from 0.0, and finds a NaN again
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        if issubclass(cls, type) and packages.is_known_class(value):
            return _Identity(value)
        held = objects.contents(value) if objects.is_tracked(value) else {}
        access = objects.access(cls)
        links = access.links(value) if access else ()
        parts = self._each([*held, *held.values(), *links]) if held or links else ()
        return self._of(cls) if cls is not type else None, self._beside_parts(value), parts

    def _beside_parts(self, value: Any) -> Any:
        """What the compiler's snapshots leave out, since it cannot change while compiling."""
        cls = type(value)
        if issubclass(cls, Function):
            return self._fields({k: v for k, v in vars(value).items() if k not in _OWN_FIELDS})
        if cls is types.FunctionType:
            return _Identity(value.__code__), _Identity(value.__globals__)
        if issubclass(cls, enum.Enum | enum.EnumType):
            fixed = packages.is_known_class(value if issubclass(cls, type) else cls)
            return _Identity(value), None if fixed else self._fields(vars(value))
        if issubclass(cls, np.ndarray | np.generic):
            return value.dtype, value.shape, hashlib.blake2b(value.tobytes()).digest()
        if issubclass(cls, threading.local):
            return self._fields(vars(value))
        if cls is contextvars.ContextVar:
            return _Identity(value), self._of(value.get(None))
        if issubclass(cls, weakref.ref):
            return self._of(value())
        if cls is types.BuiltinMethodType:
            return value.__qualname__
        if issubclass(cls, int | float | str | bytes):
            return value.__getnewargs__()
        if objects.is_opaque(value):
            return _Identity(value), objects.witness(value)
        by_identity = objects.access(cls) is None or issubclass(cls, type | types.ModuleType)
        return _Identity(value) if by_identity else None

    def _fields(self, fields: Any) -> Hashable:
        held = objects.members(fields)
        return tuple(held), self._each(held.values())


def fingerprint(*values: Any) -> Hashable:
    return Fingerprinter()(*values)
