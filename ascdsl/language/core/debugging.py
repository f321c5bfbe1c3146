"""Printing run-time values. Lines are tagged by core, and ASCENDC_DUMP=0 silences them."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from typing import Any

from ascdsl.language import messages
from ascdsl.language.builder import emit
from ascdsl.language.context import MARKING, current
from ascdsl.language.scalars import Int, Scalar, is_number, unary, value_of
from ascdsl.language.shapes import ShapeInfo
from ascdsl.language.tensors import BaseTensor, GlobalAddress
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.debugging import DumpTensor, Printf
from ascdsl_isa.program.ir import Assert
from ascdsl_isa.program.marks import BREAKPOINT
from ascdsl_isa.program.scalar import Const, UnaryOp

_CONVERSION = re.compile(r"%([-+ #0]*)([0-9]{0,3})(\.[0-9]{1,3})?(?:hh?|ll?|z)?(.?)", re.DOTALL)
_INTEGER_CODES = {"d": "d", "i": "d", "u": "d", "x": "x", "X": "X", "o": "o", "p": "x"}


class BreakpointWarning(UserWarning):
    """A kernel calls `breakpoint()`, and no debugger is there to stop."""


def percent_format(text: str, values: Any) -> str:
    """`text % values`, for C's conversions and run-time values."""
    if isinstance(values, dict):
        return text % values
    given = list(values) if isinstance(values, tuple) else [values]
    wanted = sum(found[4] != "%" for found in _CONVERSION.finditer(text))
    if wanted != len(given):
        raise Fault(Kind.TYPE, f"{text!r} formats {wanted} values, but is given {len(given)}")
    remaining = iter(given)
    return _CONVERSION.sub(lambda found: _converted(found, remaining), text)


def _converted(found: re.Match[str], remaining: Iterator[Any]) -> str:
    flags, width, precision, code = found.groups("")
    if code == "%":
        return "%"
    value = next(remaining)
    value = value.address if isinstance(value, GlobalAddress) else value
    if code in ("s", "r"):
        return format(value) if isinstance(value, Scalar) else found[0] % (value,)
    if not (is_number(value) and code and code in (*_INTEGER_CODES, *"feEgG")):
        raise Fault(Kind.TYPE, f"{found[0]} cannot show {value!r}; use %d, %u, %x, %f, %p or %s")
    flags += "#" * (code == "p")
    options = "<" * ("-" in flags) + "".join(flag for flag in "+#0" if flag in flags)
    if code in _INTEGER_CODES:
        return format(unary(UnaryOp.INT, value), options + width + _INTEGER_CODES[code])
    return format(unary(UnaryOp.FLOAT, value), options + width + precision + code)


def _show(text: str) -> None:
    template, values = messages.template(text)
    emit(Printf, text=template, values=map(value_of, values))


def printf(desc: str, *params: Any) -> None:
    """Prints as C's printf does. Python's `print` and f-strings work in a kernel too."""
    _show(percent_format(desc, params))


def print_values(*values: object, sep: str = " ", end: str = "\n", flush: bool = False) -> None:
    """What `print` means in a kernel."""
    _show(sep.join(map(str, values)) + end)


def stop_here() -> None:
    """What `breakpoint` means in a kernel."""
    context = current()
    if MARKING.get():
        context.add(Assert(Const(True), BREAKPOINT, (), context.site()))
    else:
        place = context.site().locate()
        message = "breakpoint() in a kernel stops only under `ascdsl debug FILE`"
        warnings.warn_explicit(message, BreakpointWarning, place.file, place.line)


def dump_tensor(
    tensor: BaseTensor, desc: Int, dump_size: Int, shape_info: ShapeInfo | None = None
) -> None:
    """Prints the first `dump_size` elements, labelled `desc`. It waits for nothing."""
    shape = shape_info.sizes if shape_info else ()
    emit(DumpTensor, tensor=tensor, desc=desc, dump_size=dump_size, shape=shape)


def dump_acc_chk_point(tensor: BaseTensor, index: Int, count_off: Int, dump_size: Int) -> None:
    """Prints `dump_size` elements, starting at element `count_off`."""
    dump_tensor(tensor[count_off], index, dump_size)
