"""Runs the scalar code of a vector function: its loops, branches and address arithmetic."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from ascdsl_isa.diagnostics import Fault, KernelError, Kind
from ascdsl_isa.instructions.vector.formulas import as_element
from ascdsl_isa.program import ir, scalar
from ascdsl_isa.program.scalar import INT_MAX, INT_MIN, BinaryOp, Expr, Type, UnaryOp

MAX_STATEMENTS = 200_000

_UNARY: dict[UnaryOp, Callable[[Any], Any]] = dict(
    zip(
        UnaryOp,
        (operator.neg, operator.invert, operator.not_, abs, math.sqrt, bool, int, float),
        strict=True,
    )
)
_BINARY: dict[BinaryOp, Callable[[Any, Any], Any]] = {
    BinaryOp.ADD: operator.add,
    BinaryOp.SUB: operator.sub,
    BinaryOp.MUL: operator.mul,
    BinaryOp.DIV: operator.truediv,
    BinaryOp.FLOOR_DIV: operator.floordiv,
    BinaryOp.MOD: operator.mod,
    BinaryOp.POW: lambda base, power: base**power if math.pow(base, power) else 0 * base,
    BinaryOp.AND: operator.and_,
    BinaryOp.OR: operator.or_,
    BinaryOp.XOR: operator.xor,
    BinaryOp.SHL: lambda number, places: number << min(places, 64),
    BinaryOp.SHR: operator.rshift,
    BinaryOp.MIN: min,
    BinaryOp.MAX: max,
    BinaryOp.LT: operator.lt,
    BinaryOp.LE: operator.le,
    BinaryOp.GT: operator.gt,
    BinaryOp.GE: operator.ge,
    BinaryOp.EQ: operator.eq,
    BinaryOp.NE: operator.ne,
}


class Listener(Protocol):
    def issue(self, issue: ir.Issue, evaluate: Callable[[Expr], Any]) -> None: ...

    def boundary(self, loop: object | None, first: bool = False) -> None:
        """An iteration of one run of a loop begins, or with None the run has ended."""


class Control:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._values: dict[Any, Any] = {}
        self._statements = 0

    def run(self, function: ir.Program, arguments: Sequence[object]) -> None:
        """Raises KernelError at the statement inside the function that faults."""
        for parameter, argument in zip(function.parameters, arguments, strict=True):
            self._store(parameter.register, argument)
        with np.errstate(all="ignore"):
            self._body(function.body)

    def _body(self, body: ir.Body) -> ir.Statement | None:
        """Returns the jump that left it, if one did."""
        for statement in body:
            try:
                self._count()
                if jump := self._statement(statement):
                    return jump
            except Fault as fault:
                raise KernelError([fault.at(statement.site)]) from None
        return None

    def _count(self) -> None:
        self._statements += 1
        if self._statements > MAX_STATEMENTS:
            raise Fault(
                Kind.LIMIT,
                f"one call of a vector function runs more than {MAX_STATEMENTS} statements; "
                "check its loop bounds, or split the work over several calls",
            )

    def _statement(self, statement: ir.Statement) -> ir.Statement | None:
        match statement:
            case ir.Issue():
                self._listener.issue(statement, self.evaluate)
            case ir.Assign():
                self._store(statement.destination, self.evaluate(statement.value))
            case ir.If():
                taken = self.evaluate(statement.condition)
                return self._body(statement.then if taken else statement.otherwise)
            case ir.For():
                return self._loop(statement)
            case ir.Inlined():
                self._body(statement.body)
            case ir.Assert() if not self.evaluate(statement.condition):
                values = map(self.evaluate, statement.values)
                raise Fault(statement.kind, statement.message.format(*values))
            case ir.Break() | ir.Continue() | ir.Return():
                return statement
        return None

    def _loop(self, loop: ir.For) -> ir.Statement | None:
        start, stop, step = map(self.evaluate, (loop.start, loop.stop, loop.step))
        if step == 0:
            raise Fault(Kind.RANGE, "the step of a range cannot be 0")
        this_run, jump = object(), None
        for counter in range(start, stop, step):
            self._count()
            self._values[loop.counter] = counter
            self._listener.boundary(this_run, first=counter == start)
            if isinstance(jump := self._body(loop.body), ir.Break | ir.Return):
                break
        self._listener.boundary(None)
        return jump if isinstance(jump, ir.Return) else None

    def _store(self, place: scalar.Reg | scalar.Element, value: Any) -> None:
        converts = place.type is Type.FLOAT and isinstance(value, int)
        self._values[self._key(place)] = float(value) if converts else value

    def _key(self, place: scalar.Reg | scalar.Element) -> object:
        if isinstance(place, scalar.Reg):
            return place
        index, array = self.evaluate(place.index), place.array
        if not -array.length <= index < array.length:
            raise Fault(
                Kind.BOUNDS, f"index {index} is outside the {array.length} items of {array.name}"
            )
        return array, index % array.length

    def evaluate(self, expr: Expr) -> Any:
        match expr:
            case scalar.Const():
                return expr.value
            case scalar.Reg() | scalar.Element():
                return self._values.get(self._key(expr), 0)
            case scalar.Binary():
                sides = self.evaluate(expr.left), self.evaluate(expr.right)
                return _checked(expr.op.value, _BINARY[expr.op], *sides)
            case scalar.Unary():
                return _checked(expr.op.value, _UNARY[expr.op], self.evaluate(expr.operand))
            case scalar.Select():
                return self.evaluate(expr.then if self.evaluate(expr.condition) else expr.otherwise)
            case scalar.Convert():
                return _number(as_element(self.evaluate(expr.operand), expr.dtype), expr.type)
            case scalar.Bitcast():
                held = as_element(self.evaluate(expr.operand), expr.source)
                return _number(held.view(expr.dtype.numpy), expr.type)
        raise Fault(
            Kind.TYPE,
            f"a vector function cannot read {expr.value}; read it outside and pass it in",
        )


def _number(element: Any, kind: Type) -> float:
    return float(element) if kind is Type.FLOAT else int(element.astype(np.int64))


def _checked(symbol: str, function: Callable[..., Any], *sides: Any) -> Any:
    try:
        result = function(*sides)
    except (ArithmeticError, ValueError) as error:
        raise Fault(Kind.RANGE, f"{symbol} of {' and '.join(map(str, sides))}: {error}") from None
    if isinstance(result, int) and not INT_MIN <= result <= INT_MAX:
        raise Fault(Kind.RANGE, f"{symbol} of {' and '.join(map(str, sides))} overflows 64 bits")
    return result
