"""The compiled arithmetic, the evaluator in Python and the range analysis agree."""

import contextlib
import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from ascdsl.runtime.kernels import KernelLaunch, interpret
from ascdsl_backends.settings import Settings
from ascdsl_isa.diagnostics import Fault, Frame, KernelError, Site
from ascdsl_isa.instructions.scalar_unit import SetValue
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import KernelKind, Space
from ascdsl_isa.machine.target import load_target
from ascdsl_isa.program import ir, scalar as ex
from ascdsl_isa.program.evaluation import convert, evaluate
from ascdsl_isa.program.ranges import Ranges, Values
from ascdsl_isa.program.scalar import BinaryOp, Const, Reg, Type, UnaryOp

SITE = Site((Frame("generated", 1),))
INTEGERS = [0, 1, -1, 2, 3, -7, 63, 64, 65, 257, 1 << 31, (1 << 53) + 1, ex.INT_MIN, ex.INT_MAX]
FLOATS = [0.0, -0.0, 0.5, -2.5, 3.0, 1 + 2**-8 + 2**-40, 65520.0, 2.0**63, 1e300, 1e-320]
NUMBERS = [*INTEGERS, *FLOATS, math.inf, -math.inf, math.nan, True, False]
CASTS = [dtypes.dtype_named(name) for name in ("int8", "uint16", "uint64", "half", "bf16", "float")]
BITCASTS = [(dtypes.half, dtypes.int16), (dtypes.uint16, dtypes.bfloat16)]
BITCASTS += [(dtypes.int32, dtypes.float32), (dtypes.float64, dtypes.uint64)]


def grown(rng, leaves, depth):
    """A well-typed expression."""
    if depth == 0:
        return rng.choice(leaves)
    a, b, c = (grown(rng, leaves, rng.randrange(depth)) for _ in range(3))
    binary = [
        op for op in BinaryOp if Type.FLOAT not in (a.type, b.type) or op not in ex.INTEGER_ONLY
    ]
    unary = [op for op in UnaryOp if a.type is not Type.FLOAT or op is not UnaryOp.INVERT]
    forms = [ex.Binary(rng.choice(binary), a, b)] * 6
    forms += [ex.Unary(rng.choice(unary), a), ex.Select(a, b, c), ex.Convert(a, rng.choice(CASTS))]
    source, dtype = rng.choice(BITCASTS)
    return rng.choice(
        [*forms, ex.Convert(ex.Bitcast(Const(rng.choice(INTEGERS)), source, dtype), dtype)]
    )


def compiled(exprs):
    """The values that a modelled core computes."""
    out = {Type.FLOAT: np.zeros(len(exprs)), Type.INT: np.zeros(len(exprs), np.int64)}
    kinds = [Type.FLOAT if expr.type is Type.FLOAT else Type.INT for expr in exprs]
    pointers = {
        kind: ir.Parameter(Reg(kind.name, Type.INT), dtypes.dtype_of(array.dtype))
        for kind, array in out.items()
    }
    body = []
    for at, (expr, kind) in enumerate(zip(exprs, kinds, strict=True)):
        whole = ir.Allocation(kind.name, Space.GM, pointers[kind].register, ir.UNSIZED)
        place = ir.Ref((whole,), pointers[kind].pointee, Const(8 * at))
        body.append(ir.Issue(SetValue, (("dst", place), ("scalar", expr)), SITE))
    parameters = tuple(pointers.values())
    program = ir.Program("k", "dav-2201", KernelKind.VECTOR, parameters, tuple(body), SITE)
    arguments = {kind.name: array for kind, array in out.items()}
    quick = Settings(check=False, timing=False)
    interpret(KernelLaunch(program, load_target("dav-2201"), 1, arguments, quick))
    return [out[kind][at].item() for at, kind in enumerate(kinds)]


@settings(max_examples=12)
@given(st.randoms(use_true_random=True))
def test_compiled_arithmetic_agrees_with_the_evaluator(rng):
    expected, faulty = {}, []
    for _ in range(250):
        expr = grown(rng, list(map(Const, NUMBERS)), 2)
        try:
            number = evaluate(expr, None)
            expected[expr] = repr(number if expr.type is Type.FLOAT else int(number))
        except Fault:
            faulty.append(expr)
    assert dict(zip(expected, map(repr, compiled(list(expected))), strict=True)) == expected
    for expr in faulty[:8]:
        with pytest.raises(KernelError, match="range"):
            compiled([expr])


def test_a_cast_to_bfloat16_rounds_once():
    assert convert(1 + 2**-8 + 2**-40, dtypes.bfloat16) == 1 + 2**-7


@given(st.randoms(use_true_random=True))
def test_every_value_lies_in_its_range(rng):
    ends = {
        Reg(name, Type.INT): sorted(rng.choices([-200, -3, 0, 1, 5, 200], k=2)) for name in "ab"
    }
    ranges = Ranges(lambda register: Values.between(*ends[register]))
    for _ in range(60):
        expr = grown(rng, [*ends, *ends, *map(Const, INTEGERS[:8])], 3)
        possible = ranges(expr)
        for _ in range(4):
            held = {register: rng.choice([*e, rng.randint(*e)]) for register, e in ends.items()}
            with contextlib.suppress(Fault):
                assert expr.type is Type.FLOAT or evaluate(expr, held.get) in possible
