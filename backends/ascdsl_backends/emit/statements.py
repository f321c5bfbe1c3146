"""The statements of a function in C++."""

from __future__ import annotations

import string
from collections.abc import Iterable, Iterator, Sequence

from ascdsl_backends.emit.calls import CallContext, CallWriter
from ascdsl_backends.emit.facts import Facts
from ascdsl_backends.emit.file_scope import FileScope
from ascdsl_backends.emit.layout import Declarations, Path, TensorKey, flattened, written
from ascdsl_backends.emit.names import Names, comment, folded, string_literal, wrapped
from ascdsl_backends.emit.scalars import Level, Scalars
from ascdsl_backends.emit.tensors import Tensors
from ascdsl_isa.diagnostics import Fault, KernelError, Kind
from ascdsl_isa.instructions.debugging import Printf
from ascdsl_isa.instructions.definition.spelling import spelling_of
from ascdsl_isa.instructions.scalar_unit import Declare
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


class FunctionWriter:
    def __init__(
        self,
        body: Body,
        given: Sequence[Storage | TensorKey],
        facts: Facts,
        file: FileScope,
        namespace: str,
    ) -> None:
        """`namespace` holds the arithmetic helpers that this kind of function may call."""
        self._statements, self._facts, self._file = flattened(body), facts, file
        self._layout = Declarations(self._statements, given, facts.tensor_type)
        self.names = Names(file.names)
        self._scalars = Scalars(self.names, facts, namespace, file.helpers[namespace])
        tensors = Tensors(self.names, self._scalars, self._layout.tensors, file.target)
        self._context = CallContext(self.names, self._scalars, tensors, file)
        self._return = "return;"

    def declared(self, storage: Storage) -> str:
        """Its type and its name."""
        length = f"[{storage.length}]" if isinstance(storage, Array) else ""
        return f"{self._scalars.type_of(storage)} {self._scalars.name(storage)}{length}"

    def body(self) -> list[str]:
        return _tidied(self._body(self._statements, ()))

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
            if written(statement):
                self._context.structs.clear()
        self._context.structs.clear()
        return [line and f"    {line}" for line in lines]

    def _declarations(self, path: Path) -> Iterator[str]:
        for declared in self._layout.before.get(path, ()):
            if isinstance(declared, tuple):
                yield from self._context.tensors.declaration(*declared)
            else:
                is_tensor = declared in self._facts.tensors
                yield self.declared(declared) + (";" if is_tensor else " = {};")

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
                return self._while(statement, path)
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
        home = written_by(assign)
        assert home is not None
        value = self._scalars.value_for(home, assign.value)
        return f"{self._destination(assign.destination, path)} = {value};"

    def _destination(self, destination: Reg | Element, path: Path) -> str:
        if isinstance(destination, Element) or path not in self._layout.declaring:
            return self._scalars.place(destination)
        is_number = not (destination in self._facts.pointers or destination in self._facts.tensors)
        fixed = is_number and len(self._layout.writes[destination]) == 1
        return "const " * fixed + self.declared(destination)

    def _while(self, loop: While, path: Path) -> list[str]:
        head = f"while ({self._scalars(loop.condition)}) {{"
        return [head, *self._body(loop.body, (*path, 0)), "}"]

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
        cursor = counter if own else self.names.fresh(f"{counter}_next")
        setup = [f"{self._scalars.type_of(loop.counter)} {cursor} = {self._scalars(loop.start)}"]

        def fixed(bound: Expr, role: str) -> str:
            """Python evaluates a range once."""
            twice = role == "step" and not (isinstance(bound, Const | Reg) or upwards)
            if not (twice or self._layout.changes_within(path, bound)):
                return self._scalars(bound, Level.SUM)
            name = self.names.fresh(f"{counter}_{role}")
            setup.append(f"{name} = {self._scalars(bound)}")
            return name

        upwards = self._facts.natural(loop.step)
        stop, step = fixed(loop.stop, "stop"), fixed(loop.step, "step")
        if upwards:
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
        label = self.names.fresh(f"{call.function}_done")
        outer, self._return = self._return, f"goto {label};"
        lines = self._body(call.body, (*path, 0))
        self._return = outer
        return ["", f"{{ {comment(call.function)}", *lines, f"}} {label}:;", ""]


def definition(head: str, parameters: list[str], body: list[str]) -> str:
    return "\n".join(
        [wrapped(head, parameters), "{", *(part for line in body for part in folded(line)), "}"]
    )


def formatted(template: str, values: Iterable[Expr], scalars: Scalars) -> str:
    """A `str.format` template and its values as the arguments of printf."""
    text, arguments, pending = "", [], iter(values)
    for literal, field, spec, _ in string.Formatter().parse(template):
        text += literal.replace("%", "%%")
        if field is not None:
            value = next(pending)
            text += "%f" if value.type is Type.FLOAT else "%lx" if "x" in (spec or "") else "%ld"
            exact = value.type is Type.FLOAT or (
                type(value) is Reg and not scalars.is_narrow(value)
            )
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
