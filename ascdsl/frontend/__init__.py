"""From the source of a @asc.jit function to a Program, by partial evaluation."""

from ascdsl.frontend.functions import Closure, Function
from ascdsl.frontend.kernels import lower_kernel, outline

__all__ = ["Closure", "Function", "lower_kernel", "outline"]
