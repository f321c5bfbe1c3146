"""The scalar unit reaches GM through a private cache of 64-byte lines."""

import pytest

from checked_kernels import assert_one, errors

BARRIER = "cross_core_set_flag(mode=0, on=PIPE_MTE3, flag_id=1); cross_core_wait_flag(flag_id=1)"
STORE = "duplicate(ub, scalar=1, count=16); V > MTE3; data_copy(y + {}, ub, count=16); MTE3 > S"
FLUSHES = [
    ("", 1),
    ("flush_cache(y + 62)", 0),
    ("flush_cache(y + 64)", 1),
    ("flush_cache(x, entire=true)", 0),
]


def test_stores_conflict_by_line():
    assert not errors("set_value(y + block_idx * 64, 1)", blocks=4)
    found = errors("set_value(y + block_idx * 32, 1)", blocks=4)
    assert_one(found, "race", "cache line at bytes 0 to 64", "lines of its own")


def test_reading_other_bytes_of_the_line_is_harmless():
    assert not errors("set_value(y, 1); data_copy(ub, y + 32, count=16)")


@pytest.mark.parametrize(("flush", "races"), FLUSHES)
def test_a_store_is_not_seen_until_it_is_flushed(flush, races):
    own = errors(f"set_value(y, 1); {flush}; pipe_barrier(PIPE_ALL); data_copy(ub, y, count=16)")
    body = f"if block_idx == 0 {{; set_value(y, 1); {flush}; }}; {BARRIER}; v = get_value(y)"
    for found in (own, errors(body, blocks=2)):
        assert ["data_cache_clean_and_invalid" in each.message for each in found] == [True] * races


@pytest.mark.parametrize(("flush", "races"), FLUSHES)
@pytest.mark.parametrize("again", ["w = get_value(y + 32)", "set_value(y, 1)"])
def test_a_cached_line_goes_stale(flush, races, again):
    found = errors(f"v = get_value(y); {STORE.format(32)}; {flush}; {again}")
    assert ["stale" in each.message for each in found] == [True] * races


def test_only_the_bytes_that_were_written_go_stale():
    assert not errors(f"v = get_value(y); {STORE.format(32)}; w = get_value(y + 2)")
    assert not errors(f"{STORE.format(0)}; v = get_value(y); w = get_value(y + 2)")


@pytest.mark.parametrize("schedule", [None, 0, 1, 2])
def test_a_line_that_is_loaded_during_a_write_may_be_stale(schedule):
    first = f"if block_idx == 0 {{; {STORE.format(32)}; }} else {{; v = get_value(y); }}"
    found = errors(f"{first}; {BARRIER}; w = get_value(y + 32)", blocks=2, schedule=schedule)
    assert_one(found, "race", "stale", "AIV 1")


@pytest.mark.parametrize(("step", "races"), [(2, 0), (-2, 0), (6, 1), (128, 1)])
def test_a_loop_of_stores_covers_all_its_addresses(step, races):
    body = f"for i in range(256) {{; set_value(y + 1024 + block_idx * 1024 + i * {step}, 1); }}"
    assert len(errors(body, blocks=2)) == races


def test_uncached_accesses_neither_share_lines_nor_see_the_cache():
    write, read = (
        "write_gm_by_pass_dcache(y + {} as int16, 1)",
        "read_gm_by_pass_dcache(y as int16)",
    )
    assert not errors(write.format("block_idx * 2"), blocks=4)
    assert not errors(f"{write.format(0)}; data_copy(ub, y, count=16); v = {read}")
    assert_one(errors(f"set_value(y, 1); v = {read}"), "race", "stays in its core's cache")
    assert_one(errors(f"v = get_value(y); {write.format(0)}; w = get_value(y)"), "race", "stale")
