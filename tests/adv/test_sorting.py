import numpy as np
import pytest

import ascdsl as asc
from adv_rig import BF16, UB, normal, out, run, wide
from ascdsl import adv


def with_ties(shape, dtype):
    x = np.round(normal(shape, spread=50)).astype(dtype) + dtype(0.5)
    x[..., 1], x[..., 2] = np.inf, -np.inf
    return x


def sort_records(values, places, records, spare, x, index, repeats):
    scores = asc.LocalTensor(x.dtype, UB, 0, 32)
    adv.concat(scores, x, spare, repeats * 2)
    adv.sort(records, scores, index, spare, repeats)
    adv.extract(values, places, records, repeats)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_sort_and_extract(target, dtype):
    for count in 32, 96, 160, 2592:
        x, values, places = with_ties(count, dtype), out(count, dtype), out(count, np.uint32)
        space = np.zeros((2, count * 8), np.uint8).view(dtype)
        run(sort_records, values, places, *space, x, np.arange(count, dtype=np.uint32), count // 32)
        np.testing.assert_array_equal(places, np.argsort(-x, kind="stable"))
        np.testing.assert_array_equal(values, x[places])


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("mode", adv.TopKMode)
def test_topk(target, dtype, mode):
    small = mode is adv.TopKMode.TOPK_NSMALL

    def top(values, places, x, k, rows, inner, is_largest):
        info, tiling = adv.TopKInfo(rows, inner, inner), adv.TopkTiling()
        adv.topk(values, places, x, None, None, k, tiling, info, is_largest, topk_mode=mode)

    for k, rows, inner, is_largest in (5, 9, 32, True), (19, 3, 32 if small else 672, False):
        pitches = [k if small else k + -k % c0 for c0 in (32 // np.dtype(dtype).itemsize, 8)]
        values, places = out((rows, pitches[0]), dtype), out((rows, pitches[1]), np.int32)
        x = with_ties((rows, inner), dtype)
        run(top, values, places, x, k, rows, inner, is_largest)
        best = np.argsort(-x if is_largest else x, kind="stable")[:, :k]
        np.testing.assert_array_equal(places[:, :k], best)
        np.testing.assert_array_equal(values[:, :k], np.take_along_axis(x, best, 1))


def test_topk_with_given_indices_and_finished_rows(target):
    def top(values, places, x, index, finish):
        tensors, info = (values, places, x, index, finish), adv.TopKInfo(2, 64, 60)
        adv.topk(*tensors, 8, adv.TopkTiling(), info, is_init_index=True, is_has_finish=True)

    x, places, index = normal((2, 64)), out((2, 8), np.int32), np.arange(100, 164, dtype=np.int32)
    x[:, 60:] = -np.inf
    run(top, out((2, 8)), places, x, index, np.array([0, 1], np.uint8))
    np.testing.assert_array_equal(places, [index[np.argsort(-x[0])[:8]], [60] * 8])


@pytest.mark.parametrize(
    ("dtype", "descends"), [(np.float32, False), (BF16, True), (np.int32, True), (np.uint16, False)]
)
def test_sort_values(target, dtype, descends):
    def sort(y, places, x):
        adv.sort_values(y, places, x, config=adv.SortConfig(is_descend=descends))

    bits = np.random.default_rng(0).integers(0, 256, 150 * np.dtype(dtype).itemsize, np.uint8)
    x = with_ties(150, dtype) if dtype in (np.float32, BF16) else bits.view(dtype)
    y, places = out(150, dtype), out(150, np.uint32)
    run(sort, y, places, x)
    np.testing.assert_array_equal(places, np.argsort(wide(x) * (-1) ** descends, kind="stable"))
    np.testing.assert_array_equal(y, x[places])
