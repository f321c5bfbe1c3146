"""The arguments that the functions for sizes and tilings share."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Callable, Sequence
from typing import NamedTuple, ParamSpec, TypeAlias

from ascdsl.language.core import Struct
from ascdsl.runtime import get_target

TensorShape: TypeAlias = Sequence[int]
_Arguments = ParamSpec("_Arguments")


class TmpSize(NamedTuple):
    """The call works with `min_value` bytes, and is not faster with more than `max_value`."""

    max_value: int
    min_value: int


class BufferFactors(NamedTuple):
    """The call needs `max_live_node_count` times the bytes of its source, plus `extra_buffer`."""

    max_live_node_count: int
    extra_buffer: int = 0


def exactly(size: int) -> TmpSize:
    return TmpSize(size, size)


def most(sizes: Callable[_Arguments, TmpSize]) -> Callable[_Arguments, int]:
    """The vendor's function that gives only the maximum."""
    return _one_of(sizes, 0)


def least(sizes: Callable[_Arguments, TmpSize]) -> Callable[_Arguments, int]:
    """The vendor's function that gives only the minimum."""
    return _one_of(sizes, 1)


def _one_of(sizes: Callable[_Arguments, TmpSize], index: int) -> Callable[_Arguments, int]:
    @functools.wraps(sizes)
    def one(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> int:
        return sizes(*arguments, **keywords)[index]

    return one


def in_registers() -> bool:
    """Whether the vendor's calls for the current target keep most of their results in registers."""
    return get_target().arch == 3510


def dims(shape: TensorShape, *ranks: int) -> list[int]:
    """The sizes of a shape, which has one of these ranks if any are given."""
    listed = isinstance(shape, Sequence) and len(shape) > 0
    if not listed or not all(isinstance(each, numbers.Integral) and each > 0 for each in shape):
        raise ValueError(f"the shape is {shape!r}; give a list of sizes above 0")
    if ranks and len(shape) not in ranks:
        raise ValueError(f"the shape is {shape!r}; give {' or '.join(map(str, ranks))} sizes")
    return [int(each) for each in shape]


def elements(shape: TensorShape) -> int:
    return math.prod(dims(shape))


def rows_and_width(shape: TensorShape) -> tuple[int, int]:
    *outer, width = dims(shape)
    return math.prod(outer), width


def per_block(type_size: int) -> int:
    """The elements in 32 bytes."""
    if type_size not in (1, 2, 4, 8):
        raise ValueError(f"the type size is {type_size!r}; give the bytes of one element")
    return 32 // type_size


def require_space(given: int, least: int) -> None:
    if given < least:
        raise ValueError(f"the temporary space has {given} bytes, but needs at least {least}")


def fill(tiling: Struct, kind: type[Struct], **fields: float) -> None:
    if not isinstance(tiling, kind):
        raise TypeError(f"the tiling must be a {kind.__name__}, but is a {type(tiling).__name__}")
    for name, value in fields.items():
        setattr(tiling, name, value)
