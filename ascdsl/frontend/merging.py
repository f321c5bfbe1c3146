"""The state of a kernel's objects where paths meet: after a branch, or at the head of a loop."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import attrs

from ascdsl.frontend import heap, objects, packages
from ascdsl.frontend.functions import Scope
from ascdsl.frontend.heap import State
from ascdsl.frontend.joins import ABSENT, Joiner, Unset, all_same, is_atom, needs_no_choice
from ascdsl.frontend.objects import Contents
from ascdsl.language import messages
from ascdsl.language.context import Block, Purpose, current, finish
from ascdsl.language.scalars import Scalar, expression
from ascdsl.language.views import View
from ascdsl_isa.diagnostics import Fault, Kind, Site
from ascdsl_isa.program.ir import Allocation, Assign
from ascdsl_isa.program.rewriting import names_in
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
    if isinstance(owner, objects.CONTAINERS):
        return key if isinstance(key, str) and key.isidentifier() else "item"
    label = objects.contents(owner).get("name") if objects.is_tracked(owner) else None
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


def _is_cached(obj: Any, key: Any) -> bool:
    return isinstance(getattr(type(obj), key, None), functools.cached_property)


def _keys(obj: Any, helds: Sequence[Contents]) -> list[Any]:
    if isinstance(obj, objects.CONTAINERS) and any(
        held.keys() != helds[0].keys() for held in helds
    ):
        raise Fault(
            Kind.TYPE,
            f"a {type(obj).__name__} gains or loses items in this run-time branch or loop; "
            "build it with a comprehension or asc.static_range, or use asc.array",
        )
    if isinstance(obj, dict) and any(list(held) != list(helds[0]) for held in helds):
        raise Fault(
            Kind.TYPE,
            f"the order of the keys of a {type(obj).__name__} depends on this run-time branch or "
            "loop; give it all its keys beforehand, and change only their values",
        )
    return list({key: None for held in helds for key in held})


def _differing(first: Contents, others: Sequence[Contents]) -> list[Any]:
    keys = {
        key
        for held in others
        for key, value in first.items()
        if held.get(key, _MISSING) is not value
    }
    return [key for key in first if key in keys]


class _OnStates(Joiner):
    states: Sequence[State]
    owner = 0
    """The id of the object whose field is being joined."""

    def fields(self, path: int, obj: Any) -> Contents:
        known = self.states[path].get(id(obj))
        return known[1] if known else super().fields(path, obj)


class Merger(_OnStates):
    """Joins paths that run forward to one place."""

    def __init__(self, tracked: heap.Heap, edges: Sequence[Edge]) -> None:
        self._heap, self._edges = tracked, edges
        self.states = [tracked.completed(edge.state) for edge in edges]

    def number(self, name: str, values: Sequence[Any]) -> Any:
        given = [(e, v) for e, v in zip(self._edges, values, strict=True) if v is not ABSENT]
        numbers = [value for _, value in given]
        if needs_no_choice(values):
            return numbers[0]
        register = current().register(name, _widest(numbers), Purpose.JOIN)
        current().sources[register] = list(map(expression, numbers))
        for edge, value in given:
            edge.copy((self.owner, name), register, value)
        return Scalar(register)

    def merge(self, just_captured: bool) -> None:
        """Gives every object the contents that stand for all the paths."""
        first, *others = self.states
        agreed = dict(first)
        differing: dict[int, Any] = {}
        for state in others:
            for key, entry in state.items():
                known = agreed.setdefault(key, entry)
                if known is not entry and not objects.same(known[1], entry[1]):
                    differing[key] = entry[0]
        order = [key for key in agreed if key in differing]
        same = [entry for key, entry in agreed.items() if key not in differing]
        self._heap.put_back(same, just_captured)
        for key in order:
            obj = differing[key]
            helds = [state[key][1] if key in state else ABSENT for state in self.states]
            present = [held for held in helds if held is not ABSENT]
            if objects.is_opaque(obj):
                self._heap.lose(obj)
                continue
            slots = dict.fromkeys(_keys(obj, present), _MISSING) | present[0]
            for slot in _differing(slots, present[1:]):
                slots[slot] = self._slot(obj, slot, helds)
            objects.write(obj, {slot: new for slot, new in slots.items() if new is not _MISSING})

    def _slot(self, obj: Any, key: Any, helds: Sequence[Contents]) -> Any:
        values = [held if held is ABSENT else _field(obj, held, key) for held in helds]
        for edge, value in zip(self._edges, values, strict=True):
            if value is _MISSING:
                if _is_cached(obj, key):
                    known = (each for each in values if each is not _MISSING and each is not ABSENT)
                    self._heap.uncache(obj, key, next(known))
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

    def __init__(self, tracked: heap.Heap, entry: Edge, counter: Reg | None) -> None:
        self._heap = tracked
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
        self._heap.restore(self._entry.state)
        for (_, key), (obj, value) in self.widened.items():
            objects.write(obj, objects.contents(obj) | {key: value})

    def fits(self, head: State, back_edges: Sequence[Edge]) -> bool:
        """Fills the edges' copies. If the head had to widen instead, the pass is void."""
        self._entry.gap.clear()
        self._entry.holders.clear()
        head = self._heap.completed(head)
        fitted = True
        for edge in (self._entry, *back_edges):
            self._edge, self.states = edge, (head, self._heap.completed(edge.state))
            for key, entry in self.states[1].items():
                at_head = head.get(key, entry)
                if at_head is not entry and not objects.same(at_head[1], entry[1]):
                    fitted &= self._fits(entry[0], at_head[1], entry[1])
        for edge in back_edges:
            changed = {copy.destination for copy in finish(edge.gap) if isinstance(copy, Assign)}
            for head_register, incoming in self._incoming.items():
                if incoming not in changed:
                    edge.holders[self._places[head_register], head_register] = incoming
        return fitted

    def _fits(self, obj: Any, at_head: Contents, on_edge: Contents) -> bool:
        if objects.is_opaque(obj):
            raise heap.cannot_follow(obj, (on_edge or at_head)["last"].place)
        fitted, self.owner = True, id(obj)
        for key in _keys(obj, [at_head, on_edge]):
            old, new = _field(obj, at_head, key), _field(obj, on_edge, key)
            if old is _MISSING or new is _MISSING:
                if old is not new and _is_cached(obj, key):
                    self._heap.uncache(obj, key, new if old is _MISSING else old)
                fitted &= old is new or self._may_lack(obj, key)
                continue
            if old is new:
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

    def _may_lack(self, obj: Any, key: Any) -> bool:
        """A field that only some iterations start with is unset at the head, for `hasattr`."""
        widened = self.widened.get((id(obj), key), (obj, None))[1]
        never_asked = packages.package(type(obj).__module__) in packages.OURS
        if never_asked or _is_cached(obj, key) or isinstance(widened, Unset):
            return True
        reason = f"{key} is set in only some iterations of the loop; set it before the loop"
        self.widened[id(obj), key] = obj, Unset(Kind.UNINITIALIZED, reason)
        return False

    def settled(self, values: Sequence[Any]) -> bool:
        return values[1] is ABSENT or values[0] is values[1]

    def lasts(self, value: Any) -> bool:
        if isinstance(value, Allocation):
            return _older_than(self.first_serial, value.base, value.size)
        parts = self._heap.fixed_parts(value, self._entry.state)
        return parts is not None and _older_than(self.first_serial, *_expressions_in(parts))

    def number(self, name: str, values: Sequence[Any]) -> Any:
        old, new = values
        if new is ABSENT or (old is not ABSENT and all_same(values)):
            return old
        if old is ABSENT:
            expr = expression(new)
            lasting = is_atom(new) and _older_than(self.first_serial, expr)
            return new if lasting else self.carried(name, [new])
        head = expression(old)
        if head not in self._incoming or _widest(values) is not head.type:
            return self.carried(name, values)
        self._edge.copy((self.owner, name), self._incoming[head], new)
        return old

    def carried(self, name: str, values: Sequence[Any]) -> Scalar:
        context, type_ = current(), _widest(values)
        head, incoming = (context.register(name, type_, Purpose.JOIN) for _ in range(2))
        context.sources[head] = list(map(expression, values))
        self._incoming[head], self._places[head] = incoming, (self.owner, name)
        return Scalar(head)


def _expressions_in(values: Sequence[Any]) -> Iterator[Expr]:
    for value in values:
        if isinstance(value, Scalar):
            yield value.expr
        elif isinstance(value, str):
            yield from (current().formatted[at] for at in messages.values_in([value]))
        elif isinstance(value, View):
            yield from map(expression, (value.which, value.offset))
            yield from (part for each in value.candidates for part in (each.base, each.size))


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
        return self._carrier.carried(name, [earlier] if now is ABSENT else values)
