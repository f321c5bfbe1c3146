"""A double-buffered matmul for any type that the cube takes, with the tiles that the chip needs."""

import numpy as np

import ascdsl as asc
from ascdsl import Hardware, TPosition

BASE_M, BASE_N = 128, 256
STEP_BYTES, PACKET_STEPS = 128, 4
"""One Mmad takes this much of each row. One copy from GM brings this many steps."""


@asc.jit
def slots(memory, position, dtype, count):
    return [memory.alloc(position, dtype, count) for _ in asc.static_range(2)]


@asc.jit(insert_sync=True)
def matmul(c, a, b, size: int):
    """c = a @ b.T for square matrices whose side is a multiple of 512."""
    asc.init_soc_state()
    dtype, l1 = a.dtype, asc.LocalMemAllocator(Hardware.L1)
    step = STEP_BYTES // dtype.sizeof()
    packet = PACKET_STEPS * step
    a_l1 = slots(l1, TPosition.A1, dtype, BASE_M * packet)
    b_l1 = slots(l1, TPosition.B1, dtype, BASE_N * packet)
    a_l0 = slots(asc.LocalMemAllocator(Hardware.L0A), TPosition.A2, dtype, BASE_M * step)
    b_l0 = slots(asc.LocalMemAllocator(Hardware.L0B), TPosition.B2, dtype, BASE_N * step)
    sums = asc.LocalTensor(c.dtype, TPosition.CO1, 0, BASE_M * BASE_N)
    down = size // BASE_M
    for tile in range(asc.get_block_idx(), down * (size // BASE_N), asc.get_block_num()):
        top, left = tile % down * BASE_M, tile // down * BASE_N
        for k in range(0, size, step):
            held, within, slot = k // packet % 2, k % packet, k // step % 2
            for gm, in_l1, in_l0, rows in (
                (a + top * size, a_l1, a_l0, BASE_M),
                (b + left * size, b_l1, b_l0, BASE_N),
            ):
                if within == 0:
                    layout = asc.Nd2NzParams(1, rows, packet, 0, size, rows)
                    asc.data_copy(in_l1[held], asc.GlobalTensor(gm + k), layout)
                source = in_l1[held][within * rows :]
                asc.load_matrix(in_l0[slot], source, rows, step, transpose=rows == BASE_N)
            shape = asc.MmadParams(BASE_M, BASE_N, step, cmatrix_init_val=k == 0)
            asc.mmad(sums, a_l0[slot], b_l0[slot], shape)
        window = asc.FixpipeParamsV220(BASE_N, BASE_M, BASE_M, size)
        asc.fixpipe(asc.GlobalTensor(c + top * size + left), sums, window)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def inputs(size, dtype):
    """Small whole numbers, so that every order of summation gives the same result."""
    side = asc.ceildiv(size, 512) * 512
    return tuple(
        np.random.default_rng(size).integers(-8, 8, (2, side, side), np.int8).astype(dtype)
    )


def run(a, b):
    c = np.empty(a.shape, np.int32 if a.dtype == np.int8 else np.float32)
    matmul[asc.get_target().cube_cores](c, a, b, len(a))
    return c


def reference(a, b):
    return a @ b.T
