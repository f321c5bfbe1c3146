"""Undefined data is reported when it reaches a result, an address or a branch, and not before."""

import pytest

from checked_kernels import assert_one, errors

ALL = "pipe_barrier(PIPE_ALL)"


def steps(*lines, kind="vector", **options):
    return errors(f"; {ALL}; ".join(lines), kind, **options)


def fill(count, at=0):
    return f"duplicate(ub + {at}, scalar=1, count={count})"


def store(length, at=0, to="y"):
    return f"data_copy_pad_out({to}, ub + {at}, block_len={length})"


@pytest.mark.parametrize("numerics", [True, False])
def test_the_finding_names_the_store_and_the_bytes_never_written(numerics):
    add = "adds(ub + 512, ub, scalar=1, count=64)"
    found = steps(fill(50), add, store(128, at=512), numerics=numerics)
    assert_one(found, "uninitialized", "bytes 100 to 128 of argument y", "100 to 128 of ub")
    stored, read = found[0].locations
    assert stored.line == read.line + 2


def test_padding_that_is_computed_on_but_not_stored_is_clean():
    assert not steps(fill(50), "adds(ub + 512, ub, scalar=1, count=64)", store(100, at=512))


def test_one_undefined_byte_spoils_its_element():
    half_element = "set_value(ub + 30 as uint8, 1)"
    found = steps(fill(15), half_element, "adds(ub, ub, scalar=1, count=16)", store(32))
    assert_one(found, "uninitialized", "bytes 30 to 32 of argument y")


@pytest.mark.parametrize(("count", "spoilt"), [(64, 0), (63, 1)])
def test_a_reduction_needs_all_its_elements(count, spoilt):
    total = "whole_reduce_sum.masked(ub + 512, ub, mask=64, repeat_times=1)"
    assert len(steps("init_soc_state()", fill(count), total, store(2, at=512))) == spoilt


def test_bytes_that_are_overwritten_in_time_are_clean():
    assert not steps(store(64), fill(32), store(64))
    assert_one(steps(store(64), fill(32), store(62)), "uninitialized", "bytes 62 to 64")


@pytest.mark.parametrize(("length", "spoilt"), [(20, 0), (22, 1)])
def test_undefined_data_is_followed_through_a_workspace(length, spoilt):
    back = "data_copy(ub + 512, x, count=16)"
    found = steps(fill(10), store(32, to="x"), back, store(length, at=512))
    assert ["argument y" in str(each) and "20 to 32 of ub" in str(each) for each in found] == [
        True
    ] * spoilt


def test_an_atomic_store_does_not_mend_what_it_adds_to():
    atomic = f"set_atomic_add(half); {store(32)}; disable_dma_atomic()"
    assert_one(steps(store(32), fill(16), atomic), "uninitialized")
    assert_one(steps(atomic), "uninitialized")


def test_a_scalar_carries_it():
    spread = "v = get_value(ub + 1024); duplicate(ub, scalar=v, count=16)"
    assert not steps(spread)
    assert_one(steps(spread, store(32)), "uninitialized", "scalar")


@pytest.mark.parametrize("use", ["if v > 0 {; w = 1; }", "data_copy(ub, x + v * 32, count=16)"])
def test_a_branch_or_an_address(use):
    lines = "adds(ub + 512, ub, scalar=0, count=16)", f"v = get_value(ub + 530 as int16); {use}"
    assert not steps("duplicate(ub, scalar=0, count=10)", *lines)
    assert_one(steps("duplicate(ub, scalar=0, count=9)", *lines), "uninitialized")


def test_a_loop_notices_when_its_input_turns_undefined():
    spoil = "if i == 7 {; v = get_value(ub + 4096); set_value(ub, v); }"
    body = f"for i in range(9) {{; {spoil}; {ALL}; {store(32, to='y + i * 32')}; {ALL}; }}"
    assert_one(steps(fill(16), body), "uninitialized", "4 of the bytes 224 to 258")


def test_a_block_does_not_inherit_the_previous_one_on_its_core():
    body = f"if block_idx < 48 {{; {fill(16)}; }}", store(32, to="y + block_idx * 32")
    assert_one(steps(*body, blocks=49), "uninitialized", "bytes 1536 to 1568", "AIV 48")


@pytest.mark.parametrize(
    ("rows", "columns", "k", "spoilt"),
    [(10, 12, 32, 0), (11, 12, 32, 1), (10, 13, 32, 1), (10, 12, 33, 1)],
)
def test_a_product_needs_only_the_rows_and_columns_that_it_is_made_of(rows, columns, k, spoilt):
    load = (
        "data_copy_nd2nz(l1 + {}, x, n_value={}, d_value=32, src_d_value=32, dst_nz_c0_stride=16)"
    )
    found = steps(
        f"{load.format(0, 10)}; {load.format(2048, 12)}",
        "load_data_2d(a, l1, repeat_times=3, src_stride=1)",
        "load_data_2d(b, l1 + 2048, repeat_times=3, src_stride=1)",
        f"mmad(c, a, b, m=16, n=16, k={k})",
        f"fixpipe(z, c, n_size={columns}, m_size={rows}, src_stride=16, dst_stride=16)",
        kind="cube",
    )
    assert [each.kind for each in found] == ["uninitialized"] * spoilt


def test_accumulating_onto_nothing():
    found = steps(
        "data_copy(l1, x, count=256)",
        "load_data_2d(a, l1); load_data_2d(b, l1)",
        "mmad(c, a, b, m=16, n=16, k=16, cmatrix_init_val=false)",
        "fixpipe(z, c, n_size=16, m_size=16, src_stride=16, dst_stride=16)",
        kind="cube",
    )
    assert_one(found, "uninitialized", "mmad reads bytes 0 to 1024 of c in L0C")


def test_a_core_that_ends_its_blocks_first_does_not_wipe_its_siblings_buffers():
    slow = "for i in range(1000) {; V > MTE3; }"
    work = f"{fill(16)}; {slow}; {store(32, to='y + block_idx * 32')}"
    assert not errors(f"if is_aiv {{; {work}; }}", "mix_1_2", blocks=96)


@pytest.mark.parametrize(("columns", "spoilt"), [(16, 0), (17, 1)])
def test_one_row_times_a_matrix_needs_only_the_bias_of_its_columns(columns, spoilt):
    found = steps(
        "tensor bias: float32 in BT at 0 size 128; data_copy(l1, x, count=512)",
        "load_data_2d(a, l1); load_data_2d(b, l1, repeat_times=2, src_stride=1)",
        "data_copy(bias, l1 as float32, count=16)",
        "mmad(c, a, b, bias=bias, m=1, n=32, k=16, cmatrix_init_val=false)",
        f"fixpipe(z, c, n_size={columns}, m_size=1, src_stride=16, dst_stride=32)",
        kind="cube",
    )
    assert ["64 to 128 of bias" in each.message for each in found] == [True] * spoilt
