"""How data that nothing wrote passes through the instructions that cross lanes."""

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import CMPMODE, SelMode
from vector_rig import run

DENSE = asc.BinaryRepeatParams()


def mask_the_tail(out, x, bits):
    asc.compare_scalar(bits, x, 0, CMPMODE.GT, 64)
    asc.select(out, bits, x, 0, SelMode.VSEL_TENSOR_SCALAR_MODE, 20)


def transpose(out, x, bits, rows):
    halves = x.reinterpret_cast(asc.half)
    asc.transpose(halves, halves)
    asc.copy(out.reinterpret_cast(asc.half), halves, rows, 4, asc.CopyRepeatParams(1, 1, 1, 1))


# The first 20 floats of x are written. Each call is clean, and its twin lets the rest reach `out`.
TWINS = {
    "add": lambda n: lambda out, x, bits: asc.add(out, x, x, 20 + n),
    "reduce_sum": lambda n: lambda out, x, bits: asc.reduce_sum(out, x, x, 20 + n),
    "whole_reduce_max": lambda n: (
        lambda out, x, bits: asc.whole_reduce_max(out, x, 20 + n, 1, 1, 1, 8)
    ),
    "block_reduce_sum": lambda n: (
        lambda out, x, bits: asc.block_reduce_sum(out, x, 1, 20 + n, 1, 1, 8)
    ),
    "transpose": lambda n: lambda out, x, bits: transpose(out, x, bits, 3 + n),
    "brcb": lambda n: lambda out, x, bits: asc.brcb(out, x[8 + 8 * n :], 1, asc.BrcbRepeatParams()),
    "select": lambda n: (
        mask_the_tail
        if n == 0
        else lambda out, x, bits: asc.select(out, bits, x, x, SelMode.VSEL_TENSOR_TENSOR_MODE, 20)
    ),
}


def findings(call):
    def body(out, tmp):
        x = tmp.reinterpret_cast(asc.float32)
        asc.duplicate(x, 1, 20)
        call(out, x, tmp[512:])

    try:
        return [each.kind for each in run(body, out=np.zeros(64, np.float32), scratch=544).warnings]
    except asc.KernelError as error:
        return [each.kind for each in error.diagnostics]


@pytest.mark.parametrize("name", TWINS)
def test_only_the_lanes_that_reach_a_result_count(name):
    assert findings(TWINS[name](0)) == []
    assert findings(TWINS[name](1)) == ["uninitialized"]
