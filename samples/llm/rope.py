"""Rotary position embedding, in place, with each token's position read at run time.

The first half of a head is paired with its second half. A row of the table holds the 64 cosines
and then the 64 sines of one position. The tokens may be a slice of a wider array, such as the
queries within a fused projection, so the kernel is given the pitch of the rows.

    python samples/llm/rope.py --tokens 100 --heads 40
"""

import click
import numpy as np

import ascdsl as asc
from ascdsl import RoundMode, TPosition
from common import close, conclude, floats, noise, pitch, target_option, vector_cores

DEPTH = 128
HALF = DEPTH // 2
"""Half a head of floats is exactly one repeat."""


@asc.jit(insert_sync=True)
def rope(
    x: asc.GlobalAddress[asc.bfloat16],
    positions: asc.GlobalAddress[asc.int32],
    table: asc.GlobalAddress[asc.float32],
    tokens: int,
    x_pitch: int,
    HEADS: asc.ConstExpr[int],
):
    asc.init_soc_state()
    ub, width = asc.LocalMemAllocator(), HEADS * DEPTH
    in_slots = [ub.alloc(TPosition.VECIN, asc.bfloat16, width) for _ in asc.static_range(2)]
    out_slots = [ub.alloc(TPosition.VECOUT, asc.bfloat16, width) for _ in asc.static_range(2)]
    angle_slots = [ub.alloc(TPosition.VECIN, asc.float32, DEPTH) for _ in asc.static_range(2)]
    by_cos = ub.alloc(TPosition.VECCALC, asc.float32, width)
    by_sin = ub.alloc(TPosition.VECCALC, asc.float32, width)

    step = DEPTH // asc.float32.c0  # each repeat goes on to the next head
    each_head = asc.BinaryRepeatParams(1, 1, 1, step, step, step)
    same_angles = asc.BinaryRepeatParams(1, 1, 1, step, step, 0)
    for token in range(asc.get_block_idx(), tokens, asc.get_block_num()):
        slot, row = token // asc.get_block_num() % 2, asc.GlobalTensor(x + token * x_pitch)
        angles, position = angle_slots[slot], asc.GlobalTensor(positions).get_value(token)
        asc.data_copy(angles, asc.GlobalTensor(table + position * DEPTH), DEPTH)
        asc.data_copy(in_slots[slot], row, width)

        asc.cast(by_cos, in_slots[slot], RoundMode.CAST_NONE, width)
        for at in (0, HALF):
            asc.mul(by_sin[at:], by_cos[at:], angles[HALF:], HALF, HEADS, same_angles)
            asc.mul(by_cos[at:], by_cos[at:], angles, HALF, HEADS, same_angles)
        asc.sub(by_cos, by_cos, by_sin[HALF:], HALF, HEADS, each_head)
        asc.add(by_cos[HALF:], by_cos[HALF:], by_sin, HALF, HEADS, each_head)
        asc.cast(out_slots[slot], by_cos, RoundMode.CAST_RINT, width)
        asc.data_copy(row, out_slots[slot], width)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def run(x, positions, table):
    """Rotates x, whose shape is (tokens, heads * DEPTH), and returns the launch's report."""
    return rope[vector_cores(len(x))](x, positions, table, len(x), pitch(x), x.shape[1] // DEPTH)


def make_table(positions):
    angles = np.outer(np.arange(positions), 10000.0 ** (-np.arange(HALF) / HALF))
    return np.hstack([np.cos(angles), np.sin(angles)]).astype(np.float32)


def reference(x, positions, table):
    cos, sin = np.split(table[positions, None], 2, axis=-1)
    first, second = np.split(floats(x).reshape(len(x), -1, DEPTH), 2, axis=-1)
    halves = first * cos - second * sin, second * cos + first * sin
    return np.concatenate(halves, axis=-1).reshape(x.shape)


def inputs(tokens, heads):
    positions = np.random.default_rng(tokens).integers(0, 4096, tokens, np.int32)
    return noise(tokens, heads * DEPTH), positions, make_table(4096)


@click.command()
@click.option("--tokens", type=click.IntRange(1), default=100, help="Rows (100).")
@click.option("--heads", type=click.IntRange(1, 64), default=40, help="Heads of 128 (40).")
@target_option
def main(tokens, heads, target):
    """Rotates each head by its token's position, and checks the result against numpy's."""
    x, positions, table = inputs(tokens, heads)
    wanted = reference(x, positions, table)
    with asc.options(target=target) as options:
        report = run(x, positions, table)
    conclude(report, options, lambda: close(x, wanted))


if __name__ == "__main__":
    main()
