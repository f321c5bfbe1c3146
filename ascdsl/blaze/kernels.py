"""The kernels: a scheduler deals the tiles, and the block pipeline computes each."""

from __future__ import annotations

from typing import Any, NamedTuple

from ascdsl.adv.matmul.block import BlockMatmul
from ascdsl.adv.matmul.feed import Matrix
from ascdsl.blaze.mx import AS_BYTES, SCALE_K, MxBlockMatmul
from ascdsl.blaze.schedulers import Policy
from ascdsl.blaze.tiling_data import TilingData
from ascdsl.blaze.walks import Tile, walk, walk_groups
from ascdsl.language.core import (
    ConstExpr,
    GlobalAddress,
    GlobalTensor,
    PipeID,
    init_soc_state,
    pipe_barrier,
)
from ascdsl.runtime import jit
from ascdsl_isa.machine.dtypes import DType


class Variant(NamedTuple):
    """What a kernel is compiled for. Sizes and the tiling are run-time values."""

    a_dtype: DType
    b_dtype: DType
    trans_a: bool
    trans_b: bool


def _tensor(pointer: GlobalAddress | None, name: str) -> Any:
    if pointer is None:
        return None
    tensor = GlobalTensor(name=name)
    tensor.set_global_buffer(pointer)
    return tensor


class _Product:
    """C = A @ B + bias, tile by tile. B and its scales hold one matrix for each group."""

    def __init__(self, form: Variant, tiling: Any, **pointers: GlobalAddress | None) -> None:
        init_soc_state()
        self._form, self._tiling = form, tiling
        self._gm = {name: _tensor(pointer, name) for name, pointer in pointers.items()}
        block = tiling.block_tiling(form.a_dtype)
        self._engine: BlockMatmul
        if self._gm["a_scale"] is None:
            self._engine, self._k = BlockMatmul(form.a_dtype, form.b_dtype, block), tiling.k
        else:
            self._engine = MxBlockMatmul(form.a_dtype, form.b_dtype, block, tiling.scale_k_l1)
            self._k = tiling.k // (8 // form.a_dtype.bits)
            self._gm |= {name: self._gm[name].reinterpret_cast(AS_BYTES) for name in "ab"}

    def compute(self, tile: Tile) -> None:
        gm, form, engine = self._gm, self._form, self._engine
        m, n, k = self._tiling.m, self._tiling.n, self._k
        a = Matrix(gm["a"], m if form.trans_a else k, form.trans_a)
        b = Matrix(gm["b"][tile.group * k * n], k if form.trans_b else n, form.trans_b)
        if isinstance(engine, MxBlockMatmul):
            pitch = self._tiling.k // SCALE_K
            of_b = gm["b_scale"][(tile.group * n + tile.column) * pitch]
            engine.use_scales(gm["a_scale"][tile.row * pitch], of_b, self._tiling.k)
        bias = None if gm["bias"] is None else gm["bias"][tile.column]
        engine.multiply(a.at(tile.row, 0), b.at(0, tile.column), tile.m, tile.n, k, bias)
        engine.store(gm["c"][tile.row * n + tile.column], n)

    def close(self) -> None:
        self._engine.close()
        pipe_barrier(PipeID.PIPE_ALL)


@jit
def blaze_matmul(
    a: GlobalAddress,
    b: GlobalAddress,
    c: GlobalAddress,
    bias: GlobalAddress | None,
    a_scale: GlobalAddress | None,
    b_scale: GlobalAddress | None,
    tiling: TilingData,
    form: ConstExpr[Variant],
    policy: ConstExpr[Policy],
) -> None:
    product = _Product(form, tiling, a=a, b=b, c=c, bias=bias, a_scale=a_scale, b_scale=b_scale)
    walk(tiling, policy, product.compute)
    product.close()


@jit
def blaze_grouped_matmul(
    a: GlobalAddress,
    b: GlobalAddress,
    c: GlobalAddress,
    a_scale: GlobalAddress | None,
    b_scale: GlobalAddress | None,
    group_sizes: GlobalAddress,
    groups: int,
    tiling: TilingData,
    form: ConstExpr[Variant],
) -> None:
    product = _Product(form, tiling, a=a, b=b, c=c, bias=None, a_scale=a_scale, b_scale=b_scale)
    walk_groups(tiling, groups, _tensor(group_sizes, "group_sizes").get_value, product.compute)
    product.close()
