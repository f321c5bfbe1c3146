"""A V_S pair holds the scalar unit back until the reduction is done."""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, TPosition


@asc.jit(auto_sync=False)
def kernel(x: asc.GlobalAddress, y: asc.GlobalAddress):
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    asc.init_soc_state()
    tile = asc.LocalTensor(asc.float32, TPosition.VECIN, 0, 64)
    largest = asc.LocalTensor(asc.float32, TPosition.VECCALC, 256, 8)
    asc.data_copy(tile, x_gm, 64)
    asc.set_flag(HardEvent.MTE2_V, 0)
    asc.wait_flag(HardEvent.MTE2_V, 0)
    asc.whole_reduce_max(largest, tile, 64, 1, 1, 1, 8)
    asc.set_flag(HardEvent.V_S, 0)
    asc.wait_flag(HardEvent.V_S, 0)
    scale = largest.get_value(0)
    asc.muls(tile, tile, scale, 64)
    asc.set_flag(HardEvent.V_MTE3, 0)
    asc.wait_flag(HardEvent.V_MTE3, 0)
    asc.data_copy(y_gm, tile, 64)


def launch():
    x, y = np.ones(64, np.float32), np.zeros(64, np.float32)
    return kernel[1](x, y)
