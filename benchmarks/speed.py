"""Every figure of docs/reference/speed.md, each from a process of its own.

It takes about twelve minutes.

python benchmarks/speed.py [NAME]... [--scale 0.1] [--clock cpu] [--trials 5]

A job's kernel is compiled by a small launch. Its first launch on new data is then timed, as a
multiple of the same job in numpy, on data that is already float32. A short measurement is made in
several processes, and their median counts.
"""

import multiprocessing
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np
import psutil

import ascdsl as asc

sys.path.extend(
    str(Path(__file__).resolve().parents[1] / "samples" / n) for n in ("", "llm", "mixed", "blaze")
)

from operators import JOBS
from unit_costs import COSTS

import common

CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}
PATIENCE = 20
"""Seconds. No further trial of a figure starts after them."""
LONG_ENOUGH = 2
"""Seconds. If numpy takes less, it gets the best of three runs."""


def timed(job, clock):
    start = clock()
    return job(), clock() - start


def with_peak_growth(job):
    """What the job returns, and the most that resident memory grows while it runs, in bytes."""
    process, done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def watch():
        while not done.wait(0.05):
            seen.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    result = job()
    done.set()
    return result, max(*seen, process.memory_info().rss) - seen[0]


def numpy_side(job, given, clock):
    widened = [each if each.dtype == np.int32 else common.floats(each) for each in given]
    wanted, seconds = timed(lambda: job.reference(*widened), clock)
    for _ in range(2 if seconds < LONG_ENOUGH else 0):
        seconds = min(seconds, timed(lambda: job.reference(*widened), clock)[1])
    time.sleep(0.3)  # BLAS threads spin for a while after a call
    return wanted, seconds


def measure_job(job, scale, clock):
    size = max(int(job.size * scale ** (1 / job.power)), 1)
    with asc.options(**job.options):
        job.run(*job.inputs(max(int(size * job.warm_up), 1)))
        given = job.inputs(size)
        wanted, numpys = numpy_side(job, given, clock)
        (got, ours), growth = with_peak_growth(lambda: timed(lambda: job.run(*given), clock))
    if job.options.get("numerics", True):
        if not job.matches(got, wanted):
            raise click.ClickException("the result differs from numpy's")
        results = got if isinstance(got, tuple) else [got]
        growth -= sum(each.nbytes for each in results if each is not given[0])
    memory = max(growth, 0) / 2**30
    return ours / numpys, f"x numpy's {numpys:.3f} s, {memory:.2f} GiB more", job.limit


def measure(name, scale, clock):
    if name in JOBS:
        return measure_job(JOBS[name], scale, CLOCKS[clock])
    cost, unit, limit = COSTS[name]
    return cost(CLOCKS[clock]), unit, limit


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([*JOBS, *COSTS]))
@click.option("--scale", default=1.0, help="Multiplies the work of each job.")
@click.option("--clock", type=click.Choice(list(CLOCKS)), default="wall", help="cpu sums threads.")
@click.option("--trials", type=click.IntRange(1), default=5, help="For a short measurement.")
def main(names, scale, clock, trials):
    for name in names or (*JOBS, *COSTS):
        found, start = [], time.perf_counter()
        while len(found) < trials and time.perf_counter() - start < PATIENCE:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                found.append(process.submit(measure, name, scale, clock).result())
        found.sort()
        figure, unit, limit = found[len(found) // 2]
        spread = f"{found[0][0]:.2f} to {found[-1][0]:.2f}" if found[1:] else ""
        verdict = f"(target {limit})" + "  MISSED" * (figure > limit) if limit else ""
        print(f"{name:<26}{figure:8.2f} {unit:<36}{spread:<18}{verdict}", flush=True)


if __name__ == "__main__":
    main()
