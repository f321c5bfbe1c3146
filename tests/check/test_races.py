"""Races within a core and between cores, rule by rule."""

import pytest

from checked_kernels import OPERANDS, assert_one, errors, findings

LOAD = "data_copy(ub, x, count=128)"
DOUBLE = "add(ub + 512, ub, ub, count=128)"
FILL = "duplicate(ub, scalar=1, count=128)"
STORE = "data_copy(y, ub, count=128)"


def mmad(at=0, flag=0, size=64):
    return f"mmad(c + {at}, a, b, m={size}, n={size}, k=16, unit_flag={flag})"


def fixpipe(at=0, flag=0, to=0):
    sizes = "n_size=64, m_size=64, src_stride=64, dst_stride=64"
    return f"fixpipe(z + {to}, c + {at}, {sizes}, unit_flag={flag})"


def test_a_finding_names_lines_bytes_core_iterations_and_fix():
    found = errors(f"""for i in range(3) {{
        {LOAD}
        MTE2 > V
        {DOUBLE}
    }}""")
    assert_one(found, "race", "write after read on bytes 0 to 256 of UB")
    write, read = found[0].locations
    assert f"set V_MTE2 after line {read.line}, wait for it before line {write.line}" in str(
        found[0]
    )
    assert (write.note, read.note) == (
        "data_copy writes ub (pipe MTE2 of AIV 0, i = 1)",
        "add reads ub (pipe V of AIV 0, i = 0)",
    )


def test_a_hundred_thousand_repeats_are_one_finding():
    body = f"for i in range(25000) {{; {LOAD}; {DOUBLE}; V > MTE2; }}"
    assert_one(errors(body, blocks=4, numerics=False), "race", "read after write", "100000 times")


def test_one_missing_flag_is_one_finding_with_all_its_lines():
    found = errors(
        f"{LOAD}; data_copy(ub + 256, x, count=128); add(ub + 512, ub, ub + 256, count=128)"
    )
    assert_one(found, "race", f"set MTE2_V after line {found[0].locations[0].line - 1}")
    assert len(found[0].locations) == 3


@pytest.mark.parametrize("side", ["ub + {}, x", "y + {}, ub"])
@pytest.mark.parametrize(
    ("offset", "gap", "races"), [(32, 1, 0), (64, 1, 1), (32, 2, 1), (32, 3, 0)]
)
def test_interleaved_strides_race_only_where_they_touch(side, offset, gap, races):
    copy = "data_copy_blocks({}, block_count=8, block_len=1, dst_stride={})"
    body = f"{copy.format(side.format(0), 1)}; {copy.format(side.format(offset), gap)}"
    assert (
        len(errors(f"duplicate(ub, scalar=1, count=512); pipe_barrier(PIPE_ALL); {body}")) == races
    )


def test_two_tensors_that_share_32_bytes():
    body = f"tensor t: half in UB at 224 size 256; {LOAD}; duplicate(t, scalar=0, count=128)"
    assert_one(errors(body), "race", "bytes 224 to 256 of UB", "write t before", "written ub")


@pytest.mark.parametrize(
    ("between", "races"),
    [
        ("", 1),
        ("MTE2 > V", 1),
        ("pipe_barrier(PIPE_MTE3)", 1),
        ("pipe_barrier(PIPE_MTE2)", 0),
        ("pipe_barrier(PIPE_ALL)", 0),
        ("MTE2 > V; V > MTE2", 0),
        ("MTE2 > S", 0),
    ],
)
def test_a_pipe_is_not_ordered_against_itself(between, races):
    assert len(errors(f"{LOAD}; {between}; {LOAD}")) == races


@pytest.mark.parametrize(
    ("target", "auto_sync", "races"),
    [("dav-2201", False, 1), ("dav-2201", True, 0), ("dav-3510", False, 0)],
)
def test_what_orders_the_vector_pipe(target, auto_sync, races):
    assert len(errors(f"{FILL}; {DOUBLE}", target=target, auto_sync=auto_sync)) == races


def test_auto_sync_covers_scalar_accesses_and_no_more():
    assert not errors(f"{LOAD}; v = get_value(ub)")
    assert_one(errors(f"{LOAD}; v = get_value(ub)", auto_sync=False), "race", "set MTE2_S")
    assert_one(errors(f"{LOAD}; {DOUBLE}"), "race", "set MTE2_V")


def test_a_row_follows_only_what_the_scalar_unit_knew_when_it_was_issued():
    assert not errors(f"{LOAD}; MTE2 > S; {DOUBLE}")
    for schedule in range(8):
        found = errors(f"{LOAD}; {DOUBLE}; MTE2 > S", schedule=schedule)
        assert_one(found, "race", "read after write")


@pytest.mark.parametrize(("pipe", "races"), [("V", 0), ("MTE2", 1)])
def test_a_mutex_orders_two_pipes_but_not_one(pipe, races):
    second = FILL if pipe == "V" else LOAD
    body = "; ".join(
        f"lock(PIPE_{on}, mutex_id=3); {work}; unlock(PIPE_{on}, mutex_id=3)"
        for on, work in (("MTE2", LOAD), (pipe, second))
    )
    assert len(errors(body, target="dav-3510")) == races


def test_a_long_history_still_remembers_its_oldest_visit():
    rows = "for i in range(900) {; duplicate(ub + 256 + i % 300 * 32, scalar=1, count=16); }"
    assert_one(errors(f"{FILL}; {rows}; {STORE}"), "race", "bytes 0 to 256 of UB")


def test_unit_flags_order_the_blocks_that_they_cover():
    tile = f"{mmad(flag=3)}; {fixpipe(flag=3, to='i * 16384')}"
    assert not errors(f"{OPERANDS}; for i in range(3) {{; {tile}; }}", "cube")


@pytest.mark.parametrize(
    "work",
    [
        [mmad(flag=3), fixpipe()],
        [mmad(at=16384), mmad(flag=3), fixpipe(at=16384, to=16384), fixpipe(flag=3)],
        [mmad(flag=3), fixpipe(flag=3), mmad()],
    ],
)
def test_unit_flags_excuse_no_other_access(work):
    assert_one(errors("; ".join([OPERANDS, *work]), "cube"), "race", "L0C")


def test_an_mmad_is_over_once_all_its_blocks_have_been_drained():
    reload = "load_data_2d(a, l1)"
    body = f"{OPERANDS}; {mmad(flag=3)}; {fixpipe(flag=3)}"
    assert not errors(f"{body}; FIX > MTE1; {reload}", "cube")
    assert_one(errors(f"{body}; {reload}", "cube"), "race", "set M_MTE1")


OWN_FILL = "duplicate(ub, scalar=block_idx, count=128)"


@pytest.mark.parametrize(("pitch", "races"), [(256, 0), (254, 1)])
def test_blocks_must_write_their_own_bytes(pitch, races):
    body = f"{OWN_FILL}; V > MTE3; data_copy(y + block_idx * {pitch}, ub, count=128)"
    assert len(errors(body, blocks=3)) == races


def test_blocks_that_share_a_core_are_not_ordered():
    body = f"if block_idx % 48 == 0 {{; {OWN_FILL}; V > MTE3; {STORE}; }}"
    assert_one(errors(body, blocks=49), "race", "AIV 48", "AIV 0", "any order")


def test_a_read_long_before_a_write_is_remembered():
    reads = "for i in range(100) {; data_copy(ub + i * 256, y + i * 256, count=128); }"
    write = f"for i in range(70000) {{; V > MTE3; }}; {FILL}; V > MTE3; {STORE}"
    body = f"if block_idx == 0 {{; {reads}; }} else {{; {write}; }}"
    assert_one(errors(body, blocks=2), "race", "write after read", "argument y_at")


BARRIER = "cross_core_set_flag(mode=0, on=PIPE_{}, flag_id=1); cross_core_wait_flag(flag_id=1)"


@pytest.mark.parametrize(("pipe", "races"), [("MTE3", 0), ("MTE2", 1)])
def test_a_cross_core_flag_orders_only_the_pipe_that_it_names(pipe, races):
    store = f"{FILL}; V > MTE3; data_copy(y + block_idx * 256, ub, count=128)"
    body = f"{store}; {BARRIER.format(pipe)}; data_copy(ub + 1024, y, count=512)"
    assert len(errors(body, blocks=4)) == races


def test_atomic_stores_race_only_with_plain_ones():
    atomic = f"set_atomic_add(half); {STORE}; disable_dma_atomic()"
    assert not findings(f"{FILL}; V > MTE3; {atomic}", blocks=100)
    first = f"if block_idx == 0 {{; {STORE}; }}"
    assert errors(f"{FILL}; V > MTE3; {first}; {atomic}", blocks=2)
    assert not errors(f"{FILL}; V > MTE3; {first}; {BARRIER.format('MTE3')}; {atomic}", blocks=2)


@pytest.mark.parametrize(("written", "races"), [(0, 0), (1, 1)])
def test_the_cube_core_reaches_into_one_vector_core(written, races):
    copy = f"data_copy_l1_to_ub(ub, l1, count=128, sub_block_id={written})"
    body = f"if is_aic {{; {OPERANDS}; {copy}; }} else {{; if sub_block_idx {{; {FILL}; }}; }}"
    found = errors(body, "mix_1_2", target="dav-3510")
    assert ["cross-core flag" in each.message for each in found] == [True] * races


def test_a_race_that_the_first_fix_would_also_mend_joins_that_finding():
    found = errors(f"{LOAD}; add(ub, ub, ub, count=128); V > MTE3; {STORE}")
    assert_one(found, "race", "set MTE2_V")
    assert len(found[0].locations) == 3
