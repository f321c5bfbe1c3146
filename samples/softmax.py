"""The softmax of each row of a matrix whose rows need not fill whole 32-byte blocks.

The padded copy gives every row a block of its own to start in. Each row's maximum and sum are
spread over a block by brcb, which a source stride of 0 then reads again and again, so no value
passes through the scalar unit.

    python samples/softmax.py --rows 1000 --columns 333 --target dav-3510
"""

import click
import numpy as np

import ascdsl as asc
from ascdsl import TPosition

BLOCK = asc.float32.c0
TILE = 8192
"""Elements in one buffer, and so in the longest row."""
MAX_ROWS = 64
"""Rows in one tile."""


class Rows:
    """`count` rows of `columns` elements in UB, `pitch` elements apart."""

    @asc.jit
    def __init__(self, columns, scratch):
        self.columns, self.pitch, self.count = columns, asc.ceildiv(columns, BLOCK) * BLOCK, 0
        self.results = scratch
        self.spread = scratch[MAX_ROWS:]
        self.partials = scratch[MAX_ROWS + MAX_ROWS * BLOCK :]

    @asc.jit
    def combine(self, operation, reduction, dst, src):
        """dst = operation(src, reduction(src)), row by row."""
        for row in range(self.count):
            reduction(self.results[row:], src[row * self.pitch :], self.partials, self.columns)
        asc.brcb(self.spread, self.results, asc.ceildiv(self.count, BLOCK), asc.BrcbRepeatParams())

        asc.set_mask_count()  # a mask now counts elements, however many repeats they take
        same_block = asc.BinaryRepeatParams(src1_blk_stride=0, src1_rep_stride=0)
        for row in range(self.count):
            at = row * self.pitch
            operation(dst[at:], src[at:], self.spread[row * BLOCK :], self.columns, 1, same_block)
        asc.set_mask_norm()


@asc.jit
def softmax(
    x: asc.GlobalAddress[asc.float32], y: asc.GlobalAddress[asc.float32], height: int, width: int
):
    assert width <= TILE, f"a row of {width} elements does not fit a tile of {TILE}"
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x, height * width)
    y_gm.set_global_buffer(y, height * width)

    pipe = asc.TPipe()
    inputs, outputs = asc.TQue(TPosition.VECIN, 1), asc.TQue(TPosition.VECOUT, 1)
    scratch = asc.TBuf(TPosition.VECCALC)
    pipe.init_buffer(inputs, 2, TILE * 4)
    pipe.init_buffer(outputs, 2, TILE * 4)
    pipe.init_buffer(scratch, 4096)

    rows = Rows(width, scratch.get(asc.float32))
    per_tile = min(TILE // rows.pitch, MAX_ROWS)
    for first in range(asc.get_block_idx() * per_tile, height, asc.get_block_num() * per_tile):
        rows.count = min(per_tile, height - first)
        bursts = asc.DataCopyExtParams(block_count=rows.count, block_len=width * 4)

        tile = inputs.alloc_tensor(asc.float32)
        asc.data_copy_pad(tile, x_gm[first * width :], bursts)
        inputs.enque(tile)

        tile, result = inputs.deque(asc.float32), outputs.alloc_tensor(asc.float32)
        rows.combine(asc.sub, asc.reduce_max, tile, tile)
        asc.exp(tile, tile, rows.count * rows.pitch)  # the padding comes along, and is never stored
        rows.combine(asc.div, asc.reduce_sum, result, tile)
        inputs.free_tensor(tile)
        outputs.enque(result)

        result = outputs.deque(asc.float32)
        asc.data_copy_pad(y_gm[first * width :], result, bursts)
        outputs.free_tensor(result)


def run(x):
    """Returns the softmax of each row, and the launch's report."""
    y = np.empty_like(x)
    blocks = max(min(2 * asc.get_target().cube_cores, asc.ceildiv(x.size, TILE)), 1)
    return y, softmax[blocks](x, y, *x.shape)


def reference(x):
    powers = np.exp(x - x.max(axis=1, keepdims=True), dtype=np.float64)
    return powers / powers.sum(axis=1, keepdims=True)


@click.command()
@click.option("--rows", type=click.IntRange(1), default=1000, help="Rows (1000).")
@click.option("--columns", type=click.IntRange(1, TILE), default=333, help="Columns (333).")
@click.option("--target", type=click.Choice(["dav-2201", "dav-3510"]), help="The chip.")
def main(rows, columns, target):
    """Takes the softmax of a matrix of floats, and checks the result against numpy's."""
    x = 10 * np.random.default_rng(0).standard_normal((rows, columns), np.float32)
    with asc.options(target=target) as options:
        y, report = run(x)
    print(report)
    if not options.numerics:
        print("Numerics are off, so the result is not verified.")
    elif np.allclose(y, reference(x), rtol=1e-5, atol=1e-12):
        print("The result matches numpy.")
    else:
        raise click.ClickException("the result differs from numpy's")


if __name__ == "__main__":
    main()
