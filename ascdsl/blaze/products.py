"""The matmuls as the host calls them: each tiles, launches, and returns C with the report."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ascdsl.blaze import operands
from ascdsl.blaze.epilogues import Extent
from ascdsl.blaze.launching import Product
from ascdsl.blaze.schedulers import Policy
from ascdsl.blaze.tilers import PLAIN_DTYPES
from ascdsl.blaze.tiling_data import MatmulTilingData, QuantMatmulTilingData
from ascdsl.blaze.walks import SWAT
from ascdsl.language import vector
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType

if TYPE_CHECKING:
    from ascdsl_backends.report import Report


def matmul(
    a: Any,
    b: Any,
    *,
    bias: Any = None,
    trans_a: bool = False,
    trans_b: bool = False,
    tiling: MatmulTilingData | None = None,
    policy: Policy = SWAT,
    out_dtype: DType | None = None,
    split_k: int | None = None,
    epilogue: Callable[..., None] | None = None,
    epilogue_inputs: Sequence[Any] = (),
) -> tuple[NDArray, Report]:
    """`a[M, K] @ b[K, N] + bias[N]` in half or bfloat16, summed in float32.

    `trans_a` and `trans_b` say that the array is stored transposed. Either operand may be
    a batch of matrices, and `b` may be an `Nz`. `split_k` is the number of parts into which K is
    cut; by default it is chosen for the shape. The vector cores call `epilogue(c, *inputs, count)`
    on pieces of C in float32, with the matching pieces of `epilogue_inputs`.
    """
    left = operands.factor("a", a, None, trans_a, PLAIN_DTYPES)
    right = operands.factor("b", b, None, trans_b, PLAIN_DTYPES)
    product = Product(left, right, out_dtype or left.dtype, bias, (), epilogue, epilogue_inputs)
    return product.run(tiling, policy, split_k)


def grouped_matmul(
    a: Any,
    b: Any,
    group_sizes: Any,
    *,
    trans_b: bool = False,
    tiling: MatmulTilingData | None = None,
    out_dtype: DType | None = None,
    epilogue: Callable[..., None] | None = None,
    epilogue_inputs: Sequence[Any] = (),
) -> tuple[NDArray, Report]:
    """Multiplies the first `group_sizes[0]` rows of `a[M, K]` by `b[0]` of `b[G, K, N]`, and so on.

    The kernel reads the sizes from GM. A group may be empty.
    """
    left = operands.factor("a", a, 2, False, PLAIN_DTYPES)
    right = operands.factor("b", b, 3, trans_b, PLAIN_DTYPES)
    product = Product(left, right, out_dtype or left.dtype, None, (), epilogue, epilogue_inputs)
    return product.run_groups(group_sizes, tiling)


def quant_matmul(
    a: Any,
    b: Any,
    scale: Any,
    *,
    token_scale: Any = None,
    bias: Any = None,
    trans_b: bool = False,
    out_dtype: DType = dtypes.bfloat16,
    tiling: MatmulTilingData | None = None,
    split_k: int | None = None,
    epilogue: Callable[..., None] | None = None,
    epilogue_inputs: Sequence[Any] = (),
) -> tuple[NDArray, Report]:
    """int8 `a[M, K] @ b[K, N]`, times float32 `scale[N]` and `token_scale[M]`.

    An int32 `bias[N]` is added before the scales, and a float one after them. The other
    arguments are those of `matmul`.
    """
    left = operands.factor("a", a, None, False, [dtypes.int8])
    right = operands.factor("b", b, None, trans_b, [dtypes.int8])
    product = Product(left, right, out_dtype, bias, (), epilogue, epilogue_inputs)
    _scale(product, scale, (), token_scale, left.stack)
    return product.run(tiling, SWAT, split_k)


def grouped_quant_matmul(
    a: Any,
    b: Any,
    scale: Any,
    group_sizes: Any,
    *,
    token_scale: Any = None,
    trans_b: bool = False,
    out_dtype: DType = dtypes.bfloat16,
    tiling: MatmulTilingData | None = None,
    epilogue: Callable[..., None] | None = None,
    epilogue_inputs: Sequence[Any] = (),
) -> tuple[NDArray, Report]:
    """`grouped_matmul` with the types of `quant_matmul`, and `scale[G, N]`."""
    left = operands.factor("a", a, 2, False, [dtypes.int8])
    right = operands.factor("b", b, 3, trans_b, [dtypes.int8])
    product = Product(left, right, out_dtype, None, (), epilogue, epilogue_inputs)
    _scale(product, scale, right.stack, token_scale, ())
    return product.run_groups(group_sizes, tiling)


def _scale(
    product: Product, scale: Any, groups: tuple[int, ...], token_scale: Any, batch: tuple[int, ...]
) -> None:
    m, n, _ = product.shape
    product.then(vector.mul, Extent.COLUMN, operands.line("scale", scale, (*groups, n), "column"))
    if token_scale is not None:
        by_row = operands.line("token_scale", token_scale, (*batch, m), "row")
        product.then(vector.mul, Extent.ROW, by_row)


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
    scales = operands.mx_scales(left, a_scale, right, b_scale)
    return Product(left, right, out_dtype, bias, scales).run(tiling, policy, None)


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
    scales = operands.mx_scales(left, a_scale, right, b_scale)
    return Product(left, right, out_dtype, None, scales).run_groups(group_sizes, tiling)
