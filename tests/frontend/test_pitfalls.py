"""What goes wrong in other embedded kernel languages."""

import dataclasses
import importlib.util
import subprocess
import sys
import types

import numpy as np
import pytest

import ascdsl as asc
from ascdsl_isa.program.ir import walk
from frontend_support import finding, on_chip, on_host, run_cell, source_of


@asc.jit
def classify(n):
    label = 0
    if n < 0:
        return -1
    if n > 10:
        label = 2
    for i in asc.static_range(3):
        if n == i:
            return 10 + i
        if n == 5:
            break
        if n == 6:
            continue
        label += 100
    return label


@pytest.mark.parametrize("n", [-4, 0, 2, 5, 6, 7, 11])
def test_early_exits_and_constants_assigned_in_branches(n):
    assert on_chip(classify, n) == on_host(classify, n)


def test_boolean_operators_short_circuit():
    @asc.jit
    def guarded(n):
        return n != 0 and 12 // n > 2, n == 0 or 12 % n, min(n, 3), max([n, 1, -n])

    for n in (0, 3, -5):
        assert on_chip(guarded, n) == on_host(guarded, n)


def test_a_saved_value_does_not_see_a_later_assignment():
    @asc.jit
    def saving(n):
        before, total = (0,), 0
        for i in range(n):
            total += before[0]
            before = (i + total,)
            i = i * 2
        return total, before[0]

    assert on_chip(saving, 6) == on_host(saving, 6)


def test_loop_names_are_reused_and_outlive_a_loop_that_surely_runs():
    @asc.jit
    def reusing(n):
        total = 0
        for i in range(n):
            total += i
        for i in range(3):
            last = total + i
        return i, last

    assert on_chip(reusing, 4) == [2, 8]


def test_an_unset_variable_is_named_with_its_path():
    @asc.jit
    def escaping(n):
        if n > 0:
            size = n
        return size

    found = finding(on_chip, escaping, 1)
    line = found.locations[0].line
    assert f"size is not set when the condition at line {line - 2} is false" in found.message


SCALE = 2
SETTINGS = types.SimpleNamespace(offsets=[1])


def plain_helper():
    return SETTINGS.offsets[0]


@asc.jit
def jit_helper(n):
    return n * SCALE


class Tuning:
    BONUS = 0


@asc.jit
def captures(n):
    return jit_helper(n) + plain_helper() + Tuning.BONUS


def test_the_cache_sees_every_captured_value(monkeypatch):
    assert on_chip(captures, 10) == [21]
    assert on_chip(captures, 11) == [23]
    assert asc.last_task().cached
    monkeypatch.setitem(globals(), "SCALE", 3)
    assert on_chip(captures, 10) == [31]
    monkeypatch.setattr(SETTINGS, "offsets", [5])
    assert on_chip(captures, 10) == [35]
    monkeypatch.setattr(Tuning, "BONUS", 100)
    assert on_chip(captures, 10) == [135]


def test_the_cache_sees_closures_modules_and_arrays():
    config = types.ModuleType("config")
    config.TILE, table, bias = 4, np.array([1, 2]), 0

    @asc.jit
    def reading(i):
        return config.TILE + table[i] + bias

    assert on_chip(reading, 1) == [6]
    config.TILE = 8
    assert on_chip(reading, 1) == [10]
    table[1] = 7
    assert on_chip(reading, 1) == [15]
    bias = 100
    assert on_chip(reading, 1) == [115]


def test_equal_constants_of_different_types_compile_apart():
    @asc.jit
    def kernel(out, value: asc.ConstExpr):
        results = asc.GlobalTensor()
        results.set_global_buffer(out)
        results.set_value(0, [bool, int, float].index(type(value)))

    out = np.zeros(1, np.int32)
    for expected, value in enumerate([True, 1, 1.0]):
        kernel[1](out, value)
        assert out[0] == expected


def test_a_kernel_changes_only_its_own_copy_of_a_captured_object():
    counts = [0]

    @asc.jit
    def counting(n):
        for _ in range(n):
            counts[0] += 2
        return counts[0]

    assert on_chip(counting, 3) == on_chip(counting, 3) == [6]
    assert counts == [0]


@dataclasses.dataclass(frozen=True)
class Config:
    tile: int
    name: str = "plain"


def test_helpers_branch_on_configs_and_findings_show_the_call_chain():
    config = Config(8)

    @asc.jit
    def inner(n, chosen):
        if n > 2:
            assert chosen.tile > n, f"{n} does not fit {chosen.name}"
        return chosen.tile

    @asc.jit
    def outer(n):
        return inner(n, config)

    assert on_chip(outer, 3) == [8]
    found = finding(on_chip, outer, 9)
    assert "9 does not fit plain" in found.message
    assert [frame.function for frame in found.locations[0].callers] == ["outer", "storing"]


def test_a_plain_helper_that_tests_a_run_time_value_is_told_the_remedy():
    def clamp(n):
        return n if n > 0 else 0

    found = finding(on_chip, clamp, 3)
    assert "@asc.jit" in found.message
    assert source_of(found) == "return n if n > 0 else 0"


def test_long_loops_are_not_unrolled():
    @asc.jit
    def kernel(TRIPS: asc.ConstExpr[int]):
        for i in range(TRIPS):
            asc.set_flag(asc.HardEvent.MTE2_V, i % 2)

    sizes = [len(list(walk(kernel.compile(trips).body))) for trips in (2, 10**9)]
    assert sizes[0] == sizes[1]


KERNEL = """\
import ascdsl as asc

def make():
	@asc.jit
	def 计算(数量):  # 注释
# at the margin
		'''文档
at the margin too'''
		总和 = 0
		for i in range(数量):
			总和 += max(i,
  1,) + \\
				1

		return 总和
	return 计算
"""


def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize(
    "data",
    [
        KERNEL.encode(),
        KERNEL.replace("\n", "\r\n").encode(),
        KERNEL.encode("utf-8-sig"),
        KERNEL.replace("\t", "  ").rstrip().encode(),
        ("# coding: gbk\n" + KERNEL).encode("gbk"),
    ],
    ids=["tabs", "crlf", "bom", "spaces", "gbk"],
)
def test_source_layouts(tmp_path, data):
    (path := tmp_path / "内核.py").write_bytes(data)
    assert on_chip(load(path).make(), 4) == [11]


def test_a_file_edited_after_import_does_not_change_the_kernel(tmp_path):
    (path := tmp_path / "edited.py").write_text(KERNEL, encoding="utf-8")
    function = load(path).make()
    path.write_text("# something else\n")
    assert on_chip(function, 4) == [11]


def test_notebook_cells_can_redefine_a_helper():
    cell = run_cell(
        """
        @asc.jit
        def helper():
            return 1

        @asc.jit
        def caller():
            return helper()
        """
    )
    assert on_chip(cell["caller"]) == [1]
    cell["helper"] = run_cell("@asc.jit\ndef helper(): return 2")["helper"]
    assert on_chip(cell["caller"]) == [2]


def test_exec_without_source_is_refused_with_the_remedy():
    namespace = {"asc": asc}
    exec("@asc.jit\ndef kernel():\n    pass", namespace)
    found = finding(namespace["kernel"].compile)
    assert found.kind == "syntax"
    assert "put the kernel in a file" in found.message


@pytest.mark.parametrize(("flag", "outcome"), [("-", "is not available"), ("-c", "compiled")])
def test_scripts_without_a_file_do_not_end_the_process(flag, outcome):
    script = (
        "import ascdsl as asc\n@asc.jit\ndef kernel():\n    pass\n"
        "try:\n    kernel.compile()\n    print('compiled')\n"
        "except asc.KernelError as error:\n    print(error)\n"
    )
    done = subprocess.run(
        [sys.executable, flag, script], input=script, capture_output=True, text=True, check=True
    )
    assert outcome in done.stdout


def test_postponed_annotations_with_local_names():
    cell = run_cell(
        """
        from __future__ import annotations

        def make(dtype):
            Known = asc.ConstExpr[int]

            @asc.jit
            def kernel(x: asc.GlobalAddress[dtype], n: Known, m: asc.ConstExpr[Undefined], k: int):
                for _ in asc.static_range(n + m):
                    pass

            return kernel
        """
    )
    program = cell["make"](asc.half).compile(n=1, m=2)
    assert [(p.register.name, p.pointee) for p in program.parameters] == [
        ("x", asc.half),
        ("k", None),
    ]
