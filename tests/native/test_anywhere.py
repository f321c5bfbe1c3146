"""The whole engine on a numba that we have not tested, and on a processor without AVX or F16C.

One compilation serves both, because it is the slowest thing in the suite.
"""

import os
import platform
import subprocess
import sys
from pathlib import Path

SCRIPT = """
import runpy, sys, numba
numba.__version__ = "99.0.0"
from ascdsl_backends.interpreter.native import processor, shortcuts
print("shortcuts:", shortcuts.APPLY, "features:", len(processor.FEATURES))
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
MATMUL = [Path(__file__).parents[2] / "samples/matmul.py", "--size", "256"]


def output_of(*arguments, **variables):
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, text=True, env=os.environ | variables, timeout=900)


def test_numbas_public_api_and_the_plainest_processor_give_the_same_run():
    name = "x86-64" if platform.machine() == "x86_64" else "generic"
    plain = output_of("-c", SCRIPT, *MATMUL, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES="")
    assert "matches numpy" in plain
    assert plain == "shortcuts: False features: 0\n" + output_of(*MATMUL)
