"""Choosing an instruction by the params object that a call was given."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from ascdsl.language.scalars import describe, expression
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.params import (
    operands_in,
)
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.scalar import Type

_Choice = TypeVar("_Choice")


def chosen(function: str, params: object, choices: Mapping[type, _Choice]) -> _Choice:
    if type(params) not in choices:
        wanted = " or ".join(kind.__name__ for kind in choices)
        raise Fault(Kind.TYPE, f"{function} needs {wanted} here, but got {describe(params)}")
    return choices[type(params)]


def operands(function: str, params: Any, kind: type | None = None) -> dict[str, Any]:
    """The fields of a params object, as an instruction's operands."""
    if kind is not None:
        chosen(function, params, {kind: None})
    return operands_in(params)


def only(function: str, what: str, *given: object) -> Any:
    """The one argument that was given, of several that are names for the same thing."""
    present = [argument for argument in given if argument is not None]
    if len(present) != 1:
        raise Fault(Kind.TYPE, f"{function} needs {what}, once; it got {len(present)}")
    return present[0]


def dtype_for(value: object, dtype: DType | None) -> DType:
    """The C++ type of a scalar argument: the one given, or that of a literal."""
    return dtype or (dtypes.float32 if expression(value).type is Type.FLOAT else dtypes.int32)
