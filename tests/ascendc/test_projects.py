"""Programs of several files, written for the vendor's CPU debug library."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from ascdsl.cli import main
from cpp_rig import kernel

OPERATOR = Path(__file__).parent / "operator"
FILES = ["test_scale.cpp", "op_kernel/scale.cpp", "op_host/scale_tiling.h"]


@pytest.fixture
def check(rig):
    def run(*more, files=FILES):
        paths = [str(OPERATOR / each) for each in files]
        flags = ["-D", "DTYPE_X=half", "--cxxflags", "-O2 -DFACTOR=4", "--no-auto-sync"]
        return CliRunner().invoke(main, ["check", *paths, *flags, *more])

    return run


def test_a_unit_test_runs_unchanged(check, capfd):
    result = check()
    assert result.exit_code == 0 and result.output.count("scale[2] on dav-2201: clean") == 2
    assert capfd.readouterr().out == "product 12\nsum 7\n"


def test_a_missing_input_file_is_not_a_clean_run(check):
    result = check("--", "input/x.bin")
    assert result.exit_code == 1 and "could not find input/x.bin" in result.output


def test_a_missing_source_is_named_by_what_it_defines(check):
    assert "nothing defines scale" in check(files=FILES[::2]).output


def test_a_void_pointer_passes_for_any_pointer(rig):
    rig.run(kernel(""), launch="k<<<1, nullptr, nullptr>>>((void*)x, y)")
    assert len(rig.reports) == 1
