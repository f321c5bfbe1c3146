"""One decode step of a decoder layer, made of the other samples in this folder, on one stream.

Attention comes first, and then a mixture of 256 experts. Each sequence adds one token. The queries
and keys are slices of one fused projection, and go to their kernels without a copy.

    python samples/llm/decoder_layer.py --tokens 8 --kv-heads 4 --trace layer.json
"""

from collections import Counter
from typing import NamedTuple

import click
import numpy as np

import add_rmsnorm
import ascdsl as asc
import moe
import paged_attention
import rope
import topk_gating
import w8a8
from common import BF16, close, floats, noise, pitch, target_option, vector_cores, verdict
from paged_attention import DEPTH, PAGE
from topk_gating import BEST, EXPERTS

GROUP, EXPERT_WIDTH = 2, 64
"""Query heads for each KV head, and the inner width of an expert."""


class Layer(NamedTuple):
    gammas: np.ndarray
    angles: np.ndarray
    qkv: w8a8.Weights
    out: np.ndarray
    router: w8a8.Weights
    gate: w8a8.Weights
    up: w8a8.Weights
    down: np.ndarray


class Cache(NamedTuple):
    keys: np.ndarray
    values: np.ndarray
    page_table: np.ndarray
    lengths: np.ndarray
    """Each counts the new token."""

    def slots(self):
        """The row of the caches that each new token goes to."""
        page, row = np.divmod(self.lengths - 1, PAGE)
        return self.page_table[np.arange(len(page)), page] * PAGE + row


@asc.jit(insert_sync=True)
def append_to_cache(keys, values, k, v, slots, tokens: int, kv_pitch: int, WIDTH: asc.ConstExpr):
    asc.init_soc_state()
    ub = asc.LocalMemAllocator()
    rows = [ub.alloc(asc.TPosition.VECIN, asc.bfloat16, WIDTH) for _ in asc.static_range(2)]
    for token in range(asc.get_block_idx(), tokens, asc.get_block_num()):
        slot = asc.GlobalTensor(slots).get_value(token)
        for cache, new, row in zip((keys, values), (k, v), rows, strict=True):
            asc.data_copy(row, asc.GlobalTensor(new + token * kv_pitch), WIDTH)
            asc.data_copy(asc.GlobalTensor(cache + slot * WIDTH), row, WIDTH)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@asc.aicpu
def sort_by_expert(experts, weights, scales):
    """Makes a row for each choice of each token, and puts the rows of one expert together."""
    order = np.argsort(experts, axis=None, kind="stable")
    tokens = (order // BEST).astype(np.int32)
    rows = np.argsort(order).astype(np.int32)
    sizes = np.bincount(experts.ravel(), minlength=EXPERTS)
    return tokens, rows, weights.ravel()[order], scales[tokens], sizes


@asc.jit
def silu_times(gate, up, count):
    """The epilogue of the gate's matmul: gate * up / (1 + exp(-gate)), left in `gate`."""
    asc.mul(up, gate, up, count)
    asc.muls(gate, gate, -1, count)
    asc.exp(gate, gate, count)
    asc.adds(gate, gate, 1, count)
    asc.div(gate, up, gate, count)


def split_heads(qkv, cache):
    """Views of the queries, of the queries with the keys, of the keys, and of the values."""
    width = cache.keys[0, 0].size
    return qkv[:, : -2 * width], qkv[:, :-width], qkv[:, -2 * width : -width], qkv[:, -width:]


def attention(x, residual, layer, cache):
    """Returns the result of the attention, and the new residual."""
    (normed, scales, residual), _ = add_rmsnorm.run(x, residual, layer.gammas[0])
    qkv, _ = w8a8.run(normed, scales, layer.qkv)
    q, qk, k, v = split_heads(qkv, cache)
    rope.run(qk, cache.lengths - 1, layer.angles)
    append = append_to_cache[vector_cores(len(x))]
    append(cache.keys, cache.values, k, v, cache.slots(), len(x), pitch(k), k.shape[1])
    heads, _ = paged_attention.run(q.reshape(len(x), -1, DEPTH), *cache)
    return asc.blaze.matmul(heads.reshape(x.shape), layer.out)[0], residual


def experts(x, residual, layer):
    """Returns the weighted sum of each token's experts, and the new residual."""
    (normed, scales, residual), _ = add_rmsnorm.run(x, residual, layer.gammas[1])
    (weights, chosen), _ = topk_gating.run(w8a8.run(normed, scales, layer.router)[0])
    tokens, rows, weights, scales, sizes = sort_by_expert(chosen, weights, scales)
    routed = np.empty((len(tokens), x.shape[1]), np.int8)
    moe.gather[vector_cores(len(tokens))](normed, tokens, routed, *routed.shape)

    def project(by, **epilogue):
        multiply = asc.blaze.grouped_quant_matmul
        return multiply(routed, by.nz, by.scale, sizes, token_scale=scales, **epilogue)[0]

    inner = project(layer.gate, epilogue=silu_times, epilogue_inputs=(project(layer.up),))
    y, _ = asc.blaze.grouped_matmul(inner, layer.down, sizes)
    out = np.empty(x.shape, np.float32)
    moe.combine[vector_cores(len(x))](y, rows, weights, out, len(x), BEST, x.shape[1])
    return out, residual


def attention_reference(x, residual, layer, cache):
    normed, scales, _ = add_rmsnorm.reference(x, residual, layer.gammas[0])
    qkv = w8a8.reference(normed, scales, layer.qkv.values, layer.qkv.scale).astype(BF16)
    q, qk, k, v = split_heads(qkv, cache)
    qk[:] = rope.reference(qk, cache.lengths - 1, layer.angles)
    for rows, new in ((cache.keys, k), (cache.values, v)):
        rows.reshape(-1, new.shape[1])[cache.slots()] = new
    heads = paged_attention.reference(q.reshape(len(x), -1, DEPTH), *cache)
    return heads.reshape(x.shape) @ floats(layer.out)


def experts_reference(x, residual, layer):
    normed, scales, _ = add_rmsnorm.reference(x, residual, layer.gammas[1])
    logits = w8a8.reference(normed, scales, layer.router.values, layer.router.scale)
    weights, chosen = topk_gating.reference(logits.astype(BF16))
    out = np.zeros(x.shape)
    for (token, choice), expert in np.ndenumerate(chosen):
        row = normed[token, None], scales[token, None]
        gate, up = (
            w8a8.reference(*row, by.values[expert], by.scale[expert])[0]
            for by in (layer.gate, layer.up)
        )
        inner = gate / (1 + np.exp(-gate)) * up
        out[token] += weights[token, choice] * inner @ floats(layer.down[expert])
    return out


def make_layer(hidden, longest):
    def plain(*shape, seed):
        return (floats(noise(*shape, seed=seed)) * shape[-2] ** -0.5).astype(BF16)

    return Layer(
        gammas=noise(2, hidden),
        angles=rope.make_table(longest),
        qkv=w8a8.make_weights(hidden, hidden + 2 * hidden // GROUP, seed=1),
        out=plain(hidden, hidden, seed=2),
        router=w8a8.make_weights(hidden, EXPERTS, seed=3),
        gate=w8a8.make_weights(EXPERTS, hidden, EXPERT_WIDTH, seed=4),
        up=w8a8.make_weights(EXPERTS, hidden, EXPERT_WIDTH, seed=5),
        down=plain(EXPERTS, EXPERT_WIDTH, hidden, seed=6),
    )


def print_time_per_token(report, tokens):
    times, launches = Counter(), Counter()
    for row in report.rows():
        if row["device_us"]:
            times[row["name"]] += row["device_us"]
            launches[row["name"]] += 1
    print(f"{'kernel':22} launches   us per token   share")
    for name, time in times.most_common():
        print(f"{name:22} {launches[name]:8} {time / tokens:14.2f} {time / times.total():7.0%}")
    print(f"{'the whole layer':22} {launches.total():8} {times.total() / tokens:14.2f}")


@click.command()
@click.option("--tokens", type=click.IntRange(1, 32), default=8, help="Sequences (8).")
@click.option("--kv-heads", type=click.IntRange(1, 16), default=4, help="Heads of the cache (4).")
@click.option("--longest", type=click.IntRange(1, 8192), default=1000, help="Tokens (1000).")
@click.option("--trace", type=click.Path(dir_okay=False), help="Write a timeline for Perfetto.")
@target_option
def main(tokens, kv_heads, longest, trace, target):
    """Runs the layer, reports its time per token, and checks both halves against numpy's."""
    hidden = kv_heads * GROUP * DEPTH
    layer = make_layer(hidden, longest)
    cache = Cache(*paged_attention.inputs(tokens, longest, kv_heads * GROUP, kv_heads)[1:])
    untouched = Cache(*map(np.copy, cache))
    first = noise(tokens, hidden, seed=7), noise(tokens, hidden, seed=8)
    with asc.options(target=target) as options, asc.Stream() as stream:
        second = attention(*first, layer, cache)
        out, _ = experts(*second, layer)
    print_time_per_token(stream.report(), tokens)
    if trace:
        stream.report().write_trace(trace)
    verdict(
        options,
        lambda: (
            close(second[0], attention_reference(*first, layer, untouched), atol=2**-6)
            and close(out, experts_reference(*second, layer))
        ),
    )


if __name__ == "__main__":
    main()
