"""A folded trace must give all that the whole trace gives."""

import pytest
from hypothesis import given, settings, strategies as st

import ascdsl as asc
from ascdsl import CMPMODE, reg
from ascdsl.language.scalars import maximum, minimum
from ascdsl.reg import MaskMergeMode, MemType, ReduceType
from ascdsl_backends.interpreter.formulas import calls
from ascdsl_backends.interpreter.issue import vector_functions
from ascdsl_backends.interpreter.registers.calls import RegisterCalls
from ascdsl_backends.interpreter.timing.register_code import register_cost
from ascdsl_isa.diagnostics import KernelError
from ascdsl_isa.machine.target import load_target
from ascdsl_isa.program import binding
from ascdsl_isa.program.ir import issues
from ascdsl_isa.program.scalar import Const
from ascdsl_isa.program.vector_function import VectorFunction

TARGET, I32 = load_target("dav-3510"), asc.int32


class Unfolded(RegisterCalls):
    def _analysed(self, found, log=0, folds=False):
        return super()._analysed(found, log)


def tracer_of(function, *constants):
    """The function takes a tensor, the constants, and two numbers."""

    def kernel(count: int, shift: int):
        t = asc.LocalTensor(I32, asc.TPosition.VECCALC, 0, 16384)
        reg.vf_call(function, t, *constants, count, shift)

    with asc.options(target="dav-3510"):
        body = asc.jit(kernel).compile().body
    (issue,) = (each for each in issues(body) if each.instruction is VectorFunction)
    call = binding.bind(issue, lambda expr: expr.value if isinstance(expr, Const) else 0)
    settings = tuple((e.state, getattr(call, e.name)) for e in call.operands if e.state is not None)
    tracer = vector_functions._tracer(call.function, (), TARGET, settings)
    return tracer, [each.name for each in issue["scalars"]]


def calls_made(words):
    """Each with its offset, as the executor would make them."""
    made, at, trip = [], 0, 0
    while at < len(words):
        call = words[at : at + calls.CALL_WORDS + words[at + calls.DATA_WORDS]]
        at += len(call)
        if call[0]:
            offset = call[calls.OFFSET] + trip * call[calls.STRIDE]
            made.append((*call[:2], offset, *call[calls.CALL_WORDS :]))
        elif trip := (trip + 1) % call[calls.TRIPS]:
            at -= len(call) + call[calls.REPEATED_WORDS]
    return made


def outcome(kind, tracer, scalars):
    try:
        call = kind(tracer, scalars)
    except KernelError as error:
        return str(error), False
    step, cost = call.step(), register_cost(call.code, TARGET)
    made = calls_made(call.words.array.tolist())
    found = step.reads, step.writes, call.findings, cost, call.code.counts(), call.nanoseconds, made
    return found, bool((call.code.order < 0).any())


def folds(tracer, names, **numbers):
    """Whether the call stays folded. It must agree with the whole one in any case."""
    scalars = [numbers[name] for name in names]
    found, folded = outcome(RegisterCalls, tracer, scalars)
    assert found == outcome(Unfolded, tracer, scalars)[0]
    return folded


ADDRESSES = {
    "even": lambda i, n: i * 64,
    "wide": lambda i, n: i * 128 + 64,
    "wider": lambda i, n: i * 192,
    "close": lambda i, n: (i << 3) + n,
    "far": lambda i, n: 8192 + i * 64 + n,
    "fixed": lambda i, n: n,
    "back": lambda i, n: 1024 - i * 64 + n,
    "clamped": lambda i, n: minimum(i * 64, 320 + n) + maximum(i - 9, 0) * 8,
    "switched": lambda i, n: i * 64 + (i == n // 8) * 4096 + (i > 7) * 8 + (i <= n // 4) * 8,
    "cyclic": lambda i, n: i % 3 * 64 + (i * 256 >> 2) + i * 128 // 2 + i * 24 % 8,
    "square": lambda i, n: i * i * 8,
}
KINDS = "load store " * 3 + "strided gather add count cut merge copy sum compare flip fence all"
REGISTER = st.integers(0, 2)
ADDRESS = st.sampled_from(["even", "even", "even", "far", "far", *ADDRESSES])
STEP = st.tuples(st.sampled_from(KINDS.split()), REGISTER, REGISTER, st.integers(0, 1), ADDRESS)


def issue(step, t, registers, masks, indices, i, shift):
    kind, d, s, m, address = step
    d, s, mask, at = registers[d], registers[s], masks[m], t[ADDRESSES[address](i, shift) :]
    {
        "load": lambda: reg.load_align(d, at),
        "store": lambda: reg.store_align(at, s, mask),
        "strided": lambda: reg.store_align(
            at, s, 2, mask, data_mode=reg.DataCopyMode.DATA_BLOCK_COPY
        ),
        "gather": lambda: reg.gather(d, at, indices, mask),
        "add": lambda: reg.add(d, s, registers[0], mask),
        "count": lambda: reg.arange(d, ADDRESSES[address](i, shift)),
        "cut": lambda: reg.move(
            masks[1], reg.update_mask(ADDRESSES[address](i, shift) // 8, I32)[0]
        ),
        "merge": lambda: reg.add(d, d, s, mask, MaskMergeMode.MERGING),
        "copy": lambda: reg.move(d, s),
        "sum": lambda: reg.reduce(d, s, mask, ReduceType.SUM),
        "compare": lambda: reg.compare(masks[1], d, s, mask, CMPMODE.LE),
        "flip": lambda: reg.bitwise_not(masks[1], masks[1], masks[2]),
        "fence": lambda: reg.local_mem_bar(MemType.VEC_STORE, MemType.VEC_LOAD),
        "all": lambda: reg.local_mem_bar(MemType.VEC_ALL, MemType.VEC_ALL),
    }[kind]()


@asc.jit
def two_loops(t, parts, count, shift):
    registers = [reg.RegTensor(I32) for _ in asc.static_range(3)]
    indices = reg.RegTensor(asc.uint32)
    masks = [reg.create_mask(I32, reg.MaskPattern.M3), reg.create_mask(I32)]
    reg.duplicate(indices, 1)
    for k in asc.static_range(3):
        reg.duplicate(registers[k], k)
    for body, after in parts:
        left = count
        for i in range(asc.ceildiv(count, 64)):
            mask, left = reg.update_mask(left, I32)
            for step in body:
                issue(step, t, registers, [mask, *masks], indices, i, shift)
        for step in after:
            issue(step, t, registers, [masks[1], *masks], indices, 2, shift)


PART = st.tuples(st.lists(STEP, min_size=1, max_size=5).map(tuple), st.tuples(STEP) | st.just(()))


@settings(max_examples=150)
@given(st.lists(PART, min_size=1, max_size=2))
def test_random_loops(parts):
    tracer, names = tracer_of(two_loops, tuple(parts))
    for count in (200, 256, 330, 1024, 1100, 1400):
        for shift in (0, 4, 8, 64):
            folds(tracer, names, count=count, shift=shift)


def step(kind, address="even", d=0, s=0):
    return kind, d, s, 0, address


IN_PLACE = step("load", d=1), step("add", d=2, s=1), step("store", s=2)
SUM = step("load", d=1), step("merge", s=1)


@pytest.mark.parametrize(
    "parts",
    [
        [(IN_PLACE, ())],
        [((step("count"), step("store")), ())],
        [(SUM, (step("store", "far"),))],
        [(IN_PLACE, (step("all"),)), (IN_PLACE, ())],
        [((step("load", "back"), step("store", "far")), ())],
        [((step("load", "clamped"), step("store", "far")), ())],
    ],
)
@pytest.mark.parametrize("count", [1024, 1000])
def test_usual_loops_stay_folded(parts, count):
    assert folds(*tracer_of(two_loops, tuple(parts)), count=count, shift=0)


HIDDEN = {
    "the first and the last iteration meet nothing": (
        (step("load", "wider", d=1), step("add", d=2, s=1), step("store", "wide", s=2)),
        (),
    ),
    "a store waits for the last but one load, and not for the one that it meets": (
        (step("copy", d=2, s=1), step("load", d=1), step("store", "far", s=1)),
        (step("store", s=2),),
    ),
}


@pytest.mark.parametrize("case", HIDDEN)
def test_a_race_with_a_skipped_iteration_is_found(case):
    tracer, names = tracer_of(two_loops, (HIDDEN[case],))
    call = RegisterCalls(tracer, [{"count": 1024, "shift": 0}[name] for name in names])
    assert {each.kind for each in call.findings} == {"race"}
