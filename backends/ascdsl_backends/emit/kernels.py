"""A kernel and its helper functions in C++."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ascdsl_backends.emit.facts import Facts
from ascdsl_backends.emit.file_scope import OWN_NAME, FileScope
from ascdsl_backends.emit.helpers import OF_KERNELS
from ascdsl_backends.emit.layout import HelperCall, Path, ReturnValue, TensorKey
from ascdsl_backends.emit.library import (
    PIPE_TYPE,
    Instance,
    NeedsExpansion,
    TermWriter,
    spelling_in,
)
from ascdsl_backends.emit.names import comment, wrapped
from ascdsl_backends.emit.outlining import Outliner
from ascdsl_backends.emit.scalars import element_type
from ascdsl_backends.emit.simplifying import simplified
from ascdsl_backends.emit.statements import FunctionWriter, definition
from ascdsl_backends.emit.static_rules import LegalKernel, legal_kernel
from ascdsl_backends.emit.tensors import Tensors, tensor_type
from ascdsl_backends.emit.vector_functions import vector_call
from ascdsl_isa.instructions.synchronisation import CrossCoreSetFlag, CrossCoreWaitFlag
from ascdsl_isa.machine.core import KernelKind
from ascdsl_isa.program import ir
from ascdsl_isa.program.scalar import Array, Const, Reg, Unary, UnaryOp
from ascdsl_isa.program.traversal import Storage, leaves_early
from ascdsl_isa.program.vector_function import VectorFunction

_QUALIFIERS = {
    KernelKind.VECTOR: ("__vector__", "__mix__(0, 1)"),
    KernelKind.CUBE: ("__cube__", "__mix__(1, 0)"),
    KernelKind.MIX_1_1: ("__mix__(1, 1)",) * 2,
    KernelKind.MIX_1_2: ("__mix__(1, 2)",) * 2,
}
"""The second of each starts all its cores together, as flags between cores need."""


def kernel_definition(
    program: ir.Program, name: str, file: FileScope, inlined: Collection[str]
) -> str:
    """The helpers named in `inlined` do not become functions."""
    kernel = legal_kernel(simplified(program))
    facts = Facts(kernel.program)
    body = Outliner(facts, lambda call: call.function not in inlined).body(kernel.program.body)
    registers = [each.register for each in program.parameters]
    writer = _Writer(body, registers, facts, file, kernel)
    parameters = [writer.parameter(each) for each in registers]
    made = [s.makes for s in map(spelling_in, ir.walk(kernel.program.body)) if s and s.makes]
    for each in sorted(made, key=lambda each: each.type != PIPE_TYPE):
        writer.names.shared(each, each.name)
    lines = writer.body()
    objects = [f"    {writer.type_of(each)} {own};" for each, own in writer.names.objects.items()]
    if kernel.reason:
        objects.insert(0, "    " + comment(f"{kernel.reason}, so tensors and ids come from one."))
    mixed = bool(program.source and program.source.mixed) or _signals_other_cores(program)
    head = f"__global__ {_QUALIFIERS[program.kind][mixed]} void {name}"
    return definition(head, parameters, [*objects, *[""] * bool(objects and lines), *lines])


def _signals_other_cores(program: ir.Program) -> bool:
    return any(
        issue.instruction in (CrossCoreSetFlag, CrossCoreWaitFlag)
        or ((spelling := spelling_in(issue)) and spelling.function == "SyncAll")
        for issue in ir.issues(program.body)
    )


def _returns_early(call: HelperCall) -> bool:
    return leaves_early(call.source.body, (ir.Return,))


class _Writer(FunctionWriter):
    """For a function that runs on the scalar unit."""

    def __init__(
        self,
        body: ir.Body,
        given: Sequence[Storage | TensorKey],
        facts: Facts,
        file: FileScope,
        kernel: LegalKernel,
    ) -> None:
        super().__init__(body, given, facts, file, OF_KERNELS)
        self._kernel = kernel
        declared = self._layout.tensors
        self._context.tensors = Tensors(
            self.names, self._scalars, declared, file.target, self._tbuf
        )

    def _tbuf(self, tensor: ir.Allocation) -> str | None:
        if (buffers := self._kernel.buffers) is None:
            return None
        if tensor.space not in buffers:
            raise NeedsExpansion(f"{tensor.name} has a static address beside a TPipe")
        return self.names.shared(buffers[tensor.space], buffers[tensor.space].name)

    def type_of(self, instance: Instance) -> str:
        return TermWriter(self._context)(instance.type)

    def parameter(self, register: Reg) -> str:
        """Of the kernel. The toolkit takes the Matmuls' workspace from one that is marked."""
        spellings = (s for s in map(spelling_in, self._layout.statements.values()) if s)
        marked = any(each.workspace == register.name for each in spellings)
        if marked and self._layout.reads(register):
            raise NeedsExpansion("it uses the Matmul's workspace itself")
        return "__kfc_workspace__ " * marked + self.declared(register)

    def _statement(self, statement: Any, path: Path) -> Iterable[str]:
        if isinstance(statement, HelperCall):
            return self._helper_call(statement, path)
        if isinstance(statement, ReturnValue):
            return [self._return]
        return super()._statement(statement, path)

    def _helper_call(self, call: HelperCall, path: Path) -> list[str]:
        given: list[Storage | TensorKey] = [(name, ref.dtype) for name, ref in call.tensors]
        given += (*call.inputs, *call.outputs)
        body: Any = call.body
        if call.result and _returns_early(call):
            given.append(call.result)
        if call.result:
            body += (ReturnValue(call.result, call.site),)
        helper = _Writer(body, given, self._facts, self._file, self._kernel)
        name = helper.as_function(call)
        arguments = [self.names.shared(each, each.name) for each in helper.names.objects]
        arguments += [self._context.tensors.view(ref) for _, ref in call.tensors]
        arguments += map(self._scalars.name, (*call.inputs, *call.outputs))
        if call.result:
            name = f"{self._destination(call.result, path)} = {name}"
        return (wrapped(name, arguments) + ";").split("\n")

    def as_function(self, call: HelperCall) -> str:
        """Defines the function, unless the file has an equal one, and returns its name."""
        variable, scalars = self._context.tensors.variable, self._scalars
        parameters = [
            f"{tensor_type(ref.space, ref.dtype)} {variable(name, ref.dtype)}"
            for name, ref in call.tensors
        ]
        parameters += map(self.declared, call.inputs)
        for each in call.outputs:
            held = self.declared(each) if isinstance(each, Array) else ""
            parameters.append(held or f"{scalars.type_of(each)}& {scalars.name(each)}")
        result, lines = "void", []
        if call.result:
            result = scalars.type_of(call.result)
            self._return = f"return {scalars.name(call.result)};"
            lines = [f"    {self.declared(call.result)};"] * _returns_early(call)
        lines += self.body()
        objects = [f"{self.type_of(each)}& {name}" for each, name in self.names.objects.items()]
        text = definition(f"__aicore__ inline {result} {OWN_NAME}", objects + parameters, lines)
        function = call.source.function
        name = self._file.defined(function, text, (function, self.names.numbered(text)))
        self._file.versions[function][name] = len(lines)
        return name

    def _issue(self, issue: ir.Issue, path: Path) -> list[str]:
        if issue.instruction is VectorFunction:
            return vector_call(issue, self._context)
        if (spelling := spelling_in(issue)) is None:
            return super()._issue(issue, path)
        self._file.headers.update(filter(None, [spelling.header]))
        write = TermWriter(self._context, issue)
        *calls, text = map(write, (spelling.text, *filter(None, [spelling.result])))
        if issue.result is not None and self._layout.reads(issue.result) + self._is_given(issue):
            held = self._facts.tensors.get(issue.result)
            if spelling.tensor and held is None:
                text = f"int64_t({text}.GetPhyAddr())"
            elif held and held is not spelling.tensor:
                text = f"{text}.ReinterpretCast<{element_type(held)}>()"
            text = f"{self._destination(issue.result, path)} = {text}"
        lines = "\n".join(each.removesuffix(";") + ";" for each in (*calls, text) if each)
        return [*write.preparation, *lines.splitlines()]

    def _is_given(self, issue: ir.Issue) -> bool:
        """Whether its result is seen beyond this statement."""
        assert issue.result is not None
        paths = self._layout.writes[issue.result]
        return len(paths) > 1 or paths[0] not in self._layout.declaring

    def _while(self, loop: ir.While, path: Path) -> list[str]:
        """A loop that only a library's call ends has that call as its condition."""
        lines = super()._while(loop, path)
        match loop.condition, loop.body:
            case Const(), (
                ir.Issue(result=Reg() as answer) as call,
                ir.If(Unary(UnaryOp.NOT, tested), (ir.Break(),), ()),
                *_,
            ) if spelling_in(call) and tested == answer and self._layout.reads(answer) == 1:
                if lines[1].lstrip().startswith("const bool"):
                    return [f"while ({lines[1].partition(' = ')[2].rstrip(';')}) {{", *lines[5:]]
        return lines
