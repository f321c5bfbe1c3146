"""One block returns before a barrier that all must enter."""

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
    if asc.get_block_idx() == 2:
        return
    asc.sync_all()  # error: deadlock, AIV 0, AIV 1 and AIV 3 arrived, AIV 2 finished
    asc.data_copy(tile, y_gm, 8)


def launch():
    return kernel[4](np.zeros(32, np.float32))
