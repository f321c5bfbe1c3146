"""Python's exceptions as findings at the user's line."""

from __future__ import annotations

import traceback
from collections.abc import Iterable

from ascdsl.language import messages
from ascdsl.language.context import Activation, is_users
from ascdsl.language.scalars import Scalar
from ascdsl_isa.diagnostics import Fault, Frame, KernelError, Kind, Site, suggestion

_SHOWN_FRAMES = 8
_KINDS = (
    (LookupError, Kind.BOUNDS),
    ((ArithmeticError, ValueError, AssertionError), Kind.RANGE),
    (MemoryError, Kind.LIMIT),
)


def no_such_name(name: str, known: Iterable[str]) -> Fault:
    return Fault(Kind.TYPE, f"{name} is not defined{suggestion(name, known)}")


def as_finding(error: BaseException) -> Fault:
    if isinstance(error, Fault):
        return error
    if isinstance(error, RecursionError):
        return Fault(Kind.LIMIT, "this is nested too deeply to compile; split it into steps")
    kind = next((kind for classes, kind in _KINDS if isinstance(error, classes)), Kind.TYPE)
    message = str(error).replace(repr(Scalar.__name__), "'run-time number'")
    if isinstance(error, AttributeError) and error.name and ";" not in message:
        if message == error.name:  # as an enum words it
            message = f"{getattr(error.obj, '__name__', 'it')} has no member {message}"
        message += suggestion(error.name, dir(error.obj))
    if not isinstance(error, TypeError | AttributeError):
        message = f"{type(error).__name__}: {message}".removesuffix(": ")
    return Fault(kind, message)


def located(error: Exception, activation: Activation) -> KernelError:
    """The finding lies in any plain functions of the user's that the exception came out of."""
    if isinstance(error, KernelError):
        return KernelError(error.diagnostics)  # without the compiler's own frames
    fault = as_finding(error)
    plain = [
        Frame(frame.f_code.co_filename, line, 0, frame.f_code.co_name)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if is_users(frame.f_code.co_filename)
    ]
    site = Site((*reversed(plain[:_SHOWN_FRAMES]), *activation.frames))
    return KernelError([Fault(fault.kind, messages.without_values(fault.message)).at(site)])
