import numpy as np
import pytest

import ascdsl as asc
from adv_rig import BF16, assert_close, normal, out, run, wide
from ascdsl import adv

SHAPES = [(3, 16, 5), (70, 80, 70), (2, 4112, 4100)]
EPSILON = 2.0**-7


def operands(rows, pitch, width, dtype):
    x = normal((rows, pitch), dtype, 3, 2)
    x[:, width:] = np.nan
    return x, *normal((2, pitch), dtype, seed=1)


def normalised(x, gamma, beta, width):
    x = wide(x[:, :width])
    mean, variance = x.mean(axis=1), x.var(axis=1)
    y = (x - mean[:, None]) / np.sqrt(variance[:, None] + EPSILON)
    return y * wide(gamma[:width]) + wide(beta[:width]), mean, variance


def two_norms(rms, y, mean, variance, x, gamma, beta, rows, pitch, width):
    sizes = {"b_length": 1, "s_length": rows, "h_length": pitch, "original_h_length": width}
    adv.rmsnorm(rms, x, gamma, EPSILON, adv.RmsNormTiling(**sizes))
    adv.layer_norm(y, mean, variance, x, gamma, beta, EPSILON, adv.LayerNormTiling(**sizes))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_rmsnorm_and_layer_norm(target, dtype):
    for rows, pitch, width in SHAPES:
        x, gamma, beta = operands(rows, pitch, width, dtype)
        x[1, 2] = np.inf
        rms, y, mean, variance = (out(size, dtype) for size in (x.shape, x.shape, rows, rows))
        run(two_norms, rms, y, mean, variance, x, gamma, beta, rows, pitch, width)
        with np.errstate(invalid="ignore"):
            real = wide(x[:, :width])
            root = np.sqrt((real**2).mean(axis=1, keepdims=True) + EPSILON)
            assert_close(rms[:, :width], real / root * gamma[:width], 8)
            expected = normalised(x, gamma, beta, width)
        for found, exact in zip((y[:, :width], mean, variance), expected, strict=True):
            assert_close(found, exact, 8)


@pytest.mark.parametrize("dtype", [BF16, np.float32])
def test_the_forms_that_give_the_reciprocal_of_the_deviation(target, dtype):
    def both(y, again, mean, rstd, rstd_again, variance, x, gamma, beta):
        para, tiling = adv.LayerNormPara(9, 70, 80), adv.LayerNormSeparateTiling()
        adv.layer_norm_rstd(y, mean, rstd, x, gamma, beta, EPSILON, para, tiling)
        para, config = adv.NormalizePara(9, 70, 80), adv.NormalizeConfig(is_no_beta=True)
        adv.normalize(
            again, rstd_again, mean, variance, x, gamma, None, EPSILON, para, config=config
        )

    x, gamma, beta = operands(9, 80, 70, dtype)
    expected, centre, spread = normalised(x, gamma, beta, 70)
    y, again, (mean, *rstds) = out(x.shape, dtype), out(x.shape, dtype), out((3, 9))
    run(both, y, again, mean, *rstds, spread.astype(np.float32), x, gamma, beta)
    assert_close(y[:, :70], expected)
    assert_close(again[:, :70], expected - wide(beta[:70]))
    assert_close(mean, centre)
    assert_close(np.stack(rstds), 1 / np.sqrt(spread + EPSILON))


@asc.jit
def welford(mean, variance, means, squares, counts, x, count, counted):
    steps, tail = asc.ceildiv(count, 80), count % 80
    for step in range(steps):
        para = adv.WelfordUpdateParam(1, 80, min(80, count - 80 * step), 1 / (step + 1))
        config = adv.WelfordUpdateConfig(is_inplace=True)
        adv.welford_update(means, squares, means, squares, x[80 * step :], para, config=config)
    lanes = (steps, tail, steps - 1, 80 - tail) if tail else (steps, 80, 0, 0)
    para = adv.WelfordFinalizePara(steps, 80, *lanes, 1 / 80, 1 / count)
    if counted:
        adv.welford_finalize(mean, variance, means, squares, para, counts)
    else:
        adv.welford_finalize(mean, variance, means, squares, para)


def test_welfords_steps_give_the_mean_and_the_variance(target):
    for count, counted in (400, False), (333, False), (333, True):
        x, (mean, variance) = normal(count, np.float16, 100), out((2, 8))
        counts = np.bincount(np.arange(count) % 80).astype(np.int32)
        run(welford, mean, variance, *np.zeros((2, 80), np.float32), counts, x, count, counted)
        assert_close(mean[:1], wide(x).mean())
        assert_close(variance[:1], wide(x).var(), 64)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_deep_norm(target, dtype):
    def body(y, mean, variance, x, gx, gamma, beta):
        tiling = adv.DeepNormTiling(b_length=3, s_length=3, h_length=80, original_h_length=70)
        adv.deep_norm(y, mean, variance, x, gx, beta, gamma, 1.5, EPSILON, tiling)

    (x, gamma, beta), gx = operands(9, 80, 70, dtype), normal((9, 80), dtype, seed=2)
    y, mean, variance = (out(size, dtype) for size in (x.shape, 9, 9))
    run(body, y, mean, variance, x, gx, gamma, beta)
    expected = normalised(1.5 * wide(x) + gx, gamma, beta, 70)
    for found, exact in zip((y[:, :70], mean, variance), expected, strict=True):
        assert_close(found, exact, 8)


@pytest.mark.parametrize(("dtype", "in_place"), [(np.float16, False), (np.float32, True)])
def test_the_gradients_of_layer_norm(target, dtype, in_place):
    def body(pd_x, res, pd_gamma, pd_beta, dy, x, variance, mean, gamma):
        shape = {"b_length": 1, "s_length": 9, "h_length": 80}
        tiling = adv.LayerNormGradTiling(**shape)
        into = x if in_place else pd_x
        adv.layer_norm_grad(into, res, dy, x, variance, mean, gamma, EPSILON, tiling)
        adv.layer_norm_grad_beta(pd_gamma, pd_beta, res, dy, adv.LayerNormGradBetaTiling(**shape))

    (x, gamma, beta), dy = operands(9, 80, 80, dtype), normal((9, 80), dtype, seed=2)
    y, mean, variance = normalised(x, gamma, beta, 80)
    slopes = np.empty(x.shape)
    for column, step in enumerate(np.eye(80) * 1e-6):
        slopes[:, column] = ((normalised(x + step, gamma, beta, 80)[0] - y) * dy).sum(1) / 1e-6
    unscaled = (wide(x) - mean[:, None]) / np.sqrt(variance[:, None] + EPSILON)
    pd_x, res, pd_gamma, pd_beta = (out(size, dtype) for size in (x.shape, x.shape, 80, 80))
    run(body, pd_x, res, pd_gamma, pd_beta, dy, x, dtype(variance), dtype(mean), gamma)
    assert_close(x if in_place else pd_x, slopes, 16)
    assert_close(res, unscaled, 8)
    assert_close(pd_gamma, (unscaled * dy).sum(0), 8)
    assert_close(pd_beta, wide(dy).sum(0), 8)
