"""The check of a tiling that the user brings."""

from __future__ import annotations

from ascdsl.blaze.grid import demand
from ascdsl.blaze.mx import AS_BYTES, scale_bytes
from ascdsl.blaze.schedulers import Core, MatmulBlockScheduler
from ascdsl.blaze.tiling_data import MatmulTilingData, QuantMatmulTilingData, TilingData
from ascdsl.runtime import get_target
from ascdsl_isa.diagnostics import Fault
from ascdsl_isa.instructions.cube.mmad import MX_DTYPES, MX_K
from ascdsl_isa.machine.core import KernelKind, Space
from ascdsl_isa.machine.dtypes import DType

_MAX_PIECES = 1024


def check_tiling(
    tiling: TilingData, shape: tuple[int, int, int], dtype: DType, bias: bool, nz: bool
) -> None:
    """Raises TypeError or ValueError unless the kernels can run this product with it."""
    scaled, target = dtype in MX_DTYPES, get_target()
    wanted = QuantMatmulTilingData if scaled else MatmulTilingData
    if not isinstance(tiling, wanted):
        raise TypeError(f"tiling is a {type(tiling).__name__}, but must be a {wanted.__name__}")
    tiled = tiling.m, tiling.n, tiling.k
    demand(tiled == shape, f"the tiling is for M, N, K = {tiled}, but the arrays have {shape}")
    _within(tiling, "used_core_num", target.cube_cores)
    room = {space: target.usable(space, KernelKind.CUBE) for space in target.sizes}
    if isinstance(tiling, MatmulTilingData):
        _check_plain(tiling)
        for name in ("base_n", "n_tail_main") if nz else ():
            if getattr(tiling, name):
                _multiple(tiling, name, dtype.c0, "the width of an Nz fractal")
    else:
        _check_scaled(tiling)
        room[Space.L1] -= sum(scale_bytes(tiling.block_tiling(dtype), tiling.scale_k_l1))
    try:
        tiling.block_tiling(dtype).check(AS_BYTES if scaled else dtype, room, bias or scaled)
    except Fault as fault:
        raise ValueError(fault.message) from None
    MatmulBlockScheduler(shape, tiling.scheduler_params(), core=Core(0, 1))


def _check_plain(tiling: MatmulTilingData) -> None:
    _within(tiling, "l1_buffer_num l0c_db", 2)
    _within(tiling, "m_tail_cnt n_tail_cnt", _MAX_PIECES)
    _multiple(tiling, "k_l1", tiling.base_k, "base_k")
    in_l1, base = (tiling.m_l1, tiling.n_l1), (tiling.base_m, tiling.base_n)
    demand(in_l1 == base, f"m_l1 and n_l1 are {in_l1}, but must equal base_m and base_n, {base}")


def _check_scaled(tiling: QuantMatmulTilingData) -> None:
    _within(tiling, "n_buffer_num db_l0c", 2)
    _within(tiling, "m_tail_tile n_tail_tile", _MAX_PIECES)
    _multiple(tiling, "base_k", MX_K, "what a pair of scales covers")
    _multiple(tiling, "scale_k_l1", tiling.base_k * tiling.step_k, "base_k times step_k")


def _within(tiling: TilingData, names: str, most: int) -> None:
    for name in names.split():
        value = getattr(tiling, name)
        demand(1 <= value <= most, f"{name} is {value}, but must be from 1 to {most}")


def _multiple(tiling: TilingData, name: str, unit: int, meaning: str) -> None:
    value = getattr(tiling, name)
    demand(
        value > 0 and unit > 0 and value % unit == 0,
        f"{name} is {value}, but must be a positive multiple of {meaning}, {unit}",
    )
