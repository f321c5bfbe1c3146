"""A scalar access sees all earlier work, whether compiled code or Python has caught up with it."""

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import TPosition
from ascdsl_backends.interpreter.check import Checker
from checked_kernels import assert_one, errors, findings

ALL = "pipe_barrier(PIPE_ALL)"


@asc.jit(insert_sync=True)
def chase(y, x, steps: int, LENGTHS: asc.ConstExpr[int]):
    """Each step adds to a prefix of the row, and the result says how long the next prefix is."""
    row = asc.LocalTensor(asc.int32, TPosition.VECCALC, 0, 64)
    asc.data_copy(row, asc.GlobalTensor(x + 64 * asc.get_block_idx()), 64)
    at = 0
    for i in range(steps):
        asc.adds(row, row, i, 64 - at)
        at = row.get_value(i % 64) % LENGTHS
        row.set_value(at, at)
    asc.data_copy(asc.GlobalTensor(y + 64 * asc.get_block_idx()), row, 64)


def chased(x, steps, lengths):
    y = x.copy()
    for row in y:
        at = 0
        for i in range(steps):
            row[: 64 - at] += i
            at = row[i % 64] % lengths
            row[at] = at
    return y


@pytest.mark.parametrize("options", [{}, {"check": False}, {"schedule": 1}, {"threads": 1}])
@pytest.mark.parametrize(("blocks", "steps"), [(1, 15_000), (60, 300)])
def test_reads_and_writes_follow_the_vector_unit(blocks, steps, options):
    x = np.random.default_rng(blocks).integers(0, 1000, (blocks, 64), np.int32)
    y = np.empty_like(x)
    with asc.options(**options):
        chase[blocks](y, x, steps, 50)
    assert np.array_equal(y, chased(x, steps, 50))


def test_python_is_not_asked_for_each_read(monkeypatch):
    batches, feed = [], Checker.find_races
    monkeypatch.setattr(Checker, "find_races", lambda *given: batches.append(feed(*given)))
    x = np.zeros((1, 64), np.int32)
    chase[1](x.copy(), x, 1000, 1)
    assert len(batches) < 50


def in_a_loop(*lines):
    return "\n".join(["for i in range(0, 40, 1) {", f"; {ALL}; ".join(lines), ALL, "}"])


FILL, READ = "duplicate(ub, scalar=1, count=16)", "v = get_value(ub)"


def test_a_late_read_of_undefined_data_is_found():
    copy = "adds(ub + 1024, ub + i // 39 * 32, scalar=1, count=16)"
    body = in_a_loop(FILL, copy, "v = get_value(ub + 1024)", "set_value(y, v)")
    assert_one(errors(body), "uninitialized", "i = 39")


@pytest.mark.parametrize(("value", "warns"), [("1", True), ("i // 39 * block_idx", False)])
def test_stores_of_two_cores_are_compared_between_reads(value, warns):
    store = "data_copy(y + i * 32, ub, count=16)"
    body = in_a_loop(f"duplicate(ub, scalar={value}, count=16)", READ, store)
    assert [each.warning for each in findings(body, blocks=2) if each.kind == "race"] == [warns]


def test_a_step_that_fails_between_reads_is_reported_once():
    add = "adds(ub + 64 as int16, ub as int16, scalar=1e308 * (1 + i // 39), count=16)"
    assert_one(errors(in_a_loop(FILL, add, READ)), "range", "i = 39")


@asc.jit(insert_sync=True)
def late_reader(y, x, trips: int):
    """Many batches pass between its reads, which may come while one is being executed."""
    row = asc.LocalTensor(asc.int32, TPosition.VECCALC, 0, 2048)
    mine = asc.GlobalTensor(y + 2048 * asc.get_block_idx())
    asc.duplicate(row, 0, 2048)
    for i in range(trips):
        asc.adds(row, row, asc.GlobalTensor(x).get_value(i), 2048)
        if i % 997 == 0:
            asc.adds(row, row, row.get_value(5) % 7, 2048)
    asc.data_copy(mine, row, 2048)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_read_waits_for_the_batch_before_it(threads):
    x, y = np.arange(5000, dtype=np.int32), np.empty((40, 2048), np.int32)
    with asc.options(threads=threads):
        late_reader[40](y, x, len(x))
    total = 0
    for i in x.tolist():
        total += i
        total += total % 7 * (i % 997 == 0)
    assert np.all(y == total)
