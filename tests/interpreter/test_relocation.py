"""One operation serves every on-chip address, and nothing shows that it does."""

import contextlib
from unittest import mock

import attrs
import numpy as np
import pytest

import ascdsl as asc
from ascdsl import PipeID, TPosition
from ascdsl_backends.interpreter.issue import scalar_units
from ascdsl_backends.interpreter.stream import sites
from ascdsl_isa.diagnostics import Fault
from ascdsl_isa.instructions.definition.operation import elaborate
from ascdsl_isa.instructions.definition.steps import VectorWork
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.target import load_target
from ascdsl_isa.program import ir
from ascdsl_isa.program.binding import bind, is_dynamic
from ascdsl_isa.program.scalar import Const
from ascdsl_isa.program.traversal import refs
from footprint_cases import CASES, WRITTEN
from marked_memory import Bench, backdoor

POOL = 24_576  # floats, so that it spans two banks of dav-2201


@asc.jit
def wander(y, x, plan, steps: int, filled: int, size: int, fenced: int):
    """Each step takes a window of the pool, and works on three places in it."""
    asc.init_soc_state()
    pool, told = asc.LocalTensor(asc.float32, TPosition.VECCALC, 0, POOL), asc.GlobalTensor(plan)
    asc.data_copy(pool, asc.GlobalTensor(x), filled)
    asc.pipe_barrier(PipeID.PIPE_ALL)
    for step in range(steps):
        kind, count = told.get_value(6 * step), told.get_value(6 * step + 1)
        window = asc.LocalTensor(asc.float32, TPosition.VECCALC, told.get_value(6 * step + 2), size)
        a, b = window[told.get_value(6 * step + 3) :], pool[told.get_value(6 * step + 4) :]
        c = pool[told.get_value(6 * step + 5) :]
        if kind == 0:
            asc.add(a, b, c, count)
        elif kind == 1:
            asc.mul(a, a, b, 40, 3, asc.BinaryRepeatParams(2, 2, 1, 16, 16, 8))
        elif kind == 2:
            asc.data_copy(a, b, count // 8 * 8)
        elif kind == 3:
            asc.data_copy_pad(a, asc.GlobalTensor(x), asc.DataCopyExtParams(1, 4 * count))
        else:
            asc.reduce_sum(a, b, c, count)
        if fenced or kind == 3:
            asc.pipe_barrier(PipeID.PIPE_ALL)
    asc.pipe_barrier(PipeID.PIPE_ALL)
    asc.data_copy(asc.GlobalTensor(y), pool, filled)
    asc.pipe_barrier(PipeID.PIPE_ALL)


def outcome(seed):
    """All that a user can see of a random walk. Some overlap, overrun, race or read stale bytes."""
    rng = np.random.default_rng(seed)
    steps, size, filled = 12, 1203, POOL - 4096 * (seed % 5 == 0)
    pitch = rng.choice([8, 408, 1224, 2048])
    near = rng.integers(0, POOL // pitch - 9, 3 if seed % 3 else 40)
    plan = np.zeros((steps, 6), np.int32)
    plan[:, 0], plan[:, 1] = rng.integers(0, 5, steps), rng.choice([64, 203, 403], steps)
    places = np.minimum(
        (rng.choice(near, (3, steps)) + rng.integers(0, 9, (3, steps))) * pitch, 23200
    )
    plan[:, 2], plan[:, 3] = 4 * places[0], rng.choice([0, 400, 800], steps)
    plan[:, 4], plan[:, 5] = places[1:]
    plan[-1, rng.integers(2, 6)] += rng.choice([0, 0, 0, 0, 0, 4, 808, POOL, -POOL])
    x, y = rng.random(POOL, np.float32), np.zeros(POOL, np.float32)
    try:
        with asc.options(target=["dav-2201", "dav-3510"][seed % 2]):
            report = wander[1](y, x, plan, steps, filled, size, seed % 4 // 2)
    except asc.KernelError as error:
        return "error", error.diagnostics[0].kind, str(error)
    summary = report.summary
    return "ok", y.tobytes(), summary.rows, summary.memory, summary.warnings, summary.timing.lines


@contextlib.contextmanager
def one_operation_per_address():
    scalar_units._assembled.cache_clear()
    with mock.patch.object(sites, "RELOCATIONS", 1):
        yield
    scalar_units._assembled.cache_clear()


def test_shifted_rows_behave_as_operations_of_their_own():
    with one_operation_per_address():
        wanted = [outcome(seed) for seed in range(48)]
    assert {"ok", "race", "bounds", "alignment", "uninitialized"} <= {
        each[1] if each[0] == "error" else "ok" for each in wanted
    }
    for seed, each in enumerate(wanted):
        assert outcome(seed) == each, seed


@asc.jit(insert_sync=True)
def add_into_table(table, rows, entries, count: int):
    asc.init_soc_state()
    sums = asc.LocalTensor(asc.float32, TPosition.VECCALC, 0, 300 * 8)
    tile = asc.LocalTensor(asc.float32, TPosition.VECIN, 300 * 32, 1000 * 8)
    asc.duplicate(sums, 0, 300 * 8)
    asc.data_copy(tile, asc.GlobalTensor(rows), count * 8)
    for i in range(count):
        at = 32 * asc.GlobalTensor(entries).get_value(i)
        entry = asc.LocalTensor(asc.float32, TPosition.VECCALC, at, 8)
        asc.add(entry, entry, tile[i * 8 :], 8)
    asc.data_copy(asc.GlobalTensor(table), sums, 300 * 8)


def test_a_thousand_addresses_are_a_few_operations():
    rng = np.random.default_rng(0)
    rows, entries = rng.random((1000, 8), np.float32), rng.integers(0, 300, 1000, np.int32)
    table, wanted = np.zeros((2, 300, 8), np.float32)
    with asc.options(max_operations=30):
        report = add_into_table[1](table, rows, entries, 1000)
    np.add.at(wanted, entries, rows)
    assert np.array_equal(table, wanted)
    placed = {each.start for each in report.summary.memory[0].tensors if each.name == "entry"}
    assert placed == set((32 * entries).tolist())


def regions_of(issue, moved, by, program):
    """Those of its steps and its vector work, when one tensor lies `by` bytes further on."""

    def evaluate(expr):
        return expr.value + by * (expr is base) if isinstance(expr, Const) else 0

    base, target = Const(moved.candidates[0].base.value), load_target(program.target)
    ref = attrs.evolve(moved, candidates=(attrs.evolve(moved.candidates[0], base=base),))

    def placed(given):
        return (
            tuple(map(placed, given)) if type(given) is tuple else ref if given is moved else given
        )

    issue = attrs.evolve(issue, operands=placed(issue.operands))
    instruction = bind(issue, evaluate, relocated=[ref])
    if not instruction.relocatable(target):
        return []
    operation = elaborate(instruction, target, program.kind)
    works = [each for each in instruction.vector_work(target) if isinstance(each, VectorWork)]
    return [
        (region.space, region.start - by * region.relocation, region.run, region.axes)
        for each in (*operation.steps, *works)
        for region in (*each.reads, *each.writes)
    ]


# The forms of one vector operation, and the operations of one family, share their code.
@pytest.mark.parametrize(
    "case", WRITTEN + CASES[len(WRITTEN) :: 5], ids=lambda case: case.lines[:20]
)
def test_a_relocatable_instruction_only_shifts_with_its_operands(case):
    program = Bench(case.lines, case.tensors, case.target, case.unit, case.function).program
    with backdoor():
        for issue in ir.issues(program.body):
            for _, ref in refs(issue) if issue.instruction.mnemonic in case.mnemonics else ():
                by = {Space.BT: 256, Space.FB: 256}.get(ref.space, 1 << 14)
                if not is_dynamic(issue, ref):
                    with contextlib.suppress(Fault):  # it needs an earlier line's setting
                        assert regions_of(issue, ref, by, program) == regions_of(
                            issue, ref, 0, program
                        )
