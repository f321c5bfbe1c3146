"""Kernels with every kind of argument that a PyTorch operator passes."""

import dataclasses

import ascdsl as asc


@dataclasses.dataclass
class Tiling:
    count: int
    factor: float


@asc.jit(insert_sync=True)
def scale(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    tiling: Tiling,
    bias: asc.GlobalAddress = None,
    offset: float = 0.0,
    TILE: asc.ConstExpr[int] = 64,
):
    asc.init_soc_state()
    ub = asc.LocalMemAllocator()
    tile, other = (ub.alloc(asc.TPosition.VECIN, x.dtype, TILE) for _ in asc.static_range(2))
    for start in range(asc.get_block_idx() * TILE, tiling.count, asc.get_block_num() * TILE):
        asc.data_copy(tile, asc.GlobalTensor(x + start), TILE)
        asc.muls(tile, tile, tiling.factor, TILE)
        asc.adds(tile, tile, offset, TILE)
        if bias is not None:
            asc.data_copy(other, asc.GlobalTensor(bias + start), TILE)
            asc.add(tile, tile, other, TILE)
        asc.data_copy(asc.GlobalTensor(y + start), tile, TILE)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def in_float32():
    import torch

    x = torch.arange(256.0)
    return {"x": x, "y": torch.zeros(256), "tiling": [256.0, 2.0], "offset": 1.0, "blocks": 2}


def in_half_with_bias():
    import torch

    x, y, bias = torch.arange(384.0).half().reshape(3, 128)
    return {"x": x, "y": y, "tiling": [128.0, 0.5], "bias": bias, "TILE": 32, "blocks": 3}


def lacking():
    return {"blocks": 1}
