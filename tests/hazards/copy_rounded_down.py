"""The plain copy moves whole blocks of 32 bytes: none of four floats, and eight of twelve."""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, TPosition


@asc.jit
def kernel(y: asc.GlobalAddress):
    asc.init_soc_state()
    y_gm = asc.GlobalTensor()
    y_gm.set_global_buffer(y)
    tile = asc.LocalTensor(asc.float32, TPosition.VECOUT, 0, 16)
    asc.duplicate(tile, 1.0, 12)
    asc.set_flag(HardEvent.V_MTE3, 0)
    asc.wait_flag(HardEvent.V_MTE3, 0)
    asc.data_copy(y_gm, tile, 4)  # warning: truncated, 16, data_copy_pad
    asc.data_copy(y_gm[4:], tile, 12)  # warning: truncated, 48, 32


def launch():
    return kernel[1](np.zeros(16, np.float32))
