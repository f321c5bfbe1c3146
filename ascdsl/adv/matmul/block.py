"""The pipeline that computes one tile of a product on a cube core."""

from __future__ import annotations

from typing import Any

from ascdsl.adv.matmul.feed import Feed, Matrix, load_from_l1
from ascdsl.adv.matmul.formats import Format
from ascdsl.adv.matmul.ring import Ring
from ascdsl.adv.matmul.shapes import BlockTiling, conversion, sum_dtype
from ascdsl.language import copy, cube
from ascdsl.language.builder import get_target
from ascdsl.language.core import (
    GlobalTensor,
    HardEvent,
    LocalTensor,
    PipeID,
    TPosition,
    pipe_barrier,
    set_flag,
    wait_flag,
)
from ascdsl.language.scalars import Bool, Int, ceildiv, maximum, round_up, select
from ascdsl.queues.resources import has_pipe, resources
from ascdsl.runtime import jit
from ascdsl.tiles.matrices import square
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.sync import SELF_ORDERING_FRACTALS
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType
from ascdsl_isa.machine.granules import FRACTAL

_KEEP, _HAND_OVER = 2, 3
_BIAS_BURST_BYTES = 64


class BlockMatmul:
    """`multiply`, then `store`, for each tile; then `close`.

    It owns L1, L0A, L0B, L0C and the bias table from address 0 up, and event ids 0 to 4 between
    the cube core's pipes. Consecutive tiles overlap, and a packet that is still in L1 is not
    copied again. `tiling.check` tells whether a tiling fits.

    With `shares_l1`, an operand may lie in L1 already. The ids below 4 between MTE2 and MTE1 are
    then left to the queue that holds it.
    """

    def __init__(
        self,
        a_dtype: DType,
        b_dtype: DType,
        tiling: BlockTiling,
        *,
        unit_flag: bool = True,
        shares_l1: bool = False,
    ) -> None:
        self.tiling = tiling
        self._dtype = a_dtype
        # 8-bit tiles are padded to 32, and a unit flag would wait for the padding to be stored.
        self._unit_flag = unit_flag and a_dtype.bits > 8
        self._a = Feed(a_dtype, TPosition.A1, TPosition.A2, first_id=4 if shares_l1 else 0)
        self._b = Feed(b_dtype, TPosition.B1, TPosition.B2, first_id=4 if shares_l1 else 2)
        self._l0c = LocalTensor(sum_dtype(a_dtype), TPosition.CO1, 0, name="matmul_l0c")
        self._table = LocalTensor(sum_dtype(a_dtype), TPosition.C2, 0, name="matmul_bias_table")
        self._steps = Ring(HardEvent.MTE1_M)
        self._tiles = Ring(HardEvent.M_FIX)
        self._bias_in_l1 = Ring(HardEvent.MTE2_MTE1, first_id=6 if shares_l1 else 4)
        self._bias_in_table = Ring(HardEvent.MTE1_M, first_id=2)
        self._scales = Ring(HardEvent.MTE2_FIX)
        self._count: Any = 0
        self._borrowed: Any = False
        """Whether it has taken over the flags that a TPipe keeps set."""
        self._unstored: Any = False
        """Whether L0C holds a tile that the next `multiply` replaces, or adds to."""
        self._m: Any = 0
        self._n: Any = 0

    @jit
    def multiply(
        self,
        a: Matrix,
        b: Matrix,
        m: Int,
        n: Int,
        k: Int,
        bias: GlobalTensor | None = None,
        *,
        accumulate: Bool = False,
        final: Bool = True,
        into: LocalTensor | None = None,
    ) -> None:
        """Leaves `a[:m, :k] @ b[:k, :n] + bias[:n]` in L0C. m and n are at most the base's.

        With `accumulate`, it adds to the previous product, which must not have been `final`.
        `into` is the kernel's own place in L0C, and the kernel then stores the result itself.
        """
        tiling, b = self.tiling, b.flipped
        self._m, self._n = m, n
        if has_pipe() and resources().primed:
            resources().unprime()
            self._borrowed = True
        if not self._unstored:
            self._count += 1
            if into is None and not self._unit_flag:
                self._tiles.acquire(tiling.l0c_buffers)
        self._unstored = into is None
        if bias is not None:
            self._load_bias(bias)
        sums = self._sums() if into is None else into
        a_size = tiling.step_size(tiling.base_m, self._dtype)
        b_size = tiling.step_size(tiling.base_n, self._dtype)
        a_start = tiling.l1_start // BLOCK_BYTES * self._dtype.c0
        b_start = a_start + a_size * tiling.a_steps * tiling.a_buffers
        a_packet, b_packet = tiling.a_steps * tiling.base_k, tiling.b_steps * tiling.base_k
        fetches_a, fetches_b = a.tensor.space is Space.GM, b.tensor.space is Space.GM
        for done in range(0, k, tiling.base_k):
            depth = min(tiling.base_k, k - done)
            in_a, in_b, last = done % a_packet, done % b_packet, done + depth == k
            if fetches_a and in_a == 0:
                self._a.ring.acquire(tiling.a_buffers)
                start = a_start + self._a.ring.slot * tiling.a_steps * a_size
                self._a.fetch(start, a.at(0, done), m, min(a_packet, k - done))
            if fetches_b and in_b == 0:
                self._b.ring.acquire(tiling.b_buffers)
                start = b_start + self._b.ring.slot * tiling.b_steps * b_size
                self._b.fetch(start, b.at(0, done), n, min(b_packet, k - done))
            self._steps.acquire(tiling.l0_buffers)
            left = self._a.l0[self._steps.slot * a_size]
            right = self._b.l0[self._steps.slot * b_size]
            if fetches_a:
                self._a.load(left, a.transposed, m, in_a, depth)
                if last or in_a + depth == a_packet:
                    self._a.ring.release()
            else:
                load_from_l1(left, a, m, done, depth)
            if fetches_b:
                self._b.load(right, b.transposed, n, in_b, depth)
                if last or in_b + depth == b_packet:
                    self._b.ring.release()
            else:
                load_from_l1(right, b, n, done, depth)
            self._steps.hand_over()
            params = self._params(depth, final and last, a.transposed)
            if bias is not None and done == 0:
                self._mmad(sums, left, right, params, self._table)
                self._bias_in_table.release()
            else:
                params.cmatrix_init_val = not accumulate and done == 0
                self._mmad(sums, left, right, params)
            self._steps.release()
            if ceildiv(m, FRACTAL) * ceildiv(n, FRACTAL) < SELF_ORDERING_FRACTALS:
                pipe_barrier(PipeID.PIPE_M)

    def store(
        self,
        dst: GlobalTensor | LocalTensor,
        stored: Format,
        *,
        relu: Bool = False,
        scale: Int | None = None,
        scales: GlobalTensor | None = None,
        sub_block: Int = 0,
        split_rows: bool = False,
    ) -> None:
        """Writes the tile in the dtype of `dst`, to GM or to a vector core's UB.

        `scale` is Fixpipe's 64-bit quantisation word, and `scales` holds one for each column. With
        `split_rows`, each vector core gets half of the rows.
        """
        scaled, per_column = scale is not None, scales is not None
        mode = conversion(
            self._dtype, dst.dtype, get_target(), scaled=scaled, per_column=per_column
        )
        if mode is None:
            how = "with" if scaled or per_column else "without"
            raise Fault(
                Kind.TYPE, f"products of {self._dtype} cannot become {dst.dtype} {how} a scale"
            )
        layout, params = self._placement(dst, stored, sub_block)
        if split_rows:
            params.dual_dst_ctl, params.m_size = 1, round_up(self._m, 2)
        params.src_stride = round_up(self._m, square(self._dtype))
        params.quant_pre, params.relu_en = mode, relu
        params.deq_scalar = 0 if scale is None else scale
        params.unit_flag = _HAND_OVER if self._unit_flag else 0
        words = None if scales is None else self._load_scales(scales)
        if not self._unit_flag:
            self._tiles.hand_over()
        config = cube.FixpipeConfig(layout, is_to_ub=dst.space is Space.UB)
        cube.fixpipe(dst, self._sums(), cbuf_workspace=words, params=params, config=config)
        if not self._unit_flag:
            self._tiles.release()
        if per_column:
            self._scales.release()
        self._unstored = False

    def forget(self) -> None:
        """Has every packet copied afresh, for when the operands in GM may have changed."""
        self._a.forget()
        self._b.forget()

    @jit
    def close(self) -> None:
        """Leaves no flag raised. Later work may reuse the buffers, and `tiling` may change."""
        if self._count:
            if self._unstored and not self._unit_flag:
                self._tiles.release()
            self._unstored = False
            feeds = (self._a.ring, self._b.ring, self._steps, self._tiles)
            for ring in (*feeds, self._bias_in_l1, self._bias_in_table, self._scales):
                ring.close()
            if self._unit_flag:
                set_flag(HardEvent.FIX_M, 0)
                wait_flag(HardEvent.FIX_M, 0)
            if has_pipe() and self._borrowed and resources().alive:
                resources().prime()
            self.forget()
            self._count, self._borrowed = 0, False

    def _mmad(
        self,
        sums: LocalTensor,
        left: LocalTensor,
        right: LocalTensor,
        params: cube.MmadParams,
        bias: LocalTensor | None = None,
    ) -> None:
        """A subclass may multiply with another instruction."""
        cube.mmad(sums, left, right, bias, params)

    def _placement(
        self, dst: GlobalTensor | LocalTensor, stored: Format, sub_block: Int
    ) -> tuple[cube.CO2Layout, Any]:
        """Fixpipe's layout, and its params with the sizes and the pitch filled in."""
        params: Any = cube.FixpipeParamsV220()
        newer = dst.space is Space.UB or stored.transposed
        if newer:
            params = cube.FixpipeParamsArch3510(sub_block_id=sub_block)
        params.n_size, params.m_size, params.dst_stride = self._n, self._m, stored.pitch
        if stored.transposed:
            params.params = cube.Nz2DnParams()
            return cube.CO2Layout.COLUMN_MAJOR, params
        if not stored.c0:
            return cube.CO2Layout.ROW_MAJOR, params
        params.n_size, params.is_channel_split = round_up(self._n, stored.c0), stored.c0 < FRACTAL
        params.dst_stride *= stored.c0 if newer else dst.dtype.bytes(stored.c0) // BLOCK_BYTES
        return cube.CO2Layout.NZ, params

    def _sums(self) -> LocalTensor:
        slot = (self._count - 1) % self.tiling.l0c_buffers
        return self._l0c[slot * self.tiling.tile_size(self._dtype)]

    def _params(self, depth: Int, last: Bool, a_transposed: Bool) -> cube.MmadParams:
        # Mmad has no strides, so m and n must imply the packing. An m of 1 would mean GEMV.
        m, n = maximum(self._m, 2), self._n
        if self._dtype.bits <= 8:
            m, n = round_up(m, square(self._dtype)), round_up(n, square(self._dtype))
        unit_flag = select(last, _HAND_OVER, _KEEP) if self._unit_flag else 0
        params = cube.MmadParams(m, n, depth, unit_flag, cmatrix_init_val=False)
        if self._dtype is dtypes.float32 and get_target().arch == 2201:
            params.k_direction_align = a_transposed
        return params

    def _load_bias(self, bias: GlobalTensor) -> None:
        address = self.tiling.l1_ends(self._dtype)[1]
        row = LocalTensor(bias.dtype, TPosition.C1, address, name="matmul_bias_l1")
        self._bias_in_l1.acquire()
        _copy_row(row, bias, self._n)
        self._bias_in_l1.hand_over()
        self._bias_in_table.acquire()
        copy.data_copy(
            self._table, row, round_up(self._n, _BIAS_BURST_BYTES // bias.dtype.sizeof())
        )
        self._bias_in_l1.release()
        self._bias_in_table.hand_over()

    def _load_scales(self, scales: GlobalTensor) -> LocalTensor:
        address = self.tiling.l1_ends(self._dtype)[2]
        row = LocalTensor(dtypes.uint32, TPosition.C1, address, name="matmul_scales_l1")
        self._scales.acquire()
        _copy_row(row, scales.reinterpret_cast(dtypes.uint32), 2 * self._n)
        self._scales.hand_over()
        return row.reinterpret_cast(dtypes.uint64)


def _copy_row(dst: LocalTensor, src: GlobalTensor, count: Int) -> None:
    """Nd2Nz is the one copy to L1 that reads no further than `count` elements."""
    copy.data_copy(dst, src, copy.Nd2NzParams(1, 1, count, 0, count, 1))
