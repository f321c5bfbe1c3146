"""c = leaky_relu(a @ b + bias) with the high-level Matmul, on one cube and two vector cores.

Each vector core takes half of the columns. It asks the cube core for one tile at a time, which
arrives in UB, applies the activation and stores the result. The Matmul does all the cube's work.

    python samples/mixed/matmul_leakyrelu.py --target dav-3510
"""

import click
import numpy as np

import ascdsl as asc
from ascdsl import CubeFormat, TPosition
from ascdsl.lib import host

M, N, K = 512, 128, 128
BASE_M, BASE_N, BASE_K = 128, 64, 128
VECTOR_CORES = 2
SLOPE = 0.001


@asc.jit
def matmul_leakyrelu(
    a: asc.GlobalAddress[asc.half],
    b: asc.GlobalAddress[asc.half],
    bias: asc.GlobalAddress[asc.float32],
    c: asc.GlobalAddress[asc.float32],
    workspace: asc.GlobalAddress[asc.uint8],
    tiling: asc.adv.TCubeTiling,
):
    pipe = asc.TPipe()
    matmul = asc.adv.Matmul(
        a=asc.adv.MatmulType(TPosition.GM, CubeFormat.ND, asc.half),
        b=asc.adv.MatmulType(TPosition.GM, CubeFormat.ND, asc.half),
        c=asc.adv.MatmulType(TPosition.VECIN, CubeFormat.ND, asc.float32),
        bias=asc.adv.MatmulType(TPosition.GM, CubeFormat.ND, asc.float32),
    )
    # The cube core stays inside this call, so only vector cores run what follows.
    asc.adv.register_matmul(pipe, workspace, matmul, tiling)

    a_gm, b_gm = asc.GlobalTensor(), asc.GlobalTensor()
    bias_gm, c_gm = asc.GlobalTensor(), asc.GlobalTensor()
    a_gm.set_global_buffer(a, tiling.m * tiling.k_a)
    b_gm.set_global_buffer(b, tiling.k_b * tiling.n)
    bias_gm.set_global_buffer(bias, tiling.n)
    c_gm.set_global_buffer(c, tiling.m * tiling.n)

    column = asc.get_block_idx() * tiling.single_core_n
    matmul.set_tensor_a(a_gm)
    matmul.set_tensor_b(b_gm[column:])
    matmul.set_bias(bias_gm[column:])

    count = tiling.base_m * tiling.base_n
    products, results = asc.TQue(TPosition.VECIN, 1), asc.TQue(TPosition.VECOUT, 1)
    pipe.init_buffer(products, 1, count * asc.float32.sizeof())
    pipe.init_buffer(results, 1, count * asc.float32.sizeof())
    per_block = asc.float32.c0
    rows = asc.DataCopyParams(
        block_count=tiling.base_m,
        block_len=tiling.base_n // per_block,
        dst_stride=(tiling.n - tiling.base_n) // per_block,
    )

    row = 0
    while matmul.iterate():
        product = products.alloc_tensor(asc.float32)
        matmul.get_tensor_c(product, en_sequential_write=True)
        products.enque(product)

        product = products.deque(asc.float32)
        result = results.alloc_tensor(asc.float32)
        asc.leaky_relu(result, product, SLOPE, count)
        results.enque(result)
        products.free_tensor(product)

        result = results.deque(asc.float32)
        asc.data_copy(c_gm[row * tiling.n + column :], result, rows)
        results.free_tensor(result)
        row += tiling.base_m
    matmul.end()


def make_tiling(platform):
    tiler = host.MultiCoreMatmulTiling(platform)
    tiler.set_dim(VECTOR_CORES)
    tiler.set_a_type(host.TPosition.GM, host.CubeFormat.ND, host.DataType.DT_FLOAT16, False)
    tiler.set_b_type(host.TPosition.GM, host.CubeFormat.ND, host.DataType.DT_FLOAT16, False)
    tiler.set_c_type(host.TPosition.VECIN, host.CubeFormat.ND, host.DataType.DT_FLOAT)
    tiler.set_bias_type(host.TPosition.GM, host.CubeFormat.ND, host.DataType.DT_FLOAT)
    tiler.set_org_shape(M, N, K)
    tiler.set_shape(M, N, K)
    tiler.enable_bias(True)
    tiler.set_fix_split(BASE_M, BASE_N, BASE_K)
    kept_for_activation = BASE_M * BASE_N * asc.float32.sizeof()
    ub_size = platform.get_core_mem_size(host.CoreMemType.UB)
    tiler.set_buffer_space(-1, -1, ub_size - kept_for_activation)
    tiling = asc.adv.TCubeTiling()
    if tiler.get_tiling(tiling) == -1:
        raise click.ClickException(tiler.reason)
    return tiling


def run(a, b, bias):
    """Returns the M x N result and the launch's report."""
    platform = host.get_ascendc_platform()
    c = np.empty((M, N), np.float32)
    workspace = np.zeros(platform.get_lib_api_work_space_size(), np.uint8)
    return c, matmul_leakyrelu[VECTOR_CORES // 2](a, b, bias, c, workspace, make_tiling(platform))


@click.command()
@click.option("--target", type=click.Choice(["dav-2201", "dav-3510"]), help="The chip.")
def main(target):
    """Runs the fused kernel, and checks the result against numpy's."""
    rng = np.random.default_rng(0)
    a, b = (rng.uniform(-1, 1, shape).astype(np.float16) for shape in ((M, K), (K, N)))
    bias = rng.uniform(-1, 1, N).astype(np.float32)
    with asc.options(target=target) as options:
        c, report = run(a, b, bias)
    print(report)
    sums = a.astype(np.float32) @ b.astype(np.float32) + bias
    if not options.numerics:
        print("Numerics are off, so the result is not verified.")
    elif np.allclose(c, np.where(sums > 0, sums, sums * SLOPE), rtol=1e-4, atol=1e-5):
        print("The result matches numpy.")
    else:
        raise click.ClickException("the result differs from numpy's")


if __name__ == "__main__":
    main()
