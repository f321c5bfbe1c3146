"""Whole vector functions: loops, dependences, footprints and faults."""

import linecache

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import reg
from ascdsl.reg import LoadDist, MaskMergeMode, MemType, PostLiteral, ReduceType, StoreDist
from ascdsl_backends.interpreter.issue import vector_functions
from ascdsl_backends.interpreter.issue.vector_functions import runnable
from ascdsl_isa.machine.target import load_target
from ascdsl_isa.program import binding
from ascdsl_isa.program.ir import issues
from ascdsl_isa.program.vector_function import VectorFunction
from ascdsl_isa.text import format_program, parse_program
from vector_rig import assert_same, refused, run, sample

F32 = asc.float32


def call(function, *numbers, **arrays):
    return run(
        lambda **tensors: reg.vf_call(function, *tensors.values(), *numbers), "dav-3510", **arrays
    )


def lines(caught):
    places = caught.value.diagnostics[0].locations
    return [linecache.getline(place.file, place.line).strip() for place in places]


@asc.jit
def scale(dst, src, count, factor=2.0):
    x = reg.RegTensor(F32)
    mask = reg.MaskReg()
    reg.unroll(4)
    for _ in range(asc.ceildiv(count, 64)):
        mask, count = reg.update_mask(count, F32)
        reg.load_align(x, src, 64)
        reg.muls(x, x, factor, mask)
        reg.store_align(dst, x, 64, mask, post_mode=PostLiteral.POST_MODE_UPDATE)


def test_a_tail_load_may_pass_the_end_of_its_tensor():
    x = sample("float32", 203)
    assert_same(call(scale, 203, y=np.zeros_like(x), x=x).y, 2 * x)


def test_but_not_if_those_lanes_are_stored():
    with refused("bounds", "src reaches bytes 768 to 816 of x, which has 812") as caught:
        call(scale, 204, y=np.zeros(256, np.float32), x=sample("float32", 203))
    assert lines(caught) == ["reg.load_align(x, src, 64)"]


def test_a_post_update_leaves_the_callers_tensor_where_it_was():
    x = sample("float32", 128)
    done = run(lambda x: [reg.vf_call(scale, x, x, 128) for _ in range(2)], "dav-3510", x=x)
    assert_same(done.x, 4 * x)


@asc.jit
def softmax_rows(dst, src, rows, columns, pitch):
    x, best, total = reg.RegTensor(F32), reg.RegTensor(F32), reg.RegTensor(F32)
    every, steps = reg.create_mask(F32), asc.ceildiv(columns, 64)
    for row in range(rows):
        reg.duplicate(best, -np.inf)
        reg.duplicate(total, 0)
        for i in range(steps):
            mask, _ = reg.update_mask(columns - i * 64, F32)
            reg.load_align(x, src[row * pitch + i * 64 :])
            reg.max(best, best, x, mask, MaskMergeMode.MERGING)
        reg.reduce(best, best, every, ReduceType.MAX)
        reg.duplicate(best, best, every)
        for i in range(steps):
            mask, _ = reg.update_mask(columns - i * 64, F32)
            reg.load_align(x, src[row * pitch + i * 64 :])
            reg.exp_sub(x, x, best, mask)
            reg.add(total, total, x, every)
            reg.store_align(dst[row * pitch + i * 64 :], x, mask)
        reg.reduce(total, total, every)
        reg.duplicate(total, total, every)
        for i in range(steps):
            mask, _ = reg.update_mask(columns - i * 64, F32)
            reg.load_align(x, dst[row * pitch + i * 64 :])
            reg.div(x, x, total, mask)
            reg.store_align(dst[row * pitch + i * 64 :], x, mask)


def test_nested_loops_carry_registers_and_reload_their_own_stores():
    x, expected = sample("float32", 5 * 208).reshape(5, 208), np.zeros((5, 208))
    powers = np.exp(x[:, :203].astype(float))
    expected[:, :203] = powers / powers.sum(axis=1, keepdims=True)
    assert_same(call(softmax_rows, 5, 203, 208, y=np.zeros_like(x), x=x).y, expected, 2e-6)


@asc.jit
def running_sum(t, count, fenced):
    previous, x, first = (
        reg.RegTensor(F32),
        reg.RegTensor(F32),
        reg.create_mask(F32, reg.MaskPattern.VL1),
    )
    for i in range(1, count):
        reg.load_align(previous, t[i - 1 :], dist=LoadDist.DIST_BRC_B32)
        reg.load_align(x, t[i:], dist=LoadDist.DIST_BRC_B32)
        reg.add(x, x, previous, first)
        reg.store_align(t[i:], x, first, dist=StoreDist.DIST_FIRST_ELEMENT_B32)
        if fenced:
            reg.local_mem_bar(MemType.VEC_STORE, MemType.VEC_LOAD)


def test_iterations_that_depend_on_each_other_run_in_turn():
    assert_same(call(running_sum, 20, True, t=np.ones(20, np.float32)).t, np.arange(1.0, 21))


def test_a_missing_barrier_is_a_race_with_both_lines():
    with refused("race", r"local_mem_bar\(MemType.VEC_STORE, MemType.VEC_LOAD\)") as caught:
        call(running_sum, 20, False, t=np.ones(20, np.float32))
    assert [line[:24] for line in lines(caught)] == [
        "reg.store_align(t[i:], x",
        "reg.load_align(previous,",
    ]


@pytest.mark.parametrize("earlier", [MemType.VEC_LOAD, MemType.VEC_STORE])
def test_a_store_must_not_overtake_another_registers_access(earlier):
    def body(t, barrier):
        x, y, every = reg.RegTensor(F32), reg.RegTensor(F32), reg.create_mask(F32)
        reg.duplicate(x, 1)
        reg.duplicate(y, 2)
        if earlier is MemType.VEC_LOAD:
            reg.load_align(x, t)
        reg.store_align(t[64 * (earlier is MemType.VEC_LOAD) :], x, every)
        reg.local_mem_bar(*barrier)
        reg.store_align(t, y, every)

    zeros = np.zeros(128, np.float32)
    assert call(body, (earlier, MemType.VEC_STORE), t=zeros).t.tolist() == [2] * 64 + [0] * 64
    with refused("race", f"MemType.{earlier.name}, MemType.VEC_STORE"):
        call(body, (MemType.VEC_STORE, MemType.VEC_LOAD), t=zeros)


@asc.jit
def to_nz(dst, src, rows, stride):
    row, every = reg.RegTensor(asc.half), reg.create_mask(asc.half)
    for i in range(rows):
        reg.load_align(row, src[i * 128 :])
        reg.store_align(dst, row, stride, 1, every)


def test_block_strided_stores_make_columns_of_blocks():
    x = sample("half", 9 * 128)
    y = call(to_nz, 9, 10, y=np.zeros((8, 10, 16), np.float16), x=x).y
    assert_same(y, np.pad(x.reshape(9, 8, 16).swapaxes(0, 1), ((0, 0), (0, 1), (0, 0))))


@asc.jit
def triangle(dst, rows):
    x = reg.RegTensor(asc.int32)
    for i in range(rows):
        if i % 3 == 2:
            continue
        if i == 7:
            break
        reg.arange(x, i * i)
        reg.store_align(dst[(rows - 1 - i) * 64 :], x, reg.update_mask(i // 2 + 1, asc.int32)[0])


def test_branches_jumps_and_scalars_that_change_with_each_iteration():
    expected = np.zeros((9, 64), np.int32)
    for i in (0, 1, 3, 4, 6):
        expected[8 - i, : i // 2 + 1] = i * i + np.arange(i // 2 + 1)
    assert_same(call(triangle, 9, y=np.zeros_like(expected)).y, expected)


@asc.jit(insert_sync=True)
def scale_rows(x: asc.GlobalAddress, rows: int, count: int, written: int):
    gm = asc.GlobalTensor()
    gm.set_global_buffer(x)
    src, dst = (asc.LocalTensor(F32, asc.TPosition.VECCALC, at, 256) for at in (0, 1024))
    for row in range(rows):
        asc.data_copy(src, gm[row * 256 :], written)
        reg.vf_call(scale, dst, src, count, row + 0.5)
        asc.data_copy(gm[row * 256 :], dst, count)


def test_flags_are_inserted_round_a_call_whose_scalar_changes():
    x = np.ones((3, 256), np.float32)
    with asc.options(target="dav-3510"):
        scale_rows[1](x, 3, 200, 200)
    assert_same(x[:, 199:201], np.array([[0.5, 1], [1.5, 1], [2.5, 1]]))


def test_undefined_data_passes_through_a_function():
    with asc.options(target="dav-3510"), refused("uninitialized", "src"):
        scale_rows[1](np.ones(256, np.float32), 1, 200, 192)


def test_a_function_survives_the_text_form_and_prices_its_loop():
    with asc.options(target="dav-3510"):
        program = scale_rows.compile(x=F32, count=200)
    assert format_program(parse_program(format_program(program))) == format_program(program)
    (issue,) = (each for each in issues(program.body) if each.instruction is VectorFunction)
    assert len(issue["values"]) == 1
    bound = runnable(binding.bind(issue, lambda expr: expr.value))
    (code,) = bound.vector_work(load_target("dav-3510"))
    order = []
    for op in (entries := iter(code.order.tolist())):
        order += [op] if op >= 0 else order[-next(entries) :] * -op
    issued = [code.ops[op] for op in order if code.ops[op]]
    assert [op.rate for op in issued] == ["loop", *["trip", "mask", "load", "simple", "store"] * 4]
    assert issued[1].unroll == 4
    mask, load, simple, store = issued[-4:]
    assert {mask.outputs[0], load.outputs[0]} < {*simple.inputs}
    assert {mask.outputs[0], simple.outputs[0]} < {*store.inputs}


@asc.jit
def waits(t):
    n = 0
    while n < 3:
        reg.create_mask(F32)
        n += 1


@asc.jit
def spins(t):
    for _ in range(10**12):
        reg.local_mem_bar(MemType.VEC_ALL, MemType.VEC_ALL)


@asc.jit
def divides(t):
    for i in range(2):
        reg.update_mask(8 // i, F32)


@asc.jit
def places_a_tensor(t):
    for i in range(2):
        reg.load(reg.RegTensor(F32), asc.LocalTensor(F32, asc.TPosition.VECCALC, i * 256, 64))


def gather_too_far(t):
    x, index, every = reg.RegTensor(F32), reg.RegTensor(asc.int32), reg.create_mask(F32)
    reg.arange(index, 1)
    reg.gather(x, t, index, every)
    reg.store_align(t, x, every)


@pytest.mark.parametrize(
    ("kind", "function", "words"),
    [
        ("type", lambda t: asc.abs(t, t, 8), "abs cannot be used inside a vector function"),
        ("type", lambda t: reg.vf_call(waits, t), "cannot nest"),
        ("type", waits, "no while loop"),
        ("type", places_a_tensor, "placed inside the vector function"),
        ("limit", spins, "more than 2000 statements"),
        ("range", divides, "by zero"),
        ("range", lambda t: reg.store(t, reg.RegTensor(F32), 65), "holds 64"),
        ("alignment", lambda t: reg.load_align(reg.RegTensor(F32), t[1:]), "multiple of 32"),
        ("bounds", gather_too_far, "an index is 64"),
        (
            "uninitialized",
            lambda t: reg.store(t, reg.RegTensor(F32)),
            "before anything has written",
        ),
    ],
)
def test_a_fault_inside_a_function_is_reported(kind, function, words, monkeypatch):
    monkeypatch.setattr(vector_functions, "MAX_STATEMENTS", 2000)
    with refused(kind, words) as caught:
        call(function, t=np.zeros(64, np.float32))
    assert caught.value.diagnostics[0].locations[0].file == __file__


def test_registers_need_a_vector_function_and_dav_3510():
    with refused("type", "vf_call"):
        run(lambda t: reg.RegTensor(F32), "dav-3510", t=np.zeros(8, np.float32))
    with refused("type", "dav-2201 has no register vectors"):
        run(lambda t: reg.vf_call(scale, t, t, 8), t=np.zeros(8, np.float32))


def test_a_name_that_is_not_modelled_says_so():
    with refused("type", "move_mask is part of AscendC, but is not modelled"):
        call(lambda t: reg.move_mask, t=np.zeros(8, np.float32))


def through_indices(t, first, second, barrier, start):
    """Two accesses to t. One with indices reaches the 64 elements from `start`."""
    index, every = reg.RegTensor(asc.int32), reg.create_mask(F32)
    reg.arange(index, start)
    for position, name in enumerate((first, second)):
        held = reg.RegTensor(F32)
        reg.duplicate(held, position + 1)
        if position and barrier:
            reg.local_mem_bar(*barrier)
        {
            "load": lambda held: reg.load_align(held, t),
            "store": lambda held: reg.store_align(t, held, every),
            "gather": lambda held: reg.gather(held, t, index, every),
            "scatter": lambda held: reg.scatter(t, held, index, every),
        }[name](held)
        if name in ("load", "gather"):
            reg.store_align(t[128:], held, every)


@pytest.mark.parametrize(
    ("first", "second", "barrier", "element", "value"),
    [
        ("store", "gather", (MemType.VEC_STORE, MemType.VEC_LOAD), 128, 1),
        ("scatter", "load", (MemType.VEC_STORE, MemType.VEC_LOAD), 191, 1),
        ("gather", "store", (MemType.VEC_LOAD, MemType.VEC_STORE), 128, 0),
        ("store", "scatter", (MemType.VEC_STORE, MemType.VEC_STORE), 63, 2),
    ],
)
def test_gather_and_scatter_need_a_barrier_where_their_indices_meet_another_access(
    first, second, barrier, element, value
):
    t = np.zeros(192, np.float32)
    assert call(through_indices, first, second, barrier, 63, t=t).t[element] == value
    call(through_indices, first, second, None, 64, t=t)
    with refused("race", f"MemType.{barrier[0].name}, MemType.{barrier[1].name}") as caught:
        call(through_indices, first, second, None, 63, t=t)
    assert [line.split('"')[1] for line in lines(caught)] == [first, second]


@pytest.mark.parametrize("pair", ["scatter gather", "gather scatter", "scatter scatter"])
def test_one_index_register_does_not_keep_two_accesses_in_order(pair):
    t = np.zeros(192, np.float32)
    call(through_indices, *pair.split(), (MemType.VEC_ALL, MemType.VEC_ALL), 0, t=t)
    with refused("race", "local_mem_bar"):
        call(through_indices, *pair.split(), None, 0, t=t)


@asc.jit
def ramp(t, count, start, step):
    x = reg.RegTensor(F32)
    for i in range(asc.ceildiv(count, 64)):
        mask, count = reg.update_mask(count, F32)
        reg.arange(x, i * 64)
        reg.adds(x, x, start + i * step, mask)
        reg.store_align(t[i * 64 :], x, mask)


@pytest.mark.parametrize(("start", "step"), [(5, -3), (-1.5, 0.25), (2.0, -4.0)])
def test_a_scalar_may_go_up_with_the_loop(start, step):
    places = np.arange(1000)
    found = call(ramp, 1000, start, step, t=np.zeros(1000, np.float32)).t
    assert_same(found, (places + start + places // 64 * step).astype(np.float32))


def races_and_overruns(t, u):
    held, other, every = reg.RegTensor(F32), reg.RegTensor(F32), reg.create_mask(F32)
    reg.duplicate(held, 5)
    reg.store_align(t, held, every)
    reg.load_align(other, t)
    reg.store_align(t[64:], other, every)


def test_a_race_and_an_overrun_are_both_reported_and_can_be_allowed():
    arrays = {"t": np.zeros(120, np.float32), "u": np.zeros(8, np.float32)}
    with pytest.raises(asc.KernelError) as caught:
        call(races_and_overruns, **arrays)
    assert [each.kind for each in caught.value.diagnostics] == ["bounds", "race"]
    with asc.options(allow=["race", "bounds"]):
        done = call(races_and_overruns, **arrays)
    assert (done.t == 5).all() and (done.u == 5).all()
    assert {"bounds", "race"} <= {each.kind for each in done.report.warnings}
