"""Misuse of flags, mutexes and cross-core counters."""

import pytest

import ascdsl as asc
from checked_kernels import assert_one, errors, findings


def test_set_twice():
    found = errors("set V_MTE3 2; set V_MTE3 2; wait V_MTE3 2; wait V_MTE3 2")
    assert_one(found, "flag", "V_MTE3 id 2 is set twice")
    second, first = found[0].locations
    assert second.line == first.line + 1


def test_sets_and_waits_that_alternate_in_program_order_are_sound():
    assert not errors("for i in range(100) {; V > MTE3; }")


def test_left_set_on_every_core_is_one_finding():
    assert_one(errors("V > MTE3; set V_MTE3 0", blocks=8), "flag", "set twice, awaited once")


def test_a_flag_that_is_never_awaited_costs_bounded_memory():
    assert_one(errors("for i in range(4000) {; set V_MTE3 0; }", blocks=48), "flag", "set twice")


@pytest.mark.parametrize("number", [6, 7])
def test_reserved_ids(number):
    assert_one(errors(f"set V_MTE3 {number}; wait V_MTE3 {number}"), "flag", "reserved", "0 to 5")


def test_libraries_may_use_every_id():
    @asc.jit
    def kernel():
        pipe, queue = asc.TPipe(), asc.TQue(asc.TPosition.VECIN, 8)
        pipe.init_buffer(queue, 8, 256)
        for tile in [queue.alloc_tensor(asc.half) for _ in asc.static_range(8)]:
            queue.enque(tile)
        for _ in asc.static_range(8):
            queue.free_tensor(queue.deque(asc.half))

    assert not kernel[1]().warnings


def test_an_id_that_a_crowded_pipe_hands_out_is_not_reserved():
    @asc.jit
    def kernel():
        pipe, queue = asc.TPipe(), asc.TQue(asc.TPosition.VECIN, 6)
        pipe.init_buffer(queue, 6, 256)
        for tile in [queue.alloc_tensor(asc.half) for _ in asc.static_range(6)]:
            queue.enque(tile)
        seventh = pipe.fetch_event_id(asc.HardEvent.MTE2_V)
        assert seventh == 6
        asc.set_flag(asc.HardEvent.MTE2_V, seventh)
        asc.wait_flag(asc.HardEvent.MTE2_V, seventh)
        for _ in asc.static_range(6):
            queue.free_tensor(queue.deque(asc.half))

    assert kernel[1]().blocks == 1


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ("lock V, lock V, unlock V", "locked twice"),
        ("lock V, unlock MTE3", "unlocked on MTE3"),
        ("unlock V", "unlocked on V"),
        ("lock V", "still locked"),
    ],
)
def test_mutex_misuse(steps, words):
    lines = ["{}(PIPE_{}, mutex_id=4)".format(*step.split()) for step in steps.split(", ")]
    assert words in errors("; ".join(lines), target="dav-3510")[0].message


def signals(count, lead=None, mode=2, waiters="true", target="dav-2201"):
    """The cube core signals `count` times. It waits for an answer once it is `lead` ahead."""
    lead = lead or count
    body = f"""for i in range({count}) {{
        if is_aic {{
            if i >= {lead} {{; cross_core_wait_flag(mode={mode}, on=PIPE_FIX, flag_id=1); }}
            cross_core_set_flag(mode={mode}, on=PIPE_FIX, flag_id=0)
        }} else {{
            if {waiters} {{
                cross_core_wait_flag(mode={mode}, on=PIPE_V, flag_id=0)
                if i + {lead} < {count} {{
                    cross_core_set_flag(mode={mode}, on=PIPE_V, flag_id=1)
                }}
            }}
        }}
    }}"""
    return findings(body, "mix_1_2", blocks=2, target=target)


@pytest.mark.parametrize("target", ["dav-2201", "dav-3510"])
def test_a_counter_holds_fifteen(target):
    assert not signals(15, target=target)
    assert not signals(50, lead=15, target=target)
    assert_one(signals(16, target=target), "flag", "can overflow")
    assert {each.kind for each in signals(50, lead=16, target=target)} == {"flag"}


def test_a_signal_that_one_vector_core_leaves():
    found = signals(2, waiters="sub_block_idx == 0")
    assert_one(found, "flag", "signalled twice but awaited 0 times by AIV 1")


def test_mode_4_reaches_one_vector_core():
    assert not signals(20, lead=2, mode=4, waiters="sub_block_idx == 0", target="dav-3510")


def test_a_set_that_the_other_vector_core_does_not_join():
    body = "if sub_block_idx == 1 {; cross_core_set_flag(mode=2, on=PIPE_V, flag_id=0); }"
    assert_one(findings(body, "mix_1_2"), "flag", "by AIV 1", "by AIV 0")
