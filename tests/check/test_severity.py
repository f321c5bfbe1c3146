"""An error means that a result can be wrong or the kernel can hang. The rest are warnings."""

import numpy as np
import pytest

from checked_kernels import OPERANDS, arguments, findings, launch, program

ALL = "pipe_barrier(PIPE_ALL)"


def verdict(body, *arguments, **options):
    """The level and kind of each finding, without the advice on barriers and inherited modes."""
    return levels(findings(body, *arguments, **options))


def levels(found):
    advice = ("is unnecessary", "init_soc_state")
    kept = [each for each in found if not any(words in each.message for words in advice)]
    return [str(each).partition(":")[0] for each in kept]


def fill_and_store(value):
    return f"duplicate(ub, scalar={value}, count=16); {ALL}; data_copy(y, ub, count=16)"


@pytest.mark.parametrize("blocks", [2, 100])
@pytest.mark.parametrize("schedule", [None, 1])
def test_cores_may_store_the_same_values(blocks, schedule):
    options = {"blocks": blocks, "schedule": schedule}
    assert verdict(fill_and_store(3), **options) == ["warning[race]"]
    assert verdict(fill_and_store("block_idx"), **options) == ["error[race]"]
    assert verdict(fill_and_store(f"block_idx // {blocks - 1}"), **options) == ["error[race]"]


def test_only_the_shared_bytes_must_be_the_same():
    copy = f"data_copy(ub, x + block_idx * 32, count=32); {ALL}; "
    assert verdict(copy + "data_copy(y + block_idx * 32, ub, count=32)", blocks=3) == [
        "warning[race]"
    ]
    assert verdict(copy + "data_copy(y + block_idx * 16, ub, count=32)", blocks=3) == [
        "error[race]"
    ]


def test_values_that_are_not_known_are_not_the_same():
    assert verdict(fill_and_store(3), blocks=2, numerics=False) == ["error[race]"]
    assert verdict("data_copy(y, ub, count=16)", blocks=2) == ["error[race]"]


@pytest.mark.parametrize(
    "after",
    ["data_copy(ub + 64, y, count=16)", fill_and_store(4)],
    ids=["a read", "other values"],
)
def test_equal_stores_hide_no_other_race(after):
    for block in (0, 1):
        body = f"{fill_and_store(3)}; {ALL}; if block_idx == {block} {{; {after}; }}"
        assert "error[race]" in verdict(body, blocks=2)


def test_every_core_storing_one_sequence_is_a_race():
    body = f"for i in range(2) {{; {fill_and_store('i')}; {ALL}; }}; data_copy(ub, y, count=16)"
    assert "error[race]" in verdict(body, blocks=2)


def test_the_advice_names_a_line_once():
    [finding] = findings(fill_and_store("block_idx"), blocks=2)
    assert finding.message.count(f"line {finding.locations[0].line}") == 1


def short_input(body, length):
    given = arguments()
    given["x_at"] = given["x_at"][:length].copy()
    return levels(launch(program(body), given=given)), given


def test_a_read_of_the_allocators_padding():
    load = f"data_copy(ub, x, count=32); {ALL}; "
    found, given = short_input(load + "data_copy_pad_out(y, ub, block_len=60)", 30)
    assert found == ["warning[bounds]"]
    assert np.array_equal(given["y_at"][:30], given["x_at"])
    assert short_input(load + "data_copy(y, ub, count=32)", 30)[0] == ["error[bounds]"]
    assert short_input(load, 16)[0] == ["error[bounds]"]
    assert short_input("v = get_value(x + 60)", 30)[0] == ["error[bounds]"]
    assert short_input(f"{fill_and_store(1)}; data_copy(x, ub, count=32)", 30)[0] == [
        "error[bounds]"
    ]


@pytest.mark.parametrize(
    ("defined", "level"), [(31, "warning"), (17, "warning"), (16, "error"), (3, "error")]
)
def test_the_undefined_tail_of_a_block(defined, level):
    body = f"duplicate(ub, scalar=1, count={defined}); {ALL}; data_copy(y, ub, count=32)"
    assert verdict(body) == [f"{level}[uninitialized]"]


def test_a_store_of_an_exact_length_has_no_tail():
    body = f"duplicate(ub, scalar=1, count=31); {ALL}; data_copy_pad_out(y, ub, block_len=64)"
    assert verdict(body) == ["error[uninitialized]"]


def test_an_undefined_tail_must_not_replace_a_result():
    body = f"duplicate(ub, scalar=1, count=4); {ALL}; for i in range(2) {{; STORE; {ALL}; }}"
    assert verdict(body.replace("STORE", "data_copy(y + i * 8, ub, count=16)")) == [
        "warning[uninitialized]"
    ]
    assert "error[uninitialized]" in verdict(
        body.replace("STORE", "data_copy(y + 8 - i * 8, ub, count=16)")
    )


def test_loads_into_l0_may_overlap_but_copies_into_l1_may_not():
    load = "load_data_2d(a, l1, repeat_times=8, src_stride=1)"
    assert verdict(f"{OPERANDS}; {load}", "cube") == ["warning[race]"]
    assert verdict(f"data_copy(l1, x, count=16); {OPERANDS}", "cube") == ["error[race]"]


@pytest.mark.parametrize(("signals", "level"), [(1, "warning"), (15, "warning"), (16, "error")])
def test_a_signal_that_is_left_over(signals, level):
    body = f"for i in range({signals}) {{; cross_core_set_flag(mode=0, on=PIPE_V, flag_id=0); }}"
    assert set(verdict(body, blocks=2)) == {f"{level}[flag]"}
