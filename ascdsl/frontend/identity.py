"""Refuses tests that would look at the compiler's stand-in for a run-time value.

A stand-in answers `==`, `if` and `isinstance` itself. Python does not ask it about `is`, `type` or
`hasattr`, and a string cannot tell that a run-time number was formatted into it.
"""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterable, Sequence
from types import FrameType
from typing import Any

from ascdsl.frontend import objects
from ascdsl.frontend.bytecode import Operand, Test
from ascdsl.frontend.heap import Heap
from ascdsl.frontend.joins import Choice, Unset
from ascdsl.language import messages
from ascdsl.language.context import current, is_library
from ascdsl.language.scalars import PYTHON_TYPES, Scalar, describe, is_number, refusal
from ascdsl_isa.diagnostics import Fault
from ascdsl_isa.program.scalar import (
    Binary,
    BinaryOp,
    Const,
    Reg,
    Select,
    Type,
    Unary,
    UnaryOp,
    children,
)

_UNKNOWN: Any = object()
_TO_FLOAT = (BinaryOp.DIV, UnaryOp.FLOAT, UnaryOp.SQRT)
_PASSING_TEXT_ON = ("append", "bool", "format", "isinstance", "join", "print", "str", "type")
_IGNORING_ITEMS = (
    "copy",
    "enumerate",
    "extend",
    "iter",
    "len",
    "list",
    "pop",
    "reversed",
    "tuple",
    "zip",
)


def python_types(value: Scalar) -> set[type]:
    """The types that it may have in Python. A register has the widest of those that meet in it."""
    sources, found = current().sources, set()
    pending, seen = [value.expr], set()
    while pending:
        if (expr := pending.pop()) in seen:
            continue
        seen.add(expr)
        found.add(expr.type)
        match expr:
            case Reg():
                pending += sources.get(expr, ())
            case Select():
                pending += expr.then, expr.otherwise
            case Binary(op=BinaryOp.MIN | BinaryOp.MAX):
                pending += expr.left, expr.right
            case Binary(op=op) | Unary(op=op) if expr.type is Type.FLOAT and op not in _TO_FLOAT:
                floats = [part for part in children(expr) if part.type is Type.FLOAT]
                pending += () if any(type(part) is Const for part in floats) else floats
    return {PYTHON_TYPES[each] for each in found}


def answer(question: Callable[[Any], Any], value: Scalar) -> Any:
    """What a question about its type gives for the Python number that a Scalar stands for."""
    first, *others = (question(cls()) for cls in python_types(value))
    if any(other != first for other in others):
        raise refusal(
            f"the type of {describe(value)} depends on the path that was taken; give it one type "
            "with int() or float()"
        )
    return first


def refuse_identity(left: Any, right: Any) -> None:
    """Raises a Fault unless `left is right` has the answer here that it has on a core."""
    if is_number(left) and is_number(right) and Scalar in (type(left), type(right)):
        raise refusal("`is` cannot compare run-time numbers; use ==")
    if type(left) is not type(right) or left is right:
        return
    context = current()
    is_copy = id(left) in context.copies or id(right) in context.copies
    if is_copy and not is_library(context.calls[-1].file):
        raise refusal(
            f"{describe(left)} that is chosen at run time is a copy, so it cannot be compared by "
            "identity; keep the index or the condition that chose it, and test that"
        )


def refuse_text(*values: Any) -> None:
    """Raises a Fault if a string among them, or in a container among them, has a run-time part."""
    if current().formatted and any(map(messages.holds_value, strings_in(values))):
        raise text_refusal()


def text_refusal() -> Fault:
    return refusal(
        "a string with a run-time value in it can only be printed, or be the message of an "
        "assert or a raise; decide by the value itself, or unroll the loop with asc.static_range"
    )


def refuse_reading_text(function: Any, operands: Sequence[Any]) -> None:
    """Checks a call of a function that is not written in Python."""
    if not current().formatted or getattr(function, "__name__", "") in _PASSING_TEXT_ON:
        return
    if isinstance(function, type) and issubclass(function, BaseException):
        return
    given = [getattr(function, "__self__", None), *operands]
    if getattr(function, "__name__", "") in _IGNORING_ITEMS:
        given = [each for each in given if isinstance(each, str)]
    refuse_text(*given)


def strings_in(values: Iterable[Any], depth: int = 4) -> Iterable[str]:
    for value in values:
        if isinstance(value, str):
            yield value
        elif depth and isinstance(value, tuple | list):
            yield from strings_in(value, depth - 1)


def refuse_test(test: Test, frame: FrameType, heap: Heap) -> None:
    """Checks a test that plain Python is about to make."""
    sides = [_candidates(operand, frame, heap) for operand in test.operands]
    deceives = test.what in ("id", "type")
    if test.what in ("dir", "hasattr", "vars") and sides:
        fields = [each for owner in sides[0] for each in _fields(owner, sides[1:])]
        names = [name for side in sides[1:] for name in side if isinstance(name, str)]
        deceives = any(hasattr(Scalar, name) != hasattr(int, name) for name in names)
        sides = [sides[0], [each for each in fields if isinstance(each, Unset)]]
    if test.what == "isinstance" and sides:
        classes = _value(test.operands[-1], frame) if len(sides) == 2 else _UNKNOWN
        sides, deceives = sides[:1], any(_hides_class(each, classes) for each in sides[0])
    for value in (value for side in sides for value in side):
        if isinstance(value, Unset):
            value.refuse()
        if isinstance(value, Choice) or (isinstance(value, Scalar) and deceives):
            raise refusal(
                f"plain Python cannot use `{test.what}` on a value that is known only at run "
                f"time; mark {frame.f_code.co_name} with @asc.jit"
            )
    if test.what == "is":
        for left, right in ((left, right) for left in sides[0] for right in sides[1]):
            refuse_identity(left, right)


def _hides_class(value: Any, classes: Any) -> bool:
    if not isinstance(value, Scalar):
        return False
    if classes is _UNKNOWN:
        return len(python_types(value)) > 1
    return len({issubclass(cls, classes) for cls in python_types(value)}) > 1


def _fields(owner: Any, names: Sequence[Sequence[Any]]) -> list[Any]:
    held = objects.contents(owner) if objects.is_tracked(owner) else {}
    wanted = [name for side in names for name in side if isinstance(name, str)]
    return [held.get(name) for name in wanted] if wanted else list(held.values())


def _candidates(operand: Operand, frame: FrameType, heap: Heap) -> list[Any]:
    """The operand's value. If that is unknown, one stand-in of each kind that it might be."""
    if (value := _value(operand, frame)) is not _UNKNOWN:
        return [value]
    roots = [*frame.f_locals.values(), *map(frame.f_globals.get, frame.f_code.co_names)]
    inside = [part for obj in heap.reachable(*roots) for part in objects.parts(obj)]
    stand_ins = (each for each in (*roots, *inside) if isinstance(each, Choice | Scalar | Unset))
    return list({type(each): each for each in stand_ins}.values())


def _value(operand: Operand, frame: FrameType) -> Any:
    """It runs none of the user's code."""
    match operand:
        case "constant", value:
            return value
        case "name", name:
            scopes = (frame.f_locals, frame.f_globals, frame.f_builtins)
            return next((scope[name] for scope in scopes if name in scope), _UNKNOWN)
        case "attribute", inner, name if (owner := _value(inner, frame)) is not _UNKNOWN:
            if objects.is_tracked(owner) and name in (held := objects.contents(owner)):
                return held[name]
            if name == "__class__":
                return type(owner)
            found = inspect.getattr_static(owner, name, _UNKNOWN)
            if isinstance(owner, tuple) and name in getattr(owner, "_fields", ()):
                return getattr(owner, name)
            return _UNKNOWN if hasattr(type(found), "__get__") else found
        case ("tuple", *members):
            values = tuple(_value(member, frame) for member in members)
            return _UNKNOWN if any(each is _UNKNOWN for each in values) else values
        case "item", inner, index:
            container, key = _value(inner, frame), _value(index, frame)
            if type(container) in (dict, list, tuple) and type(key) in (int, str):
                with contextlib.suppress(LookupError, TypeError):
                    return container[key]
    return _UNKNOWN
