"""Every use of numba's private members. They only save time, and only on tested releases."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Literal

import numba

TESTED_RELEASES = {"0.62", "0.68"}
APPLY = ".".join(numba.__version__.split(".")[:2]) in TESTED_RELEASES


def options(role: Literal["entry", "inner", "callback"]) -> dict[str, Any]:
    """No reference counts, as nothing allocates, and no wrappers that nothing would call."""
    if not APPLY:
        return {}
    chosen: dict[str, Any] = {"_nrt": False}
    if role != "callback":
        chosen["no_cfunc_wrapper"] = True
    if role == "inner":
        chosen |= {"no_cpython_wrapper": True, "pipeline_class": _link_only_compiler()}
    return chosen


def njit(function: Callable[..., Any], signature: Any, **options: Any) -> Any:
    """As `numba.njit`, which sets up its whole compiler before a load. That takes half a second."""
    if not (APPLY and options["cache"]):
        return numba.njit(signature, **options)(function)
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache.load_overload = dispatcher._cache._load_overload
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def with_one_integer_type(dispatcher: Any) -> Any:
    """numba would compile a function again for each constant or narrow integer that it is given."""

    def widened(kind: Any) -> Any:
        kind = numba.types.unliteral(kind)
        return numba.int64 if isinstance(kind, numba.types.Integer) and kind.signed else kind

    if APPLY:
        template = dispatcher.get_call_template
        dispatcher.get_call_template = lambda args, kws: template(tuple(map(widened, args)), kws)
    return dispatcher


@functools.cache
def _link_only_compiler() -> type:
    """Compiles a function only to be linked into its callers.

    numba optimises and generates machine code for every function together with all that it calls,
    so a call tree of depth n is compiled n times. Leaving that to the entry halves the first start.
    """
    from numba.core.codegen import JITCodeLibrary
    from numba.core.compiler import Compiler

    class UnoptimisedLibrary(JITCodeLibrary):  # type: ignore[misc]
        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalize_dynamic_globals()
            self._finalized = True

    class LinkOnlyCompiler(Compiler):  # type: ignore[misc]
        def compile_extra(self, function: Any) -> Any:
            context = self.state.targetctx
            self.state.library = UnoptimisedLibrary(context.codegen(), function.__qualname__)
            self.state.flags.no_compile = True
            result = super().compile_extra(function)
            key = object().__sizeof__  # numba files a function under a builtin, never called
            context.insert_user_function(key, result.fndesc, [result.library])
            return result._replace(entry_point=key)

    return LinkOnlyCompiler
