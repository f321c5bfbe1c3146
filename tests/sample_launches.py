"""One small launch of each sample, caught before it runs."""

import contextlib
import copy
import functools

import attrs
import numpy as np

import add
import ascdsl as asc
import batched_bias
import gelu
import matmul
import matmul_leakyrelu
import matmul_leakyrelu_basic
import matmul_leakyrelu_ladder as ladder
import softmax
from ascdsl.runtime.kernels import intercepting


def noise(*shape, dtype=np.float16):
    return np.random.default_rng(sum(shape)).uniform(-1, 1, shape).astype(dtype)


def factors(sample):
    return noise(sample.M, sample.K), noise(sample.K, sample.N)


def top_rung():
    *_, (_, design) = ladder.rungs()
    return ladder.run(*factors(ladder), design)


RUNS = {
    "add": lambda: add.run(noise(40_001), noise(40_001)[::-1].copy()),
    "batched_bias": lambda: batched_bias.run(noise(6, 32, 48), noise(6, 48, 15), noise(6, 15)),
    "gelu": lambda: gelu.run(noise(9000, dtype=np.float32), asc.get_target().arch == 3510),
    "matmul": lambda: matmul.run(noise(300, 600), noise(270, 600)),
    "matmul_leakyrelu": lambda: matmul_leakyrelu.run(
        *factors(matmul_leakyrelu), noise(matmul_leakyrelu.N, dtype=np.float32)
    ),
    "matmul_leakyrelu_basic": lambda: matmul_leakyrelu_basic.run(*factors(matmul_leakyrelu_basic)),
    "matmul_leakyrelu_ladder": top_rung,
    "softmax": lambda: softmax.run(noise(9, 1001, dtype=np.float32)),
}


class _Caught(Exception):
    pass


@functools.cache
def _caught(sample, target):
    launches = []

    def catch(launch, proceed):
        launches.append(launch)
        raise _Caught

    with asc.options(target=target), intercepting(catch), contextlib.suppress(_Caught):
        RUNS[sample]()
    return launches[0]


def launch_of(sample, target):
    launch = _caught(sample, target)
    return attrs.evolve(launch, arguments=copy.deepcopy(launch.arguments))
