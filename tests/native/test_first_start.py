import numpy as np

import add
import ascdsl as asc
import gelu
from ascdsl_backends.interpreter import first_start
from ascdsl_backends.interpreter.check.loops.spread import bind_spread
from ascdsl_backends.interpreter.check.loops.walk import bind_walk
from ascdsl_backends.interpreter.execute.runner import bind_steps
from ascdsl_backends.interpreter.registers.analyser import bind_analysis
from ascdsl_backends.interpreter.timing.engine import advance
from ascdsl_backends.interpreter.timing.jobs import admit

LOOPS = bind_walk, bind_spread, admit, advance, bind_steps, bind_analysis


def versions():
    return [sum(map(len, loop.versions.values())) for loop in LOOPS]


def test_the_other_processes_compile_just_what_a_launch_needs(monkeypatch):
    for loop in LOOPS:
        monkeypatch.setattr(loop, "versions", {})
    for part in first_start._LARGEST_LOOPS:
        first_start._feed_an_empty_batch(part)
    assert versions() == [1] * len(LOOPS)
    add.run(*np.ones((2, 64), np.float16))
    with asc.options(target="dav-3510"):
        gelu.run(np.ones(64, np.float32), registers=True)
    assert versions() == [1] * len(LOOPS)
