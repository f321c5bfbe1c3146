"""z = x / y on int64[10240], in the registers of one vector core of dav-3510."""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, reg
from silicon_cases.streaming import in_gm, in_ub

COUNT, LANES = 10240, 32


@asc.jit
def divide(z, x, y):
    a, b, every = reg.RegTensor(asc.int64), reg.RegTensor(asc.int64), reg.create_mask(asc.int64)
    for i in range(COUNT // LANES):
        reg.load_align(a, x[i * LANES :])
        reg.load_align(b, y[i * LANES :])
        reg.div(a, a, b, every)
        reg.store_align(z[i * LANES :], a, every)


@asc.jit
def division(x, y, z):
    asc.init_soc_state()
    x_ub, y_ub, z_ub = in_ub(asc.int64, (0, 8 * COUNT, 16 * COUNT), COUNT)
    asc.data_copy(x_ub, in_gm(x), COUNT)
    asc.data_copy(y_ub, in_gm(y), COUNT)
    asc.set_flag(HardEvent.MTE2_V, 0)
    asc.wait_flag(HardEvent.MTE2_V, 0)
    reg.vf_call(divide, z_ub, x_ub, y_ub)
    asc.set_flag(HardEvent.V_MTE3, 0)
    asc.wait_flag(HardEvent.V_MTE3, 0)
    asc.data_copy(in_gm(z), z_ub, COUNT)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def run(case, cores, shrink):
    return division[cores](*(np.ones(COUNT, np.int64) for _ in range(3)))
