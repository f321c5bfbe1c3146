"""Parameter structs that only Python has. Those of instructions are declared in the ISA."""

from __future__ import annotations

from typing import TypeVar, dataclass_transform

import attrs

_Class = TypeVar("_Class", bound=type)


@dataclass_transform(eq_default=False, field_specifiers=(attrs.field,))
def params(cls: _Class) -> _Class:
    """Makes a mutable struct, built by position or keyword, or filled field by field.

    It has slots, so assigning to a misspelt field is an error.
    """
    return attrs.define(eq=False)(cls)
