"""What the compiler knows about the packages that a kernel may call at compile time."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

_Answer = TypeVar("_Answer")

_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8

OURS = frozenset(["ascdsl", "ascdsl_backends", "ascdsl_isa"])
PURE = frozenset(
    [
        *("abc", "array", "attr", "attrs", "bisect", "builtins", "cmath", "codecs", "collections"),
        *("collections_abc", "contextlib", "copy", "copyreg", "dataclasses", "decimal", "enum"),
        *("fractions", "functools", "heapq", "itertools", "json", "lark", "math", "ml_dtypes"),
        *("numbers", "numpy", "operator", "pprint", "re", "reprlib", "statistics", "string"),
        *("struct", "textwrap", "torch", "types", "typing", "unicodedata", "weakref", "zlib"),
        *("binascii", "blake2", "hashlib", "random", "thread", "contextvars", "inspect"),
    ]
)
"""Their functions use only their arguments, and objects that the compiler can see."""
REPORTING = frozenset(["logging", "pdb", "traceback", "warnings"])
"""They tell the user something, and nothing comes back to the kernel."""
_FILES = frozenset(["io", "nt", "posix"])
_READING = frozenset(["fromfile", "genfromtxt", "load", "loadtxt", "memmap"])
_UNPREDICTABLE = ("bernoulli", "eval", "exec", "globals", "input", "normal", "rand", "urandom")


@functools.cache
def package(module: object) -> str:
    """The top package of a module. One written in C counts as the module that wraps it."""
    name = module.partition(".")[0] if isinstance(module, str) else ""
    return name[1:] if name[:1] == "_" and name[1:] in PURE | _FILES else name


def is_known(module: str | None) -> bool:
    """Whether its code needs no watching."""
    return (name := package(module)) in OURS or name in PURE or name in REPORTING


def per_class(function: Callable[[Any], _Answer]) -> Callable[[Any], _Answer]:
    """Remembers the answer for the classes that were met last."""
    return functools.lru_cache(maxsize=4096)(function)


@per_class
def is_known_class(cls: type) -> bool:
    made_by_exec = cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE
    return is_known(cls.__module__) and not (
        made_by_exec and cls.__module__ in ("abc", "builtins", "types")
    )


def is_native(cls: type) -> bool:
    """Whether the class is written in C, so that its state need not be in its fields."""
    return bool(cls.__flags__ & _IMMUTABLE_TYPE) or type(vars(cls).get("__new__")) is type(len)


def home_of(function: Any) -> str:
    """The package of a function, method or class that is written in C."""
    owner = getattr(function, "__objclass__", None) or type(getattr(function, "__self__", function))
    if module := getattr(function, "__module__", None):
        return package(module)
    return package(next(base for base in owner.__mro__ if is_native(base)).__module__)


def reads_files(function: Any) -> bool:
    home, name = home_of(function), getattr(function, "__name__", "")
    if home in _FILES:
        return name not in ("fspath", "urandom")
    return home in ("numpy", "torch") and name in _READING


def is_predictable(function: Any) -> bool:
    """Whether a function written in C gives the same result again, for the same objects."""
    home, name = home_of(function), getattr(function, "__name__", "")
    if home in ("builtins", "torch", *_FILES) and not isinstance(function, type):
        return not name.startswith(_UNPREDICTABLE)
    return home in _FILES or is_known(home)
