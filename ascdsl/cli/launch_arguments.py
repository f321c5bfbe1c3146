"""A launch's arguments as short texts, by which a report tells launches apart."""

from __future__ import annotations

import dataclasses
import enum
import itertools
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from ascdsl.language.core.compile_time import unwrapped
from ascdsl.language.core.structs import Struct
from ascdsl.loading.structs import CppStruct
from ascdsl.runtime.arguments import as_array
from ascdsl_isa.machine.dtypes import DType

_DEEPEST = 4
_MOST_VALUES = 500


def described(arguments: Mapping[str, Any]) -> dict[str, str]:
    """A struct gives one text per member, under a name such as `tiling.base_m`."""
    texts = (each for name, value in arguments.items() for each in _texts(name, value, 0))
    return dict(itertools.islice(texts, _MOST_VALUES))


def _texts(name: str, value: Any, depth: int) -> Iterator[tuple[str, str]]:
    value = unwrapped(value)
    if (array := as_array(name, value)) is not None:
        yield name, f"{array.dtype}{list(array.shape)}"
    elif depth < _DEEPEST and (members := _members(value)):
        for key, member in members.items():
            yield from _texts(f"{name}.{key}", member, depth + 1)
    elif isinstance(value, enum.Enum):
        yield name, str(value.name)
    elif isinstance(value, DType | np.generic):
        yield name, str(value)
    else:
        yield name, value.__name__ if hasattr(value, "__name__") else reprlib.repr(value)


def _members(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, dict):
        return value
    if isinstance(value, type | DType):
        return {}
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    elif attrs.has(type(value)):
        names = list(attrs.fields_dict(type(value)))
    elif isinstance(value, Struct):
        names = list(value.struct_fields)
    elif isinstance(value, CppStruct):
        names = dir(value)
    elif isinstance(value, tuple):
        names = getattr(value, "_fields", [])
    else:  # an object without a text of its own would show its address
        names = list(getattr(value, "__dict__", ())) if _has_no_text(value) else []
    return {name: getattr(value, name, None) for name in names}


def _has_no_text(value: object) -> bool:
    return type(value).__repr__ is object.__repr__
