"""Runs a few vector calls on arrays placed in UB, and gives back what UB then holds."""

import contextlib
from types import SimpleNamespace

import numpy as np
import pytest

import ascdsl as asc
from ascdsl.language.builder import get_target
from ascdsl_isa.machine.dtypes import dtype_named, dtype_of

TARGETS = ("dav-2201", "dav-3510")


@asc.jit
def on_image(image: asc.GlobalAddress, SIZE: asc.ConstExpr[int], BODY: asc.ConstExpr):
    asc.set_atomic_none()
    if get_target().arch == 3510:
        for direction in asc.DataCopyMVType:
            asc.reset_loop_mode_para(direction)
    gm = asc.GlobalTensor()
    gm.set_global_buffer(image, SIZE)
    ub = asc.LocalTensor(asc.uint8, asc.TPosition.VECIN, 0, SIZE)
    asc.data_copy(ub, gm, SIZE)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    BODY()
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(gm, ub, SIZE)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def run(body, target="dav-2201", *, init=True, scratch=0, **arrays):
    """Calls `body` with a tensor for each array. Returns their final contents, and `warnings`.

    With `scratch`, it also gets `tmp`: that many bytes that nothing has written or will read.
    """
    sizes = [-(-array.nbytes // 32) * 32 for array in arrays.values()]
    starts = dict(zip(arrays, np.cumsum([0, *sizes]).tolist(), strict=False))
    image = np.zeros(sum(sizes), np.uint8)
    held = {}
    for name, array in arrays.items():
        held[name] = image[starts[name] :][: array.nbytes].view(array.dtype).reshape(array.shape)
        held[name][...] = array

    def place():
        if init:
            asc.init_soc_state()
        spans = {name: (dtype_of(a.dtype), starts[name], a.size) for name, a in arrays.items()}
        spans |= {"tmp": (asc.uint8, sum(sizes), scratch)} if scratch else {}
        body(
            **{
                name: asc.LocalTensor(dtype, asc.TPosition.VECCALC, start, count, name=name)
                for name, (dtype, start, count) in spans.items()
            }
        )

    with asc.options(target=target):
        report = on_image[1](image, image.size, place)
    # The barriers above are there for every body, so some bodies do not need them.
    warnings = tuple(each for each in report.warnings if "barrier" not in each.message)
    return SimpleNamespace(**held, warnings=warnings, report=report)


def held_as(name):
    return dtype_named(name).numpy


def sample(dtype, count, seed=0, positive=False):
    """Floats near 1, or integers that use their type's whole range."""
    rng, dtype = np.random.default_rng(seed), held_as(dtype)
    if dtype.kind in "iu":
        return rng.integers(
            1 if positive else np.iinfo(dtype).min, np.iinfo(dtype).max, count, dtype
        )
    return rng.uniform(0.25 if positive else -4, 4, count).astype(dtype)


def addresses(dtype, lanes, repeats, block_stride=1, repeat_stride=8):
    """The index of each lane's element, repeat by repeat, by the manual's formula."""
    per_block = 32 // np.dtype(dtype).itemsize
    return [
        (repeat * repeat_stride + lane // per_block * block_stride) * per_block + lane % per_block
        for repeat in range(repeats)
        for lane in lanes
    ]


def lanes_of(mask, width):
    if isinstance(mask, int):
        return list(range(min(mask, width)))
    return [lane for lane in range(width) if mask[lane // 64] >> lane % 64 & 1]


def assert_same(actual, expected, rtol=0.0):
    if expected.dtype.kind in "iu":
        np.testing.assert_array_equal(actual, expected)
    else:
        np.testing.assert_allclose(actual.astype(float), expected.astype(float), rtol=rtol)


@contextlib.contextmanager
def refused(kind, words):
    with pytest.raises(asc.KernelError, match=words) as caught:
        yield caught
    assert caught.value.diagnostics[0].kind == kind
