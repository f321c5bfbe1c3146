"""A tile of 16 KB is placed at 184 KB in a UB of 192 KB."""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, TPosition


@asc.jit
def kernel(x: asc.GlobalAddress, y: asc.GlobalAddress):
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    tile = asc.LocalTensor(asc.float32, TPosition.VECIN, 188416, 4096)  # error: bounds, 8192, sums
    sums = asc.LocalTensor(asc.float32, TPosition.VECOUT, 0, 64)
    asc.init_soc_state()
    asc.data_copy(tile, x_gm, 4096)
    asc.set_flag(HardEvent.MTE2_V, 0)
    asc.wait_flag(HardEvent.MTE2_V, 0)
    asc.whole_reduce_sum(sums, tile, 64, 64, 1, 1, 8)
    asc.set_flag(HardEvent.V_MTE3, 0)
    asc.wait_flag(HardEvent.V_MTE3, 0)
    asc.data_copy(y_gm, sums, 64)


def launch():
    x, y = np.ones(4096, np.float32), np.zeros(64, np.float32)
    return kernel[1](x, y)
