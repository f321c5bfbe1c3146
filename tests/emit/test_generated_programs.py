"""Generated programs with helpers and objects give in C++ what they give in CPython."""

import contextlib
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import Phase, given, settings

import ascdsl as asc
from ascdsl_backends.emit import emit_ascendc
from frontend_support import run_cell, storing
from generated_programs import END, PLACES, PRELUDE, START, blocks
from plain_memory import PLAIN_MEMORY

COMPILER = shutil.which("g++") or shutil.which("clang++")
INPUTS = [(-7, 2), (3, 9)]


@pytest.mark.skipif(COMPILER is None, reason="needs a C++ compiler")
def test_programs_with_control_flow_and_objects(tmp_path):
    kernels, calls, expected = [], [], []

    @settings(max_examples=12, phases=[Phase.generate])
    @given(blocks(PLACES, 3, False))
    def collect(lines):
        body = [*("    " + line for line in START), *lines, "    " + END]
        function = run_cell("\n".join([PRELUDE, "@asc.jit", "def f(a, b):", *body]))["f"]
        arguments = np.zeros(64, np.int64), function, (0, 0)
        text = emit_ascendc(storing.prepare(arguments, {}, asc.get_target())[0])
        for a, b in INPUTS:
            with contextlib.suppress(ZeroDivisionError):
                expected.append([int(each) for each in function(a, b)])
                calls.append(f"n{len(kernels)}::storing(y, {a}, {b}); show(y);")
        kernels.append(f"namespace n{len(kernels)} {{\n{text}}}")

    collect()
    show = 'void show(int64_t* y) { for (int i = 1; i <= *y; ++i) printf("%ld ", y[i]); puts(""); }'
    main = f"int main() {{ int64_t y[64]; {' '.join(calls)} }}"
    (tmp_path / "kernel_operator.h").write_text(PLAIN_MEMORY)
    (tmp_path / "k.cpp").write_text(
        "\n".join(['#include "kernel_operator.h"', *kernels, show, main])
    )
    subprocess.run([COMPILER, "-std=c++17", "-I.", "k.cpp", "-o", "k"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "k"], text=True, timeout=10)
    assert [list(map(int, line.split())) for line in printed.splitlines()] == expected != []
