import numpy as np
import pytest
from click.testing import CliRunner

import add
import ascdsl as asc
import matmul
from cube_rig import NEW, OLD, both_targets, exact, small, warnings_of

SMALL_TILES = {"base_m": 64, "base_n": 48, "base_k": 32, "step_ka": 3, "step_kb": 2}


def check_matmul(target, m, n, k, pipeline=None, **tiling):
    a, b = small((m, k), np.float16, 1), small((n, k), np.float16, 2)
    with asc.options(target=target):
        c, report = matmul.run(a, b, matmul.make_tiling(m, n, k, **tiling), pipeline)
    assert not report.warnings
    assert np.array_equal(c, exact(a, b.T).astype(np.float16))
    return report


@both_targets
@pytest.mark.parametrize("shape", [(1, 1, 1), (17, 300, 70), (257, 257, 1100)])
def test_matmul_takes_any_shape(target, shape):
    check_matmul(target, *shape, matmul.Pipeline(constant_tiling=False))


@both_targets
@pytest.mark.parametrize(
    "pipeline",
    [
        matmul.Pipeline(),
        matmul.Pipeline(l1_buffers=1, l0_buffers=1, unit_flag=False),
        matmul.Pipeline(l1_buffers=3, l0_buffers=4, b_first=False, single_load=False),
    ],
)
def test_every_pipeline_of_the_matmul_is_correct_in_two_rounds(target, pipeline):
    check_matmul(target, 385, 150, 333, pipeline, scenario=2, grid=(2, 2), **SMALL_TILES)


@pytest.mark.parametrize(
    ("target", "scenario", "expected"),
    [
        (OLD, 1, (24, 2048, 1536)),
        (OLD, 2, (24, 1024, 1536)),
        (NEW, 1, (32, 2048, 1024)),
        (NEW, 2, (32, 1024, 1024)),
    ],
)
def test_the_default_tiling_is_the_vendors(target, scenario, expected):
    with asc.options(target=target):
        tiling = matmul.make_tiling(8192, 8192, 8192, scenario=scenario)
    assert (tiling.blocks, tiling.single_core_m, tiling.single_core_n) == expected


def test_overlap_makes_the_matmul_faster():
    serial = matmul.Pipeline(l1_buffers=1, l0_buffers=1, constant_tiling=False)
    overlapped = matmul.Pipeline(constant_tiling=False)
    slow, fast = (check_matmul(OLD, 128, 256, 2048, each).task_us for each in (serial, overlapped))
    assert fast < slow


@both_targets
@pytest.mark.parametrize("length", [1, 5000, 40_001])
def test_add_takes_any_length(target, length):
    x, y = small(length, np.float32, 1), small(length, np.float32, 2)
    with asc.options(target=target):
        z, report = add.run(x, y, add.Tiling(tile=1024, cores=4))
    assert np.array_equal(z, x + y)
    assert not warnings_of(report)


def test_double_buffering_makes_the_add_faster():
    x = small(1 << 18, np.float16)
    slow, fast = (add.run(x, x, add.Tiling(buffers=n, cores=1))[1].task_us for n in (1, 2))
    assert fast < slow


@pytest.mark.parametrize("sample", [add, matmul])
def test_a_sample_verifies_itself_unless_numerics_are_off(sample):
    def output():
        result = CliRunner().invoke(sample.main, ["--size", "100", "--no-multi-core"])
        assert result.exit_code == 0, result.output
        return result.output

    assert "matches numpy" in output()
    with asc.options(numerics=False):
        assert "not verified" in output()


def test_the_matmuls_verification_notices_one_wrong_element():
    a, b = matmul.random_halves(40, 64, 1), matmul.random_halves(30, 64, 2)
    c = exact(a, b.T).astype(np.float16)
    assert matmul.mismatches(c, a, b) == 0
    c[7, 3] += 0.05
    assert matmul.mismatches(c, a, b) == 1
