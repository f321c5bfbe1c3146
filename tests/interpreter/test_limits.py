"""Runaway kernels stop, at their line, with the name of the limit."""

import linecache
import os
import re
import signal
from pathlib import Path

import attrs
import numpy as np
import pytest

import ascdsl as asc
from ascdsl_backends.settings import Settings


@asc.jit
def spin(n):
    while n > 0:  # here
        n = n % 7 + 1


@asc.jit
def spin_issuing(n):
    while n > 0:  # here
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@asc.jit
def count_to(n):
    for _ in range(n):  # here
        asc.pipe_barrier(asc.PipeID.PIPE_V)  # here


@pytest.mark.parametrize(
    ("kernel", "n", "limits", "name"),
    [
        (spin, 1, {"max_steps": 10**6}, "max_steps"),
        (spin_issuing, 1, {"max_while_trips": 1000}, "max_while_trips"),
        (count_to, 10**15, {}, "max_steps"),
        (count_to, 10**6, {"max_instructions": 1000}, "max_instructions"),
    ],
)
def test_a_runaway_loop_meets_a_limit(kernel, n, limits, name):
    with asc.options(**limits), pytest.raises(asc.KernelError) as raised:
        kernel[4](n)
    (finding,) = raised.value.diagnostics
    assert finding.kind == "limit"
    assert name in finding.message
    assert "# here" in linecache.getline(finding.locations[0].file, finding.locations[0].line)


def test_an_absurd_launch_is_refused():
    with pytest.raises(asc.KernelError, match="max_blocks"):
        count_to[10**9](1)


def test_a_long_range_may_be_left_early():
    @asc.jit
    def first_square_above(n, out):
        result = asc.GlobalTensor()
        result.set_global_buffer(out)
        for i in range(2**62):
            if i * i > n:
                result.set_value(0, i)
                break

    out = np.zeros(1, np.int64)
    first_square_above[1](1000, out)
    assert out[0] == 32


def test_ctrl_c_stops_a_launch_and_the_next_one_works():
    def interrupt(name, issued):
        os.kill(os.getpid(), signal.SIGINT)

    with asc.options(progress=interrupt), pytest.raises(KeyboardInterrupt):
        spin[1](1)
    assert spin[1](0).task_us > 0


def test_the_docs_state_each_limit():
    page = (Path(__file__).parents[2] / "docs" / "limits" / "README.md").read_text("utf-8")
    limits = [field for field in attrs.fields(Settings) if field.name.startswith("max_")]
    stated = re.findall(r"\| `(max_\w+)` \| ([\d,]+) \|", page)
    assert stated == [(field.name, f"{field.default:,}") for field in limits]
