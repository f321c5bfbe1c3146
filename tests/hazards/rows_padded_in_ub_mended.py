"""The tile has 16 elements for each row."""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, TPosition


@asc.jit
def kernel(x: asc.GlobalAddress, y: asc.GlobalAddress):
    asc.init_soc_state()
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    tile = asc.LocalTensor(asc.half, TPosition.VECIN, 0, 32)
    rows = asc.DataCopyExtParams(block_count=2, block_len=18)
    asc.data_copy_pad(tile, x_gm, rows)
    asc.set_flag(HardEvent.MTE2_V, 0)
    asc.wait_flag(HardEvent.MTE2_V, 0)
    asc.adds(tile, tile, 1.0, 32)
    asc.set_flag(HardEvent.V_MTE3, 0)
    asc.wait_flag(HardEvent.V_MTE3, 0)
    asc.data_copy_pad(y_gm, tile, rows)


def launch():
    x, y = np.ones(18, np.float16), np.zeros(18, np.float16)
    return kernel[1](x, y)
