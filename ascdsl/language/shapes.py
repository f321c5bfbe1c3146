"""The shape that a tensor may carry for the functions that need one."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable
from typing import Any

import attrs

from ascdsl.language.scalars import Int


class DataFormat(enum.IntEnum):
    """The layout of a tensor's elements."""

    ND = 0
    NZ = 1
    NCHW = 2
    NC1HWC0 = 3
    NHWC = 4
    NCDHW = 5
    NDC1HWC0 = 6
    FRACTAL_Z_3D = 7


@attrs.frozen(init=False, eq=False)
class ShapeInfo:
    """A tensor's shape, and its shape before padding. It does not change where elements lie."""

    sizes: tuple[Any, ...]
    original_sizes: tuple[Any, ...]
    data_format: DataFormat

    def __init__(
        self,
        shape: Iterable[Int] = (),
        original_shape: Iterable[Int] | None = None,
        data_format: DataFormat = DataFormat.ND,
    ) -> None:
        sizes = tuple(shape)
        original = sizes if original_shape is None else tuple(original_shape)
        self.__attrs_init__(sizes, original, data_format)

    def shape(self, dim: int) -> Any:
        """The size of dimension `dim`."""
        return self.sizes[dim]

    def original_shape(self, dim: int) -> Any:
        """The size of dimension `dim` before padding."""
        return self.original_sizes[dim]


def get_shape_size(shape_info: ShapeInfo) -> Any:
    """The number of elements in the shape."""
    return math.prod(shape_info.sizes)
