"""The block pipeline for operands that come with MX scales, or with the indices of sparse weights.

Either is a *companion* matrix. It has one element for each line of its operand and each 64 of K.
"""

from __future__ import annotations

from typing import Any

from ascdsl.adv.matmul.block import BlockMatmul
from ascdsl.adv.matmul.feed import Feed, Matrix, tensor_at
from ascdsl.adv.matmul.shapes import BlockTiling
from ascdsl.language import copy, cube
from ascdsl.language.core import LocalTensor, TPosition
from ascdsl.language.scalars import Bool, Int, ceildiv, round_up
from ascdsl.runtime import jit
from ascdsl.tiles.matrices import square
from ascdsl_isa.instructions.cube.mmad import MX_K
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType
from ascdsl_isa.machine.granules import FRACTAL

SCALE_PAIR, INDEX_GROUP = dtypes.half, dtypes.uint64
"""What a companion's elements are copied as."""
_SLOTS = 2


def scale_bytes(tiling: BlockTiling, dtype: DType, scale_k: Any = None) -> tuple[Any, Any]:
    """The room in L1 for A's scales and for B's.

    A packet of them covers `scale_k` elements, or else one packet of its operand.
    """
    sides = (tiling.base_m, tiling.a_steps), (tiling.base_n, tiling.b_steps)
    a, b = (round_up(base, square(dtype)) * _pairs(tiling, steps, scale_k) for base, steps in sides)
    return _SLOTS * SCALE_PAIR.sizeof() * a, _SLOTS * SCALE_PAIR.sizeof() * b


def _pairs(tiling: BlockTiling, steps: Int, scale_k: Any) -> Any:
    return (steps * tiling.base_k if scale_k is None else scale_k) // MX_K


class _FeedWithCompanion(Feed):
    def __init__(self, dtype: DType, for_b: bool, companion: DType) -> None:
        l1, l0 = (TPosition.B1, TPosition.B2) if for_b else (TPosition.A1, TPosition.A2)
        super().__init__(dtype, l1, l0, first_id=2 * for_b)
        self._companion = companion
        self._stored: tuple[Any, Any, Any] = 0, 0, False
        self._fetched: Any = 0
        """Like the other distances along K here, in elements of the companion."""

    def begin(self, companion: Matrix) -> None:
        self._stored = companion.tensor.address, companion.pitch, companion.transposed
        self._fetched = 0

    def _next_part(self) -> Matrix:
        address, pitch, transposed = self._stored
        whole = Matrix(tensor_at(address, self._companion, "scales or indices"), pitch, transposed)
        return whole.at(0, self._fetched)


class _ScaledFeed(_FeedWithCompanion):
    """A packet of scales travels with the first packet of data that it serves, under its flags.

    Two slots are enough: the data's ring has by then waited for every reader of the older one.
    """

    def __init__(self, dtype: DType, moved_as: DType, for_b: bool) -> None:
        super().__init__(moved_as, for_b, SCALE_PAIR)
        self._pairs = LocalTensor(SCALE_PAIR, TPosition.C1, 0, name=f"matmul_{'ab'[for_b]}_scales")
        self._moved_per_pair = MX_K * dtype.bits // moved_as.bits
        unset: Any = 0
        self._start_of_scales = self._slot_size = self._packet = self._depth = unset
        self._fetches = self._loaded = unset

    def place(self, address: Int, size: Int, packet: Int, k: Int) -> None:
        self._start_of_scales = address // SCALE_PAIR.sizeof()
        self._slot_size = size // (_SLOTS * SCALE_PAIR.sizeof())
        self._packet, self._depth, self._loaded = packet, k // MX_K, 0

    @jit
    def fetch(self, start: Int, matrix: Matrix, lines: Int, depth: Int) -> None:
        if self._fetched % self._packet == 0:
            self._fetches += 1
            part, count = self._next_part(), min(self._packet, self._depth - self._fetched)
            # Either copy makes blocks of 16 lines by one pair.
            shape = 1, count, lines, 0, part.pitch, self._packet
            if part.transposed:
                copy.data_copy(self._slot(), part.tensor, copy.Nd2NzParams(*shape))
            else:
                copy.data_copy(self._slot(), part.tensor, copy.Dn2NzParams(*shape))
        self._fetched += depth // self._moved_per_pair
        Feed.fetch(self, start, matrix, lines, depth)

    def load(self, dst: LocalTensor, transposed: Bool, lines: Int, first: Int, depth: Int) -> None:
        Feed.load(self, dst, transposed, lines, first, depth)
        down, pairs = round_up(lines, square(dst.dtype)) // FRACTAL, depth // self._moved_per_pair
        blocks = cube.LoadData2DMxParams(
            0, self._loaded % self._packet, down, pairs, self._packet, pairs
        )
        scales, no_data = self._slot().reinterpret_cast(dtypes.fp8_e8m0), cube.LoadData2DParamsV2()
        cube.load_data(dst, scales.reinterpret_cast(dst.dtype), scales, no_data, blocks)
        self._loaded += pairs

    def _slot(self) -> LocalTensor:
        return self._pairs[self._start_of_scales + self._fetches % _SLOTS * self._slot_size]


class MxBlockMatmul(BlockMatmul):
    """Call `begin` before each `multiply`, whose matrices and k count elements of `moved_as`."""

    _a: _ScaledFeed
    _b: _ScaledFeed

    def __init__(
        self,
        a_dtype: DType,
        b_dtype: DType,
        tiling: BlockTiling,
        scale_k: Int | None = None,
        moved_as: DType | None = None,
    ) -> None:
        super().__init__(moved_as or a_dtype, moved_as or b_dtype, tiling)
        self._dtypes, self._scale_k = (a_dtype, b_dtype), scale_k
        self._a = _ScaledFeed(a_dtype, moved_as or a_dtype, for_b=False)
        self._b = _ScaledFeed(b_dtype, moved_as or b_dtype, for_b=True)

    def begin(self, a: Matrix, b: Matrix, k: Int) -> None:
        """Takes the scales of the tile's rows and of its columns."""
        tiling, scale_k = self.tiling, self._scale_k
        start = tiling.l1_ends(self._dtype)[2]
        a_size, b_size = scale_bytes(tiling, self._dtype, scale_k)
        self._a.place(start, a_size, _pairs(tiling, tiling.a_steps, scale_k), k)
        self._b.place(start + a_size, b_size, _pairs(tiling, tiling.b_steps, scale_k), k)
        self._a.begin(a)
        self._b.begin(b)

    def _mmad(
        self,
        sums: LocalTensor,
        left: LocalTensor,
        right: LocalTensor,
        params: cube.MmadParams,
        bias: LocalTensor | None = None,
    ) -> None:
        a_dtype, b_dtype = self._dtypes
        params.k = params.k * (self._dtype.bits // a_dtype.bits)
        cube.mmad_mx(
            sums, left.reinterpret_cast(a_dtype), right.reinterpret_cast(b_dtype), bias, params
        )


class _SparseFeed(_FeedWithCompanion):
    """Half of a packet's room holds its weights, and the indices follow them."""

    def __init__(self) -> None:
        super().__init__(dtypes.int8, True, INDEX_GROUP)
        self._indices: Any = 0

    def fetch(self, start: Int, matrix: Matrix, lines: Int, depth: Int) -> None:
        part, groups = self._next_part(), ceildiv(depth, MX_K)
        height, length = round_up(lines, square(dtypes.int8)), round_up(lines, FRACTAL)
        self._indices = start + groups * height * BLOCK_BYTES
        sizes = (each // INDEX_GROUP.c0 for each in (length, part.pitch - length, height - length))
        indices = part.tensor.reinterpret_cast(dtypes.int8)
        copy.data_copy(self._l1[self._indices], indices, copy.DataCopyParams(groups, *sizes))
        self._fetched += groups
        Feed.fetch(self, start, matrix, lines, depth)

    def load(self, dst: LocalTensor, transposed: Bool, lines: Int, first: Int, depth: Int) -> None:
        down = self._height // FRACTAL
        params = cube.LoadData2DParams(first // MX_K * down, ceildiv(depth, MX_K) * down)
        indices = self._l1[self._indices].reinterpret_cast(dtypes.uint8)
        cube.load_data_with_sparse(dst, self._l1[self._start], indices, params)


class SparseBlockMatmul(BlockMatmul):
    """B is given as int4, which is the room that each of its N x K elements takes."""

    _b: _SparseFeed

    def __init__(self, tiling: BlockTiling) -> None:
        super().__init__(dtypes.int8, dtypes.int8, tiling)
        self._b = _SparseFeed()

    def begin(self, a: Matrix, b: Matrix, k: Int) -> None:
        """Takes the indices of the tile's columns."""
        self._b.begin(b)

    def _mmad(
        self,
        sums: LocalTensor,
        left: LocalTensor,
        right: LocalTensor,
        params: cube.MmadParams,
        bias: LocalTensor | None = None,
    ) -> None:
        params.cmatrix_source = bias is not None
        cube.mmad_with_sparse(sums, left, right, params)
