"""How the compiler reads and writes each kind of Python object.

An object is one of four kinds. A *constant* never changes. A *link*, such as a tuple, never
changes, but leads to other objects. A *tracked* object has contents that can be read and written
back. Anything else is *opaque*: the compiler can tell that it has changed, but cannot undo that.
"""

from __future__ import annotations

import collections
import contextlib
import ctypes
import enum
import functools
import gc
import operator
import types
import weakref
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np

from ascdsl.frontend import packages
from ascdsl.frontend.functions import Function
from ascdsl.language.context import Untracked
from ascdsl.language.scalars import Scalar
from ascdsl.language.views import View
from ascdsl_isa.instructions.definition.params import Params

Contents: TypeAlias = dict[Any, Any]
"""An object's fields, or a container's items."""

CONTAINERS = (list, dict, set, collections.deque)
CACHED_FUNCTION = type(functools.cache(len))
_CONSTANTS = (Scalar, View, Untracked, Function, enum.Enum, enum.EnumType, np.generic, np.dtype)
_CONSTANT_PACKAGES = packages.REPORTING | {
    *("ascdsl_isa", "attr", "datetime", "decimal", "fractions", "inspect", "lark", "pathlib"),
    *("re", "thread", "threading", "typing"),
}
_ATOMS = (
    *(bool, int, float, complex, str, bytes, range, object, type(None), type(...), np.ufunc),
    *(types.CodeType, types.GetSetDescriptorType, types.MemberDescriptorType, types.GenericAlias),
    *(types.MethodDescriptorType, types.WrapperDescriptorType, types.UnionType, types.FrameType),
)
_LINKS: tuple[type, ...] = (
    *(tuple, frozenset, slice, property, staticmethod, classmethod, functools.partial),
    *(types.MethodType, types.BuiltinMethodType, types.MethodWrapperType, types.MappingProxyType),
    *(type({}.keys()), type({}.values()), type({}.items())),
)
_BASES = (collections.OrderedDict, *CONTAINERS)


@attrs.frozen(eq=False)
class Variable(Untracked):
    """A global variable, as an object with one field."""

    namespace: dict[str, Any]
    name: str


class Access(NamedTuple):
    """How to look into the instances of one class."""

    contents: Callable[[Any], Contents] | None = None
    links: Callable[[Any], Iterable[Any]] = lambda _: ()
    """What it leads to, apart from the values in its contents."""
    opaque: bool = False


@packages.per_class
def access(cls: Any) -> Access | None:
    """None for a constant."""
    if cls in _SPECIAL:
        return _SPECIAL[cls]
    if cls in _ATOMS or issubclass(cls, _CONSTANTS):
        return None
    if packages.package(cls.__module__) in _CONSTANT_PACKAGES and not issubclass(cls, Params):
        return None
    for base, found in _BY_BASE.items():
        if issubclass(cls, base):
            return found
    natives = [base for base in cls.__mro__ if packages.is_native(base)]
    if natives[0] in (*_ATOMS, types.SimpleNamespace):
        return Access(_fields if _slots(cls) else _dictionary)
    if natives[0] in (*_BASES, collections.defaultdict) and not (
        cls is not natives[0] and _slots(cls) != _slots(natives[0])
    ):
        return Access(_items, _beside_items)
    return Access(links=gc.get_referents, opaque=natives[0] not in _LINKS)


def is_tracked(obj: Any) -> bool:
    """Whether the compiler can undo changes to this object."""
    if isinstance(obj, type) and packages.is_known_class(obj):
        return False
    return (found := access(type(obj))) is not None and found.contents is not None


def is_opaque(obj: Any) -> bool:
    return (found := access(type(obj))) is not None and found.opaque


@packages.per_class
def is_record(cls: Any) -> bool:
    """Whether it is a frozen dataclass or attrs class, so that a copy will do."""
    frozen = getattr(getattr(cls, "__dataclass_params__", None), "frozen", False)
    frozen = frozen or cls.__setattr__.__name__ == "_frozen_setattrs"
    return bool(frozen) and (found := access(cls)) is not None and found.contents is not None


def finds_without_code(cls: Any, name: str) -> bool:
    """Whether reading the attribute of an instance is sure to run none of the user's code."""
    if cls.__getattribute__ is not object.__getattribute__ or hasattr(cls, "__getattr__"):
        return False
    member = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    plain = isinstance(member, types.FunctionType | Function | types.MemberDescriptorType)
    return plain or not hasattr(type(member), "__get__")


def contents(obj: Any) -> Contents:
    found = access(type(obj))
    assert found is not None and found.contents is not None
    return found.contents(obj)


def parts(obj: Any) -> list[Any]:
    """The objects that it leads to directly, without its class."""
    if (found := access(type(obj))) is None:
        return []
    held = found.contents(obj).values() if found.contents else ()
    return [*held, *found.links(obj)]


def same(one: Contents, other: Contents) -> bool:
    return one is other or (
        all(map(operator.is_, one.values(), other.values())) and list(one) == list(other)
    )


def write(obj: Any, new: Contents) -> None:
    old = contents(obj)
    if same(old, new):
        return
    if isinstance(obj, CONTAINERS):
        _write_items(obj, old, new)
        return
    owner: Any = type if isinstance(obj, type) else object
    store, delete = owner.__setattr__, owner.__delattr__
    if isinstance(obj, Variable):
        obj, store, delete = obj.namespace, operator.setitem, operator.delitem
    for name in old.keys() - new.keys():
        delete(obj, name)
    for name, value in new.items():
        if name not in old or old[name] is not value:
            store(obj, name, value)


def _write_items(obj: Any, old: Contents, new: Contents) -> None:
    """Goes past the methods of a subclass, and does not disturb a loop over the container."""
    base: Any = _base_of(obj)
    if list(old) != list(new):
        base.clear(obj)
        if not isinstance(obj, dict):
            base.update(obj, new) if base is set else base.extend(obj, new.values())
            return
    for key, value in new.items():
        base.__setitem__(obj, key, value)


def witness(obj: Any) -> tuple[Any, ...]:
    """A value that changes when an opaque object does."""
    if packages.package(type(obj).__module__) == "torch" and hasattr(obj, "untyped_storage"):
        storage = obj.untyped_storage()
        data = obj.is_cpu and ctypes.string_at(storage.data_ptr(), storage.nbytes())
        return obj.dtype, obj.shape, obj.stride(), zlib.crc32(data or b"")
    if isinstance(obj, np.ndarray):
        return obj.dtype, obj.shape, zlib.crc32(obj.tobytes())
    with contextlib.suppress(TypeError, ValueError), memoryview(obj) as data:
        return (data.tobytes(),)
    if isinstance(obj, types.GeneratorType):
        return obj.gi_frame and obj.gi_frame.f_lasti, *map(_identity, gc.get_referents(obj))
    # An iterator keeps its position, and a random generator its seed, in the object's own bytes.
    header = object.__basicsize__
    own = ctypes.string_at(id(obj) + header, type(obj).__basicsize__ - header)
    return own, *map(_identity, gc.get_referents(obj))


def _identity(value: Any) -> Any:
    """An address can be used again, as it is by one number after another."""
    return repr(value) if type(value) in (int, float, str) else id(value)


def cache_entries(function: Any) -> list[Any]:
    """The arguments and results that a function under `functools.cache` holds."""
    held = [each for each in gc.get_referents(function) if each is not vars(function)]
    tables = [each for each in held if type(each) is dict]
    entries = [part for table in tables for item in table.items() for part in item]
    return [each for each in (*held, *entries) if not _is_bookkeeping(each, tables)]


def _is_bookkeeping(value: Any, tables: list[Any]) -> bool:
    private = type(value).__module__ == "functools" and type(value).__name__.startswith("_")
    return private or isinstance(value, type) or any(value is table for table in tables)


@packages.per_class
def _slots(cls: Any) -> tuple[str, ...]:
    return tuple(
        name
        for base in cls.__mro__
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
        and name not in ("__dict__", "_attrs_cached_hash")
    )


def _dictionary(obj: Any) -> Contents:
    try:
        return dict(object.__getattribute__(obj, "__dict__"))
    except AttributeError:
        return {}


def _fields(obj: Any) -> Contents:
    fields = _dictionary(obj)
    for name in _slots(type(obj)):
        try:
            fields[name] = object.__getattribute__(obj, name)
        except AttributeError:
            continue
    return fields


def _base_of(container: Any) -> Any:
    return next(base for base in _BASES if isinstance(container, base))


def _items(container: Any) -> Contents:
    base: Any = list if type(container) is list else _base_of(container)
    if isinstance(container, dict):
        return dict(base.items(container))
    items = base.__iter__(container)
    return dict.fromkeys(items) if base is set else dict(enumerate(items))


def _beside_items(container: Any) -> list[Any]:
    links = [*_items(container)] if isinstance(container, dict | set) else []
    if isinstance(container, collections.defaultdict):
        links.append(container.default_factory)
    return [*links, vars(container)] if type(container).__dictoffset__ else links


def members(namespace: Mapping[str, Any]) -> Contents:
    """What a class or a function holds, without the notes that Python keeps there."""
    return {
        name: member
        for name, member in namespace.items()
        if not name.startswith(("__", "_abc")) or isinstance(member, types.FunctionType | Function)
    }


def _function_links(function: types.FunctionType) -> list[Any]:
    links: list[Any] = [*(function.__closure__ or ())]
    if not packages.is_known(function.__globals__.get("__name__")):
        links += (function.__defaults__, function.__kwdefaults__)
    return links


def _cell(cell: types.CellType) -> Contents:
    try:
        return {"cell_contents": cell.cell_contents}
    except ValueError:
        return {}


def _variable(variable: Variable) -> Contents:
    name, namespace = variable.name, variable.namespace
    return {name: namespace[name]} if name in namespace else {}


def _array_links(array: np.ndarray[Any, Any]) -> list[Any]:
    return [array.base, *(array.flat if array.dtype == object else ())]


def _proxy_links(proxy: Any) -> list[Any]:
    try:
        return [proxy.__repr__.__self__]
    except ReferenceError:
        return []


_SPECIAL: dict[type, Access] = {
    weakref.ref: Access(links=lambda reference: [reference()]),
    **dict.fromkeys(weakref.ProxyTypes, Access(links=_proxy_links)),
    Variable: Access(_variable),
    types.CellType: Access(_cell),
    types.FunctionType: Access(lambda function: members(vars(function)), _function_links),
    CACHED_FUNCTION: Access(links=cache_entries),
}
_BY_BASE = {
    type: Access(lambda cls: members(vars(cls)), lambda cls: cls.__bases__),
    types.ModuleType: Access(),
    np.ndarray: Access(links=_array_links, opaque=True),
}
