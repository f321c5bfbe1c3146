"""Runs calls of asc.adv on numpy arrays, under the checker."""

import ml_dtypes
import numpy as np

import ascdsl as asc
from ascdsl_isa.machine.dtypes import dtype_of

UB = asc.TPosition.VECCALC
BF16 = ml_dtypes.bfloat16
UNTOUCHED = 77


def out(shape, dtype=np.float32):
    """Room for a result. What the call must not write keeps the value UNTOUCHED."""
    return np.full(shape, UNTOUCHED, dtype)


def normal(shape, dtype=np.float32, mean=0, spread=1, seed=0):
    return np.random.default_rng(seed).normal(mean, spread, shape).astype(dtype)


def wide(array):
    return np.asarray(array).astype(np.float64)


def assert_close(found, expected, units=4):
    """Within so many units in the last place of the largest expected value."""
    expected = np.broadcast_to(expected, found.shape)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    error = units * float(ml_dtypes.finfo(found.dtype).eps) * scale
    np.testing.assert_allclose(wide(found), expected, rtol=0, atol=error)


@asc.jit(auto_sync=False)
def _kernel(memory, numbers, body: asc.ConstExpr, layout: asc.ConstExpr, size: asc.ConstExpr):
    asc.init_soc_state()
    stored, whole = asc.GlobalTensor(memory), asc.LocalTensor(asc.uint8, UB, 0, size)
    asc.data_copy(whole, stored, size)
    asc.set_flag(asc.HardEvent.MTE2_S, 0)
    asc.wait_flag(asc.HardEvent.MTE2_S, 0)
    body(*[asc.LocalTensor(dtype, UB, at, count) for dtype, at, count in layout], *numbers)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(stored, whole, size)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def run(body, *arguments, constant=False):
    """Calls `body` with a tensor for each array, and updates the arrays.

    The numbers, which come last, are run-time values unless they are `constant`.
    """
    arrays = [each for each in arguments if isinstance(each, np.ndarray)]
    numbers = arguments[len(arrays) :]
    starts = np.cumsum([0, *(asc.ceildiv(each.nbytes, 32) * 32 for each in arrays)]).tolist()
    memory, layout = np.zeros(starts[-1], np.uint8), []
    for array, at in zip(arrays, starts, strict=False):
        memory[at : at + array.nbytes] = array.reshape(-1).view(np.uint8)
        layout.append((dtype_of(array.dtype), at, array.size))
    call = (lambda *tensors: body(*tensors, *numbers)) if constant else body
    report = _kernel[1](memory, () if constant else numbers, call, tuple(layout), starts[-1])
    assert not report.warnings, report.warnings[0]
    for array, at in zip(arrays, starts, strict=False):
        array[...] = memory[at : at + array.nbytes].view(array.dtype).reshape(array.shape)
    return report
