import ml_dtypes
import numpy as np
import pytest

import ascdsl as asc
from adv_rig import BF16, UNTOUCHED, assert_close, normal, out, run, wide
from ascdsl import adv

ROWS, WIDTH, GROUP = 64, 96, 32
SHARED = [
    ("PER_TENSOR", 1, (1, 1)),
    ("PER_CHANNEL", 1, (1, WIDTH)),
    ("PER_TOKEN", 1, (ROWS, 1)),
    ("PER_GROUP", 1, (ROWS, WIDTH // GROUP)),
    ("PER_GROUP", 0, (ROWS // GROUP, WIDTH)),
]


def quarters(shape, dtype, limit, seed=0):
    """Sums and products of these are exact, so only the last rounding matters."""
    return (np.random.default_rng(seed).integers(1, 4 * limit, shape) / 4).astype(dtype)


def spread(factors):
    return np.kron(wide(factors), np.ones((ROWS // len(factors), WIDTH // factors.shape[1])))


def saturated(x):
    return np.clip(np.rint(np.nan_to_num(x)), -128, 127)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_quant_with_a_scale_for_each_column(target, dtype):
    x, (scale, offset) = quarters((5, 96), dtype, 60) - 30, quarters((2, 96), dtype, 4, 1)
    x[0, :3] = np.inf, -np.inf, np.nan
    y = out(x.shape, np.int8)
    run(adv.quant, y, x, scale, offset, x.size)
    np.testing.assert_array_equal(y, saturated(wide(x) * scale + offset))


@pytest.mark.parametrize(
    ("dtype", "scale_type"), [(np.float16, np.uint64), (BF16, BF16), (np.float32, np.float32)]
)
def test_dequant(target, dtype, scale_type):
    def restore(y, z, x, scale, *shape):
        adv.dequant(y, x, scale, adv.DequantParams(*shape))
        adv.dequant(z, x, 0.25, adv.DequantParams(*shape))

    x, scale = normal((5, 72), np.int32, spread=3000), quarters(72, np.float32, 2)
    stored = (scale.view(np.uint32) if scale_type is np.uint64 else scale).astype(scale_type)
    y, z = out((2, 5, 72 if dtype is np.float32 else 80), dtype)
    run(restore, y, z, x, stored, 5, 72, 70)
    assert_close(y[:, :70], (x * wide(scale))[:, :70], 0.5)
    assert_close(z[:, :70], x[:, :70] / 4, 0.5)
    assert (y[:, 70:] == UNTOUCHED).all()


@pytest.mark.parametrize("dtype", [np.float16, BF16])
@pytest.mark.parametrize(
    ("is_transpose", "shape"), [(False, (1, WIDTH)), (False, (2, WIDTH)), (True, (ROWS, 3))]
)
def test_anti_quant(target, dtype, is_transpose, shape):
    def restore(y, z, x, offset, scale):
        k = WIDTH if is_transpose else ROWS
        adv.anti_quant(y, x, offset, scale, k, is_transpose=is_transpose)
        adv.anti_quant(z, x, 2.0, 0.5, k, is_transpose=is_transpose)

    x, (y, z) = normal((ROWS, WIDTH), np.int8, spread=30), out((2, ROWS, WIDTH), dtype)
    offset, scale = quarters((2, *shape), dtype, 4)
    run(restore, y, z, x, offset, scale)
    assert_close(y, (x + spread(offset)) * spread(scale), 0.5)
    assert_close(z, (x + 2.0) / 2, 0.5)


@pytest.mark.parametrize(("policy", "k_dim", "shape"), SHARED)
def test_the_three_conversions_with_each_policy(target, policy, k_dim, shape):
    def convert(narrow, restored, scaled, x, sums, scale, offset):
        sizes = ROWS, WIDTH, GROUP
        config = adv.QuantizeConfig(adv.QuantizePolicy[policy], True, k_dim=k_dim)
        adv.quantize(narrow, x, scale, offset, adv.QuantizeParams(*sizes), config)
        config = adv.AntiQuantizeConfig(adv.AntiQuantizePolicy[policy], True, k_dim)
        adv.anti_quantize(restored, narrow, scale, offset, adv.AntiQuantizeParams(*sizes), config)
        config = adv.DequantizeConfig(adv.DequantizePolicy[policy], False, k_dim)
        adv.dequantize(scaled, sums, scale, None, adv.DequantizeParams(*sizes), config)

    x, sums = quarters((ROWS, WIDTH), np.float32, 90) - 45, normal((ROWS, WIDTH), np.int32, 0, 999)
    scale, offset = quarters((2, *shape), np.float32, 4, 1)
    narrow, (restored, scaled) = out(x.shape, np.int8), out((2, *x.shape))
    run(convert, narrow, restored, scaled, x, sums, scale, offset)
    np.testing.assert_array_equal(narrow, saturated(x * spread(scale) + spread(offset)))
    np.testing.assert_array_equal(restored, (narrow + spread(offset)) * spread(scale))
    np.testing.assert_array_equal(scaled, sums * spread(scale))


def test_the_older_spellings_with_fp8_on_dav_3510():
    def convert(narrow, restored, scaled, x, scale):
        sizes = ROWS, WIDTH, ROWS * WIDTH
        choices = adv.QuantConfig(), adv.AscendQuantPolicy.PER_TOKEN
        adv.quant_by_policy(narrow, x, scale, None, adv.AscendQuantParam(*sizes), *choices)
        para = adv.AscendAntiQuantParam(*sizes)
        choices = adv.AscendAntiQuantConfig(), adv.AscendAntiQuantPolicy.PER_TOKEN
        adv.anti_quant_by_policy(restored, narrow, scale, None, para, *choices)
        choices = adv.AscendDeQuantConfig(), adv.AscendDeQuantPolicy.PER_TOKEN
        adv.dequant_by_policy(scaled, x, scale, None, adv.AscendDeQuantParam(*sizes), *choices)

    x, scale = quarters((ROWS, WIDTH), np.float32, 90) - 45, quarters((ROWS, 1), np.float32, 4)
    narrow, (restored, scaled) = out(x.shape, ml_dtypes.float8_e4m3fn), out((2, *x.shape))
    with asc.options(target="dav-3510"):
        run(convert, narrow, restored, scaled, x, scale)
    np.testing.assert_array_equal(wide(narrow), wide((x * scale).astype(narrow.dtype)))
    np.testing.assert_array_equal(restored, wide(narrow) * scale)
    np.testing.assert_array_equal(scaled, x * scale)
