"""A K tail of 72 is multiplied as 80, and nobody has cleared the last eight rows of b."""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, TPosition


@asc.jit
def kernel(a: asc.GlobalAddress, b: asc.GlobalAddress, c: asc.GlobalAddress):
    asc.init_soc_state()
    a_gm, b_gm, c_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    a_gm.set_global_buffer(a)
    b_gm.set_global_buffer(b)
    c_gm.set_global_buffer(c)
    a1 = asc.LocalTensor(asc.half, TPosition.A1, 0, 16 * 80)
    b1 = asc.LocalTensor(asc.half, TPosition.B1, 4096, 80 * 16)
    a2 = asc.LocalTensor(asc.half, TPosition.A2, 0, 16 * 80)
    b2 = asc.LocalTensor(asc.half, TPosition.B2, 0, 80 * 16)
    total = asc.LocalTensor(asc.float32, TPosition.CO1, 0, 256)
    asc.data_copy(a1, a_gm, asc.Nd2NzParams(1, 16, 72, 0, 72, 16))
    asc.data_copy(b1, b_gm, asc.Nd2NzParams(1, 72, 16, 0, 16, 80))
    asc.set_flag(HardEvent.MTE2_MTE1, 0)
    asc.wait_flag(HardEvent.MTE2_MTE1, 0)
    asc.load_data(a2, a1, asc.LoadData2DParams(0, 5, 1))
    transposing = asc.LoadData2DParams(0, 5, 1, if_transpose=True)
    asc.load_data(b2, b1, transposing)  # note: 2304 to 2560 of b1
    asc.set_flag(HardEvent.MTE1_M, 0)
    asc.wait_flag(HardEvent.MTE1_M, 0)
    asc.mmad(total, a2, b2, asc.MmadParams(16, 16, 80))
    asc.set_flag(HardEvent.M_FIX, 0)
    asc.wait_flag(HardEvent.M_FIX, 0)
    asc.fixpipe(c_gm, total, asc.FixpipeParamsV220(16, 16, 16, 16))  # error: uninitialized


def launch():
    a, b = np.ones((16, 72), np.float16), np.ones((72, 16), np.float16)
    return kernel[1](a, b, np.zeros((16, 16), np.float32))
