"""`ascdsl compile --emit torch`."""

import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

import operator_kernels
from ascdsl.cli import main

SOURCE = f"{operator_kernels.__file__}:scale"
HALF = ("-D", "x=half", "-D", "y=half")
COMPILER = shutil.which("g++") or shutil.which("clang++")
NPU_STREAM = """
namespace c10_npu {
struct NPUStream { void* stream(bool) const { return nullptr; } };
inline NPUStream getCurrentNPUStream() { return {}; }
}
"""


def emit(folder, *flags):
    return CliRunner().invoke(main, ["compile", SOURCE, "--emit", "torch", "-o", folder, *flags])


def test_an_extension_needs_no_torch_to_be_written(tmp_path):
    for _ in range(2):
        assert emit(tmp_path, *HALF, "--op", "my::scale").exit_code == 0
    names = {"CMakeLists.txt", "binding.cpp", "my_scale_kernel.asc", "test_scale.py"}
    assert {each.name for each in tmp_path.iterdir()} == names
    assert "scale(Tensor x, Tensor(a1!) y," in (tmp_path / "binding.cpp").read_text()
    compile((tmp_path / "test_scale.py").read_text(), "test_scale.py", "exec")


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        ((), "argument x of scale needs a dtype"),
        ((*HALF, "--op", "a b"), "namespace::name"),
        (("--example", "lackin"), "has no function of that name"),
        (("--example", "lacking"), "its dict lacks x, y, tiling"),
        (HALF, "would overwrite"),
    ],
)
def test_a_refusal_leaves_the_folder_as_it_was(tmp_path, flags, text):
    (tmp_path / "CMakeLists.txt").write_text("mine")
    result = emit(tmp_path, *flags)
    assert (result.exit_code, text in result.output) == (2, True), result.output
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]


@pytest.mark.skipif(not COMPILER, reason="needs C++")
def test_the_binding_compiles_against_torch(torch, tmp_path):
    result = emit(tmp_path, "--example", "in_float32", "--example", "in_half_with_bias")
    assert result.exit_code == 0, result.output
    assert len(list(tmp_path.glob("*.asc"))) == 2
    plain, biased = torch.load(tmp_path / "examples.pt")
    assert torch.equal(plain["results"]["y"], 2 * plain["arguments"]["x"] + 1)
    assert torch.equal(biased["arguments"]["y"], torch.arange(128.0, 256).half())

    header = tmp_path / "torch_npu/csrc/core/npu/NPUStream.h"
    header.parent.mkdir(parents=True)
    header.write_text(NPU_STREAM)
    includes = ["-I", tmp_path, "-isystem", Path(torch.__path__[0], "include")]
    command = [COMPILER, "-std=c++20", "-fsyntax-only", *includes, tmp_path / "binding.cpp"]
    subprocess.run(command, check=True)
