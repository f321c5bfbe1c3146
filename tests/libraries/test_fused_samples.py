import itertools

import numpy as np

import matmul_leakyrelu
import matmul_leakyrelu_basic
import matmul_leakyrelu_ladder
from library_rig import small_integers

A, B = small_integers(0, (512, 128), np.float16), small_integers(1, (128, 128), np.float16)
SUMS = A.astype(np.float32) @ B


def activated(x):
    return np.where(x >= 0, x, x * x.dtype.type(0.001))


def cores(report):
    assert not report.warnings
    return {row["unit"]: row["cores"] for row in report.rows()}


def test_the_high_level_sample_runs_on_one_cube_and_two_vector_cores(target):
    bias = small_integers(2, 128, np.float32)
    c, report = matmul_leakyrelu.run(A, B, bias)
    np.testing.assert_array_equal(c, activated(SUMS + bias))
    assert cores(report) == {"aic": 1, "aiv": 2}


def test_the_basic_sample_runs_on_two_cube_and_four_vector_cores(target):
    c, report = matmul_leakyrelu_basic.run(A, B)
    np.testing.assert_array_equal(c, activated(SUMS.astype(np.float16)))
    assert cores(report) == {"aic": 2, "aiv": 4}


def test_each_rung_is_right_and_none_is_slower(target):
    a, b = np.tile(A, 2), np.tile(B, (2, 2))
    expected, times = activated(a.astype(np.float32) @ b).astype(np.float16), []
    for _, design in matmul_leakyrelu_ladder.rungs():
        c, report = matmul_leakyrelu_ladder.run(a, b, design)
        np.testing.assert_array_equal(c, expected)
        times.append(report.task_us)
    assert len(times) == (8 if target == "dav-3510" else 6)
    assert all(later < 1.02 * earlier for earlier, later in itertools.pairwise(times))
    assert times[-1] < times[0] / 2
