"""Registers, and the call of a function that uses them."""

from __future__ import annotations

import contextvars
import copy
import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ParamSpec

import attrs

from ascdsl.frontend import outline
from ascdsl.language.builder import emit, get_target, suggested_name
from ascdsl.language.context import Purpose
from ascdsl.language.scalars import Scalar, describe, saved
from ascdsl.language.tensors import BaseTensor, checked_dtype
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.operands import MAX_VALUES
from ascdsl_isa.instructions.register.base import REGISTER_BYTES, RegisterInstruction
from ascdsl_isa.instructions.register.transfers import LoadStore
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.ir import ZERO, Body, Issue, Program, Ref, Statement, issues
from ascdsl_isa.program.rewriting import substituted, with_bodies
from ascdsl_isa.program.scalar import Expr, Type
from ascdsl_isa.program.traversal import refs, storage_in
from ascdsl_isa.program.vector_function import VectorFunction, steering_registers

_Arguments = ParamSpec("_Arguments")

_SERIALS: contextvars.ContextVar[itertools.count[int] | None]
_SERIALS = contextvars.ContextVar("serials", default=None)
"""Numbers the registers of the vector function that is being compiled."""


def get_vec_len() -> int:
    """The bytes in a register."""
    return REGISTER_BYTES


def _inside(what: str) -> itertools.count[int]:
    if (serials := _SERIALS.get()) is None:
        raise Fault(
            Kind.TYPE,
            f"{what} works only inside a vector function; move it into a @jit function, and run "
            "that with asc.reg.vf_call(function, ...)",
        )
    return serials


class MaskReg:
    """A mask: one bit for each byte of a register. An element uses its lowest bit."""

    __slots__ = ("label",)

    def __init__(self) -> None:
        self.label = f"{suggested_name('mask')}#{next(_inside('a MaskReg'))}"


class RegTensor:
    """A register of 256 bytes. It lives for one call of a vector function."""

    __slots__ = ("dtype", "label")

    def __init__(self, dtype: DType) -> None:
        self.dtype = checked_dtype(dtype)
        self.label = f"{suggested_name('register')}#{next(_inside('a RegTensor'))}"

    def reinterpret_cast(self, dtype: DType) -> RegTensor:
        """The same register, holding elements of another type."""
        other = copy.copy(self)
        other.dtype = checked_dtype(dtype)
        return other


def issue(instruction: type[RegisterInstruction], /, **operands: Any) -> None:
    """Emits a register instruction, whose `dtype` comes from its registers unless it is given."""
    name = instruction.mnemonic
    _inside(name)
    declared = {operand.name: operand for operand in instruction.operands}
    held: dict[str, DType] = {}
    for field, given in operands.items():
        if declared[field].type is str:
            kind = MaskReg if field in instruction.masks else RegTensor
            if not isinstance(given, kind):
                raise Fault(
                    Kind.TYPE,
                    f"{name}: {field} must be a {kind.__name__}, but is {describe(given)}",
                )
            operands[field] = given.label
        if isinstance(given, RegTensor | BaseTensor):
            held[field] = given.dtype
    emit(instruction, **operands | instruction.types_from(held, operands))


def vf_call(
    function: Callable[_Arguments, None], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> None:
    """Runs a @jit function of register instructions as one instruction of pipe V, on dav-3510.

    Its arguments are tensors in UB and numbers. Flags go outside the call.
    """
    if (target := get_target()).arch not in VectorFunction.archs:
        raise Fault(
            Kind.TYPE,
            f"{target.name} has no register vectors; compile for dav-3510, or use the tensor forms",
        )
    if _SERIALS.get() is not None:
        raise Fault(Kind.TYPE, "vf_call cannot nest; call the inner function directly")
    token = _SERIALS.set(itertools.count())
    try:
        names = itertools.chain(_parameter_names(function), itertools.repeat("argument"))
        by_name = {name: _by_value(given, name) for name, given in kwargs.items()}
        program, arguments = outline(function, *map(_by_value, args, names), **by_name)
    finally:
        _SERIALS.reset(token)
    _emit_call(attrs.evolve(program, body=_named(program.body, {})), arguments)


def _parameter_names(function: object) -> list[str]:
    if not callable(function):
        raise Fault(Kind.TYPE, f"vf_call takes a @jit function, but got {describe(function)}")
    return list(inspect.signature(function).parameters)


def _by_value(argument: Any, name: str) -> Any:
    """The caller computes each argument, and a post-update moves only the function's copy."""
    if not isinstance(argument, BaseTensor):
        return saved(argument, name, Purpose.TEMPORARY)
    view = argument.placed
    return argument.with_view(
        which=_by_value(view.which, f"{name}_slot"), offset=_by_value(view.offset, f"{name}_offset")
    )


def _emit_call(program: Program, arguments: Sequence[Scalar]) -> None:
    given = dict(zip(program.parameters, arguments, strict=True))
    steering = steering_registers(program)
    data = [p for p in given if p.register.type is Type.FLOAT and p.register not in steering]
    late = data[:MAX_VALUES]
    early = [parameter for parameter in given if parameter not in late]
    outside = {parameter.register.name: scalar.expr for parameter, scalar in given.items()}
    emit(
        VectorFunction,
        function=attrs.evolve(program, parameters=(*early, *late)),
        scalars=[given[parameter] for parameter in early],
        values=[given[parameter] for parameter in late],
        reads=_tensors(program, outside, writes=False),
        writes=_tensors(program, outside, writes=True),
    )


def _named(body: Body, names: dict[str, str]) -> Body:
    """Gives each register its variable's name, with a number only where two would clash."""

    def name(label: str) -> str:
        stem = label.partition("#")[0]
        choices = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
        if label not in names:
            names[label] = next(each for each in choices if each not in names.values())
        return names[label]

    def renamed(statement: Statement) -> Statement:
        if isinstance(statement, Issue) and issubclass(statement.instruction, RegisterInstruction):
            operands = [(k, name(v) if isinstance(v, str) else v) for k, v in statement.operands]
            return attrs.evolve(statement, operands=tuple(operands))
        return with_bodies(statement, lambda inner: _named(inner, names))

    return tuple(map(renamed, body))


def _tensors(program: Program, outside: Mapping[str, Expr], *, writes: bool) -> list[Ref]:
    """The tensors that the function loads from or stores to, in the caller's terms."""

    def known_outside(*exprs: Expr) -> bool:
        return all(each.name in outside for each in storage_in(*exprs))

    found: dict[Ref, None] = {}
    inner = (each for each in issues(program.body) if issubclass(each.instruction, LoadStore))
    for operand, ref in itertools.chain.from_iterable(map(refs, inner)):
        if not all(known_outside(each.base, each.size) for each in ref.candidates):
            raise Fault(
                Kind.TYPE,
                f"{ref.candidates[0].name} is placed inside the vector function; place it "
                "outside, and take views of it inside",
            )
        if operand.writes == writes:
            whole = [attrs.evolve(ref, offset=ZERO)]
            apart = [Ref((candidate,), ref.dtype) for candidate in ref.candidates]
            found |= dict.fromkeys(whole if known_outside(ref.which) else apart)
    return [substituted(ref, outside) for ref in found]
