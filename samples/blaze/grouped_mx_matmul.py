"""The grouped matmul of fp8 or fp4 with MX scales, on dav-3510.

python samples/blaze/grouped_mx_matmul.py --format fp4 700 0 37 1200 263
"""

import click

import ascdsl as asc
from blaze_matmul import conclude
from grouped_matmul import SIZES, reference
from mx_matmul import format_option, quantised_noise, restored


@click.command(help=__doc__)
@click.argument("sizes", type=click.IntRange(0), nargs=-1)
@click.option("--shape", type=click.IntRange(1), nargs=2, default=(1536, 1024), help="N K")
@format_option
def main(sizes, shape, name):
    sizes, (n, k) = sizes or SIZES, shape
    a, b = quantised_noise((sum(sizes), k), name, 1), quantised_noise((len(sizes), n, k), name, 2)
    with asc.options(target="dav-3510"):
        c, report = asc.blaze.grouped_mx_matmul(*a, *b, sizes, trans_b=True)
    conclude(c, report, lambda: reference(restored(*a), restored(*b).swapaxes(1, 2), sizes))


if __name__ == "__main__":
    main()
