"""`ascdsl debug`, scripted from standard input."""

import pytest
from click.testing import CliRunner

from ascdsl.cli import main
from traced_kernels import line_of

LOAD, STORE = line_of("# load"), line_of("# store")
SCRIPT = """
import sys
import numpy as np
from traced_kernels import scale

x = np.arange(4096, dtype=np.float32)
y = np.zeros_like(x)
scale[4](x, y, 2.0, 4, *sys.argv[1:])
assert (y == 2 * x).all(), "the script's own check"
"""


@pytest.fixture
def session(tmp_path):
    (script := tmp_path / "run.py").write_text(SCRIPT)

    def run(*commands, bug="", status=0):
        """What it prints as it opens, and then the answer to each command."""
        text = "".join(f"{each}\n" for each in commands)
        done = CliRunner().invoke(main, ["debug", str(script), "--", bug], text)
        assert done.exit_code == status, done.output
        opening, *answers, _ = done.output.split("(ascdsl) ")
        return [opening, *(each.partition("\n")[2].strip() for each in answers)]

    return run


def test_breaking_stepping_and_switching_core(session):
    said = session(
        *(f"break {LOAD}, i == 2 and core > 0", "c", "p start", "next", "p tile[1]", "step"),
        *("where", "return", "back 3", "core 3", "start", "clear 1", "continue", "p y[-1]"),
    )
    assert "asc.init_soc_state()" in said[0]
    assert f":{LOAD} in scale, on AIV 1, i = 2" in said[2]
    assert (said[3], said[5]) == ("1536", "1537.0")
    assert "asc.set_flag" in said[6] and " in scale\n> " in said[7] and " in then" in said[7]
    assert "wrong = " in said[8] and "# helper" in said[9]
    assert "on AIV 3, i = 2" in said[10] and said[11] == "3584"
    assert said[13:] == ["The trial has ended.", "8190.0"]


def test_functions_callers_and_until(session):
    said = session(
        *("tbreak then, core == 1", "c", "p start", "up", "p start", "up", "down", "break"),
        *("return", f"until {STORE}"),
    )
    assert " in then, on AIV 1" in said[2] and said[3].startswith("*** ")
    assert " in scale, on AIV 1" in said[4] and said[5] == "1024" and said[6].startswith("*** ")
    assert " in then" in said[7] and said[8] == ""
    assert f":{STORE} in scale, on AIV 1, i = 0" in said[10]


def test_watching_forwards_and_backwards_and_why(session):
    said = session("watch y[2304:2306]", "c", "why y[2304]", "why out[1]", "c", "reverse")
    for answer in (said[2], said[6]):
        assert f"line {STORE} has changed it" in answer and "on AIV 2, i = 1" in answer
        assert "old: y[2304:2306] = 0, 0" in answer and "new: y[2304:2306] = 4608, 4610" in answer
    assert said[3].endswith("x[2304] = 2304") and said[4].endswith("x[2305] = 2305")


def test_it_opens_at_a_breakpoint_in_the_kernel(session):
    said = session("p i, core", "c", bug="breakpoint")
    assert "on AIV 0, i = 1\n-> breakpoint()" in said[0]
    assert said[1] == "(1, 0)" and "on AIV 1, i = 1" in said[2]


@pytest.mark.parametrize(("bug", "where"), [("bounds", "AIV 3, i = 3"), ("race", "AIV 0, i = 0")])
def test_it_opens_at_a_finding(session, bug, where):
    opening, value = session("p tile[0] == start", bug=bug, status=1)
    assert f"error[{bug}]" in opening and f":{STORE} in scale, on {where}" in opening
    assert value == "True"


def test_a_failed_check_of_the_script_can_be_looked_into(session):
    opening, story = session("why y 2048", bug="core", status=1)
    assert "the script's own check" in opening and "the scalar 3" in story


def test_a_wrong_command_gets_one_line_and_the_session_goes_on(session):
    wrong = [
        "p nope",
        "p 1 +",
        "break 1",
        "break x",
        "core 9",
        "why y[9999]",
        "why y",
        "why factor[0]",
    ]
    wrong += ["watch", "clear 4", "step x", "launch 2", "finding", "frobnicate"]
    *answers, last = session(*wrong, "p tiles")[1:]
    assert [each for each in answers if not each.startswith("*** ") or "\n" in each] == []
    assert last == "4"


def test_each_launch_keeps_the_globals_that_it_was_compiled_with(tmp_path):
    (script := tmp_path / "改变.py").write_text(
        "import ascdsl as asc\n\n@asc.jit\ndef kernel():\n    倍数 = SIZE * asc.get_block_num()\n"
        "    asc.pipe_barrier(asc.PipeID.PIPE_ALL)\n\nfor SIZE in (5, 7):\n    kernel[2]()\n",
        "utf-8-sig",
        newline="\r\n",
    )
    commands = "\ufeffnext\r\np 倍数\r\nlaunch 2\r\nnext\r\np 倍数\r\n"
    done = CliRunner().invoke(main, ["debug", str(script)], commands)
    assert [line for line in done.output.splitlines() if line.isdecimal()] == ["10", "14"]
