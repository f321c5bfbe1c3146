"""A masked add relies on the mask mode that the previous kernel left."""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, TPosition


@asc.jit
def kernel(x: asc.GlobalAddress, y: asc.GlobalAddress):
    asc.set_atomic_none()
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    tile = asc.LocalTensor(asc.float32, TPosition.VECIN, 0, 64)
    asc.data_copy(tile, x_gm, 64)
    asc.set_flag(HardEvent.MTE2_V, 0)
    asc.wait_flag(HardEvent.MTE2_V, 0)
    dense = asc.BinaryRepeatParams()
    asc.add(tile, tile, tile, 64, 1, dense)  # warning: uninitialized, init_soc_state
    asc.set_flag(HardEvent.V_MTE3, 0)
    asc.wait_flag(HardEvent.V_MTE3, 0)
    asc.data_copy(y_gm, tile, 64)


def launch():
    x, y = np.ones(64, np.float32), np.zeros(64, np.float32)
    return kernel[1](x, y)
