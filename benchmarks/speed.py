"""How fast the simulator runs, as ratios to float32 numpy.matmul in the same run.

python benchmarks/speed.py [--size 8192] [--target dav-2201]
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import click
import numpy as np
import psutil

import ascdsl as asc

SAMPLES = Path(__file__).resolve().parent.parent / "samples"
sys.path.insert(0, str(SAMPLES))

import add  # noqa: E402
import matmul  # noqa: E402


def best_seconds(job, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def peak_growth(job):
    """The most that resident memory grows while the job runs, in bytes."""
    process, done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def watch():
        while not done.wait(0.01):
            seen.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    job()
    done.set()
    watcher.join()
    return max(seen) - seen[0]


def show(what, value, unit, limit):
    verdict = "" if value <= limit else "  MISSED"
    print(f"{what:<44}{value:8.2f} {unit:<8} (target {limit}){verdict}", flush=True)


def matmuls(size, repeats, variants):
    a, b = matmul.random_halves(size, size, 1), matmul.random_halves(size, size, 2)
    c, tiling = np.ones((size, size), np.float16), matmul.make_tiling(size, size, size)
    left, right = a.astype(np.float32), b.astype(np.float32)
    reference = best_seconds(lambda: np.matmul(left, right), repeats)
    time.sleep(0.5)  # BLAS threads spin for a while after a call
    print(f"{size}-cubed: numpy takes {reference:.3f} s")

    def launch():
        matmul.matmul[tiling.blocks](a, b, c, tiling)

    for name, options, limit in variants:
        with asc.options(**options):
            show(f"  {name}", best_seconds(launch, repeats) / reference, "x numpy", limit)
    show("  memory beyond the operands", peak_growth(launch) / 2**30, "GiB", 1)


def small_launch():
    x, y, z = np.ones((3, 7 * 256), np.float16)  # 7 tiles of 12 instructions, and 16 around them
    seconds = best_seconds(lambda: add.add[1](x, y, z, x.size, 256), 50)
    show("a launch of 100 instructions", seconds * 1000, "ms", 5)


def start_up(target):
    command = [sys.executable, SAMPLES / "add.py", "--size", "64", "--target", target]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}

        def start():
            subprocess.run(command, env=environment, check=True, capture_output=True)

        show("first start", best_seconds(start, 1), "s", 30)
        show("later starts", best_seconds(start, 3), "s", 2)


@click.command()
@click.option("--size", default=8192, help="Of the large matmul.")
@click.option("--target", default="dav-2201")
@click.option("--start-up/--no-start-up", "starts", default=True)
def main(size, target, starts):
    with asc.options(target=target):
        small_launch()
        matmuls(1024, 10, [("results, checks and timing", {}, 5)])
        large = [
            ("results, checks and timing", {}, 2),
            ("checks and timing", {"numerics": False}, 0.6),
            ("timing alone", {"numerics": False, "check": False}, 0.3),
        ]
        matmuls(size, 2, large)
    if starts:
        start_up(target)


if __name__ == "__main__":
    main()
