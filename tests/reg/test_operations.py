"""Every operation on registers, against numpy."""

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import CMPMODE, RoundMode, reg
from ascdsl.reg import (
    CastTrait,
    HighLowPart,
    MaskMergeMode,
    MaskPattern,
    ReduceType,
    RegLayout,
    SatMode,
    StoreDist,
)
from register_rig import ON, at_front, every_other, in_function, loaded
from vector_rig import assert_same, held_as, refused, run, sample

MERGING = MaskMergeMode.MERGING


def on_registers(call, dtype, result=None):
    """Runs call(d, x, y, mask) on whole registers. Returns the new d, and x, y and the old d."""
    x, y = (
        sample(dtype, 256 // held_as(dtype).itemsize, 1),
        sample(dtype, 256 // held_as(dtype).itemsize, 2, True),
    )
    old = sample(result or dtype, 256 // held_as(result or dtype).itemsize, 3)

    def body(d, x, y):
        register = loaded(d)
        call(register, loaded(x), loaded(y), reg.update_mask(ON, x.dtype)[0])
        reg.store_align(d, register, reg.create_mask(d.dtype))

    wide = (each if each.dtype.kind in "iu" else each.astype(float) for each in (x, y, old))
    return in_function(body, d=old, x=x, y=y).d, *wide


# The name, its arguments after dst (s is a scalar), types to try, and its formula.
LANEWISE = [
    ("add", "xy", "int8 bfloat16", lambda x, y, d: x + y),
    ("sub", "xy", "int64 half", lambda x, y, d: x - y),
    ("mul", "xy", "int16 float32", lambda x, y, d: x * y),
    ("div", "xy", "float32", lambda x, y, d: x / y),
    ("max", "xy", "uint32", lambda x, y, d: np.where(x > y, x, y)),
    ("min", "xy", "half", lambda x, y, d: np.where(x < y, x, y)),
    ("prelu", "xy", "float32", lambda x, y, d: x * y ** (x < 0)),
    ("abs_sub", "xy", "half", lambda x, y, d: abs(x - y)),
    ("exp_sub", "xy", "float32", lambda x, y, d: np.e ** (x - y)),
    ("mul_add_dst", "xy", "float32 int32", lambda x, y, d: x * y + d),
    ("mul_dst_add", "xy", "half", lambda x, y, d: x * d + y),
    ("bitwise_and", "xy", "uint8", lambda x, y, d: x & y),
    ("bitwise_or", "xy", "int32", lambda x, y, d: x | y),
    ("bitwise_xor", "xy", "uint16", lambda x, y, d: x ^ y),
    ("adds", "xs", "float32", lambda x, y, d: x + 3),
    ("muls", "xs", "int16", lambda x, y, d: x * 3),
    ("maxs", "xs", "half", lambda x, y, d: x.clip(3)),
    ("mins", "xs", "float32", lambda x, y, d: x.clip(None, 3)),
    ("leaky_relu", "xs", "float32", lambda x, y, d: x * 3 ** (x < 0)),
    ("axpy", "xs", "float32", lambda x, y, d: x * 3 + d),
    ("shift_lefts", "xs", "uint32", lambda x, y, d: x * 8),
    ("shift_rights", "xs", "int16", lambda x, y, d: x // 8),
    ("abs", "x", "int32", lambda x, y, d: x * np.sign(x)),
    ("neg", "x", "half", lambda x, y, d: 0 - x),
    ("relu", "x", "float32", lambda x, y, d: x * (x > 0)),
    ("exp", "x", "float32", lambda x, y, d: np.e**x),
    ("ln", "y", "float32", lambda x, y, d: np.log2(y) / np.log2(np.e)),
    ("log2", "y", "float32", lambda x, y, d: np.log(y) / np.log(2)),
    ("log10", "y", "float32", lambda x, y, d: np.log(y) / np.log(10)),
    ("sqrt", "y", "float32", lambda x, y, d: y**0.5),
    ("bitwise_not", "x", "int8", lambda x, y, d: -1 - x),
    ("duplicate", "s", "half", lambda x, y, d: x * 0 + 3),
    ("duplicate", "x", "float32", lambda x, y, d: x * 0 + x[0]),
]


@pytest.mark.parametrize(
    ("name", "arguments", "dtype", "formula"),
    [
        (name, given, dtype, formula)
        for name, given, types, formula in LANEWISE
        for dtype in types.split()
    ],
)
def test_the_lanes_that_are_off_become_zero(name, arguments, dtype, formula):
    def call(d, x, y, mask):
        getattr(reg, name)(d, *({"x": x, "y": y, "s": 3}[each] for each in arguments), mask)

    found, *inputs = on_registers(call, dtype)
    expected = formula(*inputs).astype(found.dtype)
    expected[ON:] = 0
    assert_same(found, expected, 1e-6 if name.startswith(("exp", "l")) else 0)


def under(values, elsewhere=0):
    return np.where(np.arange(len(values)) < ON, values, elsewhere)


def smaller(d, x, y, mask):
    less, positive = reg.MaskReg(), reg.MaskReg()
    reg.compare(less, x, y, mask, CMPMODE.LT)
    reg.compares(positive, x, 0, mask, CMPMODE.GT)
    reg.bitwise_and(less, less, positive, mask)
    reg.bitwise_not(positive, positive, mask)
    reg.bitwise_xor(less, less, positive, mask)
    reg.select(d, x, y, less)


def shifted(shift):
    def call(d, x, y, mask):
        reg.arange(y.reinterpret_cast(asc.int32), 0)
        shift(d, x, y.reinterpret_cast(asc.int32), mask)

    return call


def reverse(d, x, y, mask):
    reg.arange(y.reinterpret_cast(asc.int32), 0, reg.IndexOrder.DECREASE_ORDER)
    reg.gather(d, x, y.reinterpret_cast(asc.uint32))


def cast_with(*trait):
    return lambda d, x, y, mask: reg.cast(d, x, mask, CastTrait(*trait))


def narrowing(layout, saturation, rounding=RoundMode.CAST_RINT):
    return cast_with(layout, saturation, MaskMergeMode.ZEROING, rounding)


PLACES = np.arange(64, dtype=np.uint32)
OTHERS = {
    "add merges": (
        "half",
        lambda d, x, y, m: reg.add(d, x, y, m, MERGING),
        lambda x, y, d: under(x + y, d),
    ),
    "duplicate merges": (
        "int16",
        lambda d, x, y, m: reg.duplicate(d, 7, m, MERGING),
        lambda x, y, d: under(0 * x + 7, d),
    ),
    "duplicate all": ("int8", lambda d, x, y, m: reg.duplicate(d, -7), lambda x, y, d: 0 * x - 7),
    "move": ("int32", lambda d, x, y, m: reg.move(d, x, m), lambda x, y, d: under(x, d)),
    "move all": ("half", lambda d, x, y, m: reg.move(d, x), lambda x, y, d: x),
    "select": ("int8", lambda d, x, y, m: reg.select(d, x, y, m), lambda x, y, d: under(x, y)),
    "compare": ("half", smaller, lambda x, y, d: under(np.minimum(x, y), y)),
    "shift_left": ("uint32", shifted(reg.shift_left), lambda x, y, d: under(x * 2**PLACES)),
    "shift_right": ("uint32", shifted(reg.shift_right), lambda x, y, d: under(x // 2.0**PLACES)),
    "arange": ("half", lambda d, x, y, m: reg.arange(d, -3), lambda x, y, d: np.arange(-3, 125)),
    "gather": ("float32", reverse, lambda x, y, d: x[::-1]),
    "truncate": (
        "half",
        lambda d, x, y, m: reg.truncate(d, x, m, RoundMode.CAST_FLOOR),
        lambda x, y, d: under(x // 1),
    ),
    "sum": (
        "int32",
        lambda d, x, y, m: reg.reduce(d, x, m),
        lambda x, y, d: at_front([x[:ON].sum()], d),
    ),
    "max": (
        "int16",
        lambda d, x, y, m: reg.reduce(d, x, m, ReduceType.MAX),
        lambda x, y, d: at_front([x[:ON].max(), x[:ON].argmax()], d),
    ),
    "block minima": (
        "float32",
        lambda d, x, y, m: reg.reduce_data_block(d, x, m, ReduceType.MIN),
        lambda x, y, d: at_front(under(x, np.inf).reshape(8, 8).min(axis=1), d),
    ),
    "pairs": (
        "half",
        lambda d, x, y, m: reg.pair_reduce_elem(d, x, m),
        lambda x, y, d: at_front(under(x)[::2] + under(x)[1::2], d),
    ),
    "interleave": (
        "int16",
        lambda d, x, y, m: reg.interleave(x, d, x, y),
        lambda x, y, d: np.ravel([x[64:], y[64:]], "F"),
    ),
    "de_interleave": (
        "int8",
        lambda d, x, y, m: reg.de_interleave(d, x, x, y),
        lambda x, y, d: np.r_[x[::2], y[::2]],
    ),
    "pack": (
        "uint32>uint16",
        lambda d, x, y, m: reg.pack(d, x, HighLowPart.HIGHEST),
        lambda x, y, d: np.r_[0 * x, x % 65536],
    ),
    "unpack": (
        "int8>int16",
        lambda d, x, y, m: reg.unpack(d, x, HighLowPart.HIGHEST),
        lambda x, y, d: x[128:],
    ),
    "widen": ("half>float32", cast_with(RegLayout.ONE), lambda x, y, d: under(x)[1::2]),
    "narrow": (
        "float32>half",
        narrowing(RegLayout.ONE, SatMode.NO_SAT),
        lambda x, y, d: every_other(under(x), 1),
    ),
    "round": (
        "float32>int32",
        narrowing(RegLayout.UNKNOWN, SatMode.SAT, RoundMode.CAST_CEIL),
        lambda x, y, d: under(np.ceil(x)),
    ),
    "saturate": (
        "int32>uint8",
        narrowing(RegLayout.TWO, SatMode.SAT),
        lambda x, y, d: every_other(under(x.clip(0, 255)), 2, 4),
    ),
}


@pytest.mark.parametrize("name", OTHERS)
def test_the_whole_register_is_as_numpy_says(name):
    types, call, formula = OTHERS[name]
    found, *inputs = on_registers(call, *types.split(">"))
    assert_same(found, formula(*inputs).astype(found.dtype))


CLAMPED, WRAPPED = [32767, -32768, 0, 2], [70000 - 65536, 65536 - 70000, 0, 2]


@pytest.mark.parametrize(
    ("ctrl", "sat_mode", "halves", "integers"),
    [
        ({}, SatMode.SAT, [np.inf, -np.inf, np.nan, 2], CLAMPED),
        ({}, SatMode.NO_SAT, [np.inf, -np.inf, np.nan, 2], CLAMPED),
        ({59: 1}, SatMode.SAT, [np.inf, -np.inf, np.nan, 2], WRAPPED),
        ({48: 0}, SatMode.NO_SAT, [65504, -65504, 0, 2], CLAMPED),
        ({60: 0}, SatMode.NO_SAT, [np.inf, -np.inf, np.nan, 2], WRAPPED),
        ({60: 0, 59: 1}, SatMode.SAT, [65504, -65504, 0, 2], CLAMPED),
    ],
)
def test_a_cast_obeys_its_trait_only_while_bit_60_is_off(ctrl, sat_mode, halves, integers):
    def body(x, y, z):
        trait = CastTrait(RegLayout.ZERO, sat_mode, round_mode=RoundMode.CAST_RINT)
        for out in (y, z):
            narrow, every = reg.RegTensor(out.dtype), reg.create_mask(asc.float32)
            reg.cast(narrow, loaded(x), every, trait)
            reg.store_align(out, narrow, every, dist=StoreDist.DIST_PACK_B32)

    x = np.resize(np.float32([70000, -70000, np.nan, 2]), 64)
    done = in_function(body, ctrl, x=x, y=np.ones(64, np.float16), z=np.ones(64, np.int16))
    np.testing.assert_array_equal(done.y, halves * 16)
    assert done.z.tolist() == integers * 16
    assert len(done.warnings) == len(ctrl)
    assert all("exits with bit" in each.message for each in done.warnings)


def test_a_cast_of_tensors_obeys_ctrl_and_other_arithmetic_on_halves_is_refused():
    def body(x, y, z, add=False):
        for bit, value in {48: 0, 59: 1}.items():
            asc.set_ctrl_spr(bit, bit, value)
        asc.cast(y, x, RoundMode.CAST_RINT, 16)
        asc.cast(z, x, RoundMode.CAST_RINT, 16)
        if add:
            asc.adds(y, y, 1, 16)

    arrays = {"x": np.full(16, 70000, "f4"), "y": np.ones(16, "f2"), "z": np.ones(16, "i2")}
    done = run(body, "dav-3510", **arrays)
    assert (done.y[0], done.z[0]) == (65504, WRAPPED[0])
    with refused("type", "adds of half while bit 48"):
        run(lambda **given: body(**given, add=True), "dav-3510", **arrays)
    with refused("type", "bit 53 of CTRL only as 0"):
        run(lambda **given: asc.set_ctrl_spr(53, 53, 1), "dav-3510", **arrays)


def test_each_mask_pattern():
    expected = {
        "ALL": range(64),
        "VL3": range(3),
        "VL128": range(64),
        "M3": range(0, 64, 3),
        "M4": range(0, 64, 4),
        "H": range(32),
        "Q": range(16),
        "ALLF": [],
    }

    def body(out):
        ones = reg.RegTensor(asc.int32)
        reg.duplicate(ones, 1)
        for row, name in enumerate(expected):
            reg.store_align(out[row * 64 :], ones, reg.create_mask(asc.int32, MaskPattern[name]))

    out = in_function(body, out=np.zeros((len(expected), 64), np.int32)).out
    assert [np.flatnonzero(row).tolist() for row in out] == list(map(list, expected.values()))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda d, x, y, m: reg.exp(d, x, m, MERGING), "no MERGING"),
        (lambda d, x, y, m: reg.bitwise_and(d, x, y, m), "no reg.bitwise_and for half"),
        (lambda d, x, y, m: reg.add(d, x, y.reinterpret_cast(asc.int16), m), "src1 holds int16"),
        (lambda d, x, y, m: reg.add(d, x, y, x), "mask must be a MaskReg"),
        (
            lambda d, x, y, m: reg.cast(d.reinterpret_cast(asc.float32), x, m, CastTrait()),
            "ZERO or ONE",
        ),
        (
            lambda d, x, y, m: reg.local_mem_bar(reg.MemType.VEC_LOAD, reg.MemType.VEC_LOAD),
            "no barrier",
        ),
    ],
)
def test_a_wrong_form_is_refused(call, words):
    with refused("type", words):
        on_registers(call, "half")
