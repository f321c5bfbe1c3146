"""The block pipeline with MX scales.

It moves fp8 and fp4 alike as bytes, and so counts K in bytes until the Mmad.
"""

from __future__ import annotations

from typing import Any

from ascdsl.adv.matmul.block import BlockMatmul
from ascdsl.adv.matmul.feed import Feed, Matrix
from ascdsl.adv.matmul.shapes import BlockTiling
from ascdsl.language import copy, cube
from ascdsl.language.core import GlobalTensor, LocalTensor, TPosition
from ascdsl.language.scalars import Bool, Int
from ascdsl.runtime import jit
from ascdsl.tiles.matrices import round_up, square
from ascdsl_isa.instructions.cube.mmad import MX_K
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.granules import FRACTAL

AS_BYTES = dtypes.fp8_e4m3fn
SCALE_K = 32
"""Elements of K that share a scale."""
_PAIR = dtypes.half
"""Scales are stored in twos, so they are copied as 16-bit elements."""
_SLOTS = 2


def check_mx_depth(k: int) -> None:
    if k % MX_K:
        raise ValueError(
            f"K is {k}, but with MX scales it must be a multiple of {MX_K}; pad with zeros"
        )


def scale_bytes(tiling: BlockTiling, scale_k: Any) -> tuple[Any, Any]:
    """The room in L1 for A's scales and for B's, in packets that cover `scale_k` elements."""
    a, b = (round_up(base, square(AS_BYTES)) for base in (tiling.base_m, tiling.base_n))
    return _SLOTS * a * (scale_k // SCALE_K), _SLOTS * b * (scale_k // SCALE_K)


class _ScaledFeed(Feed):
    """A packet of scales travels with the first packet of data that it serves, under its flags.

    Two slots are enough: the data's ring has by then waited for every reader of the older one.
    """

    def __init__(self, dtype: DType, for_b: bool, address: Int, size: Int, scale_k: Int) -> None:
        l1, l0 = (TPosition.B1, TPosition.B2) if for_b else (TPosition.A1, TPosition.A2)
        super().__init__(AS_BYTES, l1, l0, first_id=2 * for_b)
        self._pairs = LocalTensor(_PAIR, l1, address, name=f"matmul_{l1.name[0].lower()}_scales")
        self._slot_size = size // (_SLOTS * _PAIR.sizeof())
        self._bytes_per_pair = dtype.bytes(MX_K)
        self._packet: Any = scale_k // MX_K
        """Like the other distances along K here, in pairs of scales."""
        self._source: Any = None
        self._fetches: Any = 0
        self._fetched: Any = 0
        self._loaded: Any = 0

    def begin(self, scales: GlobalTensor, k: Int) -> None:
        self._source = Matrix(scales.reinterpret_cast(_PAIR), k // MX_K)
        self._fetched = self._loaded = 0

    @jit
    def fetch(self, start: Int, matrix: Matrix, lines: Int, depth: Int) -> None:
        if self._fetched % self._packet == 0:
            self._fetches += 1
            pitch = self._source.pitch
            # Dn2Nz turns each line of pairs into a column, which makes blocks of 16 lines by 2.
            count = min(self._packet, pitch - self._fetched)
            params = copy.Dn2NzParams(1, count, lines, 0, pitch, self._packet)
            copy.data_copy(self._slot(), self._source.tensor[self._fetched], params)
        self._fetched += depth // self._bytes_per_pair
        Feed.fetch(self, start, matrix, lines, depth)

    def load(self, dst: LocalTensor, transposed: Bool, lines: Int, first: Int, depth: Int) -> None:
        Feed.load(self, dst, transposed, lines, first, depth)
        down, pairs = round_up(lines, square(AS_BYTES)) // FRACTAL, depth // self._bytes_per_pair
        blocks = cube.LoadData2DMxParams(
            0, self._loaded % self._packet, down, pairs, self._packet, pairs
        )
        scales, no_data = self._slot().reinterpret_cast(dtypes.fp8_e8m0), cube.LoadData2DParamsV2()
        cube.load_data(dst, scales.reinterpret_cast(AS_BYTES), scales, no_data, blocks)
        self._loaded += pairs

    def _slot(self) -> LocalTensor:
        return self._pairs[self._fetches % _SLOTS * self._slot_size]


class MxBlockMatmul(BlockMatmul):
    """Call `use_scales` before each `multiply`, whose matrices and k are in bytes."""

    _a: _ScaledFeed
    _b: _ScaledFeed

    def __init__(self, a_dtype: DType, b_dtype: DType, tiling: BlockTiling, scale_k: Int) -> None:
        super().__init__(AS_BYTES, AS_BYTES, tiling)
        self._dtypes = a_dtype, b_dtype
        start, (a_size, b_size) = tiling.l1_ends(AS_BYTES)[2], scale_bytes(tiling, scale_k)
        self._a = _ScaledFeed(a_dtype, False, start, a_size, scale_k)
        self._b = _ScaledFeed(b_dtype, True, start + a_size, b_size, scale_k)

    def use_scales(self, a: GlobalTensor, b: GlobalTensor, k: Int) -> None:
        """Each holds k / 32 scales for every row of A's tile, or every column of B's."""
        self._a.begin(a, k)
        self._b.begin(b, k)

    def _mmad(
        self,
        sums: LocalTensor,
        left: LocalTensor,
        right: LocalTensor,
        params: cube.MmadParams,
        bias: LocalTensor | None = None,
    ) -> None:
        a_dtype, b_dtype = self._dtypes
        params.k = params.k * (8 // a_dtype.bits)
        cube.mmad_mx(
            sums, left.reinterpret_cast(a_dtype), right.reinterpret_cast(b_dtype), bias, params
        )
