"""How fast vector kernels run with checks and timing on, as ratios to the same formula in numpy.

python benchmarks/vector_speed.py [--size 8192] [--clock cpu]
"""

import sys
import time
import timeit
from pathlib import Path

import click
import numpy as np

import ascdsl as asc

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "samples"))

import add
import gelu

LIMIT = 5
CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}


def numpy_gelu(x):
    return x / (1 + np.exp(-gelu.SCALE * (x + gelu.CUBIC * (x * x * x))))


@click.command()
@click.option("--size", type=click.IntRange(1), default=8192, help="Rows and columns (8192).")
@click.option("--clock", type=click.Choice(list(CLOCKS)), default="wall", help="cpu sums threads.")
def main(size, clock):
    x, y = np.random.default_rng(0).random((2, size, size), np.float32)
    a, b = x.astype(np.float16), y.astype(np.float16)
    cases = [
        ("add, half", "dav-2201", lambda: add.run(a, b)[0], lambda: a + b),
        ("add, float32", "dav-2201", lambda: add.run(x, y, add.Tiling(4096))[0], lambda: x + y),
        ("GELU, count form", "dav-2201", lambda: gelu.run(x)[0], lambda: numpy_gelu(x)),
        ("GELU, register form", "dav-3510", lambda: gelu.run(x, True)[0], lambda: numpy_gelu(x)),
    ]
    for name, target, kernel, formula in cases:
        with asc.options(target=target):
            if not np.array_equal(kernel(), formula()):
                raise click.ClickException(f"{name}: the result differs from numpy's")
            ours, numpys = (
                min(timeit.repeat(job, timer=CLOCKS[clock], number=1, repeat=3))
                for job in (kernel, formula)
            )
        verdict = "  MISSED" * (ours > LIMIT * numpys)
        print(
            f"{name:<22}{ours:7.3f} s, numpy {numpys:6.3f} s:{ours / numpys:6.2f} x "
            f"(target {LIMIT}){verdict}",
            flush=True,
        )


if __name__ == "__main__":
    main()
