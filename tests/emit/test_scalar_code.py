"""Emitted scalar code, compiled by the system's C++ compiler, computes what Python computes."""

import contextlib
import math
import random
import shutil
import subprocess

import numpy as np
import pytest

from ascdsl_backends.emit import emit_ascendc
from ascdsl_isa.machine.target import load_target
from ascdsl_isa.program.verify import verify
from ascdsl_isa.text import parse_program
from plain_memory import PLAIN_MEMORY

COMPILER = shutil.which("g++") or shutil.which("clang++")
pytestmark = pytest.mark.skipif(COMPILER is None, reason="needs a C++ compiler")

ARGUMENTS = {"a": -7, "b": 3, "f": -2.5}
UNWRITTEN = -12345


def results(tmp_path, body, count):
    """What the kernel leaves in `out`."""
    program = parse_program(
        "ascdsl-isa 1\nkernel k(y: *int64, a: int, b: int, f: float) for dav-2201 on vector {\n"
        f"tensor out: int64 in GM at y\n{body}\n}}"
    )
    verify(program, load_target("dav-2201"))
    (tmp_path / "kernel_operator.h").write_text(PLAIN_MEMORY)
    main = (
        f"int main() {{ int64_t y[{count}]; for (auto& v : y) v = {UNWRITTEN};"
        f"k(y, {', '.join(map(str, ARGUMENTS.values()))});"
        'for (auto v : y) printf("%lld ", (long long)v); }'
    )
    (tmp_path / "k.cpp").write_text(emit_ascendc(program) + main, encoding="utf-8")
    subprocess.run([COMPILER, "-std=c++17", "-I.", "k.cpp", "-o", "k"], cwd=tmp_path, check=True)
    printed = subprocess.run([tmp_path / "k"], capture_output=True, check=True, timeout=10).stdout
    return [int(word) for word in printed.split()]


def integer_expression(rng, depth):
    if depth == 0:
        return rng.choice(["a", "b", "n", "0", "1", "2", "5", "(-3)", "100000", "(a < b)"])
    forms = [f"({{}} {op} {{}})" for op in "+ - * // % // % & | ^ < >= == and or".split()]  # noqa: SIM905
    forms += ["min({}, {})", "max({}, {})", "abs({})", "(-{})", "(~int({}))", "(not {})"]
    forms += ["({} if {} else {})", "({} << b * 11)", "({} >> abs({}))", "({} ** 2)"]
    form = rng.choice(forms)
    return form.format(*(integer_expression(rng, rng.randrange(depth)) for _ in range(3)))


def test_expressions(tmp_path):
    rng, cases = random.Random(0), {}
    while len(cases) < 600:
        text = integer_expression(rng, 3)
        try:
            value = int(eval(text, {**ARGUMENTS, "n": 4}))
        except ZeroDivisionError:
            continue
        if abs(value) < 1 << 50 and text.count("<<") + text.count("**") < 2:
            cases[text] = value
    floats = ["a / 2", "f // 2", "f % 2", "5 % f", "f ** (-b + 1)", "abs(f)", "min(f, a)", "-f * b"]
    cases |= {f"int(100 * ({text}))": int(100 * eval(text, dict(ARGUMENTS))) for text in floats}
    cases |= {
        "uint32(a) - 1": 2**32 - 8,
        "int8(200)": -56,
        "bitcast(f, float32, uint32)": int(np.float32(-2.5).view(np.uint32)),
        "int(sqrt(b * 3))": 3,
        "(-0x8000000000000000) // 2": -(2**62),
        "f > -inf": 1,
    }
    lines = [f"set_value(out + {8 * at}, {text})" for at, text in enumerate(cases)]
    got = results(tmp_path, "\n".join(["n = 4", *lines]), len(cases))
    assert dict(zip(cases, got, strict=True)) == cases


def float_expression(rng, depth):
    if depth == 0:
        return rng.choice(["a", "b", "big", "big", "0.1", "0.7", "49", "128", "1e9", "third"])
    forms = [f"({{}} {op} {{}})" for op in "+ - * / /".split()]  # noqa: SIM905
    forms += ["sqrt(abs({}))", "min({} / 1, {})", "({} / 7 // 1)", "(-{})"]
    return rng.choice(forms).format(*(float_expression(rng, depth - 1) for _ in range(2)))


def test_an_integer_that_goes_through_floats_keeps_its_value(tmp_path):
    rng = random.Random(0)
    values = {**ARGUMENTS, "big": 16777217, "third": 16777217 / 3, "sqrt": math.sqrt}
    texts = [
        "-int(-(big / 128) // 1)",
        "int(big / -b)",
        "int((b - 2) / 49 * 49)",
        "third * 3 == big",
    ]
    for _ in range(200):
        text = float_expression(rng, 2)
        with contextlib.suppress(ZeroDivisionError, ValueError):
            scale = 2.0 ** (60 - math.floor(math.log2(abs(eval(text, values)))))
            texts.append(f"int({text} * {scale!r})")  # so that every bit shows
    cases = {text: int(eval(text, values)) for text in texts}
    lines = [f"set_value(out + {8 * at}, {text})" for at, text in enumerate(cases)]
    got = results(
        tmp_path, "\n".join(["big = 16777214 + b", "third = big / 3", *lines]), len(cases)
    )
    assert dict(zip(cases, got, strict=True)) == cases


CONTROL = """
var carried: int
var `int`: int[3]
at = y
tensor next: int64 in GM at at

stop = 3                        # a range is evaluated once, and its counter outlives it
for i in range(stop) {
    stop = stop + 1
    i = i * 10
}
set_value(out, i)

for k in range(5, a, -b) {      # a register keeps its value from one iteration to the next
    if k == 5 {
        carried = 100
    }
    carried = carried + k
    set_value(out + 8, carried)
}

call find {                     # return leaves a call, however deep in loops
    for 行 in range(9) {
        for half in range(9) {
            found = 行 * 10 + half
            if 行 * half == 6 {
                return
            }
        }
    }
    found = -1
}
set_value(out + 16, found)

`int`[a // 7] = 42              # a negative index counts from the end
set_value(out + 24, `int`[2])

at = y + 32                     # a tensor's address is evaluated at each use
while true {
    set_value(next, (at - y) // 8)
    at = at + 8
    if at < y + 48 {
        continue
    } else if b {
        break
    }
}

tensor first: int64 in GM at y + 48
tensor second: int64 in GM at y + 56
tensor third: int64 in GM at y + 64
set_value([first, second][a // 7], 6)
set_value([first, second, third][a // 7], 8)
"""


def test_control_flow_and_storage(tmp_path):
    carried = 100 + sum(range(5, -7, -3))
    assert results(tmp_path, CONTROL, 9) == [20, carried, 16, 42, 4, 5, UNWRITTEN, 6, 8]
