"""The tiling engines, which choose a tiling on the host in four steps."""

from __future__ import annotations

import itertools
import operator
from typing import Generic, TypeVar

from ascdsl.adv.matmul.shapes import BlockTiling
from ascdsl.blaze.balance import LINE_BYTES, Schedules, TileCosts
from ascdsl.blaze.grid import WINDOW_LEN, share
from ascdsl.blaze.mx import AS_BYTES, check_mx_depth, scale_bytes
from ascdsl.blaze.schedulers import MatmulBlockScheduler
from ascdsl.blaze.tiling_data import MatmulTilingData, QuantMatmulTilingData
from ascdsl.language.scalars import ceildiv, round_up
from ascdsl.runtime import get_target
from ascdsl.tiles.matrices import square
from ascdsl_isa.instructions.cube.mmad import MX_DTYPES, MX_K
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import KernelKind, Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.granules import FRACTAL
from ascdsl_isa.machine.target import Target

_Data = TypeVar("_Data", MatmulTilingData, QuantMatmulTilingData)
_Params = MatmulBlockScheduler.Params

PLAIN_DTYPES = (dtypes.half, dtypes.bfloat16)
_LARGEST_BASE = 256
_MAX_SIZE = (1 << 32) - 1
_MAX_ROUNDS_TO_BALANCE = 64
"""With more rounds than this, the last one is too small a part of the time to matter."""
_SCALE_PACKETS = (8, 4, 2, 1)
"""Packets of data that one packet of scales may serve. Scales are few, so their rows are short."""


class _TilingSwat(Generic[_Data]):
    _dtypes: tuple[DType, ...]

    def __init__(self, dtype: DType, trans_a: bool, trans_b: bool, bias: bool) -> None:
        if dtype not in self._dtypes:
            legal = " or ".join(f"asc.{each}" for each in self._dtypes)
            raise TypeError(f"dtype is {dtype!r}, but {type(self).__name__} takes {legal}")
        self._dtype, self._bias = dtype, bool(bias)
        self._transposes = bool(trans_a), bool(trans_b)
        self._target = get_target()
        self._m = self._n = self._k = self._groups = 0

    def set_problem_size(self, m: int, n: int, k: int, groups: int = 1) -> None:
        """Sets M, N and K. With groups, `m` is the total, and the tiling fits any group sizes."""
        sizes = [operator.index(size) for size in (m, n, k, groups)]
        for name, size in zip(("M", "N", "K", "groups"), sizes, strict=True):
            if not 1 <= size <= _MAX_SIZE:
                raise ValueError(f"{name} is {size}, but must be from 1 to {_MAX_SIZE}")
        self._m, self._n, self._k, self._groups = sizes

    def set_platform_info(self, target: Target) -> None:
        """Chooses the chip to tile for. By default, it is the current target."""
        if not isinstance(target, Target):
            raise TypeError(f"the platform is {target!r}; pass what asc.get_target() returns")
        self._target = target

    def do_tiling(self, tiling_data: _Data | None = None) -> _Data:
        """Returns the tiling, and also fills `tiling_data` if it is given."""
        if not self._m:
            raise ValueError("call set_problem_size before do_tiling")
        params = self._formulate_load_balance_block()
        tiles, cores = self._tiles(params.base_m, params.base_n), self._target.cube_cores
        if self._groups > 1:  # Its scheduler splits tails itself, down to single fractals.
            tiles = self._tiles(FRACTAL, FRACTAL) + (self._groups - 1) * ceildiv(self._n, FRACTAL)
        elif tiles <= _MAX_ROUNDS_TO_BALANCE * cores:
            schedules = Schedules(self._costs, (self._m, self._n), params[:2])
            params = self._optimize_edge_basic_block(params, schedules)
            params = self._calc_tail_basic_block(params, schedules)
        block = self._cal_l1_tiling(params.base_m, params.base_n)
        data = self._fill(params, block).replace(
            m=self._m,
            n=self._n,
            k=self._k,
            used_core_num=min(cores, tiles * params.m_tail_tile * params.n_tail_tile),
            **{name: value for name, value in params._asdict().items() if "tile" not in name},
        )
        if tiling_data is None:
            return data
        for name, value in vars(data).items():
            setattr(tiling_data, name, value)
        return tiling_data

    def rough_cycles(self) -> float:
        """The time of the busiest core by the engine's own estimate, if each group has M rows."""
        base = self._formulate_load_balance_block()[:2]
        rounds = ceildiv(self._tiles(*base) * self._groups, self._target.cube_cores)
        return float(rounds * self._costs.tile(*base) * self._k)

    def _formulate_load_balance_block(self) -> _Params:
        """The largest block up to 256 x 256 that fits; a smaller one if cores would stay idle."""
        heights, widths = (
            range(grain, min(round_up(size, grain), _LARGEST_BASE) + 1, grain)
            for size, grain in ((self._m, FRACTAL), (self._n, self._n_grain))
        )
        # Each group has tiles of its own, so groups help to occupy the cores.
        costs, cores = self._costs, ceildiv(self._target.cube_cores, self._groups)
        base_m, base_n = heights[-1], widths[-1]
        while not self._fits(BlockTiling(base_m, base_n, self._least_depth)):
            if (base_m, base_n) == (heights[0], widths[0]):
                raise ValueError(f"no block of {self._dtype} fits {self._target.name}'s buffers")
            if base_m >= base_n or base_n == widths[0]:
                base_m = share(base_m, 2)
            else:
                base_n = share(base_n, 2, self._n_grain)
        if self._tiles(base_m, base_n) >= cores:
            return _Params(base_m, base_n)
        in_one_round = [
            base
            for base in itertools.product(heights, widths)
            if self._tiles(*base) <= cores and self._fits(BlockTiling(*base, self._least_depth))
        ]
        return _Params(*min(in_one_round, key=lambda b: (costs.tile(*b), costs.copying(*b))))

    def _optimize_edge_basic_block(self, params: _Params, schedules: Schedules) -> _Params:
        """Evens out a thin last row or column of tiles with those before it, if that pays."""
        for name, size, base in (("m", self._m, params.base_m), ("n", self._n, params.base_n)):
            candidates, blocks = [params], ceildiv(size, base)
            for merged in range(2, min(blocks, 2 * WINDOW_LEN) + 1):
                total = size - (blocks - merged) * base
                main = share(total, merged, self._n_grain if name == "n" else FRACTAL)
                if main < base and main * (merged - 1) < total:
                    changes = {f"{name}_base_tail_split_cnt": merged, f"{name}_tail_main": main}
                    candidates.append(params._replace(**changes))
            params = min(candidates, key=lambda c: min(map(schedules.time, schedules.splits(c))))
        return params

    def _calc_tail_basic_block(self, params: _Params, schedules: Schedules) -> _Params:
        """Splits the tiles of an incomplete last round among the cores that it leaves idle."""
        return min(schedules.splits(params), key=schedules.time)

    def _cal_l1_tiling(self, base_m: int, base_n: int) -> BlockTiling:
        """The deepest step that fits L0, in packets that take whole lines of GM if L1 allows.

        Packets stop growing once the cube hides their copies, as it must wait for the first.
        """
        enough = min(self._k, LINE_BYTES * 8 // self._dtype.bits)
        block = BlockTiling(base_m, base_n, self._least_depth)
        while self._packet(block) < enough:
            steps = 2 * block.a_steps
            deeper = block._replace(base_k=2 * block.base_k)
            longer = block._replace(a_steps=steps, b_steps=steps)
            hidden = self._costs.hides_copies(base_m, base_n, self._packet(block))
            if self._fits(deeper):
                block = deeper
            elif self._fits(longer) and not hidden:
                block = longer
            else:
                break
        doubled = block._replace(l0c_buffers=2)
        return doubled if self._fits(doubled) else block

    def _packet(self, block: BlockTiling) -> int:
        """Elements of K in one copy from GM."""
        return int(block.base_k * block.a_steps * self._carrier.bits // self._dtype.bits)

    @property
    def _costs(self) -> TileCosts:
        return TileCosts(self._target, self._dtype, *self._transposes)

    def _tiles(self, base_m: int, base_n: int) -> int:
        return int(ceildiv(self._m, base_m) * ceildiv(self._n, base_n))

    def _fits(self, block: BlockTiling, more_of_l1: int = 0) -> bool:
        needs = block.footprint(self._carrier, self._bias, False)
        if more_of_l1:
            needs[Space.L1] = block.l1_ends(self._carrier)[2] + more_of_l1
        usable = self._target.usable
        return all(size <= usable(space, KernelKind.CUBE) for space, size in needs.items())

    @property
    def _carrier(self) -> DType:
        """The type in whose elements the pipeline counts K."""
        return self._dtype

    @property
    def _least_depth(self) -> int:
        return FRACTAL

    @property
    def _n_grain(self) -> int:
        return FRACTAL

    def _fill(self, params: _Params, block: BlockTiling) -> _Data:
        """The members that only this engine's struct has."""
        raise NotImplementedError


class MatmulTilingSwat(_TilingSwat[MatmulTilingData]):
    """Tiles a product of half, bfloat16 or int8, plain or grouped."""

    _dtypes = (*PLAIN_DTYPES, dtypes.int8)

    def __init__(
        self,
        dtype: DType = dtypes.half,
        *,
        trans_a: bool = False,
        trans_b: bool = False,
        bias: bool = False,
    ) -> None:
        super().__init__(dtype, trans_a, trans_b, bias)

    @property
    def _least_depth(self) -> int:
        return square(self._dtype)

    @property
    def _n_grain(self) -> int:
        """Tiles start on whole fractals of B, so that B may be in the Nz format."""
        return square(self._dtype)

    def _fill(self, params: _Params, block: BlockTiling) -> MatmulTilingData:
        return MatmulTilingData(
            m_l1=block.base_m,
            n_l1=block.base_n,
            k_l1=self._packet(block),
            base_k=block.base_k,
            m_tail_cnt=params.m_tail_tile,
            n_tail_cnt=params.n_tail_tile,
            l1_buffer_num=block.a_buffers,
            l0c_db=block.l0c_buffers,
        )


class QuantMatmulTilingSwat(_TilingSwat[QuantMatmulTilingData]):
    """Tiles a product of fp8 or fp4 with MX scales, plain or grouped."""

    _dtypes = MX_DTYPES

    def __init__(
        self,
        dtype: DType = dtypes.fp8_e4m3fn,
        *,
        trans_a: bool = False,
        trans_b: bool = False,
        bias: bool = False,
    ) -> None:
        super().__init__(dtype, trans_a, trans_b, bias)

    def set_problem_size(self, m: int, n: int, k: int, groups: int = 1) -> None:
        """Sets M, N and K. K must be a multiple of 64. With groups, `m` is the total."""
        check_mx_depth(k)
        super().set_problem_size(m, n, k, groups)

    def do_tiling(self, tiling_data: QuantMatmulTilingData | None = None) -> QuantMatmulTilingData:
        """Returns the tiling, and also fills `tiling_data` if it is given. It needs dav-3510."""
        if self._target.arch != 3510:
            raise ValueError(
                f'{self._target.name} has no MX scales; use asc.options(target="dav-3510")'
            )
        return super().do_tiling(tiling_data)

    @property
    def _carrier(self) -> DType:
        return AS_BYTES

    @property
    def _least_depth(self) -> int:
        return self._dtype.bytes(MX_K)

    def _fits(self, block: BlockTiling, more_of_l1: int = 0) -> bool:
        return super()._fits(block, more_of_l1 or sum(scale_bytes(block, self._packet(block))))

    def _fill(self, params: _Params, block: BlockTiling) -> QuantMatmulTilingData:
        packet = self._packet(block)
        depths = (min(each * packet, round_up(self._k, packet)) for each in _SCALE_PACKETS)
        return QuantMatmulTilingData(
            base_k=packet // block.a_steps,
            scale_k_l1=next(k for k in depths if self._fits(block, sum(scale_bytes(block, k)))),
            m_tail_tile=params.m_tail_tile,
            n_tail_tile=params.n_tail_tile,
            step_k=block.a_steps,
            n_buffer_num=block.a_buffers,
            db_l0c=block.l0c_buffers,
        )
