"""Programs of several files, written for the vendor's CPU debug library."""

from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from ascdsl import KernelError
from ascdsl.cli import main
from cpp_rig import kernel, lines_of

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


def test_what_production_kernels_rely_on(rig):
    helpers = """
template <class T, void (*call)(const LocalTensor<T>&, const LocalTensor<T>&, const int32_t&)>
void Apply(const LocalTensor<T>& tile) { call(tile, tile, 64); }"""
    body = """
    GlobalTensor<half> narrow;
    narrow.SetGlobalBuffer((__gm__ half*)px, 1);
    LocalTensor<float> tile(TPosition::VECIN, 0, 64);
    const auto upper = tile.ReinterpretCast<half>()[64];
    DataCopy(upper, narrow, 64);  // here
    PipeBarrier<PIPE_ALL>();
    Cast(tile, upper, RoundMode::CAST_NONE, 64);
    Apply<float, Abs>(tile), Apply<float, AscendC::Sqrt<float>>(tile);
    PipeBarrier<PIPE_ALL>();
    DataCopy(y, tile, 64);
    PipeBarrier<PIPE_ALL>();"""
    x = -((np.arange(64) % 32).astype(np.float16) ** 2)
    y = rig.run(helpers + kernel(body), x, launch="k<<<1, nullptr, nullptr>>>((void*)x, y)")
    assert y[:64].tolist() == [*range(32)] * 2
    (warning,) = rig.reports[0].warnings
    assert "SetGlobalBuffer" in warning.message and lines_of(warning) == rig.marked()


def test_a_unit_test_goes_on_after_an_overrun(rig):
    body = """
    LocalTensor<float> tile(TPosition::VECIN, 0, 8);
    Duplicate(tile, 5.f, 64);  // here
    PipeBarrier<PIPE_ALL>();
    DataCopy(y, tile, 8);
    DataCopy(y[400], tile, 8);  // here
    PipeBarrier<PIPE_ALL>();"""
    with pytest.raises(KernelError) as caught:
        rig.run('\n#include "tikicpulib.h"' + kernel(body), launch="ICPU_RUN_KF(k, 1, x, y)")
    assert set().union(*map(lines_of, caught.value.diagnostics)) == rig.marked()
    assert rig.result()[7] == 5
