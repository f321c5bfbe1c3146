"""The kernels: a scheduler deals the tiles, and the block pipeline computes each.

With an epilogue, or with K split among cores, the sums go through GM to the vector cores.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ascdsl.adv.matmul.block import BlockMatmul
from ascdsl.adv.matmul.companions import SCALE_PAIR, MxBlockMatmul
from ascdsl.adv.matmul.feed import Matrix
from ascdsl.adv.matmul.formats import Format
from ascdsl.blaze.epilogues import WIDEST, Epilogue, Finisher, Input, Sums
from ascdsl.blaze.grid import share
from ascdsl.blaze.mx import AS_BYTES, SCALE_K
from ascdsl.blaze.schedulers import Policy
from ascdsl.blaze.tiling_data import TilingData
from ascdsl.blaze.walks import Tile, Visit, walk, walk_batch, walk_groups
from ascdsl.language.core import (
    ConstExpr,
    GlobalAddress,
    GlobalTensor,
    PipeID,
    ascend_is_aic,
    cross_core_set_flag,
    cross_core_wait_flag,
    get_block_idx,
    get_block_num,
    get_sub_block_idx,
    init_soc_state,
    pipe_barrier,
    sync_all,
)
from ascdsl.language.scalars import Int, ceildiv, minimum, round_up
from ascdsl.runtime import jit
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.granules import FRACTAL

SLOTS = 2
"""Tiles of sums that each cube core keeps in GM for its vector cores."""
_WITHIN_BLOCK, _FILLED, _FREED = 2, 0, 1  # a cross-core mode, and two flags


class Variant(NamedTuple):
    """What a kernel is compiled for. Sizes and the tiling are run-time values."""

    a_dtype: DType
    b_dtype: DType
    trans_a: bool
    trans_b: bool
    nz_b: bool = False
    splits_k: bool = False
    epilogue: Epilogue | None = None

    @property
    def alignment(self) -> tuple[int, int]:
        """A tile of an Nz matrix starts on a whole column of fractals."""
        return FRACTAL, max(FRACTAL, self.b_dtype.c0) if self.nz_b else FRACTAL


class Arrays(NamedTuple):
    a: Any
    b: Any
    c: Any
    bias: Any = None
    a_scale: Any = None
    b_scale: Any = None
    sums: Any = None
    inputs: tuple[Input, ...] = ()


class Stack(NamedTuple):
    """Elements from one matrix to the next, in a batch or from group to group."""

    count: Any
    a_pitch: Any
    b_pitch: Any
    c_pitch: Any
    parts: Any = 1
    """K is cut into so many parts, each of which counts as a matrix of the batch."""
    part_k: Any = 0


class _Product:
    """A cube core's share of C = A @ B + bias."""

    def __init__(self, form: Variant, tiling: Any, arrays: Arrays, stack: Stack) -> None:
        self._form, self._tiling, self._stack = form, tiling, stack
        given = {name: each for name, each in arrays._asdict().items() if name != "inputs"}
        self._gm: dict[str, Any] = {
            name: pointer and GlobalTensor(pointer, name=name) for name, pointer in given.items()
        }
        block = tiling.block_tiling(form.a_dtype)
        self._engine: BlockMatmul
        if arrays.a_scale is None:
            self._engine, self._k = BlockMatmul(form.a_dtype, form.b_dtype, block), tiling.k
        else:
            self._engine = MxBlockMatmul(
                form.a_dtype, form.b_dtype, block, tiling.scale_k_l1, AS_BYTES
            )
            self._k = tiling.k // (8 // form.a_dtype.bits)
            self._gm |= {name: self._gm[name].reinterpret_cast(AS_BYTES) for name in "ab"}
        self._handed: Any = 0

    def compute(self, tile: Tile) -> None:
        gm, n, stack = self._gm, self._tiling.n, self._stack
        self._multiply(tile)
        at = tile.group * stack.c_pitch + tile.row * n + tile.column
        if self._form.epilogue is None or self._form.splits_k:
            self._engine.store(gm["c" if self._form.epilogue is None else "sums"][at], Format(n))
        else:
            self._hand_over()

    def _multiply(self, tile: Tile) -> None:
        gm, form, engine, stack = self._gm, self._form, self._engine, self._stack
        m, n, k = self._tiling.m, self._tiling.n, self._k
        matrix, first, depth = tile.group, 0, k
        if form.splits_k:
            matrix, first = tile.group // stack.parts, tile.group % stack.parts * stack.part_k
            depth = minimum(stack.part_k, k - first)
        rows, columns = (n, k) if form.trans_b else (k, n)
        b_pitch = round_up(rows, FRACTAL) if form.nz_b else columns
        a = Matrix(gm["a"][matrix * stack.a_pitch], m if form.trans_a else k, form.trans_a)
        b = Matrix(gm["b"][matrix * stack.b_pitch], b_pitch, form.trans_b, form.nz_b)
        if isinstance(engine, MxBlockMatmul):
            pitch = self._tiling.k // SCALE_K
            of_b = gm["b_scale"][(matrix * n + tile.column) * pitch]
            scales = gm["a_scale"][tile.row * pitch], of_b
            left, right = (Matrix(each.reinterpret_cast(SCALE_PAIR), pitch // 2) for each in scales)
            engine.begin(left, right, self._tiling.k)
        bias = None if gm["bias"] is None else gm["bias"][tile.column]
        engine.multiply(
            a.at(tile.row, first), b.at(first, tile.column), tile.m, tile.n, depth, bias
        )

    @jit
    def _hand_over(self) -> None:
        if self._handed >= SLOTS:
            cross_core_wait_flag(_FREED, _WITHIN_BLOCK, PipeID.PIPE_FIX)
        slot = _slot(self._tiling, get_block_idx(), self._handed)
        self._engine.store(self._gm["sums"][slot], Format(self._tiling.base_n))
        cross_core_set_flag(_FILLED, _WITHIN_BLOCK, PipeID.PIPE_FIX)
        self._handed += 1

    @jit
    def close(self) -> None:
        self._engine.close()
        for _ in range(min(self._handed, SLOTS)):
            cross_core_wait_flag(_FREED, _WITHIN_BLOCK, PipeID.PIPE_FIX)


def _slot(tiling: Any, block: Int, turn: Int) -> Any:
    return (block * SLOTS + turn % SLOTS) * tiling.base_m * tiling.base_n


class _Follower:
    """A vector core's share: half the rows of each tile that its cube core hands over."""

    def __init__(self, finisher: Finisher, tiling: Any, sums: GlobalAddress, stack: Stack) -> None:
        self._finisher, self._tiling, self._sums, self._stack = finisher, tiling, sums, stack
        self._taken: Any = 0

    def finish(self, tile: Tile) -> None:
        upper, pitch = ceildiv(tile.m, 2), self._tiling.base_n
        top = get_sub_block_idx() * upper
        half = tile._replace(row=tile.row + top, m=minimum(upper, tile.m - top))
        start = _slot(self._tiling, get_block_idx() // 2, self._taken) + top * pitch
        cross_core_wait_flag(_FILLED, _WITHIN_BLOCK, PipeID.PIPE_MTE2)
        self._finisher.finish(
            half, Sums(self._sums + start, pitch), tile.group * self._stack.c_pitch
        )
        cross_core_set_flag(_FREED, _WITHIN_BLOCK, PipeID.PIPE_MTE2)
        self._taken += 1


@jit
def _add_parts(finisher: Finisher, tiling: Any, sums: GlobalAddress, stack: Stack) -> None:
    """Deals pieces of C to all vector cores, once every part of K is there."""
    m, n, cores = tiling.m, tiling.n, 2 * get_block_num()
    width = min(share(n, cores, 4 * FRACTAL), WIDEST)
    across, down = ceildiv(n, width), ceildiv(m, finisher.height)
    for index in range(get_block_idx(), stack.count * down * across, cores):
        matrix, left = index // (down * across), index % across * width
        top = index // across % down * finisher.height
        piece = Tile(top, left, min(finisher.height, m - top), min(width, n - left), matrix)
        first = sums + matrix * stack.parts * stack.c_pitch + top * n + left
        finisher.finish(piece, Sums(first, n, stack.parts, stack.c_pitch), matrix * stack.c_pitch)


@jit
def _run(
    arrays: Arrays, tiling: Any, stack: Stack, form: Variant, each_tile: Callable[[Visit], None]
) -> None:
    init_soc_state()
    if form.epilogue is None or ascend_is_aic():
        product = _Product(form, tiling, arrays, stack)
        each_tile(product.compute)
        product.close()
    if form.splits_k:
        sync_all(is_aiv_only=False)
    if form.epilogue is not None and not ascend_is_aic():
        finisher = Finisher(form.epilogue, arrays.c, tiling.n, arrays.sums.dtype, arrays.inputs)
        if form.splits_k:
            _add_parts(finisher, tiling, arrays.sums, stack)
        else:
            each_tile(_Follower(finisher, tiling, arrays.sums, stack).finish)
        finisher.close()
    pipe_barrier(PipeID.PIPE_ALL)


@jit
def blaze_matmul(
    arrays: Arrays, tiling: TilingData, form: ConstExpr[Variant], policy: ConstExpr[Policy]
) -> None:
    def each_tile(visit: Visit) -> None:
        walk(tiling, policy, visit, alignment=form.alignment)

    _run(arrays, tiling, Stack(1, 0, 0, 0), form, each_tile)


@jit
def blaze_batch_matmul(
    arrays: Arrays, tiling: TilingData, stack: Stack, form: ConstExpr[Variant]
) -> None:
    def each_tile(visit: Visit) -> None:
        walk_batch(tiling, stack.count * stack.parts, visit, form.alignment)

    _run(arrays, tiling, stack, form, each_tile)


@jit
def blaze_grouped_matmul(
    arrays: Arrays,
    tiling: TilingData,
    group_sizes: GlobalAddress,
    groups: int,
    b_pitch: int,
    form: ConstExpr[Variant],
) -> None:
    def each_tile(visit: Visit) -> None:
        size_of = GlobalTensor(group_sizes, name="group_sizes").get_value
        walk_groups(tiling, groups, size_of, visit, alignment=form.alignment)

    _run(arrays, tiling, Stack(groups, 0, b_pitch, 0), form, each_tile)
