"""What C++ adds to the register instructions. tests/emit runs each instruction itself."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import ascdsl as asc

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")

SOURCE = Path(__file__).with_name("registers.cpp")
X = np.random.default_rng(0).integers(-9, 9, 1024).astype(np.float32)


@pytest.fixture(scope="module")
def result():
    with asc.options(target="dav-3510"):
        kernel = asc.load(SOURCE).registers

    def launch(which, x=X, count=0):
        y = np.zeros_like(x)
        with asc.options(target="dav-3510"):
            report = kernel[1](x, y, which, count)
        assert json.loads(report.to_json())  # which weighs each instruction by its rate
        return y

    return launch


def starts_with(found, expected):
    return found.tolist() == [*expected, *[0] * (len(found) - len(expected))]


def test_registers_are_copied_by_value_and_scalars_may_change(result):
    first, second = result(0, count=150).reshape(2, -1)
    assert starts_with(first, X[:150] ** 3 + X[:150] + 1)
    assert starts_with(second, X[:150] ** 3 + X[:150] + 1.5)


def test_unaligned_streams(result):
    assert starts_with(result(1), X[1:36].reshape(7, 5)[:, :3].ravel())


def test_address_registers_and_arrays_of_registers(result):
    assert starts_with(result(4), X[:384].reshape(3, 2, 64).swapaxes(0, 1).ravel())


def test_pairs_of_registers(result):
    x = np.random.default_rng(1).integers(-(2**60), 2**60, 512)
    expected = np.where(x[:50] > 0, x[49::-1] * 3 + np.arange(50), x[:50])
    assert starts_with(result(5, x), np.r_[expected, [0] * 15, expected[:40], [0] * 3, x[49:17:-1]])


def test_squeezed_elements_are_stored_one_after_another(result):
    assert starts_with(result(6), X[:192][X[:192] > 0])


def test_subnormals_are_flushed_on_request(result):
    x = np.resize(np.float32([2.0**-126, 2.0**-125]), 1024)
    assert starts_with(result(7, x), [2.0**-127, 2.0**-126] * 32 + [0, 2.0**-126] * 32)


def test_ctrl_can_be_read(result):
    assert starts_with(result(8), [101])


@pytest.mark.parametrize(
    ("which", "kind", "words", "line"),
    [
        (2, "uninitialized", "call LoadUnAlignPre", "// no pre"),
        (3, "uninitialized", "call StoreUnAlignPost", "// no post"),
        (9, "type", "only inside a vector function", "// outside"),
        (10, "race", "the same bytes of yLocal", "// race"),
        (11, "bounds", "bytes 4000 to 4256 of yLocal", "// overrun"),
        (12, "uninitialized", "the register given as src", "// unwritten"),
        (13, "type", "scalar access through a pointer into UB", "// scalar"),
        (14, "type", "reg.sub has no MERGING mode", "// merging"),
    ],
)
def test_a_fault_is_reported_at_its_line(result, which, kind, words, line):
    with pytest.raises(asc.KernelError, match=words) as caught:
        result(which)
    finding = caught.value.diagnostics[0]
    assert finding.kind == kind
    assert line in SOURCE.read_text().splitlines()[finding.locations[0].line - 1]


WRONG = [
    "ShiftLeft<int32_t, MaskMergeMode::ZEROING>(n, n, n, mask);",
    "PairReduceElem<AscendC::ReduceType::SUM, float>(x, x, mask);",
    "Add(x, x, n, mask);",
    "Gather(x, (__ubuf__ float*)nullptr, x, mask);",
    "Add<half>(x, x, x, mask);",
    "ShiftLefts(n, n, 1, mask);",
]


@pytest.mark.parametrize("wrong", [WRONG[:3], WRONG[3:]])  # a message shows three errors
def test_calls_that_the_vendor_refuses_do_not_compile(wrong, tmp_path):
    head = [
        '#include "kernel_operator.h"',
        "using namespace AscendC::Reg;",
        "__simd_vf__ void f() { RegTensor<float> x; RegTensor<int32_t> n; MaskReg mask;",
    ]
    source = tmp_path / "wrong.asc"
    source.write_text("\n".join([*head, *wrong, "}", "__global__ __vector__ void k() { f(); }"]))
    with asc.options(target="dav-3510"), pytest.raises(asc.KernelError) as caught:
        asc.load(source).k[1]()
    for line in range(len(head) + 1, len(head) + len(wrong) + 1):
        assert f"wrong.asc:{line}:" in str(caught.value)
