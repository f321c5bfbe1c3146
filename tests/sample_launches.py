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
import moe
import mx_matmul
import property_testing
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


def quantised(*shapes, form):
    return [
        part
        for seed, shape in enumerate(shapes)
        for part in mx_matmul.quantised_noise(shape, form, seed)
    ]


POLLING = ("flash_attention", "matmul_leakyrelu")
"""Their cube core polls for the requests of a Matmul."""
ONLY_ON_3510 = {"batched_bias", "grouped_mx_matmul", "mx_matmul"}
RUNS = {
    "blaze_matmul": lambda: asc.blaze.matmul(noise(20, 600), noise(600, 30), bias=noise(30)),
    "grouped_matmul": lambda: asc.blaze.grouped_matmul(
        noise(20, 600), noise(3, 600, 16), [7, 0, 13]
    ),
    "grouped_mx_matmul": lambda: asc.blaze.grouped_mx_matmul(
        *quantised((20, 128), (3, 16, 128), form="fp4"), [7, 0, 13], trans_b=True
    ),
    "mx_matmul": lambda: asc.blaze.mx_matmul(
        *quantised((20, 1152), (30, 1152), form="e4m3"), trans_b=True
    ),
    "moe_gather": lambda: moe.gather[1](noise(3, 32), np.int32([2, 0, 1, 2]), noise(4, 32), 4, 32),
    "moe_silu": lambda: moe.silu[1](noise(5000), noise(5000), 5000),
    "moe_combine": lambda: moe.combine[1](
        noise(3, 32),
        np.int32([0, 2, 1, -1]),
        noise(3, dtype=np.float32),
        noise(2, 32, dtype=np.float32),
        2,
        2,
        32,
    ),
    "property_testing": lambda: property_testing.trial(200),
    "add": lambda: add.run(noise(40_001), noise(40_001)[::-1].copy()),
    "batched_bias": lambda: batched_bias.run(noise(6, 32, 48), noise(6, 48, 15), noise(6, 15)),
    "flash_attention": lambda: flash_attention.run(noise(2, 16), noise(65, 16), noise(65, 16)),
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
