"""The 8192-cubed matmul of fp4 with a scale for every 32 elements of K, on dav-3510."""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, TPosition
from silicon_cases.streaming import in_gm

SIZE, BASE, KIB = 8192, 256, 1024
DATA_STEPS, SCALE_STEPS = 2, 8  # K steps in one copy from GM
STEP_BYTES, STEP_SCALES = BASE // 2, BASE // 32  # in one row


@asc.jit
def buffers(dtype, position, kibs):
    return [asc.LocalTensor(dtype, position, at * KIB) for at in kibs]


class Operand:
    @asc.jit
    def __init__(self, data, scales, k, l1, l0, start):
        self.data_gm, self.scales_gm = in_gm(data), in_gm(scales.reinterpret_cast(asc.half))
        self.data = buffers(asc.uint8, l1, (start, start + 64))
        self.scales = buffers(asc.half, l1, (start + 128, start + 144))
        self.l0 = buffers(asc.fp4_e1m2, l0, (0, 32))
        self.k = k

    @asc.jit
    def fetch_data(self, row, packet):
        width, pitch = DATA_STEPS * STEP_BYTES, self.k // 2
        shape = asc.Nd2NzParams(
            n_value=BASE, d_value=width, src_d_value=pitch, dst_nz_c0_stride=BASE
        )
        asc.data_copy(self.data[packet % 2], self.data_gm[row * pitch + packet * width :], shape)

    @asc.jit
    def fetch_scales(self, row, packet):
        """Scales move in pairs, as 16-bit elements."""
        width, pitch = SCALE_STEPS * STEP_SCALES // 2, self.k // 64
        shape = asc.Dn2NzParams(
            n_value=width, d_value=BASE, src_d_value=pitch, dst_nz_c0_stride=width
        )
        source = self.scales_gm[row * pitch + packet * width :]
        asc.data_copy(self.scales[packet % 2], source, shape)

    @asc.jit
    def load(self, step):
        down, across, pairs = BASE // 16, STEP_BYTES // 32, STEP_SCALES // 2
        window = asc.LoadData2DParamsV2(0, step % DATA_STEPS * across, down, across, down, down)
        scale_window = asc.LoadData2DMxParams(
            0, step % SCALE_STEPS * pairs, down, pairs, SCALE_STEPS * pairs, pairs
        )
        data = self.data[step // DATA_STEPS % 2].reinterpret_cast(asc.fp4_e1m2)
        scales = self.scales[step // SCALE_STEPS % 2].reinterpret_cast(asc.fp8_e8m0)
        asc.load_data(self.l0[step % 2], data, scales, window, scale_window)


@asc.jit
def fetch(a, b, row, column, packet, scales):
    flag = packet % 2 + (2 if scales else 0)
    asc.wait_flag(HardEvent.MTE1_MTE2, flag)
    if scales:
        a.fetch_scales(row, packet)
        b.fetch_scales(column, packet)
    else:
        a.fetch_data(row, packet)
        b.fetch_data(column, packet)
    asc.set_flag(HardEvent.MTE2_MTE1, flag)


@asc.jit
def accumulate(sums, a, b, row, column, steps):
    streams = ((DATA_STEPS, False), (SCALE_STEPS, True))
    for _, scales in streams:
        fetch(a, b, row, column, 0, scales)
    for step in range(steps):
        asc.wait_flag(HardEvent.M_MTE1, step % 2)
        for length, scales in streams:
            if step % length == 0:
                asc.wait_flag(HardEvent.MTE2_MTE1, step // length % 2 + 2 * scales)
        a.load(step)
        b.load(step)
        for length, scales in streams:
            if (step + 1) % length == 0:
                asc.set_flag(HardEvent.MTE1_MTE2, step // length % 2 + 2 * scales)
        asc.set_flag(HardEvent.MTE1_M, step % 2)
        asc.wait_flag(HardEvent.MTE1_M, step % 2)
        shape = asc.MmadParams(BASE, BASE, BASE, cmatrix_init_val=step == 0)
        asc.mmad_mx(sums, a.l0[step % 2], b.l0[step % 2], shape)
        asc.set_flag(HardEvent.M_MTE1, step % 2)
        for length, scales in streams:
            packet = (step + 1) // length + 1
            if (step == 0 or (step + 1) % length == 0) and packet * length < steps:
                fetch(a, b, row, column, packet, scales)


@asc.jit
def each_reverse_flag(action):
    for flag in asc.static_range(4):
        action(HardEvent.MTE1_MTE2, flag)
    for flag in asc.static_range(2):
        action(HardEvent.M_MTE1, flag)


@asc.jit
def matmul_mx(a_data, a_scales, b_data, b_scales, c, k: asc.ConstExpr[int]):
    asc.init_soc_state()
    a = Operand(a_data, a_scales, k, TPosition.A1, TPosition.A2, 0)
    b = Operand(b_data, b_scales, k, TPosition.B1, TPosition.B2, 256)
    sums = asc.LocalTensor(asc.float32, TPosition.CO1, 0, BASE * BASE)
    c_gm = in_gm(c.reinterpret_cast(asc.bfloat16))
    tile = asc.FixpipeParamsV220(BASE, BASE, BASE, SIZE, quant_pre=asc.QuantModes.F322BF16)
    top, left = asc.get_block_idx() % 4 * 2048, asc.get_block_idx() // 4 * 1024
    each_reverse_flag(asc.set_flag)
    for column in range(left, left + 1024, BASE):
        for row in range(top, top + 2048, BASE):
            accumulate(sums, a, b, row, column, k // BASE)
            asc.set_flag(HardEvent.M_FIX, 0)
            asc.wait_flag(HardEvent.M_FIX, 0)
            asc.fixpipe(c_gm[row * SIZE + column :], sums, tile)
            asc.set_flag(HardEvent.FIX_M, 0)
            asc.wait_flag(HardEvent.FIX_M, 0)
    each_reverse_flag(asc.wait_flag)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def run(case, cores, shrink):
    k = SIZE // shrink
    a, b = ([np.zeros((SIZE, k // part), np.uint8) for part in (2, 32)] for _ in range(2))
    return matmul_mx[cores](*a, *b, np.zeros((SIZE, SIZE), np.uint16), k)
