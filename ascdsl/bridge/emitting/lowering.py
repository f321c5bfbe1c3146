"""Lowers a kernel a second time, with a LibraryCall in place of each call's instructions."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs

from ascdsl.bridge.emitting import matmuls
from ascdsl.bridge.emitting.calls import CallBuilder, Objects, overloads_of
from ascdsl.frontend import Function
from ascdsl.frontend.copy_propagation import needed_registers, propagate_copies
from ascdsl.frontend.kernels import NewParameter, lowered
from ascdsl.language.context import Block, Context, Origin, Purpose, finish
from ascdsl.language.scalars import Scalar, expression
from ascdsl.language.tensors import LocalTensor
from ascdsl.language.views import View
from ascdsl_backends.emit.library import NeedsExpansion, spelling_in
from ascdsl_backends.insert_sync import insert_sync
from ascdsl_isa.diagnostics import KernelError
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program import ir
from ascdsl_isa.program.rewriting import replaced, with_bodies
from ascdsl_isa.program.scalar import Reg, Type, subexpressions
from ascdsl_isa.program.traversal import leaves_early, written_by

_BOOKKEEPING = "<library>"
"""Names an Inlined that holds a LibraryCall and then the library's own scalar code for it."""


def with_library_calls(
    program: ir.Program,
    kernel: Function,
    arguments: Callable[[NewParameter], Mapping[str, Any]],
    target: Target,
    inserts_sync: bool | None,
    compiled_now: Callable[[], ir.Program],
) -> ir.Program | None:
    """None if the kernel calls no library. Raises NeedsExpansion if C++ cannot make its calls."""
    context = Context(target, program.kind)
    context.keep_call = keeper = _Keeper(context)
    try:
        parameters, body, _ = lowered(kernel, arguments, context)
        is_current = compiled_now().body == program.body
    except KernelError as error:
        raise keeper.objection or NeedsExpansion(error.diagnostics[0].message) from None
    if keeper.objection:
        raise keeper.objection
    spellings = [each for each in map(spelling_in, ir.walk(body)) if each]
    if not spellings:
        return None
    if not is_current:
        raise NeedsExpansion("the kernel or a constant has changed since it was compiled")
    program = attrs.evolve(program, body=body)
    if context.wants_sync if inserts_sync is None else inserts_sync:
        if keeper.moves_data:
            raise NeedsExpansion(f"insert_sync cannot see into {keeper.moves_data}")
        body = insert_sync(program, target).body
    for home in filter(None, map(written_by, ir.walk(body))):
        inserted = Origin(home.name, home.type, Purpose.VARIABLE, len(context.origins))
        context.origins.setdefault(home.name, inserted)
    lost: set[str] = set()
    body = _without_bookkeeping(body, lost)
    if not lost.isdisjoint(needed_registers(body, context.origins)):
        raise NeedsExpansion(
            "one of them, which the vendor does not have, uses the TPipe's own state"
        )
    body, _ = propagate_copies(body, context.origins, [each.register for each in parameters])
    return attrs.evolve(program, body=body)


class _Keeper:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._objects = Objects()
        self.objection: NeedsExpansion | None = None
        self.moves_data = ""
        """A call that uses other pipes than V."""

    def __call__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        context = self._context
        python = inspect.unwrap(function)
        bound = inspect.signature(python).bind(*args, **kwargs)
        bound.apply_defaults()
        builder = CallBuilder(context, self._objects, python, bound.arguments)
        context.keep_call = None  # the calls inside this one are the library's own business
        try:
            if matmuls.handles(python):
                self.moves_data = "a Matmul"
                return matmuls.keep(
                    builder, function, lambda: self._quietly(function, args, kwargs)
                )
            if builder.choose(overloads_of(function)):
                return self._keep(builder, function, args, kwargs)
        except NeedsExpansion as objection:
            self.objection = self.objection or objection
            return function(*args, **kwargs)
        finally:
            context.keep_call = self
        return function(*args, **kwargs)

    def _keep(self, builder: CallBuilder, function: Any, args: Any, kwargs: Any) -> Any:
        context = self._context
        call = builder.call()
        if any(ref.space is not Space.UB for ref in call["tensors_"] if call["spelling"].computes):
            self.moves_data = call["spelling"].function
        if not builder.has_state:
            context.add(call)
            return None
        result, body = self._quietly(function, args, kwargs)
        kept = builder.output if result is None else result
        if isinstance(kept, LocalTensor):
            call = builder.call(tensor=kept.dtype)
            register = context.register(kept.name, Type.INT, Purpose.VARIABLE)
            (place,) = kept.view.candidates[:1]
            size = expression(kept.view.size - kept.view.offset if place.size != ir.UNSIZED else -1)
            held = ir.Allocation(kept.name, place.space, register, size)
            body += (ir.Assign(register, expression(kept.address), call.site),)
            kept.view = View(kept.dtype, (held,))
        elif isinstance(kept, Scalar):
            name = context.suggested_name("value")
            result = Scalar(register := context.register(name, kept.expr.type, Purpose.VARIABLE))
            call = attrs.evolve(call, result=register)
        elif kept is not None and not builder.is_method:
            return result  # a size, which is known already
        elif kept is not None:
            register = context.register("value", expression(kept).type, Purpose.VARIABLE)
            call, result = attrs.evolve(call, result=register), Scalar(register)
        context.add(ir.Inlined(_BOOKKEEPING, (call, *body), call.site))
        return result

    def _quietly(self, function: Any, args: Any, kwargs: Any) -> tuple[Any, ir.Body]:
        """Runs the library's own code, for its result and its scalar statements."""
        context = self._context
        block: Block = []
        hooks = len(context.exit_hooks)
        with context.writing(block):
            result = function(*args, **kwargs)
        del context.exit_hooks[hooks:]  # destructors do that
        return result, _scalar_part(finish(block))


def _scalar_part(body: ir.Body) -> ir.Body:
    kept = (each for each in body if not isinstance(each, ir.Issue) or each.result)
    return tuple(with_bodies(each, _scalar_part) for each in kept)


def _without_bookkeeping(body: ir.Body, lost: set[str]) -> ir.Body:
    """Only plain arithmetic is kept, such as a buffer's length. The rest sets `lost` registers."""
    calls = filter(None, map(_bookkeeping, ir.walk(body)))
    tensors = {written_by(rest[-1]) for call, *rest in calls if call["spelling"].tensor}

    def unsized(part: Any) -> Any:
        """C++ knows the size of a library's tensor."""
        held = isinstance(part, ir.Allocation) and not tensors.isdisjoint(subexpressions(part.base))
        return attrs.evolve(part, size=ir.UNSIZED) if held else None

    def stripped(block: ir.Body) -> ir.Body:
        result: list[ir.Statement] = []
        for statement in block:
            if not (inside := _bookkeeping(statement)):
                result.append(with_bodies(replaced(statement, unsized), stripped))
                continue
            call, *rest = inside
            if call["spelling"].tensor:
                call = attrs.evolve(call, result=written_by(rest.pop()))
            result += (*_arithmetic(rest, lost), replaced(call, unsized))
        return tuple(result)

    return stripped(body)


def _bookkeeping(statement: ir.Statement) -> tuple[Any, ...]:
    """The call and the library's statements for it. Any other statement has none."""
    is_ours = isinstance(statement, ir.Inlined) and statement.function == _BOOKKEEPING
    return ir.bodies(statement)[0] if is_ours else ()


def _arithmetic(body: Any, lost: set[str]) -> Iterator[ir.Statement]:
    for statement in body:
        if isinstance(statement, ir.Assign) and isinstance(statement.destination, Reg):
            yield statement
        elif isinstance(statement, ir.Inlined) and not leaves_early(statement.body):
            yield from _arithmetic(statement.body, lost)
        else:
            lost.update(home.name for home in map(written_by, ir.walk([statement])) if home)
