"""How fast real operators simulate, as multiples of the same job in float32 numpy.

Each kernel is compiled by a small launch. Its first launch on new data is then timed, with
results, checks and timing on. numpy gets the best of two runs, on data that is already float32.

python benchmarks/operators.py [NAME]... [--scale 0.1] [--clock cpu]
"""

import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

import ascdsl as asc

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "samples" / "llm"))

import irregular

import add_rmsnorm
import common
import paged_attention
import rope
import topk_gating

CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}


class Job(NamedTuple):
    size: int
    inputs: Callable[[int], tuple[Any, ...]]
    run: Callable[..., Any]
    reference: Callable[..., Any]
    matches: Callable[[Any, Any], bool]
    limit: float
    target: str = "dav-2201"


def rotated(x, positions, table):
    rope.run(x, positions, table)
    return x


def norm_job(registers, limit, target):
    return Job(
        4096,
        lambda tokens: add_rmsnorm.inputs(tokens, 7168),
        lambda *given: add_rmsnorm.run(*given, registers)[0],
        add_rmsnorm.reference,
        add_rmsnorm.matches,
        limit,
        target,
    )


JOBS = {
    "rmsnorm": norm_job(False, 1.5, "dav-2201"),
    "rmsnorm-registers": norm_job(True, 2, "dav-3510"),
    "rope": Job(8192, lambda n: rope.inputs(n, 40), rotated, rope.reference, common.close, 2),
    "top-8": Job(
        32768,
        lambda tokens: (common.noise(tokens, topk_gating.EXPERTS),),
        lambda logits: topk_gating.run(logits)[0],
        topk_gating.reference,
        topk_gating.matches,
        3,
    ),
    "paged-attention": Job(
        64,
        lambda sequences: paged_attention.inputs(sequences, 4096, seed=sequences),
        lambda *given: paged_attention.run(*given)[0],
        paged_attention.reference,
        lambda got, want: common.close(got, want, atol=2**-6),
        4,
    ),
    "table": Job(
        32768,
        irregular.table_inputs,
        irregular.run_table,
        irregular.table_reference,
        np.array_equal,
        10,
    ),
    "ragged": Job(
        10 << 17,
        irregular.ragged_inputs,
        irregular.run_ragged,
        irregular.ragged_reference,
        np.array_equal,
        20,
    ),
}


def measure(job, size, clock):
    """The seconds that the simulator and numpy take."""
    job.run(*job.inputs(max(job.size // 1000, 1)))
    given = job.inputs(size)
    widened = [common.floats(each) if each.dtype == common.BF16 else each for each in given]
    wanted = job.reference(*widened)
    numpys = min(timeit.repeat(lambda: job.reference(*widened), timer=clock, number=1, repeat=2))
    time.sleep(0.3)  # BLAS threads spin for a while after a call
    start = clock()
    got = job.run(*given)
    ours = clock() - start
    if not job.matches(got, wanted):
        raise click.ClickException("the result differs from numpy's")
    return ours, numpys


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(JOBS)))
@click.option("--scale", default=1.0, help="Multiplies the size of each job.")
@click.option("--clock", type=click.Choice(list(CLOCKS)), default="wall", help="cpu sums threads.")
def main(names, scale, clock):
    for name in names or JOBS:
        job = JOBS[name]
        with asc.options(target=job.target):
            ours, numpys = measure(job, max(int(job.size * scale), 1), CLOCKS[clock])
        verdict = "  MISSED" * (ours > job.limit * numpys)
        print(
            f"{name:<20}{ours:7.3f} s, numpy {numpys:6.3f} s:{ours / numpys:7.2f} x "
            f"(target {job.limit}){verdict}",
            flush=True,
        )


if __name__ == "__main__":
    main()
