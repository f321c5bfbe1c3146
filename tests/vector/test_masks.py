"""The mask state, exact footprints, and operands that overlap."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import ascdsl as asc
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.vector.lanes import Lanes, Walk
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import float32, half
from vector_rig import addresses, assert_same, refused, run, sample

ZEROS = np.zeros(1024, np.float32)


def fill_as_preset(t, repeats=2):
    asc.duplicate(t, 1, asc.MASK_PLACEHOLDER, repeats, 1, 9, is_set_mask=False)


def filled(*calls, **options):
    done = run(lambda t: [call(t) for call in calls], t=ZEROS, **options)
    return np.flatnonzero(done.t).tolist(), done.warnings


def first(lanes, repeats=2):
    return addresses(np.float32, range(lanes), repeats, 1, 9)


def test_the_default_mask_enables_every_lane():
    assert filled(fill_as_preset) == (first(64), ())


def test_a_mask_beyond_the_lanes_is_clamped():
    assert filled(lambda t: asc.duplicate(t, 1, 512, 2, 1, 9))[0] == first(64)


def test_set_vector_mask_holds_until_reset_mask():
    def narrow(t):
        asc.set_vector_mask(5, dtype=asc.float32, mode=asc.MaskMode.NORMAL)

    assert filled(narrow, fill_as_preset)[0] == first(5)
    assert filled(narrow, lambda t: asc.reset_mask(), fill_as_preset)[0] == first(64)


def test_a_masked_call_leaves_its_mask_behind():
    assert filled(lambda t: asc.duplicate(t, 0, 3, 1, 1, 8), fill_as_preset)[0] == first(3)


def count_70(t):
    asc.set_mask_count()
    asc.set_vector_mask(70, dtype=asc.float32, mode=asc.MaskMode.COUNTER)


@pytest.mark.parametrize(
    "call",
    [
        lambda t: fill_as_preset(t, repeats=200),
        lambda t: asc.duplicate(t, 1, [70, 0], 1, 1, 9),
        lambda t: asc.duplicate(t, 1, 70, 1, 1, 9),
    ],
)
def test_counter_mode_counts_elements_and_ignores_the_repeats(call):
    lanes, warnings = filled(count_70, call, lambda t: (asc.set_mask_norm(), asc.reset_mask()))
    assert (lanes, warnings) == (first(64)[:70], ())


def test_a_count_form_resets_the_state():
    assert filled(count_70, lambda t: asc.duplicate(t, 0, 8), fill_as_preset) == (first(64), ())


def test_a_count_form_can_use_the_state_instead():
    lanes, warnings = filled(count_70, lambda t: asc.adds(t, t, 1, 1, is_set_mask=False))
    assert lanes == list(range(70))
    assert "exits with the vector mask in counter mode" in warnings[0].message


def test_lane_bits_in_counter_mode_are_refused():
    with refused("range", "set_mask_norm"):
        filled(lambda t: asc.set_mask_count(), fill_as_preset)


@pytest.mark.parametrize(
    "call",
    [
        fill_as_preset,
        lambda t: (asc.set_mask_norm(), fill_as_preset(t)),
        lambda t: asc.duplicate(t, 1, 64, 2, 1, 9),
    ],
)
def test_an_inherited_mask_is_reported(call):
    lanes, warnings = filled(call, init=False)
    assert lanes == first(64)
    assert any(
        each.kind == "uninitialized" and "mask" in each.message and "init_soc_state" in each.message
        for each in warnings
    )


def test_nothing_to_do_is_safe_on_dav_2201_only():
    assert filled(lambda t: asc.duplicate(t, 1, 0)) == ([], ())
    lanes, (warning,) = filled(lambda t: asc.duplicate(t, 1, 0), target="dav-3510")
    assert not lanes and "skip it" in warning.message


def test_the_lanes_of_a_mask_race_and_the_others_do_not():
    @asc.jit(auto_sync=False)
    def kernel(SECOND: asc.ConstExpr[int]):
        asc.init_soc_state()
        t = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, 256)
        asc.duplicate(t, 1, [0x5555_5555_5555_5555], 4, 1, 8)
        asc.duplicate(t, 2, [SECOND], 4, 1, 8)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)

    assert not kernel[1](0xAAAA_AAAA_AAAA_AAAA).warnings
    with refused("race", "duplicate"):
        kernel[1](0xAAAA_AAAB_AAAA_AAAA)


@given(
    mask=st.integers(0, 2**64 - 1) | st.integers(0, 64).map(lambda n: 2**n - 1),
    repeats=st.integers(1, 3),
    strides=st.lists(st.integers(0, 9), min_size=4, max_size=4),
)
def test_pieces_pair_up_exactly_the_elements_of_the_enabled_lanes(mask, repeats, strides):
    layouts = (half, *strides[:2]), (float32, *strides[2:])
    walks = [Walk(Tensor("t", "t", Space.UB, dtype), 64, 32 * b, 32 * r) for dtype, b, r in layouts]

    def elements(region):
        size = region.dtype.sizeof()
        pitches = [pitch for _, pitch in region.axes] + [size]
        return [(region.start + np.dot(at, pitches)) // size for at in np.ndindex(region.shape)]

    found = [
        pair
        for piece in Lanes.masked(64, repeats, mask).pieces(walks)
        for pair in zip(*(elements(piece.region(walk)) for walk in walks), strict=True)
    ]
    lanes = [lane for lane in range(64) if mask >> lane & 1]
    expected = (addresses(dtype.numpy, lanes, repeats, b, r) for dtype, b, r in layouts)
    assert sorted(found) == sorted(zip(*expected, strict=True))


def test_add_accumulates_through_a_repeat_stride_of_zero():
    x = sample("float32", 320)
    params = asc.BinaryRepeatParams(1, 1, 1, 0, 8, 0)
    done = run(lambda x: asc.add(x, x[64:], x, 50, 4, params), x=x)
    for row in x.reshape(5, 64)[1:]:
        x[:50] += row[:50]
    assert_same(done.x, x)


def test_a_later_repeat_may_overwrite_what_an_earlier_one_read():
    x = sample("float32", 320)
    done = run(
        lambda x: asc.abs(x, x[64:], [0xF00F_0000_0000_0071], 4, asc.UnaryRepeatParams()), x=x
    )
    at = np.array(addresses(np.float32, [0, 4, 5, 6, 48, 49, 50, 51, 60, 61, 62, 63], 4))
    x[at] = abs(x[at + 64])
    assert_same(done.x, x)


def test_a_cast_may_narrow_in_place():
    x = sample("float32", 200)
    done = run(
        lambda x: asc.cast(x.reinterpret_cast(asc.half), x, asc.RoundMode.CAST_NONE, 200), x=x
    )
    assert_same(done.x.view(np.float16)[:200], x.astype(np.float16))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda t: asc.abs(t, t[8:], 64), "not overlap at all"),
        (lambda t: asc.abs(t[64:], t, 128), "repeat 1 reads what repeat 0 writes"),
        (lambda t: asc.add(t, t, t[64:], 64, 2, asc.BinaryRepeatParams(1, 1, 1, 0, 0, 8)), "src0"),
        (lambda t: asc.div(t, t[64:], t, 64, 2, asc.BinaryRepeatParams(1, 1, 1, 0, 8, 0)), "src1"),
        (lambda t: asc.cast(t, t.reinterpret_cast(asc.half), asc.RoundMode.CAST_NONE, 128), "src"),
        (lambda t: asc.whole_reduce_sum(t[64:], t, 64, 2, 1, 1, 8), "repeat 1 reads"),
        (
            lambda t: asc.compare(t[64:].reinterpret_cast(asc.uint8), t, t, asc.CMPMODE.EQ, 128),
            "repeat 1 reads",
        ),
        (lambda t: asc.brcb(t, t[8:], 1, asc.BrcbRepeatParams()), "cannot work in place"),
    ],
)
def test_an_overlap_that_the_chip_gets_wrong_is_refused(call, words):
    with refused("race", words):
        run(call, t=ZEROS)


@pytest.mark.parametrize(
    "call",
    [
        lambda y, x: asc.exp(y[8:], x, 128),
        lambda y, x: asc.brcb(y, x, 2, asc.BrcbRepeatParams()),
        lambda y, x: asc.whole_reduce_sum(y[64:], x, 64, 2, 1, 1, 0),
    ],
)
def test_running_into_a_neighbour_is_out_of_bounds_rather_than_an_overlap(call):
    with refused("bounds", "of y"):
        run(call, y=np.zeros(64, np.float32), x=np.zeros(128, np.float32))
