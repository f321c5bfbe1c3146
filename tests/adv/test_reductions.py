import numpy as np
import pytest

import ascdsl as asc
from adv_rig import BF16, UNTOUCHED, assert_close, normal, out, run, wide
from ascdsl import adv

AR, RA = adv.ReducePattern.AR, adv.ReducePattern.RA
SHAPES = [(1, 1), (300, 5), (7, 64), (9, 131), (3, 2100)]
REDUCTIONS = [
    ("sum", np.float32),
    ("mean", np.float32),
    ("prod", np.float32),
    ("max", np.float16),
    ("min", np.float32),
    ("max", BF16),
    ("min", np.int16),
    ("any", np.uint8),
    ("all", np.float32),
]


def terms(name, rows, width, dtype):
    if name in ("any", "all"):
        rare = np.random.default_rng(0).random((rows, width)) < 1 / max(rows, width)
        return (rare == (name == "any")).astype(dtype)
    x = normal((rows, width), dtype, *((1, 0.02) if name == "prod" else (30, 100)))
    if rows > 3 and np.dtype(dtype).kind != "i":
        x[1, -1], x[2, 0] = np.nan, np.inf
    return x


def padded(x):
    room = -x.shape[1] % (32 // x.itemsize)
    return np.pad(x, ((0, 0), (0, room)), constant_values=UNTOUCHED)


def check(name, found, x, axis):
    expected = getattr(np, name)(wide(x), axis=axis)
    assert found[-1] == UNTOUCHED
    if name in ("sum", "mean", "prod") and x.dtype == np.float32:
        assert_close(found[:-1], expected, 32)
    else:
        np.testing.assert_array_equal(wide(found[:-1]), expected)


def along_both_axes(name, pads=True):
    def both(of_rows, of_columns, x, rows, width):
        call = getattr(adv, f"reduce_{name}")
        call(of_columns, x, (rows, width), pads, pattern=RA)
        call(of_rows, x, (rows, width), pads, pattern=AR, is_reuse_source=name == "min")

    return both


@pytest.mark.parametrize(("name", "dtype"), REDUCTIONS)
def test_reductions_over_a_pattern(target, name, dtype):
    both = along_both_axes(name)
    for rows, width in SHAPES:
        x = terms(name, rows, width, dtype)
        of_rows, of_columns = out(rows + 1, dtype), out(width + 1, dtype)
        run(both, of_rows, of_columns, padded(x), rows, width)
        check(name, of_rows, x, 1)
        check(name, of_columns, x, 0)


def test_dav_3510_sums_integers():
    x, of_rows, of_columns = terms("sum", 9, 131, np.int32), out(10, np.int32), out(132, np.int32)
    with asc.options(target="dav-3510"):
        run(along_both_axes("sum"), of_rows, of_columns, padded(x), 9, 131)
    check("sum", of_rows, x, 1)
    check("sum", of_columns, x, 0)


@pytest.mark.parametrize("name", ["sum", "max"])
def test_only_dav_3510_reduces_rows_without_padding(name):
    x, of_rows, of_columns = terms(name, 9, 13, np.float32), out(10), out(14)
    with pytest.raises(asc.KernelError, match="dav-2201 needs src_inner_pad"):
        run(along_both_axes(name, False), of_rows, of_columns, x, 9, 13, constant=True)
    with asc.options(target="dav-3510"):
        run(along_both_axes(name, False), of_rows, of_columns, x, 9, 13, constant=True)
    check(name, of_rows, x, 1)
    check(name, of_columns, x, 0)


def sum_and_means(total, mean, precise, x, *shape):
    adv.sum(total, x, adv.SumParams(*shape))
    adv.mean(mean, x, adv.MeanParams(*shape))
    adv.mean(precise, x, adv.MeanParams(*shape), acc_type=asc.float32)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_sum_and_mean(target, dtype):
    for rows, width in [*SHAPES, (1, 17000)]:
        x, (total, *means) = normal((rows, width), dtype, 1), out((3, rows), dtype)
        run(sum_and_means, total, *means, padded(x), rows, padded(x).shape[1], width)
        assert_close(total, wide(x).sum(axis=1))
        assert_close(np.stack(means), wide(x).mean(axis=1), 16)


def both_scans(across, down, last, x, rows, width):
    adv.cumsum(across, last, x, adv.CumSumInfo(rows, width))
    adv.cumsum(down, None, x, adv.CumSumInfo(rows, width), config=adv.CumSumConfig(False))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_cumsum(target, dtype):
    for shape in (35, 16), (3, 528):
        x, (across, down), last = (
            normal(shape, dtype),
            out((2, *shape), dtype),
            out(shape[1], dtype),
        )
        x[1, 5], x[2, 9] = np.nan, np.inf
        run(both_scans, across, down, last, x, *shape)
        assert_close(across, wide(x).cumsum(axis=1))
        assert_close(down, wide(x).cumsum(axis=0))
        np.testing.assert_array_equal(last, across[-1])
