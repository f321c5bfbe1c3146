"""The second set has an id of its own. A raised id may serve another pair of pipes."""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, TPosition


@asc.jit
def kernel(x: asc.GlobalAddress, y: asc.GlobalAddress):
    asc.init_soc_state()
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    first = asc.LocalTensor(asc.float32, TPosition.VECOUT, 0, 64)
    second = asc.LocalTensor(asc.float32, TPosition.VECOUT, 256, 64)
    asc.data_copy(first, x_gm, 64)
    asc.data_copy(second, x_gm, 64)
    asc.set_flag(HardEvent.MTE2_MTE3, 0)
    asc.wait_flag(HardEvent.MTE2_MTE3, 0)
    asc.data_copy(y_gm, first, 64)
    asc.set_flag(HardEvent.MTE3_V, 0)
    asc.data_copy(y_gm[64:], second, 64)
    asc.set_flag(HardEvent.MTE3_V, 1)
    asc.set_flag(HardEvent.MTE3_MTE2, 0)
    asc.wait_flag(HardEvent.MTE3_MTE2, 0)
    asc.data_copy(second[32:], y_gm, 32)
    asc.wait_flag(HardEvent.MTE3_V, 0)
    asc.duplicate(first, 0.0, 64)
    asc.wait_flag(HardEvent.MTE3_V, 1)
    asc.duplicate(second, 0.0, 32)


def launch():
    x, y = np.ones(64, np.float32), np.zeros(128, np.float32)
    return kernel[1](x, y)
