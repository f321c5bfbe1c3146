"""The producer drains only the two credits that its loop has not used."""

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
        for i in range(4):
            if i >= 2:
                asc.cross_core_wait_flag(1, 2, PipeID.PIPE_FIX)
            asc.fixpipe(y_gm[i % 2 * 256 :], c, asc.FixpipeParamsV220(16, 16, 16, 16))
            asc.cross_core_set_flag(0, 2, PipeID.PIPE_FIX)
        for _ in range(2):
            asc.cross_core_wait_flag(1, 2)
    else:
        tiles = asc.LocalTensor(asc.float32, TPosition.VECIN, 0, 4 * 256)
        for i in range(4):
            asc.cross_core_wait_flag(0, 2, PipeID.PIPE_MTE2)
            asc.data_copy(tiles[i * 256 :], y_gm[i % 2 * 256 :], 256)
            asc.cross_core_set_flag(1, 2, PipeID.PIPE_MTE2)


def launch():
    x, y = np.ones(256, np.float16), np.zeros(512, np.float32)
    return kernel[1](x, y)
