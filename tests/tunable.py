"""A small kernel to tune, which can be given one flaw."""

import numpy as np

import ascdsl as asc

X = np.arange(8192, dtype=np.float32)
SPACE = {"tile": [64, 256, 1024], "cores": [1, 4]}


@asc.jit
def then(event):
    asc.set_flag(event, 0)
    asc.wait_flag(event, 0)


@asc.jit
def double(x, y, length, TILE: asc.ConstExpr[int], FLAW: asc.ConstExpr[str | None] = None):
    source, sink = asc.GlobalTensor(), asc.GlobalTensor()
    source.set_global_buffer(x)
    sink.set_global_buffer(y)
    tile = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 10**6 if FLAW == "too big" else TILE)
    for start in range(asc.get_block_idx() * TILE, length, asc.get_block_num() * TILE):
        asc.data_copy(tile, source[start:], TILE)
        then(asc.HardEvent.MTE2_V)
        if FLAW != "skips work":
            asc.muls(tile, tile, 2, TILE)
        if FLAW != "race":
            then(asc.HardEvent.V_MTE3)
        asc.data_copy(sink[start:], tile, TILE // 2 - 1 if FLAW == "cut short" else TILE)
        then(asc.HardEvent.MTE3_MTE2)
    if FLAW == "deadlock":
        asc.wait_flag(asc.HardEvent.MTE2_V, 1)


def trial(tile, cores, flaw=None):
    if flaw == "raises":
        raise ValueError("no such tiling")
    return double[cores](X, np.zeros_like(X), X.size, tile, flaw)
