"""The conversions that processors without F16C use, against numpy's."""

import numpy as np
import pytest
from llvmlite import ir

from ascdsl_backends.interpreter.native import halves
from ascdsl_backends.interpreter.native.compiler import entry
from ascdsl_backends.interpreter.native.intrinsics import (
    F32,
    I16,
    INT,
    VOID,
    primitive,
    read,
    write,
)

HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16)


def converted(convert, element, lanes, source, dtype):
    kind = element if lanes == 1 else ir.VectorType(element, lanes)

    @primitive(VOID, INT, INT)
    def one(builder, to, at):
        write(builder, to, convert(builder, read(builder, at, kind)))

    @entry
    def every(result, given):
        for index in range(0, len(given), lanes):
            one(result[index:].ctypes.data, given[index:].ctypes.data)

    result = np.zeros(len(source), dtype)
    every(result.view(f"u{result.itemsize}"), source.view(f"u{source.itemsize}"))
    return result


def assert_same(got, expected):
    numbers = ~np.isnan(expected)
    assert got[numbers].tobytes() == expected[numbers].tobytes()
    assert np.isnan(got[~numbers]).all()


@pytest.mark.parametrize("lanes", [1, 16])
def test_every_half_widens(lanes):
    got = converted(halves.widen_in_software, I16, lanes, HALVES, np.float32)
    assert_same(got, HALVES.astype(np.float32))


@pytest.mark.parametrize("lanes", [1, 16])
def test_floats_at_and_beside_every_tie_narrow(lanes):
    ties = np.arange(1 << 20, dtype=np.uint32) << 12
    floats = np.concatenate([ties - 1, ties, ties + 1]).view(np.float32)
    with np.errstate(all="ignore"):
        expected = floats.astype(np.float16)
    assert_same(converted(halves.narrow_in_software, F32, lanes, floats, np.float16), expected)
