"""Every operation on registers, against numpy."""

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import RoundMode, reg
from ascdsl.reg import (
    CastTrait,
    MaskMergeMode,
    MaskPattern,
    RegLayout,
    SatMode,
    StoreDist,
)
from register_cases import LANEWISE, OTHERS, applied, inputs_of, lanewise
from register_rig import ON, in_function, loaded
from vector_rig import assert_same, held_as, refused, run

MERGING = MaskMergeMode.MERGING


def on_registers(call, *types):
    """Returns the new d, and x, y and the old d."""
    given = inputs_of(*types)
    wide = (given[n] if given[n].dtype.kind in "iu" else given[n].astype(float) for n in "xyd")
    return in_function(lambda d, x, y: applied(call, d, x, y), **given).d, *wide


@pytest.mark.parametrize(
    ("name", "arguments", "dtype", "formula"),
    [
        (name, given, dtype, formula)
        for name, given, types, formula in LANEWISE
        for dtype in types.split()
    ],
)
def test_the_lanes_that_are_off_become_zero(name, arguments, dtype, formula):
    found, *inputs = on_registers(lanewise(name, arguments), dtype)
    expected = formula(*inputs).astype(found.dtype)
    expected[ON:] = 0
    assert_same(found, expected, 1e-6 if name.startswith(("exp", "l")) else 0)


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


@pytest.mark.parametrize(
    ("narrow", "wide", "values"),
    [
        (asc.hifloat8, "float32", {0: 0, 0x08: 1, 0x89: -1.125, 0x6E: 2**15, 0x6F: np.inf}),
        (asc.fp8_e8m0, "bfloat16", {0: 2.0**-127, 127: 1, 254: 2.0**127, 255: np.nan}),
    ],
)
def test_bytes_of_other_formats_widen(narrow, wide, values):
    def body(x, out):
        held, every = reg.RegTensor(out.dtype), reg.create_mask(x.dtype)
        reg.cast(held, loaded(x).reinterpret_cast(narrow), every, CastTrait(RegLayout.ZERO))
        reg.store_align(out, held, every)

    out = np.zeros(256, np.uint8).view(held_as(wide))
    x = np.resize(np.uint8(list(values)), len(out)).repeat(out.itemsize)
    found = in_function(body, x=x, out=out).out[: len(values)]
    np.testing.assert_array_equal(found.astype(float), list(values.values()))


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
