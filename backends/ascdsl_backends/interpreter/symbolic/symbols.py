"""Numbers that record what is done with them."""

from __future__ import annotations

import contextvars
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ascdsl_backends.interpreter.bytecode.operations import Op, as_word
from ascdsl_isa.program.scalar import INT_MAX, INT_MIN, Type

_MANTISSA_BITS = 53
_ROUNDER = 1.5 * 2**52
"""Adding this to a smaller float leaves no bits for its fraction, so it is rounded to even."""
_IDENTITIES = {
    *((op, neutral, side) for op, neutral in ((Op.ADD, 0), (Op.MUL, 1)) for side in (True, False)),
    (Op.SUB, 0, True),
    (Op.FLOOR_DIV, 1, True),
}
"""An operation, a constant that changes nothing, and whether the Symbol stands on the left."""


class Untraceable(Exception):
    """No template can stand for this run."""


Expression: TypeAlias = tuple[Any, ...]
"""An Op, the expressions that must have run before it, and its operands, all by their numbers."""


class Expressions(dict[Expression | int, int]):
    """Gives equal expressions one number, so that traces can share them. An int is a constant."""

    def __init__(self) -> None:
        self.listed: list[Any] = []

    def __missing__(self, expression: Expression | int) -> int:
        if not isinstance(expression, int):  # the garbage collector skips tuples of plain numbers
            expression = int(expression[0]), *expression[1:]
        number = self[expression] = len(self.listed)
        self.listed.append(expression)
        return number


class Trace:
    """One run on Symbols. Inside its `with` block, it is the value of TRACE."""

    def __init__(self, expressions: Expressions, kept: dict[object, Any]) -> None:
        self.expressions = expressions
        self.kept = kept
        """What its templates refer to by address. It lives as long as they do."""
        self.guards: dict[int, int] = {}
        """The word that each of these expressions must give, in the order of the run."""
        self.latest_call: tuple[int, ...] = ()
        self._symbols: dict[int, Symbol] = {}

    def __enter__(self) -> Trace:
        self._token = TRACE.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        """A Symbol that outlives its run, as in a cache, is a constant."""
        TRACE.reset(self._token)
        while self._symbols:
            self._symbols.popitem()[1].varies = False

    def expression(self, op: Op, *operands: Any, after: tuple[int, ...] = ()) -> int:
        return self.expressions[op, after, *map(self.operand, operands)]

    def operand(self, number: Any) -> int:
        if type(number) is Symbol and number.varies:
            return number.expression
        return self.expressions[number if type(number) is int else _word(value_of(number))]

    def symbol(self, expression: int, value: float) -> Any:
        """The result of an expression, which is `value` in this run."""
        if expression not in self._symbols:
            self._symbols[expression] = Symbol(self, expression, value)
        return self._symbols[expression]


TRACE: contextvars.ContextVar[Trace | None] = contextvars.ContextVar("TRACE", default=None)


class Symbol:
    """An int or a float in a Trace. It is no subclass of those, so nothing can read it unnoticed.

    Arithmetic gives another Symbol, and a comparison becomes a guard. Any other use *pins* it:
    its present value becomes a guard. That is always right, but the template then fits less often.
    """

    __slots__ = ("expression", "trace", "value", "varies")
    __array_ufunc__ = None  # numpy then leaves its operators to ours

    def __init__(self, trace: Trace, expression: int, value: Any) -> None:
        self.trace, self.expression, self.value, self.varies = trace, expression, value, True

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance` sees the type of its value."""
        return type(self.value)

    def __bool__(self: Any) -> bool:
        return bool(self != 0)

    def __neg__(self: Any) -> Any:
        return self * -1

    def __pos__(self) -> Any:
        return self

    def __invert__(self: Any) -> Any:
        return self ^ -1

    def __abs__(self: Any) -> Any:
        return self if self > 0 else 0 - self

    def __round__(self: Any, places: int | None = None) -> Any:
        if places is None and isinstance(self, float) and abs(self) < _ROUNDER / 3:
            whole = self + _ROUNDER - _ROUNDER
            if varies(whole):
                return _converted(whole, Op.TO_INT, int)
        return round(pinned(self), places)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __getattr__(self, name: str) -> Any:
        return getattr(pinned(self), name)

    def __array__(self, dtype: Any = None, copy: object = None) -> Any:
        return np.array(pinned(self), dtype)


def value_of(number: Any) -> Any:
    """Its value in this run, without a guard."""
    return number.value if type(number) is Symbol else number


def varies(number: Any) -> bool:
    return type(number) is Symbol and number.varies


def pinned(number: Any) -> Any:
    if type(number) is not Symbol:
        return number
    if number.varies:
        number.trace.guards[number.expression], number.varies = _word(number.value), False
    return number.value


def _word(number: float) -> int:
    return as_word(number, Type.FLOAT) if isinstance(number, float) else int(number)


def _applied(function: Callable[[Any, Any], Any], op: Op, left: Any, right: Any) -> Any:
    """The result as a Symbol, or as a plain value if it is constant or cannot be recorded."""
    a, left_varies = (left.value, left.varies) if type(left) is Symbol else (left, False)
    b, right_varies = (right.value, right.varies) if type(right) is Symbol else (right, False)
    result = function(a, b)
    if not (left_varies or right_varies):
        return result
    symbol, other = (left, right) if left_varies else (right, left)
    trace = symbol.trace
    if isinstance(a, int) and isinstance(b, int) and function is not operator.truediv:
        if type(other) is int and (op, other, left_varies) in _IDENTITIES:
            return symbol
        if left is right and op is Op.SUB:
            return 0
        if INT_MIN <= a <= INT_MAX and INT_MIN <= b <= INT_MAX and INT_MIN <= result <= INT_MAX:
            expression = trace.expressions[op, (), trace.operand(left), trace.operand(right)]
            return trace.symbol(expression, result)
        if isinstance(result, bool):
            return result  # no word is as large as the constant
        if op is Op.AND and symbol >= 0:
            return symbol & (other & INT_MAX)
    elif _is_exact_as_float(left) and _is_exact_as_float(right):
        op = op if op >= Op.FLOAT_ADD else Op[f"FLOAT_{op.name}"]
        return trace.symbol(trace.expression(op, _as_float(left), _as_float(right)), result)
    return function(pinned(left), pinned(right))


def _is_exact_as_float(number: Any) -> bool:
    if isinstance(number, int):
        return number >> _MANTISSA_BITS == 0
    return isinstance(number, float)


def _as_float(number: Any) -> Any:
    if not varies(number):
        return float(value_of(number))
    return number if isinstance(number, float) else _converted(number, Op.TO_FLOAT, float)


def _converted(symbol: Any, op: Op, kind: type) -> Any:
    return symbol.trace.symbol(symbol.trace.expression(op, symbol), kind(symbol.value))


def _add_arithmetic(method: str, op: Op) -> None:
    function = getattr(operator, f"__{method}__")
    setattr(Symbol, f"__{method}__", lambda self, other: _applied(function, op, self, other))
    setattr(Symbol, f"__r{method}__", lambda self, other: _applied(function, op, other, self))


def _is_just(number: Any, constant: Any) -> bool:
    """If so, it is pinned, and all that follows from it needs no code."""
    return type(constant) is int and value_of(number) == constant and pinned(number) == constant


def _add_comparison(method: str, op: Op, mirrored: str) -> None:
    function = getattr(operator, method)

    def compare(left: Any, right: Any) -> Any:
        if isinstance(left, int) and (left is right or (op >= Op.EQ and _is_just(left, right))):
            return function(0, 0)
        return pinned(_applied(function, op, left, right))

    setattr(Symbol, f"__{mirrored}__", lambda self, other: compare(other, self))
    setattr(Symbol, f"__{method}__", compare)


def _add_pinning(method: str, function: Callable[..., Any]) -> None:
    setattr(Symbol, f"__{method}__", lambda self, *rest: function(pinned(self), *rest))


for _method, _op in {
    "add": Op.ADD, "sub": Op.SUB, "mul": Op.MUL, "truediv": Op.FLOAT_DIV, "floordiv": Op.FLOOR_DIV,
    "mod": Op.MOD, "and": Op.AND, "or": Op.OR, "xor": Op.XOR, "lshift": Op.SHL, "rshift": Op.SHR,
}.items():  # fmt: skip
    _add_arithmetic(_method, _op)
for _method, _mirrored in {"lt": "gt", "le": "ge", "eq": "eq", "ne": "ne"}.items():
    _add_comparison(_method, Op[_method.upper()], _mirrored)
for _function in (operator.index, int, float, hash, repr, str, format, pow):
    _add_pinning(_function.__name__, _function)
