"""The window is loaded to the start of the tile."""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, TPosition


@asc.jit
def kernel(x: asc.GlobalAddress, y: asc.GlobalAddress):
    asc.init_soc_state()
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    tile = asc.LocalTensor(asc.half, TPosition.VECIN, 0, 64)
    asc.data_copy(tile, x_gm[8:], 16)
    asc.set_flag(HardEvent.MTE2_V, 0)
    asc.wait_flag(HardEvent.MTE2_V, 0)
    asc.add(tile[32:], tile, tile, 16)
    asc.set_flag(HardEvent.V_MTE3, 0)
    asc.wait_flag(HardEvent.V_MTE3, 0)
    asc.data_copy(y_gm, tile[32:], 16)


def launch():
    x, y = np.ones(64, np.float16), np.zeros(64, np.float16)
    return kernel[1](x, y)
