"""int8 with scales, Nz weights, batches, split K and epilogues, against numpy.

The operands are small whole numbers and the scales are powers of two, so every result is exact.
"""

import ml_dtypes
import numpy as np
import pytest

import ascdsl as asc
from ascdsl import blaze

RNG = np.random.default_rng(0)


@pytest.fixture(params=["dav-2201", "dav-3510"])
def target(request):
    with asc.options(target=request.param):
        yield


def whole(*shape, dtype=np.int8):
    return RNG.integers(-4, 5, shape).astype(dtype)


def powers(*shape):
    return (2.0 ** RNG.integers(-3, 2, shape)).astype(np.float32)


def product(a, b):
    return a.astype(np.float32) @ b.astype(np.float32)


def assert_exact(result, wanted):
    c, report = result
    assert report.warnings == []
    assert c.shape == wanted.shape
    np.testing.assert_array_equal(c.astype(float), wanted.astype(c.dtype).astype(float))


def test_the_nz_format_is_the_manuals():
    matrix = np.arange(20 * 40, dtype=np.float16).reshape(20, 40)
    array = blaze.to_nz(matrix).array
    assert array.shape == (3, 2, 16, 16)
    assert array[2, 1, 3, 5] == matrix[16 + 3, 32 + 5]
    assert not array[2, :, :, 8:].any()


def test_scales_per_channel_and_token_with_nz_weights(target):
    for m, n, k in [(1, 4000, 70), (33, 47, 300), (300, 2900, 33)]:
        a, b, scale, by_token = whole(m, k), whole(k, n), powers(n), powers(m)
        bias = whole(n, dtype=np.int32)
        result = blaze.quant_matmul(a, blaze.to_nz(b), scale, token_scale=by_token, bias=bias)
        assert result[0].dtype == ml_dtypes.bfloat16
        assert_exact(result, (product(a, b) + bias) * scale * by_token[:, None])


def test_a_floating_bias_follows_the_scales_of_a_split_batch():
    a, b, scale, bias = whole(2, 3, 700), whole(50, 700), powers(50), powers(50)
    by_token, options = powers(2, 3), {"trans_b": True, "out_dtype": asc.float32, "split_k": 3}
    result = blaze.quant_matmul(
        a, blaze.to_nz(b), scale, token_scale=by_token, bias=bias, **options
    )
    assert_exact(result, product(a, b.T) * scale * by_token[..., None] + bias)


def test_each_group_has_its_own_scales(target):
    sizes, a, b, scale, by_token = (
        [5, 0, 70],
        whole(75, 90),
        whole(3, 90, 300),
        powers(3, 300),
        powers(75),
    )
    groups = np.repeat(np.arange(3), sizes)
    wanted = product(a[:, None], b[groups])[:, 0] * scale[groups] * by_token[:, None]
    assert_exact(blaze.grouped_quant_matmul(a, b, scale, sizes, token_scale=by_token), wanted)


def test_batches_with_nz_weights():
    for left, right in [((2, 3), (2, 3)), ((30,), ()), ((), (4,))]:
        a, b = whole(*left, 20, 50, dtype=np.float16), whole(*right, 50, 70, dtype=np.float16)
        assert_exact(blaze.matmul(a, blaze.to_nz(b)), product(a, b))


def test_a_thin_shape_splits_k_and_gains_by_it(target):
    a, b = whole(8, 16384, dtype=np.float16), whole(16384, 200, dtype=np.float16)
    chosen, unsplit = blaze.matmul(a, b), blaze.matmul(a, b, split_k=1)
    assert_exact(chosen, product(a, b))
    assert chosen[1].task_us < 0.8 * unsplit[1].task_us


def test_a_large_result_is_not_split_for_a_slightly_better_balance():
    """Its 392 tiles leave 16 cores idle in the last round, and three parts of K would not."""
    a, b = np.zeros((1792, 8192), np.float16), np.zeros((7168, 8192), np.float16)
    with asc.options(numerics=False, check=False, timing=False):
        assert blaze.matmul(a, b, trans_b=True)[1].name == "blaze_matmul"


@asc.jit
def gate_and_residual(c, residual, by_row, by_column, count):
    asc.relu(c, c, count)
    asc.mul(c, c, by_row, count)
    asc.max(c, c, by_column, count)
    asc.add(c, c, residual, count)


def test_an_epilogue_gets_its_inputs_element_by_element():
    for m, n, k in [(1, 17, 16), (700, 4000, 20)]:
        a, b, residual = (whole(*s, dtype=ml_dtypes.bfloat16) for s in ((m, k), (k, n), (m, n)))
        bias, inputs = powers(n), (residual, powers(m, 1), powers(n).astype(np.float16))
        result = blaze.matmul(a, b, bias=bias, epilogue=gate_and_residual, epilogue_inputs=inputs)
        gated = np.maximum(np.maximum(product(a, b) + bias, 0) * inputs[1], inputs[2])
        assert_exact(result, gated + residual.astype(np.float32))


A, HALVES, ONES = whole(4, 4), whole(4, 4, dtype=np.float16), np.ones(4, np.float32)
MISUSES = {
    "a has dtype float16, but must be int8": lambda: blaze.quant_matmul(HALVES, A, ONES),
    r"scale has shape \(3,\)": lambda: blaze.quant_matmul(A, A, ONES[:3]),
    "token_scale has dtype int8": lambda: blaze.quant_matmul(A, A, ONES, token_scale=A[0]),
    "split_k is 0": lambda: blaze.matmul(HALVES, HALVES, split_k=0),
    "the same shape": lambda: blaze.matmul(np.stack([HALVES] * 2), np.stack([HALVES] * 3)),
    "make it with asc.blaze.to_nz": lambda: blaze.Nz(HALVES, (4, 4)),
    "the epilogue takes": lambda: blaze.matmul(HALVES, HALVES, epilogue=gate_and_residual),
    "split_k is 2.5": lambda: blaze.matmul(HALVES, HALVES, split_k=2.5),
    "no epilogue": lambda: blaze.matmul(HALVES, HALVES, epilogue_inputs=(ONES,)),
    r"epilogue_inputs\[0\] has shape": lambda: blaze.matmul(
        HALVES, HALVES, epilogue=gate_and_residual, epilogue_inputs=(ONES[:3],) * 3
    ),
}


@pytest.mark.parametrize("message", MISUSES)
def test_a_wrong_argument_is_named(message):
    with pytest.raises((TypeError, ValueError), match=message):
        MISUSES[message]()
