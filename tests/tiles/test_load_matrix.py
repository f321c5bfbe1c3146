"""load_matrix gives Mmad its operands on both chips, whichever way they are stored."""

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import TPosition

SPARE = 32
"""Rows above the matrix in L1, so that it is part of a taller one."""


@asc.jit
def load(position, pointer, rows, columns, transpose, spare, loaded_columns):
    height = asc.ceildiv(rows + spare, 32) * 32
    l1 = asc.LocalTensor(pointer.dtype, TPosition.A1, 65536 * (position is TPosition.B2), 16384)
    l0 = asc.LocalTensor(pointer.dtype, position, 0, 8192)
    shape = asc.Nd2NzParams(1, rows + spare, columns, 0, columns, height)
    asc.data_copy(l1, asc.GlobalTensor(pointer), shape)
    part = l1[spare * pointer.dtype.c0 :]
    asc.load_matrix(l0, part, rows, loaded_columns, transpose=transpose, height=height)
    return l0


@asc.jit(insert_sync=True)
def product(c, a, b, m, n, k, spare, FLIP_A: asc.ConstExpr[bool], FLIP_B: asc.ConstExpr[bool]):
    asc.init_soc_state()
    sums = asc.LocalTensor(c.dtype, TPosition.CO1, 0, 8192)
    side = 32 if FLIP_A and a.dtype.bits == 8 else 16
    height = asc.ceildiv(m, side) * side
    width = asc.ceildiv(n, 32) * 32 if a.dtype.bits == 8 and not FLIP_B else n
    a_shape, b_shape = (k, m) if FLIP_A else (m, k), (n, k) if FLIP_B else (k, n)
    left = load(TPosition.A2, a, *a_shape, FLIP_A, spare, height if FLIP_A else k)
    right = load(TPosition.B2, b, *b_shape, FLIP_B, spare, k if FLIP_B else width)
    asc.mmad(sums, left, right, asc.MmadParams(height, width, k))
    asc.fixpipe(asc.GlobalTensor(c), sums, asc.FixpipeParamsV220(n, m, height, n))


@pytest.mark.parametrize("target", ["dav-2201", "dav-3510"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int8])
@pytest.mark.parametrize("flip", [False, True])
def test_a_product_of_loaded_matrices(target, dtype, flip):
    rng = np.random.default_rng(0)
    for m, n, k, spare in [
        (32, 64, 64, 0),
        (37, 35, 70, 0),
        (5, 50, 20, SPARE),
        (48, 16, 33, SPARE),
    ]:
        a, b = rng.integers(-4, 5, (m, k)), rng.integers(-4, 5, (k, n))
        stored = [np.pad(each.T if flip else each, ((spare, 0), (0, 0))) for each in (a, b)]
        c = np.zeros((m, n), np.int32 if dtype is np.int8 else np.float32)
        with asc.options(target=target):
            product[1](c, *(each.astype(dtype, "C") for each in stored), m, n, k, spare, flip, flip)
        assert np.array_equal(c, a @ b), (m, n, k, spare)


def test_a_wrong_buffer_is_named():
    @asc.jit
    def kernel():
        tile = asc.LocalTensor(asc.half, TPosition.A1, 0, 256)
        asc.load_matrix(tile, tile, 16, 16)

    with pytest.raises(asc.KernelError, match="needs a tensor in L0A or L0B"):
        kernel[1]()


def test_a_width_that_mmad_would_misread_is_refused():
    @asc.jit
    def kernel():
        l1, l0 = (asc.LocalTensor(asc.int8, at, 0, 4096) for at in (TPosition.B1, TPosition.B2))
        asc.load_matrix(l0, l1, 64, 45)

    with pytest.raises(asc.KernelError, match=r"columns is 45.*give 64"):
        kernel[1]()
