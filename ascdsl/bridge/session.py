"""Serves the library calls of one C++ program."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from ascdsl.bridge import cells
from ascdsl.bridge.declarations import headers
from ascdsl.bridge.host import Host
from ascdsl.bridge.passing import TensorPassing
from ascdsl.bridge.signatures import Signature, signatures
from ascdsl.frontend.routines import lowering
from ascdsl.language.builder import Unreachable, shared
from ascdsl.language.context import Context, Purpose, finish
from ascdsl.language.core.arrays import Array
from ascdsl.language.scalars import Scalar, expression
from ascdsl.runtime import jit
from ascdsl_backends.ascendc.libraries import BLOCK_END, NAMED, Request, Routine, name_of
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program import scalar as ir
from ascdsl_isa.program.ir import Assign, Program
from ascdsl_isa.program.verify import verify

_SHARED = "shared"
_ITSELF = name_of(-1)


class DslLibraries:
    package = Path(__file__).parents[1]

    def headers(self, declared: Collection[str]) -> dict[str, str]:
        return headers(declared)

    def session(self, target: Target) -> Session:
        return Session(target)


class Session:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._layouts: list[cells.Layout | None] = [None]
        """C++ knows a layout by its index. An object that is not constructed yet has none."""
        self._numbers: dict[cells.Layout, int] = {}
        self._host = Host(target)

    def compile(self, request: Request) -> Routine:
        """Raises KernelError if the call is refused."""
        signature = None if request.function == BLOCK_END else signatures()[request.function]
        context = Context(self._target, request.kind, unit=request.unit)
        makes = signature and (signature.constructs or isinstance(signature.result, TensorPassing))
        outputs: list[ir.Reg | ir.Array] = []
        with lowering(context, request.site, name_of(0) if makes else "") as lower:
            call = _Call(context, iter(request.constants), self._layouts)
            function, arguments = call.bound(signature)
            with contextlib.suppress(Unreachable):
                outcome = lower(function, arguments)
                results = signature.results(arguments, outcome.value) if signature else ()
                outputs = call.outputs(self._number, list(results))
        body = finish(context.block)
        program = Program("routine", self._target.base, request.kind, (), body, request.site)
        verify(program, self._target)
        return Routine(program, tuple(call.inputs), tuple(outputs))

    def call_host(
        self, function: int, constants: Sequence[int], values: Sequence[int]
    ) -> list[int]:
        with warnings.catch_warnings(record=True, action="always") as said:
            words = self._host.call(function, constants, values)
        for each in said or ():  # Python would show them at a line of ours
            print(f"ascdsl: {self.in_cpp_words(str(each.message))}", file=sys.stderr)
        return words

    def in_cpp_words(self, message: str) -> str:
        names = _cpp_names()
        return re.sub(r"\b[a-z]\w+\b", lambda word: names.get(word[0], word[0]), message)

    def _number(self, layout: cells.Layout) -> int:
        if layout not in self._numbers:
            self._numbers[layout] = len(self._layouts)
            self._layouts.append(layout)
        return self._numbers[layout]


@functools.cache
def _cpp_names() -> dict[str, str]:
    """Of the functions whose Python name is not an ordinary word."""
    names = {each.function.__name__: each.name for each in signatures()}
    names = {name: each.rpartition("::")[2] for name, each in names.items()}
    return {name: names[name] for name in names if "_" in name or name.endswith("que")}


class _ExitHooks:
    def __init__(self) -> None:
        self.hooks: tuple[tuple[Any, Callable[[], object]], ...] = ()


@jit
def _end_block() -> None:
    for passed, hook in shared(_ExitHooks).hooks[::-1]:
        if passed:
            hook()


class _Call:
    """Makes a call's arguments, with a register for each word, and collects what it leaves."""

    def __init__(
        self, context: Context, constants: Iterator[int], layouts: list[cells.Layout | None]
    ) -> None:
        self.inputs: list[ir.Reg | ir.Array] = []
        self._context, self._constants, self._layouts = context, constants, layouts
        self._unpacker = cells.Unpacker(self.value, self._array)
        self._names = 0
        self._objects: list[tuple[Any, cells.Layout | None, str]] = []
        """Each with the layout that it came in, and its name."""
        self._shared = layouts[self.constant()]
        if self._shared:
            context.shared.update(self._unpacker.unpack(self._shared, (_SHARED,), str))
            for state in context.shared.values():
                context.adopt(state)

    def constant(self) -> int:
        return next(self._constants)

    def value(self, kind: ir.Type) -> Any:
        self.inputs.append(register := self._context.register("input", kind, Purpose.VARIABLE))
        return Scalar(register)

    def name(self) -> str:
        self._names += 1
        return name_of(self._names - 1)

    def instance(self, new: type | None = None) -> Any:
        layout, name = self._layouts[self.constant()], self.name()
        if layout:
            self._unpacker.forget(_ITSELF)
            made = self._unpacker.unpack(layout, (_ITSELF,), lambda e: e.replace(_ITSELF, name))
        elif new:
            made = object.__new__(new)
        else:
            raise Fault(Kind.UNINITIALIZED, "this object is used before it is constructed")
        self._objects.append((made, layout, name))
        return made

    def bound(self, signature: Signature | None) -> tuple[Callable[..., Any], dict[str, Any]]:
        if signature is None:
            return _end_block, {}
        function = signature.function
        if signature.owner:
            function = getattr(self.instance(signature.owner), function.__name__)
        return function, signature.arguments(self)

    def outputs(
        self, number: Callable[[cells.Layout], int], results: list[Any]
    ) -> list[ir.Reg | ir.Array]:
        """For the shared state and each object: its layout, its length and its words."""
        context, packer = self._context, cells.Packer()
        for passed, hook, _ in context.exit_hooks:
            hooks = shared(_ExitHooks)
            hooks.hooks = (*(each for each in hooks.hooks if each[1] != hook), (passed, hook))
        if _ExitHooks in context.shared:  # last, since their order changes and aliases are paths
            context.shared[_ExitHooks] = context.shared.pop(_ExitHooks)
        words: list[tuple[Any, ir.Type]] = []
        for made, old, name in [(context.shared, self._shared, _SHARED), *self._objects]:
            rename = functools.partial(_lasting, name)
            packer.words = []
            layout = packer.pack(made, old, (_SHARED if name == _SHARED else _ITSELF,), rename)
            packer.forget(_ITSELF)
            length = sum(len(each) if isinstance(each, Array) else 1 for each, _ in packer.words)
            words += [(number(layout), ir.Type.INT), (length, ir.Type.INT), *packer.words]
        words += [(each, expression(each).type) for each in results]
        return [self._held(*each) for each in words]

    def _array(self, dtype: DType, length: int) -> Array:
        array = Array(dtype, length)
        self.inputs.append(array.storage)
        return array

    def _held(self, value: Any, kind: ir.Type) -> ir.Reg | ir.Array:
        if isinstance(value, Array):
            return value.storage
        if isinstance(held := expression(value), ir.Reg) and held.type is kind:
            return held
        register = self._context.register("output", kind, Purpose.VARIABLE)
        self._context.add(Assign(register, held, self._context.site()))
        return register


def _lasting(own_name: str, text: str) -> str:
    """An argument's name means nothing in a later call, unless it is the object's own."""
    return NAMED.sub(lambda found: _ITSELF if found[0] == own_name else "a tensor", text)
