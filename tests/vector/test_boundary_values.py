"""The manual's tables of boundary values, for tensors on dav-2201 and registers on dav-3510.

The tables cross seven values of each type. Their results are IEEE's, apart from the exceptions
that the references here state. Zeros are compared with their signs.
"""

import itertools
import operator

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import CMPMODE, RoundMode, reg
from register_rig import in_function, loaded
from vector_rig import held_as, run

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
FLOATS = ["half", "float32"]
LANES = 384
"""Room for every three of the seven values."""


def boundary_values(dtype):
    if held_as(dtype).kind == "i":
        return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    top = np.finfo(held_as(dtype)).max
    return np.array([-top, top, 0.0, -0.0, np.nan, np.inf, -np.inf], held_as(dtype))


def crossed(dtype):
    triples = np.array(list(itertools.product(boundary_values(dtype), repeat=3)))
    return [np.resize(column, LANES) for column in triples.T]


def assert_identical(found, expected, name):
    expected = np.asarray(expected).astype(found.dtype)
    np.testing.assert_array_equal(found, expected, name)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(found)[numbers], np.signbit(expected)[numbers], name)


def greater(x, y):
    return np.where(x == y, np.where(np.signbit(x), y, x), np.maximum(x, y))


def less(x, y):
    return np.where(x == y, np.where(np.signbit(x), x, y), np.minimum(x, y))


def relu(x):
    return greater(x, np.zeros_like(x))


def leaky(x, slope):
    return np.where(np.signbit(x), x * slope, x)


def fused(x, y, z):
    return x.astype(float) * y.astype(float) + z.astype(float)


UNARY = {"exp": np.exp, "ln": np.log, "abs": np.abs, "sqrt": np.sqrt, "relu": relu}
BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "max": greater, "min": less}
WITH_SCALAR = {"adds": np.add, "muls": np.multiply, "maxs": greater, "mins": less}

# For each call, its arguments after dst (s is a scalar), and its result from x, y and the old dst.
INTEGER_CALLS = {
    **{name: ("xy", lambda x, y, d, f=f: f(x, y)) for name, f in BINARY.items()},
    **{name: ("xs", lambda x, y, d, f=f: f(x, y)) for name, f in WITH_SCALAR.items()},
}
FLOAT_CALLS = {
    **INTEGER_CALLS,
    **{name: ("x", lambda x, y, d, f=f: f(x)) for name, f in UNARY.items()},
    "div": ("xy", lambda x, y, d: x / y),
    "leaky_relu": ("xs", lambda x, y, d: leaky(x, y)),
}
TENSOR_CALLS = {
    **FLOAT_CALLS,
    "reciprocal": ("x", lambda x, y, d: 1 / x),
    "rsqrt": ("x", lambda x, y, d: 1 / np.sqrt(x.astype(float))),
    "add_relu": ("xy", lambda x, y, d: relu(x + y)),
    "sub_relu": ("xy", lambda x, y, d: relu(x - y)),
    "axpy": ("xs", lambda x, y, d: x * y + d),
    "mul_add_dst": ("xy", lambda x, y, d: x * y + d),
    "fused_mul_add": ("xy", lambda x, y, d: x * d + y),
    "fused_mul_add_relu": ("xy", lambda x, y, d: relu(x * d + y)),
}
REGISTER_CALLS = {
    **FLOAT_CALLS,
    "log2": ("x", lambda x, y, d: np.log2(x)),
    "log10": ("x", lambda x, y, d: np.log10(x)),
    "neg": ("x", lambda x, y, d: -x),
    "prelu": ("xy", lambda x, y, d: leaky(x, y)),
    "abs_sub": ("xy", lambda x, y, d: abs(x - y)),
    "axpy": ("xs", fused),
    "mul_add_dst": ("xy", fused),
    "mul_dst_add": ("xy", lambda x, y, d: fused(x, d, y)),
}


def on_tensors(name, d, *given):
    getattr(asc, name)(d, *given, LANES)


def on_registers(name, d, *given):
    lanes = 256 // d.dtype.sizeof()
    for at in range(0, LANES, lanes):
        result, every = loaded(d[at:]), reg.create_mask(d.dtype)
        inputs = (each if isinstance(each, int | float) else loaded(each[at:]) for each in given)
        getattr(reg, name)(result, *inputs, every)
        reg.store_align(d[at:], result, every)


@pytest.mark.parametrize("dtype", [*FLOATS, "int16", "int32"])
@pytest.mark.parametrize("registers", [False, True])
def test_arithmetic(dtype, registers):
    calls = INTEGER_CALLS if "int" in dtype else REGISTER_CALLS if registers else TENSOR_CALLS
    launch, apply = (in_function, on_registers) if registers else (run, on_tensors)
    x, y, d = crossed(dtype)
    cases = [
        (name, scalar)
        for name, (arguments, _) in calls.items()
        for scalar in (boundary_values(dtype) if "s" in arguments else [None])
    ]

    def body(out, x, y):
        for row, (name, scalar) in enumerate(cases):
            given = {"x": x, "y": y, "s": scalar is not None and scalar.item()}
            apply(name, out[row * LANES :], *(given[each] for each in calls[name][0]))

    out = launch(body, out=np.tile(d, (len(cases), 1)), x=x, y=y).out
    for found, (name, scalar) in zip(out, cases, strict=True):
        second = y if scalar is None else np.full_like(y, scalar)
        assert_identical(found, calls[name][1](x, second, d), f"{name} {scalar}")


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("target", ["dav-2201", "dav-3510"])
def test_nan_is_unequal_only_on_dav_3510(dtype, target):
    x, y, _ = crossed(dtype)

    def body(x, y, out):
        for mode in CMPMODE:
            asc.compare(out[mode * 128 :], x, y, mode, LANES)
            asc.compare_scalar(out[mode * 128 + 64 :], x, np.nan, mode, LANES)

    out = run(body, target, x=x, y=y, out=np.zeros((6, 2, 64), np.uint8)).out
    for mode, (form, other) in itertools.product(CMPMODE, enumerate([y, np.nan])):
        expected = getattr(operator, mode.name.lower())(x, other)
        if target == "dav-2201":
            expected &= ~(np.isnan(x) | np.isnan(other))
        found = np.unpackbits(out[mode, form], count=LANES, bitorder="little")
        assert (found == expected).all(), mode


def saturated(values, dtype):
    if held_as(dtype).kind not in "iu":
        return values
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.array([0 if v != v else int(min(max(v, low), high)) for v in values.tolist()], dtype)


@pytest.mark.parametrize(
    ("source", "results"),
    [
        ("half", "int8 uint8 int16 int32 float32"),
        ("float32", "int16 int32 int64 half bfloat16 float32"),
        ("int32", "int16 int64"),
        ("int64", "int32 float32"),
    ],
)
def test_casts_saturate_integers_and_only_rounding_in_place_loses_the_sign_of_zero(source, results):
    x = np.resize(boundary_values(source), 64)

    def body(x, **outputs):
        for out in outputs.values():
            exact = out.dtype.floating == x.dtype.floating and out.dtype.bits > x.dtype.bits
            integers = not (out.dtype.floating or x.dtype.floating)
            asc.cast(out, x, RoundMode.CAST_NONE if exact or integers else RoundMode.CAST_RINT, 64)

    done = run(body, x=x, **{name: np.zeros(64, held_as(name)) for name in results.split()})
    for name in results.split():
        found, expected = getattr(done, name), saturated(x + 0 if name == source else x, name)
        shown = np.float32 if name == "bfloat16" else found.dtype
        assert_identical(found.astype(shown), expected.astype(found.dtype), name)


@pytest.mark.parametrize(("source", "result"), [("float32", "half"), ("half", "int8")])
def test_a_rectified_cast_turns_nan_into_zero(source, result):
    x, y, _ = crossed(source)

    def body(out, x, y):
        asc.add_relu_cast(out, x, y, LANES)
        asc.sub_relu_cast(out[LANES:], x, y, LANES)

    out = run(body, out=np.ones((2, LANES), held_as(result)), x=x, y=y).out
    for found, exact in zip(out, (x + y, x - y), strict=True):
        assert_identical(found, saturated(np.where(exact > 0, exact, 0), result), result)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["sum", "max", "min"])
def test_reductions(dtype, name):
    """Each repeat holds one value, two in turn, or one among ones."""
    values, width = boundary_values(dtype), 256 // held_as(dtype).itemsize
    special, block = values[-3:], width // 8
    patterns = [*zip(values), *itertools.combinations(special, 2)]
    patterns += [[*[1] * (block - 1), each] for each in special]
    x = np.array([np.resize(each, width) for each in patterns], values.dtype)

    def body(x, blocks, repeats, totals, tmp):
        getattr(asc, f"block_reduce_{name}")(blocks, x, len(patterns), width, 1, 1, 8)
        order = [] if name == "sum" else [asc.ReduceOrder.ORDER_ONLY_VALUE]
        getattr(asc, f"whole_reduce_{name}")(repeats, x, width, len(patterns), 1, 1, 8, *order)
        for row in range(len(patterns)):
            getattr(asc, f"reduce_{name}")(totals[16 * row :], x[row * width :], tmp, width)

    results = {key: np.ones((len(x), 16), x.dtype) for key in ("blocks", "repeats", "totals")}
    done = run(body, x=x, scratch=256, **results)

    def reduced(groups):
        combine = {"sum": np.add, "max": greater, "min": less}[name]
        while groups.shape[1] > 1:
            groups = combine(groups[:, ::2], groups[:, 1::2])
        return groups[:, 0]

    assert_identical(done.blocks.ravel()[: 8 * len(x)], reduced(x.reshape(-1, block)), "blocks")
    assert_identical(done.repeats.ravel()[: len(x)], reduced(x), "repeats")
    assert_identical(done.totals[:, 0], reduced(x), "totals")


@asc.jit(insert_sync=True)
def store_atomically(out, x, SET_MODE: asc.ConstExpr):
    held = asc.LocalTensor(asc.half, asc.TPosition.VECCALC, 0, LANES)
    asc.data_copy(held, asc.GlobalTensor(x), LANES)
    SET_MODE(asc.half)
    asc.data_copy(asc.GlobalTensor(out), held, LANES)
    asc.set_atomic_none()


@pytest.mark.parametrize("name", ["add", "max", "min"])
def test_atomic_stores(name):
    x, y, _ = crossed("half")
    out = x.copy()
    store_atomically[1](out, y, getattr(asc, f"set_atomic_{name}"))
    assert_identical(out, BINARY[name](x, y), name)


def test_arithmetic_loses_the_payload_of_a_nan():
    """So a multiplication by one cannot move bfloat16, whose infinity is a NaN as a half."""

    def body(x, out):
        asc.muls(out, x, 1, 16)

    x = np.full(16, np.inf, held_as("bfloat16")).view(np.float16)
    out = run(body, x=x, out=np.zeros_like(x)).out
    assert np.isnan(out.view(held_as("bfloat16")).astype(float)).all()
