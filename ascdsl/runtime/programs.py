"""The cache of compiled Programs.

Which global variables a Program depends on is known only once it has been compiled. So the kernel
and its constants lead to a list of variables, and the values of those lead to the Program.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ascdsl.frontend.kernels import COMPILING
from ascdsl.frontend.reads import Reads
from ascdsl.runtime import launcher
from ascdsl.runtime.fingerprints import Fingerprinter
from ascdsl_isa.program.ir import Program

_VARIABLES = launcher.TaskCache(launcher.CACHED_TASKS)


def find_program(
    form: Hashable, given: Sequence[Any], lower: Callable[[], tuple[Program, Reads]]
) -> tuple[Program, bool]:
    """The Program, and whether it was in the cache. `given` is the kernel and its constants."""
    with COMPILING:  # another thread's lowering may have changed a captured object for now
        walk = Fingerprinter()
        key = form, walk(*given)
        variables = _VARIABLES.get(key) or {}
        if program := launcher.TASKS.get((key, walk(*variables.values()))):
            return program, True
        program, reads = lower()
        if reads.repeatable:
            walk = Fingerprinter()  # a helper may have filled its memo
            key, variables = (form, walk(*given)), variables | reads.variables
            _VARIABLES.put(key, variables)
            launcher.TASKS.put((key, walk(*variables.values())), program)
        return program, False
