"""From an Issue statement and the values of its expressions to a concrete Instruction."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.instructions.definition.operands import Operand, Role
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.scalar_unit import ScalarAccess
from ascdsl_isa.machine.core import Space, State
from ascdsl_isa.machine.granules import integer
from ascdsl_isa.program.ir import ZERO, Issue, Ref
from ascdsl_isa.program.scalar import Const, Expr

Evaluate: TypeAlias = Callable[[Expr], int | float]


def is_dynamic(issue: Issue, ref: Ref) -> bool:
    return ref.space is Space.GM or issubclass(issue.instruction, ScalarAccess)


def bind(
    issue: Issue,
    evaluate: Evaluate,
    state: Mapping[State, int] | None = None,
    relocated: Sequence[Ref] = (),
) -> Instruction:
    """The instruction that `issue` sends. Raises a Fault if a number is out of its range.

    Values, and the base, size and offset of a dynamic tensor, are never evaluated. The tensors
    in `relocated` get their places in it, from 1, as their `relocation`.
    """
    return Binder(issue, relocated).bind(evaluate, state or {})


class Binder:
    """Does what `bind` does, again and again. An operand that cannot vary is converted once."""

    def __init__(self, issue: Issue, relocated: Sequence[Ref] = ()) -> None:
        self._issue, self._given = issue, dict(issue.operands)
        self._relocations = {ref: number for number, ref in enumerate(relocated, 1)}
        self._varying = list(filter(self._may_vary, issue.instruction.operands))
        self._first: dict[str, Any] | None = None

    def bind(self, evaluate: Evaluate, state: Mapping[State, int]) -> Instruction:
        issue = self._issue

        def concrete(operand: Operand, given: Any) -> Any:
            if operand.role is Role.TENSOR:
                relocation = self._relocations.get(given, 0)
                dynamic = given and is_dynamic(issue, given)
                return given and _tensor(operand, given, evaluate, dynamic, relocation)
            if operand.role is Role.NUMBER:
                return checked_number(issue.instruction, operand, evaluate(given))
            return given if operand.role is Role.CONSTANT else None

        if self._first is None:
            self._first = _converted(issue.instruction.operands, self._given, concrete, state)
            return issue.instruction(**self._first)
        varying = _converted(self._varying, self._given, concrete, state)
        return issue.instruction(**self._first | varying)

    def _may_vary(self, operand: Operand) -> bool:
        if operand.state is not None or operand.many:
            return True
        given = self._given[operand.name]
        if operand.role is Role.TENSOR:
            return bool(given) and not (is_dynamic(self._issue, given) and given.which == ZERO)
        return operand.role is Role.NUMBER and not isinstance(given, Const)


def sketch(
    issue: Issue, *, checked: bool = True, state: Mapping[State, int] | None = None
) -> Instruction:
    """The instruction's form: real dtypes, spaces and constants, and stand-ins for the rest.

    If `checked`, constant numbers are real too, and one that is out of range raises a Fault.
    """

    def stand_in(operand: Operand, given: Any) -> Any:
        if operand.role is Role.TENSOR:
            return given and Tensor(
                operand.name, given.candidates[0].name, given.space, given.dtype
            )
        if operand.role is Role.NUMBER:
            if checked and isinstance(given, Const):
                return checked_number(issue.instruction, operand, given.value)
            return next(iter(operand.type)) if _is_enum(operand) else operand.low
        return given if operand.role is Role.CONSTANT else None

    fields = _converted(issue.instruction.operands, dict(issue.operands), stand_in, state or {})
    return issue.instruction(**fields)


def checked_number(definition: type[Instruction], operand: Operand, number: int | float) -> Any:
    if operand.type is None:
        return number
    if operand.type is bool:
        return bool(number)

    def refusal(kind: Kind, rule: str) -> Fault:
        return Fault(kind, f"{definition.mnemonic}: {operand.name} is {number}, but must be {rule}")

    if isinstance(number, float):
        raise refusal(Kind.TYPE, "an integer; use // or int()")
    if _is_enum(operand):
        if number not in list(operand.type):
            raise refusal(Kind.RANGE, f"a {operand.type.__name__}")
        return operand.type(number)
    if operand.unit == "bits":
        return number & operand.high
    if not operand.low <= number <= operand.high:
        unit = f" ({operand.unit})" if operand.unit else ""
        raise refusal(Kind.RANGE, f"from {operand.low} to {operand.high}{unit}")
    return integer(number)


def _is_enum(operand: Operand) -> bool:
    return isinstance(operand.type, enum.EnumType)


def _converted(
    operands: Sequence[Operand],
    given: Mapping[str, Any],
    convert: Callable[[Operand, Any], Any],
    state: Mapping[State, int],
) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for operand in operands:
        if operand.state is not None:
            fields[operand.name] = state.get(operand.state, 0)
        elif operand.many:
            fields[operand.name] = tuple(convert(operand, each) for each in given[operand.name])
        else:
            fields[operand.name] = convert(operand, given[operand.name])
    return fields


def _tensor(
    operand: Operand, ref: Ref, evaluate: Evaluate, dynamic: bool, relocation: int
) -> Tensor:
    which, count = int(evaluate(ref.which)), len(ref.candidates)
    if not -count <= which < count:
        names = ", ".join(candidate.name for candidate in ref.candidates)
        raise Fault(Kind.BOUNDS, f"index {which} is outside the {count} tensors {names}")
    chosen = ref.candidates[which]
    if dynamic:
        return Tensor(
            operand.name,
            chosen.name,
            ref.space,
            ref.dtype,
            dynamic=True,
            bypass_l2=chosen.bypass_l2,
        )
    base, size = integer(evaluate(chosen.base)), integer(evaluate(chosen.size))
    address = base + integer(evaluate(ref.offset))
    extent = None if size == -1 else size
    return Tensor(
        operand.name,
        chosen.name,
        ref.space,
        ref.dtype,
        address,
        base,
        extent,
        relocation=relocation,
    )
