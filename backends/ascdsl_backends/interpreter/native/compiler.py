"""The decorators that hand a function to numba."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

import numba

from ascdsl_backends.cache import is_writable
from ascdsl_backends.interpreter.native import code_cache, shortcuts
from ascdsl_backends.interpreter.native.digests import digest_of_code, digest_of_types

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS = {"nogil": True, "error_model": "numpy"}

if numba.config.DISABLE_JIT:
    raise ImportError("ascdsl's simulator needs numba's compiler; unset NUMBA_DISABLE_JIT")


def entry(function: _Function) -> _Function:
    """A loop that Python calls. It releases the GIL and may not allocate.

    It is compiled on its first call and cached on disk. It may be a closure made at run time.
    """
    return cast(_Function, _Entry(function))


def binder(function: _Function) -> _Function:
    """An entry that returns at once. It keeps the GIL, which might take long to get back."""
    return cast(_Function, _Entry(function, nogil=False))


def inner(function: _Function) -> _Function:
    """A function that only compiled code calls. It may not allocate."""
    return _inner(function, forceinline=False)


def inlined(function: _Function) -> _Function:
    """An inner function that is copied into its callers, so that arguments cost nothing."""
    return _inner(function, forceinline=True)


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """A function that compiled code calls through the result's `address`. It is cached on disk.

    The address is valid as long as the result is kept.
    """
    digest = digest_of_code(function)

    def build(cache: bool) -> Any:
        options = {"error_model": "numpy", **shortcuts.options("callback")}
        return numba.cfunc(signature, cache=cache, **options)(_cacheable(function, digest))

    types = digest_of_types((signature.return_type, *signature.args))
    return code_cache.cached(f"callback-{digest}-{types}", build, announce=False)


def is_worth_compiling_aside(function: Any) -> bool:
    """Whether an entry has yet to be compiled, and another process could hand it over."""
    folders = code_cache.folders()
    kept = (any(folder.glob(f"{function.name}-*.zip")) for folder in folders)
    return not (function.versions or any(kept)) and is_writable(folders[0])


class _Entry:
    """Each set of argument types has its own dispatcher, and so its own file in the cache."""

    def __init__(self, function: Callable[..., Any], nogil: bool = True) -> None:
        self.function, self._nogil = function, nogil
        self.versions: dict[tuple[type, ...], list[Any]] = {}
        self._digest = ""

    @property
    def digest(self) -> str:
        self._digest = self._digest or digest_of_code(self.function)
        return self._digest

    @property
    def name(self) -> str:
        return f"{self.function.__name__.strip('<>')}-{self.digest}"

    def __call__(self, *arguments: Any) -> Any:
        # A dispatcher refuses an array of another type, but it would convert a number.
        kinds = tuple(map(type, arguments))
        for dispatcher in self.versions.get(kinds, ()):
            with contextlib.suppress(TypeError):
                return dispatcher(*arguments)
        dispatcher = self._compiled(tuple(map(numba.typeof, arguments)))
        self.versions.setdefault(kinds, []).append(dispatcher)
        return dispatcher(*arguments)

    def _compiled(self, types: tuple[Any, ...]) -> Any:
        def build(cache: bool) -> Any:
            options = {**_OPTIONS, **shortcuts.options("entry"), "cache": cache}
            options["nogil"] = self._nogil
            return shortcuts.njit(_cacheable(self.function, self.digest), types, **options)

        name = f"{self.name}-{digest_of_types(types)}"
        return code_cache.cached(name, build, announce=not self.function.__closure__)


def _inner(function: _Function, forceinline: bool) -> _Function:
    options = {**_OPTIONS, **shortcuts.options("inner"), "forceinline": forceinline}
    if function.__closure__:
        function = cast(_Function, _renamed(function, digest_of_code(function)))
    return cast(_Function, shortcuts.with_one_integer_type(numba.njit(**options)(function)))


def _renamed(function: Any, digest: str) -> Any:
    """Closures of one function share a symbol, and the linker would take any one of them."""
    copy = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    copy.__qualname__ = f"{function.__name__}_{digest}"
    return copy


def _cacheable(function: Any, digest: str) -> Any:
    """numba never finds a closure in its cache again, so a closure is called from a function."""
    if function.__closure__:
        names = ", ".join(inspect.signature(function).parameters)
        scope = {"__name__": __name__, "body": inlined(function)}
        function = eval(f"lambda {names}: body({names})", scope)
    function = _renamed(function, digest)
    function.ascdsl_digest = digest
    return function
