"""What the DSL's functions call, at compile time, to add to the kernel being compiled."""

from __future__ import annotations

import contextlib
import enum
import functools
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar

import attrs

from ascdsl.language import messages
from ascdsl.language.context import ACTIVE, Block, Compound, Purpose, current
from ascdsl.language.scalars import (
    Bool,
    Int,
    Scalar,
    describe,
    expression,
    integer,
    is_constant,
    is_number,
    truth,
)
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.instructions.definition.operands import Operand, Role
from ascdsl_isa.instructions.synchronisation import pipes_of
from ascdsl_isa.machine.core import KernelKind, Pipe
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.ir import Assert, Assign, For, If, Issue, Ref
from ascdsl_isa.program.scalar import INT_MAX, Const, Expr, Reg, Type

_State = TypeVar("_State")


class Unreachable(BaseException):
    """No core gets past this point, so the rest of the block is not lowered."""


def emit(instruction: type[Instruction], /, **operands: Any) -> None:
    """Issues an instruction. Operands are tensors, numbers, enums and Scalars."""
    _issue(instruction, operands, None)


def emit_result(instruction: type[Instruction], result: Type, /, **operands: Any) -> Scalar:
    """Issues an instruction that leaves a value in a register."""
    register = current().register(suggested_name("value"), result, Purpose.VARIABLE)
    _issue(instruction, operands, register)
    return Scalar(register)


def _issue(instruction: type[Instruction], given: dict[str, Any], result: Reg | None) -> None:
    context = current()
    operands = []
    for operand in instruction.operands:
        if operand.role is Role.STATE:
            continue
        what = f"{instruction.mnemonic}: {operand.name}"
        value = given.pop(operand.name, operand.default)
        if value is attrs.NOTHING:
            raise Fault(Kind.TYPE, f"{what} is missing")
        if operand.many:
            operands.append((operand.name, tuple(_operand(operand, v, what) for v in value)))
        else:
            operands.append((operand.name, _operand(operand, value, what)))
    if given:
        raise Fault(Kind.TYPE, f"{instruction.mnemonic} has no operand {', '.join(given)}")
    context.add(Issue(instruction, tuple(operands), context.site(), result))


def _operand(operand: Operand, value: Any, what: str) -> Any:
    if operand.role is Role.TENSOR:
        return None if value is operand.default else _tensor(operand, value, what)
    if operand.role is Role.CONSTANT:
        return _constant(operand.type, value, what)
    any_number = operand.role is Role.VALUE or operand.type in (None, bool, float)
    if (any_number or operand.unit == "bits") and is_constant(value) and is_number(value):
        unsigned = not isinstance(value, float) and value > INT_MAX and value == value % (1 << 64)
        if unsigned:
            return Const(int(value) - (1 << 64))
    return expression(value if any_number else integer(value, what), what)


def _tensor(operand: Operand, value: Any, what: str) -> Ref:
    if not isinstance(value, Ref) and not hasattr(value, "as_operand"):
        raise Fault(Kind.TYPE, f"{what} must be a tensor, but is {describe(value)}")
    ref: Ref = value if isinstance(value, Ref) else value.as_operand()
    if ref.space not in operand.spaces:
        legal = " or ".join(space.name for space in operand.spaces)
        raise Fault(
            Kind.TYPE,
            f"{what} must be in {legal}, but {ref.candidates[0].name} is in {ref.space.name}",
        )
    return ref


def _constant(kind: type, value: Any, what: str) -> Any:
    if isinstance(value, kind):
        return value
    if isinstance(value, Scalar):
        raise Fault(
            Kind.TYPE,
            f"{what} must be known at compile time, but is {describe(value)}; make it a "
            "ConstExpr, or write the call in each branch of an if",
        )
    convertible = kind in (int, bool) or issubclass(kind, enum.IntEnum)
    if convertible and is_number(value) and not isinstance(value, float | enum.Enum):
        with contextlib.suppress(ValueError):
            return kind(value)
    raise Fault(Kind.TYPE, f"{what} must be a {kind.__name__}, but is {describe(value)}")


def get_target() -> Target:
    """The chip that the kernel is being compiled for: `get_target().arch` is 2201 or 3510."""
    return current().target


def requested_kind() -> KernelKind | None:
    """The kind that `kernel_type=` or `matmul_cube_only=` gave the kernel, if either did."""
    return current().kind


def may_have(*pipes: Pipe) -> bool:
    """Whether the core that runs this code may have these pipes."""
    unit = current().unit
    return unit is None or pipes_of(unit, get_target()).issuperset(pipes)


def compiling() -> bool:
    """Whether the caller runs inside a kernel, rather than on the host."""
    return ACTIVE.get() is not None


def suggested_name(default: str) -> str:
    """The variable or field that the user is assigning the current expression to."""
    context = ACTIVE.get()
    return context.suggested_name(default) if context else default


def shared(key: Callable[[], _State]) -> _State:
    """The one `key()` of this kernel. Its fields follow run-time control flow like any others."""
    state = current().shared
    if key not in state:
        state[key] = key()
        current().adopt(state[key])
    found: _State = state[key]
    return found


def at_exit(hook: Callable[[], object]) -> None:
    """Has `hook` lowered at the kernel's end, for every core that passes this point."""
    context = current()
    passed: Bool = True
    if context.conditional or context.some_have_left:
        register = context.register("needs_cleanup", Type.BOOL, Purpose.JOIN)
        context.add(Assign(register, Const(True), context.site()))
        passed = Scalar(register)
    context.exit_hooks.append((passed, hook, context.site().frames))


def exit_kernel() -> NoReturn:
    """Returns from the kernel, from any depth of calls. Exit hooks still run."""
    current().exit()


def require(condition: Any, kind: Kind, message: str) -> None:
    """Stops the kernel with a finding unless `condition` holds. The message may format Scalars."""
    holds = truth(condition)
    if isinstance(holds, Scalar):
        _assert(holds.expr, kind, message)
    elif not holds:
        fail(kind, message)


def fail(kind: Kind, message: str) -> NoReturn:
    """A finding at compile time if every core gets here, and otherwise when one does."""
    context = ACTIVE.get()
    if context is None or not (context.conditional or context.is_routine):
        raise Fault(kind, message)
    _assert(Const(False), kind, message)
    raise Unreachable


def _assert(condition: Expr, kind: Kind, message: str) -> None:
    context = current()
    text, values = messages.template(message, specs=False)
    context.add(Assert(condition, text, values, context.site(), kind))


@contextlib.contextmanager
def when(condition: Bool) -> Iterator[None]:
    """Makes the instructions emitted inside conditional. Nothing else may happen inside."""
    context = current()
    block: Block = []
    if isinstance(condition, Scalar):
        branch = functools.partial(If, condition.expr, otherwise=(), site=context.site())
        context.add(Compound(branch, (block,)))
    elif condition:
        context.block.append(block)
    with context.writing(block):
        yield


def counting(count: Int) -> Iterator[Int]:
    """`range(count)` for plain Python, whose loop may only emit instructions."""
    if not isinstance(count, Scalar):
        yield from range(count)
        return
    context = current()
    block: Block = []
    counter = context.register("index", Type.INT, Purpose.COUNTER)
    loop = functools.partial(For, counter, Const(0), count.expr, Const(1), site=context.site())
    context.add(Compound(loop, (block,)))
    with context.writing(block):
        yield Scalar(counter)
