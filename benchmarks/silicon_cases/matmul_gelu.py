"""C = gelu(A @ B), 8192 cubed. Each cube core hands its tiles to its two vector cores."""

import numpy as np

import ascdsl as asc
import matmul
from ascdsl import HardEvent, PipeID
from silicon_cases import gelu
from silicon_cases.matmuls import SIZE, operands
from silicon_cases.streaming import in_gm, in_ub

READY = 8


class Producer(matmul.Matmul):
    @asc.jit
    def __init__(self, a, b, c, tiling, ub):
        matmul.Matmul.__init__(self, a, b, c, tiling, matmul.Pipeline())
        self.ub = ub

    @asc.jit
    def store(self):
        m, n = self.tiling.base_m, self.tiling.base_n
        if self.ub is None:
            tile = asc.FixpipeParamsV220(n, m, m, SIZE, unit_flag=3)
            asc.fixpipe(self.c_gm[self.a.first_row * SIZE + self.b.first_row :], self.sums, tile)
        else:
            tile = asc.FixpipeParamsArch3510(n, m, m, n, unit_flag=3, dual_dst_ctl=1)
            asc.fixpipe(self.ub, self.sums, tile, asc.FixpipeConfig(is_to_ub=True))
        asc.cross_core_set_flag(READY, 2, PipeID.PIPE_FIX)


@asc.jit
def finish_half_tile(c, x, y, rows, columns, through_gm):
    gap = 4 * (SIZE - columns)
    asc.cross_core_wait_flag(READY, 2)
    if through_gm:
        asc.data_copy_pad(x, c, asc.DataCopyExtParams(rows, 4 * columns, src_stride=gap))
        asc.set_flag(HardEvent.MTE2_V, 0)
        asc.wait_flag(HardEvent.MTE2_V, 0)
    function = gelu.gelu_on_ub if asc.get_target().arch == 2201 else gelu.InRegisters()
    function(y, x, rows * columns)
    asc.set_flag(HardEvent.V_MTE3, 0)
    asc.wait_flag(HardEvent.V_MTE3, 0)
    asc.data_copy_pad(c, y, asc.DataCopyExtParams(rows, 4 * columns, dst_stride=gap))


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def matmul_gelu(a, b, c, t: asc.ConstExpr[matmul.Tiling], through_gm: asc.ConstExpr[bool]):
    asc.init_soc_state()
    rows = t.base_m // 2
    x, y = in_ub(asc.float32, (0, 4 * rows * t.base_n), rows * t.base_n)
    if asc.ascend_is_aic():
        Producer(a, b, c, t, None if through_gm else x).process()
    else:
        block, c_gm = asc.get_block_idx() // 2, in_gm(c)
        top = block % t.grid_m * t.single_core_m + asc.get_sub_block_idx() * rows
        left = block // t.grid_m * t.single_core_n
        for column in range(left, min(left + t.single_core_n, SIZE), t.base_n):
            for row in range(top, top + t.single_core_m, t.base_m):
                finish_half_tile(c_gm[row * SIZE + column :], x, y, rows, t.base_n, through_gm)
    asc.pipe_barrier(PipeID.PIPE_ALL)


def run(case, cores, shrink):
    tiling = matmul.make_tiling(SIZE // shrink, SIZE, SIZE)
    c = np.zeros((tiling.m, SIZE), np.float32)
    return matmul_gelu[tiling.blocks](*operands(tiling.m), c, tiling, case == "case1")
