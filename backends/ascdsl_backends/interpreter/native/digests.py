"""A digest of all that a function's machine code depends on, and of nothing else.

numba freezes the globals that a function reads, and links in the functions that it calls. So the
digest follows both. Paths, line numbers and the Python code beside them do not count.
"""

from __future__ import annotations

import enum
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.extending import is_jitted

from ascdsl_backends.interpreter.native import processor, shortcuts

_LIBRARIES = {"llvmlite", "numba", "numpy", *sys.stdlib_module_names}
"""Their versions stand for their contents."""


def digest_of_code(function: Callable[..., Any]) -> str:
    return _digest(_toolchain(), *_Contents().of_function(function))


def digest_of_types(types: tuple[Any, ...]) -> str:
    """numba's name for a NamedTuple leaves out the names of its fields."""
    return _digest(*(f"{each}{getattr(each, 'fields', '')}" for each in types))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


@functools.cache
def _toolchain() -> str:
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    settings = numba.config.BOUNDSCHECK, str(numba.config.OPT), numba.config.DEBUGINFO_DEFAULT
    machine = llvmlite.binding.get_process_triple(), processor.NAME, sorted(processor.FEATURES)
    options = _source(shortcuts.__name__), _source(f"{__package__}.compiler")
    return _digest(versions, settings, machine, options)


@functools.cache
def _source(module: str) -> str:
    file = getattr(sys.modules.get(module), "__file__", None)
    return hashlib.sha256(Path(file).read_bytes()).hexdigest() if file else ""


def _is_library(module: str | None) -> bool:
    return (module or "builtins").partition(".")[0] in _LIBRARIES


class _Contents:
    def __init__(self) -> None:
        self.seen: dict[object, int] = {}

    def of_function(self, function: Any) -> Iterator[object]:
        if function in self.seen:
            yield self.seen[function]
            return
        self.seen[function] = len(self.seen)
        names: dict[str, None] = {}
        yield function.__module__, function.__qualname__, *_instructions(function.__code__, names)
        read = [function.__globals__[name] for name in names if name in function.__globals__]
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
        yield from self.of((read, captured, function.__defaults__), names)

    def of(self, value: Any, names: dict[str, None]) -> Iterator[object]:
        """`names` holds every attribute that the code in question can read."""
        if isinstance(value, int | float | str | None) and not isinstance(value, enum.Enum):
            yield value
        elif isinstance(value, tuple | list):
            yield len(value), getattr(value, "_fields", None)
            for item in value:
                yield from self.of(item, names)
        elif isinstance(value, set | frozenset):
            yield sorted(map(repr, value))
        elif isinstance(value, dict):
            yield from self.of(list(value.items()), names)
        elif isinstance(value, np.ndarray):
            yield value.dtype, value.shape, value.tobytes()
        elif isinstance(value, ModuleType):
            yield from self._of_module(value, names)
        elif is_jitted(value):
            yield bool(value.targetoptions.get("forceinline"))
            yield from self.of_function(value.py_func)
        elif isinstance(value, type | enum.Enum):
            kind = value if isinstance(value, type) else type(value)
            members = list(kind) if issubclass(kind, enum.Enum) else getattr(kind, "_fields", None)
            yield repr(value), members or _is_library(kind.__module__) or _source(kind.__module__)
        elif isinstance(value, functools.partial):
            yield from self.of((value.func, value.args, value.keywords), names)
        elif callable(value) and isinstance(function := inspect.unwrap(value), FunctionType):
            yield from self._of_extension(function)
        else:
            # What does not print by value prints its address, and so is never found in the cache.
            yield type(value).__name__, str(value)

    def _of_module(self, module: ModuleType, names: dict[str, None]) -> Iterator[object]:
        yield module.__name__
        if not _is_library(module.__name__):
            members = vars(module)
            yield from self.of([members[name] for name in names if name in members], names)

    def _of_extension(self, function: FunctionType) -> Iterator[object]:
        """It writes LLVM IR, or its module tells numba how to compile it."""
        if _is_library(function.__module__):
            yield function.__module__, function.__qualname__
        else:
            yield _source(function.__module__)
            yield from self.of_function(function)


def _instructions(code: CodeType, names: dict[str, None]) -> Iterator[object]:
    names.update(dict.fromkeys(code.co_names))
    yield code.co_code, code.co_names, code.co_varnames
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant, names)
        else:
            yield sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant
