"""The rules of type and shape that every statement keeps, whatever the target."""

from __future__ import annotations

import re
from typing import Any

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.operands import MAX_VALUES, Operand, Role
from ascdsl_isa.instructions.scalar_unit import EndBlock, GetSystemCycle, ScalarAccess
from ascdsl_isa.machine.core import Space
from ascdsl_isa.program.ir import Assert, Assign, For, If, Issue, Parameter, Ref, Statement, While
from ascdsl_isa.program.scalar import (
    INT_MAX,
    INT_MIN,
    INTEGER_ONLY,
    Array,
    Binary,
    Bitcast,
    Const,
    Convert,
    Element,
    Expr,
    Reg,
    Type,
    Unary,
    UnaryOp,
    children,
    type_holding,
)
from ascdsl_isa.program.traversal import given_operands, refs

MAX_NESTING = 100
"""How deep statements, and expressions, may nest."""
MAX_ARRAY_LENGTH = 1 << 16

_WRITTEN_ROLES = [role for role in Role if role is not Role.STATE]
_WIDENING = (Type.BOOL, Type.INT, Type.FLOAT)


def too_deep(what: str) -> Fault:
    return Fault(Kind.LIMIT, f"{what} nest more than {MAX_NESTING} deep; split them up")


def result_type(issue: Issue) -> Type | None:
    """The type of the scalar that the instruction gives, if it gives one."""
    if issue.instruction is GetSystemCycle:
        return Type.INT
    if issubclass(issue.instruction, ScalarAccess):
        for operand, given in refs(issue):
            if operand.reads and isinstance(given, Ref):
                return type_holding(given.dtype)
    return None


class Wellformedness:
    """Checks the parts of one Program. Each method raises a Fault."""

    def __init__(self) -> None:
        self._named: dict[str, Reg | Array] = {}
        self._heights: dict[int, int] = {}  # by identity, since expressions share their parts

    def parameter(self, parameter: Parameter) -> None:
        register = parameter.register
        if register.name in self._named:
            raise Fault(Kind.TYPE, f"two parameters are called {register.name}; rename one")
        self._name(register)
        if parameter.pointee is not None and register.type is not Type.INT:
            raise Fault(Kind.TYPE, f"the pointer {register.name} needs an int register")

    def statement(self, statement: Statement) -> None:
        """Checks the statement itself, and not those nested in it."""
        match statement:
            case Issue():
                self._issue(statement)
            case Assign():
                self._expression(statement.value)
                self._assignment(statement.destination, statement.value.type)
            case For():
                self._assignment(statement.counter, Type.INT)
                for bound in (statement.counter, statement.start, statement.stop, statement.step):
                    self._integer(bound, "a loop's counter and range")
            case If() | While():
                self._expression(statement.condition)
            case Assert():
                for expr in (statement.condition, *statement.values):
                    self._expression(expr)
                _check_message(statement)

    def _issue(self, issue: Issue) -> None:
        mnemonic = issue.instruction.mnemonic
        if issue.instruction is EndBlock:
            raise Fault(Kind.TYPE, f"only the simulator issues {mnemonic}; use return")
        _check_operand_list(issue)
        operands = list(given_operands(issue, *_WRITTEN_ROLES))
        for operand, given in operands:
            self._operand(f"{mnemonic}: {operand.name}", operand, given)
        if sum(isinstance(given, Ref) and given.space is Space.GM for _, given in operands) > 1:
            raise Fault(
                Kind.TYPE, f"{mnemonic} has several operands in GM; go through an on-chip buffer"
            )
        if (values := sum(operand.role is Role.VALUE for operand, _ in operands)) > MAX_VALUES:
            raise Fault(
                Kind.LIMIT, f"{mnemonic} is given {values} values, but carries at most {MAX_VALUES}"
            )
        gives = result_type(issue)
        if issue.result is None:
            if gives is not None:
                raise Fault(Kind.TYPE, f"{mnemonic} gives a result; assign it to a register")
        elif gives is None:
            raise Fault(Kind.TYPE, f"{mnemonic} gives no result to assign to {issue.result.name}")
        else:
            self._assignment(issue.result, gives)

    def _operand(self, what: str, operand: Operand, given: Any) -> None:
        if operand.role is Role.TENSOR:
            self._tensor(what, operand, given)
        elif operand.role is Role.CONSTANT:
            if not isinstance(given, operand.type):
                raise Fault(Kind.TYPE, f"{what} must be a constant {operand.type.__name__}")
        elif not isinstance(given, Expr):
            raise Fault(Kind.TYPE, f"{what} must be a scalar")
        elif not _is_bit_pattern(given):
            self._expression(given)
            whole = operand.role is Role.NUMBER and operand.type not in (None, bool, float)
            if whole and given.type is Type.FLOAT:
                shown = given.value if isinstance(given, Const) else "a float"
                raise Fault(
                    Kind.TYPE, f"{what} is {shown}, but must be an integer; use // or int()"
                )

    def _tensor(self, what: str, operand: Operand, ref: Any) -> None:
        if not isinstance(ref, Ref) or not ref.candidates:
            raise Fault(Kind.TYPE, f"{what} must be a tensor")
        for candidate in ref.candidates:
            if candidate.space not in operand.spaces:
                legal = " or ".join(space.name for space in operand.spaces)
                raise Fault(
                    Kind.TYPE,
                    f"{what} must be in {legal}, but {candidate.name} is in {candidate.space.name}",
                )
            if candidate.space is not ref.space:
                raise Fault(
                    Kind.TYPE,
                    f"{what} chooses between {ref.space.name} and {candidate.space.name} at run "
                    "time; its tensors must share a buffer",
                )
            self._integer(candidate.base, f"the address of {candidate.name}")
            self._integer(candidate.size, f"the size of {candidate.name}")
        self._integer(ref.offset, f"{what}'s offset")
        self._integer(ref.which, f"{what}'s choice of tensor")

    def _assignment(self, destination: Reg | Element, source: Type) -> None:
        self._expression(destination)
        if _WIDENING.index(source) > _WIDENING.index(destination.type):
            name = destination.name if isinstance(destination, Reg) else destination.array.name
            holds = destination.type.value
            raise Fault(
                Kind.TYPE,
                f"{name} has type {holds}, but the value has type {source.value}; "
                f"convert it with {holds}()",
            )

    def _integer(self, expr: Expr, what: str) -> None:
        self._expression(expr)
        if expr.type is Type.FLOAT:
            raise Fault(Kind.TYPE, f"{what} cannot be a float; use // or int()")

    def _expression(self, expr: Expr, depth: int = 1) -> int:
        """Returns the expression's height."""
        height = self._heights.get(id(expr), 0)
        if max(depth, depth + height - 1) > MAX_NESTING:
            raise too_deep("expressions")
        if not height:
            self._node(expr)
            parts = children(expr)
            if isinstance(expr, Convert | Bitcast) and _is_bit_pattern(expr.operand):
                parts = ()
            height = 1 + max((self._expression(part, depth + 1) for part in parts), default=0)
            self._heights[id(expr)] = height
        return height

    def _node(self, expr: Expr) -> None:
        match expr:
            case Reg():
                self._name(expr)
            case Const(value=int(number)) if not INT_MIN <= number <= INT_MAX:
                raise Fault(Kind.RANGE, f"{number} does not fit a 64-bit integer")
            case Element(array=array):
                self._name(array)
                if not 0 < array.length <= MAX_ARRAY_LENGTH:
                    raise Fault(
                        Kind.LIMIT,
                        f"{array.name} has {array.length} elements; "
                        f"an array of registers has from 1 to {MAX_ARRAY_LENGTH}",
                    )
                _refuse_floats(expr, f"an index into {array.name}")
            case Unary(op=UnaryOp.INVERT):
                _refuse_floats(expr, "the operand of ~")
            case Binary(op=op) if op in INTEGER_ONLY:
                _refuse_floats(expr, f"an operand of {op.value}")
            case Bitcast(source=source, dtype=dtype) if source.bits != dtype.bits:
                raise Fault(
                    Kind.TYPE, f"a bitcast keeps the width, but {source} and {dtype} differ in it"
                )

    def _name(self, storage: Reg | Array) -> None:
        if not storage.name:
            raise Fault(Kind.TYPE, "a register needs a name")
        if self._named.setdefault(storage.name, storage) != storage:
            raise Fault(Kind.TYPE, f"{storage.name} names registers of two types; rename one")


def _check_operand_list(issue: Issue) -> None:
    mnemonic = issue.instruction.mnemonic
    declared = [operand for operand in issue.instruction.operands if operand.role is not Role.STATE]
    names = [operand.name for operand in declared]
    if [name for name, _ in issue.operands] != names:
        raise Fault(Kind.TYPE, f"{mnemonic} takes ({', '.join(names)}), in that order")
    for operand, (name, given) in zip(declared, issue.operands, strict=True):
        if given is None and operand.default is not None:
            raise Fault(Kind.TYPE, f"{mnemonic} needs {name}")
        if operand.many and not isinstance(given, tuple):
            raise Fault(Kind.TYPE, f"{mnemonic}: {name} must be a list")


def _check_message(assertion: Assert) -> None:
    rest, fields = re.subn(r"\{\}", "", re.sub(r"\{\{|\}\}|(\{\})", r"\1", assertion.message))
    if fields != len(assertion.values) or "{" in rest or "}" in rest:
        raise Fault(
            Kind.TYPE,
            "the message needs one {} for each value that follows it, and {{ or }} for a brace",
        )


def _is_bit_pattern(expr: Expr) -> bool:
    """An unsigned constant past the largest integer. No arithmetic takes one."""
    return isinstance(expr, Const) and expr.type is Type.INT and INT_MAX < expr.value < 1 << 64


def _refuse_floats(expr: Expr, what: str) -> None:
    if any(child.type is Type.FLOAT for child in children(expr)):
        raise Fault(Kind.TYPE, f"{what} cannot be a float; convert it with int()")
