"""A Program's debug information: which variables each line of the source can see.

A mark is an assertion that always holds. Its `values` keep the registers of the variables, and its
message is the key of its Mark. A marked Program is never launched.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.ir import Program

BREAKPOINT = "breakpoint()"
"""The message of the mark that this call leaves."""


class Held(NamedTuple):
    """A run-time number."""

    position: int
    """Among the assertion's values."""


class Placed(NamedTuple):
    """A tensor or a pointer. All three numbers are in bytes."""

    space: Space
    dtype: DType
    base: Held
    size: Held
    offset: Held


class OneOf(NamedTuple):
    which: Held
    options: list[Any]


class Fields(dict[str, Any]):
    """An object's attributes."""


class Mark(NamedTuple):
    last_line: int
    after: bool
    """Whether the statement has run, or is about to."""
    variables: Mapping[str, Any]
    """Each is a constant, one of the classes above, or a list or dict of such things."""


class MarkedProgram(NamedTuple):
    program: Program
    marks: Mapping[str, Mark]
