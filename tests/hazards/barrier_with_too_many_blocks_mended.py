"""Every block has a core."""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, TPosition


@asc.jit
def kernel(y: asc.GlobalAddress):
    asc.init_soc_state()
    y_gm = asc.GlobalTensor()
    y_gm.set_global_buffer(y)
    tile = asc.LocalTensor(asc.float32, TPosition.VECOUT, 0, 8)
    asc.duplicate(tile, 1.0, 8)
    asc.set_flag(HardEvent.V_MTE3, 0)
    asc.wait_flag(HardEvent.V_MTE3, 0)
    asc.data_copy(y_gm[asc.get_block_idx() * 8 :], tile, 8)
    asc.sync_all()


def launch():
    return kernel[48](np.zeros(48 * 8, np.float32))
