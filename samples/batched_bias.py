"""C[i] = A[i] @ B[i] + bias[i] for a batch of small matrices, with the Tensor API of dav-3510.

The matrices travel in groups. One copy takes a whole group's biases from L1 to the bias table, and
widens them from half to float32 on the way. No stride is written anywhere: the layouts supply them.

    python samples/batched_bias.py --batch 100 --shape 32 15 48
"""

import click
import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, te
from ascdsl.te import Location, NDExtLayoutPtn, NZLayoutPtn, ZNLayoutPtn


@asc.jit
def tensor_at(pointer, pattern, batch, rows, columns):
    return te.make_tensor(pointer, te.make_frame_layout(pattern, batch, rows, columns))


@asc.jit
def matrices(tensor, first, count):
    """`count` whole matrices of a batch."""
    frame = tensor.layout()
    return tensor.slice((first, (0, 0)), (count, (frame.rows, frame.columns)))


@asc.jit
def hand_over(event):
    asc.set_flag(event, 0)
    asc.wait_flag(event, 0)


@asc.jit
def batched_bias(
    a: asc.GlobalAddress[asc.half],
    b: asc.GlobalAddress[asc.half],
    bias: asc.GlobalAddress[asc.half],
    c: asc.GlobalAddress[asc.float32],
    batch: int,
    M: asc.ConstExpr[int] = 32,
    N: asc.ConstExpr[int] = 32,
    K: asc.ConstExpr[int] = 32,
    GROUP: asc.ConstExpr[int] = 4,
):
    asc.init_soc_state()
    gm_a = tensor_at(te.make_mem_ptr(a), NDExtLayoutPtn, batch, M, K)
    gm_b = tensor_at(te.make_mem_ptr(b), NDExtLayoutPtn, batch, K, N)
    gm_bias = tensor_at(te.make_mem_ptr(bias), NDExtLayoutPtn, batch, 1, N)
    gm_c = tensor_at(te.make_mem_ptr(c), NDExtLayoutPtn, batch, M, N)

    # Each bias takes whole blocks: 32 bytes of half in L1, and 64 of float32 in the table.
    wide = asc.ceildiv(N, 16) * 16
    l1_a = tensor_at(te.make_mem_ptr(Location.L1, asc.half, 0), NZLayoutPtn, GROUP, M, K)
    b_address = l1_a.capacity() * 2
    l1_b = tensor_at(te.make_mem_ptr(Location.L1, asc.half, b_address), NZLayoutPtn, GROUP, K, N)
    after_b = te.make_mem_ptr(Location.L1, asc.half, b_address + l1_b.capacity() * 2)
    l1_bias = tensor_at(after_b, NDExtLayoutPtn, GROUP, 1, wide)
    l0_a = tensor_at(te.make_mem_ptr(Location.L0A, asc.half), NZLayoutPtn, GROUP, M, K)
    l0_b = tensor_at(te.make_mem_ptr(Location.L0B, asc.half), ZNLayoutPtn, GROUP, K, N)
    table = tensor_at(te.make_mem_ptr(Location.BIAS, asc.float32), NDExtLayoutPtn, GROUP, 1, wide)
    sums = tensor_at(te.make_mem_ptr(Location.L0C, asc.float32), NZLayoutPtn, GROUP, M, N)

    fetch, store = te.make_copy(te.CopyGM2L1()), te.make_copy(te.CopyL0C2GM())
    load_a, load_b = te.make_copy(te.CopyL12L0A()), te.make_copy(te.CopyL12L0B())
    load_bias = te.make_copy(te.CopyL12BT(), te.CopyL12BTTraitDefault())
    multiply = te.make_mmad(te.MmadOperation()).with_(te.MmadParams(M, N, K))

    for first in range(asc.get_block_idx() * GROUP, batch, asc.get_block_num() * GROUP):
        count = min(GROUP, batch - first)
        for l1, gm in ((l1_a, gm_a), (l1_b, gm_b), (l1_bias, gm_bias)):
            te.copy(fetch, l1, matrices(gm, first, count))
        hand_over(HardEvent.MTE2_MTE1)

        for load, l0, l1 in (
            (load_a, l0_a, l1_a),
            (load_b, l0_b, l1_b),
            (load_bias, table, l1_bias),
        ):
            te.copy(load, matrices(l0, 0, count), matrices(l1, 0, count))
        hand_over(HardEvent.MTE1_MTE2)
        hand_over(HardEvent.MTE1_M)

        for i in range(count):
            at = (i, (0, 0))
            te.mmad(multiply, sums(at), l0_a(at), l0_b(at), table(at))
        hand_over(HardEvent.M_MTE1)
        hand_over(HardEvent.M_FIX)

        te.copy(store, matrices(gm_c, first, count), sums)
        hand_over(HardEvent.FIX_M)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def run(a, b, bias, group=4):
    """Returns a @ b + bias and the report, for a[batch, M, K], b[batch, K, N], bias[batch, N]."""
    (batch, m, k), n = a.shape, b.shape[2]
    c = np.empty((batch, m, n), np.float32)
    blocks = min(asc.get_target().cube_cores, asc.ceildiv(batch, group))
    return c, batched_bias[blocks](a, b, bias, c, batch, m, n, k, group)


@click.command()
@click.option("--batch", type=click.IntRange(1), default=510, help="Matrices (510).")
@click.option("--shape", type=click.IntRange(1), nargs=3, default=(32, 15, 48), metavar="M N K")
@click.option("--group", type=click.IntRange(1), default=4, help="Matrices in one copy (4).")
def main(batch, shape, group):
    """Multiplies a batch of matrices with a bias each, and checks them against numpy's."""
    (m, n, k), rng = shape, np.random.default_rng(0)
    shapes = ((batch, m, k), (batch, k, n), (batch, n))
    a, b, bias = (rng.uniform(-1, 1, each).astype(np.float16) for each in shapes)
    with asc.options(target="dav-3510") as options:
        c, report = run(a, b, bias, group)
    print(report)
    if not options.numerics:
        print("Numerics are off, so the result is not verified.")
    elif np.allclose(c, a.astype(np.float32) @ b + bias[:, None], atol=1e-4):
        print("The result matches numpy.")
    else:
        raise click.ClickException("the result differs from numpy's")


if __name__ == "__main__":
    main()
