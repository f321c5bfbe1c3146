"""Snapshots of the Python objects that a kernel can reach.

Lowering runs both sides of a branch on the same objects. Snapshots let it undo one side before the
other, and see what each changed, whether @jit code or plain Python changed it. An opaque object
whose change would have to be undone is *lost* instead: the next use of it is refused.
"""

from __future__ import annotations

import functools
import gc
import types
from collections.abc import Callable, Iterable, Sequence
from operator import is_
from typing import Any, TypeAlias

from ascdsl.frontend import objects, packages
from ascdsl.frontend.functions import Function
from ascdsl.frontend.objects import Contents
from ascdsl.language.scalars import Scalar, describe, is_number
from ascdsl.language.views import View, same_number
from ascdsl_isa.diagnostics import Fault, Kind

Entry: TypeAlias = tuple[Any, Contents]
"""An object and its contents. Snapshots share an entry for as long as the object is unchanged."""
State: TypeAlias = dict[int, Entry]
"""By the id of the object."""

_CONSTANTS: set[type] = set()
"""The classes met so far whose instances hold nothing to track."""


class Change:
    """Stands for the contents of an opaque object."""

    def __init__(self, place: str) -> None:
        self.place = place


def cannot_follow(obj: Any, place: str) -> Fault:
    return Fault(
        Kind.TYPE,
        f"{describe(obj)} changes in a run-time branch or loop ({place}), and the compiler cannot "
        "follow that; make it inside the branch or loop, or keep the state in numbers, in a list "
        "of fixed length or in asc.array",
    )


@packages.per_class
def _is_frozen(cls: Any) -> bool:
    """Whether it is a record of ours that is complete when first seen."""
    fills_in = any(
        isinstance(member, functools.cached_property)
        or name.endswith("_post_init__")
        or (name == "__init__" and isinstance(member, Function))
        for base in cls.__mro__
        for name, member in vars(base).items()
    )
    is_ours = packages.is_known_class(cls) and cls is not objects.Variable
    return objects.is_record(cls) and is_ours and not fills_in


def _peek(obj: Any) -> Callable[[], list[Any]]:
    """A quick way to list what a tracked object holds, to compare by identity."""
    cls = type(obj)
    if cls is list:
        return obj.copy  # type: ignore[no-any-return]
    if cls is dict:
        return lambda: [*obj, *obj.values()]
    if packages.package(cls.__module__) in packages.OURS and cls is not objects.Variable:
        return functools.partial(gc.get_referents, getattr(obj, "__dict__", None), obj)
    return lambda: [*(held := objects.contents(obj)), *held.values()]


class _Node:
    """An object as it was last seen."""

    __slots__ = ("entry", "key", "links", "obj", "peek", "seen", "walk")

    def __init__(self, obj: Any) -> None:
        self.obj, self.key, self.walk = obj, id(obj), 0
        self.entry: Entry | None = None
        self.links: Sequence[_Node] = ()
        self.peek: Callable[[], list[Any]] | None = None
        self.seen: list[Any] | None = None
        """What `peek` gave. None until the object is first read."""


class Heap:
    """The objects of one compilation."""

    def __init__(self) -> None:
        self._nodes: dict[int, _Node] = {}
        self._walks = 0
        self._adopted: dict[int, _Node] = {}
        self._pristine: State = {}
        self._copied: set[int] = set()
        """The host's objects of which the kernel has its own copy."""
        self._new_classes: list[type] = []
        self.lost: dict[int, str] = {}
        """For each lost object, where it changed."""
        self._uncached: dict[tuple[int, str], tuple[Any, Any]] = {}
        """By an object's id and a cached property: the object, and the value that was dropped."""

    def adopt(self, value: Any, copied: bool = True) -> None:
        """Takes in a value that is older than the kernel, and so than every snapshot."""
        if type(value) in _CONSTANTS or id(value) in self._adopted:
            return
        for root in self._linked([value]):
            self._adopted[root.key] = root
            nodes = self._walk([root])
            self.refuse_lost(node.obj for node in nodes)
            found = {node.key: node.entry for node in nodes if node.entry}
            self._pristine = found | self._pristine
            self._copied.update(found if copied else ())

    def adopt_as(self, container: Any, earlier: Contents) -> None:
        """Takes in a container of the host's that has already changed."""
        if id(container) not in self._pristine:
            self.adopt(container, copied=False)
            self._pristine[id(container)] = container, earlier

    def has_adopted(self, obj: Any) -> bool:
        return id(obj) in self._pristine

    def capture(self, *roots: Any) -> State:
        nodes = self._walk([*self._linked(roots), *self._adopted.values()])
        return {node.key: node.entry for node in nodes if node.entry}

    def reachable(self, *roots: Any) -> list[Any]:
        """The objects that the roots lead to, without constants."""
        return [node.obj for node in self._walk(self._linked(roots))]

    def fixed_parts(self, value: Any, older: State) -> list[Any] | None:
        """What a value holds beside the `older` objects. None if some of that can change."""
        parts, pending, seen = [value], self._linked([value]), {*self._pristine, *older}
        self._walk(list(pending))
        for node in pending:
            if node.key not in seen and node.key not in self._pristine:
                if node.entry:
                    return None
                seen.add(node.key)
                parts += objects.parts(node.obj)
                pending += node.links
        return parts

    def completed(self, state: State) -> State:
        """A snapshot, with the objects that were adopted after it was taken."""
        return self._pristine | state

    def restore(self, state: State, just_captured: bool = False) -> None:
        self.put_back(self.completed(state).values(), just_captured)

    def put_back(self, entries: Iterable[Entry], just_captured: bool) -> None:
        """`just_captured` promises that no object has changed since the latest snapshot."""
        nodes, current = self._nodes, self._walks if just_captured else -1
        for entry in entries:
            node = nodes[id(entry[0])]
            if node.peek is None:
                if node.entry is not entry:
                    self.lose(node.obj)
            elif node.entry is not entry or (node.walk != current and _has_changed(node)):
                objects.write(*entry)
                self._read(node)
                node.entry = entry

    def lose(self, obj: Any) -> None:
        """An opaque object is in a state that only some paths would give it."""
        entry = self._nodes[id(obj)].entry
        if entry and entry[1]:
            self.lost.setdefault(id(obj), entry[1]["last"].place)

    def note_change(self, obj: Any, place: str) -> None:
        """An opaque object is no longer as it was."""
        node = self._nodes[id(obj)]
        self._read(node)
        node.entry = obj, {"last": Change(place)}

    def refuse_lost(self, used: Iterable[Any]) -> None:
        for obj in used if self.lost else ():
            if id(obj) in self.lost:
                raise cannot_follow(obj, self.lost[id(obj)])

    def uncache(self, obj: Any, name: str, value: Any) -> None:
        """A cached property has this value on only some paths, so it will be computed again."""
        if packages.package(type(obj).__module__) not in packages.OURS:
            self._uncached.setdefault((id(obj), name), (obj, value))

    def refuse_recomputed(self) -> None:
        """Computing a cached property again is right only if that gives the same value."""
        for (_, name), (obj, value) in self._uncached.items():
            if not _is_same(vars(obj).get(name, value), value):
                raise Fault(
                    Kind.TYPE,
                    f"the cached property {name} is first read in a run-time branch or loop, and "
                    "it would have another value now; read it once before the branch or loop",
                )

    def release(self) -> bool:
        """Undoes the kernel's changes to the host's objects. Returns whether any remain.

        Those that plain functions made to globals and classes remain, as they would on the host,
        unless they hold run-time values.
        """
        now = self.capture()
        changed = {
            key: entry
            for key, entry in now.items()
            if key in self._pristine and not objects.same(entry[1], self._pristine[key][1])
        }
        opaque = [obj for obj, _ in changed.values() if objects.is_opaque(obj)]
        inside = {id(obj) for obj in self.reachable(*opaque)}
        kept = {key: changed[key] for key in changed if key in inside or key not in self._copied}
        if any(isinstance(each, Scalar | View) for each in self._held_by(kept)):
            kept = {}
        self.restore(kept)
        return bool(kept or opaque)

    def _held_by(self, state: State) -> list[Any]:
        reached = self.reachable(*(obj for obj, _ in state.values()))
        return [part for obj in reached for part in objects.parts(obj)]

    def _walk(self, pending: list[_Node]) -> list[_Node]:
        self._walks = walk = self._walks + 1
        found = []
        for node in pending:
            if node.walk != walk:
                node.walk = walk
                found.append(node)
                if (seen := node.seen) is None:
                    self._read(node)
                elif node.peek:  # `_has_changed`, without the call
                    now = node.peek()
                    if len(now) != len(seen) or not all(map(is_, now, seen)):
                        self._read(node)
                pending += node.links
        while self._new_classes:
            self.adopt(self._new_classes.pop(), copied=False)
        return found

    def _read(self, node: _Node) -> None:
        obj, cls = node.obj, type(node.obj)
        access = objects.access(cls)
        assert access is not None
        held = access.contents(obj) if access.contents else {}
        own_class = () if packages.is_known_class(cls) else (cls,)
        node.links = self._linked([*held.values(), *access.links(obj), *own_class])
        if access.contents and not (_is_frozen(cls) or _is_known_function(obj)):
            node.peek = node.peek or _peek(obj)
            if not (node.entry and objects.same(node.entry[1], held)):
                node.entry = obj, held
        elif access.opaque:
            node.entry = node.entry or (obj, {})
        node.seen = node.peek() if node.peek else []

    def _linked(self, values: Iterable[Any]) -> list[_Node]:
        nodes = self._nodes
        return [
            node
            for value in values
            if type(value) not in _CONSTANTS
            and (node := nodes.get(id(value)) or self._new_node(value))
        ]

    def _new_node(self, obj: Any) -> _Node | None:
        cls = type(obj)
        if objects.access(cls) is None:
            _CONSTANTS.add(cls)
            return None
        if _is_fixed(obj):
            return None
        if issubclass(cls, type):
            self._new_classes.append(obj)
        node = self._nodes[id(obj)] = _Node(obj)
        return node


def _is_same(one: Any, other: Any) -> bool:
    if is_number(one) and is_number(other):
        return same_number(one, other)
    if type(one) is type(other) is tuple:
        return len(one) == len(other) and all(map(_is_same, one, other))
    return one is other or (type(one) is type(other) is str and one == other)


def _is_known_function(obj: Any) -> bool:
    return type(obj) is types.FunctionType and packages.is_known(obj.__globals__.get("__name__"))


def _is_fixed(obj: Any) -> bool:
    """Whether it is a class, function or module that no kernel changes."""
    cls = type(obj)
    if issubclass(cls, type):
        return packages.is_known_class(obj)
    if cls is types.FunctionType:
        return not obj.__closure__ and _is_known_function(obj)
    if cls is objects.CACHED_FUNCTION:
        return packages.is_known(obj.__module__)
    return issubclass(cls, types.ModuleType) and packages.package(obj.__name__) in packages.OURS


def _has_changed(node: _Node) -> bool:
    assert node.peek is not None and node.seen is not None
    now = node.peek()
    return len(now) != len(node.seen) or not all(map(is_, now, node.seen))
