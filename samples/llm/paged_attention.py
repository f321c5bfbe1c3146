"""One decode step of attention over a paged KV cache, with grouped queries (GQA).

A task is one sequence and one KV head, with the group of query heads that share it. The cube core
multiplies the group by each page of keys, its vector core takes the softmax of the scores, and the
cube core sums the pages of values with those weights. The two cores exchange data through GM.

    python samples/llm/paged_attention.py --sequences 4 --longest 1000
"""

import click
import numpy as np

import ascdsl as asc
from ascdsl import Hardware, PipeID, RoundMode, TPosition
from common import BF16, close, conclude, floats, noise, pitch, target_option

DEPTH, PAGE, FRACTAL = 128, 128, 16
LONGEST = 8192
"""Tokens in a sequence. One row of scores has to fit UB."""
WITH_PARTNER, SCORES_READY, WEIGHTS_READY = 2, 0, 1  # a cross-core mode, and two flags


@asc.jit
def slots(memory, position, count):
    return [memory.alloc(position, asc.bfloat16, count) for _ in asc.static_range(2)]


class Cube:
    """Multiplies `group` rows by pages of a cache, whose rows are `pitch` elements apart."""

    @asc.jit
    def __init__(self, group, pitch):
        self.group, self.pitch = group, pitch
        l1 = asc.LocalMemAllocator(Hardware.L1)
        self.a_l1 = slots(l1, TPosition.A1, FRACTAL * PAGE)
        self.b_l1 = slots(l1, TPosition.B1, PAGE * DEPTH)
        self.a_l0 = slots(asc.LocalMemAllocator(Hardware.L0A), TPosition.A2, FRACTAL * PAGE)
        self.b_l0 = slots(asc.LocalMemAllocator(Hardware.L0B), TPosition.B2, PAGE * DEPTH)
        self.sums = asc.LocalTensor(asc.float32, TPosition.CO1, 0, FRACTAL * PAGE)

    @asc.jit
    def multiply(self, slot, a, a_pitch, page, tokens, transpose, first):
        """Adds a @ page, or a @ page.T, to the sums."""
        k, n = (DEPTH, tokens) if transpose else (tokens, DEPTH)
        asc.data_copy(self.a_l1[slot], a, asc.Nd2NzParams(1, self.group, k, 0, a_pitch, FRACTAL))
        height = asc.ceildiv(tokens, FRACTAL) * FRACTAL
        asc.data_copy(
            self.b_l1[slot], page, asc.Nd2NzParams(1, tokens, DEPTH, 0, self.pitch, height)
        )
        asc.load_matrix(self.a_l0[slot], self.a_l1[slot], self.group, k)
        asc.load_matrix(self.b_l0[slot], self.b_l1[slot], tokens, DEPTH, transpose=transpose)
        shape = asc.MmadParams(FRACTAL, n, k, cmatrix_init_val=first)
        asc.mmad(self.sums, self.a_l0[slot], self.b_l0[slot], shape)

    @asc.jit
    def store(self, dst, columns, pitch, mode=asc.QuantModes.NoQuant):
        shape = asc.FixpipeParamsV220(columns, self.group, FRACTAL, pitch, quant_pre=mode)
        asc.fixpipe(dst, self.sums, shape)


@asc.jit
def softmax(weights, scores, group, length):
    """Turns rows of scores in GM into rows of weights."""
    ub = asc.LocalMemAllocator()
    row = ub.alloc(TPosition.VECIN, asc.float32, LONGEST)
    short = ub.alloc(TPosition.VECOUT, asc.bfloat16, LONGEST)
    work = ub.alloc(TPosition.VECCALC, asc.float32, LONGEST // 32)
    result = ub.alloc(TPosition.VECCALC, asc.float32, 8)
    for head in range(group):
        asc.data_copy_pad(row, scores[head * LONGEST :], asc.DataCopyExtParams(1, 4 * length))
        asc.muls(row, row, DEPTH**-0.5, length)
        asc.reduce_max(result, row, work, length)
        asc.by_row(asc.sub, row, row, result, 1, length, temp_buffer=work)
        asc.exp(row, row, length)
        asc.reduce_sum(result, row, work, length)
        asc.by_row(asc.div, row, row, result, 1, length, temp_buffer=work)
        asc.cast(short, row, RoundMode.CAST_RINT, length)
        asc.data_copy_pad(weights[head * LONGEST :], short, asc.DataCopyExtParams(1, 2 * length))


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_1, insert_sync=True)
def paged_attention(
    out: asc.GlobalAddress[asc.bfloat16],
    q: asc.GlobalAddress[asc.bfloat16],
    keys: asc.GlobalAddress[asc.bfloat16],
    values: asc.GlobalAddress[asc.bfloat16],
    page_table: asc.GlobalAddress[asc.int32],
    lengths: asc.GlobalAddress[asc.int32],
    all_scores: asc.GlobalAddress[asc.float32],
    all_weights: asc.GlobalAddress[asc.bfloat16],
    sequences: int,
    table_width: int,
    q_pitch: int,
    KV_HEADS: asc.ConstExpr[int],
    GROUP: asc.ConstExpr[int],
):
    asc.init_soc_state()
    scores = asc.GlobalTensor(all_scores + asc.get_block_idx() * GROUP * LONGEST)
    weights = asc.GlobalTensor(all_weights + asc.get_block_idx() * GROUP * LONGEST)
    for task in range(asc.get_block_idx(), sequences * KV_HEADS, asc.get_block_num()):
        sequence, head = task // KV_HEADS, task % KV_HEADS
        length = asc.GlobalTensor(lengths).get_value(sequence)
        assert 0 < length <= LONGEST, f"sequence {sequence} has {length} tokens"
        if asc.ascend_is_aiv():
            asc.cross_core_wait_flag(SCORES_READY, WITH_PARTNER, PipeID.PIPE_MTE2)
            softmax(weights, scores, GROUP, length)
            asc.cross_core_set_flag(WEIGHTS_READY, WITH_PARTNER, PipeID.PIPE_MTE3)
        else:
            cube = Cube(GROUP, KV_HEADS * DEPTH)
            pages = asc.GlobalTensor(page_table + sequence * table_width)
            queries = asc.GlobalTensor(q + sequence * q_pitch + head * GROUP * DEPTH)
            for i in range(asc.ceildiv(length, PAGE)):
                page = asc.GlobalTensor(
                    keys + (pages.get_value(i) * PAGE * KV_HEADS + head) * DEPTH
                )
                tokens = min(PAGE, length - i * PAGE)
                cube.multiply(i % 2, queries, DEPTH, page, tokens, transpose=True, first=True)
                cube.store(scores[i * PAGE :], tokens, LONGEST)
            asc.cross_core_set_flag(SCORES_READY, WITH_PARTNER, PipeID.PIPE_FIX)

            asc.cross_core_wait_flag(WEIGHTS_READY, WITH_PARTNER, PipeID.PIPE_MTE2)
            for i in range(asc.ceildiv(length, PAGE)):
                page = asc.GlobalTensor(
                    values + (pages.get_value(i) * PAGE * KV_HEADS + head) * DEPTH
                )
                tokens = min(PAGE, length - i * PAGE)
                cube.multiply(
                    i % 2, weights[i * PAGE :], LONGEST, page, tokens, False, first=i == 0
                )
            result = asc.GlobalTensor(out + task * GROUP * DEPTH)
            cube.store(result, DEPTH, DEPTH, asc.QuantModes.F322BF16)
    asc.pipe_barrier(PipeID.PIPE_ALL)


def run(q, keys, values, page_table, lengths):
    """Returns the attention of each query head, and the launch's report.

    q is (sequences, heads, DEPTH), and may be a slice of a wider array. The caches are
    (pages, PAGE, KV heads, DEPTH).
    """
    out, kv_heads = np.empty(q.shape, BF16), keys.shape[2]
    blocks, group = min(asc.get_target().cube_cores, len(q) * kv_heads), q.shape[1] // kv_heads
    scratch = [np.empty((blocks, group, LONGEST), dtype) for dtype in (np.float32, BF16)]
    arguments = out, q, keys, values, page_table, lengths, *scratch, *page_table.shape
    return out, paged_attention[blocks](*arguments, pitch(q), kv_heads, group)


def reference(q, keys, values, page_table, lengths):
    out, kv_heads = np.empty(q.shape, np.float32), keys.shape[2]
    for sequence, length in enumerate(lengths):
        pages = page_table[sequence, : -(-length // PAGE)]
        k, v = (
            floats(cache[pages]).reshape(-1, kv_heads, DEPTH)[:length] for cache in (keys, values)
        )
        groups = floats(q[sequence]).reshape(kv_heads, -1, DEPTH)
        scores = groups @ k.transpose(1, 2, 0) * DEPTH**-0.5
        powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
        weights = powers / powers.sum(axis=-1, keepdims=True)
        out[sequence] = (weights @ v.transpose(1, 0, 2)).reshape(-1, DEPTH)
    return out


def inputs(sequences, longest, heads=32, kv_heads=8, seed=0):
    """Sequences of random lengths, whose pages are scattered through the caches."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, longest + 1, sequences, np.int32)
    counts = -(-lengths // PAGE)
    page_table = np.zeros((sequences, counts.max()), np.int32)
    page_table[np.arange(counts.max()) < counts[:, None]] = rng.permutation(counts.sum())
    keys, values = noise(2, counts.sum(), PAGE, kv_heads, DEPTH, seed=seed)
    return noise(sequences, heads, DEPTH, seed=seed + 1), keys, values, page_table, lengths


@click.command()
@click.option("--sequences", type=click.IntRange(1), default=4, help="Sequences (4).")
@click.option("--longest", type=click.IntRange(1, LONGEST), default=1000, help="Tokens (1000).")
@target_option
def main(sequences, longest, target):
    """Runs 32 query heads on 8 KV heads, and checks the result against numpy's."""
    given = inputs(sequences, longest)
    with asc.options(target=target) as options:
        out, report = run(*given)
    conclude(report, options, lambda: close(out, reference(*given), atol=2**-7))


if __name__ == "__main__":
    main()
