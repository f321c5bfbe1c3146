import numpy as np
import pytest

from adv_rig import BF16, UNTOUCHED, assert_close, normal, out, run, wide
from ascdsl import adv

COUNT = 333


def floats(dtype, seed=0):
    x = normal(COUNT + 1, dtype, seed=seed)
    x[seed : seed + 5] = np.nan, np.inf, -np.inf, 0, -0.0
    return x


def integers(dtype, seed=0):
    size = (COUNT + 1) * np.dtype(dtype).itemsize
    x = np.random.default_rng(seed).integers(0, 256, size, np.uint8).view(dtype)
    x[seed :: 3 + seed] = 0
    return x


def check(results, expected):
    for found, exact in zip(results, expected, strict=True):
        np.testing.assert_array_equal(wide(found[:COUNT]), wide(exact[:COUNT]))
        assert found[COUNT] == UNTOUCHED


@pytest.mark.parametrize(
    ("dtype", "flag"), [(np.float16, np.uint8), (np.float32,) * 2, (BF16, np.uint8)]
)
def test_the_tests_for_nan_and_infinity(target, dtype, flag):
    def tests(nan, infinite, finite, x, count):
        adv.is_nan(nan, x, count)
        adv.is_inf(infinite, x, count)
        adv.is_finite(finite, x, count)

    x, results = floats(dtype), out((3, COUNT + 1), flag)
    run(tests, *results, x, COUNT)
    check(results, [np.isnan(x), np.isinf(x), np.isfinite(x)])


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_clamps_keep_nan(target, dtype):
    def clamps(high, low, both, x, limit, count):
        adv.clamp_max(high, x, 0.5, count)
        adv.clamp_min(low, x, -0.5, count)
        adv.clamp(both, x, -0.5, limit, count)

    x, limit, results = floats(dtype), normal(COUNT + 1, dtype, seed=1), out((3, COUNT + 1), dtype)
    run(clamps, *results, x, limit, COUNT)
    check(results, [np.minimum(x, 0.5), np.maximum(x, -0.5), np.clip(x, -0.5, limit)])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int32, BF16])
def test_where(target, dtype):
    def choose(y, z, a, b, flags, count):
        adv.where(y, a, b, flags, count)
        adv.where(z, 3, b, flags, count)

    a, b = ((integers if dtype is np.int32 else floats)(dtype, seed) for seed in (0, 1))
    flags, results = integers(np.uint8, 2), out((2, COUNT + 1), dtype)
    run(choose, *results, a, b, flags, COUNT)
    check(results, [np.where(flags, a, b), np.where(flags, 3, wide(b))])


@pytest.mark.parametrize("dtype", [np.int16, np.uint32])
def test_bitwise_calls(target, dtype):
    def bits(both, either, one, inverse, a, b, count):
        adv.bitwise_and(both, a, b, count)
        adv.bitwise_or(either, a, b, count)
        (adv.xor if dtype is np.int16 else adv.bitwise_xor)(one, a, b, count)
        adv.bitwise_not(inverse, a, count)

    a, b, results = integers(dtype), integers(dtype, 1), out((4, COUNT + 1), dtype)
    run(bits, *results, a, b, COUNT)
    check(results, [a & b, a | b, a ^ b, ~a])


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.int32])
def test_logical_calls(target, dtype):
    def logic(both, either, one, inverse, with_one, with_zero, a, b, count):
        adv.logical_and(both, a, b, count)
        adv.logical_or(either, a, b, count)
        adv.logical_xor(one, a, b, count)
        adv.logical_not(inverse, a, count)
        adv.logical_ands(with_one, a, 1, count)
        adv.logical_ors(with_zero, a, 0, count)

    a, b = ((floats if dtype is np.float16 else integers)(dtype, seed) for seed in (0, 1))
    results = out((6, COUNT + 1), np.uint8)
    run(logic, *results, a, b, COUNT)
    a, b = a != 0, b != 0
    check(results, [a & b, a | b, a ^ b, ~a, a, a])


@pytest.mark.parametrize(("dtype", "flag"), [(np.float16, np.uint8), (np.float32, np.int16)])
def test_select_by_a_mask_of_bytes(target, dtype, flag):
    def choose(y, z, x, mask, *shape):
        adv.select(y, x, -2.0, mask, adv.SelectWithBytesMaskShapeInfo(*shape))
        adv.select(z, -2.0, x, mask, adv.SelectWithBytesMaskShapeInfo(*shape))

    x, (y, z) = floats(dtype)[:240].reshape(3, 80), out((2, 3, 80), dtype)
    mask = integers(flag, 1)[:288].reshape(3, 96)
    run(choose, y, z, x, mask, 3, 80, 96)
    np.testing.assert_array_equal(y, np.where(mask[:, :80], -2, x))
    np.testing.assert_array_equal(z, np.where(mask[:, :80], x, -2))


def drop(y, x, mask, *shape):
    adv.drop_out(y, x, mask, 0.8, adv.DropOutShapeInfo(*shape))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_dropout_with_bytes_and_with_bits(target, dtype):
    for width, pitch in (96, 96), (80, 96), (256, 32), (144, 32):
        x, y, keeps = normal((3, width), dtype), out((3, width), dtype), normal((3, 256)) > -1
        mask = keeps[:, :pitch] if width <= pitch else np.packbits(keeps, 1, "little")
        run(drop, y, x, mask.astype(np.uint8), 3, width, pitch)
        assert_close(y, wide(x) * keeps[:, :width] / 0.8)
