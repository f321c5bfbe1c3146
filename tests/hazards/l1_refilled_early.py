"""A K loop over two slots of L1 has its forward flags, but none says that a slot is free."""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, TPosition


@asc.jit
def kernel(x: asc.GlobalAddress, y: asc.GlobalAddress):
    asc.init_soc_state()
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    slots = [asc.LocalTensor(asc.half, TPosition.A1, 512 * n, 256) for n in asc.static_range(2)]
    a = asc.LocalTensor(asc.half, TPosition.A2, 0, 1024)
    for step in range(4):
        slot = step % 2
        asc.data_copy(slots[slot], x_gm[step * 256 :], 256)  # error: race, step = 2, MTE1_MTE2
        asc.set_flag(HardEvent.MTE2_MTE1, slot)
        asc.wait_flag(HardEvent.MTE2_MTE1, slot)
        asc.load_data(a[step * 256 :], slots[slot], asc.LoadData2DParams())  # note: step = 0


def launch():
    x, y = np.ones(1024, np.float16), np.zeros(1024, np.float16)
    return kernel[1](x, y)
