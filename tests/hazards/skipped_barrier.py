"""The only barrier between two dependent vector instructions is in a branch that is skipped."""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, PipeID, TPosition


@asc.jit(auto_sync=False)
def kernel(y: asc.GlobalAddress, n: int):
    asc.init_soc_state()
    y_gm = asc.GlobalTensor()
    y_gm.set_global_buffer(y)
    tile = asc.LocalTensor(asc.float32, TPosition.VECCALC, 0, 64)
    other = asc.LocalTensor(asc.float32, TPosition.VECCALC, 256, 64)
    asc.duplicate(tile, 1.0, 64)  # note: writes tile
    if n > 0:
        asc.duplicate(other, 2.0, 64)
        asc.pipe_barrier(PipeID.PIPE_V)
    asc.add(tile, tile, tile, 64)  # error: race, pipe_barrier(PIPE_V)
    asc.set_flag(HardEvent.V_MTE3, 0)
    asc.wait_flag(HardEvent.V_MTE3, 0)
    asc.data_copy(y_gm, tile, 64)


def launch():
    return kernel[1](np.zeros(64, np.float32), 0)
