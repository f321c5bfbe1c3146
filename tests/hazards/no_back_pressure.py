"""The cube core says when a slot of the workspace is ready, but nobody says when it is free."""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, PipeID, TPosition


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def kernel(x: asc.GlobalAddress, y: asc.GlobalAddress):
    asc.init_soc_state()
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    if asc.ascend_is_aic():
        l1 = asc.LocalTensor(asc.half, TPosition.A1, 0, 512)
        a = asc.LocalTensor(asc.half, TPosition.A2, 0, 512)
        b = asc.LocalTensor(asc.half, TPosition.B2, 0, 512)
        c = asc.LocalTensor(asc.float32, TPosition.CO1, 0, 512)
        asc.data_copy(l1, x_gm, 256)
        asc.set_flag(HardEvent.MTE2_MTE1, 0)
        asc.wait_flag(HardEvent.MTE2_MTE1, 0)
        asc.load_data(a, l1, asc.LoadData2DParams())
        asc.load_data(b, l1, asc.LoadData2DParams())
        asc.set_flag(HardEvent.MTE1_M, 0)
        asc.wait_flag(HardEvent.MTE1_M, 0)
        asc.mmad(c, a, b, asc.MmadParams(16, 16, 16))
        asc.set_flag(HardEvent.M_FIX, 0)
        asc.wait_flag(HardEvent.M_FIX, 0)
        whole = asc.FixpipeParamsV220(16, 16, 16, 16)
        for i in range(40):
            asc.pipe_barrier(PipeID.PIPE_FIX)
            asc.fixpipe(y_gm[i % 2 * 256 :], c, whole)  # error: race, write after read
            asc.cross_core_set_flag(0, 2, PipeID.PIPE_FIX)  # error: flag, 15 signals
    else:
        tiles = asc.LocalTensor(asc.float32, TPosition.VECIN, 0, 40 * 256)
        for i in range(40):
            asc.cross_core_wait_flag(0, 2, PipeID.PIPE_MTE2)  # note: consumed here
            asc.data_copy(tiles[i * 256 :], y_gm[i % 2 * 256 :], 256)  # note: reads y_gm


def launch():
    x, y = np.ones(256, np.float16), np.zeros(512, np.float32)
    return kernel[1](x, y)
