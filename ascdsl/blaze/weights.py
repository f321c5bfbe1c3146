"""Weights in the Nz format, which reach L1 by plain copies."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from ascdsl.runtime.arguments import as_array
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import FRACTAL, ceil_div


def _array(value: Any) -> NDArray:
    array = as_array("the weights", value)
    if array is None or array.ndim < 2 or array.itemsize > BLOCK_BYTES:
        found = f"a {type(value).__name__}" if array is None else f"of shape {array.shape}"
        raise TypeError(f"the weights are {found}, but must be an array of matrices")
    return array


def _nz_shape(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    (*stack, rows, columns), c0 = shape, BLOCK_BYTES // itemsize
    return *stack, ceil_div(columns, c0), ceil_div(rows, FRACTAL), FRACTAL, c0


@attrs.frozen(eq=False)
class Nz:
    """A matrix of `shape`, or a stack of them, that `array` holds in the FRACTAL_NZ format.

    The array's last axes are the columns of fractals, the fractals in a column, and the 16 rows
    of 32 bytes in a fractal.
    """

    array: NDArray = attrs.field(converter=_array)
    shape: tuple[int, ...] = attrs.field(converter=tuple)

    def __attrs_post_init__(self) -> None:
        if len(self.shape) < 2:
            raise ValueError(f"the shape is {self.shape}, but must end with rows and columns")
        if self.array.shape != (wanted := _nz_shape(self.shape, self.array.itemsize)):
            raise ValueError(
                f"the array has shape {self.array.shape}, but {self.shape} in the Nz format has "
                f"{wanted}; make it with asc.blaze.to_nz"
            )


def to_nz(matrix: Any) -> Nz:
    """Converts a matrix, or a stack of them, to the Nz format. It pads the fractals with zeros."""
    array = _array(matrix)
    *stack, across, down, _, c0 = _nz_shape(array.shape, array.itemsize)
    padded = np.zeros((*stack, down * FRACTAL, across * c0), array.dtype)
    padded[..., : array.shape[-2], : array.shape[-1]] = array
    fractals = np.moveaxis(padded.reshape(*stack, down, FRACTAL, across, c0), -2, -4)
    return Nz(np.ascontiguousarray(fractals), array.shape)
