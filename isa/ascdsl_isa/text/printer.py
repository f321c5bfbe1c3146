"""From a Program to its text."""

from __future__ import annotations

import enum
from pathlib import PurePath
from typing import Any

import attrs

from ascdsl_isa.diagnostics import Frame, Kind, Site
from ascdsl_isa.instructions.definition.operands import Operand, Role
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.ir import (
    UNSIZED,
    ZERO,
    Allocation,
    Assert,
    Assign,
    Body,
    Break,
    Continue,
    For,
    If,
    Inlined,
    Issue,
    Parameter,
    Program,
    Ref,
    Return,
    Statement,
    While,
)
from ascdsl_isa.program.scalar import Array, Const, Element, Expr, Reg, Type
from ascdsl_isa.program.wellformed import result_type
from ascdsl_isa.text.infix import Infix, Level, literal
from ascdsl_isa.text.words import (
    MAGIC,
    NONE,
    VERSION,
    Labels,
    pipe_of,
    quote_name,
    quote_string,
    written_operands,
)

_INDENT = "    "
_SITE_COLUMN = 80


def format_program(program: Program) -> str:
    document = _Document()
    kernel = _ProgramPrinter(program, document).text("kernel", quote_name(program.name))
    sections = [f"{MAGIC} {VERSION}", "\n".join(document.sources), *document.functions, kernel]
    return "\n\n".join(filter(None, sections)) + "\n"


class _Document:
    """What stands above the kernel: its source files, and the programs that are its operands."""

    def __init__(self) -> None:
        self.sources: list[str] = []
        self.functions: list[str] = []
        self._files = Labels[tuple[str, bool]]()
        self._programs = Labels[Program]()

    def file(self, frame: Frame) -> str:
        key = (frame.file, frame.library)
        if key not in self._files.given:
            label = self._files.add(key, PurePath(frame.file).name)
            mark = " library" if frame.library else ""
            self.sources.append(f"source {label} = {quote_string(frame.file)}{mark}")
        return self._files.given[key]

    def constant(self, value: Any) -> str:
        match value:
            case None:
                return NONE
            case Program():
                return self._function(value)
            case enum.Enum() | DType():
                return value.name
            case str():
                return quote_string(value)
            case int() | float():
                return literal(Const(value))
            case tuple():
                return f"[{', '.join(map(self.constant, value))}]"
        fields = (
            f"{field.alias}={self.constant(getattr(value, field.name))}"
            for field in attrs.fields(type(value))
            if field.init and getattr(value, field.name) != field.default
        )
        return f"{type(value).__name__}({', '.join(fields)})"

    def _function(self, program: Program) -> str:
        if program not in self._programs.given:
            label = self._programs.add(program, program.name)
            self.functions.append(_ProgramPrinter(program, self).text("function", label))
        return self._programs.given[program]


class _ProgramPrinter:
    def __init__(self, program: Program, document: _Document) -> None:
        self._program = program
        self._document = document
        self._lines: list[str] = []
        self._depth = 0
        self._function = program.name
        self._callers: tuple[Frame, ...] = ()
        self._known: set[Reg | Array] = {parameter.register for parameter in program.parameters}
        self._variables: list[str] = []
        self._tensors = Labels[Allocation]()
        self._declared_dtypes: dict[Allocation, DType] = {}
        self._infix = Infix(self._register)

    def text(self, keyword: str, label: str) -> str:
        program = self._program
        parameters = ", ".join(map(_parameter, program.parameters))
        head = (
            f"{keyword} {label}({parameters}) for {program.target} on {program.kind.name.lower()}"
        )
        self._line(head + (" {" if program.auto_sync else " no_auto_sync {"), program.site)
        self._body(program.body)
        first, *rest = self._lines
        return "\n".join([first, *(_INDENT + line for line in self._variables), *rest, "}"])

    def _line(self, text: str, site: Site | None = None) -> None:
        text = _INDENT * self._depth + text
        self._lines.append(f"{text:<{_SITE_COLUMN - 2}}  @ {self._site(site)}" if site else text)

    def _site(self, site: Site) -> str:
        frames, callers = site.frames, self._callers
        inherits = 0 < len(callers) < len(frames) and frames[-len(callers) :] == callers
        own = frames[: -len(callers)] if inherits else frames
        return " < ".join(map(self._frame, own)) + (" ..." if inherits else "")

    def _frame(self, frame: Frame) -> str:
        column = f":{frame.column}" if frame.column else ""
        function = "" if frame.function == self._function else f" in {quote_name(frame.function)}"
        return f"{self._document.file(frame)}:{frame.line}{column}{function}"

    def _body(self, body: Body) -> None:
        self._depth += 1
        for statement in body:
            self._statement(statement)
        self._depth -= 1

    def _block(self, head: str, site: Site, body: Body) -> None:
        self._line(head + " {", site)
        self._body(body)
        self._line("}")

    def _statement(self, statement: Statement) -> None:
        infix, site = self._infix, statement.site
        match statement:
            case Issue():
                self._line(self._issue(statement), site)
            case Assign():
                value = infix(statement.value)
                destination = self._assigned(statement.destination, statement.value.type)
                self._line(f"{destination} = {value}", site)
            case If():
                self._if(statement)
            case For():
                bounds = ", ".join(map(infix, _range_arguments(statement)))
                counter = self._assigned(statement.counter, Type.INT)
                self._block(f"for {counter} in range({bounds})", site, statement.body)
            case While():
                self._block(f"while {infix(statement.condition)}", site, statement.body)
            case Inlined():
                self._inlined(statement)
            case Break() | Continue() | Return():
                self._line(type(statement).__name__.lower(), site)
            case Assert():
                parts = [infix(statement.condition), quote_string(statement.message)]
                parts += map(infix, statement.values)
                kind = "" if statement.kind is Kind.RANGE else f" as {statement.kind}"
                self._line(f"assert {', '.join(parts)}{kind}", site)

    def _if(self, branch: If, lead: str = "") -> None:
        self._line(f"{lead}if {self._infix(branch.condition)} {{", branch.site)
        self._body(branch.then)
        match branch.otherwise:
            case (If() as chained,):
                self._if(chained, "} else ")
                return
            case (_, *_):
                self._line("} else {")
                self._body(branch.otherwise)
        self._line("}")

    def _inlined(self, call: Inlined) -> None:
        self._line(f"call {quote_name(call.function)} {{", call.site)
        outside = self._function, self._callers
        self._function, self._callers = call.function, call.site.frames
        self._body(call.body)
        self._function, self._callers = outside
        self._line("}")

    def _issue(self, issue: Issue) -> str:
        given = dict(issue.operands)
        arguments: list[str] = []
        positional = True
        for operand in written_operands(issue.instruction):
            text = self._operand(operand, given[operand.name])
            omitted = operand.default is not attrs.NOTHING and text == self._default(operand)
            positional = positional and not omitted and _speaks_for_itself(operand)
            if not omitted:
                arguments.append(text if positional else f"{operand.name}={text}")
        call = f"{issue.instruction.mnemonic}({', '.join(arguments)})"
        if issue.result is not None:
            call = f"{self._assigned(issue.result, result_type(issue))} = {call}"
        pipe = pipe_of(issue, self._program.target)
        return call if pipe is None else f"{pipe.name + ':':<5} {call}"

    def _default(self, operand: Operand) -> str:
        return self._document.constant(operand.default)

    def _operand(self, operand: Operand, given: Any) -> str:
        if given is None or operand.role is Role.CONSTANT:
            return self._document.constant(given)
        if isinstance(given, tuple):
            return f"[{', '.join(self._operand(operand, each) for each in given)}]"
        if isinstance(given, Ref):
            return self._ref(given)
        if not isinstance(operand.type, enum.EnumType):
            return self._infix(given)
        members: dict[str, Any] = dict(operand.type.__members__)
        text = self._infix(given)
        named = (name for name, member in members.items() if given == Const(int(member)))
        return next(named, f"({text})" if text in members else text)

    def _ref(self, ref: Ref) -> str:
        text = ", ".join(self._tensor(candidate, ref.dtype) for candidate in ref.candidates)
        if len(ref.candidates) > 1 or ref.which != ZERO:
            text = f"[{text}][{self._infix(ref.which)}]"
        if ref.offset != ZERO:
            text += f" + {self._infix(ref.offset, Level.PRODUCT)}"
        as_declared = ref.dtype is self._declared_dtypes[ref.candidates[0]]
        return text if as_declared else f"{text} as {ref.dtype}"

    def _tensor(self, tensor: Allocation, dtype: DType) -> str:
        """The tensor's label. Its declaration goes just above the line that first uses it."""
        if tensor not in self._tensors.given:
            label = self._tensors.add(tensor, tensor.name)
            self._declared_dtypes[tensor] = dtype
            place = f"{dtype} in {tensor.space.name} at {self._infix(tensor.base)}"
            size = "" if tensor.size == UNSIZED else f" size {self._infix(tensor.size)}"
            self._line(f"tensor {label}: {place}{size}{' bypass_l2' if tensor.bypass_l2 else ''}")
        return self._tensors.given[tensor]

    def _assigned(self, destination: Reg | Element, source: Type | None) -> str:
        """A first assignment declares a register, if it has the type of what it is given."""
        if isinstance(destination, Reg) and destination.type is source:
            self._known.add(destination)
        return self._infix(destination)

    def _register(self, storage: Reg | Array) -> str:
        name = quote_name(storage.name)
        if storage not in self._known:
            self._known.add(storage)
            length = f"[{storage.length}]" if isinstance(storage, Array) else ""
            self._variables.append(f"var {name}: {storage.type.value}{length}")
        return name


def _parameter(parameter: Parameter) -> str:
    register, pointee = parameter.register, parameter.pointee
    return f"{quote_name(register.name)}: {f'*{pointee}' if pointee else register.type.value}"


def _range_arguments(loop: For) -> tuple[Expr, ...]:
    if loop.step != Const(1):
        return loop.start, loop.stop, loop.step
    return (loop.stop,) if loop.start == ZERO else (loop.start, loop.stop)


def _speaks_for_itself(operand: Operand) -> bool:
    """Such operands go without their names, as long as they lead."""
    named = isinstance(operand.type, enum.EnumType) or operand.type in (str, Program)
    return operand.role is Role.TENSOR or named
