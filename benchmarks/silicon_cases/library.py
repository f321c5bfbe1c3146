"""The vendor's library operators inside real networks, on a 910B4-1.

Their kernels are not published. Blaze stands in for the matmuls, and a plain loop for the Adds.
"""

import csv
import json
import math
from pathlib import Path

import numpy as np

import ascdsl as asc
from silicon_cases.streaming import in_gm, in_ub, stream

TARGET = "Ascend910B4-1"
CHUNK = 8192


def matmul(case, cores, shrink):
    """The case is a name such as "8x128x4096" or "8x64x7168+bias"."""
    shape, _, biased = case.partition("+")
    (m, n, k), dtype = map(int, shape.split("x")), asc.bfloat16.numpy
    a, b = np.zeros((m, k), dtype), np.zeros((n, k), dtype)
    bias = np.zeros(n, np.float32) if biased else None
    return asc.blaze.matmul(a, b, bias=bias, trans_b=True, split_k=1)[1]


class Sum:
    """dav-2201 adds bfloat16 by way of float32."""

    @asc.jit
    def __init__(self, x, y, z, length):
        self.gm, self.length = [in_gm(each) for each in (x, y, z)], length
        halves = in_ub(asc.bfloat16, tuple(range(0, 12 * CHUNK, 2 * CHUNK)), CHUNK)
        self.x, self.y, self.z = halves[:2], halves[2:4], halves[4:]
        self.wide = in_ub(asc.float32, (12 * CHUNK, 16 * CHUNK + 256), CHUNK)

    @asc.jit
    def count(self, tile):
        return min(CHUNK, self.length - tile * CHUNK)

    @asc.jit
    def load(self, tile, slot):
        asc.data_copy(self.x[slot], self.gm[0][tile * CHUNK :], self.count(tile))
        asc.data_copy(self.y[slot], self.gm[1][tile * CHUNK :], self.count(tile))

    @asc.jit
    def compute(self, tile, slot):
        (x, y), count = self.wide, self.count(tile)
        asc.cast(x, self.x[slot], asc.RoundMode.CAST_NONE, count)
        asc.cast(y, self.y[slot], asc.RoundMode.CAST_NONE, count)
        asc.pipe_barrier(asc.PipeID.PIPE_V)
        asc.add(x, x, y, count)
        asc.pipe_barrier(asc.PipeID.PIPE_V)
        asc.cast(self.z[slot], x, asc.RoundMode.CAST_RINT, count)

    @asc.jit
    def store(self, tile, slot):
        asc.data_copy(self.gm[2][tile * CHUNK :], self.z[slot], self.count(tile))


@asc.jit
def add_kernel(x, y, z, count):
    asc.init_soc_state()
    share = asc.ceildiv(count, 256 * asc.get_block_num()) * 256
    first = min(asc.get_block_idx() * share, count)
    length = min(share, count - first)
    stream(Sum(x + first, y + first, z + first, length), asc.ceildiv(length, CHUNK), 2)


def add(case, cores, shrink):
    count = math.prod(map(int, case.split("x")))
    return add_kernel[cores](*(np.zeros(count, asc.bfloat16.numpy) for _ in range(3)), count)


def lines():
    """The matmuls, and the Adds of two bfloat16 tensors of one shape, as lines of the tables."""

    def read(name):
        with (Path(__file__).parent / "measured/library" / name).open(encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def line(sample, case, unit, given):
        names = {"sample": sample, "case": case, "target": TARGET, "unit": unit}
        return names | {"cores": given["blocks"], "task_us": given["median_us"]}

    for each in read("matmuls.csv"):
        case = "x".join(each[size] for size in "mnk") + "+bias" * int(each["bias"])
        yield line("library_matmul", case, "aic", each)
    for each in read("elementwise.csv"):
        shapes = json.loads(each["inputs"])
        if (each["op"], each["dtypes"]) == ("Add", "bfloat16,bfloat16") and shapes[0] == shapes[1]:
            yield line("library_add", "x".join(map(str, shapes[0])), "aiv", each)
