import numpy as np
import pytest

import ascdsl as asc
from library_rig import tensor

UB = asc.TPosition.VECCALC


@asc.jit
def fetched(pointer, count):
    asc.init_soc_state()
    tile = asc.LocalTensor(pointer.dtype, UB, 0, count)
    asc.data_copy(tile, tensor(pointer), count)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    return tile


@asc.jit
def store(pointer, tile):
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(tensor(pointer), tile, tile.get_size())
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@asc.jit(auto_sync=False)
def quantise(x, y, count, scratch_bytes: asc.ConstExpr):
    result = asc.LocalTensor(asc.int8, UB, 32768, count)
    scratch = asc.LocalTensor(asc.uint8, UB, 65536, scratch_bytes) if scratch_bytes else None
    asc.adv.quant(result, fetched(x, count), 2.0, 0.5, temp_buffer=scratch)
    store(y, result)


@pytest.mark.parametrize(("dtype", "scratch_bytes"), [(np.float16, 0), (np.float32, 200)])
def test_quant_rounds_ties_to_even_and_saturates(dtype, scratch_bytes):
    x = np.arange(-640, 640, dtype=dtype) / 8
    y = np.zeros(x.size, np.int8)
    assert not quantise[1](x, y, x.size, scratch_bytes).warnings
    np.testing.assert_array_equal(y, np.clip(np.rint(x * 2 + 0.5), -128, 127))


@asc.jit(auto_sync=False)
def normalise(x, peaks, totals, rows, pitch, width):
    tile = fetched(x, rows * pitch)
    tile.set_shape_info(asc.ShapeInfo((rows, pitch), (rows, width)))
    peak, total = (asc.LocalTensor(asc.float32, UB, at, rows * 8) for at in (131072, 135168))
    asc.adv.softmax(tile, total, peak, tile, asc.adv.SoftmaxTiling())
    for pointer, result in ((x, tile), (peaks, peak), (totals, total)):
        store(pointer, result)


@pytest.mark.parametrize(("rows", "pitch", "width"), [(3, 8, 5), (2, 136, 130), (1, 16448, 16448)])
def test_softmax_normalises_each_row(target, rows, pitch, width):
    x = np.random.default_rng(0).normal(-90, 3, (rows, pitch)).astype(np.float32)
    peak = x[:, :width].max(axis=1, keepdims=True)
    powers = np.exp(x[:, :width] - peak)
    total = powers.sum(axis=1, keepdims=True)
    peaks, totals = np.zeros((2, rows, 8), np.float32)
    normalise[1](x, peaks, totals, rows, pitch, width)
    np.testing.assert_allclose(x[:, :width], powers / total, rtol=1e-5)
    np.testing.assert_allclose([peaks, totals], np.repeat([peak, total], 8, axis=2), rtol=1e-5)
