"""Snapshots of the Python objects that a kernel can reach.

Lowering runs both sides of a branch on the same objects. Snapshots let it undo one side before the
other, and see what each changed, whether @jit code or plain Python changed it.
"""

from __future__ import annotations

import collections
import enum
import functools
import operator
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from ascdsl.frontend.functions import Function
from ascdsl.language.context import Untracked
from ascdsl.language.scalars import Scalar
from ascdsl.language.views import View
from ascdsl_isa.instructions.definition.params import Params

Contents: TypeAlias = dict[Any, Any]
"""An object's fields, or a container's items."""
State: TypeAlias = dict[int, tuple[Any, Contents]]
"""The contents of each object, by its id."""

CONTAINERS = (list, dict, set, collections.deque)
_LEAVES: set[type] = set()
"""The classes met so far whose instances hold nothing to track."""
_HEAP_TYPE = 1 << 9
_OPAQUE = (Scalar, View, Untracked, Function, enum.Enum, type, str, int, float)
_FOREIGN = frozenset(
    [*sys.stdlib_module_names, "ascdsl_isa", "lark", "ml_dtypes", "numpy", "torch"]
)
_LINKS: dict[type, Callable[[Any], Iterable[Any]]] = {
    tuple: iter,
    types.MethodType: lambda method: (method.__self__,),
    types.BuiltinMethodType: lambda method: (method.__self__,),
    types.FunctionType: lambda function: function.__closure__ or (),
    functools.partial: lambda partial: (partial.func, *partial.args, *partial.keywords.values()),
}


@functools.lru_cache(maxsize=4096)
def _slots(cls: Any) -> tuple[str, ...]:
    return tuple(
        name
        for base in cls.__mro__
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType) and name != "__dict__"
    )


@functools.lru_cache(maxsize=4096)
def is_record(cls: Any) -> bool:
    """Whether it is a frozen dataclass or attrs class, so that a copy will do."""
    frozen = getattr(getattr(cls, "__dataclass_params__", None), "frozen", False)
    return (frozen or cls.__setattr__.__name__ == "_frozen_setattrs") and not _is_foreign(cls)


@functools.lru_cache(maxsize=4096)
def _is_frozen(cls: Any) -> bool:
    """Whether an instance is complete when first seen: nothing fills in a field later."""
    fills_in = any(
        isinstance(member, functools.cached_property)
        or name.endswith("_post_init__")
        or (name == "__init__" and isinstance(member, Function))
        for base in cls.__mro__
        for name, member in vars(base).items()
    )
    return (issubclass(cls, tuple) or is_record(cls)) and not fills_in


def _fields(obj: Any) -> Contents:
    fields = _dictionary(obj)
    for name in _slots(obj.__class__):
        try:
            fields[name] = object.__getattribute__(obj, name)
        except AttributeError:
            continue
    return fields


def _dictionary(obj: Any) -> Contents:
    return dict(getattr(obj, "__dict__", ()))


def _cell(cell: types.CellType) -> Contents:
    return {} if cell == types.CellType() else {"cell_contents": cell.cell_contents}


def _is_foreign(cls: type) -> bool:
    """Whether it belongs to Python or to a package whose objects a kernel has no need to change."""
    made_by_exec = cls.__module__ in ("builtins", "types") and cls.__flags__ & _HEAP_TYPE
    return cls.__module__.partition(".")[0] in _FOREIGN and not (
        made_by_exec or Params in cls.__mro__
    )


@functools.lru_cache(maxsize=4096)
def _access(cls: Any) -> tuple[Callable[[Any], Any], bool] | None:
    """How to read an instance, and whether that gives contents or only links to follow."""
    for kind, links in _LINKS.items():
        if issubclass(cls, kind):
            return links, False
    if issubclass(cls, list | collections.deque):
        return (lambda items: dict(enumerate(items))), True
    if issubclass(cls, dict | set):
        return (dict if issubclass(cls, dict) else dict.fromkeys), True
    if cls in (types.CellType, types.SimpleNamespace):
        return (_cell if cls is types.CellType else _dictionary), True
    if issubclass(cls, _OPAQUE) or _is_foreign(cls):
        _LEAVES.add(cls)
        return None
    return (_fields if _slots(cls) else _dictionary), True


def is_tracked(obj: Any) -> bool:
    """Whether snapshots see changes to this object."""
    access = _access(obj.__class__)
    return access is not None and access[1]


def contents(obj: Any) -> Contents:
    access = _access(obj.__class__)
    assert access is not None
    found: Contents = access[0](obj)
    return found


def same(one: Contents, other: Contents) -> bool:
    return one is other or (
        all(map(operator.is_, one.values(), other.values())) and list(one) == list(other)
    )


def write(obj: Any, new: Contents) -> None:
    old = contents(obj)
    if same(old, new):
        return
    if isinstance(obj, CONTAINERS):
        obj.clear()
        obj.update(new) if isinstance(obj, dict | set) else obj.extend(new.values())
        return
    for name in old.keys() - new.keys():
        object.__delattr__(obj, name)
    for name, value in new.items():
        object.__setattr__(obj, name, value)


def reachable(roots: Iterable[Any], inert: dict[int, Any] | None = None) -> State:
    """`inert` remembers, and keeps alive, the objects in which nothing can ever change."""
    state: State = {}
    inert = {} if inert is None else inert
    followed = set(inert)
    pending = list(roots)
    for obj in pending:
        if (key := id(obj)) in followed or (access := _access(obj.__class__)) is None:
            continue
        followed.add(key)
        read, has_contents = access
        held = read(obj)
        parts = held.values() if has_contents else held
        links = [part for part in parts if part.__class__ not in _LEAVES and id(part) not in inert]
        if not links and _is_frozen(obj.__class__):
            inert[key] = obj
        elif has_contents:
            state[key] = obj, held
        pending += links
    return state


class Heap:
    """The objects of one compilation."""

    def __init__(self) -> None:
        self._adopted: dict[int, Any] = {}
        self._pristine: State = {}
        self._inert: dict[int, Any] = {}

    def adopt(self, value: Any) -> None:
        """Takes in a value that is older than the kernel, and so than every snapshot."""
        if _access(value.__class__) is not None and id(value) not in self._adopted:
            self._adopted[id(value)] = value
            self._pristine = reachable([value]) | self._pristine

    def capture(self, *roots: Any) -> State:
        return reachable([*roots, *self._adopted.values()], self._inert)

    def completed(self, state: State) -> State:
        """A snapshot, with the objects that were adopted after it was taken."""
        return self._pristine | state

    def restore(self, state: State) -> None:
        for obj, held in self.completed(state).values():
            write(obj, held)

    def release(self) -> None:
        """Leaves the host's objects as the kernel found them."""
        self.restore({})
