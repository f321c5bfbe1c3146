"""One small launch of each sample, caught before it runs."""

import contextlib
import copy
import dataclasses
import functools
from unittest import mock

import attrs
import numpy as np

import add
import ascdsl as asc
import batched_bias
import flash_attention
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
    return ladder.run(noise(128, 96), noise(96, 64), dataclasses.replace(design, side=32))


def high_level():
    sizes = {"M": 64, "N": 32, "K": 32, "BASE_M": 32, "BASE_N": 16, "BASE_K": 16}
    with mock.patch.multiple(matmul_leakyrelu, **sizes):
        return matmul_leakyrelu.run(*factors(matmul_leakyrelu), noise(32, dtype=np.float32))


RUNS = {
    "add": lambda: add.run(noise(40_001), noise(40_001)[::-1].copy()),
    "batched_bias": lambda: batched_bias.run(noise(6, 32, 48), noise(6, 48, 15), noise(6, 15)),
    "flash_attention": lambda: flash_attention.run(noise(33, 16), noise(65, 16), noise(65, 16)),
    "gelu": lambda: gelu.run(noise(9000, dtype=np.float32), asc.get_target().arch == 3510),
    "matmul": lambda: matmul.run(noise(300, 600), noise(270, 600)),
    "matmul_leakyrelu": high_level,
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
