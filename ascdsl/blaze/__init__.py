"""Tile schedulers, tiling engines and matmuls of any shape."""

from ascdsl.blaze.picture import draw_tiles
from ascdsl.blaze.products import grouped_matmul, grouped_mx_matmul, matmul, mx_matmul
from ascdsl.blaze.schedulers import (
    NO_FULL_LOAD_MODE,
    BlockCoord,
    GroupMatmulBlockSchedulerSplitM,
    MatmulBlockScheduler,
    MatmulSwatScheduler,
    block_scheduler_selector,
    calc_balanced_base_m,
)
from ascdsl.blaze.tilers import MatmulTilingSwat, QuantMatmulTilingSwat
from ascdsl.blaze.tiling_data import MatmulTilingData, QuantMatmulTilingData
from ascdsl.blaze.walks import tiles_by_core

__all__ = [
    "NO_FULL_LOAD_MODE",
    "BlockCoord",
    "GroupMatmulBlockSchedulerSplitM",
    "MatmulBlockScheduler",
    "MatmulSwatScheduler",
    "MatmulTilingData",
    "MatmulTilingSwat",
    "QuantMatmulTilingData",
    "QuantMatmulTilingSwat",
    "block_scheduler_selector",
    "calc_balanced_base_m",
    "draw_tiles",
    "grouped_matmul",
    "grouped_mx_matmul",
    "matmul",
    "mx_matmul",
    "tiles_by_core",
]
