"""The body of a kernel in C++."""

from __future__ import annotations

import string
from collections.abc import Iterable, Iterator

import attrs

from ascdsl_backends.emit.calls import CallContext, CallWriter
from ascdsl_backends.emit.facts import Facts
from ascdsl_backends.emit.layout import Declarations, Path, flattened
from ascdsl_backends.emit.names import Names, comment, string_literal, wrapped
from ascdsl_backends.emit.scalars import SCALAR_TYPES, Level, Scalars, pointer_type
from ascdsl_backends.emit.tensors import Tensors
from ascdsl_isa.diagnostics import Fault, KernelError, Kind
from ascdsl_isa.instructions.debugging import Printf
from ascdsl_isa.instructions.definition.spelling import spelling_of
from ascdsl_isa.instructions.scalar_unit import Declare
from ascdsl_isa.machine.target import load_target
from ascdsl_isa.program.ir import (
    Assert,
    Assign,
    Body,
    Break,
    Continue,
    For,
    If,
    Inlined,
    Issue,
    Program,
    Return,
    Statement,
    While,
)
from ascdsl_isa.program.scalar import (
    Array,
    Const,
    Element,
    Expr,
    Reg,
    Special,
    Type,
    Unary,
    UnaryOp,
)
from ascdsl_isa.program.traversal import Storage, written_by

_CORE_TESTS = {Special.IS_AIC: "ASCEND_IS_AIC", Special.IS_AIV: "ASCEND_IS_AIV"}


@attrs.define
class FileScope:
    """What a file's kernel needs above it."""

    names: Names = attrs.Factory(Names)
    helpers: dict[str, set[str]] = attrs.Factory(dict)
    """Those in use, by namespace."""
    constants: dict[str, str] = attrs.Factory(dict)
    """Each constexpr object's name, by its initialiser."""
    functions: list[str] = attrs.Factory(list)

    def constant(self, kind: str, values: Iterable[str]) -> str:
        """A template argument that is an object has to be a constexpr of the file."""
        initialiser = f"{kind}{{{', '.join(values)}}}"
        if initialiser not in self.constants:
            self.constants[initialiser] = self.names.fresh("k" + kind.rpartition("::")[2])
        return self.constants[initialiser]


class FunctionWriter:
    def __init__(self, program: Program, file: FileScope, names: Names, namespace: str) -> None:
        """`namespace` holds the arithmetic helpers that this kind of function may call."""
        self._program = program
        self._statements = flattened(program.body)
        self._layout = layout = Declarations(
            self._statements, (p.register for p in program.parameters)
        )
        writers = {
            storage: [layout.statements[path] for path in paths]
            for storage, paths in layout.writes.items()
        }
        self._facts = Facts(program, writers)
        self._names = names
        self._target = load_target(program.target)
        helpers = file.helpers.setdefault(namespace, set())
        self._scalars = Scalars(names, self._facts, namespace, helpers)
        tensors = Tensors(names, self._scalars, layout.tensors, self._target)
        self._context = CallContext(names, self._scalars, tensors, file.constant)
        self._return = "return;"

    def definition(self, head: str) -> str:
        declared = [f"{held} {name}" for held, name in self.parameters()]
        return "\n".join([wrapped(head, declared), "{", *self.body(), "}"])

    def parameters(self) -> list[tuple[str, str]]:
        """The type and the name of each."""
        registers = (parameter.register for parameter in self._program.parameters)
        return [(self._type(register), self._scalars.name(register)) for register in registers]

    def body(self) -> list[str]:
        return _tidied(self._body(self._statements, ()))

    def _type(self, storage: Storage) -> str:
        pointee = self._facts.pointers.get(storage) if isinstance(storage, Reg) else None
        return pointer_type(pointee) if pointee else SCALAR_TYPES[storage.type]

    def _body(self, body: Body, block: Path) -> list[str]:
        lines: list[str] = []
        self._context.structs.clear()
        for index, statement in enumerate(body):
            path = (*block, index)
            try:
                lines += self._declarations(path)
                lines += self._statement(statement, path)
            except Fault as fault:
                raise KernelError([fault.at(statement.site)]) from None
            if written_by(statement) is not None:
                self._context.structs.clear()
        self._context.structs.clear()
        return [line and f"    {line}" for line in lines]

    def _declarations(self, path: Path) -> Iterator[str]:
        for declared in self._layout.before.get(path, ()):
            if isinstance(declared, tuple):
                yield from self._context.tensors.declaration(*declared)
            else:
                length = f"[{declared.length}]" if isinstance(declared, Array) else ""
                yield f"{self._type(declared)} {self._scalars.name(declared)}{length} = {{}};"

    def _statement(self, statement: Statement, path: Path) -> Iterable[str]:
        match statement:
            case Issue():
                return self._issue(statement, path)
            case Assign():
                return [self._assignment(statement, path)]
            case If():
                return self._if(statement, path)
            case For():
                return self._for(statement, path)
            case While():
                head = f"while ({self._scalars(statement.condition)}) {{"
                return [head, *self._body(statement.body, (*path, 0)), "}"]
            case Inlined():
                return self._inlined(statement, path)
            case Break():
                return ["break;"]
            case Continue():
                return ["continue;"]
            case Return():
                return [self._return]
            case Assert():
                shown = formatted(statement.message + "\n", statement.values, self._scalars)
                return [f"ascendc_assert({self._scalars(statement.condition)}, {shown});"]

    def _issue(self, issue: Issue, path: Path) -> list[str]:
        if issue.instruction is Declare:
            return []
        if issue.instruction is Printf:
            return [f"AscendC::printf({formatted(issue['text'], issue['values'], self._scalars)});"]
        if (call := spelling_of(issue.instruction)) is None:
            raise Fault(Kind.TYPE, f"AscendC has no call for {issue.instruction.mnemonic}")
        writer = CallWriter(issue, call, self._context)
        text = writer.expression()
        if issue.result is not None:
            text = f"{self._destination(issue.result, path)} = {text}"
        return [*writer.preparation, f"{text};"]

    def _assignment(self, assign: Assign, path: Path) -> str:
        destination = assign.destination
        pointee = self._facts.pointers.get(destination) if isinstance(destination, Reg) else None
        scalars = self._scalars
        value = scalars.pointer(assign.value, pointee) if pointee else scalars(assign.value)
        return f"{self._destination(destination, path)} = {value};"

    def _destination(self, destination: Reg | Element, path: Path) -> str:
        if isinstance(destination, Element):
            return self._scalars(destination)
        name = self._scalars.name(destination)
        if path not in self._layout.declaring:
            return name
        fixed = (
            len(self._layout.writes[destination]) == 1 and destination not in self._facts.pointers
        )
        return f"{'const ' * fixed}{self._type(destination)} {name}"

    def _if(self, branch: If, path: Path) -> list[str]:
        condition = branch.condition
        core_test = _CORE_TESTS.get(condition) if isinstance(condition, Special) else None
        head = f"if {core_test or f'({self._scalars(condition)})'} {{"
        lines = [head, *self._body(branch.then, (*path, 0))]
        match branch.otherwise:
            case (If() as chained,) if (*path, 1, 0) not in self._layout.before:
                first, *rest = self._if(chained, (*path, 1, 0))
                return [*lines, f"}} else {first}", *rest]
            case (_, *_):
                lines += ["} else {", *self._body(branch.otherwise, (*path, 1))]
        return [*lines, "}"]

    def _for(self, loop: For, path: Path) -> list[str]:
        counter = self._scalars.name(loop.counter)
        own = path in self._layout.declaring
        cursor = counter if own else self._names.fresh(f"{counter}_next")
        setup = [f"int64_t {cursor} = {self._scalars(loop.start)}"]

        def fixed(bound: Expr, role: str) -> str:
            """Python evaluates a range once."""
            if not self._layout.changes_within(path, bound):
                return self._scalars(bound, Level.SUM)
            name = self._names.fresh(f"{counter}_{role}")
            setup.append(f"{name} = {self._scalars(bound)}")
            return name

        stop, step = fixed(loop.stop, "stop"), fixed(loop.step, "step")
        if self._facts.natural(loop.step):
            test = f"{cursor} < {stop}"
        elif isinstance(loop.step, Const):
            test = f"{cursor} > {stop}"
        else:
            test = f"{step} > 0 ? {cursor} < {stop} : {cursor} > {stop}"
        advance = {"1": f"++{cursor}", "-1": f"--{cursor}"}.get(step, f"{cursor} += {step}")
        head = f"for ({', '.join(setup)}; {test}; {advance}) {{"
        counting = [] if own else [f"    {counter} = {cursor};"]
        return [head, *counting, *self._body(loop.body, (*path, 0)), "}"]

    def _inlined(self, call: Inlined, path: Path) -> list[str]:
        if not call.body:
            return ["", comment(call.function)] if call.function else [""]
        label = self._names.fresh(f"{call.function}_done")
        outer, self._return = self._return, f"goto {label};"
        lines = self._body(call.body, (*path, 0))
        self._return = outer
        return ["", f"{{ {comment(call.function)}", *lines, f"}} {label}:;", ""]


def formatted(template: str, values: Iterable[Expr], scalars: Scalars) -> str:
    """A `str.format` template and its values as the arguments of printf."""
    text, arguments, pending = "", [], iter(values)
    for literal, field, spec, _ in string.Formatter().parse(template):
        text += literal.replace("%", "%%")
        if field is not None:
            value = next(pending)
            text += "%f" if value.type is Type.FLOAT else "%lx" if "x" in (spec or "") else "%ld"
            exact = value.type is Type.FLOAT or (isinstance(value, Reg) and value.type is Type.INT)
            arguments.append(scalars(value if exact else Unary(UnaryOp.INT, value)))
    return ", ".join([string_literal(text), *arguments])


def _tidied(lines: list[str]) -> list[str]:
    """Keeps one blank line of several, and none just inside a brace or under a heading."""
    kept: list[str] = []
    for line, following in zip(lines, [*lines[1:], "}"], strict=False):
        previous = kept[-1].strip() if kept else ""
        opens = not previous or previous.endswith("{") or previous.startswith(("//", "{"))
        if line or not (opens or not following or following.lstrip().startswith("}")):
            kept.append(line)
    return kept
