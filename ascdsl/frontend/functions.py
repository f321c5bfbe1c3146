"""Functions that are lowered from their source, and the scopes that they run in."""

from __future__ import annotations

import builtins
import contextlib
import functools
import inspect
import re
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from ascdsl.frontend.parsing import Node, changed_file, lines_of, parse_function
from ascdsl.frontend.sources import source_of
from ascdsl.language.context import ACTIVE, current
from ascdsl.language.core.compile_time import Constant
from ascdsl_isa.diagnostics import Diagnostic, Fault, KernelError, Kind, Location


class Scope:
    """The variables of one call. They are its attributes, so they merge like any object's."""

    __slots__ = ("__dict__", "__function", "__parent")

    def __init__(self, function: Function, parent: Scope | None = None) -> None:
        self.__function, self.__parent = function, parent

    def __enclosing__(self) -> tuple[Function, Scope | None]:
        return self.__function, self.__parent


class Function:
    """A Python function that is inlined when a kernel calls it, and runs as it is on the host."""

    def __init__(self, python: Callable[..., Any], definers: Mapping[str, Any]) -> None:
        """`definers` holds the local names around the definition, for postponed annotations."""
        if not isinstance(python, types.FunctionType) or python.__name__ == "<lambda>":
            raise TypeError(f"@asc.jit marks a function made with `def`, not {python!r}")
        functools.update_wrapper(self, python, updated=())
        self.python = python
        self.name = python.__name__
        self.file = python.__code__.co_filename
        self.line = python.__code__.co_firstlineno
        written = " ".join(a for a in python.__annotations__.values() if isinstance(a, str))
        self._definers = {n: definers[n] for n in re.findall(r"\w+", written) if n in definers}
        self._source = source_of(python)  # read now, since the file may be edited later

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if (context := ACTIVE.get()) is not None:
            return context.inline(self, args, kwargs)
        try:
            return self.python(*args, **kwargs)
        except Fault as fault:
            raise TypeError(
                f"{self.name}(...) ran on the host, and failed ({fault.message}); "
                f"to launch a kernel, write {self.name}[blocks](...)"
            ) from None

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<asc.jit {self.python.__qualname__}>"

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.python, follow_wrapped=False)

    @property
    def defaults(self) -> tuple[Any, ...]:
        python = self.python
        return *(python.__defaults__ or ()), *(python.__kwdefaults__ or {}).values()

    @functools.cached_property
    def body(self) -> Node:
        if self._source is None:
            raise changed_file(self.file, self.line)
        if len(lines_of(self._source)) >= self.line:
            definition = parse_function(self.file, self._source, self.line)
            block: Node = definition.children[-1]
            return block
        raise KernelError(
            [
                Diagnostic(
                    Kind.SYNTAX,
                    f"the source of {self.name} is not available, as happens with code given to "
                    "exec, standard input or the plain prompt; put the kernel in "
                    "a file or a notebook cell",
                    (Location(self.file, self.line),),
                )
            ]
        )

    @functools.cached_property
    def annotations(self) -> dict[str, Any]:
        """Each parameter's annotation. A postponed one that cannot be resolved stays a string."""
        resolved = dict(self.python.__annotations__)
        for name in resolved:
            with contextlib.suppress(Exception):
                for _quoting in range(2):
                    if isinstance(resolved[name], str):
                        scope = self.python.__globals__
                        resolved[name] = eval(resolved[name], scope, self._definers)
        return resolved

    @functools.cached_property
    def constants(self) -> frozenset[str]:
        """The parameters annotated with ConstExpr."""
        return frozenset(name for name, hint in self.annotations.items() if _is_constexpr(hint))

    def is_local(self, name: str) -> bool:
        code = self.python.__code__
        return name in code.co_varnames or name in code.co_cellvars

    def captured(self, name: str) -> Any:
        """A variable of the enclosing function, a global or a builtin. Raises KeyError."""
        free = self.python.__code__.co_freevars
        if name in free and self.python.__closure__:
            try:
                return self.python.__closure__[free.index(name)].cell_contents
            except ValueError:
                raise KeyError(name) from None
        if name in self.python.__globals__:
            return self.python.__globals__[name]
        return vars(builtins)[name]


def _is_constexpr(hint: Any) -> bool:
    if isinstance(hint, str):
        return re.search(r"\bConstExpr\b", hint) is not None
    origin = typing.get_origin(hint)
    if origin in (typing.Union, types.UnionType):
        return any(map(_is_constexpr, typing.get_args(hint)))
    return (origin or hint) is Constant


@attrs.frozen(eq=False)
class Closure:
    """A lambda or a `def` inside a @jit function."""

    name: str
    file: str
    signature: inspect.Signature
    body: Node
    scope: Scope
    defaults: tuple[Any, ...]
    """Snapshots do not look into the signature."""

    @property
    def line(self) -> int:
        return self.body.line

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return current().inline(self, args, kwargs)
