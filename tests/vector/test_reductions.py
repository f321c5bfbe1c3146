"""The reductions, against a recursive sum and Python's max and min."""

import functools
import operator

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import ReduceOrder
from vector_rig import TARGETS, addresses, assert_same, refused, run, sample


def tree(values):
    if len(values) == 1:
        return values[0]
    middle = 1 << (len(values) - 1).bit_length() - 1
    return tree(values[:middle]) + tree(values[middle:])


REDUCERS = {"sum": (tree, 0), "max": (max, -np.inf), "min": (min, np.inf)}


def groups_of(x, size, lanes, repeats, *strides):
    """For each repeat, the enabled elements of each group."""
    rows = x[addresses(x.dtype, range(lanes), repeats, *strides)].reshape(repeats, lanes)
    return [[row[at : at + size] for at in range(0, 256 // x.itemsize, size)] for row in rows]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", ["half", "float32"])
def test_pairs_and_blocks(target, dtype):
    x, old = sample(dtype, 1024), sample(dtype, 512, 1)

    def body(x, pair, **blocks):
        asc.pair_reduce_sum(pair, x, 3, 37, 2, 2, 17)
        for name, dst in blocks.items():
            getattr(asc, f"block_reduce_{name}")(dst, x, 3, [2**37 - 1], 2, 2, 17)

    done = run(body, target, x=x, pair=old, **dict.fromkeys(REDUCERS, old))
    for name in ("pair", *REDUCERS):
        reduce, empty = REDUCERS.get(name, REDUCERS["sum"])
        expected = old.copy()
        size = 2 if name == "pair" else 32 // x.itemsize
        for repeat, groups in enumerate(groups_of(x, size, 37, 3, 2, 17)):
            for place, group in enumerate(groups, 2 * repeat * len(groups)):
                if len(group) or target == "dav-3510":
                    expected[place] = reduce(group) if len(group) else empty
        assert_same(getattr(done, name), expected)


@pytest.mark.parametrize("dtype", ["half", "float32"])
def test_whole_repeats_in_each_order(dtype):
    x = np.round(sample(dtype, 1024) * 3) / 3
    width, index_type = 256 // x.itemsize, f"u{x.itemsize}"

    def body(x, sums, again, **orders):
        asc.whole_reduce_sum(sums[1:], x, 50, 3, 2, 1, 9)
        asc.repeat_reduce_sum(again[1:], x, 3, 50, 0, 1, 2, 9)
        for name, dst in orders.items():
            asc.whole_reduce_max(dst, x, 50, 3, 1, 1, 9, ReduceOrder[name])
        asc.whole_reduce_min(sums[8:], x, 50, 3, 1, 1, 9)

    outputs = dict.fromkeys(["sums", "again", *ReduceOrder.__members__], np.zeros(16, x.dtype))
    done = run(body, x=x, **outputs)
    rows = [row for (row,) in groups_of(x, width, 50, 3, 1, 9)]
    assert done.sums[1:6:2].tolist() == done.again[1:6:2].tolist() == list(map(tree, rows))
    assert done.sums[8:14:2].tolist() == list(map(min, rows))
    values, places = list(map(max, rows)), [row.tolist().index(max(row)) for row in rows]
    assert done.ORDER_ONLY_VALUE[:3].tolist() == values
    assert done.ORDER_ONLY_INDEX.view(np.uint32)[:3].tolist() == places
    for pairs, value in (done.ORDER_VALUE_INDEX, 0), (done.ORDER_INDEX_VALUE, 1):
        assert pairs[value:6:2].tolist() == values
        assert pairs.view(index_type)[1 - value : 6 : 2].tolist() == places


@pytest.mark.parametrize("count", [1, 100, 300, 3000])
@pytest.mark.parametrize("target", TARGETS)
def test_a_whole_tensor(target, count):
    x = sample("half", 3000)

    def body(x, out, tmp):
        tmp = tmp.reinterpret_cast(asc.half)
        asc.reduce_sum(out, x, tmp, count)
        asc.reduce_max(out[2:], x, tmp, count, cal_index=True)
        asc.reduce_min(out[5:], x, tmp, count)

    out, used = run(body, target, x=x, out=np.zeros(16, x.dtype), scratch=128).out, x[:count]
    repeats = [used[at : at + 128] for at in range(0, count, 128)]
    if target == "dav-2201":
        total = functools.reduce(operator.add, map(tree, repeats))
    elif count <= 512:
        total = tree(
            functools.reduce(operator.add, (np.pad(r, (0, 128 - len(r))) for r in repeats))
        )
    else:
        total = tree(used)
    assert (out[0], out[2], out[5], out[6]) == (total, max(used), min(used), 0)
    assert out.view(np.uint16)[3] == used.tolist().index(max(used))


def test_a_whole_tensor_under_a_mask():
    x = sample("float32", 1024)

    def body(x, out, tmp):
        asc.reduce_sum(out, x, tmp, 32, 5, 9)
        asc.reduce_min(
            out[2:], x, tmp, mask=[2**32 - 1], repeat_time=5, src_rep_stride=9, cal_index=True
        )

    out = run(body, x=x, out=np.zeros(8, x.dtype), scratch=128).out
    used = x[addresses(x.dtype, range(32), 5, 1, 9)]
    repeat, lane = divmod(used.argmin(), 32)
    assert (out[0], out[2], out.view(np.uint32)[3]) == (tree(used), min(used), repeat * 64 + lane)


@pytest.mark.parametrize("target", TARGETS)
def test_the_sum_can_be_read_from_its_register(target):
    def body(x, out):
        asc.reduce_sum(out, x, x, 100)
        out.set_value(1, asc.get_reduce_repeat_sum_spr(asc.float32))

    assert (
        run(body, target, x=np.arange(100, dtype=np.float32), out=np.zeros(8, np.float32)).out[1]
        == 4950
    )


def test_dav_2201_needs_room_for_partial_results():
    arrays = {"x": sample("float32", 1024), "out": np.zeros(8, np.float32), "scratch": 64}

    def body(x, out, tmp):
        asc.reduce_max(out, x, tmp, 1024)

    assert run(body, "dav-3510", **arrays).out[0] == arrays["x"].max()
    with refused("bounds", "shared_tmp_buffer reaches bytes 0 to 128"):
        run(body, "dav-2201", **arrays)


def test_a_value_and_its_index_are_aligned_as_a_pair():
    with refused("alignment", "multiple of 8"):
        run(lambda x: asc.whole_reduce_max(x[65:], x, 64, 1, 1, 1, 8), x=sample("float32", 128))


def test_the_manuals_newer_spellings_choose_by_reduce_type():
    x, kinds = np.arange(64, dtype=np.float32), asc.ReduceType

    def body(x, out):
        asc.reduce_pair_elem(out, x, 4, 1, 1, 1, 8, reduce_type=kinds.SUM)
        asc.reduce_data_block(out[8:], x, 16, 1, 1, 1, 8, reduce_type=kinds.MIN)
        asc.reduce_repeat(
            out[2:], x, 9, 1, 1, 1, 8, ReduceOrder.ORDER_ONLY_VALUE, reduce_type=kinds.MAX
        )

    assert run(body, x=x, out=np.zeros(10, x.dtype)).out.tolist() == [1, 5, 8, 0, 0, 0, 0, 0, 0, 8]
    with refused("type", "must be a constant: SUM"):
        run(lambda x: asc.reduce_pair_elem(x, x, 4, 1, 1, 1, 8, reduce_type=kinds.MAX), x=x)
