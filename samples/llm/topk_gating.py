"""The router of a mixture of experts: a softmax over 256 experts, and each token's best eight.

sort32 sorts each 32 probabilities into records of a value and an index. Two rounds of mrg_sort
join a token's eight lists, and gather_mask takes the first records apart again.

    python samples/llm/topk_gating.py --tokens 500
"""

import click
import numpy as np

import ascdsl as asc
from ascdsl import RoundMode, TPosition
from common import close, conclude, floats, noise, target_option, vector_cores

EXPERTS, BEST = 256, 8
ROWS = 16
"""Tokens in one tile."""
EVEN_LANES, ODD_LANES = 1, 2


@asc.jit
def softmax(rows, count, per_row, work):
    for reduce, operation in ((asc.reduce_max, asc.sub), (asc.reduce_sum, asc.div)):
        for row in range(count):
            reduce(per_row[row:], rows[row * EXPERTS :], work, EXPERTS)
        asc.by_row(operation, rows, rows, per_row, count, EXPERTS, temp_buffer=work)
        if operation is asc.sub:
            asc.exp(rows, rows, count * EXPERTS)


@asc.jit
def sort(records, scores, indices, work):
    """Leaves the best records of one token at the start of `records`. A record is two floats."""
    asc.sort32(records, scores, indices, EXPERTS // 32)
    four = asc.MrgSortSrcList(asc.float32, records, records[64:], records[128:], records[192:])
    asc.mrg_sort(work, four, asc.MrgSort4Info([32] * 4, repeat_times=2))
    two = asc.MrgSortSrcList(asc.float32, work, work[EXPERTS:])
    asc.mrg_sort(records, two, asc.MrgSort4Info([BEST, BEST, 0, 0], valid_bit=3))


@asc.jit(insert_sync=True)
def topk_gating(
    weights: asc.GlobalAddress[asc.float32],
    experts: asc.GlobalAddress[asc.int32],
    logits: asc.GlobalAddress[asc.bfloat16],
    tokens: int,
):
    asc.init_soc_state()
    ub = asc.LocalMemAllocator()
    slots = [ub.alloc(TPosition.VECIN, asc.bfloat16, ROWS * EXPERTS) for _ in asc.static_range(2)]
    scores = ub.alloc(TPosition.VECCALC, asc.float32, ROWS * EXPERTS)
    records = ub.alloc(TPosition.VECCALC, asc.float32, ROWS * 2 * EXPERTS)
    work = ub.alloc(TPosition.VECCALC, asc.float32, 2 * EXPERTS)
    per_row = ub.alloc(TPosition.VECCALC, asc.float32, ROWS)
    indices = ub.alloc(TPosition.VECCALC, asc.int32, EXPERTS)
    best_weights = ub.alloc(TPosition.VECOUT, asc.float32, ROWS * BEST)
    best_experts = ub.alloc(TPosition.VECOUT, asc.int32, ROWS * BEST)

    asc.create_vec_index(indices, 0, EXPERTS)
    stride = asc.get_block_num() * ROWS
    for first in range(asc.get_block_idx() * ROWS, tokens, stride):
        tile, count = slots[first // stride % 2], min(ROWS, tokens - first)
        asc.data_copy(tile, asc.GlobalTensor(logits + first * EXPERTS), count * EXPERTS)
        asc.cast(scores, tile, RoundMode.CAST_NONE, count * EXPERTS)
        softmax(scores, count, per_row, work)
        for row in range(count):
            at = row * EXPERTS
            sort(records[2 * at :], scores[at:], indices.reinterpret_cast(asc.uint32), work)

        each_token = asc.GatherMaskParams(1, count, 2 * EXPERTS // asc.float32.c0, 0)
        words = records.reinterpret_cast(asc.int32)
        asc.gather_mask(best_weights, records, EVEN_LANES, True, 2 * BEST, each_token)
        asc.gather_mask(best_experts, words, ODD_LANES, True, 2 * BEST, each_token)
        asc.data_copy(asc.GlobalTensor(weights + first * BEST), best_weights, count * BEST)
        asc.data_copy(asc.GlobalTensor(experts + first * BEST), best_experts, count * BEST)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def run(logits):
    """Returns the weights and numbers of each token's best experts, and the launch's report."""
    tokens = len(logits)
    results = np.empty((tokens, BEST), np.float32), np.empty((tokens, BEST), np.int32)
    return results, topk_gating[vector_cores(asc.ceildiv(tokens, ROWS))](*results, logits, tokens)


def reference(logits):
    logits = floats(logits)
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    scores = powers / powers.sum(axis=1, keepdims=True)
    experts = np.argsort(-scores, axis=1, kind="stable")[:, :BEST]
    return np.take_along_axis(scores, experts, axis=1), experts


def matches(results, wanted):
    return close(results[0], wanted[0], 1e-5, 0) and np.array_equal(results[1], wanted[1])


@click.command()
@click.option("--tokens", type=click.IntRange(1), default=500, help="Rows (500).")
@target_option
def main(tokens, target):
    """Routes tokens to experts, and checks the result against numpy's."""
    logits = noise(tokens, EXPERTS)
    with asc.options(target=target) as options:
        results, report = run(logits)
    conclude(report, options, lambda: matches(results, reference(logits)))


if __name__ == "__main__":
    main()
