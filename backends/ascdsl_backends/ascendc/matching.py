"""From the slots of a C++ call to the instruction that is spelled that way."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs

from ascdsl_backends.ascendc.overloads import DIRECT, Candidate, Overload
from ascdsl_backends.ascendc.vocabulary import members
from ascdsl_backends.interpreter.bytecode.operations import as_number
from ascdsl_isa.diagnostics import Fault, Kind, Site
from ascdsl_isa.instructions.definition.operands import Operand, Role
from ascdsl_isa.instructions.definition.spelling import ElementType, StaticCast, spelling_of
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DTYPES, DType
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.ir import Allocation, Issue, Ref
from ascdsl_isa.program.scalar import Const, Reg, Type


@attrs.frozen
class _Number:
    value: Const | Reg
    """A register stands for a value that goes with each record."""
    dtype: DType | None


class _Mismatch(Fault):
    """Why a call is not one candidate. The candidate that got furthest explains a refusal."""

    def __init__(self, progress: int, message: str) -> None:
        super().__init__(Kind.TYPE, message)
        self.progress = progress


def issue_for(
    overload: Overload, terms: list[Any], site: Site, target: Target, name_of: Callable[[int], str]
) -> Issue:
    """`terms` are the slots as the program described them. Raises a Fault if nothing fits."""
    registers = (f"value{count}" for count in itertools.count())
    given = {
        slot.path: _decoded(term, registers, name_of)
        for slot, term in zip(overload.slots, terms, strict=True)
    }
    mismatches = []
    for candidate in overload.candidates:
        try:
            return _Match(overload, candidate, given).issue(site, target)
        except _Mismatch as mismatch:
            mismatches.append(mismatch)
    closest = max(mismatches, key=lambda each: each.progress)
    raise Fault(closest.kind, f"{overload.function.removeprefix(DIRECT)}: {closest.message}")


def _decoded(term: Any, registers: Iterator[str], name_of: Callable[[int], str]) -> Any:
    if isinstance(term, list):
        return tuple(_decoded(item, registers, name_of) for item in term)
    if not isinstance(term, dict):
        return term
    if "word" in term:
        kind = Type.FLOAT if term["floating"] else Type.INT
        varies = term["word"] is None
        value = Reg(next(registers), kind) if varies else Const(as_number(term["word"], kind))
        return _Number(value, DTYPES.get(term["dtype"]))
    if term["space"] == len(Space):
        return None
    base, size, offset = map(Const, term["extent"])
    name, space = name_of(term["origin"]), Space(term["space"])
    place = Allocation(name, space, base, size, bool(term["bypass_l2"]))
    return Ref((place,), DTYPES[term["dtype"]], offset)


@attrs.frozen
class _Match:
    overload: Overload
    candidate: Candidate
    given: Mapping[str, Any]

    def issue(self, site: Site, target: Target) -> Issue:
        definition, patterns = self.candidate.definition, self.candidate.patterns
        paths = {each.name: path for path, each in patterns.items() if isinstance(each, Operand)}
        operands = {
            operand.name: self._operand(operand, paths.get(operand.name))
            for operand in definition.operands
            if operand.role is not Role.STATE
        }
        self._check_fixed(operands)
        self._check_dtypes(operands)
        if target.arch not in definition.archs:
            chips = " and ".join(f"dav-{arch}" for arch in definition.archs)
            raise _Mismatch(3, f"{target.name} does not have this form; it exists on {chips}")
        return Issue(definition, tuple(operands.items()), site)

    def _check_dtypes(self, operands: Mapping[str, Any]) -> None:
        """The DSL takes some tensors of any dtype, where C++ has one template parameter for two."""
        call = spelling_of(self.candidate.definition)
        for term in call.arguments if call else ():
            if isinstance(term, StaticCast) and isinstance(term.type, ElementType):
                given, model = operands[term.operand.name], term.type.tensor.name
                if isinstance(given, Ref) and given.dtype is not operands[model].dtype:
                    raise _Mismatch(
                        3,
                        f"{term.operand.name} holds {given.dtype} and {model} holds "
                        f"{operands[model].dtype}, but this form needs one type for both; use "
                        "ReinterpretCast, or a form that converts",
                    )

    def _check_fixed(self, operands: Mapping[str, Any]) -> None:
        """Each slot that holds no operand must hold what the spelling says, or its default."""
        patterns = self.candidate.patterns
        for slot in self.overload.slots:
            if isinstance(patterns.get(slot.path.partition(".")[0]), Operand):
                continue
            wanted, given = patterns.get(slot.path, slot.default), self.given[slot.path]
            label = self.overload.label(slot.path)
            if isinstance(wanted, ElementType) and given is not None:
                held = operands[wanted.tensor.name]
                if (dtype := (held[0] if wanted.tensor.many else held).dtype).name != given:
                    raise _Mismatch(2, f"{wanted.tensor.name} holds {dtype}, not {given}")
            number = given.value if isinstance(given, _Number) else None
            if isinstance(wanted, int) and isinstance(number, Const) and number.value != wanted:
                raise _Mismatch(
                    1 if slot.path in patterns else 2,
                    f"{label} is {number.value}, but ascdsl models only {wanted} here",
                )

    def _operand(self, operand: Operand, path: str | None) -> Any:
        if path is None:
            return Const(int(operand.default)) if operand.role is Role.NUMBER else operand.default
        if path not in self.given:
            return self._configuration(operand.type, path)
        given = self.given[path]
        if operand.many:
            return tuple(self._one(operand, each) for each in given)
        return self._one(operand, given)

    def _one(self, operand: Operand, given: Any) -> Any:
        if operand.role is Role.TENSOR:
            return self._tensor(operand, given)
        if isinstance(given, Ref):
            raise _Mismatch(0, f"{operand.name} must hold numbers")
        if operand.role is not Role.CONSTANT:
            return given.value
        if operand.type is DType:
            return self._dtype(given)
        return given if operand.type is str else _constant(operand.type, given.value.value)

    def _tensor(self, operand: Operand, given: Any) -> Ref | None:
        if given is None and operand.default is not None:
            raise Fault(
                Kind.UNINITIALIZED,
                f"{self.overload.function.removeprefix(DIRECT)}: {operand.name} has no memory; "
                "call SetGlobalBuffer, or assign it a tensor, first",
            )
        if isinstance(given, _Number):
            raise _Mismatch(0, f"{operand.name} must hold tensors")
        if given is not None and given.space not in operand.spaces:
            tensors = (each for each in self.given.values() if isinstance(each, Ref))
            places = ", ".join(
                f"{each.candidates[0].name} in {each.space.name}" for each in tensors
            )
            raise _Mismatch(0, f"ascdsl models no such form with {places}")
        return given  # type: ignore[no-any-return]

    def _dtype(self, given: str | None) -> DType:
        """The type that the call names, or else the one that C++ would deduce from its scalar."""
        deduced = (each.dtype for each in self.given.values() if isinstance(each, _Number))
        if dtype := DTYPES[given] if given else next(deduced, None):
            return dtype
        raise _Mismatch(2, "name the element type, as in <half>")

    def _configuration(self, kind: Any, path: str) -> Any:
        numbers = (each for at, each in self.given.items() if at.startswith(f"{path}."))
        fields = zip(attrs.fields(kind), numbers, strict=True)
        return kind(*(_constant(field.type, number.value.value) for field, number in fields))


def _constant(kind: Any, number: int) -> Any:
    if not isinstance(kind, enum.EnumType):
        return kind(number)
    if number not in members(kind):
        raise Fault(Kind.RANGE, f"{number} is not a {kind.__name__}")
    return members(kind)[number]
