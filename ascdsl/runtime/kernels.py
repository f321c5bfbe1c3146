"""`@asc.jit`, and the launch of a kernel."""

from __future__ import annotations

import contextlib
import functools
import inspect
import numbers
import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    Protocol,
    Self,
    TypeVar,
    overload,
)

import attrs

from ascdsl.frontend import Closure, Function, lower_kernel
from ascdsl.frontend.kernels import COMPILING, NewParameter
from ascdsl.frontend.reads import Reads
from ascdsl.language.builder import compiling
from ascdsl.language.context import MARKING
from ascdsl.language.core.compile_time import KernelType
from ascdsl.runtime import launcher
from ascdsl.runtime.arguments import NOT_GIVEN, Arguments, Build
from ascdsl.runtime.programs import find_program
from ascdsl.runtime.settings import current_options
from ascdsl.runtime.streams import Stream, checked_stream
from ascdsl_backends.settings import Settings
from ascdsl_backends.uses import Use
from ascdsl_isa.diagnostics import Fault, KernelError, Kind, suggestion
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import KernelKind
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.ir import Program
from ascdsl_isa.program.scalar import Type

if TYPE_CHECKING:
    from ascdsl_backends.ascendc.loaded import LoadedKernel
    from ascdsl_backends.report import Report

_Params = ParamSpec("_Params")
_Rest = ParamSpec("_Rest")
_Result = TypeVar("_Result")

# pyasc's options for its own compiler and cache. None of them changes what a kernel does.
_WITHOUT_EFFECT = (
    *("always_compile", "auto_sync_log", "bisheng_options", "capture_exceptions", "debug"),
    *("ir_multithreading", "opt_level", "print_ir_before_all", "run_passes", "strip_loc"),
    "verify_sync",
)


@attrs.frozen
class JitOptions:
    kind: KernelKind | None = None
    auto_sync: bool = True
    insert_sync: bool | None = None
    mixed: bool = False
    """Whether it asks for a mixed kernel's launch, though it may use one kind of core."""


@attrs.frozen(eq=False)
class _Source:
    """Compiles a kernel once more, when its Program is written as C++."""

    kernel: Any
    options: JitOptions
    arguments: Callable[[NewParameter], Mapping[str, Any]]
    target: Target
    find: Callable[[], tuple[Program, bool]]

    @property
    def mixed(self) -> bool:
        return self.options.mixed

    def with_library_calls(self, program: Program) -> Program | None:
        from ascdsl.bridge.emitting import with_library_calls  # it imports every library

        inserts = self.options.insert_sync
        return with_library_calls(
            program, self.kernel, self.arguments, self.target, inserts, lambda: self.find()[0]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled Program does without it."""
        return operator.getitem, ([None], 0)


class Kernel(Function, Generic[_Params, _Result]):
    """A @asc.jit function. `kernel[blocks](...)` launches it; a kernel that calls it inlines it."""

    def __init__(
        self, python: Callable[_Params, _Result], definers: Mapping[str, Any], options: JitOptions
    ) -> None:
        super().__init__(python, definers)
        self.options = options

    if TYPE_CHECKING:

        def __call__(self, *args: _Params.args, **kwargs: _Params.kwargs) -> _Result: ...

        @overload
        def __get__(self, instance: None, owner: type | None = None) -> Self: ...
        @overload
        def __get__(
            self: Kernel[Concatenate[Any, _Rest], _Result], instance: object, owner: Any = None
        ) -> Callable[_Rest, _Result]: ...
        def __get__(self, instance: object, owner: Any = None) -> Any: ...

    def __getitem__(self, grid: int | tuple[int, Stream | None]) -> Callable[..., Report]:
        """The launch on `blocks` blocks, or on `(blocks, stream)`."""
        return launch_of(self, grid)

    def compile(self, /, *args: Any, **kwargs: Any) -> Program:
        """The Program for the current target, without a launch.

        Give a pointer its dtype or an array. A number or struct that is given a value becomes a
        constant. One that is left out, or given a type, stays a run-time parameter.
        """
        given = self._bound(self.signature.bind_partial, args, kwargs).arguments
        arguments = Arguments(self.name)
        builds = {}
        for name, parameter in self.signature.parameters.items():
            value, hint = given.get(name, NOT_GIVEN), self.annotations.get(name)
            stays = hint in (int, float, bool)
            if value is NOT_GIVEN and parameter.default is not parameter.empty and not stays:
                value = parameter.default
            if name not in self.constants:
                builds[name] = arguments.declared(name, value, hint)
            elif value is NOT_GIVEN:
                raise TypeError(f"argument {name} of {self.name} is a ConstExpr, and needs a value")
            else:
                builds[name] = arguments.constant(name, value)
        return self._find(arguments, builds, current_options().target)[0]

    def prepare(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any], target: Target
    ) -> tuple[Program, Arguments, bool]:
        """The Program that a launch runs, its arguments, and whether it was in the cache."""
        bound = self._bound(self.signature.bind, args, kwargs)
        bound.apply_defaults()
        arguments = Arguments(self.name, written=bound.arguments)
        builds = {
            name: arguments.constant(name, value)
            if name in self.constants or isinstance(value, dict)
            else arguments.given(name, value, self.annotations.get(name))
            for name, value in bound.arguments.items()
        }
        program, cached = self._find(arguments, builds, target)
        if self.options.insert_sync:
            from ascdsl_backends.insert_sync import placing_parameters  # few kernels need it

            if names := placing_parameters(program) & arguments.numbers.keys():
                known = {name: arguments.numbers.pop(name) for name in sorted(names)}
                program, cached = self._find(arguments, builds, target, tuple(known.items()))
        return program, arguments, cached

    def _bound(
        self, bind: Callable[..., inspect.BoundArguments], args: Any, kwargs: Any
    ) -> inspect.BoundArguments:
        try:
            return bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(
                f"{self.name}({', '.join(self.signature.parameters)}): {error}"
            ) from None

    def _find(
        self,
        arguments: Arguments,
        builds: Mapping[str, Build],
        target: Target,
        known: tuple[tuple[str, Any], ...] = (),
    ) -> tuple[Program, bool]:
        """The `known` parameters are compiled in as constants."""

        def values(new: NewParameter) -> dict[str, Any]:
            def parameter(name: str, type_: Type, pointee: DType | None) -> Any:
                return dict(known)[name] if name in dict(known) else new(name, type_, pointee)

            return {name: build(parameter) for name, build in builds.items()}

        def make() -> tuple[Program, Reads]:
            kind, auto_sync, insert_sync, _ = attrs.astuple(self.options, recurse=False)
            program, reads = lower_kernel(self, values, target, kind, auto_sync, insert_sync, allow)
            return attrs.evolve(
                program, source=_Source(self, self.options, values, target, find)
            ), reads

        def find() -> tuple[Program, bool]:
            return find_program((form, MARKING.get()), given, make)

        allow, given = frozenset(current_options().allow), (self, *arguments.constants)
        form = self.options, self.constants, target, allow, tuple(arguments.form), known
        return find()


@overload
def jit(function: Callable[_Params, _Result], /) -> Kernel[_Params, _Result]: ...
@overload
def jit(
    *,
    kernel_type: KernelType | None = None,
    auto_sync: bool = True,
    insert_sync: bool | None = None,
    matmul_cube_only: bool = False,
    **pyasc_options: Any,
) -> Callable[[Callable[_Params, _Result]], Kernel[_Params, _Result]]: ...
def jit(
    function: Any = None,
    /,
    *,
    kernel_type: KernelType | None = None,
    auto_sync: bool = True,
    insert_sync: bool | None = None,
    matmul_cube_only: bool = False,
    **pyasc_options: Any,
) -> Any:
    """Marks a kernel, a helper or a method.

    `kernel_type` says which cores run a block; by default that follows from the instructions.
    `auto_sync` adds the same few waits as the vendor's compiler. `insert_sync` inserts
    every flag.
    """
    known = ("kernel_type", "auto_sync", "insert_sync", "matmul_cube_only", *_WITHOUT_EFFECT)
    for name in pyasc_options.keys() - known:
        raise TypeError(f"@asc.jit has no option {name}{suggestion(name, known)}")
    if kernel_type is not None and not isinstance(kernel_type, KernelType):
        raise TypeError(f"kernel_type must be an asc.KernelType, not {kernel_type!r}")
    kind = kernel_type.kind if kernel_type else KernelKind.CUBE if matmul_cube_only else None
    mixed = kernel_type is not None and kernel_type.name.startswith("MIX")
    options = JitOptions(kind, auto_sync, insert_sync, mixed)
    definers = sys._getframe(1).f_locals

    def mark(python: Any) -> Any:
        if isinstance(python, staticmethod | classmethod):
            return type(python)(mark(python.__func__))
        if isinstance(python, Closure):
            return python
        return Kernel(python.python if isinstance(python, Function) else python, definers, options)

    return mark if function is None else mark(function)


class Launchable(Protocol):
    """A kernel in either language."""

    @property
    def name(self) -> str: ...

    def prepare(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any], target: Target
    ) -> tuple[Program | LoadedKernel, Arguments, bool]: ...


def launch_of(kernel: Launchable, grid: int | tuple[int, Stream | None]) -> Callable[..., Report]:
    blocks, stream = grid if isinstance(grid, tuple) and len(grid) == 2 else (grid, None)
    if compiling():
        raise Fault(Kind.TYPE, f"a kernel cannot launch another; call {kernel.name}(...)")
    if isinstance(blocks, bool) or not isinstance(blocks, numbers.Integral):
        raise TypeError(f"{kernel.name}[...] takes a whole number of blocks, not {grid!r}")
    if int(blocks) < 1:
        raise ValueError(f"{kernel.name} needs at least one block, not {blocks}")
    count, queue = int(blocks), checked_stream(stream)

    def launch(*args: Any, **kwargs: Any) -> Report:
        try:
            return launcher.run(_KernelTask(kernel, count, args, kwargs), queue)
        except KernelError as error:  # it says where; our own frames would only bury that
            raise error.with_traceback(None) from None

    return launch


@attrs.frozen(eq=False)
class KernelLaunch:
    """All that the interpreter is given."""

    program: Program | LoadedKernel
    target: Target
    blocks: int
    arguments: Mapping[str, NDArray | int | float]
    settings: Settings
    uses: Mapping[str, Use] = attrs.Factory(dict)
    """By array. One that is left out is plain."""
    prepare: Callable[[], tuple[Any, ...]] | None = None
    """Finds or compiles the Program again, and returns it first."""
    written: Mapping[str, Any] = attrs.Factory(dict)
    """The arguments as the user gave them, constants included."""


Interceptor = Callable[[KernelLaunch, Callable[[KernelLaunch], "Report"]], "Report"]
_everywhere: list[Interceptor] = []
_on_this_thread: ContextVar[tuple[Interceptor, ...]] = ContextVar("ascdsl_interceptors", default=())


@contextlib.contextmanager
def intercepting(interceptor: Interceptor, *, all_threads: bool = False) -> Iterator[None]:
    """Has each launch call `interceptor(launch, proceed)`, which returns the Report.

    It may pass `proceed` a changed launch, call it many times, or catch its KernelError. The
    innermost interceptor is called first.
    """
    with contextlib.ExitStack() as undo:
        if all_threads:
            _everywhere.append(interceptor)
            undo.callback(_everywhere.remove, interceptor)
        else:
            token = _on_this_thread.set((*_on_this_thread.get(), interceptor))
            undo.callback(_on_this_thread.reset, token)
        yield


def interpret(launch: KernelLaunch) -> Report:
    """Runs a launch, past every interceptor."""
    with COMPILING:  # a forked child could not finish an import that another thread began
        from ascdsl_backends.interpreter import driver  # loading numba takes a moment

    given = launch.blocks, launch.arguments, launch.settings, launch.uses
    if not isinstance(launch.program, Program):
        return launch.program.run(*given)
    return driver.run(launch.program, launch.target, *given)


def intercepted(launch: KernelLaunch) -> Report:
    """Runs a launch through the interceptors."""
    proceed = interpret
    for interceptor in (*_everywhere, *_on_this_thread.get()):
        proceed = functools.partial(_through, interceptor, proceed)
    return proceed(launch)


class _KernelTask(launcher.Task["Report"]):
    unit = "aicore"

    def __init__(
        self, kernel: Launchable, blocks: int, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self.name = kernel.name
        self._blocks, self._options = blocks, current_options()
        self._prepare = functools.partial(kernel.prepare, args, kwargs, self._options.target)

    def find(self) -> None:
        self._program, self._arguments, self.cached = self._prepare()

    def update_shape(self) -> None:
        """A kernel gets the address of an array's first element, and GM keeps the strides."""
        for name, array in self._arguments.arrays.items():
            if any(stride % array.itemsize for stride in array.strides):
                raise ValueError(
                    f"the strides of argument {name} of {self.name} are {array.strides} bytes, "
                    f"which are not whole elements; pass np.ascontiguousarray({name})"
                )

    def shape_to_device(self) -> None:
        """A kernel learns its shapes from its scalars and its tiling."""
        self._values: dict[str, NDArray | int | float] = dict(self._arguments.numbers)

    def update_args(self) -> None:
        self._values |= self._arguments.arrays
        target = self._options.target
        settings = attrs.evolve(self._options.settings, carried=self.carried)
        given = self._values, settings, self._arguments.uses, self._prepare, self._arguments.written
        self._launch = KernelLaunch(self._program, target, self._blocks, *given)

    def launch(self) -> None:
        self.report = intercepted(self._launch)

    def update_output_shape(self) -> Report:
        """The outputs were written in place."""
        assert self.report is not None
        return self.report


def _through(
    interceptor: Interceptor, proceed: Callable[[KernelLaunch], Report], launch: KernelLaunch
) -> Report:
    return interceptor(launch, proceed)
