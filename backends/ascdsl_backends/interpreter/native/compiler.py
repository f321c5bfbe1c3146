"""The decorators that hand a function to numba."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from ascdsl_backends.interpreter.native.code_cache import located_by_content
from ascdsl_backends.interpreter.native.linking import LinkOnlyCompiler

_Function = TypeVar("_Function", bound=Callable[..., Any])
_INTERPRETER = Path(__file__).parent.parent
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_INNER_OPTIONS = {**_OPTIONS, "no_cpython_wrapper": True, "pipeline_class": LinkOnlyCompiler}


def entry(function: _Function) -> _Function:
    """A loop that Python calls. It is cached on disk, releases the GIL and may not allocate."""
    with located_by_content():
        dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
    # Before a load numba sets up its whole compiler, which takes half a second.
    dispatcher._cache.load_overload = dispatcher._cache._load_overload
    return cast(_Function, dispatcher)


def is_compiled(function: Any) -> bool:
    """Whether an entry is in memory or in the cache on disk."""
    return bool(function.overloads or function._cache._cache_file._load_index())


def inner(function: _Function) -> _Function:
    """A function that only compiled code calls. It may not allocate."""
    return cast(_Function, numba.njit(**_INNER_OPTIONS)(function))


def inlined(function: _Function) -> _Function:
    """An inner function that is copied into its callers, so that arguments cost nothing."""
    return cast(_Function, numba.njit(forceinline=True, **_INNER_OPTIONS)(function))


class _FirstRunNotice(event.Listener):  # type: ignore[misc]
    shown = False

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if not self.shown and module.startswith(_INTERPRETER.parent.name):
            self.shown = True
            print(
                "ascdsl: compiling the simulator for this processor. "
                "This happens once, and takes up to half a minute.",
                file=sys.stderr,
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _FirstRunNotice())
