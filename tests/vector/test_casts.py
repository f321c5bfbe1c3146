"""Every cast of each target, in each of its modes, against exact rational arithmetic."""

import bisect
import functools
import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import ascdsl as asc
from ascdsl import RoundMode
from ascdsl_isa.instructions.vector.casts import MODES
from ascdsl_isa.machine.dtypes import dtype_named
from vector_rig import addresses, assert_same, held_as, refused, run, sample

NIBBLES = {
    "int4": [*range(8), *range(-8, 0)],
    "fp4_e2m1": [sign * size for sign in (1, -1) for size in (0, 0.5, 1, 1.5, 2, 3, 4, 6)],
    "fp4_e1m2": [sign * quarters / 4 for sign in (1, -1) for quarters in range(8)],
}
EDGES = [0, 0.5, 1.5, 2.5, 0.3, 2.7, 7.5, 127.5, 300, 2049, 2051, 65519, 65521, 1e-7, 3e-6, 2**31]
EDGES += [1 + 2**-11, 1 + 2**-8, 1 + 3 * 2**-11, 1 + 2**-20, 2**24 + 1, 2**62 + 2**38 + 1, 1e30]


def choose(x, below, above, below_is_even, mode):
    if x in (below, above):
        return x
    inward, outward = (below, above) if x > 0 else (above, below)
    even, odd = (below, above) if below_is_even else (above, below)
    fixed = {"FLOOR": below, "CEIL": above, "TRUNC": inward, "ODD": odd}
    if (name := mode.name.removeprefix("CAST_")) in fixed:
        return fixed[name]
    if x - below != above - x:
        return below if x - below < above - x else above
    return outward if name == "ROUND" else even


@functools.cache
def ladder(dtype):
    """The numbers of a small floating type from zero up, in the order of their bit patterns."""
    if dtype in NIBBLES:
        return NIBBLES[dtype][:8]
    held = held_as(dtype)
    with np.errstate(invalid="ignore"):
        numbers = (
            np.arange(128**held.itemsize * held.itemsize, dtype=f"u{held.itemsize}")
            .view(held)
            .astype(float)
        )
    finite = numbers[np.isfinite(numbers)].tolist()
    return [*finite, 2 * finite[-1] - finite[-2]]  # the last stands for an overflow


def rounded(x, source, result, mode):
    x = Fraction(x)
    if source == result or "int" in result:
        whole = choose(x, math.floor(x), math.ceil(x), math.floor(x) % 2 == 0, mode)
        if source == result:
            return whole
        limits = ml_dtypes.iinfo(ml_dtypes.int4 if result == "int4" else result)
        return min(max(int(whole), int(limits.min)), int(limits.max))
    if result == "float32":
        step = (
            Fraction(2) ** max(int(abs(x)).bit_length() - 24, 0) if "int" in source else abs(x) or 1
        )
        return choose(x, x // step * step, -(-x // step) * step, x // step % 2 == 0, mode)
    steps, sign = ladder(result), -1 if x < 0 else 1
    size = min(abs(x), Fraction(steps[-1]) - (0 if result in NIBBLES else Fraction(1, 8)))
    place = min(bisect.bisect_right(steps, size), len(steps) - 1)
    below, above = sorted(sign * Fraction(each) for each in steps[place - 1 : place + 1])
    found = choose(sign * size, below, above, (place % 2 == 1) == (sign > 0), mode)
    overflowed = abs(found) == steps[-1] and result not in NIBBLES
    return (math.nan if "e4m3" in result else sign * math.inf) if overflowed else found


def values_of(held, dtype):
    if dtype in NIBBLES:
        return [NIBBLES[dtype][byte >> shift & 15] for byte in held.tolist() for shift in (0, 4)]
    return held.tolist() if "int" in dtype else held.astype(float).tolist()


def inputs(dtype):
    """64 elements, among them ties, subnormals and numbers that overflow other types."""
    if dtype in NIBBLES:
        return sample("uint8", 32)
    limits = np.iinfo(dtype) if "int" in dtype else ml_dtypes.finfo(held_as(dtype))
    edges = [
        s * x for x in EDGES for s in (1, -1) if float(limits.min) <= s * x <= float(limits.max)
    ]
    edges = [int(x) if "int" in dtype else float(x) for x in edges]
    return np.concatenate([np.array(edges, held_as(dtype)), sample(dtype, 64 - len(edges))])


PAIRS = [
    pytest.param(f"dav-{arch}", source.name, result.name, modes, id=f"{source}-{result}")
    for arch, table in MODES.items()
    for (source, result), modes in table.items()
    if (source, result) != (asc.int32, asc.half)
    and source is not asc.hifloat8  # numpy has no such type; the tests of registers cover it
    and (arch == 2201 or (source, result) not in MODES[2201])
]


@pytest.mark.parametrize(("target", "source", "result", "modes"), PAIRS)
def test_a_cast_rounds_as_its_mode_says(target, source, result, modes):
    x = inputs(source)

    def body(x, out):
        x, out = x.reinterpret_cast(dtype_named(source)), out.reinterpret_cast(dtype_named(result))
        for row, mode in enumerate(modes):
            asc.cast(out[row * 64 :], x, mode, 64)

    out = np.zeros((len(modes), 32 if result in NIBBLES else 64), held_as(result))
    for mode, row in zip(modes, run(body, target, x=x, out=out).out, strict=True):
        expected = [rounded(each, source, result, mode) for each in values_of(x, source)]
        expected = expected if "int" in result else list(map(float, expected))
        np.testing.assert_equal(np.array(values_of(row, result)) + 0, np.array(expected), mode.name)


def test_nan_becomes_zero_and_infinities_saturate():
    x = np.array([np.nan, np.inf, -np.inf, 0] * 2, np.float32)
    done = run(lambda x, n: asc.cast(n, x, RoundMode.CAST_RINT, 8), x=x, n=np.ones(8, np.int32))
    assert done.n.tolist() == [0, 2**31 - 1, -(2**31), 0] * 2


def test_the_wider_type_sets_the_lanes_of_a_repeat():
    x, old = sample("half", 512), sample("float32", 1024, 1)
    params = asc.UnaryRepeatParams(2, 2, 16, 9)
    done = run(lambda x, y: asc.cast(y, x, RoundMode.CAST_NONE, 128, 3, params), x=x, y=old)
    old[addresses(np.float32, range(64), 3, 2, 16)] = x[addresses(np.float16, range(64), 3, 2, 9)]
    assert_same(done.y, old)


def test_int32_to_half_multiplies_by_the_scale():
    arrays = {"n": np.arange(16, dtype=np.int32) * 100_000, "y": np.zeros(16, np.float16)}

    def convert(n, y):
        asc.cast(y, n, RoundMode.CAST_FLOOR, 16)

    done = run(lambda n, y: (asc.set_deq_scale(2.0**-10), convert(n, y)), **arrays)
    assert_same(done.y, (arrays["n"] / 1024).astype(np.float16))
    with refused("uninitialized", "set_deq_scale"):
        run(convert, **arrays)


@pytest.mark.parametrize(
    ("target", "source", "result", "mode", "count", "kind", "words"),
    [
        ("dav-2201", asc.float32, asc.int32, "NONE", 8, "type", "use CAST_RINT"),
        ("dav-2201", asc.float32, asc.bfloat16, "NONE", 8, "type", "use CAST_RINT"),
        ("dav-2201", asc.half, asc.bfloat16, "RINT", 8, "type", "no cast for half to bfloat16"),
        ("dav-3510", asc.float32, asc.int8, "RINT", 8, "type", "no cast for float32 to int8"),
        ("dav-3510", asc.half, asc.int16, "NONE", 8, "type", "use CAST_RINT"),
        ("dav-2201", asc.half, dtype_named("int4"), "RINT", 7, "range", "make it even"),
    ],
)
def test_a_cast_that_the_target_lacks_is_refused(target, source, result, mode, count, kind, words):
    def body(x, y):
        asc.cast(
            y.reinterpret_cast(result), x.reinterpret_cast(source), RoundMode[f"CAST_{mode}"], count
        )

    with refused(kind, words):
        run(body, target, x=np.zeros(64, np.uint8), y=np.zeros(64, np.uint8))


@pytest.mark.parametrize("result", ["half", "bfloat16"])
def test_floats_around_every_kind_of_tie_are_narrowed_in_each_mode(result):
    steps = np.array(ladder(result)[:-1])
    picked = steps[[*range(5), *range(120, 132), *range(1020, 1028), *range(-7, 0)]]
    ties = (picked + np.append(steps, ladder(result)[-1])[np.searchsorted(steps, picked) + 1]) / 2
    centres = np.concatenate([picked, ties]).astype(np.float32)
    near = [np.nextafter(centres, np.float32(side)) for side in (0, np.inf)]
    x = np.concatenate([centres, *near, -centres, *(-each for each in near)])
    modes = MODES[2201][asc.float32, dtype_named(result)]

    def body(x, out):
        for row, mode in enumerate(modes):
            asc.cast(out[row * 384 :], x, mode, 384)

    out = run(body, x=x, out=np.zeros((len(modes), 384), held_as(result))).out
    for mode, row in zip(modes, out, strict=True):
        expected = [float(rounded(each, "float32", result, mode)) for each in x.tolist()]
        np.testing.assert_equal(row.astype(float) + 0, np.array(expected) + 0, mode.name)
