"""c = leaky_relu(a @ b) with the basic API, on two cube cores and four vector cores.

Each cube core multiplies 256 rows in one Mmad and writes them to c as halves. It then signals its
two vector cores, each of which reads 128 of those rows back, activates them and stores them again.

    python samples/mixed/matmul_leakyrelu_basic.py --target dav-3510
"""

import click
import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, Hardware, PipeID, TPosition

M, N, K = 512, 128, 128
SINGLE_CORE_M = 256
SLOPE = 0.001
FRACTAL = 16
CUBE_WITH_VECTORS, PRODUCT_READY = 2, 0  # a cross-core mode, and a flag's id


@asc.jit
def then(event: asc.HardEvent):
    """Makes the second pipe wait for what the first has been given so far."""
    asc.set_flag(event, 0)
    asc.wait_flag(event, 0)


@asc.jit
def load_fractals(dst: asc.LocalTensor, src: asc.LocalTensor, rows, columns, transposed):
    """Moves an Nz matrix of halves from L1 to L0: A as it is, and B `transposed`."""
    down, across = rows // FRACTAL, columns // FRACTAL
    if asc.get_target().arch == 3510:  # L0A is Nz too
        pitch = across if transposed else down
        asc.load_data(dst, src, asc.LoadData2DParamsV2(0, 0, down, across, down, pitch, transposed))
        return
    one_row = asc.LoadData2DParams(repeat_times=across, src_stride=down, if_transpose=transposed)
    for i in range(down):
        asc.load_data(dst[i * FRACTAL * columns :], src[i * FRACTAL * FRACTAL :], one_row)


@asc.jit
def multiply(a: asc.GlobalTensor, b: asc.GlobalTensor, c: asc.GlobalTensor):
    m = SINGLE_CORE_M
    l1 = asc.LocalMemAllocator(Hardware.L1)
    a_l1, b_l1 = l1.alloc(TPosition.A1, asc.half, m * K), l1.alloc(TPosition.B1, asc.half, K * N)
    a_l0 = asc.LocalMemAllocator(Hardware.L0A).alloc(TPosition.A2, asc.half, m * K)
    b_l0 = asc.LocalMemAllocator(Hardware.L0B).alloc(TPosition.B2, asc.half, K * N)
    sums = asc.LocalMemAllocator(Hardware.L0C).alloc(TPosition.CO1, asc.float32, m * N)

    asc.data_copy(a_l1, a, asc.Nd2NzParams(1, m, K, 0, K, m, 1, 0))
    asc.data_copy(b_l1, b, asc.Nd2NzParams(1, K, N, 0, N, K, 1, 0))
    then(HardEvent.MTE2_MTE1)
    load_fractals(a_l0, a_l1, m, K, transposed=False)
    load_fractals(b_l0, b_l1, K, N, transposed=True)
    then(HardEvent.MTE1_M)
    asc.mmad(sums, a_l0, b_l0, asc.MmadParams(m, N, K))
    then(HardEvent.M_FIX)
    asc.fixpipe(c, sums, asc.FixpipeParamsV220(N, m, m, N, quant_pre=asc.QuantModes.F322F16))


@asc.jit
def activate(c: asc.GlobalTensor):
    m = SINGLE_CORE_M // 2
    tile = asc.LocalMemAllocator(Hardware.UB).alloc(TPosition.VECCALC, asc.half, m * N)
    rows = asc.DataCopyExtParams(block_count=m, block_len=N * asc.half.sizeof())
    asc.data_copy_pad(tile, c, rows, asc.DataCopyPadExtParams(asc.half, is_pad=True))
    then(HardEvent.MTE2_V)
    asc.leaky_relu(tile, tile, SLOPE, m * N)
    then(HardEvent.V_MTE3)
    asc.data_copy_pad(c, tile, rows)


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def matmul_leakyrelu(
    a: asc.GlobalAddress[asc.half], b: asc.GlobalAddress[asc.half], c: asc.GlobalAddress[asc.half]
):
    asc.init_soc_state()
    a_gm, b_gm, c_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    a_gm.set_global_buffer(a, M * K)
    b_gm.set_global_buffer(b, K * N)
    c_gm.set_global_buffer(c, M * N)
    if asc.ascend_is_aic():
        row = asc.get_block_idx() * SINGLE_CORE_M
        multiply(a_gm[row * K :], b_gm, c_gm[row * N :])
        asc.cross_core_set_flag(PRODUCT_READY, CUBE_WITH_VECTORS, PipeID.PIPE_FIX)
    else:
        # Vector cores are numbered through all blocks, so they have twice as many indices.
        row = asc.get_block_idx() * (SINGLE_CORE_M // 2)
        asc.cross_core_wait_flag(PRODUCT_READY, CUBE_WITH_VECTORS)
        activate(c_gm[row * N :])
    asc.pipe_barrier(PipeID.PIPE_ALL)


def run(a, b):
    """Returns the M x N result and the launch's report."""
    c = np.empty((M, N), np.float16)
    return c, matmul_leakyrelu[M // SINGLE_CORE_M](a, b, c)


def inputs(m, n, k):
    rng = np.random.default_rng(0)
    return [rng.uniform(-1, 1, shape).astype(np.float16) for shape in ((m, k), (k, n))]


def verify(c, a, b):
    sums = a.astype(np.float32) @ b.astype(np.float32)
    if not np.allclose(c, np.where(sums >= 0, sums, sums * SLOPE), rtol=2e-3, atol=1e-4):
        raise click.ClickException("the result differs from numpy's")


@click.command()
@click.option("--target", type=click.Choice(["dav-2201", "dav-3510"]), help="The chip.")
def main(target):
    """Runs the fused kernel, and checks the result against numpy's."""
    a, b = inputs(M, N, K)
    with asc.options(target=target) as options:
        c, report = run(a, b)
    print(report)
    if options.numerics:
        verify(c, a, b)
        print("The result matches numpy.")
    else:
        print("Numerics are off, so the result is not verified.")


if __name__ == "__main__":
    main()
