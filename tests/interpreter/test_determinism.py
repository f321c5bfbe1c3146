"""Nothing that a launch gives depends on how the host went about it."""

import numpy as np
import pytest

import ascdsl as asc
import matmul


def launch(**options):
    a, b = matmul.random_halves(520, 700, seed=1), matmul.random_halves(530, 700, seed=2)
    with asc.options(**options):
        c, report = matmul.run(a, b)
    assert matmul.mismatches(c, a, b) == 0
    return c.view(np.uint16), report.rows()


@pytest.mark.parametrize(
    "options", [{"threads": 2}, {"threads": 5}, {"schedule": 3}, {"check": False}]
)
def test_bits_and_times_are_the_same(options):
    (bits, rows), (usual_bits, usual_rows) = launch(**options), launch(threads=1)
    assert np.array_equal(bits, usual_bits)
    assert rows == usual_rows
