"""The offset counts the 32 elements that a block of int8 holds."""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, PipeID, TPosition


@asc.jit
def kernel(a: asc.GlobalAddress, b: asc.GlobalAddress, c: asc.GlobalAddress):
    asc.init_soc_state()
    a_gm, b_gm, c_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    a_gm.set_global_buffer(a)
    b_gm.set_global_buffer(b)
    c_gm.set_global_buffer(c)
    a1 = asc.LocalTensor(asc.int8, TPosition.A1, 0, 16 * 256)
    b1 = asc.LocalTensor(asc.int8, TPosition.B1, 4096, 16 * 256)
    a2 = asc.LocalTensor(asc.int8, TPosition.A2, 0, 16 * 128)
    b2 = asc.LocalTensor(asc.int8, TPosition.B2, 0, 16 * 128)
    total = asc.LocalTensor(asc.int32, TPosition.CO1, 0, 256)
    asc.data_copy(a1, a_gm, asc.Nd2NzParams(1, 16, 256, 0, 256, 16))
    asc.data_copy(b1, b_gm, asc.Nd2NzParams(1, 16, 256, 0, 256, 16))
    for step in range(2):
        asc.pipe_barrier(PipeID.PIPE_ALL)
        offset = step * 4 * 16 * 32
        asc.load_data(a2, a1[offset:], asc.LoadData2DParams(0, 4, 1))
        asc.load_data(b2, b1[offset:], asc.LoadData2DParams(0, 4, 1))
        asc.set_flag(HardEvent.MTE1_M, 0)
        asc.wait_flag(HardEvent.MTE1_M, 0)
        asc.mmad(total, a2, b2, asc.MmadParams(16, 16, 128, cmatrix_init_val=step == 0))
    asc.set_flag(HardEvent.M_FIX, 0)
    asc.wait_flag(HardEvent.M_FIX, 0)
    asc.fixpipe(c_gm, total, asc.FixpipeParamsV220(16, 16, 16, 16))


def launch():
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 16, 256), np.int8)
    c = np.zeros((16, 16), np.int32)
    report = kernel[1](a, b, c)
    assert np.array_equal(c, a.astype(np.int32) @ b.T)
    return report
