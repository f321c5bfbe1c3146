"""The tile is made on the vector pipe, but the flags name the scalar unit."""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, TPosition


@asc.jit
def kernel(y: asc.GlobalAddress):
    asc.init_soc_state()
    y_gm = asc.GlobalTensor()
    y_gm.set_global_buffer(y)
    tile = asc.LocalTensor(asc.float32, TPosition.VECOUT, 0, 64)
    asc.duplicate(tile, 1.0, 64)  # note: pipe V
    asc.set_flag(HardEvent.S_MTE3, 0)
    asc.wait_flag(HardEvent.S_MTE3, 0)
    asc.data_copy(y_gm, tile, 64)  # error: race, follows S, not V, set V_MTE3


def launch():
    return kernel[1](np.zeros(64, np.float32))
