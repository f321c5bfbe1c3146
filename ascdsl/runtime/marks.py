"""`asc.output` and `asc.workspace`, which say in a launch what an array is for."""

from __future__ import annotations

from typing import Any

import attrs

from ascdsl.language.builder import compiling
from ascdsl_backends.uses import Use
from ascdsl_isa.diagnostics import Fault, Kind


@attrs.frozen(eq=False)
class Marked:
    """An array and its use. Only a launch looks inside."""

    array: Any
    use: Use


def output(array: Any) -> Marked:
    """Marks an argument of a launch as a result: `kernel[8](x, asc.output(y))`.

    Its bytes start undefined, and the kernel must write every one of them with defined data.
    Otherwise the launch has an `uninitialized` error. The result is written into `array`, which is
    a numpy array or a CPU torch tensor.
    """
    return _marked(array, Use.OUTPUT)


def workspace(array: Any) -> Marked:
    """Marks an argument of a launch as scratch space: `kernel[8](x, y, asc.workspace(w))`.

    Its bytes start undefined, so the kernel must write them before it uses them. The kernel may
    leave anything in them. `array` is a numpy array or a CPU torch tensor.
    """
    return _marked(array, Use.WORKSPACE)


def use_of(value: object) -> Use:
    return value.use if isinstance(value, Marked) else Use.PLAIN


def _marked(array: Any, use: Use) -> Marked:
    name = f"asc.{use.value}"
    if compiling():
        raise Fault(Kind.TYPE, f"{name} marks an argument of a launch; call it on the host")
    if isinstance(array, Marked):
        raise TypeError(f"{name} is given an asc.{array.use.value}; mark an array only once")
    if not (hasattr(array, "__dlpack__") and hasattr(array, "shape")):
        raise TypeError(
            f"{name} takes a numpy array or a CPU torch tensor, but is given a "
            f"{type(array).__name__}"
        )
    return Marked(array, use)
