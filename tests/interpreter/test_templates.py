"""Compiled code adds the operations for new counts, and nothing shows that it does."""

import collections
import contextlib
import random
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, strategies as st

import add_rmsnorm
import ascdsl as asc
import common
import paged_attention
from ascdsl import PipeID, TPosition, reg
from ascdsl_backends.interpreter.check.definedness import Definedness
from ascdsl_backends.interpreter.issue import scalar_units
from ascdsl_backends.interpreter.stream.catalog import Catalog
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.vector import lanes
from ascdsl_isa.machine.core import Space
from template_oracle import vary_every_operation

ROOM, PITCH = 1000, 1024


@pytest.fixture(autouse=True)
def fresh_catalogs():
    scalar_units._assembled.cache_clear()


@contextlib.contextmanager
def without_templates():
    with mock.patch.object(Catalog, "_is_hot", return_value=False):
        yield
    scalar_units._assembled.cache_clear()


@asc.jit
def doubled(dst, src, count):
    before, after = reg.RegTensor(asc.float32), reg.RegTensor(asc.float32)
    for i in range(asc.ceildiv(count, 64)):
        mask, count = reg.update_mask(count, asc.float32)
        reg.load_align(before, src[i * 64 :])
        reg.add(after, before, before, mask)
        reg.store_align(dst[i * 64 :], after, mask)


@asc.jit
def ragged(y, x, plan, rows: int, REGISTERS: asc.ConstExpr[bool]):
    """Row i of y starts with twice that of x. The plan has its counts, place and fences."""
    asc.init_soc_state()
    told = asc.GlobalTensor(plan)
    src = asc.LocalTensor(asc.float32, TPosition.VECIN, 0, ROOM)
    pool = asc.LocalTensor(asc.float32, TPosition.VECOUT, 8192)
    for i in range(rows):
        loaded, count = told.get_value(4 * i), told.get_value(4 * i + 1)
        dst = pool[told.get_value(4 * i + 2) :]
        row = asc.GlobalTensor(x + i * PITCH)
        asc.data_copy_pad(src, row, asc.DataCopyExtParams(1, 4 * loaded))
        if told.get_value(4 * i + 3):
            asc.pipe_barrier(PipeID.PIPE_ALL)
        if REGISTERS:
            reg.vf_call(doubled, dst, src, count)
        else:
            asc.add(dst, src, src, count)
        asc.pipe_barrier(PipeID.PIPE_ALL)
        asc.data_copy_pad(asc.GlobalTensor(y + i * PITCH), dst, asc.DataCopyExtParams(1, 4 * count))
        asc.pipe_barrier(PipeID.PIPE_ALL)


def ragged_plan(rows):
    rng = np.random.default_rng(rows)
    counts = rng.permutation(800)[:rows] + 1
    return np.stack([counts, counts, 8 * rng.integers(0, 900, rows), np.ones(rows)], 1).astype("i4")


def outcome(plan, registers):
    """All that a user can see of a launch."""
    x = np.random.default_rng(0).random((len(plan), PITCH), np.float32)
    y = np.zeros_like(x)
    try:
        with asc.options(target="dav-3510" if registers else "dav-2201"):
            report = ragged[1](y, x, plan, len(plan), registers)
    except asc.KernelError as error:
        return [each.kind for each in error.diagnostics], str(error)
    assert np.array_equal(y, 2 * x * (np.arange(PITCH) < plan[:, 1:2]))
    return ["ok"], report.to_json(), report.profile.timeline().rows.tolist()


FAULTS = {
    "ok": (800, 800, 0, 1),
    "race": (900, 900, 0, 0),
    "bounds": (900, ROOM + 1, 0, 1),
    "alignment": (900, 900, 4, 1),
    "uninitialized": (10, 900, 0, 1),
}


@pytest.mark.parametrize("registers", [False, True])
@pytest.mark.parametrize("kind", FAULTS)
def test_a_late_row_is_judged_as_in_python(kind, registers):
    plan = ragged_plan(120)
    plan[-2] = FAULTS[kind]
    with without_templates():
        wanted = outcome(plan, registers)
    assert kind in wanted[0]
    assert outcome(plan, registers) == wanted


def counted(owner, name):
    return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


@pytest.mark.parametrize("registers", [False, True])
def test_python_elaborates_few_of_many_counts(registers):
    with counted(Catalog, "define") as define:
        assert outcome(ragged_plan(800), registers)[0] == ["ok"]
    assert define.call_count < 70


@asc.jit(insert_sync=True)
def staircase(y, steps: int):
    ub = asc.LocalTensor(asc.int32, TPosition.VECCALC, 0, 16384)
    asc.duplicate(ub, 0, 16384)
    for count in range(1, steps + 1):
        asc.adds(ub, ub, 1, count)
    asc.data_copy(asc.GlobalTensor(y), ub, 16384)


def test_tables_grow_without_python_elaborating_more():
    y = np.zeros(16384, np.int32)
    with counted(Catalog, "define") as define, counted(Catalog, "_elaborate") as elaborate:
        staircase[1](y, 12000)
    assert np.array_equal(y, np.maximum(12000 - np.arange(16384), 0))
    assert elaborate.call_count < min(define.call_count, 60)


@asc.jit(insert_sync=True)
def largest_of_each_start(values, places, x, rows: int):
    """A reduction finds the place, and a gather from the half-written tensor finds the value."""
    asc.init_soc_state()
    ub = asc.LocalMemAllocator()
    src, work, taken = (
        ub.alloc(TPosition.VECCALC, asc.float32, PITCH) for _ in asc.static_range(3)
    )
    best = ub.alloc(TPosition.VECCALC, asc.float32, 8)
    offsets = ub.alloc(TPosition.VECCALC, asc.int32, PITCH)
    asc.data_copy(src, asc.GlobalTensor(x), 600)
    for i in range(rows):
        asc.reduce_max(best, src, work, i + 1, True)
        place = best.reinterpret_cast(asc.int32).get_value(1)
        asc.GlobalTensor(places).set_value(i, place)
        asc.duplicate(offsets, 4 * place, i + 1)
        asc.gather(taken, src, offsets.reinterpret_cast(asc.uint32), 0, i + 1)
        asc.GlobalTensor(values).set_value(i, taken.get_value(i))


def test_an_index_and_a_gather_need_python_for_few_counts():
    x = np.random.default_rng(0).random(600, np.float32) + np.arange(600, dtype=np.float32) / 99
    values, places = np.zeros(600, np.float32), np.zeros(600, np.int32)
    with counted(Catalog, "define") as define, counted(Definedness, "_follow") as follow:
        largest_of_each_start[1](values, places, x, 600)
    assert places.tolist() == [x[: i + 1].argmax() for i in range(600)]
    assert np.array_equal(values, np.maximum.accumulate(x))
    assert define.call_count < 200 and not follow.called


@asc.jit
def in_many_shapes():
    asc.init_soc_state()
    tile = asc.LocalTensor(asc.float32, TPosition.VECCALC, 0, 16384)
    for repeats in range(2, 30):
        for pitch in range(9, 40):
            asc.duplicate(tile, 1.0, 50, repeats, 1, pitch)
            asc.pipe_barrier(PipeID.PIPE_V)


def test_a_mask_does_not_pin_the_pitch():
    with counted(Catalog, "define") as define:
        in_many_shapes[1]()
    assert define.call_count < 30


def test_a_launch_with_other_options_uses_the_earlier_instances():
    with without_templates():
        wanted = outcome(ragged_plan(200), False)
    plan, x = ragged_plan(200)[:100], np.ones((100, PITCH), np.float32)
    with asc.options(check=False, timing=False):
        ragged[1](x.copy(), x, plan, 100, False)
    assert outcome(ragged_plan(200), False)[:2] == wanted[:2]


def test_instances_count_towards_the_limit():
    with asc.options(max_operations=100):
        kind, message = outcome(ragged_plan(200), False)
    assert kind == ["limit"] and "max_operations" in message


def test_templates_agree_with_python_on_other_numbers(monkeypatch):
    taken = vary_every_operation(monkeypatch, random.Random(0), tries=20)
    given = paged_attention.inputs(3, 300)
    out, _ = paged_attention.run(*given)
    assert common.close(out, paged_attention.reference(*given), atol=2**-6)
    with asc.options(target="dav-3510"):
        add_rmsnorm.run(*add_rmsnorm.inputs(2, 256), registers=True)
    assert outcome(ragged_plan(20), True)[0] == ["ok"]
    tried = collections.Counter(taken)
    for mnemonic in ("data_copy_nd2nz", "mmad", "fixpipe", "reduce_max", "div.masked", "vf_call"):
        assert tried[mnemonic] >= 5, mnemonic


WALKS = st.tuples(st.sampled_from([asc.half, asc.float32, asc.int8]), st.sampled_from([0, 32, 96]))


@given(st.integers(0, 63), st.lists(WALKS, min_size=1, max_size=3))
def test_the_first_lanes_are_cut_as_their_mask_is(count, shapes):
    walks = [lanes.Walk(Tensor("", "", Space.UB, dtype), 64, pitch, 256) for dtype, pitch in shapes]
    assert lanes._cut_first(count, walks) == lanes._cut(lanes.first_bits(count), walks)
