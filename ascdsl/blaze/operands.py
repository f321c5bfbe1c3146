"""The checks of what a user passes to a matmul."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ascdsl.adv.matmul.shapes import bias_dtypes
from ascdsl.blaze.epilogues import Extent, Input
from ascdsl.blaze.mx import SCALE_K, check_mx_depth
from ascdsl.blaze.weights import Nz
from ascdsl.runtime import get_target
from ascdsl.runtime.arguments import as_array
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType

_FLOATS = (dtypes.float32, dtypes.half, dtypes.bfloat16)


class Factor(NamedTuple):
    """A or B as it lies in GM."""

    array: NDArray
    dtype: DType
    transposed: bool
    rows: int
    """Of the matrix that is multiplied, however it is stored."""
    columns: int
    nz: bool = False

    @property
    def stack(self) -> tuple[int, ...]:
        """The axes that count its matrices."""
        return tuple(self.array.shape[: -4 if self.nz else -2])

    @property
    def pitch(self) -> int:
        """Elements from one matrix to the next. A single matrix serves a whole batch."""
        count = math.prod(self.stack)
        return self.array.size // count if count > 1 else 0


def _array(name: str, value: object, axes: int | None) -> NDArray:
    array = as_array(name, value)
    if array is None:
        raise TypeError(
            f"{name} must be a numpy array or a CPU torch tensor, but is a {type(value).__name__}"
        )
    _check_axes(name, array.shape, axes)
    return np.ascontiguousarray(array)


def _check_axes(name: str, shape: tuple[int, ...], axes: int | None) -> None:
    if len(shape) < 2 if axes is None else len(shape) != axes:
        raise ValueError(
            f"{name} has shape {shape}, but must have {axes or 'at least 2'} dimension(s)"
        )


def _dtype(name: str, array: NDArray, legal: Sequence[DType], otherwise: str = "") -> DType:
    for dtype in legal:
        if dtype.held_as == str(array.dtype):
            return dtype
    names = " or ".join(dtype.held_as for dtype in legal)
    raise TypeError(
        f"{name} has dtype {array.dtype}, but must be {names}{otherwise}; convert it with astype"
    )


def factor(
    name: str, value: object, axes: int | None, transposed: bool, legal: Sequence[DType]
) -> Factor:
    """Without `axes`, it may be a batch of any shape."""
    if isinstance(value, Nz) and name == "b":
        array, shape = np.ascontiguousarray(value.array), value.shape
        _check_axes(name, shape, axes)
    else:
        array = _array(name, value, axes)
        shape = array.shape
    rows, columns = shape[-2:][:: -1 if transposed else 1]
    dtype = _dtype(name, array, legal)
    return Factor(array, dtype, bool(transposed), rows, columns, isinstance(value, Nz))


def mx_factor(
    name: str, value: object, axes: int, transposed: bool, packed: DType | None
) -> Factor:
    """fp4 lies in GM two to a byte along K, so an array of one to a byte is packed that way."""
    array, k_last = _array(name, value, axes), name == "b"
    if packed is None and array.dtype.name != "float4_e2m1fn":
        _dtype(name, array, dtypes.FP8, " or float4_e2m1fn, or uint8 with `packed`")
        return factor(name, array, axes, transposed, dtypes.FP8)
    if packed is None:
        codes = array.view(np.uint8)
        codes = codes if bool(transposed) == k_last else codes.swapaxes(-1, -2)
        if codes.shape[-1] % 2:
            raise ValueError(f"K of {name} is {codes.shape[-1]}, but must be a multiple of 64")
        array, packed = codes[..., ::2] | codes[..., 1::2] << 4, dtypes.fp4_e2m1
    elif packed not in dtypes.FP4:
        raise TypeError(f"packed is {packed!r}, but must be asc.fp4_e2m1 or asc.fp4_e1m2")
    elif bool(transposed) != k_last:
        raise ValueError(
            "packed fp4 must have K along its rows: pass a as [M, K / 2], and b as [N, K / 2] with "
            "trans_b=True"
        )
    held = factor(name, array, axes, k_last, [packed])
    return held._replace(rows=2 * held.rows) if k_last else held._replace(columns=2 * held.columns)


def check_factors(a: Factor, b: Factor) -> None:
    if a.dtype is not b.dtype and not (a.dtype in dtypes.FP8 and b.dtype in dtypes.FP8):
        raise TypeError(
            f"a holds {a.dtype} and b holds {b.dtype}, which cannot be multiplied; convert one "
            "with astype"
        )
    if a.columns != b.rows:
        raise ValueError(
            f"the shapes do not match: K is {a.columns} in a, of shape {a.array.shape}, and "
            f"{b.rows} in b, of shape {b.array.shape}; check which of them is transposed"
        )


def batch_shape(a: Factor, b: Factor) -> tuple[int, ...]:
    if a.stack != b.stack and a.pitch and b.pitch:
        raise ValueError(
            f"a is a batch of {a.stack} matrices and b one of {b.stack}; give both the same shape, "
            "or make one of them a single matrix"
        )
    if 0 in (shape := np.broadcast_shapes(a.stack, b.stack)):
        raise ValueError(f"the batch has shape {shape}, but must hold at least one matrix")
    return shape


def bias_row(value: object, dtype: DType, n: int) -> NDArray | None:
    if value is None:
        return None
    array = _array("bias", value, 1)
    held = _dtype("bias", array, (*_FLOATS, *[dtypes.int32] * (dtype is dtypes.int8)))
    if len(array) != n:
        raise ValueError(f"bias has shape {array.shape}, but N is {n}; give one for each column")
    taken = dtype is dtypes.int8 or held in bias_dtypes(dtype, get_target())
    return array if taken else array.astype(np.float32)


def line(name: str, value: object, shape: tuple[int, ...], of: str) -> NDArray:
    """A scale for each row or each column of C."""
    array = _array(name, value, len(shape))
    _dtype(name, array, _FLOATS)
    if array.shape != shape:
        raise ValueError(
            f"{name} has shape {array.shape}, but must have {shape}: one for each {of}"
        )
    return array


def epilogue_input(index: int, value: object, c: NDArray) -> tuple[Extent, Input]:
    name = f"epilogue_inputs[{index}]"
    array = _array(name, value, len(np.shape(value)) or 1)  # type: ignore[call-overload]
    _dtype(name, array, (*_FLOATS, dtypes.int32))
    (*batch, m, n), (*stack, rows, columns) = c.shape, (1,) * (array.ndim == 1) + array.shape
    extents = {(m, 1): Extent.ROW, (1, n): Extent.COLUMN, (m, n): Extent.ELEMENT}
    if (rows, columns) not in extents or stack not in ([], batch):
        raise ValueError(
            f"{name} has shape {array.shape}, but C has {c.shape}; give that shape, or ({n},) for "
            f"a number in each column, or ({m}, 1) for a number in each row"
        )
    return extents[rows, columns], Input(array, rows * columns if stack else 0)


def mx_scales(a: Factor, a_scale: object, b: Factor, b_scale: object) -> tuple[NDArray, NDArray]:
    check_factors(a, b)
    check_mx_depth(a.columns)
    return (
        _scales("a_scale", a_scale, (a.rows,), a.columns),
        _scales("b_scale", b_scale, (*b.stack, b.columns), b.rows),
    )


def _scales(name: str, value: object, lines: tuple[int, ...], k: int) -> NDArray:
    shape = (*lines, k // SCALE_K)
    array = _array(name, value, len(shape))
    _dtype(name, array, [dtypes.fp8_e8m0])
    if array.shape != shape:
        raise ValueError(
            f"{name} has shape {array.shape}, but must have {shape}: a scale for every "
            f"{SCALE_K} elements of K, in each row of A and each column of B"
        )
    return array


def group_rows(value: Any, groups: int, m: int) -> NDArray:
    sizes = np.asarray(value)
    if sizes.shape != (groups,) or not groups:
        raise ValueError(
            f"group_sizes has shape {sizes.shape}, and b has {groups} matrices; give one size for "
            "each, and at least one"
        )
    if sizes.dtype.kind not in "iu":
        raise TypeError(f"group_sizes has dtype {sizes.dtype}, but must hold integers")
    if sizes.min() < 0:
        raise ValueError(f"group_sizes[{sizes.argmin()}] is {sizes.min()}, but cannot be negative")
    if (total := sum(sizes.tolist())) != m:
        raise ValueError(f"group_sizes add up to {total}, but a has {m} rows; they must be equal")
    return sizes.astype(np.int64)
