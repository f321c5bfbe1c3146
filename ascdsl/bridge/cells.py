"""An object between calls: a layout that Python knows, and words that the C++ program holds.

A number stays a constant of the layout until a call changes it. From then on it is a word, so an
object goes through only a few layouts, and a function is compiled once for each of them.
"""

from __future__ import annotations

import enum
import types
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

from ascdsl.frontend.functions import Function
from ascdsl.language.core.arrays import Array
from ascdsl.language.scalars import Scalar, expression, is_number, value_of
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.ir import Allocation
from ascdsl_isa.program.scalar import Type

Path: TypeAlias = tuple[Hashable, ...]
_WIDENING = (Type.BOOL, Type.INT, Type.FLOAT)
_UNCHANGING = (type(None), str, enum.Enum, type, types.FunctionType, Function, DType)


class Constant(NamedTuple):
    kind: type
    value: Any


class Word(NamedTuple):
    type: Type


class Words(NamedTuple):
    """An `asc.array`."""

    dtype: DType
    length: int


class Alias(NamedTuple):
    """Another reference to an object that was met earlier."""

    path: Path


class Composite(NamedTuple):
    kind: type
    fields: tuple[tuple[Hashable, Layout], ...]


Layout: TypeAlias = Constant | Word | Words | Alias | Composite


class Packer:
    """Finds the layouts of objects, and collects the numbers and arrays that become their words."""

    def __init__(self) -> None:
        self.words: list[tuple[Any, Type]] = []
        self._paths: dict[int, Path] = {}

    def forget(self, root: Hashable) -> None:
        """Later objects will not refer to the parts of this one."""
        self._paths = {key: path for key, path in self._paths.items() if path[0] != root}

    def pack(
        self,
        value: Any,
        old: Layout | None,
        path: Path,
        rename: Callable[[str], str],
        fixed: bool = True,
    ) -> Layout:
        """In an object whose class says `changes_often`, every number is a word from the start."""
        if isinstance(value, _UNCHANGING):
            return Constant(type(value), rename(value) if type(value) is str else value)
        if isinstance(value, Scalar) or is_number(value):
            return self._number(value, old, fixed)
        if id(value) in self._paths:
            return Alias(self._paths[id(value)])
        if not isinstance(value, tuple | types.MethodType | Allocation):
            self._paths[id(value)] = path
        if isinstance(value, Array):
            self.words.append((value, value.storage.type))
            return Words(value.dtype, len(value))
        fixed &= not getattr(type(value), "changes_often", False)
        before = dict(old.fields) if isinstance(old, Composite) else {}
        fields = (
            (key, self.pack(held, before.get(key), (*path, key), rename, fixed))
            for key, held in _fields(value).items()
        )
        return Composite(type(value), tuple(fields))

    def _number(self, value: Any, old: Layout | None, fixed: bool) -> Layout:
        if fixed and not isinstance(value, Scalar):
            constant = Constant(type(value), value)
            if old == constant or not (isinstance(old, Word) or _is_number(old)):
                return constant
        kinds = (expression(value).type, old.type if isinstance(old, Word) else Type.BOOL)
        word = Word(max(kinds, key=_WIDENING.index))
        self.words.append((value, word.type))
        return word


def _is_number(layout: Layout | None) -> bool:
    return isinstance(layout, Constant) and layout.kind in (bool, int, float)


def _fields(value: Any) -> dict[Any, Any]:
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    if isinstance(value, dict):
        return value
    if isinstance(value, types.MethodType):
        return {"function": value.__func__, "instance": value.__self__}
    if isinstance(value, Allocation):
        extent = {"base": value_of(value.base), "size": value_of(value.size)}
        return {"name": value.name, "space": value.space, **extent, "hint": value.bypass_l2}
    fields = dict(vars(value)) if type(value).__dictoffset__ else {}
    for base in type(value).__mro__:
        for name, slot in vars(base).items():
            if isinstance(slot, types.MemberDescriptorType):
                fields[name] = slot.__get__(value)
    return fields


class Unpacker:
    """Makes objects from their layouts, with a new register for each word."""

    def __init__(self, word: Callable[[Type], Any], array: Callable[[DType, int], Array]) -> None:
        self._word, self._array = word, array
        self._objects: dict[Path, Any] = {}

    def forget(self, root: Hashable) -> None:
        self._objects = {path: each for path, each in self._objects.items() if path[0] != root}

    def unpack(self, layout: Layout, path: Path, rename: Callable[[str], str]) -> Any:
        match layout:
            case Constant():
                return rename(layout.value) if layout.kind is str else layout.value
            case Word():
                return self._word(layout.type)
            case Words():
                return self._objects.setdefault(path, self._array(*layout))
            case Alias():
                return self._objects.setdefault(path, self._objects[layout.path])
        kind = layout.kind
        if not issubclass(kind, tuple | types.MethodType | Allocation):
            self._objects[path] = kind() if kind in (list, dict) else object.__new__(kind)
        fields = {key: self.unpack(held, (*path, key), rename) for key, held in layout.fields}
        return _filled(kind, self._objects.get(path), fields)


def _filled(kind: type, empty: Any, fields: dict[Any, Any]) -> Any:
    if issubclass(kind, tuple):
        return getattr(kind, "_make", kind)(fields.values())
    if kind is types.MethodType:
        return types.MethodType(*fields.values())
    if kind is Allocation:
        name, space, base, size, hint = fields.values()
        return Allocation(name, space, expression(base), expression(size), hint)
    if kind is list:
        empty.extend(fields.values())
    elif kind is dict:
        empty.update(fields)
    else:
        for name, value in fields.items():
            object.__setattr__(empty, name, value)
    return empty
