"""The debugger on a C++ kernel, loaded from Python and run by its own host code."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import ascdsl as asc
from ascdsl.cli import main

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")

SOURCE = Path(__file__).with_name("scale.asc")
LOAD, MULTIPLY, STORE = (
    next(n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if f"// {word}" in line)
    for word in ("load", "multiply", "store")
)
X = np.arange(512, dtype=np.float32)


def launched(reads):
    ops, y = asc.load(SOURCE), np.zeros_like(X)
    return asc.debug(lambda: ops.scale[2](X, y, X[:8] + 1, reads)), y


def test_why_first_nonfinite_and_at():
    replay, y = launched(reads=False)
    story = replay.why(y, 300)
    assert (story.inputs, story.exact) == ({"x": {300}}, True)
    assert [each.line for each in story.locations] == [STORE, MULTIPLY, LOAD]
    origin = replay.first_nonfinite(y)
    assert (origin.line, origin.index) == (MULTIPLY, 341)
    for core, hit in ((0, 1), (1, 2), (0, 4)):
        tile = X[64 * (4 * core + hit - 1) :][:64]
        assert (replay.at(LOAD, core, hit)["input"] == tile).all()
        there = replay.at(MULTIPLY, core, hit)
        assert (there["ready"] == tile).all() and there["count"] == 64


def test_every_earlier_scalar_read_of_the_core_counts():
    replay, y = launched(reads=True)
    story = replay.why(y, 330)
    assert (story.inputs, story.exact) == ({"x": {330}, "factors": {4, 5}}, False)
    assert "may not depend on all" in str(story)
    assert replay.at(MULTIPLY, 1, 3)["scalar"] == 7


def test_the_prompt_on_a_whole_program():
    commands = f"b {MULTIPLY}, core == 1\nc 2\np ready[:2]\nwhy y[70]\nnonfinite y\n"
    done = CliRunner().invoke(main, ["debug", str(SOURCE)], commands)
    assert done.exit_code == 0, done.output
    for text in ("[320. 321.]", "in launch 2 (scale)", "wrote y[70] = 70", "x[{0:2, 70}]"):
        assert text in done.output
    assert "It was made by muls" in done.output and "***" not in done.output


def test_registers_have_the_names_that_their_calls_give_them():
    x, y = X[:128], np.zeros(128, np.float32)
    with asc.options(target="dav-3510"):
        ops = asc.load(SOURCE.with_name("registers.asc"))
        replay = asc.debug(lambda: ops.k[1](x, y))
    story = replay.why(y, 70)
    assert story.inputs == {"x": {70}} and "wrote register a[6] = 70" in str(story)
    origin = replay.first_nonfinite(y)
    assert (origin.instruction, origin.index) == ("reg.exp", 89)
    assert np.allclose(replay.at(origin.line)["a"], np.exp(x[:64]))
