"""Every element-wise operation, in every form, against numpy."""

import numpy as np
import pytest

import ascdsl as asc
from ascdsl_isa.instructions.vector.elementwise import Elementwise
from ascdsl_isa.program.instruction_set import INSTRUCTIONS
from vector_rig import addresses, assert_same, held_as, lanes_of, refused, run, sample

FLOATS = "half float32"
NUMBERS = "int16 half int32 float32"


def keeping_sign(x, places):
    bits = 8 * x.dtype.itemsize
    low = [(int(each) << places) % (1 << bits - 1) for each in x]
    return np.array(
        [each - (1 << bits - 1) * bool(was < 0) for each, was in zip(low, x, strict=True)]
    )


def c_quotient(x, y):
    if x.dtype.kind == "f":
        return x / y
    pairs = zip(x.tolist(), y.tolist(), strict=True)
    return np.array(
        [abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) for a, b in pairs], x.dtype
    )


def saturated(x, dtype):
    if dtype.kind == "f":
        return x
    return np.clip(np.rint(x), np.iinfo(dtype).min, np.iinfo(dtype).max)


# The name, its arguments after dst (s is a scalar), its types on both chips and on dav-3510 alone,
# and its formula of x, y and the old dst d. Floats are given as doubles.
OPERATIONS = [
    ("add", "xy", NUMBERS, "bfloat16 uint32", lambda x, y, d: x + y),
    ("sub", "xy", NUMBERS, "uint16", lambda x, y, d: x - y),
    ("mul", "xy", NUMBERS, "bfloat16", lambda x, y, d: x * y),
    ("div", "xy", FLOATS, "int32 uint16", lambda x, y, d: c_quotient(x, y)),
    ("max", "xy", NUMBERS, "", lambda x, y, d: np.where(x > y, x, y)),
    ("min", "xy", NUMBERS, "", lambda x, y, d: np.where(x < y, x, y)),
    ("add_relu", "xy", "int16 float32", "", lambda x, y, d: (x + y) * (x + y > 0)),
    ("sub_relu", "xy", "half", "", lambda x, y, d: (x - y) * (x > y)),
    ("abs_sub", "xy", "", FLOATS, lambda x, y, d: abs(x - y)),
    ("exp_sub", "xy", "", "float32 half>float32", lambda x, y, d: np.e ** (x - y)),
    ("prelu", "xy", "", FLOATS, lambda x, y, d: x * y ** (x < 0)),
    ("mul_add_dst", "xy", f"{FLOATS} half>float32", "", lambda x, y, d: x * y + d),
    ("fused_mul_add", "xy", FLOATS, "bfloat16", lambda x, y, d: x * d + y),
    ("fused_mul_add_relu", "xy", FLOATS, "", lambda x, y, d: (x * d + y).clip(0)),
    ("bitwise_and", "xy", "int16 uint16", "int32", lambda x, y, d: x & y),
    ("bitwise_or", "xy", "uint16", "uint32", lambda x, y, d: x | y),
    ("add_relu_cast", "xy", "float32>half half>int8", "", lambda x, y, d: (x + y).clip(0)),
    ("sub_relu_cast", "xy", "int16>int8", "", lambda x, y, d: (x.astype(int) - y).clip(0)),
    ("mul_cast", "xy", "half>int8 half>uint8", "", lambda x, y, d: x * y),
    ("add_deq_relu", "xy", "int32>half", "", lambda x, y, d: (x + y).clip(0) * 2.0**-16),
    ("adds", "xs", NUMBERS, "bfloat16", lambda x, y, d: x + 3),
    ("subs", "xs", "", "int16 float32", lambda x, y, d: x - 3),
    ("muls", "xs", NUMBERS, "bfloat16", lambda x, y, d: x * 3),
    ("divs", "xs", "", FLOATS, lambda x, y, d: x / 3),
    ("maxs", "xs", "int16 float32", "", lambda x, y, d: x.clip(3)),
    ("mins", "xs", "half int32", "", lambda x, y, d: x.clip(None, 3)),
    ("ands", "xs", "", "int16", lambda x, y, d: x % 4),
    ("ors", "xs", "", "uint16", lambda x, y, d: x // 4 * 4 + 3),
    ("leaky_relu", "xs", FLOATS, "", lambda x, y, d: x * 3 ** (x < 0)),
    ("axpy", "xs", f"{FLOATS} half>float32", "", lambda x, y, d: x * 3 + d),
    ("shift_left", "xs", "int16 int32", "", lambda x, y, d: keeping_sign(x, 3)),
    ("shift_left", "xs", "uint16", "", lambda x, y, d: x * 8),
    ("shift_right", "xs", "int16 uint32", "", lambda x, y, d: x // 8),
    ("abs", "x", FLOATS, "int32", lambda x, y, d: x * np.sign(x)),
    ("neg", "x", "", "int8 float32", lambda x, y, d: 0 - x),
    ("relu", "x", "half int32", "", lambda x, y, d: x * (x > 0)),
    ("exp", "x", FLOATS, "", lambda x, y, d: np.e**x),
    ("ln", "y", FLOATS, "", lambda x, y, d: np.log2(y) / np.log2(np.e)),
    ("sqrt", "y", FLOATS, "", lambda x, y, d: y**0.5),
    ("rsqrt", "y", FLOATS, "", lambda x, y, d: y**-0.5),
    ("reciprocal", "x", FLOATS, "", lambda x, y, d: x**-1),
    ("bitwise_not", "x", "int16", "int32", lambda x, y, d: -1 - x),
]
CASES = [
    pytest.param(name, arguments, types, target, formula, id=f"{name}-{types}")
    for name, arguments, both, newer, formula in OPERATIONS
    for target, listed in (("dav-2201", both), ("dav-3510", newer))
    for types in listed.split()
]
INEXACT = {"exp", "exp_sub", "ln"}
ROUND_PRODUCTS = {"axpy", "mul_add_dst", "fused_mul_add", "fused_mul_add_relu"}
BITS = [0xF0F0_0001_8000_5555, 0x8000_0000_00FF_FF03]
SIZE, COUNT = 2560, 333


@pytest.mark.parametrize(("name", "arguments", "types", "target", "formula"), CASES)
def test_each_form_writes_its_formula_in_its_lanes_only(name, arguments, types, target, formula):
    source, result = types.split(">")[0], types.split(">")[-1]
    x, y = sample(source, SIZE, 1), sample(source, SIZE, 2, positive=True)
    old = sample(result, SIZE, 3)
    width = 256 // max(x.itemsize, old.itemsize)
    strided = f"{name}.masked" in INSTRUCTIONS
    masks = {"first": 37, "bits": BITS, "preset": BITS} if strided else {}

    def body(x, y, counted, first, bits, preset):
        operation = getattr(asc, name)
        given = [{"x": x, "y": y, "s": 3}[letter] for letter in arguments]
        if arguments == "xy":
            params = asc.BinaryRepeatParams(2, 1, 3, 17, 9, 0)
        else:
            params = asc.UnaryRepeatParams(
                2, 1 if "x" in arguments else 3, 17, 9 * ("x" in arguments)
            )
        asc.set_deq_scale(2.0**-16)
        operation(counted, *given, COUNT)
        if strided:
            operation(first, *given, 37, 3, params)
            operation(bits, *given, mask=BITS, repeat_times=3, repeat_params=params)
            asc.set_vector_mask(BITS[1], BITS[0], dtype=asc.half)
            operation(preset, *given, asc.MASK_PLACEHOLDER, 3, params, is_set_mask=False)
            asc.reset_mask()

    done = run(body, target, x=x, y=y, counted=old, first=old, bits=old, preset=old)

    places = {"counted": [range(COUNT)] * 3}
    for form, mask in masks.items():
        lanes = lanes_of(mask, width)
        strides = (x.dtype, 1, 9), (y.dtype, 3, 0), (old.dtype, 2, 17)
        places[form] = [addresses(dtype, lanes, 3, *apart) for dtype, *apart in strides]
    for form, (in_x, in_y, in_dst) in places.items():
        inputs = x[in_x], y[in_y], old[in_dst]
        held = old.dtype if name in ROUND_PRODUCTS and target == "dav-2201" else float
        exact = formula(*(a if a.dtype.kind in "iu" else a.astype(held) for a in inputs))
        expected = old.copy()
        expected[in_dst] = saturated(exact, old.dtype) if "cast" in name else exact
        rtol = 8 * np.finfo(old.dtype).eps if name in INEXACT else 0
        assert_same(getattr(done, form), expected, rtol)
    assert not done.warnings


def test_the_table_has_a_row_for_every_operation():
    defined = {n.split(".")[0] for n, each in INSTRUCTIONS.items() if issubclass(each, Elementwise)}
    assert defined - {"cast", "copy", "duplicate"} == {row[0] for row in OPERATIONS}


@pytest.mark.parametrize("slope", [0.0, 0.125, 1.0, -2.0])
def test_leaky_relu_keeps_special_values(slope):
    x = np.array([-2, -0.0, 3, np.inf, np.nan, 1, -1, 0], np.float32)
    done = run(lambda x: asc.leaky_relu(x, x, slope, 8), x=x)
    assert_same(done.x, np.array([-2 * slope, 0, 3, np.inf, np.nan, 1, -slope, 0]))


def test_a_scalar_is_rounded_to_the_element_type_first():
    x = np.full(16, 1, np.float16)
    done = run(lambda x: asc.adds(x, x, 2.0**-11 + 2.0**-25, 16), x=x)
    assert_same(done.x, x)


def test_duplicate_takes_the_first_element_of_a_tensor():
    x, y = np.arange(7, 15, dtype=np.float32), np.zeros(80, np.float32)
    done = run(lambda x, y: asc.duplicate(y, x, 70), "dav-3510", x=x, y=y)
    assert done.y.tolist() == [7] * 70 + [0] * 10


def test_max_and_relu_pass_nan_on():
    x = np.full(8, np.nan, np.float32)
    done = run(lambda x, y: (asc.max(y, y, x, 8), asc.relu(x, x, 8)), x=x, y=np.ones_like(x))
    assert np.isnan(done.x).all() and np.isnan(done.y).all()


@pytest.mark.parametrize(
    ("dtype", "target", "call", "words"),
    [
        ("bfloat16", "dav-2201", lambda t: asc.add(t, t, t, 8), "no add for bfloat16; it takes"),
        ("int32", "dav-2201", lambda t: asc.div(t, t, t, 8), "no div for int32"),
        ("float32", "dav-2201", lambda t: asc.neg(t, t, 8), "exists on dav-3510"),
        ("int8", "dav-3510", lambda t: asc.add(t, t, t, 8, 1, asc.BinaryRepeatParams()), "count"),
        ("half", "dav-2201", lambda t: asc.add(t, t.reinterpret_cast(asc.int16), t, 8), "src0"),
        ("int32", "dav-2201", lambda t: asc.muls(t, t, 0.5, 8), "the scalar is 0.5"),
        ("half", "dav-2201", lambda t: asc.add(t, t, 1.0, 8), "src1 cannot be"),
        ("half", "dav-2201", lambda t: asc.exp(t, t), r"call exp\(dst, src, count"),
        ("half", "dav-2201", lambda t: asc.exp(t, t, 8, 1, asc.BinaryRepeatParams()), "params"),
        ("half", "dav-2201", lambda t: asc.exp(t, t, [], 1, asc.UnaryRepeatParams()), "low, high"),
    ],
)
def test_a_wrong_type_is_refused(dtype, target, call, words):
    with refused("type", words):
        run(call, target, t=np.ones(256, held_as(dtype)))


@pytest.mark.parametrize(
    ("kind", "call", "words"),
    [
        ("alignment", lambda t: asc.abs(t, t[8:], 8), "byte 16"),
        ("bounds", lambda t: asc.abs(t, t, 257), "which has 512 bytes"),
        ("bounds", lambda t: asc.abs(t, t, 2**31 - 1), "one tile at a time"),
        (
            "bounds",
            lambda t: asc.abs(t, t, [0, 1], 2, asc.UnaryRepeatParams(1, 1, 12, 12)),
            "dst|src",
        ),
        ("range", lambda t: asc.abs(t, t, -1), "count is -1"),
        ("range", lambda t: asc.abs(t, t, 1, 256, asc.UnaryRepeatParams()), "repeat_times"),
        ("range", lambda t: asc.abs(t, t, 17, 1, asc.UnaryRepeatParams(0)), "dst_blk_stride is 0"),
        ("range", lambda t: asc.shift_left(*[t.reinterpret_cast(asc.int16)] * 2, 17, 8), "0 to 16"),
    ],
)
def test_a_wrong_number_is_refused(kind, call, words):
    with refused(kind, words):
        run(call, t=np.ones(256, np.float16))
