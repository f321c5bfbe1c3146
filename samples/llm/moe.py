"""A mixture-of-experts layer, from the router to the combined result, on one stream.

The AICPU routes each token to its experts. How many rows that makes depends on the scores, so the
shapes of everything after it are known only once it has run.
"""

import click
import numpy as np

import ascdsl as asc
from aicpu_operators import route

CORES = 8
TILE = 2048


def in_ub(allocator, dtype, count):
    return allocator.alloc(asc.TPosition.VECCALC, dtype, count)


@asc.jit(insert_sync=True)
def gather(x, tokens, rows, count: int, WIDTH: asc.ConstExpr[int]):
    """rows[i] = x[tokens[i]]"""
    asc.init_soc_state()
    source, token_of, result = asc.GlobalTensor(x), asc.GlobalTensor(tokens), asc.GlobalTensor(rows)
    allocator = asc.LocalMemAllocator()
    slots = [in_ub(allocator, x.dtype, WIDTH) for _ in range(2)]
    for turn, row in enumerate(range(asc.get_block_idx(), count, asc.get_block_num())):
        asc.data_copy(slots[turn % 2], source[token_of.get_value(row) * WIDTH :], WIDTH)
        asc.data_copy(result[row * WIDTH :], slots[turn % 2], WIDTH)


@asc.jit
def load_as_float(values, narrow, source, count):
    asc.data_copy(narrow, source, count)
    asc.cast(values, narrow, asc.RoundMode.CAST_NONE, count)


@asc.jit(insert_sync=True)
def silu(x, y, length: int):
    """y = x / (1 + exp(-x)), in half precision."""
    asc.init_soc_state()
    source, result = asc.GlobalTensor(x), asc.GlobalTensor(y)
    allocator = asc.LocalMemAllocator()
    values, divisor = in_ub(allocator, asc.float32, TILE), in_ub(allocator, asc.float32, TILE)
    loaded, rounded = in_ub(allocator, asc.half, TILE), in_ub(allocator, asc.half, TILE)
    for start in range(asc.get_block_idx() * TILE, length, asc.get_block_num() * TILE):
        count = min(TILE, length - start)
        load_as_float(values, loaded, source[start:], count)
        asc.muls(divisor, values, -1.0, count)
        asc.exp(divisor, divisor, count)
        asc.adds(divisor, divisor, 1.0, count)
        asc.div(values, values, divisor, count)
        asc.cast(rounded, values, asc.RoundMode.CAST_RINT, count)
        asc.data_copy(result[start:], rounded, count)


@asc.jit(insert_sync=True)
def combine(y, rows, weights, out, tokens: int, top_k: int, WIDTH: asc.ConstExpr[int]):
    """out[token] = the weighted sum of that token's rows of y."""
    asc.init_soc_state()
    source, row_of = asc.GlobalTensor(y), asc.GlobalTensor(rows)
    weight_of, result = asc.GlobalTensor(weights), asc.GlobalTensor(out)
    allocator = asc.LocalMemAllocator()
    total, values = in_ub(allocator, asc.float32, WIDTH), in_ub(allocator, asc.float32, WIDTH)
    loaded = in_ub(allocator, y.dtype, WIDTH)
    for token in range(asc.get_block_idx(), tokens, asc.get_block_num()):
        asc.duplicate(total, 0.0, WIDTH)
        for choice in range(top_k):
            row = row_of.get_value(token * top_k + choice)
            if row < 0:
                continue
            load_as_float(values, loaded, source[row * WIDTH :], WIDTH)
            asc.axpy(total, values, weight_of.get_value(row), WIDTH)
        asc.data_copy(result[token * WIDTH :], total, WIDTH)


def layer(x, scores, up, down, top_k=2, min_weight=0.1):
    """The layer's float32 result for the tokens x[T, D] and their scores[T, E].

    x and the experts' weights up[E, D, H] and down[E, H, D] are half. D and H are multiples of 16.
    """
    tokens, width = x.shape
    routing = route(scores, top_k, min_weight)
    rows = np.empty((len(routing.tokens), width), np.float16)
    gather[CORES](x, routing.tokens, rows, len(rows), width)

    hidden, _ = asc.blaze.grouped_matmul(rows, up, routing.group_sizes)
    activated = np.empty(hidden.shape, np.float16)
    silu[CORES](hidden, activated, hidden.size)
    y, _ = asc.blaze.grouped_matmul(activated, down, routing.group_sizes)

    out = np.empty((tokens, width), np.float32)
    combine[CORES](y, routing.rows, routing.weights, out, *routing.rows.shape, width)
    return out


def reference(x, scores, up, down, top_k=2, min_weight=0.1):
    """The same layer, one token at a time."""
    out = np.zeros(x.shape)
    for token, row in enumerate(x.astype(np.float64)):
        experts = np.argsort(-scores[token])[:top_k]
        weights = np.exp(scores[token, experts]) / np.exp(scores[token, experts]).sum()
        for expert, weight in zip(experts, weights, strict=True):
            if weight >= min_weight:
                hidden = row @ up[expert]
                out[token] += weight * (hidden / (1 + np.exp(-hidden))) @ down[expert]
    return out


def make_inputs(tokens, width, hidden, experts):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(tokens, width)).astype(np.float16)
    scores = 3 * rng.normal(size=(tokens, experts)).astype(np.float32)
    up = rng.normal(0, width**-0.5, (experts, width, hidden)).astype(np.float16)
    down = rng.normal(0, hidden**-0.5, (experts, hidden, width)).astype(np.float16)
    return x, scores, up, down


@click.command(help=__doc__)
@click.option("--tokens", type=click.IntRange(1, 65536), default=256, show_default=True)
@click.option("--experts", type=click.IntRange(1, 256), default=8, show_default=True)
@click.option("--target", type=click.Choice(["dav-2201", "dav-3510"]))
@click.option(
    "--trace", type=click.Path(dir_okay=False), help="Write the stream's timeline, for Perfetto."
)
def main(tokens, experts, target, trace):
    inputs = make_inputs(tokens, 256, 512, experts)
    with asc.options(target=target) as options, asc.Stream() as stream:
        out = layer(*inputs)
    print(stream.report())
    if not options.numerics:
        print("Numerics are off, so the result is not verified.")
    elif np.allclose(out, reference(*inputs), rtol=5e-3, atol=5e-3):
        print("The result matches numpy.")
    else:
        raise click.ClickException("the result differs from numpy's")
    if trace:
        stream.report().write_trace(trace)


if __name__ == "__main__":
    main()
