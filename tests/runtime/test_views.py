"""Slices of arrays as arguments."""

import io
import pickle

import numpy as np
import pytest

import ascdsl as asc
from ascdsl.tuning.workers import _Pickler


@asc.jit(insert_sync=True)
def double_rows(x, y, rows: int, x_pitch: int, y_pitch: int):
    asc.init_soc_state()
    row = asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 0, 8)
    for i in range(rows):
        asc.data_copy(row, asc.GlobalTensor(x + i * x_pitch), 8)
        asc.add(row, row, row, 8)
        asc.data_copy(asc.GlobalTensor(y + i * y_pitch), row, 8)


def wide():
    return np.arange(5 * 24, dtype=np.float32).reshape(5, 24)


@pytest.mark.parametrize("step", [1, 2, -1])
def test_views_keep_their_strides_and_may_share_one_array(step):
    qkv, expected = wide(), wide()
    q, v = qkv[::step, :8], qkv[::step, 16:]
    report = double_rows[1](q, asc.output(v), len(q), 24 * step, 24 * step)
    expected[::step, 16:] = 2 * expected[::step, :8]
    np.testing.assert_array_equal(qkv, expected)
    assert not report.warnings


def test_a_torch_view_is_written_in_place():
    torch = pytest.importorskip("torch")
    qkv = torch.from_numpy(wide())
    double_rows[1](qkv[:, 8:16], qkv[:, 8:16], 5, qkv.stride(0), qkv.stride(0))
    np.testing.assert_array_equal(qkv.numpy(), wide() * np.repeat([1, 2, 1], 8))


def test_a_broadcast_row_is_read_many_times():
    y = np.zeros((3, 8), np.float32)
    double_rows[1](np.broadcast_to(np.arange(8, dtype=np.float32), (3, 8)), y, 3, 0, 8)
    np.testing.assert_array_equal(y, [2 * np.arange(8)] * 3)


@pytest.mark.parametrize(("name", "pitches"), [("x", (8, 24)), ("y", (24, 8))])
def test_a_kernel_that_ignores_the_strides_is_stopped(name, pitches):
    with pytest.raises(asc.KernelError) as caught:
        double_rows[1](wide()[:, :8], wide()[:, :8], 5, *pitches)
    (finding,) = caught.value.diagnostics
    assert finding.kind == "bounds"
    assert f"between the elements of {name}" in finding.message
    assert "strides of (24, 1) elements" in finding.message


def test_every_element_of_a_view_that_is_an_output_must_be_written():
    with pytest.raises(asc.KernelError, match="never written"):
        double_rows[1](wide(), asc.output(wide()[:, :8]), 4, 24, 24)


def test_a_tuning_worker_gets_a_view_with_its_strides():
    view, file = wide()[::-2, 3:11], io.BytesIO()
    _Pickler(file).dump(view)
    copy = pickle.loads(file.getvalue())
    assert (copy.strides, copy.tolist()) == (view.strides, view.tolist())
