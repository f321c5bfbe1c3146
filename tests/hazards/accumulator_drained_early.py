"""A product goes from L0C to L1 and on to a second multiply, with neither pair of flags."""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, TPosition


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
    asc.load_data(a, l1, asc.LoadData2DParams())
    asc.load_data(b, l1, asc.LoadData2DParams())
    asc.set_flag(HardEvent.MTE1_M, 0)
    asc.wait_flag(HardEvent.MTE1_M, 0)
    asc.mmad(c, a, b, asc.MmadParams(16, 16, 16))  # note: writes c
    to_l1 = asc.FixpipeParamsV220(16, 16, 16, 16, asc.QuantModes.F322F16)
    asc.fixpipe(l1[256:], c, to_l1, asc.CFG_NZ)  # error: race, L0C, set M_FIX
    asc.load_data(a[256:], l1[256:], asc.LoadData2DParams())  # error: race, L1, set FIX_MTE1
    asc.set_flag(HardEvent.MTE1_M, 0)
    asc.wait_flag(HardEvent.MTE1_M, 0)
    asc.mmad(c[256:], a[256:], b, asc.MmadParams(16, 16, 16))
    asc.set_flag(HardEvent.M_FIX, 0)
    asc.wait_flag(HardEvent.M_FIX, 0)
    asc.fixpipe(y_gm, c[256:], asc.FixpipeParamsV220(16, 16, 16, 16))


def launch():
    x, y = np.ones(256, np.float16), np.zeros(256, np.float32)
    return kernel[1](x, y)
