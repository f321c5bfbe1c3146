"""What a cube core does for a Matmul: it carries out requests for products."""

from __future__ import annotations

import enum
from typing import Any, NamedTuple

from ascdsl.adv.matmul.block import BlockMatmul
from ascdsl.adv.matmul.config import MatmulType
from ascdsl.adv.matmul.feed import Matrix
from ascdsl.adv.matmul.shapes import BlockTiling, conversion
from ascdsl.language import copy, cube
from ascdsl.language.builder import get_target
from ascdsl.language.core import GlobalAddress, GlobalTensor, LocalTensor, TPosition
from ascdsl.language.scalars import Bool, Int, ceildiv, select
from ascdsl.runtime import jit
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType


class Option(enum.IntFlag):
    """The switches of a request."""

    A_TRANSPOSED = enum.auto()
    B_TRANSPOSED = enum.auto()
    BIAS = enum.auto()
    ONE_SCALE = enum.auto()
    COLUMN_SCALES = enum.auto()
    N_FIRST = enum.auto()
    HF32 = enum.auto()
    HF32_TIES_AWAY = enum.auto()
    FRESH = enum.auto()
    """The operands may have changed in GM since the previous request."""
    TO_UB = enum.auto()
    """C is an address in the UB of the vector core that asks."""


class Request(NamedTuple):
    """C = A @ B + bias. Every field is an integer, so that a request can be sent through GM."""

    a: Any
    b: Any
    c: Any
    bias: Any
    scale: Any
    """The one scale, or the address of those of the columns."""
    m: Any
    n: Any
    k: Any
    a_pitch: Any
    b_pitch: Any
    c_pitch: Any
    atomic: Any
    options: Any

    def has(self, option: Option) -> Any:
        return self.options & option.value != 0


def tile_origin(index: Int, m: Int, n: Int, tiling: BlockTiling, n_first: Bool) -> tuple[Any, Any]:
    """The first row and column of the tile with this number."""
    down, across = ceildiv(m, tiling.base_m), ceildiv(n, tiling.base_n)
    row = select(n_first, index // across, index % down)
    column = select(n_first, index % across, index // down)
    return row * tiling.base_m, column * tiling.base_n


def tile_count(m: Int, n: Int, tiling: BlockTiling) -> Any:
    return ceildiv(m, tiling.base_m) * ceildiv(n, tiling.base_n)


def tensor_at(address: Int, dtype: DType, name: str) -> GlobalTensor:
    tensor = GlobalTensor(name=name)
    tensor.set_global_buffer(GlobalAddress(address, dtype))
    return tensor


class Worker:
    def __init__(
        self, a: MatmulType, b: MatmulType, c: DType, bias: DType, unit_flag: bool, to_ub: bool
    ) -> None:
        self._a, self._b, self._c, self._bias = a, b, c, bias
        self.writes_ub = to_ub
        self._engine = BlockMatmul(a.dtype, b.dtype, BlockTiling(0, 0, 0), unit_flag=unit_flag)

    def close(self) -> None:
        self._engine.close()

    @jit
    def run(self, request: Request, tiling: BlockTiling, sub_block: Int = 0) -> None:
        engine = self._engine
        if sum([new != old for new, old in zip(tiling, engine.tiling, strict=True)]):
            engine.close()
        engine.tiling = tiling
        if request.has(Option.FRESH):
            engine.forget()
        self._set_modes(request)
        a_transposed = self._a.is_trans and request.has(Option.A_TRANSPOSED)
        b_transposed = self._b.is_trans and request.has(Option.B_TRANSPOSED)
        a = Matrix(tensor_at(request.a, self._a.dtype, "A"), request.a_pitch, a_transposed)
        b = Matrix(tensor_at(request.b, self._b.dtype, "B"), request.b_pitch, b_transposed)
        bias = tensor_at(request.bias, self._bias, "bias")
        n_first = request.has(Option.N_FIRST)
        for index in range(tile_count(request.m, request.n, tiling)):
            row, column = tile_origin(index, request.m, request.n, tiling, n_first)
            m, n = min(tiling.base_m, request.m - row), min(tiling.base_n, request.n - column)
            part = bias[column] if request.has(Option.BIAS) else None
            engine.multiply(a.at(row, 0), b.at(0, column), m, n, request.k, part)
            offset = row * request.c_pitch + column
            if self.writes_ub and request.has(Option.TO_UB):
                in_ub = LocalTensor(self._c, TPosition.VECCALC, request.c, name="C")
                self._store(in_ub[offset], request, column, sub_block)
            else:
                self._store(tensor_at(request.c, self._c, "C")[offset], request, column, 0)
        self._reset_modes(request)

    @jit
    def _set_modes(self, request: Request) -> None:
        if request.atomic == 1:
            copy.set_atomic_add(self._c)
        elif request.atomic == 2:
            copy.set_atomic_max(self._c)
        elif request.atomic == 3:
            copy.set_atomic_min(self._c)
        if self._a.dtype is dtypes.float32 and request.has(Option.HF32):
            cube.set_hf32_mode(True)
            cube.set_hf32_trans_mode(request.has(Option.HF32_TIES_AWAY))

    @jit
    def _reset_modes(self, request: Request) -> None:
        if request.atomic:
            copy.disable_dma_atomic()
        if self._a.dtype is dtypes.float32 and request.has(Option.HF32):
            cube.set_hf32_mode(False)

    def converts(self, *, scaled: bool) -> bool:
        """Whether sums can become C's dtype with a scale, or without one."""
        return conversion(self._a.dtype, self._c, get_target(), scaled=scaled) is not None

    @jit
    def _store(
        self, dst: GlobalTensor | LocalTensor, request: Request, column: Int, sub_block: Int
    ) -> None:
        scales = self.converts(scaled=True)
        if scales and request.has(Option.COLUMN_SCALES):
            words = tensor_at(request.scale, dtypes.uint64, "quant_vector")[column]
            self._engine.store(dst, request.c_pitch, scales=words, sub_block=sub_block)
        elif scales and (not self.converts(scaled=False) or request.has(Option.ONE_SCALE)):
            self._engine.store(dst, request.c_pitch, scale=request.scale, sub_block=sub_block)
        else:
            self._engine.store(dst, request.c_pitch, sub_block=sub_block)
