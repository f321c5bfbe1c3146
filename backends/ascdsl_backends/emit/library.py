"""Calls of the vendor's libraries, which stand in a Program that is lowered only to be emitted."""

from __future__ import annotations

from typing import TypeAlias

import attrs

from ascdsl_backends.emit.calls import CallContext
from ascdsl_backends.emit.file_scope import OWN_NAME
from ascdsl_isa.diagnostics import Site
from ascdsl_isa.instructions.definition.instruction import Instruction, completed
from ascdsl_isa.instructions.definition.operands import constant, destination, scalar
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.machine.core import Pipe, Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.ir import Issue, Ref, Statement
from ascdsl_isa.program.scalar import Expr, Reg

PIPE_TYPE = "AscendC::TPipe"


class NeedsExpansion(Exception):
    """The vendor's classes cannot say this, so the library's own instructions are written."""


@attrs.frozen
class Text:
    """A `str.format` template and its parts."""

    template: str
    parts: tuple[Term, ...] = ()


@attrs.frozen
class Number:
    """One of the call's numbers. With a dtype it is an element, or a pointer to such in GM."""

    at: int
    dtype: DType | None = None
    pointer: bool = False


@attrs.frozen
class View:
    """One of the call's tensors."""

    at: int


@attrs.frozen
class Local:
    """A variable that the lines above the call set up. In them, `{name}` is its name."""

    name: str
    lines: tuple[Text, ...]


@attrs.frozen
class Global:
    """A definition above the kernel. In it, `{name}` is its name."""

    name: str
    definition: Text


@attrs.frozen
class Instance:
    """An object that lives as long as the kernel, such as a queue."""

    name: str
    type: Term
    serial: int = 0


Term: TypeAlias = "str | Text | Number | View | Local | Global | Instance"
PIPE = Instance("pipe", PIPE_TYPE)


@attrs.frozen
class Spelling:
    text: Term
    """A statement without its semicolon. It is empty if the call only makes an object."""
    makes: Instance | None = None
    result: Term | None = None
    """Where the result is after the call, if the call does not return it."""
    tensor: DType | None = None
    """Set if the result is a LocalTensor. The Program knows it by its address."""
    computes: bool = False
    """Whether it runs vector instructions on its tensors."""
    borrows_ub: bool = False
    """Whether it takes its temporary space from what the TPipe has left."""
    workspace: str | None = None
    """The parameter that is the Matmuls' workspace. The cube core returns from such a call."""
    function: str = ""
    header: str = ""


@completed
class LibraryCall(Instruction):
    """It is never run, so it is no part of the instruction set."""

    mnemonic, archs = "library_call", (2201, 3510)

    spelling: Spelling = constant(Spelling)
    numbers: tuple[float, ...] = scalar(many=True, default=())
    tensors_: tuple[Tensor, ...] = destination(*Space, also_read=True, many=True)

    def pipe(self, target: Target) -> Pipe:
        return Pipe.V if self.spelling.computes else Pipe.S


def library_call(
    spelling: Spelling,
    site: Site,
    numbers: tuple[Expr, ...] = (),
    tensors: tuple[Ref, ...] = (),
    result: Reg | None = None,
) -> Issue:
    operands = ("spelling", spelling), ("numbers", numbers), ("tensors_", tensors)
    return Issue(LibraryCall, operands, site, result)


def spelling_in(statement: Statement) -> Spelling | None:
    if isinstance(statement, Issue) and statement.instruction is LibraryCall:
        spelling: Spelling = statement["spelling"]
        return spelling
    return None


class TermWriter:
    def __init__(self, context: CallContext, call: Issue | None = None) -> None:
        self.preparation: list[str] = []
        """The lines that go above the call."""
        self._context = context
        self._given = dict(call.operands) if call else {}
        self._locals: dict[Local, str] = {}

    def __call__(self, term: Term, **names: str) -> str:
        context = self._context
        match term:
            case str():
                return term
            case Text():
                return term.template.format(*map(self, term.parts), **names)
            case Number(at, None):
                return context.scalars(self._given["numbers"][at])
            case Number(at, DType() as dtype, pointer):
                write = context.scalars.pointer if pointer else context.scalars.element
                return write(self._given["numbers"][at], dtype)
            case View():
                return context.tensors.view(self._given["tensors_"][term.at])
            case Local():
                return self._local(term)
            case Global():
                text = self(term.definition, name=OWN_NAME)
                return context.file.defined(term.name, text, (term.name, text))
            case _:
                assert isinstance(term, Instance)
                return context.names.shared(term, term.name)

    def _local(self, local: Local) -> str:
        if local not in self._locals:
            match local.lines:
                case [Text(parts=(_, View() as view))] if self(view).isidentifier():
                    return self(view)  # it only had to be a variable
            name = self._locals[local] = self._context.names.fresh(local.name)
            lines = [self(line, name=name) for line in local.lines]
            self.preparation += lines
        return self._locals[local]
