"""Compiling a function only to be linked into its callers.

numba optimises and generates machine code for every function together with all that it calls, so
a call tree of depth n is compiled n times. Leaving that to the entry point halves the first start.
"""

from __future__ import annotations

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _UnoptimisedLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class LinkOnlyCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx
        self.state.library = _UnoptimisedLibrary(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        key = object().__sizeof__  # numba files a function under a distinct builtin, never called
        context.insert_user_function(key, result.fndesc, [result.library])
        return result._replace(entry_point=key)
