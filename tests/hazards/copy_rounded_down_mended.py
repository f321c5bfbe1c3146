"""The padded copy moves any number of bytes."""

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
    asc.data_copy_pad(y_gm, tile, asc.DataCopyExtParams(1, 16))
    asc.data_copy_pad(y_gm[4:], tile, asc.DataCopyExtParams(1, 48))


def launch():
    return kernel[1](np.zeros(16, np.float32))
