"""A Program: the static form of a kernel, whose size does not depend on trip counts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeAlias

import attrs

from ascdsl_isa.diagnostics import Kind, Site
from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.machine.core import KernelKind, Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.scalar import Binary, BinaryOp, Const, Element, Expr, Reg, Select

ZERO = Const(0)
UNSIZED = Const(-1)


@attrs.frozen(cache_hash=True)
class Allocation:
    """A named range of bytes. Its expressions are evaluated wherever it is used."""

    name: str
    space: Space
    base: Expr
    """A byte address. In GM it derives from a pointer parameter."""
    size: Expr
    """In bytes. A tensor that is UNSIZED may reach all of its argument or buffer."""
    bypass_l2: bool = False
    """The cache hint of a tensor in GM."""


@attrs.frozen(cache_hash=True)
class Ref:
    """A tensor operand: `offset` bytes into `candidates[which]`. All share one space."""

    candidates: tuple[Allocation, ...]
    dtype: DType
    offset: Expr = ZERO
    which: Expr = ZERO

    @property
    def space(self) -> Space:
        return self.candidates[0].space

    def chosen(self, part: Callable[[Allocation], Expr]) -> Expr:
        """That part of whichever candidate is picked."""
        *others, last = map(part, self.candidates)
        which = Binary(BinaryOp.MOD, self.which, Const(len(self.candidates)))
        for index, other in enumerate(others):
            if other != last:
                last = Select(Binary(BinaryOp.EQ, which, Const(index)), other, last)
        return last


@attrs.frozen
class Issue:
    """Sends one instruction to its pipe.

    `operands` follows the order of the instruction's fields, without the state that it captures.
    A tensor is a Ref (None if it is optional and absent), a number or value is an Expr, a constant
    stands as itself, and an operand declared `many` is a tuple of these.
    """

    instruction: type[Instruction]
    operands: tuple[tuple[str, Any], ...]
    site: Site
    result: Reg | None = None

    def __getitem__(self, name: str) -> Any:
        return dict(self.operands)[name]


@attrs.frozen
class Assign:
    """A float destination converts an integer."""

    destination: Reg | Element
    value: Expr
    site: Site


@attrs.frozen
class If:
    condition: Expr
    then: Body
    otherwise: Body
    site: Site


@attrs.frozen
class For:
    """Python's `for counter in range(start, stop, step)`: the range is evaluated once."""

    counter: Reg
    start: Expr
    stop: Expr
    step: Expr
    body: Body
    site: Site


@attrs.frozen
class While:
    condition: Expr
    body: Body
    site: Site


@attrs.frozen
class Break:
    site: Site


@attrs.frozen
class Continue:
    site: Site


@attrs.frozen
class Inlined:
    """The extent of one inlined call. Break and Continue do not cross it."""

    function: str
    body: Body
    site: Site


@attrs.frozen
class Return:
    """Leaves the innermost Inlined, or the kernel if there is none."""

    site: Site


@attrs.frozen
class Assert:
    """Stops the launch with a fault. The message is a `str.format` template for `values`."""

    condition: Expr
    message: str
    values: tuple[Expr, ...]
    site: Site
    kind: Kind = Kind.RANGE


Statement: TypeAlias = (
    Issue | Assign | If | For | While | Break | Continue | Inlined | Return | Assert
)
Body: TypeAlias = tuple[Statement, ...]


@attrs.frozen
class Parameter:
    """A register that the launch fills. A struct gives one per field, named `tiling.m`."""

    register: Reg
    pointee: DType | None = None
    """Set for a pointer, whose register holds a modelled GM byte address."""


class Source(Protocol):
    """What the compiler knows of a kernel beyond its Program. Only its C++ depends on that."""

    @property
    def mixed(self) -> bool:
        """Whether it has asked to be launched as a mixed kernel."""

    def with_library_calls(self, program: Program) -> Program | None:
        """The same kernel with its calls of the vendor's libraries left as calls, if it has any."""


@attrs.frozen(cache_hash=True)
class Program:
    name: str
    target: str
    """The built-in target whose instruction set it uses."""
    kind: KernelKind
    parameters: tuple[Parameter, ...]
    body: Body
    site: Site
    auto_sync: bool = True
    source: Source | None = attrs.field(default=None, eq=False, repr=False)


def bodies(statement: Statement) -> tuple[Body, ...]:
    match statement:
        case If():
            return statement.then, statement.otherwise
        case For() | While() | Inlined():
            return (statement.body,)
        case _:
            return ()


def walk(body: Iterable[Statement]) -> Iterator[Statement]:
    """Every statement at any depth, in source order."""
    pending = [*body][::-1]
    while pending:
        yield (statement := pending.pop())
        if type(statement) is not Assign and type(statement) is not Issue:
            for nested in bodies(statement)[::-1]:
                pending += nested[::-1]


def issues(body: Iterable[Statement]) -> Iterator[Issue]:
    return (statement for statement in walk(body) if isinstance(statement, Issue))
