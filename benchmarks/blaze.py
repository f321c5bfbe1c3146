"""What each part of the Blaze schedule buys, and how the whole compares at 8192 cubed.

python benchmarks/blaze.py parts
python benchmarks/blaze.py large
"""

import sys
from pathlib import Path

import click
import numpy as np

import ascdsl as asc

SAMPLES = Path(__file__).resolve().parent.parent / "samples"
sys.path[:0] = str(SAMPLES), str(SAMPLES / "blaze")

import matmul  # noqa: E402
from blaze_matmul import tiling_for  # noqa: E402

TARGETS = ("dav-2201", "dav-3510")


class RowByRow(asc.blaze.MatmulBlockScheduler):
    def locate(self, index, rows, columns):
        return divmod(index, columns)


def without_the_walk(tiling):
    return {"tiling": tiling, "policy": RowByRow}


def without_merging(tiling):
    return {"tiling": tiling.replace(m_base_tail_split_cnt=1, n_base_tail_split_cnt=1)}


def without_splitting(tiling):
    return {"tiling": tiling.replace(m_tail_cnt=1, n_tail_cnt=1)}


PARTS = {"walk": without_the_walk, "merging": without_merging, "splitting": without_splitting}
SHAPES = [
    (2048, 16384, 8192),  # B is larger than L2
    (784, 2048, 4096),  # a last row of tiles 16 high
    (1536, 1536, 4096),
    (1280, 1280, 4096),  # a few tiles more than whole rounds
    (2100, 2350, 4096),
    (4096, 4096, 4096),
]


def modelled_us(m, n, k, **schedule):
    a, b = np.zeros((m, k), np.float16), np.zeros((n, k), np.float16)
    return asc.blaze.matmul(a, b, trans_b=True, **schedule)[1].task_us


@click.group(help=__doc__)
def main():
    pass


@main.command()
def parts():
    """The modelled time, and how much it grows with one part switched off."""
    print(f"| Target | M, N, K | Time | {' | '.join(f'No {name}' for name in PARTS)} |")
    print("|---" * (3 + len(PARTS)) + "|")
    for target in TARGETS:
        with asc.options(target=target, numerics=False, check=False):
            for shape in SHAPES:
                tiling = tiling_for(*shape, trans_b=True)
                full = modelled_us(*shape, tiling=tiling)
                losses = (modelled_us(*shape, **off(tiling)) / full - 1 for off in PARTS.values())
                cells = [target, ", ".join(map(str, shape)), f"{full:.0f} us"]
                print(f"| {' | '.join([*cells, *(f'{loss:+z.0%}' for loss in losses)])} |")


@main.command()
@click.option("--size", type=click.IntRange(1), default=8192)
def large(size):
    """The modelled time beside that of samples/matmul.py."""
    a = b = np.zeros((size, size), np.float16)
    for target in TARGETS:
        with asc.options(target=target, numerics=False, check=False):
            ours, sample = modelled_us(size, size, size), matmul.run(a, b)[1].task_us
        print(f"{target}: {ours:.1f} us, and the sample takes {sample:.1f} us")


if __name__ == "__main__":
    main()
