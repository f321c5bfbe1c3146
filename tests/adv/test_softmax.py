import numpy as np
import pytest

import ascdsl as asc
from adv_rig import UNTOUCHED, assert_close, normal, out, run, wide
from ascdsl import adv

TILING = adv.SoftmaxTiling()
FLOATS = [np.float16, np.float32]


def scores(rows, pitch, width, dtype, seed=0):
    """With a masked column in each row, and NaN in the padding."""
    x = normal((rows, pitch), dtype, -20, 3, seed)
    x[:, 1], x[:, width:] = -np.inf, np.nan
    return x


def statistics(x):
    peak = wide(x).max(axis=1, keepdims=True)
    return peak, np.exp(wide(x) - peak).sum(axis=1, keepdims=True)


def blocks(rows, dtype):
    return out((rows, 32 // np.dtype(dtype).itemsize), dtype)


def shape(rows, pitch, width):
    return adv.SoftMaxShapeInfo(rows, pitch, rows, width)


def three_softmaxes(y, again, log, total, peak, x, *sizes):
    adv.log_softmax(log, total, peak, x, adv.LogSoftMaxTiling(), shape_info=shape(*sizes))
    adv.softmax(y, total, peak, x, TILING, shape_info=shape(*sizes))
    adv.simple_softmax(again, total, peak, x, TILING, shape_info=shape(*sizes))


@pytest.mark.parametrize("dtype", FLOATS)
def test_softmax_and_its_simple_and_logarithmic_forms(target, dtype):
    for rows, pitch, width in [(3, 16, 5), (270, 16, 16), (9, 144, 130), (2, 4208, 4201)]:
        x = scores(rows, pitch, width, dtype)
        y, again, log = (out(x.shape, dtype) for _ in range(3))
        total, peak = blocks(rows, dtype), blocks(rows, dtype)
        run(three_softmaxes, y, again, log, total, peak, x, rows, pitch, width)
        largest, divisor = statistics(x[:, :width])
        expected = np.exp(x[:, :width] - largest) / divisor
        for found, exact in (y[:, :width], expected), (again[:, :width], expected):
            assert_close(found, exact, 8)
        with np.errstate(divide="ignore"):
            assert_close(log[:, :width], np.log10(expected))
        assert_close(peak, largest, 0)
        assert_close(total, divisor, 8)


def test_a_row_with_nan_or_infinity_spoils_only_itself():
    x = normal((4, 72))
    x[0, 70], x[1, 3], x[2] = np.nan, np.inf, -np.inf
    with np.errstate(invalid="ignore"):
        peak, total = statistics(x)
        expected = np.exp(x - peak) / total
    run(lambda x: adv.softmax(x, None, None, x, TILING, shape_info=shape(4, 72, 72)), x)
    assert np.isnan(expected[:3]).all()
    assert_close(x, expected)


@pytest.mark.parametrize(
    ("dtype", "kept", "packed"),
    [
        (np.float16, np.float32, False),
        (np.float16, np.float16, False),
        (np.float32, np.float32, True),
    ],
)
def test_two_flash_steps_equal_one_softmax(target, dtype, kept, packed):
    rows, pitch, width = 19, 80, 70
    config = adv.SoftmaxConfig(mode=adv.SoftmaxMode(packed))

    @asc.jit
    def steps(x, total, peak, factor, rows, pitch, width):
        for step in range(2):
            part = x[step * rows * pitch :]
            adv.softmax_flash_v2(
                *(part, total, peak, part, factor, total, peak, TILING),
                is_update=step > 0,
                shape_info=shape(rows, pitch, width),
                config=config,
            )

    x = np.stack([scores(rows, pitch, width, dtype, seed) for seed in (0, 1)])
    first, second = wide(x[:, :, :width])
    total, peak, factor = (
        out((rows, 1), t) if packed else blocks(rows, t) for t in (kept, kept, dtype)
    )
    run(steps, x, total, peak, factor, rows, pitch, width)
    (early, _), (largest, divisor) = statistics(first), statistics(np.hstack([first, second]))
    assert_close(x[0, :, :width], np.exp(first - early))
    assert_close(x[1, :, :width], np.exp(second - largest))
    assert_close(factor, np.exp(early - largest))
    assert_close(peak, largest, 0)
    assert_close(total, divisor)


def test_the_first_flash_softmax_divides_at_each_step(target):
    def steps(a, b, total, peak, factor):
        for x, is_update in (a, False), (b, True):
            tensors = x, total, peak, x, factor, total, peak
            adv.softmax_flash(*tensors, TILING, None, is_update, shape_info=shape(5, 72, 70))

    a, b, factor = scores(5, 72, 70, np.float32), scores(5, 72, 70, np.float32, 1), out((5, 8))
    joined = np.hstack([a[:, :70], b[:, :70]])
    run(steps, a, b, out((5, 8)), out((5, 8)), factor)
    peak, total = statistics(joined)
    found = np.hstack([a[:, :70] * factor[:, :1], b[:, :70]])
    assert_close(found, np.exp(joined - peak) / total)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_gradients(target, dtype):
    def both(y, front, grad, x):
        adv.softmax_grad(y, grad, x, TILING, shape_info=shape(9, 144, 130))
        adv.softmax_grad_front(front, grad, x, TILING, shape_info=shape(9, 144, 130))

    grad, x = normal((2, 9, 144), dtype)
    y, front = out(x.shape, dtype), blocks(9, dtype)
    run(both, y, front, grad, x)
    total = (wide(grad) * x)[:, :130].sum(axis=1, keepdims=True)
    assert_close(front, total)
    assert_close(y, (grad - total) * x)


def test_rows_with_a_chosen_maximum_are_replaced(target):
    def adjust(y, peak, found):
        changed = adv.adjust_softmax_res(y, peak, 0xFF7FFFFF, 0.5, shape(3, 16, 16))
        found.set_value(0, changed)

    y, peak, found = out((3, 16)), out((3, 8)), out(1, np.int32)
    peak[1] = np.finfo(np.float32).min
    run(adjust, y, peak, found)
    assert (y.T == [UNTOUCHED, 0.5, UNTOUCHED]).all()
    assert found == 1


@pytest.mark.parametrize(("width", "update"), [(512, False), (704, True)])
def test_flash_v3(target, width, update):
    def body(y, exp_max, mean, total, peak, x):
        tiling, params = adv.SoftmaxTiling(), adv.SoftMaxParams(8, width, 8, width, 3, 8, 0.75)
        kept = mean, total, peak
        adv.softmax_flash_v3(y, *kept, x, exp_max, *kept, tiling, params, is_update=update)

    x, old = normal((8, width), np.float16, 1), normal((3, 8, 1), mean=2, spread=0.3, seed=1)
    y, exp_max, kept = out(x.shape, np.float16), out((8, 16), np.float16), old.repeat(8, axis=2)
    run(body, y, exp_max, *kept, x)
    old_mean, old_total, old_peak = wide(old)
    sums = wide(x[:, :512]).reshape(8, 8, 64).sum(2)
    sums += wide(x[:, 512:]).reshape(8, -1, 8, 8).sum((1, 3))
    own = wide(x).mean(1, keepdims=True)
    mean = (own + 2 * old_mean) / 3 if update else own
    shifted = x + 3 * (sums / (width / 8) - mean).repeat(width // 8, axis=1)
    old_peak = old_peak + 3 * (old_mean - mean) if update else -np.inf
    peak = np.maximum(shifted.max(1, keepdims=True), old_peak)
    powers, factor = np.exp(shifted - peak), np.exp(old_peak - peak)
    total = powers.sum(1, keepdims=True) + factor * old_total
    assert_close(y, powers)
    for found, exact in zip(kept, (mean, total, peak), strict=True):
        assert_close(found, exact, 32)
    if update:
        assert_close(exp_max, factor)
