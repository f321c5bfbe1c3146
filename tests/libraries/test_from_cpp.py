"""The Matmul, a high-level vector call and the host's tilings, called from from_cpp.asc."""

import linecache
import shutil
from pathlib import Path

import numpy as np
import pytest

import ascdsl as asc
from ascdsl.bridge import run_source
from ascdsl.lib import host
from ascdsl.runtime.settings import current_options
from library_rig import small_integers, tiler_for, tiling_of

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")

M, N, K = 80, 208, 72
A, B = small_integers(0, (M, K), np.float16), small_integers(1, (K, N), np.float16)
C = small_integers(2, (M, N), np.float32)
PRODUCT = A.astype(np.float64) @ B


@pytest.fixture
def run(tmp_path):
    def case(name):
        for file, array in zip("abc", (A, B, C), strict=True):
            array.tofile(tmp_path / file)
        options, reports = current_options(), []
        source, given = Path(__file__).with_name("from_cpp.asc"), [name, str(tmp_path)]
        run_source(source, options.target, options.settings, reports.append, arguments=given)
        assert not any(report.warnings for report in reports)
        return np.fromfile(tmp_path / "c", np.float32).reshape(M, N)

    return case


@pytest.mark.parametrize(
    ("name", "expected"),
    [("twice", 2 * PRODUCT), ("constant", np.maximum(PRODUCT, 0)), ("through_tscm", PRODUCT)],
)
def test_products(run, name, expected):
    np.testing.assert_array_equal(run(name), expected)


def test_a_vector_call_takes_its_size_and_its_tiling_from_the_host(run):
    powers = np.exp(C[:8].astype(np.float64))
    squared = (powers / powers.sum(1, keepdims=True)) ** 2
    np.testing.assert_allclose(run("softmax")[:8], squared, 1e-5)


def test_the_host_gets_the_answers_that_python_gets(run, tmp_path):
    run("answers")
    tiling, platform = tiling_of(tiler_for(M, N, K, cores=4)), host.get_ascendc_platform()
    l1 = platform.get_core_mem_size(host.CoreMemType.L1)
    expected = platform.get_core_num_aic(), l1, 200, tiling.used_core_num, K, tiling.base_k
    assert tuple(map(int, (tmp_path / "answers").read_text().split())) == expected


def test_a_tiler_says_why_it_has_no_tiling(run, capfd):
    run("no_shape")
    assert capfd.readouterr().err.endswith("call SetOrgShape and SetShape\nrefused")


@pytest.mark.parametrize(
    ("name", "kind", "words", "mark"),
    [
        ("without_b", "uninitialized", "call SetTensorB first", "no operand"),
        ("cramped_softmax", "bounds", "but room has 32", "too little room"),
        ("empty_shape", "range", "GetTanhMaxMinTmpSize: the shape is [0]", "on the host"),
        ("asks_the_host", "type", "a function of the host", "in a kernel"),
    ],
)
def test_misuse_is_reported_at_the_users_line(run, name, kind, words, mark):
    with pytest.raises(asc.KernelError) as caught:
        run(name)
    finding = caught.value.diagnostics[0]
    place = finding.locations[0]
    assert (finding.kind, words in finding.message) == (kind, True), finding
    assert linecache.getline(place.file, place.line).rstrip().endswith(mark)
