"""Of the two flags that say a slot of L0 is free, only the first is set before the loop."""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, PipeID, TPosition


@asc.jit
def kernel(x: asc.GlobalAddress, y: asc.GlobalAddress):
    asc.init_soc_state()
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    l1 = asc.LocalTensor(asc.half, TPosition.A1, 0, 512)
    a = asc.LocalTensor(asc.half, TPosition.A2, 0, 512)
    b = asc.LocalTensor(asc.half, TPosition.B2, 0, 512)
    c = asc.LocalTensor(asc.float32, TPosition.CO1, 0, 512)
    asc.data_copy(l1, x_gm, 256)
    asc.set_flag(HardEvent.MTE2_MTE1, 0)
    asc.wait_flag(HardEvent.MTE2_MTE1, 0)
    asc.set_flag(HardEvent.M_MTE1, 0)
    for step in range(4):
        slot = step % 2
        asc.wait_flag(HardEvent.M_MTE1, slot)  # error: deadlock, M_MTE1 id 1, first wait never ends
        asc.load_data(a[slot * 256 :], l1, asc.LoadData2DParams())
        asc.load_data(b[slot * 256 :], l1, asc.LoadData2DParams())
        asc.set_flag(HardEvent.MTE1_M, slot)  # note: blocked by a wait
        asc.wait_flag(HardEvent.MTE1_M, slot)  # note: waits for flag MTE1_M id 1
        params = asc.MmadParams(16, 16, 16, cmatrix_init_val=step == 0)
        asc.mmad(c, a[slot * 256 :], b[slot * 256 :], params)
        asc.pipe_barrier(PipeID.PIPE_M)
        asc.set_flag(HardEvent.M_MTE1, slot)  # note: blocked by a wait
    asc.wait_flag(HardEvent.M_MTE1, 0)
    asc.wait_flag(HardEvent.M_MTE1, 1)
    asc.set_flag(HardEvent.M_FIX, 0)
    asc.wait_flag(HardEvent.M_FIX, 0)
    asc.fixpipe(y_gm, c, asc.FixpipeParamsV220(16, 16, 16, 16))


def launch():
    x, y = np.ones(256, np.float16), np.zeros(256, np.float32)
    return kernel[1](x, y)
