"""The matmuls as the host calls them: each tiles, launches, and returns C with the report."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ascdsl.blaze import operands
from ascdsl.blaze.fitting import check_tiling
from ascdsl.blaze.kernels import Variant, blaze_grouped_matmul, blaze_matmul
from ascdsl.blaze.operands import Factor
from ascdsl.blaze.schedulers import Policy, block_scheduler_selector
from ascdsl.blaze.tilers import PLAIN_DTYPES, MatmulTilingSwat, QuantMatmulTilingSwat
from ascdsl.blaze.tiling_data import MatmulTilingData, QuantMatmulTilingData, TilingData
from ascdsl.blaze.walks import SWAT
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType

if TYPE_CHECKING:
    from ascdsl_backends.report import Report

_RESULTS = (dtypes.bfloat16, dtypes.half, dtypes.float32)


def matmul(
    a: Any,
    b: Any,
    *,
    bias: Any = None,
    trans_a: bool = False,
    trans_b: bool = False,
    tiling: MatmulTilingData | None = None,
    policy: Policy = SWAT,
) -> tuple[NDArray, Report]:
    """`a[M, K] @ b[K, N] + bias[N]` in half or bfloat16, summed in float32.

    `trans_a` and `trans_b` say that the array is stored the other way round.
    """
    left = operands.factor("a", a, 2, trans_a, PLAIN_DTYPES)
    right = operands.factor("b", b, 2, trans_b, PLAIN_DTYPES)
    return _single(left, right, None, bias, left.dtype, tiling, policy)


def grouped_matmul(
    a: Any,
    b: Any,
    group_sizes: Any,
    *,
    trans_b: bool = False,
    tiling: MatmulTilingData | None = None,
) -> tuple[NDArray, Report]:
    """Multiplies the first `group_sizes[0]` rows of `a[M, K]` by `b[0]` of `b[G, K, N]`, and so on.

    The kernel reads the sizes from GM. A group may be empty.
    """
    left = operands.factor("a", a, 2, False, PLAIN_DTYPES)
    right = operands.factor("b", b, 3, trans_b, PLAIN_DTYPES)
    return _grouped(left, right, None, group_sizes, left.dtype, tiling)


def mx_matmul(
    a: Any,
    a_scale: Any,
    b: Any,
    b_scale: Any,
    *,
    bias: Any = None,
    trans_a: bool = False,
    trans_b: bool = False,
    packed: DType | None = None,
    out_dtype: DType = dtypes.bfloat16,
    tiling: QuantMatmulTilingData | None = None,
    policy: Policy = SWAT,
) -> tuple[NDArray, Report]:
    """`matmul` of fp8 or fp4, with the e8m0 scales `a_scale[M, K / 32]` and `b_scale[N, K / 32]`.

    `packed` names the fp4 type of arrays that hold two elements in each byte.
    """
    left = operands.mx_factor("a", a, 2, trans_a, packed)
    right = operands.mx_factor("b", b, 2, trans_b, packed)
    return _single(left, right, (a_scale, b_scale), bias, out_dtype, tiling, policy)


def grouped_mx_matmul(
    a: Any,
    a_scale: Any,
    b: Any,
    b_scale: Any,
    group_sizes: Any,
    *,
    trans_b: bool = False,
    packed: DType | None = None,
    out_dtype: DType = dtypes.bfloat16,
    tiling: QuantMatmulTilingData | None = None,
) -> tuple[NDArray, Report]:
    """`grouped_matmul` with the types of `mx_matmul`, and `b_scale[G, N, K / 32]`."""
    left = operands.mx_factor("a", a, 2, False, packed)
    right = operands.mx_factor("b", b, 3, trans_b, packed)
    return _grouped(left, right, (a_scale, b_scale), group_sizes, out_dtype, tiling)


def _single(
    a: Factor,
    b: Factor,
    scales: tuple[Any, Any] | None,
    bias: Any,
    result: DType,
    tiling: TilingData | None,
    policy: Policy,
) -> tuple[NDArray, Report]:
    shape = operands.problem_size(a, b)
    row, scheduler = operands.bias_row(bias, a.dtype, b.columns), block_scheduler_selector(policy)
    chosen = _tile(a, b, shape, row is not None)
    if tiling is not None:
        check_tiling(chosen := tiling, shape, a.dtype, row is not None)
    c = _result(a, b, result)
    launch = blaze_matmul[chosen.used_core_num]
    return c, launch(
        a.array, b.array, c, row, *_scales(a, b, scales), chosen, _form(a, b), scheduler
    )


def _grouped(
    a: Factor,
    b: Factor,
    scales: tuple[Any, Any] | None,
    group_sizes: Any,
    result: DType,
    tiling: TilingData | None,
) -> tuple[NDArray, Report]:
    m, n, k = operands.problem_size(a, b)
    sizes = operands.group_rows(group_sizes, len(b.array), m)
    chosen = _tile(a, b, (max(m, 1), n, k, len(sizes)), False).replace(m=m)
    if tiling is not None:
        check_tiling(chosen := tiling, (m, n, k), a.dtype, False)
    c = _result(a, b, result)
    arrays = a.array, b.array, c, *_scales(a, b, scales), sizes
    return c, blaze_grouped_matmul[chosen.used_core_num](*arrays, len(sizes), chosen, _form(a, b))


def _tile(a: Factor, b: Factor, shape: tuple[int, ...], bias: bool) -> TilingData:
    kind = MatmulTilingSwat if a.dtype in PLAIN_DTYPES else QuantMatmulTilingSwat
    engine = kind(a.dtype, trans_a=a.transposed, trans_b=b.transposed, bias=bias)
    engine.set_problem_size(*shape)
    return engine.do_tiling()


def _form(a: Factor, b: Factor) -> Variant:
    return Variant(a.dtype, b.dtype, a.transposed, b.transposed)


def _result(a: Factor, b: Factor, dtype: DType) -> NDArray:
    if not any(dtype is legal for legal in _RESULTS):
        raise TypeError(
            f"out_dtype is {dtype!r}, but must be asc.bfloat16, asc.half or asc.float32"
        )
    return np.zeros((a.rows, b.columns), dtype.numpy)


def _scales(a: Factor, b: Factor, scales: tuple[Any, Any] | None) -> tuple[Any, Any]:
    if scales is None:
        return None, None
    return (
        operands.scales("a_scale", scales[0], (a.rows,), a.columns),
        operands.scales("b_scale", scales[1], (*b.array.shape[:-2], b.columns), b.rows),
    )
