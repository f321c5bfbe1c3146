import ml_dtypes
import numpy as np
import pytest

import ascdsl as asc
from ascdsl import blaze
from blaze_matmul import tiling_for

A, B, STACK = (np.ones(shape, np.float16) for shape in [(4, 6), (6, 5), (2, 6, 5)])
FP8, FP4 = np.ones((4, 64), ml_dtypes.float8_e4m3fn), np.ones((4, 64), ml_dtypes.float4_e2m1fn)
SCALES, BYTES = np.ones((4, 2), ml_dtypes.float8_e8m0fnu), np.ones((4, 32), np.uint8)


def mx(a=FP8, b=FP8, scales=SCALES, target="dav-3510", trans_b=True, **options):
    with asc.options(target=target):
        return blaze.mx_matmul(a, SCALES, b, scales, trans_b=trans_b, **options)


def tiled(**changes):
    return blaze.matmul(A, B, tiling=tiling_for(4, 5, 6).replace(**changes))


def mx_tiled(**changes):
    sizes = {"m": 4, "n": 4, "k": 64, "base_m": 16, "base_n": 16, "base_k": 64, "scale_k_l1": 64}
    tiling = blaze.QuantMatmulTilingData(**sizes, step_k=1, n_buffer_num=2, used_core_num=1)
    return mx(tiling=tiling.replace(**changes))


WRONG_TYPES = {
    "a has dtype float64": lambda: blaze.matmul(A.astype(float), B),
    "b has dtype int8": lambda: blaze.grouped_matmul(A, STACK.astype(np.int8), [4, 0]),
    "a holds half and b holds bfloat16": lambda: blaze.matmul(A, B.astype(ml_dtypes.bfloat16)),
    "but is a list": lambda: blaze.matmul([[1.0]], B),
    "bias has dtype int32": lambda: blaze.matmul(A, B, bias=np.ones(5, np.int32)),
    "group_sizes has dtype float64": lambda: blaze.grouped_matmul(A, STACK, [2.0, 2.0]),
    "a has dtype uint8.*packed": lambda: mx(BYTES, BYTES),
    "b holds fp4_e2m1": lambda: mx(b=FP4),
    "b_scale has dtype float32": lambda: mx(scales=SCALES.astype(np.float32)),
    "packed is half": lambda: mx(BYTES, BYTES, packed=asc.half),
    "out_dtype is int8": lambda: mx(out_dtype=asc.int8),
    "must be a QuantMatmulTilingData": lambda: mx(tiling=tiling_for(4, 4, 64)),
}
WRONG_VALUES = {
    "K is 6 in a.* 5 in b": lambda: blaze.matmul(A, B, trans_b=True),
    r"b has shape \(6,\), but must have at least 2": lambda: blaze.matmul(A, B[:, 0]),
    "M is 0": lambda: blaze.matmul(A[:0], B),
    "but N is 5": lambda: blaze.matmul(A, B, bias=A[0]),
    "add up to 5, but a has 4 rows": lambda: blaze.grouped_matmul(A, STACK, [2, 3]),
    r"group_sizes\[0\] is -1": lambda: blaze.grouped_matmul(A, STACK, [-1, 5]),
    "b has 2 matrices": lambda: blaze.grouped_matmul(A, STACK, [4]),
    "dav-2201 has no MX": lambda: mx(target="dav-2201"),
    "K is 32.* multiple of 64": lambda: mx(FP8[:, :32], FP8[:, :32]),
    "K of a is 63": lambda: mx(FP4[:, :63], FP4[:, :63]),
    r"b_scale has shape \(2, 4\), but must have \(4, 2\)": lambda: mx(scales=SCALES.T),
    "K along its rows": lambda: mx(BYTES, BYTES.T, packed=asc.fp4_e2m1, trans_b=False),
    r"the tiling is for M, N, K = \(9, 5, 6\)": lambda: tiled(m=9),
    "used_core_num is 0": lambda: tiled(used_core_num=0),
    "l1_buffer_num is 4": lambda: tiled(l1_buffer_num=4),
    "k_l1 is 24": lambda: tiled(k_l1=24),
    "m_l1 and n_l1": lambda: tiled(m_l1=32),
    "bytes of L0C": lambda: tiled(base_m=2048, m_l1=2048),
    "base_k is 96": lambda: mx_tiled(base_k=96),
    "scale_k_l1 is 64": lambda: mx_tiled(step_k=2),
    "bytes of L1": lambda: mx_tiled(scale_k_l1=1 << 17),
}


@pytest.mark.parametrize("words", WRONG_TYPES)
def test_a_wrong_type_is_named(words):
    with pytest.raises(TypeError, match=words):
        WRONG_TYPES[words]()


@pytest.mark.parametrize("words", WRONG_VALUES)
def test_a_wrong_shape_or_size_is_named(words):
    with pytest.raises(ValueError, match=words):
        WRONG_VALUES[words]()
