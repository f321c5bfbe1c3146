"""The state of one compilation, which the frontend and the DSL's functions share."""

from __future__ import annotations

import contextlib
import enum
import functools
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple, NoReturn, TypeAlias

import attrs

import ascdsl_isa
from ascdsl_isa.diagnostics import Fault, Frame, Kind, Site
from ascdsl_isa.machine.core import KernelKind, Unit
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.ir import Assign, Body, Statement
from ascdsl_isa.program.ranges import ANYTHING, Ranges, Values
from ascdsl_isa.program.scalar import Expr, Reg, Type
from ascdsl_isa.program.traversal import Storage

MAX_STATEMENTS = 50_000
MAX_STEPS = 150_000

_LANGUAGE = Path(__file__).parent
_CALLS = (_LANGUAGE, _LANGUAGE.parent / "reg")
_OUR_FOLDERS = (_LANGUAGE.parent, Path(ascdsl_isa.__file__).parent)
_ELSEWHERE = (
    "<attrs",
    "<string>",
    "<frozen",
    *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
)


@functools.cache
def is_library(file: str) -> bool:
    """Whether the file is one of ours, so that findings point past it to the user's line."""
    return any(Path(file).is_relative_to(folder) for folder in _OUR_FOLDERS)


def is_users(file: str) -> bool:
    """Whether plain code is the user's, rather than ours, generated or installed."""
    return not (is_library(file) or file.startswith(_ELSEWHERE))


@functools.lru_cache(maxsize=4096)
def _does_more_than_wrap(file: str, function: str) -> bool:
    """The DSL's functions stand for the user's own call. A library's choose their instructions."""
    if not is_library(file):
        return is_users(file)
    return function == "sync_all" or not any(map(Path(file).is_relative_to, _CALLS))


@functools.lru_cache(maxsize=16384)
def _frame(file: str, line: int, column: int, function: str) -> Frame:
    return Frame(file, line, column, function, is_library(file))


class Untracked:
    """The base of objects that stand outside run-time control flow: a change to one is for good."""


@attrs.frozen
class Compound:
    """A statement whose blocks are still being written."""

    build: Callable[..., Statement]
    blocks: tuple[Block, ...]


Block: TypeAlias = "list[Statement | Compound | Block]"
"""A list inside a block is a gap, to be filled once more is known."""


def finish(block: Block) -> Body:
    body: list[Statement] = []
    for item in block:
        if isinstance(item, list):
            body += finish(item)
        elif isinstance(item, Compound):
            body.append(item.build(*map(finish, item.blocks)))
        else:
            body.append(item)
    return tuple(body)


class Purpose(enum.Enum):
    """Why a register exists, which decides how freely it may be propagated away."""

    VARIABLE = enum.auto()
    TEMPORARY = enum.auto()
    JOIN = enum.auto()
    COUNTER = enum.auto()
    PARAMETER = enum.auto()


class Origin(NamedTuple):
    name: str
    type: Type
    purpose: Purpose
    serial: int


@attrs.define
class Activation:
    """One function being lowered, and the place that has been reached in it."""

    file: str
    function: str
    callers: tuple[Frame, ...]
    line: int
    column: int = 0
    naming: str = ""
    """The variable that the expression being lowered is for."""

    @property
    def frames(self) -> tuple[Frame, ...]:
        return (_frame(self.file, self.line, self.column, self.function), *self.callers)


@attrs.define
class Context:
    target: Target
    kind: KernelKind | None
    """The kind that the kernel asked for, if it did."""
    unit: Unit | None = None
    """The kind of core that runs the code, if it is compiled for only one."""
    inline: Callable[..., Any] = attrs.field(init=False)
    """Lowers a call of a @jit function in place."""
    adopt: Callable[[Any], None] = attrs.field(init=False)
    """Has an object tracked as if it were older than the kernel."""
    exit: Callable[[], NoReturn] = attrs.field(init=False)
    keep_call: Callable[..., Any] | None = None
    """If set, it takes the calls of library functions, so that C++ can make the same calls."""
    block: Block = attrs.Factory(list)
    enclosing: tuple[Block, ...] = ()
    """The blocks around `block`. Their registers may be read in it."""
    calls: list[Activation] = attrs.Factory(list)
    origins: dict[str, Origin] = attrs.Factory(dict)
    known: dict[Storage, Expr | Values] = attrs.Factory(dict)
    """The values of loop counters. A register that is set only once starts with its expression."""
    sources: dict[Expr, Sequence[Expr]] = attrs.Factory(dict)
    """What each register was made from. Where paths meet, the sources' types may differ."""
    iterations: list[int] = attrs.Factory(list)
    """How far each unrolled loop has got."""
    conditional: bool = False
    """Whether a core might not reach the code being lowered."""
    exit_hooks: list[tuple[Any, Callable[[], object], tuple[Frame, ...]]] = attrs.Factory(list)
    """Each with the condition under which it was registered, and the place."""
    shared: dict[Any, Any] = attrs.Factory(dict)
    formatted: list[Expr] = attrs.Factory(list)
    """The run-time values that strings refer to."""
    shown: set[int] = attrs.Factory(set)
    """The positions in `formatted` of those that a message has shown."""
    copies: dict[int, Any] = attrs.Factory(dict)
    """By id, the tensors and records that stand for one of several."""
    refused: Fault | None = None
    """The latest refusal, in case plain code catches it."""
    some_have_left: bool = False
    """Whether a library has ended the kernel early for some cores."""
    wants_sync: bool = False
    """The kernel uses something that leaves its flags to the compiler."""
    ub_end: int = 0
    """How far the tensors placed so far reach into UB, as far as constants tell."""
    ub_placed: list[tuple[Block, str, Any]] = attrs.Factory(list)
    """For the others: the block that placed each, its name, and where it ends."""
    statements: int = 0
    steps: int = 0

    @property
    def is_routine(self) -> bool:
        """Whether it is one call from C++, whose tensors and earlier checks only the run knows."""
        return self.unit is not None

    def spend(self, steps: int = 1) -> None:
        """Counts compile-time work, in units of about one statement."""
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise Fault(
                Kind.LIMIT,
                f"compiling the kernel takes more than {MAX_STEPS} steps; use range() for long "
                "loops, and do long calculations on the host",
            )

    def add(self, statement: Statement | Compound) -> None:
        self.statements += 1
        if self.statements > MAX_STATEMENTS:
            raise Fault(
                Kind.LIMIT,
                f"the kernel has more than {MAX_STATEMENTS} statements once helpers are inlined "
                "and static loops unrolled; use range() for long loops",
            )
        self.block.append(statement)

    @contextlib.contextmanager
    def writing(self, block: Block) -> Iterator[None]:
        outer = self.block, self.enclosing
        self.block, self.enclosing = block, (*self.enclosing, self.block)
        try:
            yield
        finally:
            self.block, self.enclosing = outer

    def register(self, name: str, type_: Type, purpose: Purpose) -> Reg:
        """A new register. It gets its final name after copy propagation."""
        serial = len(self.origins)
        unique = name if purpose is Purpose.PARAMETER else f"{name}#{serial}"
        self.origins[unique] = Origin(name, type_, purpose, serial)
        return Reg(unique, type_)

    def save(self, value: Expr, name: str, purpose: Purpose) -> Reg:
        register = self.register(name, value.type, purpose)
        self.add(Assign(register, value, self.site()))
        self.known[register], self.sources[register] = value, [value]
        return register

    def held(self, storage: Storage) -> Values:
        """The values that a register may hold."""
        known = self.known.get(storage, ANYTHING)
        if not isinstance(known, Values):
            known = self.known[storage] = Ranges(self.held)(known)
        return known

    def site(self, skipped: int = 0) -> Site:
        """The place being lowered, and the plain functions that lead from there to the caller."""
        plain: list[Frame] = []
        frame: FrameType | None = sys._getframe(1 + skipped)
        while frame is not None and frame.f_globals.get("__package__") != "ascdsl.frontend":
            code = frame.f_code
            if _does_more_than_wrap(code.co_filename, code.co_name):
                plain.append(_frame(code.co_filename, frame.f_lineno, 0, code.co_name))
            frame = frame.f_back
        return Site((*plain, *self.calls[-1].frames))

    def suggested_name(self, default: str) -> str:
        """The variable that is being assigned: the user's, rather than one in a library."""
        inner = ""
        for call in reversed(self.calls):
            inner = inner or call.naming
            if not is_library(call.file) and (call.naming or call.function != "lambda"):
                return call.naming or inner or default
        return inner or default


ACTIVE: ContextVar[Context | None] = ContextVar("ascdsl_compilation", default=None)
MARKING: ContextVar[Callable[..., Any] | None] = ContextVar("ascdsl_marking", default=None)
"""While the debugger compiles a kernel, this stands in for the class that lowers statements."""


def current() -> Context:
    if (context := ACTIVE.get()) is None:
        raise RuntimeError(
            "this works only inside a kernel; mark the function with @asc.jit and launch it "
            "as kernel[blocks](...)"
        )
    return context
