"""The sizes come from GetEndAddress in the vendor's kernel_pop_stack_buffer.h."""

import numpy as np
import pytest

import ascdsl as asc


@asc.jit
def size_of_the_rest(y):
    pipe, buffer = asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
    pipe.init_buffer(buf=buffer, len=1024)
    rest = asc.LocalTensor(asc.uint8)
    asc.pop_stack_buffer(rest)
    asc.GlobalTensor(y).set_value(0, rest.get_size())


@pytest.mark.parametrize(("target", "end"), [("dav-2201", 196_480), ("dav-3510", 253_952)])
def test_it_ends_where_the_vendors_does(target, end):
    y = np.zeros(1, np.int32)
    with asc.options(target=target):
        size_of_the_rest[1](y)
    assert y[0] == end - 1024
