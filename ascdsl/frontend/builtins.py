"""Python's built-in functions and operators, extended to run-time values."""

from __future__ import annotations

import functools
import math
import operator
import typing
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import Any

import attrs
import numpy as np

from ascdsl.frontend import identity, objects, packages
from ascdsl.frontend.joins import Picker
from ascdsl.frontend.merging import field_name
from ascdsl.frontend.monitor import MAX_UNROLL, check_unrolled
from ascdsl.language import scalars
from ascdsl.language.builder import fail, require, suggested_name
from ascdsl.language.context import Purpose, current
from ascdsl.language.core import compile_time, debugging
from ascdsl.language.core.arrays import Array
from ascdsl.language.scalars import (
    Scalar,
    describe,
    integer,
    is_number,
    refusal,
    saved,
    select,
    truth,
)
from ascdsl.language.views import pick
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.program.ranges import Ranges
from ascdsl_isa.program.scalar import Expr, UnaryOp

MAX_FOLDED_BITS = 1 << 16

BINARY: dict[str, str] = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "/": "truediv",
    "//": "floordiv",
    "%": "mod",
    "**": "pow",
    "@": "matmul",
    "<<": "lshift",
    ">>": "rshift",
    "&": "and",
    "|": "or",
    "^": "xor",
}
UNARY: dict[str, Callable[[Any], Any]] = {"-": operator.neg, "+": operator.pos, "~": operator.inv}


def arithmetic(symbol: str, in_place: bool, left: Any, right: Any) -> Any:
    if symbol == "%" and isinstance(left, str):
        return debugging.percent_format(left, right)
    if symbol in ("**", "<<") and isinstance(left, int) and isinstance(right, int):
        growth = right if symbol == "<<" else (abs(left).bit_length() - 1) * right
        if growth > MAX_FOLDED_BITS:
            fail(Kind.RANGE, f"{left} {symbol} {right} overflows 64 bits")
    if in_place and isinstance(left, np.ndarray):
        in_place = False  # the host's array must stay as it is
    try:
        return getattr(operator, f"__{'i' * in_place}{BINARY[symbol]}__")(left, right)
    except (ArithmeticError, ValueError) as error:
        if not (is_number(left) and is_number(right)):
            raise
        fail(Kind.RANGE, f"{left} {symbol} {right}: {error}")


def _contains(item: Any, container: Any) -> Any:
    identity.refuse_text(item, container)
    if isinstance(item, Scalar) and isinstance(container, range) and container.step == 1:
        return (item >= container.start) & (item < container.stop)
    if is_number(item) and isinstance(container, Iterable):
        if isinstance(container, Iterator):
            container = listed(container)
        members = listed(container) if not isinstance(container, range) else ()
        if any(isinstance(each, Scalar) for each in (item, *members)):
            return _any(item == member for member in listed(container))
    if isinstance(item, tuple | list) and type(container) in (tuple, list):
        return _any(_equal(item, member) for member in container)
    return item in container


def _equal(left: Any, right: Any) -> Any:
    if isinstance(left, tuple | list) and type(left) is type(right) and len(left) == len(right):
        return _all(map(_equal, left, right))
    identity.refuse_text(left, right)
    return left == right


def _identical(left: Any, right: Any) -> Any:
    identity.refuse_identity(left, right)
    return left is right


def _ordering(test: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def compare(left: Any, right: Any) -> Any:
        identity.refuse_text(left, right)
        return test(left, right)

    return compare


def _opposite(test: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: scalars.unary(UnaryOp.NOT, test(left, right))


COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": _ordering(operator.lt),
    "<=": _ordering(operator.le),
    ">": _ordering(operator.gt),
    ">=": _ordering(operator.ge),
    "==": _equal,
    "in": _contains,
    "is": _identical,
    "!=": _opposite(_equal),
    "not in": _opposite(_contains),
    "is not": _opposite(_identical),
}


def listed(items: Iterable[Any]) -> list[Any]:
    """The items of something that is unrolled."""
    identity.refuse_text(items if isinstance(items, str) else None)
    found = [item for item, _ in zip(items, range(MAX_UNROLL + 1), strict=False)]
    check_unrolled(len(found))
    return found


def _is_within(index: Expr, length: int) -> bool:
    """Whether an index is sure to lie from 0 to `length - 1`."""
    values = Ranges(current().held)(index)
    return 0 <= values.low <= values.high < length


def _position(items: Sequence[Any], index: Any) -> Any:
    """An index, checked and made to count from the start."""
    index, count = integer(index, "an index"), len(items)
    if isinstance(index, Scalar) and _is_within(index.expr, count):
        return scalars.unary(UnaryOp.INT, index)
    legal = count > 0 and select(index >= -count, index < count, False)
    require(legal, Kind.BOUNDS, f"index {index} is outside a list of {count} items")
    return index % count


def entries(source: Any) -> dict[Any, Any]:
    found = dict(source)
    identity.refuse_text(*found)
    return found


def get_item(container: Any, index: Any) -> Any:
    identity.refuse_text(index, container if isinstance(container, str) else None)
    if isinstance(index, int) and isinstance(container, tuple | list):
        _position(container, index)
    if not (isinstance(index, Scalar) and isinstance(container, Sequence | np.ndarray)):
        return container[index]
    items = listed(container.tolist() if isinstance(container, np.ndarray) else container)
    position = _position(items, index)

    def choose(numbers: Sequence[Any]) -> Any:
        counts_up = all(type(n) is int and n == place for place, n in enumerate(numbers))
        return position if counts_up else pick(position, numbers)

    return Picker(choose).join(suggested_name("item"), items)


def set_item(container: Any, index: Any, value: Any) -> None:
    if isinstance(container, np.ndarray):
        raise Fault(Kind.TYPE, "a kernel cannot change a captured numpy array; pass it instead")
    identity.refuse_text(index)
    if not isinstance(container, objects.CONTAINERS):
        container[index] = value
        return
    name = field_name(container, index)
    value = saved(value, name, Purpose.TEMPORARY)
    if not (isinstance(index, Scalar) and isinstance(container, list)):
        operator.setitem(container, index, value)  # type: ignore[arg-type]
        return
    position = _position(container, index)
    for place, old in enumerate(container):
        picker = Picker(lambda sides: select(position == place, *sides))  # noqa: B023
        container[place] = saved(picker.join(name, [value, old]), name, Purpose.TEMPORARY)


def set_attribute(owner: Any, name: str, value: Any) -> None:
    if not objects.is_tracked(owner) or name in ("__class__", "__dict__"):
        raise Fault(Kind.TYPE, f"a kernel cannot set {name} on {describe(owner)}")
    try:
        setattr(owner, name, saved(value, field_name(owner, name), Purpose.TEMPORARY))
    except AttributeError as error:
        if not hasattr(type(owner), name):  # Python says which name only when one is read
            error.name, error.obj = name, owner
        raise


def _extreme(python: Callable[..., Any], pairwise: Callable[[Any, Any], Any]) -> Any:
    def extreme(*args: Any, **kwargs: Any) -> Any:
        items = listed(args[0]) if len(args) == 1 else args
        if kwargs or not any(isinstance(item, Scalar) for item in items):
            return python(items, **kwargs)
        return functools.reduce(pairwise, items)

    return extreme


def _any(items: Iterable[Any]) -> Any:
    found: Any = False
    for item in reversed(listed(items)):
        found = select(truth(item), True, found)
    return found


def _all(items: Iterable[Any]) -> Any:
    found: Any = True
    for item in reversed(listed(items)):
        found = select(truth(item), found, False)
    return found


def _on_scalars(python: Callable[..., Any], op: UnaryOp) -> Any:
    def function(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and isinstance(args[0], Scalar):
            return scalars.unary(op, args[0])
        return python(*args, **kwargs)

    return function


def _reversed(items: Any) -> Any:
    if isinstance(items, Array):
        return reversed(list(items))
    return items[::-1] if isinstance(items, range) else reversed(items)


def _enumerate(items: Any, start: Any = 0) -> Any:
    if isinstance(items, compile_time.RunTimeRange) and items.numbered_from is None:
        return attrs.evolve(items, numbered_from=start)
    return enumerate(items, start)


def _isinstance(value: Any, classes: Any) -> bool:
    """A run-time number is the Python number that it stands for."""
    if isinstance(value, classes) or not isinstance(value, Scalar):
        return isinstance(value, classes)
    for each in classes if isinstance(classes, tuple) else typing.get_args(classes) or [classes]:
        if isinstance(each, type) and issubclass(each, int) and not packages.is_known_class(each):
            raise refusal(
                f"a run-time number does not remember whether it is a {each.__name__}; "
                "compare its value with =="
            )
    return bool(identity.answer(lambda number: isinstance(number, classes), value))


def _next(*_: object) -> Any:
    raise Fault(Kind.TYPE, "a kernel cannot use next(); index a list, or loop with `for`")


def type_of(*args: Any) -> Any:
    if len(args) == 1 and isinstance(args[0], Scalar):
        return identity.answer(type, args[0])
    return type(*args)


def _id(value: Any) -> int:
    if isinstance(value, Scalar) or id(value) in current().copies:
        raise Fault(Kind.TYPE, "id() needs an object that is known at compile time")
    return id(value)


def _without_frame(python: Callable[..., Any]) -> Callable[..., Any]:
    """These would see the compiler's variables in place of the kernel's."""

    def function(*args: Any) -> Any:
        if len(args) < (2 if python in (eval, exec) else 1):
            raise Fault(Kind.TYPE, f"a kernel cannot use {python.__name__}(); name the variables")
        return python(*args)

    return function


REPLACEMENTS: dict[int, Callable[..., Any]] = {
    id(python): replacement
    for python, replacement in (
        (range, compile_time.range),
        (print, debugging.print_values),
        (breakpoint, debugging.stop_here),
        (min, _extreme(min, scalars.minimum)),
        (max, _extreme(max, scalars.maximum)),
        (any, _any),
        (all, _all),
        (bool, _on_scalars(bool, UnaryOp.BOOL)),
        (int, _on_scalars(int, UnaryOp.INT)),
        (float, _on_scalars(float, UnaryOp.FLOAT)),
        (math.sqrt, _on_scalars(math.sqrt, UnaryOp.SQRT)),
        (math.fabs, lambda number: abs(scalars.unary(UnaryOp.FLOAT, number))),
        (len, lambda items: items.__len__() if isinstance(items, Sized) else len(items)),
        (reversed, _reversed),
        (enumerate, _enumerate),
        (isinstance, _isinstance),
        (next, _next),
        (type, type_of),
        (operator.is_, _identical),
        (operator.is_not, _opposite(_identical)),
        (id, _id),
        *((each, _without_frame(each)) for each in (dir, eval, exec, globals, locals, vars)),
        (setattr, set_attribute),
    )
}
"""By the id of a function, what a kernel calls in its place."""

NUMBER_METHODS: dict[str, Callable[..., Any]] = {
    "ceildiv": scalars.ceildiv,
    "cast": scalars.convert,
    "logical_and": lambda left, right: truth(left) & truth(right),
    "logical_or": lambda left, right: truth(left) | truth(right),
}
"""A Scalar's methods, which compile-time numbers have too."""
