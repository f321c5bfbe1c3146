"""Where the calls find their temporary space, and what they say when they find too little."""

import numpy as np
import pytest

import ascdsl as asc
from adv_rig import UB, UNTOUCHED, assert_close, normal, out, run, wide
from ascdsl import adv
from library_rig import Misuses, expect_fault


def with_buffer(y, x, work, count, size):
    work.set_size(size)
    adv.tanh(y, x, count, work)


def test_any_buffer_from_the_vendors_minimum_up_gives_the_same_result(target):
    x, results = normal(1500), []
    for size in 256, 1000, 30000:
        results.append(out(1500))
        run(with_buffer, results[-1], x, out(30000, np.uint8), 1499, size)
        np.testing.assert_array_equal(results[-1], results[0])
    assert_close(results[0][:-1], np.tanh(wide(x[:-1])))


def test_a_buffer_ends_where_an_operand_begins(target):
    """Both are slices of one tensor, so by its size the buffer covers the source."""
    both, y = normal(2048), out(1920)
    expected = np.tanh(wide(both[128:]))
    run(lambda y, both: adv.tanh(y, both[128:], 1920, both), y, both)
    assert_close(y, expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda y, x: adv.tanh(y, x, 256, x),
        lambda y, x: adv.erf(y, x, 256, y[64:]),
        lambda y, x: adv.softmax(
            y, None, None, x, adv.SoftmaxTiling(), x, shape_info=adv.SoftMaxShapeInfo(2, 64)
        ),
    ],
)
def test_a_buffer_on_an_operand_is_refused(call):
    with pytest.raises(asc.KernelError, match=r"the temp_buffer .* overlaps"):
        run(call, out(512), normal(512))


def test_a_call_may_work_in_place_or_on_nothing(target):
    x, y = normal(5000, np.float16), out(16, np.float16)
    expected = np.tanh(wide(x))
    run(lambda x, y, none: [adv.tanh(x, x), adv.tanh(y, x, none)], x, y, 0)
    assert_close(x, expected)
    assert (y == UNTOUCHED).all()


@asc.jit(auto_sync=False)
def beside_queues(x, y, tile, tiles, work_bytes):
    pipe, work = asc.TPipe(), asc.TBuf(UB)
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(work, work_bytes)
    pipe.init_buffer(inputs, 2, tile * 4)
    pipe.init_buffer(outputs, 2, tile * 4)
    for at in range(0, tile * tiles, tile):
        source = inputs.alloc_tensor(x.dtype)
        asc.data_copy(source, asc.GlobalTensor(x + at), tile)
        inputs.enque(source)
        source, result = inputs.deque(x.dtype), outputs.alloc_tensor(x.dtype)
        adv.erf(source, source)
        adv.cumsum(result, None, source, adv.CumSumInfo(tile // 32, 32), work.get(asc.uint8))
        inputs.free_tensor(source)
        outputs.enque(result)
        result = outputs.deque(x.dtype)
        asc.data_copy(asc.GlobalTensor(y + at), result, tile)
        outputs.free_tensor(result)


@pytest.mark.parametrize("work_bytes", [4096, 8192])
def test_scratch_does_not_race_with_the_buffers_of_a_pipe(target, work_bytes):
    x, y = np.sign(normal((3, 32, 32))) * 9, out((3, 32, 32))
    assert not beside_queues[1](x, y, 1024, 3, work_bytes).warnings
    np.testing.assert_array_equal(y, np.sign(x).cumsum(axis=2))


@pytest.mark.parametrize(("operation", "exact"), [(asc.sub, np.subtract), (asc.max, np.maximum)])
def test_by_row(target, operation, exact):
    def apply(y, x, per_row, *shape):
        asc.by_row(operation, y, x, per_row, *shape)

    for rows, columns, pitch in (1, 5, 5), (300, 9, 16), (9, 130, 144), (2, 4200, 4208):
        x, per_row = normal((rows, pitch), np.float16), normal(rows, np.float16, seed=1)
        y = out(x.shape, np.float16)
        run(apply, y, x, per_row, rows, columns, pitch)
        np.testing.assert_array_equal(y[:, :columns], exact(x, per_row[:, None])[:, :columns])
        assert (y[:, columns:] == UNTOUCHED).all()


def tile(count=256, at=0, dtype=asc.float32):
    tensor = asc.LocalTensor(dtype, UB, at, count)
    asc.duplicate(tensor, 1, count)
    return tensor


misuses = Misuses()


@misuses.fails("bounds", "tanh needs a temp_buffer of at least 256 bytes, but work has 64")
def small_buffer(n):
    x, work = tile(), asc.LocalTensor(asc.uint8, UB, 4096, n)
    adv.tanh(x, x, temp_buffer=work)  # here


@misuses.fails("bounds", "bytes of temporary space, but only 32 bytes are free")
def pipe_took_all(n):
    pipe, buffer = asc.TPipe(), asc.TBuf(UB)
    pipe.init_buffer(buffer, 192 * 1024 - n // 2)
    adv.tanh(buffer.get(asc.half), buffer.get(asc.half), n)  # here


@misuses.fails("bounds", "needs 81920 bytes of temporary space, but only 65536 bytes of UB")
def tensor_of_run_time_size_in_the_way(n):
    x, index = tile(n * 512), asc.LocalTensor(asc.int32, UB, 0, 8)
    adv.topk(x, index, x, None, None, 8, adv.TopkTiling(), adv.TopKInfo(1, 4096, 4096))  # here


@misuses.fails("race", "silu keeps intermediate results in its destination")
def overlap_that_the_manual_forbids(n):
    x = tile()
    adv.silu(x, x, n)  # here


@misuses.fails("type", "sigmoid: src is half, but dst is float32")
def mixed_types(n):
    adv.sigmoid(tile(), tile(256, 1024, asc.half))  # here


@misuses.fails("alignment", "have 63 elements, so they do not start at multiples of 32 bytes")
def ragged_rows(n):
    x = tile()
    asc.by_row(asc.mul, x, x, tile(8, 1024), 2, n - 1)  # here


@misuses.fails("bounds", "reads 9 elements of")
def too_few_numbers_for_the_rows(n):
    x = tile()
    asc.by_row(asc.mul, x, x, tile(8, 1024), 9, 8)  # here


@misuses.fails("type", "asc.adv.batch_norm is part of AscendC, but is not modelled")
def not_modelled(n):
    adv.batch_norm()  # here


@pytest.mark.parametrize(("kernel", "kind", "text"), misuses)
def test_misuse_is_reported_on_its_line(kernel, kind, text):
    expect_fault(kind, text, lambda: kernel[1](64))
