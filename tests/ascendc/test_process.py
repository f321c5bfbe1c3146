"""The user's program as a child process, and the tools that build it."""

import contextlib
import time
from pathlib import Path

import pytest

from ascdsl.bridge import run_source
from ascdsl_backends.ascendc import UnusableSetup
from ascdsl_backends.settings import Settings
from ascdsl_isa.machine.target import load_target
from cpp_rig import kernel, lines_of


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    return False


def test_a_crash_is_reported_and_leaves_no_process(rig, capfd):
    code = """
#include <unistd.h>
void Crash()
{
    const pid_t sleeper = fork();
    if (!sleeper) sleep(60), _exit(0);
    printf("%d %d", getpid(), sleeper);
    *(volatile int*)nullptr = 0; // here
}"""
    crash = rig.fault(code, launch="Crash()")
    assert "crashed in its host code" in crash.message
    assert "SIGSEGV" in crash.message
    assert lines_of(crash) == rig.marked()
    program, sleeper = capfd.readouterr().out.split()
    for _ in range(100):
        time.sleep(0.05 * is_running(sleeper))
    assert not is_running(program)
    assert not is_running(sleeper)


@pytest.mark.parametrize(
    ("launch", "words"),
    [
        ("x[0] = 1; // here\n", "host touches device memory"),
        (
            "aclrtMemset(x + 1, 9999, 0, 1024); // here\n",
            "bytes 1 to 1025 of an allocation of 1024",
        ),
    ],
)
def test_the_host_may_not_stray_into_device_memory(rig, launch, words):
    finding = rig.fault("", launch=launch)
    assert (finding.kind, lines_of(finding)) == ("bounds", rig.marked())
    assert words in finding.message


def test_the_program_keeps_its_own_exit_status(rig):
    rig.run(kernel(""), launch="k<<<1>>>(x, y); return 7")
    assert (rig.status, len(rig.reports)) == (7, 1)


def test_a_file_needs_a_main(rig):
    rig.file.write_text("__global__ __vector__ void k() {}")
    with pytest.raises(UnusableSetup, match="no main"):
        run_source(rig.file, load_target("dav-2201"), Settings(), print)


def test_a_missing_compiler_is_named(rig, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    with pytest.raises(UnusableSetup, match=r"g\+\+ or clang\+\+"):
        rig.run("")


def test_a_definition_stays_one_macro(rig):
    with pytest.raises(UnusableSetup, match="cannot define 'N'"):
        rig.run("", defines={"N": "1\n#error"})


def test_utf_16_is_named_as_the_cause(rig):
    rig.file.write_text("int main() {}", "utf-16")
    with pytest.raises(UnusableSetup, match="UTF-16"):
        run_source(rig.file, load_target("dav-2201"), Settings(), print)
