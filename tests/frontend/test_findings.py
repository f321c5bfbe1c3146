"""Each kernel in `faulty/` has the finding that it must get marked on the line."""

import inspect
import re
import runpy
from pathlib import Path

import pytest

import ascdsl as asc
from frontend_support import finding, on_chip, run_cell

MARK = re.compile(r"# expect (\w+): (.*?)(  #|$)")
KERNELS = [
    pytest.param(value, id=name)
    for path in sorted(Path(__file__).with_name("faulty").glob("*.py"))
    for name, value in runpy.run_path(str(path)).items()
    if hasattr(value, "compile") and not name.startswith("_")
]


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_finding_is_on_the_marked_line(kernel):
    lines, first = inspect.getsourcelines(kernel.python.__code__)
    ((line, mark),) = [(n, m) for n, text in enumerate(lines, first) if (m := MARK.search(text))]
    with pytest.raises(asc.KernelError) as caught:
        kernel.compile()
    (found,) = caught.value.diagnostics
    assert (found.kind, found.locations[0].line) == (mark[1], line), found
    assert mark[2] in found.message


def test_deep_nesting_is_refused():
    ladder = "".join(f"{'    ' * depth}if n > {depth}:\n" for depth in range(1, 80))
    kernel = run_cell(f"@asc.jit\ndef kernel(n: int):\n{ladder}{'    ' * 80}print(n)")["kernel"]
    assert finding(kernel.compile).kind == "limit"


def test_long_expressions_and_ladders_compile():
    ladder = "".join(f"    elif n == {k}:\n        m = {k * k}\n" for k in range(1, 50))
    cell = run_cell(
        f"@asc.jit\ndef long(n):\n    if n == 0:\n        m = 0\n{ladder}    else:\n        m = 1\n"
        f"    return m, {' + '.join(['n'] * 500)}, {' or '.join(['n == 9'] * 200)}"
    )
    assert on_chip(cell["long"], 7) == [49, 3500, 0]


def test_overflow_at_run_time_is_a_finding():
    assert finding(on_chip, lambda n: n * n, 2**40).kind == "range"


def test_the_language_is_refused_on_the_host():
    with pytest.raises(RuntimeError, match="only inside a kernel"):
        asc.get_block_idx()


def test_nested_loops_that_carry_tensors_and_tuples_need_few_passes():
    """Lowering each loop twice for every pass of the one around it would exceed the step limit."""
    loops = "".join(f"{'    ' * depth}for _ in range(n):\n" for depth in range(1, 19))
    cell = run_cell(
        "@asc.jit\ndef nested(n):\n"
        "    ping, pong = (asc.LocalTensor(asc.half, addr=a, tile_size=64) for a in (0, 128))\n"
        f"    pair = 0, None\n{loops}"
        f"{'    ' * 19}ping, pong, pair = pong[2:], ping, (pair[0] + 1, None)\n"
        "    return ping.address, pong.address, pair[0]"
    )
    assert on_chip(cell["nested"], 1) == [132, 0, 1]
