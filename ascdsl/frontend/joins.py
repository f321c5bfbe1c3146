"""One value that stands for several, of which a core picks one at run time."""

from __future__ import annotations

import copy
import math
import types
from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, NoReturn

import attrs

from ascdsl.frontend import objects, packages
from ascdsl.language.context import ACTIVE, current
from ascdsl.language.scalars import expression, is_number, refusal, value_of
from ascdsl.language.tensors import BaseTensor
from ascdsl.language.views import View, pick, same_number
from ascdsl_isa.diagnostics import Kind
from ascdsl_isa.program.ir import ZERO, Allocation
from ascdsl_isa.program.scalar import Const, Reg

ABSENT: Any = object()
"""Stands for a value on a path that never uses it."""


class Unset:
    """What a variable holds when it has no usable value. Only using it is an error."""

    __slots__ = ("kind", "reason")

    def __init__(self, kind: Kind, reason: str) -> None:
        self.kind, self.reason = kind, reason

    def refuse(self, *_: object) -> NoReturn:
        raise refusal(self.reason, self.kind)

    __bool__ = __call__ = __getitem__ = __add__ = __radd__ = __mul__ = __rmul__ = refuse
    __eq__ = __ne__ = __format__ = __str__ = refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self.refuse()


@attrs.frozen(eq=False, repr=False)
class Choice:
    """`options[which]`, for values that do not merge. Each use of it becomes a branch."""

    which: Any
    options: tuple[Any, ...]

    def refuse(self, *_: object) -> NoReturn:
        raise refusal(
            "plain Python cannot test or use a value that is chosen at run time; mark the "
            "function that does with @asc.jit, or pass the value to it as a separate argument"
        )

    __bool__ = __call__ = __getitem__ = __iter__ = __len__ = __contains__ = __hash__ = refuse
    __eq__ = __ne__ = __format__ = __str__ = __add__ = __radd__ = refuse

    def __repr__(self) -> str:
        return self.refuse() if ACTIVE.get() else "<a value chosen at run time>"

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self.refuse()


def is_record(value: Any) -> bool:
    return objects.is_record(value.__class__) and objects.is_tracked(value) and not callable(value)


class Joiner:
    """Joins values that are given one per path. Subclasses say how numbers join."""

    max_options: float = math.inf

    def number(self, name: str, values: Sequence[Any]) -> Any:
        raise NotImplementedError

    def fields(self, path: int, obj: Any) -> objects.Contents:
        """An object's fields as they are on one path."""
        return dict(enumerate(obj)) if isinstance(obj, tuple) else objects.contents(obj)

    def lasts(self, value: Any) -> bool:
        """Whether an object or allocation from one path is still itself after the join."""
        return True

    def settled(self, values: Sequence[Any]) -> bool:
        return all(value is values[0] for value in values)

    def join(self, name: str, values: Sequence[Any]) -> Any:
        """The joined value: the first one itself, if that already stands for all."""
        if self.settled(values):
            return values[0]
        for value in values:
            if isinstance(value, Unset):
                return value
        groups, whiches = self._grouped(values)
        options = [self._join_alike(name, group) for group in groups]
        if len(options) == 1:
            return options[0]
        if len(options) > self.max_options:
            reason = f"{name} takes more than {self.max_options} values that are not numbers"
            return Unset(Kind.LIMIT, f"{reason} in a run-time loop; index a list instead")
        if any(isinstance(option, Unset | View) for option in options):
            clash = Unset(Kind.TYPE, f"a tensor's {name} differs in dtype from path to path")
            return next((option for option in options if isinstance(option, Unset)), clash)
        which, first = self.number(f"{name}_choice", whiches), values[0]
        if isinstance(first, Choice) and same_number(which, first.which):
            unchanged = objects.same(dict(enumerate(options)), dict(enumerate(first.options)))
            return first if unchanged else Choice(which, tuple(options))
        return Choice(which, tuple(options))

    def _grouped(self, values: Sequence[Any]) -> tuple[list[list[Any]], list[Any]]:
        """Sorts the paths' values into groups that merge, and finds each path's group."""
        groups: list[list[Any]] = []
        whiches = [ABSENT] * len(values)
        for path, value in enumerate(values):
            if value is ABSENT:
                continue
            choice = value if isinstance(value, Choice) else Choice(0, (value,))
            places = []
            for option in choice.options:
                fits = (
                    place
                    for place, group in enumerate(groups)
                    if group[path] is ABSENT and self._suits(group, path, option)
                )
                if (place := next(fits, len(groups))) == len(groups):
                    groups.append([ABSENT] * len(values))
                groups[place][path] = option
                places.append(place)
            whiches[path] = _renumbered(choice.which, places)
        return groups, whiches

    def _suits(self, group: Sequence[Any], path: int, value: Any) -> bool:
        others = [(at, other) for at, other in enumerate(group) if other is not ABSENT]
        if isinstance(value, BaseTensor | View):  # the first may be a mere placeholder
            return all(self._alike(at, other, path, value) for at, other in others)
        return self._alike(*others[0], path, value)

    def _alike(self, one_path: int, one: Any, other_path: int, other: Any) -> bool:
        if one is other or isinstance(one, Choice | Unset) or isinstance(other, Choice | Unset):
            return True
        if is_number(one) or type(one) is not type(other):
            return _fits_a_register(one) and _fits_a_register(other)
        if isinstance(one, View):
            pairs = ((one.dtype, other.dtype), (one.space, other.space))
            return all(None in pair or pair[0] is pair[1] for pair in pairs)
        if not (isinstance(one, BaseTensor | tuple) or is_record(one)):
            return isinstance(one, str | range | types.MethodType) and one == other
        ours, theirs = self.fields(one_path, one), self.fields(other_path, other)
        keys = ["view"] if isinstance(one, BaseTensor) else ours
        return ours.keys() == theirs.keys() and all(
            self._alike(one_path, ours[key], other_path, theirs[key]) for key in keys
        )

    def _join_alike(self, name: str, values: Sequence[Any]) -> Any:
        first = _present(values)[0]
        if self.settled(values):
            return first
        if is_number(first):
            return self.number(name, values)
        if isinstance(first, View):
            return self._join_views(name, values)
        if isinstance(first, BaseTensor | tuple) or is_record(first):
            return self._join_records(name, values)
        if values[0] is first or self.lasts(first):
            return first
        return Unset(
            Kind.TYPE,
            f"{name} holds a {type(first).__name__} made in an earlier iteration of a run-time "
            "loop; make it before the loop and change its fields, or use a tuple",
        )

    def _join_records(self, name: str, values: Sequence[Any]) -> Any:
        first = _present(values)[0]
        held = [v if v is ABSENT else self.fields(path, v) for path, v in enumerate(values)]
        old = _present(held)[0]
        new = dict(old)
        for key in old:
            if key == "name" and isinstance(first, BaseTensor):
                continue
            part = name if key == "view" else f"{name}_{key}"
            new[key] = self.join(part, _each(held, lambda fields, key=key: fields[key]))
            if isinstance(new[key], Unset):
                return new[key]
        if objects.same(old, new) and (values[0] is first or not isinstance(first, BaseTensor)):
            return first
        if isinstance(first, tuple):
            joined = getattr(first, "_make", tuple)(new.values())
        else:
            joined = copy.copy(first)
            objects.write(joined, new)
        current().copies[id(joined)] = joined
        return joined

    def _join_views(self, name: str, views: Sequence[Any]) -> View:
        given = _present(views)
        dtype = next((view.dtype for view in given if view.dtype), None)
        space = next((view.space for view in given if view.candidates), None)
        if space is None:
            return given[0] if given[0].dtype is dtype else View(dtype)
        nowhere = View(dtype, (Allocation(f"{name}_not_placed", space, ZERO, ZERO),))
        placed = _each(views, lambda view: view if view.candidates else nowhere)
        samples = {self._key(c): c for view in _present(placed) for c in view.candidates}
        places = {key: place for place, key in enumerate(samples)}
        whiches = _each(
            placed, lambda v: _renumbered(v.which, [places[self._key(c)] for c in v.candidates])
        )
        joined = View(
            dtype,
            tuple(self._candidate(sample, placed) for sample in samples.values()),
            self.number(f"{name}_slot", whiches),
            self.number(f"{name}_offset", _each(placed, lambda view: view.offset)),
        )
        return given[0] if given[0].candidates and joined.ref() == given[0].ref() else joined

    def _key(self, candidate: Allocation) -> Any:
        return candidate if self.lasts(candidate) else (candidate.name, candidate.bypass_l2)

    def _candidate(self, sample: Allocation, views: Sequence[Any]) -> Allocation:
        """An allocation whose address does not outlast the join gets registers that do."""
        if self.lasts(sample):
            return sample

        def joined(field: str) -> Any:
            def on_path(view: View) -> Any:
                ours = [c for c in view.candidates if self._key(c) == self._key(sample)]
                if not ours:
                    return ABSENT
                padded = [c if c in ours else ours[0] for c in view.candidates]
                return pick(view.which, [value_of(getattr(c, field)) for c in padded])

            return expression(self.number(f"{sample.name}_{field}", _each(views, on_path)))

        return attrs.evolve(sample, base=joined("base"), size=joined("size"))


class Picker(Joiner):
    """Joins by expressions, where the paths differ only in the values."""

    def __init__(self, choose: Callable[[Sequence[Any]], Any]) -> None:
        self._choose = choose

    def number(self, name: str, values: Sequence[Any]) -> Any:
        if needs_no_choice(values):
            return _present(values)[0]
        return self._choose([False if value is ABSENT else value for value in values])


def needs_no_choice(values: Sequence[Any]) -> bool:
    """Whether one number serves every path. An expression might fault on a path not its own."""
    given = _present(values)
    return all_same(given) and (len(given) == len(values) or is_atom(given[0]))


def _fits_a_register(value: Any) -> bool:
    """A user's own class of numbers may have its own arithmetic."""
    return is_number(value) and (packages.is_known_class(type(value)) or isinstance(value, Enum))


def is_atom(number: Any) -> bool:
    return isinstance(expression(number), Const | Reg)


def all_same(numbers: Sequence[Any]) -> bool:
    return all(same_number(number, numbers[0]) for number in numbers)


def _present(values: Sequence[Any]) -> list[Any]:
    return [value for value in values if value is not ABSENT]


def _each(values: Sequence[Any], function: Callable[..., Any]) -> list[Any]:
    return [value if value is ABSENT else function(value) for value in values]


def _renumbered(which: Any, places: list[int]) -> Any:
    return which if places == list(range(len(places))) else pick(which, places)
