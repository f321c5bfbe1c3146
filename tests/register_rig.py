"""What the tests of register instructions share."""

import numpy as np

import ascdsl as asc
from ascdsl import reg
from vector_rig import run

ON = 21
"""The lanes that `mask` enables."""


def in_function(body, ctrl=(), **arrays):
    """`ctrl` has the bits of CTRL to change, with their values."""

    def call(**tensors):
        for bit, value in dict(ctrl).items():
            asc.set_ctrl_spr(bit, bit, value)
        reg.vf_call(body, **tensors)

    return run(call, "dav-3510", **arrays)


def loaded(tensor):
    register = reg.RegTensor(tensor.dtype)
    reg.load_align(register, tensor)
    return register


def at_front(values, like):
    return np.pad(np.asarray(values), (0, len(like) - len(values)))


def every_other(values, first, step=2):
    spread = np.zeros(len(values) * step, values.dtype)
    spread[first::step] = values
    return spread
