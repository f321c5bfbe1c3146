"""The jobs that `speed.py` times: a kernel, its inputs, and the same work in numpy."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import irregular
import matmuls
import numpy as np

import add
import add_rmsnorm
import ascdsl as asc
import common
import gelu
import matmul
import paged_attention
import rope
import topk_gating

ON_3510 = {"target": "dav-3510"}


class Job(NamedTuple):
    size: int
    inputs: Callable[[int], tuple[Any, ...]]
    run: Callable[..., Any]
    reference: Callable[..., Any]
    matches: Callable[[Any, Any], bool]
    limit: float | None
    options: Mapping[str, Any] = {}
    warm_up: float = 0.001
    """The size of the launch that compiles the kernel, as a share of the job's."""
    power: int = 1
    """The work grows with this power of the size."""


def rotated(x, positions, table):
    rope.run(x, positions, table)
    return x


def norm_job(registers, limit, options):
    return Job(
        4096,
        lambda tokens: add_rmsnorm.inputs(tokens, 7168),
        lambda *given: add_rmsnorm.run(*given, registers)[0],
        add_rmsnorm.reference,
        add_rmsnorm.matches,
        limit,
        options,
    )


def ragged_job(warm_up, limit):
    kernel = irregular.ragged_inputs, irregular.run_ragged, irregular.ragged_reference
    return Job(10 << 17, *kernel, np.array_equal, limit, warm_up=warm_up)


def matmul_job(dtype):
    inputs = functools.partial(matmuls.inputs, dtype=dtype)
    return Job(8192, inputs, matmuls.run, matmuls.reference, np.array_equal, 2, power=3)


def half_matmul_job(limit, **options):
    inputs = functools.partial(matmuls.inputs, dtype=np.float16)
    kernel = inputs, lambda a, b: matmul.run(a, b)[0], matmuls.reference
    return Job(8192, *kernel, common.close, limit, options, power=3)


def blaze_matmul(a, b):
    return asc.blaze.matmul(a, b, trans_b=True)[0]


def random_rows(count, arrays):
    return tuple(np.random.default_rng(count).random((arrays, count, 8192), np.float32))


def gelu_job(registers, options):
    def reference(x):
        return x / (1 + np.exp(-gelu.SCALE * (x + gelu.CUBIC * (x * x * x))))

    kernel = lambda rows: random_rows(rows, 1), lambda x: gelu.run(x, registers)[0], reference
    return Job(8192, *kernel, common.close, 5, options)


JOBS = {
    "rmsnorm": norm_job(False, 1.5, {}),
    "rmsnorm-registers": norm_job(True, 2, ON_3510),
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
    "ragged": ragged_job(0.1, 20),
    "ragged-all-counts-new": ragged_job(0.001, None),
    "add": Job(
        8192,
        lambda rows: random_rows(rows, 2),
        lambda x, y: add.run(x, y, add.Tiling(4096))[0],
        np.add,
        np.array_equal,
        5,
    ),
    "gelu": gelu_job(False, {}),
    "gelu-registers": gelu_job(True, ON_3510),
    "matmul-half": half_matmul_job(1.4),
    "matmul-int8": matmul_job(np.int8),
    "matmul-bfloat16": matmul_job(common.BF16),
    "matmul-float32": matmul_job(np.float32),
    "matmul-half-3510": half_matmul_job(2, **ON_3510),
    "matmul-blaze": half_matmul_job(2.5)._replace(run=blaze_matmul),
    "matmul-no-numerics": half_matmul_job(0.6, numerics=False),
}
