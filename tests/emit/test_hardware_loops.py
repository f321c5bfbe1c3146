"""Loops in vector functions take the form that the manual asks for, and keep their meaning."""

import re

import attrs
import numpy as np
import pytest

import ascdsl as asc
from ascdsl import reg
from ascdsl.runtime.kernels import intercepting
from ascdsl_backends.emit import emit_ascendc
from ascdsl_backends.emit.hardware_loops import with_hardware_loops
from ascdsl_isa.program.vector_function import VectorFunction
from frontend_support import finding


@pytest.fixture(autouse=True)
def on_3510():
    with asc.options(target="dav-3510"):
        yield


@asc.jit
def weight(i, n):
    if i == n:
        return 100
    return 60 // (i - n) if i % 2 else min(i, 5)


@asc.jit
def trips(n, add):
    i = 0
    for i in range(9, n, -2):
        add(i)
    for i in range(1, 12, n):
        if i == 4:
            continue
        if i > 8:
            break
        add(weight(i, n))
    add(i)


@asc.jit
def summing(tile, n):
    total, mask = reg.RegTensor(asc.int32), reg.create_mask(asc.int32)
    reg.duplicate(total, 0, mask)
    trips(n, lambda value: reg.adds(total, total, value, mask))
    reg.store_align(tile, total, mask)


@asc.jit(insert_sync=True)
def kernel(y: asc.GlobalAddress[asc.int32], n: int, FUNCTION: asc.ConstExpr = summing):
    slots = [asc.LocalTensor(asc.int32, asc.TPosition.VECCALC, at, 64) for at in (0, 256)]
    reg.vf_call(FUNCTION, slots[n % 2], n)
    asc.data_copy(asc.GlobalTensor(y), slots[n % 2], 64)


def rewriting(launch, proceed):
    def rewritten(each):
        if getattr(each, "instruction", None) is not VectorFunction:
            return each
        given = dict(each.operands) | {"function": with_hardware_loops(each["function"])}
        return attrs.evolve(each, operands=tuple(given.items()))

    program = attrs.evolve(launch.program, body=tuple(map(rewritten, launch.program.body)))
    assert program != launch.program
    return proceed(attrs.evolve(launch, program=program))


@pytest.mark.parametrize("n", [1, 2, 3, 12])
def test_the_rewritten_function_computes_what_python_does(n):
    added, y = [], np.zeros(64, np.int32)
    trips(n, added.append)
    with intercepting(rewriting):
        kernel[1](y, n)
    assert y[0] == sum(added)


def test_no_loop_has_a_branch_and_the_caller_chooses_the_slot():
    text = emit_ascendc(kernel.compile(FUNCTION=summing))
    functions = text[text.index("namespace arithmetic::vf") : text.index("__global__")]
    loops = re.findall(r"for \((.*)\)", functions)
    assert len(loops) > 2
    assert all(re.fullmatch(r"uint16_t (\w+) = 0; \1 < \w+; \+\+\1", each) for each in loops)
    assert not re.search(r"\?|&&|\|\||\b(if|goto|break|continue)\b", functions)
    assert "void summing(__ubuf__ int32_t* slots, int64_t n)" in functions


def test_a_fifth_level_is_refused_at_its_line():
    @asc.jit
    def deep(tile, n):
        for _a in range(n):
            for _b in range(n):
                for _c in range(n):
                    for d in range(n):
                        if d:
                            reg.create_mask(asc.int32)

    found = finding(emit_ascendc, kernel.compile(FUNCTION=deep))
    assert "nests at most 4 deep" in found.message
    assert found.locations[0].line == deep.line + 7
