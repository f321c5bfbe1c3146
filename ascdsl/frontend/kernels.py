"""Lowers a whole kernel to a Program."""

from __future__ import annotations

import contextlib
import functools
import gc
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from ascdsl.frontend.copy_propagation import propagate_copies
from ascdsl.frontend.errors import located
from ascdsl.frontend.flow import Flow, Label
from ascdsl.frontend.functions import Function
from ascdsl.frontend.reads import Reads
from ascdsl.frontend.statements import inline, lower_body
from ascdsl.language.builder import Unreachable
from ascdsl.language.context import (
    ACTIVE,
    MARKING,
    Activation,
    Block,
    Compound,
    Context,
    Purpose,
    current,
    finish,
)
from ascdsl.language.scalars import Scalar, describe
from ascdsl_backends.locks import lock_that_delays_fork
from ascdsl_isa.diagnostics import Fault, Kind, Site
from ascdsl_isa.instructions import synchronisation
from ascdsl_isa.instructions.scalar_unit import Declare
from ascdsl_isa.instructions.synchronisation import SetFlag, WaitFlag
from ascdsl_isa.machine.core import KernelKind, Unit
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program import binding
from ascdsl_isa.program.ir import Body, If, Inlined, Parameter, Program, Ref, issues, walk
from ascdsl_isa.program.rewriting import names_in, with_bodies
from ascdsl_isa.program.scalar import Array, Reg, Special, Type
from ascdsl_isa.program.traversal import expressions, storage_in
from ascdsl_isa.program.verify import verify

NewParameter = Callable[[str, Type, DType | None], Scalar]

# Lowering changes the host's objects and puts them back, so only one thread may do it at a time.
COMPILING = lock_that_delays_fork()


@contextlib.contextmanager
def compilation(context: Context) -> Iterator[Flow]:
    """Makes the context the active one. Afterwards the host's objects are as they were."""
    flow = Flow(context)
    context.inline, context.adopt = functools.partial(inline, flow), flow.heap.adopt
    context.exit = flow.exit_kernel
    with COMPILING, _without_collector():
        token = ACTIVE.set(context)
        try:
            yield flow
        finally:
            try:
                flow.monitor.reads.repeatable &= not flow.heap.release()
            finally:
                ACTIVE.reset(token)


@contextlib.contextmanager
def _without_collector() -> Iterator[None]:
    """The garbage collector would run finalizers that look like the kernel's own calls.

    It would also spend a fifth of the time on objects that are all still in use.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.collect(0)  # what has piled up would otherwise set off an older generation's turn
            gc.enable()


def _with_room(function: Callable[..., None], *args: Any) -> None:
    """Calls the function with a large block of stack for CPython's frames.

    CPython maps and unmaps a small block each time that the depth of calls crosses its end, and
    lowering goes up and down through many of them.
    """
    function(*args)


_with_room.__code__ = _with_room.__code__.replace(co_stacksize=1 << 17)


@_without_collector()
def lower_kernel(
    function: Function,
    arguments: Callable[[NewParameter], Mapping[str, Any]],
    target: Target,
    kind: KernelKind | None,
    auto_sync: bool,
    insert_sync: bool | None,
    allow: Collection[str] = (),
) -> tuple[Program, Reads]:
    """`arguments` gives the kernel's arguments, making a parameter for each run-time number.

    Beside the Program, it returns what the compilation has read from the host.
    """
    context = Context(target, kind)
    parameters, body, reads = lowered(function, arguments, context)
    activation = _entry_of(function)
    try:
        body, _ = propagate_copies(body, context.origins, [each.register for each in parameters])
    except RecursionError as error:
        raise located(error, activation) from None
    kind, site = kind or _kind_of(body, target), Site(activation.frames)
    body = _without_cube_flags(body) if kind is KernelKind.VECTOR else body
    program = Program(function.name, target.base, kind, parameters, body, site, auto_sync)
    if MARKING.get():  # it will not be launched
        return program, reads
    verify(program, target, allow)
    if context.wants_sync if insert_sync is None else insert_sync:
        from ascdsl_backends.insert_sync import insert_sync as with_sync  # few kernels need it

        program = with_sync(program, target)
    return program, reads


def _entry_of(function: Function) -> Activation:
    return Activation(function.file, function.name, (), function.line)


def lowered(
    function: Function, arguments: Callable[[NewParameter], Mapping[str, Any]], context: Context
) -> tuple[tuple[Parameter, ...], Body, Reads]:
    """A kernel's parameters, and its body before any copies are propagated."""
    activation = _entry_of(function)
    parameters: list[Parameter] = []

    def new_parameter(name: str, type_: Type, pointee: DType | None) -> Scalar:
        parameters.append(Parameter(context.register(name, type_, Purpose.PARAMETER), pointee))
        return Scalar(parameters[-1].register)

    with compilation(context) as flow:
        try:
            with contextlib.suppress(Unreachable):
                _with_room(_lower, flow, function, arguments(new_parameter), activation)
            body = finish(context.block)
        except Exception as error:
            raise located(error, activation) from None
    return tuple(parameters), body, flow.monitor.reads


def _lower(
    flow: Flow, function: Function, arguments: Mapping[str, Any], activation: Activation
) -> None:
    context = flow.context
    whole = functools.partial(Inlined, function.name, site=Site(activation.frames))

    def wrap(block: Block, leave: Label) -> Block:
        return [Compound(whole, (block,))] if leave.edges and context.exit_hooks else block

    for argument in arguments.values():
        flow.heap.adopt(argument)
    result = lower_body(flow, function, arguments, activation, wrap)
    if result is not None:
        raise Fault(
            Kind.TYPE,
            f"a kernel returns nothing, but {function.name} returns {describe(result)}; "
            "write results to an array argument",
        )
    while context.exit_hooks:
        passed, hook, frames = context.exit_hooks[-1]
        here, *callers = frames
        context.calls.append(Activation(here.file, here.function, tuple(callers), here.line))
        try:
            flow.branch(passed, hook, None)
        except Exception as error:
            raise located(error, context.calls[-1]) from None
        context.calls.pop()
        context.exit_hooks[:] = [each for each in context.exit_hooks if each[1] is not hook]


def _without_cube_flags(body: Body) -> Body:
    """A TPipe sets flags on cube cores before it is known whether the kernel has any."""
    kept = []
    for statement in body:
        if isinstance(statement, If) and statement.condition is Special.IS_AIC:
            flags = (SetFlag, WaitFlag)
            only_flags = all(getattr(e, "instruction", None) in flags for e in statement.then)
            if only_flags and not statement.otherwise:
                continue
        kept.append(with_bodies(statement, _without_cube_flags))
    return tuple(kept)


def _kind_of(body: Body, target: Target) -> KernelKind:
    """The cores that the instructions need. Flags, barriers and declarations need none."""
    units: set[Unit] = set()
    for issue in issues(body):
        if issue.instruction is Declare:
            continue
        if issue.instruction.__module__ == synchronisation.__name__:
            units.update(Unit if dict(issue.operands).get("mode") in (2, 4) else ())
            continue
        owners = (operand.space.unit for _, operand in issue.operands if isinstance(operand, Ref))
        units.update(owner for owner in owners if owner is not None)
        with contextlib.suppress(Fault):  # the verifier reports it
            needed = binding.sketch(issue).units(target)
            units.update(needed if len(needed) == 1 else ())
    if Unit.AIC not in units:
        return KernelKind.VECTOR
    return KernelKind.MIX_1_2 if Unit.AIV in units else KernelKind.CUBE


def outline(
    function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> tuple[Program, Sequence[Scalar]]:
    """Lowers a call into a Program of its own.

    Its parameters are the caller's run-time values that it uses, and they are returned beside it.
    """
    context = current()
    block: Block = []
    first_serial = len(context.origins)
    with context.writing(block), contextlib.suppress(Unreachable):
        if (result := function(*args, **kwargs)) is not None:
            raise Fault(Kind.TYPE, f"this function cannot return {describe(result)}")
    body = finish(block)
    read_here = [expr for statement in walk(body) for expr in expressions(statement)]
    used = dict.fromkeys(names_in(*read_here))
    outer = [n for n in used if context.origins[n].serial < first_serial]
    if any(isinstance(each, Array) and each.name in outer for each in storage_in(*read_here)):
        raise Fault(Kind.TYPE, "this function cannot reach its caller's asc.array; pass elements")
    inputs = [Reg(name, context.origins[name].type) for name in outer]
    body, registers = propagate_copies(body, context.origins, inputs)
    name = getattr(function, "name", None) or getattr(function, "__name__", "function")
    match body:
        case (Inlined(body=inner),):
            body = inner
    chip, parameters = context.target.base, tuple(map(Parameter, registers))
    program = Program(name, chip, KernelKind.VECTOR, parameters, body, context.site())
    return program, list(map(Scalar, inputs))
