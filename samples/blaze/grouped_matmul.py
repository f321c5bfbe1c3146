"""Each group of A's rows times its own B, as in a mixture of experts. A group may be empty.

python samples/blaze/grouped_matmul.py --picture groups.png 700 0 37 1200 263
"""

import click
import numpy as np

import ascdsl as asc
from blaze_matmul import conclude, noise, picture_option, save, target_option, tiling_for

SIZES = (700, 0, 37, 1200, 263)


def reference(a, b, sizes):
    groups = np.split(a.astype(np.float32), np.cumsum(sizes)[:-1])
    return np.vstack([rows @ each.astype(np.float32) for rows, each in zip(groups, b, strict=True)])


@click.command(help=__doc__)
@click.argument("sizes", type=click.IntRange(0), nargs=-1)
@click.option("--shape", type=click.IntRange(1), nargs=2, default=(1536, 512), help="N K")
@target_option
@picture_option
def main(sizes, shape, target, picture):
    sizes, (n, k) = sizes or SIZES, shape
    if not (m := sum(sizes)):
        raise click.BadParameter("at least one group must have rows", param_hint="SIZES")
    a, b = noise((m, k), np.float16, 1), noise((len(sizes), k, n), np.float16, 2)
    with asc.options(target=target):
        # The tiling knows only the totals. The kernel reads the sizes from GM.
        tiling = tiling_for(m, n, k, len(sizes))
        c, report = asc.blaze.grouped_matmul(a, b, sizes, tiling=tiling)
    conclude(c, report, lambda: reference(a, b, sizes))
    if picture:
        save(asc.blaze.draw_tiles(tiling, sizes), picture)


if __name__ == "__main__":
    main()
