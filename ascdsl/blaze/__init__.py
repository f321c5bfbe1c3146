"""Tile schedulers, tiling engines and matmuls of any shape."""

from ascdsl import exports
from ascdsl.blaze.picture import draw_tiles as draw_tiles
from ascdsl.blaze.products import (
    grouped_matmul as grouped_matmul,
    grouped_mx_matmul as grouped_mx_matmul,
    grouped_quant_matmul as grouped_quant_matmul,
    matmul as matmul,
    mx_matmul as mx_matmul,
    quant_matmul as quant_matmul,
)
from ascdsl.blaze.schedulers import (
    NO_FULL_LOAD_MODE as NO_FULL_LOAD_MODE,
    BlockCoord as BlockCoord,
    GroupMatmulBlockSchedulerSplitM as GroupMatmulBlockSchedulerSplitM,
    MatmulBlockScheduler as MatmulBlockScheduler,
    MatmulSwatScheduler as MatmulSwatScheduler,
    block_scheduler_selector as block_scheduler_selector,
    calc_balanced_base_m as calc_balanced_base_m,
)
from ascdsl.blaze.tilers import (
    MatmulTilingSwat as MatmulTilingSwat,
    QuantMatmulTilingSwat as QuantMatmulTilingSwat,
)
from ascdsl.blaze.tiling_data import (
    MatmulTilingData as MatmulTilingData,
    QuantMatmulTilingData as QuantMatmulTilingData,
)
from ascdsl.blaze.walks import tiles_by_core as tiles_by_core
from ascdsl.blaze.weights import Nz as Nz, to_nz as to_nz

exports.declare(globals())
