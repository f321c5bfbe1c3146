"""The state of a kernel's objects where paths meet: after a branch, or at the head of a loop."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import attrs

from ascdsl.frontend import heap
from ascdsl.frontend.functions import Scope
from ascdsl.frontend.heap import Contents, State
from ascdsl.frontend.joins import ABSENT, Joiner, Unset, all_same, is_atom, needs_no_choice
from ascdsl.frontend.rewriting import names_in
from ascdsl.language.context import Block, Purpose, current, finish
from ascdsl.language.scalars import Scalar, expression
from ascdsl_isa.diagnostics import Fault, Kind, Site
from ascdsl_isa.program.ir import Allocation, Assign
from ascdsl_isa.program.scalar import Expr, Reg, Type

_MISSING: Any = object()
Place: TypeAlias = tuple[int, str]
"""The id of an object, and the name of a number that it holds."""
_WIDENING = (Type.BOOL, Type.INT, Type.FLOAT)


@attrs.define
class Edge:
    """The end of one path: the state there, and a gap for the copies that a join needs."""

    state: State
    gap: Block
    site: Site
    when: str
    """The path, in words that follow "is not set"."""
    value: Any = None
    sets_aside: bool = False
    """The path ends the kernel for the cores that a library has taken over."""
    holders: dict[tuple[Place, Expr], Reg] = attrs.Factory(dict)
    """For a variable and a value, the register that is known to hold it at the gap's end."""

    def copy(self, place: Place, register: Reg, value: Any) -> None:
        # Copying from an earlier copy lets the two share a register in the end.
        key = place, expression(value)
        self.gap.append(Assign(register, self.holders.get(key, key[1]), self.site))
        if key[1].type is register.type:
            self.holders[key] = register


def field_name(owner: Any, key: Any) -> str:
    """What to call the register that holds a variable, a field or an item."""
    if isinstance(owner, Scope):
        return str(key)
    if isinstance(owner, heap.CONTAINERS):
        return key if isinstance(key, str) and key.isidentifier() else "item"
    label = heap.contents(owner).get("name") if heap.is_tracked(owner) else None
    if not (isinstance(label, str) and label.isidentifier()):
        return str(key).lstrip("_") or "field"
    return label if key == "view" else f"{label}_{key.lstrip('_')}"


def _widest(values: Sequence[Any]) -> Type:
    return max((expression(value).type for value in values), key=_WIDENING.index)


def _field(obj: Any, held: Contents, key: Any) -> Any:
    """An instance may be leaning on its class's value of a field."""
    if key in held or isinstance(obj, Scope):
        return held.get(key, _MISSING)
    default = getattr(type(obj), key, _MISSING)
    return _MISSING if hasattr(default, "__get__") else default


def _keys(obj: Any, helds: Sequence[Contents]) -> list[Any]:
    if isinstance(obj, heap.CONTAINERS) and any(held.keys() != helds[0].keys() for held in helds):
        raise Fault(
            Kind.TYPE,
            f"a {type(obj).__name__} gains or loses items in this run-time branch or loop; "
            "build it with a comprehension or asc.static_range, or use asc.array",
        )
    return list({key: None for held in helds for key in held})


class _OnStates(Joiner):
    states: Sequence[State]
    owner = 0
    """The id of the object whose field is being joined."""

    def fields(self, path: int, obj: Any) -> Contents:
        known = self.states[path].get(id(obj))
        return known[1] if known else super().fields(path, obj)


class Merger(_OnStates):
    """Joins paths that run forward to one place."""

    def __init__(self, objects: heap.Heap, edges: Sequence[Edge]) -> None:
        self._edges = edges
        self.states = [objects.completed(edge.state) for edge in edges]

    def number(self, name: str, values: Sequence[Any]) -> Any:
        given = [(e, v) for e, v in zip(self._edges, values, strict=True) if v is not ABSENT]
        numbers = [value for _, value in given]
        if needs_no_choice(values):
            return numbers[0]
        register = current().register(name, _widest(numbers), Purpose.JOIN)
        for edge, value in given:
            edge.copy((self.owner, name), register, value)
        return Scalar(register)

    def merge(self) -> None:
        """Gives every object the contents that stand for all the paths."""
        everything = {key: obj for state in self.states for key, (obj, _) in state.items()}
        for key, obj in everything.items():
            helds = [state[key][1] if key in state else ABSENT for state in self.states]
            first, *others = present = [held for held in helds if held is not ABSENT]
            if not all(heap.same(first, other) for other in others):
                slots = {slot: self._slot(obj, slot, helds) for slot in _keys(obj, present)}
                first = {slot: value for slot, value in slots.items() if value is not _MISSING}
            heap.write(obj, first)

    def _slot(self, obj: Any, key: Any, helds: Sequence[Contents]) -> Any:
        values = [held if held is ABSENT else _field(obj, held, key) for held in helds]
        for edge, value in zip(self._edges, values, strict=True):
            if value is _MISSING:
                if isinstance(getattr(type(obj), key, None), functools.cached_property):
                    return _MISSING
                reason = f"{key} is not set {edge.when}; give it a value on every path"
                return Unset(Kind.UNINITIALIZED, reason)
        given = [value for value in values if value is not ABSENT]
        if self.settled(given):
            return given[0]
        self.owner = id(obj)
        return self.join(field_name(obj, key), values)


class Carrier(_OnStates):
    """Finds what changes from one iteration of a loop to the next.

    The head of the loop starts as the state before it, and widens until every edge into it fits.
    A carried number has two registers. Edges write one, and the head copies it to the other, so
    values computed in the last iteration stay valid after the loop.
    """

    max_options = 12

    def __init__(self, objects: heap.Heap, entry: Edge, counter: Reg | None) -> None:
        self._objects = objects
        self._entry = self._edge = entry
        origins = current().origins
        self.first_serial = origins[counter.name].serial if counter else len(origins)
        """Registers from this one on may differ between iterations."""
        self._incoming: dict[Expr, Reg] = {}
        self._places: dict[Expr, Place] = {}
        self.widened: dict[tuple[int, Any], tuple[Any, Any]] = {}
        """For an object's id and a field: the object, and the field's value at the head."""

    def head_copies(self) -> Block:
        site = self._entry.site
        pairs = self._incoming.items()
        return [Assign(head, source, site) for head, source in pairs if isinstance(head, Reg)]

    def expect(self, obj: Any, key: Any, earlier: Any, fixed_serials: int) -> None:
        """Widens a field at once, to fit its value at the head when this loop was last lowered.

        Without this, nested loops would take a number of passes exponential in their depth.
        """
        held = self._entry.state.get(id(obj), (obj, {}))[1]
        if key in held:
            self.owner, self.states = id(obj), (self._entry.state, {})
            with contextlib.suppress(_Stale):
                forecast = _Forecast(self, fixed_serials)
                self.widened[id(obj), key] = (
                    obj,
                    forecast.join(field_name(obj, key), [held[key], earlier]),
                )

    def enter(self) -> None:
        """Gives the objects their contents at the head of the loop."""
        self._objects.restore(self._entry.state)
        for (_, key), (obj, value) in self.widened.items():
            heap.write(obj, heap.contents(obj) | {key: value})

    def fits(self, head: State, back_edges: Sequence[Edge]) -> bool:
        """Fills the edges' copies. If the head had to widen instead, the pass is void."""
        self._entry.gap.clear()
        self._entry.holders.clear()
        head = self._objects.completed(head)
        fitted = True
        for edge in (self._entry, *back_edges):
            self._edge, self.states = edge, (head, self._objects.completed(edge.state))
            for key, (obj, held) in self.states[1].items():
                if key in head and not heap.same(head[key][1], held):
                    fitted &= self._fits(obj, head[key][1], held)
        for edge in back_edges:
            changed = {copy.destination for copy in finish(edge.gap) if isinstance(copy, Assign)}
            for head_register, incoming in self._incoming.items():
                if incoming not in changed:
                    edge.holders[self._places[head_register], head_register] = incoming
        return fitted

    def _fits(self, obj: Any, at_head: Contents, on_edge: Contents) -> bool:
        fitted, self.owner = True, id(obj)
        for key in _keys(obj, [at_head, on_edge]):
            old, new = _field(obj, at_head, key), _field(obj, on_edge, key)
            if old is new or old is _MISSING or new is _MISSING:
                continue
            if not self.lasts(obj):
                raise Fault(
                    Kind.TYPE,
                    "this loop both assigns a tensor variable and changes that tensor in place; "
                    "make a new tensor instead",
                )
            old = self.widened.get((id(obj), key), (obj, old))[1]
            if (joined := self.join(field_name(obj, key), [old, new])) is not old:
                self.widened[id(obj), key] = obj, joined
                fitted = False
        return fitted

    def settled(self, values: Sequence[Any]) -> bool:
        return values[1] is ABSENT or values[0] is values[1]

    def lasts(self, value: Any) -> bool:
        if isinstance(value, Allocation):
            return _older_than(self.first_serial, value.base, value.size)
        older = self._objects.completed(self._entry.state)
        return id(value) in older or heap.reachable([value]).keys() <= older.keys()

    def number(self, name: str, values: Sequence[Any]) -> Any:
        old, new = values
        if new is ABSENT or (old is not ABSENT and all_same(values)):
            return old
        if old is ABSENT:
            expr = expression(new)
            lasting = is_atom(new) and _older_than(self.first_serial, expr)
            return new if lasting else self.carried(name, expr.type)
        head = expression(old)
        if head not in self._incoming or _widest(values) is not head.type:
            return self.carried(name, _widest(values))
        self._edge.copy((self.owner, name), self._incoming[head], new)
        return old

    def carried(self, name: str, type_: Type) -> Scalar:
        head, incoming = (current().register(name, type_, Purpose.JOIN) for _ in range(2))
        self._incoming[head], self._places[head] = incoming, (self.owner, name)
        return Scalar(head)


def _older_than(serial: int, *exprs: Expr) -> bool:
    origins = current().origins
    return all(origins[name].serial < serial for name in names_in(*exprs))


class _Stale(Exception):
    """A value refers to something that only a discarded pass had."""


class _Forecast(Joiner):
    """Joins a value before a loop with the shape of one from a discarded pass."""

    def __init__(self, carrier: Carrier, fixed_serials: int) -> None:
        self._carrier, self._fixed_serials = carrier, fixed_serials

    def fields(self, path: int, obj: Any) -> Contents:
        return self._carrier.fields(path, obj)

    def settled(self, values: Sequence[Any]) -> bool:
        return self._carrier.settled(values)

    def join(self, name: str, values: Sequence[Any]) -> Any:
        if isinstance(values[1], Unset):
            raise _Stale
        return super().join(name, values)

    def lasts(self, value: Any) -> bool:
        if isinstance(value, Allocation):
            valid = _older_than(self._fixed_serials, value.base, value.size)
        else:
            valid = value is None or id(value) in self._carrier.states[0]
        if not valid:
            raise _Stale
        return True

    def number(self, name: str, values: Sequence[Any]) -> Any:
        now, earlier = values
        if not isinstance(earlier, Scalar):
            return earlier if now is ABSENT else now
        return self._carrier.carried(name, _widest([earlier] if now is ABSENT else values))
