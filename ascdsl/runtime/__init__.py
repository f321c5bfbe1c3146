"""Compiling and launching kernels, and running AICPU operators, from the host."""

from ascdsl.runtime.kernels import jit
from ascdsl.runtime.launcher import last_task
from ascdsl.runtime.operators import aicpu
from ascdsl.runtime.settings import get_target, options
from ascdsl.runtime.streams import Stream

__all__ = ["Stream", "aicpu", "get_target", "jit", "last_task", "options"]
