"""softmax(q @ k.T / sqrt(depth)) @ v for one head, without ever holding the matrix of scores.

Each vector core takes a tile of queries, and walks through the keys 64 at a time. Its cube core
does both products. The vector core keeps each row's running maximum and sum, and rescales what it
has accumulated whenever the maximum grows.

    python samples/mixed/flash_attention.py --queries 200 --keys 300 --depth 64 --target dav-3510
"""

import click
import numpy as np

import ascdsl as asc
from ascdsl import CubeFormat, TPosition
from ascdsl.lib import host

QUERIES = 32
"""Rows of one tile."""
KEYS = 64
"""Columns of one tile of scores: a row of floats is exactly one repeat."""
BLOCK = asc.float32.c0


def product_into_ub(transposed):
    return asc.adv.Matmul(
        a=asc.adv.MatmulType(TPosition.GM, CubeFormat.ND, asc.half),
        b=asc.adv.MatmulType(TPosition.GM, CubeFormat.ND, asc.half, is_trans=transposed),
        c=asc.adv.MatmulType(TPosition.VECIN, CubeFormat.ND_ALIGN, asc.float32),
    )


@asc.jit
def floats(pipe, count):
    buffer = asc.TBuf(TPosition.VECCALC)
    pipe.init_buffer(buffer, count * 4)
    return buffer.get(asc.float32)


class RunningSoftmax:
    """The state of one tile of queries. `rows` of them are real."""

    @asc.jit
    def __init__(self, pipe, depth):
        self.depth, self.rows = depth, 0
        self.maximum = floats(pipe, QUERIES)
        self.total = floats(pipe, QUERIES)
        self.decay = floats(pipe, QUERIES)
        self.fresh = floats(pipe, QUERIES)
        self.spread = floats(pipe, QUERIES * BLOCK)
        self.sums = floats(pipe, QUERIES * depth)

    @asc.jit
    def start(self, rows):
        self.rows = rows
        asc.duplicate(self.maximum, -np.inf, rows)
        asc.duplicate(self.total, 0, rows)
        asc.duplicate(self.sums, 0, rows * self.depth)

    @asc.jit
    def by_row(self, operation, tile, pitch, columns, per_row):
        """tile[i, j] = operation(tile[i, j], per_row[i]). Each repeat works on one row."""
        asc.brcb(self.spread, per_row, asc.ceildiv(self.rows, BLOCK), asc.BrcbRepeatParams())
        strides = asc.BinaryRepeatParams(1, 1, 0, pitch // BLOCK, pitch // BLOCK, 1)
        for at in range(0, columns, KEYS):
            operation(tile[at:], tile[at:], self.spread, columns - at, self.rows, strides)

    @asc.jit
    def weigh(self, weights, scores, keys):
        """Turns scores into weights that are relative to the new maximum, KEYS halves to a row."""
        rows, blocks = self.rows, asc.ceildiv(keys, BLOCK)  # Matmul pads each row to whole blocks
        in_place = asc.UnaryRepeatParams(1, 1, blocks, blocks)
        asc.muls(scores, scores, self.depth**-0.5, keys, rows, in_place)
        only_value = asc.ReduceOrder.ORDER_ONLY_VALUE
        asc.whole_reduce_max(self.fresh, scores, keys, rows, 1, 1, blocks, only_value)
        asc.max(self.fresh, self.fresh, self.maximum, rows)
        asc.sub(self.decay, self.maximum, self.fresh, rows)
        asc.exp(self.decay, self.decay, rows)
        asc.max(self.maximum, self.maximum, self.fresh, rows)

        self.by_row(asc.sub, scores, blocks * BLOCK, keys, self.maximum)
        asc.exp(scores, scores, keys, rows, in_place)
        asc.whole_reduce_sum(self.fresh, scores, keys, rows, 1, 1, blocks)
        asc.fused_mul_add(self.total, self.decay, self.fresh, rows)
        narrowing = asc.UnaryRepeatParams(1, 1, KEYS // asc.half.c0, blocks)
        asc.cast(weights, scores, asc.RoundMode.CAST_RINT, keys, rows, narrowing)

    @asc.jit
    def accumulate(self, weighted):
        self.by_row(asc.mul, self.sums, self.depth, self.depth, self.decay)
        asc.add(self.sums, self.sums, weighted, self.rows * self.depth)

    @asc.jit
    def finish(self, result):
        self.by_row(asc.div, self.sums, self.depth, self.depth, self.total)
        asc.cast(result, self.sums, asc.RoundMode.CAST_RINT, self.rows * self.depth)


@asc.jit
def multiply(matmul, queue, a, b, shape, transposed=False):
    """Has the cube core put a @ b in a buffer of the queue."""
    matmul.set_tensor_a(a)
    matmul.set_tensor_b(b, transposed)
    matmul.set_tail(*shape)
    product = queue.alloc_tensor(asc.float32)
    matmul.iterate_all(product)
    matmul.end()
    queue.enque(product)
    return queue.deque(asc.float32)


@asc.jit
def store(queue, dst, halves, rows, columns, pitch):
    """The columns beyond a tail were never computed, so they stay behind."""
    queue.enque(halves)
    halves = queue.deque(asc.half)
    gap = 2 * (pitch - columns)
    asc.data_copy_pad(dst, halves, asc.DataCopyExtParams(rows, 2 * columns, gap // 32, gap))
    queue.free_tensor(halves)


@asc.jit
def flash_attention(
    q: asc.GlobalAddress[asc.half],
    k: asc.GlobalAddress[asc.half],
    v: asc.GlobalAddress[asc.half],
    out: asc.GlobalAddress[asc.half],
    weights: asc.GlobalAddress[asc.half],
    workspace: asc.GlobalAddress[asc.uint8],
    queries: int,
    keys: int,
    scoring_tiling: asc.adv.TCubeTiling,
    mixing_tiling: asc.adv.TCubeTiling,
    DEPTH: asc.ConstExpr[int],
):
    pipe = asc.TPipe()
    scoring, mixing = product_into_ub(transposed=True), product_into_ub(transposed=False)
    # The cube core stays inside this call, so only vector cores run what follows.
    asc.adv.register_matmul(pipe, workspace, scoring, scoring_tiling, mixing, mixing_tiling)

    core, cores = asc.get_block_idx(), 2 * asc.get_block_num()
    q_gm, k_gm, v_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    out_gm, weights_gm = asc.GlobalTensor(), asc.GlobalTensor()
    q_gm.set_global_buffer(q, queries * DEPTH)
    k_gm.set_global_buffer(k, keys * DEPTH)
    v_gm.set_global_buffer(v, keys * DEPTH)
    out_gm.set_global_buffer(out, queries * DEPTH)
    weights_gm.set_global_buffer(weights + core * QUERIES * KEYS, QUERIES * KEYS)

    products, stores = asc.TQue(TPosition.VECIN, 1), asc.TQue(TPosition.VECOUT, 1)
    pipe.init_buffer(products, 2, QUERIES * max(KEYS, DEPTH) * 4)
    pipe.init_buffer(stores, 2, QUERIES * max(KEYS, DEPTH) * 2)
    softmax = RunningSoftmax(pipe, DEPTH)

    for top in range(core * QUERIES, queries, cores * QUERIES):
        rows = min(QUERIES, queries - top)
        softmax.start(rows)
        for left in range(0, keys, KEYS):
            columns = min(KEYS, keys - left)
            tiles = q_gm[top * DEPTH :], k_gm[left * DEPTH :]
            scores = multiply(scoring, products, *tiles, (rows, columns, DEPTH), transposed=True)
            halves = stores.alloc_tensor(asc.half)
            softmax.weigh(halves, scores, columns)
            store(stores, weights_gm, halves, rows, columns, KEYS)  # the cube core reads GM
            products.free_tensor(scores)

            tiles = weights_gm, v_gm[left * DEPTH :]
            weighted = multiply(mixing, products, *tiles, (rows, DEPTH, columns))
            softmax.accumulate(weighted)
            products.free_tensor(weighted)
        halves = stores.alloc_tensor(asc.half)
        softmax.finish(halves)
        store(stores, out_gm[top * DEPTH :], halves, rows, DEPTH, DEPTH)


def make_tiling(n, k, transposed):
    tiler = host.MatmulApiTiling(host.get_ascendc_platform())
    tiler.set_a_type(host.TPosition.GM, host.CubeFormat.ND, host.DataType.DT_FLOAT16, False)
    tiler.set_b_type(host.TPosition.GM, host.CubeFormat.ND, host.DataType.DT_FLOAT16, transposed)
    tiler.set_c_type(host.TPosition.VECIN, host.CubeFormat.ND_ALIGN, host.DataType.DT_FLOAT)
    tiler.set_org_shape(QUERIES, n, k)
    tiler.set_shape(QUERIES, n, k)
    tiling = asc.adv.TCubeTiling()
    if tiler.get_tiling(tiling) == -1:
        raise click.ClickException(tiler.reason)
    return tiling


def run(q, k, v):
    """Returns the attention of each query, and the launch's report."""
    (queries, depth), out = q.shape, np.empty_like(q)
    blocks = min(asc.get_target().cube_cores, asc.ceildiv(queries, 2 * QUERIES))
    weights = np.empty((2 * blocks, QUERIES, KEYS), np.float16)
    workspace = np.zeros(host.get_ascendc_platform().get_lib_api_work_space_size(), np.uint8)
    tilings = make_tiling(KEYS, depth, transposed=True), make_tiling(depth, KEYS, transposed=False)
    arguments = q, k, v, out, weights, workspace, queries, len(k), *tilings, depth
    return out, flash_attention[blocks](*arguments)


def reference(q, k, v):
    scores = q.astype(float) @ k.astype(float).T / np.sqrt(q.shape[1])
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True) @ v.astype(float)


@click.command()
@click.option("--queries", type=click.IntRange(1), default=200, help="Rows of q (200).")
@click.option("--keys", type=click.IntRange(1), default=300, help="Rows of k and v (300).")
@click.option("--depth", type=click.Choice(["16", "32", "64", "96", "128"]), default="64")
@click.option("--target", type=click.Choice(["dav-2201", "dav-3510"]), help="The chip.")
def main(queries, keys, depth, target):
    """Runs one head of attention on halves, and checks the result against numpy's."""
    rng = np.random.default_rng(0)
    q, k, v = (
        rng.standard_normal((n, int(depth))).astype(np.float16) for n in (queries, keys, keys)
    )
    with asc.options(target=target) as options:
        out, report = run(q, k, v)
    print(report)
    if not options.numerics:
        print("Numerics are off, so the result is not verified.")
    elif np.allclose(out, reference(q, k, v), rtol=2e-3, atol=1e-3):
        print("The result matches numpy.")
    else:
        raise click.ClickException("the result differs from numpy's")


if __name__ == "__main__":
    main()
