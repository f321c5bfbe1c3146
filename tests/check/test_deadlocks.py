"""A deadlock is explained by its root cause, once."""

import pytest

from checked_kernels import OPERANDS, assert_one, errors


@pytest.mark.parametrize("check", [True, False])
def test_a_wait_with_no_set(check):
    found = errors("wait MTE2_V 0; V > MTE3; MTE3 > S", blocks=8, check=check)
    assert_one(found, "deadlock", "V of AIV 0", "MTE2_V id 0", "no set")
    assert len(found[0].locations) == 1


def test_a_wait_for_the_wrong_id():
    assert_one(errors("set MTE2_V 1; wait MTE2_V 0"), "deadlock", "only with id 1")


def test_one_wait_too_many():
    assert_one(errors("MTE2 > V; wait MTE2_V 0"), "deadlock", "wait number 2, set once")


def test_a_cycle_shows_each_wait_and_the_set_behind_it():
    found = errors("wait MTE2_V 0; wait V_MTE2 0; set V_MTE2 0; set MTE2_V 0")
    assert_one(found, "deadlock", "cycle V of AIV 0", "-> MTE2 of AIV 0")
    first = found[0].locations[0].line
    assert [at.line - first for at in found[0].locations] == [0, 3, 1, 2]


def test_the_scalar_unit_cannot_issue_the_set_that_it_waits_for():
    assert_one(errors("wait V_S 0; set V_S 0"), "deadlock", "S of AIV 0", "cycle")


def test_a_full_queue_keeps_the_set_from_being_issued():
    body = "wait MTE2_V 0; for i in range({}) {{; pipe_barrier(PIPE_V); }}; set MTE2_V 0"
    assert not errors(body.format(8))
    assert_one(errors(body.format(100)), "deadlock", "queue")


@pytest.mark.parametrize("trips", [1, 2, 100])
def test_a_forgotten_preset_is_named(trips):
    body = f"for i in range({trips}) {{; wait V_MTE2 0; MTE2 > V; set V_MTE2 0; }}; wait V_MTE2 0"
    assert_one(
        errors(body), "deadlock", "first wait never ends", "set V_MTE2 id 0 once before the loop"
    )


@pytest.mark.parametrize(
    ("flags", "columns", "words"),
    [([2], 16, "last Mmad"), ([3], 32, "byte 1024 of L0C to be full"), ([3, 3], 16, "empty")],
)
def test_unit_flags(flags, columns, words):
    mmads = [f"mmad(c, a, b, m=16, n=16, k=16, unit_flag={flag})" for flag in flags]
    fixpipe = (
        f"fixpipe(z, c, n_size={columns}, m_size=16, src_stride=16, dst_stride=32, unit_flag=3)"
    )
    body = "; ".join([OPERANDS, *mmads, "pipe_barrier(PIPE_ALL)", fixpipe])
    assert_one(errors(body, "cube"), "deadlock", "unit flag", words)


def test_two_cores_that_wait_for_each_other():
    side = "cross_core_wait_flag(flag_id={}); cross_core_set_flag(mode=2, on=PIPE_MTE2, flag_id={})"
    body = f"if is_aic {{; {side.format(0, 1)}; }} else {{; {side.format(1, 0)}; }}"
    assert_one(errors(body, "mix_1_2", blocks=3), "deadlock", "S of AIC 0", "-> S of AIV 0")


def test_a_vector_kernel_that_waits_for_a_cube_core():
    assert_one(errors("cross_core_wait_flag(mode=2, flag_id=1)"), "deadlock", "no core can set it")


def test_a_mutex_whose_holder_is_stuck():
    body = "lock(PIPE_V, mutex_id=0); wait MTE2_V 0; unlock(PIPE_V, mutex_id=0); "
    body += "lock(PIPE_MTE2, mutex_id=0); set MTE2_V 0; unlock(PIPE_MTE2, mutex_id=0)"
    assert_one(errors(body, target="dav-3510"), "deadlock", "mutex 0", "cycle")
