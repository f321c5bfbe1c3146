import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from click.testing import CliRunner

import ascdsl as asc
from ascdsl.cli import main

SCRIPT = """\
import enum
import sys
from dataclasses import dataclass

import numpy as np

import ascdsl as asc


class Mode(enum.Enum):
    SAFE = 0
    RACY = 1


@dataclass(frozen=True)
class Scaling:
    factor: float = 2.0
    mode: Mode = Mode.SAFE


@asc.jit
def 同步(event):
    asc.set_flag(event, 0)
    asc.wait_flag(event, 0)


@asc.jit
def scale(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    n: int,
    TILE: asc.ConstExpr[int],
    how: asc.ConstExpr[Scaling] = Scaling(),
):
    asc.init_soc_state()
    src, dst = asc.GlobalTensor(), asc.GlobalTensor()
    src.set_global_buffer(x + asc.get_block_idx() * n)
    dst.set_global_buffer(y + asc.get_block_idx() * n)
    tile = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, TILE)
    asc.data_copy(tile, src, n)
    if how.mode is Mode.SAFE:
        同步(asc.HardEvent.MTE2_V)
    asc.muls(tile, tile, how.factor, n)
    同步(asc.HardEvent.V_MTE3)
    asc.data_copy(dst, tile, n)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def launch(mode=Mode.SAFE, step=1, n=64):
    x, y = np.ones(128 * step, np.float16)[::step], np.zeros(128, np.float16)
    scale[2](x, y, n, 64, Scaling(mode=mode))
    print("sum", y.sum(), "on", asc.get_target().name)


if __name__ == "__main__":
    exec(sys.argv[1] if sys.argv[1:] else "launch()")
"""
COMPILE = ["compile", "k.py", "-D", "x=half", "-D", "y=half"]
RUN_ISA = ["run", "k.isa", "--blocks", "2", "-D", "n=64"]
X = np.arange(128, dtype=np.float16).reshape(2, 64)


def ascdsl(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.py").write_text(SCRIPT, encoding="utf-8")
    ascdsl(*COMPILE, "-D", "TILE=64", "-o", "k.isa")
    X.tofile("x.bin")
    np.save("x.npy", X)


def test_compile_finds_the_kernel_among_its_helpers():
    text = ascdsl(*COMPILE, "-DTILE=64", "--target", "dav-3510").stdout
    assert "kernel scale(x: *half, y: *half, n: int) for dav-3510 on vector {" in text
    assert "call 同步 {" in text


def test_the_notes_of_a_fault_are_printed():
    code = "error = asc.KernelError([]); error.add_note('Try this.'); raise error"
    assert "Try this." in ascdsl("run", "k.py", "--", code, status=1).stderr


def test_a_variant_may_leave_a_constant_at_its_default(tmp_path):
    (tmp_path / "k.py").write_text(
        "import ascdsl as asc\n@asc.jit\ndef k(y, N: asc.ConstExpr[int] = 7):\n"
        "    asc.GlobalTensor(y).set_value(0, N)\n"
    )
    variants = "--variant", "y=int32", "--variant", "y=int32 N=8"
    text = ascdsl("compile", str(tmp_path / "k.py"), "--emit", "ascendc", *variants).stdout
    assert "void k_7(" in text and "void k_8(" in text


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        ("n=0x20", "count=32"),
        ("how.factor=-1.5", "scalar=-1.5"),
        ("how=Scaling(3.0, mode=Mode.SAFE)", "scalar=3.0"),
    ],
)
def test_definitions(definition, expected):
    assert expected in ascdsl(*COMPILE, "-DTILE=64", "-D", definition).stdout


def test_ascendc_comes_from_either_source_and_with_a_host_on_request():
    direct = ascdsl(*COMPILE, "-DTILE=64", "--emit", "ascendc").stdout
    assert ascdsl("compile", "k.isa", "--emit", "ascendc").stdout == direct
    for _again in range(2):
        ascdsl("compile", "k.isa", "--emit", "ascendc", "--host", "-o", "k.asc")
    assert "int main" not in direct
    assert "scale<<<" in Path("k.asc").read_text(encoding="utf-8")
    assert '"k.asc"' in Path("CMakeLists.txt").read_text()
    Path("CMakeLists.txt").write_text("mine")
    ascdsl("compile", "k.isa", "--emit", "ascendc", "--host", "-o", "other.asc", status=2)
    assert (Path("CMakeLists.txt").read_text(), Path("other.asc").exists()) == ("mine", False)


def test_run_reports_on_each_launch_and_leaves_the_options_as_they_were():
    flags = ["--target", "dav-3510", "--json", "r.json"]
    output = ascdsl("run", "k.py", *flags, "--", "launch(); launch()").stdout
    assert output.count("sum 256.0 on dav-3510") == 2
    assert output.count("mte2") >= 2
    launches = json.loads(Path("r.json").read_text())["launches"]
    assert [launch["rows"][0]["cores"] for launch in launches] == [2, 2]
    assert asc.get_target().name == "dav-2201"


def test_settings_reach_launches_on_other_threads():
    code = "import threading; t = threading.Thread(target=launch); t.start(); t.join()"
    assert (
        ascdsl("run", "k.py", "-q", "--no-numerics", "--", code).stdout == "sum 0.0 on dav-2201\n"
    )


def test_check_gives_a_verdict_for_each_launch():
    assert "scale[2] on dav-2201: clean" in ascdsl("check", "k.py").stdout
    warned = ascdsl("check", "k.py", "--", "launch(n=20)")
    assert "warning[truncated]" in warned.stderr
    assert "no errors, 2 warnings" in warned.stdout


@pytest.mark.parametrize(
    "code",
    [
        "launch(Mode.RACY)",
        "with asc.options(check=False): launch(Mode.RACY)",
        "try: launch(Mode.RACY)\nexcept asc.KernelError: pass",
    ],
)
def test_check_fails_on_a_race_whatever_the_script_does(code):
    errors = ascdsl("check", "k.py", "--", code, status=1).stderr
    assert errors.count("muls reads tile") == 1
    assert "k.py:43" in errors
    assert "Traceback" not in errors


@pytest.mark.parametrize(
    ("code", "status", "words"),
    [("launch(step=0)", 1, "slice step"), ("launch(n=2**64)", 2, "does not fit in 64 bits")],
)
def test_a_scripts_error_shows_only_its_own_frames(code, status, words):
    errors = ascdsl("run", "k.py", "--", code, status=status).stderr
    assert words in errors
    assert {line.split('"')[1] for line in errors.splitlines() if "File " in line} == {"k.py"}


def test_a_scripts_exit_status_and_interrupts_pass_through():
    ascdsl("run", "k.py", "--", "sys.exit(7)", status=7)
    assert "launched no kernel" in ascdsl("run", "k.py", "--", "sys.exit()").stderr
    ascdsl("run", "k.py", "--", "raise KeyboardInterrupt", status=130)


def test_limits_can_be_set():
    assert "error[limit]" in ascdsl("run", "k.py", "--max-blocks", "1", status=1).stderr


def test_a_program_runs_on_raw_files_and_sizes_its_output():
    ascdsl(*RUN_ISA, "--in", "x=x.bin", "--out", "y=y.bin")
    assert Path("y.bin").read_bytes() == (2 * X).tobytes()


@pytest.mark.parametrize(
    ("more", "shape"),
    [([], (2, 64)), (["--shape", "y=4x32"], (4, 32)), (["--in", "y=x.bin"], (128,))],
)
def test_a_program_runs_on_npy_files(more, shape):
    np.save("x.npy", np.asfortranarray(X).astype(">f2"))
    ascdsl(*RUN_ISA, "--in", "x=x.npy", "--out", "y=y.npy", *more)
    np.testing.assert_array_equal(np.load("y.npy"), (2 * X).reshape(shape), strict=True)


def test_npy_files_carry_types_that_numpy_lacks():
    text = Path("k.isa").read_text(encoding="utf-8").replace("half", "bfloat16")
    Path("k.isa").write_text(text.replace("dav-2201", "dav-3510"), encoding="utf-8")
    np.save("x.npy", X.astype(ml_dtypes.bfloat16))
    ascdsl(*RUN_ISA, "--in", "x=x.npy", "--out", "y=y.npy")
    np.testing.assert_array_equal(np.load("y.npy").view(ml_dtypes.bfloat16).astype("f2"), 2 * X)


def test_a_failed_run_leaves_its_outputs_alone():
    X[0].tofile("x.bin")
    for name in ("y.bin", "r.json"):
        Path(name).write_text("old")
    before = set(Path().iterdir())
    failed = ascdsl(*RUN_ISA, "--in", "x=x.bin", "--out", "y=y.bin", "--json", "r.json", status=1)
    assert "error[bounds]" in failed.stderr
    ascdsl(*RUN_ISA, "--in", "x=x.npy", "--out", "y=y.bin", "--json", "y.bin", status=2)
    ascdsl(*COMPILE, "-DTILE=1000000", "-o", "y.bin", status=1)
    assert Path("y.bin").read_text() == Path("r.json").read_text() == "old"
    assert set(Path().iterdir()) == before


FILES = ["--in", "x=x.bin", "--out", "y=y.bin"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["compile", "nothing.py"], "cannot read nothing.py"),
        (["compile", "x.bin"], "neither"),
        (["compile", "k.py:scael"], "did you mean scale?"),
        (["compile", "k.py", "-DTILE=1"], "x of scale needs a dtype"),
        (COMPILE, "TILE of scale is a ConstExpr"),
        ([*COMPILE, "-DTILES=1"], "did you mean TILE?"),
        ([*COMPILE, "-DTILE"], "not NAME=VALUE"),
        ([*COMPILE, "-DTILE=1.5"], "needs an integer"),
        ([*COMPILE, "-DTILE=6 4"], "-D TILE=6 4"),
        ([*COMPILE, "-DTILE=sys.getrecursionlimit()"], "only what k.py defines"),
        ([*COMPILE, "-DTILE=1", "-Dhow.facter=1"], "facter"),
        ([*COMPILE, "-Dx=half"], "twice"),
        (["compile", "k.py", "-Dx=halff"], "halff is not a dtype"),
        ([*COMPILE, "--target", "dav-1"], "dav-1"),
        ([*COMPILE, "-o", "no/k.isa"], "folder no does not exist"),
        ([*COMPILE, "-o", "k.py"], "is the source file"),
        ([*COMPILE, "--host"], "--host needs"),
        (["run", "nothing.py"], "nothing.py"),
        (["run", "x.bin"], "not a .py script"),
        (["run", "k.py", "--blocks", "2"], "--blocks is for .isa files"),
        (["run", "k.isa"], "needs --blocks"),
        (["run", "gbk.isa", "--blocks", "1"], "not UTF-8"),
        (["run", "k.isa", "--blocks", "2", *FILES], "-D n=VALUE"),
        (["run", "k.isa", "--blocks", "2", "-Dn=many", *FILES], "-D n=many"),
        (["run", "k.isa", "--blocks", "2", "-Dn=0", *FILES], "--shape y=COUNT"),
        ([*RUN_ISA, "--in", "x=x.bin"], "--out y=FILE"),
        ([*RUN_ISA, *FILES, "--in", "z=x.bin"], "it has x, y"),
        ([*RUN_ISA, *FILES, "-Dx=int8"], "compiled for x=half"),
        ([*RUN_ISA, *FILES, "--shape", "y=2*64"], "128x256"),
        ([*RUN_ISA, *FILES, "--shape", "y=999999999999x999999999"], "no memory"),
        ([*RUN_ISA, *FILES, "--target", "dav-3510"], "compiled for dav-2201"),
        ([*RUN_ISA, *FILES, "--no-numerics"], "computes nothing"),
        ([*RUN_ISA, *FILES[2:], "--in", "x=none.bin"], "cannot read none.bin"),
        ([*RUN_ISA, *FILES[2:], "--in", "x=odd.bin"], "odd.bin has 3 bytes"),
        ([*RUN_ISA, *FILES[2:], "--in", "x=wide.npy"], "wide.npy holds float32"),
        ([*RUN_ISA, *FILES[2:], "--in", "x=cut.npy"], "cut.npy is not a whole"),
        ([*RUN_ISA, *FILES[2:], "--in", "x=npy.bin"], "rename it"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_wrong_call_is_named(arguments, words):
    Path("odd.bin").write_bytes(b"123")
    Path("gbk.isa").write_bytes("# 注释".encode("gbk"))
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-2])
    Path("npy.bin").write_bytes(Path("x.npy").read_bytes())
    np.save("wide.npy", X.astype(np.float32))
    assert words in ascdsl(*arguments, status=2).stderr


@pytest.mark.skipif(not (shutil.which("g++") or shutil.which("clang++")), reason="needs C++")
def test_emitted_ascendc_runs_and_is_checked():
    ascdsl(*COMPILE, "-DTILE=64", "--emit", "ascendc", "--host", "-o", "k.asc")
    np.zeros_like(X).tofile("y.bin")
    arguments = ["--", "2", "x.bin", "y.bin", "64"]
    assert "clean" in ascdsl("check", "k.asc", "-DUNUSED", *arguments).stdout
    assert Path("y.bin").read_bytes() == (2 * X).tobytes()
    text = Path("k.asc").read_text(encoding="utf-8")
    Path("k.asc").write_text(re.sub(".*MTE2_V.*", "", text), encoding="utf-8")
    assert "error[race]" in ascdsl("run", "k.asc", *arguments, status=1).stderr


def test_the_package_runs_as_a_module():
    command = [sys.executable, "-m", "ascdsl", "compile", "k.isa"]
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    assert printed == Path("k.isa").read_bytes()


@pytest.mark.parametrize(
    ("old", "new"), [(b"{", b"("), (b"'<f2'", b"'''f2"), (b"(2, 64)", b"(2, -4)")]
)
def test_a_damaged_npy_header(old, new):
    damaged = Path("x.npy").read_bytes().replace(old, new, 1)
    Path("y.npy").write_bytes(damaged)
    ascdsl(*RUN_ISA, "--in", "x=x.npy", "--out", "y=y.npy")
    Path("x.npy").write_bytes(damaged)
    output = ascdsl(*RUN_ISA, "--in", "x=x.npy", "--out", "y=y.npy", status=2).output
    assert "x.npy is not a whole .npy file" in output


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("arguments", [["compile", "k.isa"], ["--help"]])
def test_a_full_disk_behind_standard_output(arguments):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "ascdsl", *arguments]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr == "Error: cannot write the output: No space left on device\n"


def test_a_lone_surrogate_in_a_stored_report():
    ascdsl("run", "k.py", "--json", "r.json")
    Path("r.json").write_text(Path("r.json").read_text().replace('"scale"', '"a\\ud800b"'))
    assert "a\\ud800b" in ascdsl("compare", "r.json", "r.json").stdout


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_utf_8():
    name = shutil.copy("k.py", "算子.py".encode("gbk").decode(errors="surrogateescape"))
    ascdsl("run", name, "--json", "r.json", "--html", "r.html", "--csv", "csv", "--trace", "t.json")
    ascdsl("compare", "r.json", "r.json")
    ascdsl("compile", name, *COMPILE[2:], "-DTILE=64", "-o", "again.isa")
    ascdsl("compile", "again.isa", "--emit", "ascendc")


def test_the_case_of_an_extension_does_not_matter():
    shutil.copy("k.isa", "K.ISA")
    ascdsl("run", "K.ISA", *RUN_ISA[2:], "--in", "x=x.npy", "--out", "y=Y.NPY")
    assert (np.load("Y.NPY") == 2 * X).all()
    assert "is not a Python file" in ascdsl("tune", "K.ISA", status=2).output
    Path("k.cpp").touch()
    assert "is not a Python file" in ascdsl("tune", "k.cpp", status=2).output
