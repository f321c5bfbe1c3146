"""How fast real operators simulate, as multiples of the same job in float32 numpy.

Each kernel is compiled by a small launch. Its first launch on new data is then timed, with
results, checks and timing on. numpy gets the best of two runs, on data that is already float32.
The last rows are the costs of single things, from `unit_costs.py`.

python benchmarks/operators.py [NAME]... [--scale 0.1] [--clock cpu]
"""

import functools
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

import ascdsl as asc

sys.path.extend(
    str(Path(__file__).resolve().parents[1] / "samples" / n) for n in ("", "llm", "mixed")
)

import irregular
import matmuls
import unit_costs

import add_rmsnorm
import common
import matmul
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
    warm_up: float = 0.001
    """The size of the launch that compiles the kernel, as a share of the job's."""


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


def ragged_job(warm_up):
    kernel = irregular.ragged_inputs, irregular.run_ragged, irregular.ragged_reference
    return Job(10 << 17, *kernel, np.array_equal, 20, warm_up=warm_up)


def matmul_job(dtype):
    inputs = functools.partial(matmuls.inputs, dtype=dtype)
    return Job(8192, inputs, matmuls.run, matmuls.reference, np.array_equal, 2)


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
    "ragged": ragged_job(warm_up=0.1),
    "ragged-all-counts-new": ragged_job(warm_up=0.001),
    "matmul-half": Job(
        8192,
        functools.partial(matmuls.inputs, dtype=np.float16),
        lambda a, b: matmul.run(a, b)[0],
        matmuls.reference,
        common.close,
        1.4,
    ),
    "matmul-int8": matmul_job(np.int8),
    "matmul-bfloat16": matmul_job(common.BF16),
    "matmul-float32": matmul_job(np.float32),
}
COSTS = {
    "new-address": (unit_costs.new_address, "x a repeated one", 1.1),
    "new-count-in-registers": (unit_costs.new_count_in_registers, "x a repeated one", 2),
    "scalar-read": (unit_costs.scalar_read, "us", 10),
    "compile-flash-attention": (unit_costs.compile_flash_attention, "s", 0.7),
    "insert-sync": (unit_costs.insert_sync, "x the compile without it", 3),
}


def measure(job, size, clock):
    """The seconds that the simulator and numpy take."""
    job.run(*job.inputs(max(int(size * job.warm_up), 1)))
    given = job.inputs(size)
    widened = [each if each.dtype == np.int32 else common.floats(each) for each in given]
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
@click.argument("names", nargs=-1, type=click.Choice([*JOBS, *COSTS]))
@click.option("--scale", default=1.0, help="Multiplies the size of each job.")
@click.option("--clock", type=click.Choice(list(CLOCKS)), default="wall", help="cpu sums threads.")
def main(names, scale, clock):
    for name in names or (*JOBS, *COSTS):
        if name in COSTS:
            cost, unit, limit = COSTS[name]
            figure = cost(CLOCKS[clock])
        else:
            job = JOBS[name]
            with asc.options(target=job.target):
                ours, numpys = measure(job, max(int(job.size * scale), 1), CLOCKS[clock])
            figure, unit, limit = ours / numpys, f"x numpy's {numpys:.3f} s", job.limit
        verdict = "  MISSED" * (figure > limit)
        print(f"{name:<24}{figure:8.2f} {unit:<26}(target {limit}){verdict}", flush=True)


if __name__ == "__main__":
    main()
