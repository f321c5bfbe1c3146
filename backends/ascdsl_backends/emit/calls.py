"""One issued instruction as a C++ call, from its definition's spelling."""

from __future__ import annotations

import enum
import re
from typing import Any

import attrs

from ascdsl_backends.emit.file_scope import FileScope
from ascdsl_backends.emit.names import Names, string_literal
from ascdsl_backends.emit.scalars import Scalars, element_type, widened
from ascdsl_backends.emit.tensors import Tensors
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions import register
from ascdsl_isa.instructions.definition.operands import Operand, Role
from ascdsl_isa.instructions.definition.spelling import (
    Call,
    ElementType,
    Pointer,
    Scratch,
    StaticCast,
    StructLiteral,
    Term,
    Verbatim,
    camel_case,
)
from ascdsl_isa.instructions.vector.saturation import SatMode
from ascdsl_isa.machine.dtypes import DTYPES, DType
from ascdsl_isa.program.ir import Issue, Ref
from ascdsl_isa.program.scalar import Const, Expr

_BY_CPP_NAME = {dtype.ascendc: dtype for dtype in DTYPES.values()}
_OUTSIDE_THE_NAMESPACE = re.compile(
    r"-?[0-9]+|true|false|bool|u?int[0-9]+_t|half|float|PIPE_\w+|get_vms4_sr"
)
_ENUM_TYPES = {"PipeID": "pipe_t", "QuantModes": "QuantMode_t"}
"""The enums that the vendor's compiler builds in."""


def qualified(word: str) -> str:
    return word if _OUTSIDE_THE_NAMESPACE.fullmatch(word) else f"AscendC::{word}"


def _enum_type(kind: type) -> str:
    of_registers = kind.__module__.startswith(register.__name__) or kind is SatMode
    return _ENUM_TYPES.get(kind.__name__) or qualified("Reg::" * of_registers + kind.__name__)


@attrs.define
class CallContext:
    """What the calls of one function share."""

    names: Names
    scalars: Scalars
    tensors: Tensors
    file: FileScope
    structs: dict[tuple[str, ...], str] = attrs.Factory(dict)
    """The params objects that a call can use again: each one's name, by its type and fields."""


class CallWriter:
    def __init__(self, issue: Issue, call: Call, context: CallContext) -> None:
        self.preparation: list[str] = []
        """The lines that go above the call."""
        self._issue = issue
        self._given = dict(issue.operands)
        self._call = call
        self._context = context
        self._scalars = context.scalars

    def expression(self) -> str:
        call, tensors = self._call, self._context.tensors
        arguments = self._terms(call.arguments)
        function = qualified(call.function)
        if call.receiver is not None:
            ref = self._given[call.receiver.name]
            function = f"{tensors.view(ref)}.{call.function}"
            if arguments[:1] == ["0"]:  # t.GetValue(i) reads better than t[i].GetValue(0)
                function, arguments[0] = (
                    f"{tensors.chosen(ref)}.{call.function}",
                    tensors.offset(ref),
                )
        text = f"{function}{self._template(call.template)}({', '.join(arguments)})"
        read = [each for each in self._given.values() if isinstance(each, Ref)]
        return widened(text, read[0].dtype) if self._issue.result and read else text

    def _terms(self, terms: tuple[Term, ...]) -> list[str]:
        texts: list[str] = []
        for term in terms:
            if not isinstance(term, Operand) or self._given[term.name] is not None:
                texts.append(self._term(term))
        return texts

    def _template(self, terms: tuple[Term, ...]) -> str:
        for operand in Call("", terms, ()).operands():
            given = self._given[operand.name]
            if isinstance(given, Expr) and not isinstance(given, Const):
                raise Fault(
                    Kind.TYPE,
                    f"{self._issue.instruction.mnemonic}: AscendC needs {operand.name} at compile "
                    "time; make it a constant, or write the call in each branch of an if",
                )
        arguments = [
            self._context.file.constant(
                qualified(term.name), (self._term(t) for _, t in term.fields)
            )
            if isinstance(term, StructLiteral)
            else self._term(term)
            for term in terms
        ]
        return f"<{', '.join(arguments)}>" if terms else ""

    def _term(self, term: Term) -> str:
        match term:
            case Verbatim():
                return qualified(term.text)
            case ElementType():
                return element_type(self._dtype(term))
            case StaticCast(type=str(name)) if name not in _BY_CPP_NAME:
                return f"{qualified(name)}({self._term(term.operand)})"
            case StaticCast():
                return self._converted(self._given[term.operand.name], self._dtype(term.type))
            case Scratch():
                name = self._context.names.fresh("unused")
                self.preparation.append(f"{term.type} {name} = 0;")
                return name
            case Pointer():
                ref = self._given[term.operand.name]
                address = f"{self._context.tensors.view(ref)}.GetPhyAddr()"
                return f"const_cast<__gm__ {element_type(ref.dtype)}*>({address})"
            case StructLiteral():
                return self._struct(term)
            case Operand(many=True):
                return self._array(term)
            case Operand():
                return self._operand(term, self._given[term.name])

    def _dtype(self, named: str | ElementType) -> DType:
        if isinstance(named, str):
            return _BY_CPP_NAME[named]
        given = self._given[named.tensor.name]
        ref: Ref = given[0] if named.tensor.many else given
        return ref.dtype

    def _converted(self, given: Ref | Expr, dtype: DType) -> str:
        if not isinstance(given, Ref):
            return self._scalars.element(given, dtype)
        view = self._context.tensors.view(given)
        return view if given.dtype is dtype else f"{view}.ReinterpretCast<{element_type(dtype)}>()"

    def _struct(self, struct: StructLiteral) -> str:
        kind, fields = qualified(struct.name) + self._template(struct.template), []
        for field, term in struct.fields:
            if isinstance(term, Operand) and term.many:
                items = (self._operand(term, each) for each in self._given[term.name])
                fields += [f"{field}[{at}] = {item};" for at, item in enumerate(items)]
            elif not self._is_left_off(term):
                fields.append(f"{field} = {self._term(term)};")
        key, filled = (kind, *fields), self._context.structs
        if key not in filled:
            name = filled[key] = self._context.names.fresh(struct.name[0].lower() + struct.name[1:])
            self.preparation += [f"{kind} {name};", *(f"{name}.{field}" for field in fields)]
        return filled[key]

    def _is_left_off(self, term: Term) -> bool:
        """An absent tensor goes unsaid. So does a switch that is off: some chips lack it."""
        if not isinstance(term, Operand):
            return False
        given = self._given[term.name]
        is_off = not (given.value if isinstance(given, Const) else given)
        return given is None or (term.default is False and is_off)

    def _array(self, operand: Operand) -> str:
        given = self._given[operand.name]
        items = [self._operand(operand, each) for each in given]
        if operand.role is Role.TENSOR:
            element = f"AscendC::LocalTensor<{element_type(given[0].dtype)}>"
        else:
            element = "uint8_t" if operand.high < 256 else "uint64_t"
            pairs = zip(given, items, strict=True)
            items = [item if isinstance(g, Const) else f"{element}({item})" for g, item in pairs]
        name = self._context.names.fresh(camel_case(operand.name))
        self.preparation.append(f"{element} {name}[] = {{{', '.join(items)}}};")
        return name

    def _operand(self, operand: Operand, given: Any) -> str:
        if operand.role is Role.TENSOR:
            return self._context.tensors.view(given)
        if operand.role is Role.CONSTANT:
            return self._constant(given)
        if operand.role is Role.VALUE or operand.type is None:
            dtype = self._element_type_for(operand)
            return self._scalars.element(given, dtype) if dtype else self._scalars(given)
        if isinstance(operand.type, enum.EnumType):
            if isinstance(given, Const) and given.value in list(operand.type):
                return self._constant(operand.type(given.value))
            return f"{_enum_type(operand.type)}({self._scalars(given)})"
        if isinstance(given, Const) and operand.unit == "bits":
            return hex(int(given.value) & operand.high)
        if isinstance(given, Const) and operand.type is bool:
            return self._constant(bool(given.value))
        return self._scalars(given)

    def _element_type_for(self, scalar: Operand) -> DType | None:
        """A scalar has the type that the call names, or that of the source just before it."""
        found = None
        for operand in self._call.operands():
            given = self._given[operand.name]
            if isinstance(given, DType):
                return given
            if operand == scalar and found:
                break
            if isinstance(given, Ref):
                found = given.dtype
        return found

    def _constant(self, value: Any) -> str:
        match value:
            case enum.Enum():
                builtin = value.name.startswith("PIPE_")
                return value.name if builtin else f"{_enum_type(type(value))}::{value.name}"
            case DType():
                return element_type(value)
            case str():
                return string_literal(value)
            case int() | float():
                return self._scalars(Const(value))
        return self._configuration(value)

    def _configuration(self, record: Any) -> str:
        """Switches at its end that are off go unsaid, as in a params object."""
        kind = type(record)
        fields = [(field.default, getattr(record, field.name)) for field in attrs.fields(kind)]
        while fields and fields[-1] == (False, False) and fields[-1][0] is False:
            fields.pop()
        values = (self._constant(value) for _, value in fields)
        return self._context.file.constant(qualified(kind.__name__), values)
