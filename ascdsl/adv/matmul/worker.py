"""What a cube core does for a Matmul: it carries out requests for products."""

from __future__ import annotations

import enum
from typing import Any, NamedTuple

from ascdsl.adv.enums import CubeFormat, MatmulPolicy
from ascdsl.adv.matmul.block import BlockMatmul
from ascdsl.adv.matmul.companions import INDEX_GROUP, SCALE_PAIR, MxBlockMatmul, SparseBlockMatmul
from ascdsl.adv.matmul.config import MatmulConfig, MatmulType
from ascdsl.adv.matmul.feed import Matrix, tensor_at
from ascdsl.adv.matmul.formats import Format, result_c0
from ascdsl.adv.matmul.shapes import BlockTiling, conversion
from ascdsl.language import copy, cube
from ascdsl.language.builder import get_target
from ascdsl.language.core import GlobalTensor, LocalTensor, TPosition
from ascdsl.language.scalars import Bool, Int, ceildiv, select
from ascdsl.runtime import jit
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.granules import FRACTAL

TRIANGULAR = (MatmulPolicy.TrianUpperMatmulPolicy, MatmulPolicy.TrianLowerMatmulPolicy)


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
    A_COMPANION_TRANSPOSED = enum.auto()
    B_COMPANION_TRANSPOSED = enum.auto()
    """Its stored rows run along M or N, and not along K."""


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
    a_companion: Any = 0
    b_companion: Any = 0
    a_companion_pitch: Any = 0
    b_companion_pitch: Any = 0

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


def stored_transposed(kind: MatmulType, transposed: Bool) -> Any:
    """Whether the stored rows of an operand are its columns."""
    asked = transposed if kind.is_trans else False
    return select(asked, False, True) if kind.format == CubeFormat.COLUMN_MAJOR else asked


def _operand(name: str, kind: MatmulType, address: Int, pitch: Int, transposed: Bool) -> Matrix:
    tensor: GlobalTensor | LocalTensor
    if kind.space is Space.L1:
        tensor = LocalTensor(kind.dtype, TPosition[f"{name}1"], address, name=name)
    else:
        tensor = tensor_at(address, dtypes.int4 if kind.is_sparse else kind.dtype, name)
    return Matrix(tensor, pitch, stored_transposed(kind, transposed), kind.format == CubeFormat.NZ)


class Worker:
    """`run` computes a whole request. `multiply` and `store` do that in two steps, for one tile."""

    def __init__(
        self,
        types: tuple[MatmulType, MatmulType, MatmulType],
        bias: DType,
        config: MatmulConfig,
        policy: MatmulPolicy,
        to_ub: bool,
    ) -> None:
        a, b, c = self._a, self._b, self.c_type = types
        self._c, self._bias, self._policy = c.dtype, bias, policy
        self._c0 = result_c0(c.dtype, config.is_enable_channel_split)
        self._relu = config.enable_relu
        self.writes_ub = to_ub
        self.shared = a.ib_share and b.ib_share
        self.reads_l1 = Space.L1 in (a.space, b.space)
        self.splits_rows = policy == MatmulPolicy.SplitMMatmulPolicy
        self.companion = SCALE_PAIR if a.has_scales else INDEX_GROUP if b.is_sparse else None
        self._engine: BlockMatmul
        if a.has_scales:
            self._engine = MxBlockMatmul(a.dtype, b.dtype, BlockTiling(0, 0, 0))
        elif b.is_sparse:
            self._engine = SparseBlockMatmul(BlockTiling(0, 0, 0))
        else:
            # Then a tile is multiplied before anyone knows whether it is complete.
            at_once = self.reads_l1 or c.space is Space.L0C
            self._engine = BlockMatmul(
                a.dtype,
                b.dtype,
                BlockTiling(0, 0, 0),
                unit_flag=config.en_unit_flag and not at_once and self._c0 >= FRACTAL,
                shares_l1=self.reads_l1,
            )

    def c_format(self, pitch: Int) -> Format:
        given = self.c_type.format
        return Format(pitch, given == CubeFormat.COLUMN_MAJOR, self._c0 * (given == CubeFormat.NZ))

    def close(self) -> None:
        self._engine.close()

    @jit
    def run(self, request: Request, tiling: BlockTiling, sub_block: Int = 0) -> None:
        self._begin(request, tiling)
        self._set_atomic(request)
        n_first = request.has(Option.N_FIRST)
        for index in range(tile_count(request.m, request.n, tiling)):
            row, column = tile_origin(index, request.m, request.n, tiling, n_first)
            if self._includes(row, column):
                self._multiply_tile(request, row, column)
                self._store_tile(request, row, column, sub_block)
        self._reset_atomic(request)
        self._reset_hf32(request)

    def multiply(
        self,
        request: Request,
        tiling: BlockTiling,
        accumulate: Bool,
        final: Bool,
        into: LocalTensor | None = None,
    ) -> None:
        self._begin(request, tiling)
        self._multiply_tile(request, 0, 0, accumulate, final, into)
        self._reset_hf32(request)

    def store(self, request: Request, sub_block: Int) -> None:
        self._set_atomic(request)
        self._store_tile(request, 0, 0, sub_block)
        self._reset_atomic(request)

    @jit
    def _begin(self, request: Request, tiling: BlockTiling) -> None:
        engine = self._engine
        if not self.reads_l1:
            tiling = tiling._replace(l1_start=0)
        if sum([new != old for new, old in zip(tiling, engine.tiling, strict=True)]):
            engine.close()
        engine.tiling = tiling
        if request.has(Option.FRESH):
            engine.forget()
        if self._a.dtype is dtypes.float32 and request.has(Option.HF32):
            cube.set_hf32_mode(True)
            cube.set_hf32_trans_mode(request.has(Option.HF32_TIES_AWAY))

    def _includes(self, row: Int, column: Int) -> Any:
        """The diagonal counts tiles, which need not be square."""
        if self._policy in TRIANGULAR:
            row, column = row // self._engine.tiling.base_m, column // self._engine.tiling.base_n
        if self._policy == MatmulPolicy.TrianUpperMatmulPolicy:
            return row <= column
        return row >= column if self._policy == MatmulPolicy.TrianLowerMatmulPolicy else True

    @jit
    def _multiply_tile(
        self,
        request: Request,
        row: Int,
        column: Int,
        accumulate: Bool = False,
        final: Bool = True,
        into: LocalTensor | None = None,
    ) -> None:
        tiling = self._engine.tiling
        a = _operand("A", self._a, request.a, request.a_pitch, request.has(Option.A_TRANSPOSED))
        b = _operand("B", self._b, request.b, request.b_pitch, request.has(Option.B_TRANSPOSED))
        m, n = min(tiling.base_m, request.m - row), min(tiling.base_n, request.n - column)
        bias = tensor_at(request.bias, self._bias, "bias")
        part = bias[column] if not accumulate and request.has(Option.BIAS) else None
        if isinstance(self._engine, MxBlockMatmul | SparseBlockMatmul):
            of_a, of_b = self._companions(request)
            self._engine.begin(of_a.at(row, 0), of_b.at(column, 0), request.k)
        self._engine.multiply(
            a.at(row, 0),
            b.at(0, column),
            m,
            n,
            request.k,
            part,
            accumulate=accumulate,
            final=final,
            into=into,
        )

    def _companions(self, request: Request) -> tuple[Matrix, Matrix]:
        assert self.companion
        of_a = tensor_at(request.a_companion, self.companion, "A's scales")
        of_b = tensor_at(request.b_companion, self.companion, "B's scales or indices")
        return (
            Matrix(of_a, request.a_companion_pitch, request.has(Option.A_COMPANION_TRANSPOSED)),
            Matrix(of_b, request.b_companion_pitch, request.has(Option.B_COMPANION_TRANSPOSED)),
        )

    @jit
    def _store_tile(self, request: Request, row: Int, column: Int, sub_block: Int) -> None:
        offset = self.c_format(request.c_pitch).offset(row, column)
        if self.writes_ub and request.has(Option.TO_UB):
            in_ub = LocalTensor(self._c, TPosition.VECCALC, request.c, name="C")
            self._store(in_ub[offset], request, column, sub_block)
        else:
            self._store(tensor_at(request.c, self._c, "C")[offset], request, column, 0)

    @jit
    def _set_atomic(self, request: Request) -> None:
        if request.atomic == 1:
            copy.set_atomic_add(self._c)
        elif request.atomic == 2:
            copy.set_atomic_max(self._c)
        elif request.atomic == 3:
            copy.set_atomic_min(self._c)

    @jit
    def _reset_atomic(self, request: Request) -> None:
        if request.atomic:
            copy.disable_dma_atomic()

    @jit
    def _reset_hf32(self, request: Request) -> None:
        if self._a.dtype is dtypes.float32 and request.has(Option.HF32):
            cube.set_hf32_mode(False)

    def converts(self, *, scaled: bool) -> bool:
        """Whether sums can become C's dtype with a scale, or without one."""
        return conversion(self._a.dtype, self._c, get_target(), scaled=scaled) is not None

    @jit
    def _store(
        self, dst: GlobalTensor | LocalTensor, request: Request, column: Int, sub_block: Int
    ) -> None:
        scales = self.converts(scaled=True) and not self.splits_rows
        stored = self.c_format(request.c_pitch)
        how: dict[str, Any] = {"relu": self._relu, "sub_block": sub_block}
        how["split_rows"] = self.splits_rows and dst.space is Space.UB
        if scales and request.has(Option.COLUMN_SCALES):
            words = tensor_at(request.scale, dtypes.uint64, "quant_vector")[column]
            self._engine.store(dst, stored, scales=words, **how)
        elif scales and (not self.converts(scaled=False) or request.has(Option.ONE_SCALE)):
            self._engine.store(dst, stored, scale=request.scale, **how)
        else:
            self._engine.store(dst, stored, **how)
