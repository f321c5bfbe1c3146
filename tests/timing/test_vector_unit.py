"""Vector rates, UB bank conflicts and register loops."""

import attrs
import numpy as np
import pytest

from ascdsl_backends.interpreter.timing.vector_unit import vector_cost
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.definition.steps import LOOP, RegisterCode, RegisterOp
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Space
from timing_snippets import busy, round_chip, timed


def add(dst, src0, src1, more=""):
    return f"add.masked(ub + {dst}, ub + {src0}, ub + {src1}, mask=128, repeat_times=64{more})"


@pytest.mark.parametrize(
    ("instruction", "cycles"),
    [
        pytest.param(add(0x20000, 0, 0x10100), 64, id="no conflict"),
        pytest.param(add(0x20000, 0, 0x4000), 128, id="reads in one bank"),
        pytest.param(add(0x20000, 0, 0x10000), 128, id="reads in one group"),
        pytest.param(add(0x20000, 0, 0), 64, id="reads of one block merge"),
        pytest.param(add(0x4000, 0, 0x10100), 64, id="write in step with a read"),
        pytest.param(add(0x4020, 0, 0x10100), 64 * 1.77, id="write out of step"),
        pytest.param(
            add(0x20000, 0, 0x10100, ", dst_blk_stride=16"), 512, id="writes in one group"
        ),
    ],
)
def test_bank_conflicts_on_2201(instruction, cycles):
    profile = timed(instruction)
    assert busy(profile, "V") == pytest.approx(cycles + 20, abs=0.1)
    assert profile.cores[0]["bank_cycles"] == pytest.approx(cycles - 64, abs=0.1)


def test_two_inputs_always_take_two_cycles_on_3510():
    """No choice of addresses helps, so it is not counted as a conflict."""
    profile = timed(add(0x20000, 0, 0x10100), base="dav-3510")
    assert (busy(profile, "V"), profile.cores[0]["bank_cycles"]) == (128 + 20, 0)


def test_slow_operations_hide_conflicts():
    profile = timed("div(ub + 0x20000, ub, ub + 0x4000, count=8192)")
    assert (busy(profile, "V"), profile.cores[0]["bank_cycles"]) == (64 * 4 + 20, 0)


@pytest.mark.parametrize(("source", "starts"), [(0x8000, 1), (0x20000, 2)])
def test_only_a_dependent_instruction_waits_for_the_previous_one(source, starts):
    body = f"relu(ub + 0x20000, ub, count=8192); relu(ub + 0x10000, ub + {source}, count=8192)"
    assert timed(body).cycles == 128 + starts * 20


def per_trip(*body, **changes):
    """Each instruction is a rate, and then how far back the producers of its inputs are."""
    rates = {"window": 10**4, "dispatch_width": 1000, "loop_cycles": 0} | changes
    chip = round_chip({f"vector.{name}": value for name, value in rates.items()}, "dav-3510")
    ops = tuple(
        attrs.evolve(
            RegisterOp(op, 32) if isinstance(op, str) else op,
            inputs=tuple((at - each) % len(body) for each in back),
            outputs=(at,),
        )
        for at, (op, *back) in enumerate(body)
    )

    def cycles(trips):
        order = np.tile(np.arange(len(body), dtype=np.int32), trips)
        return vector_cost(RegisterCode(ops, order), chip).cycles

    return pytest.approx((cycles(600) - cycles(100)) / 500, rel=0.03)


def chain(length):
    return [("simple",), *[("simple", 1)] * (length - 1)]


def test_arithmetic_and_loads_issue_in_pairs_but_stores_singly():
    assert per_trip(*chain(6)) == 3
    assert per_trip(*[("load",)] * 6) == 3
    assert per_trip(*[("store",)] * 6) == 6


def test_a_carried_value_exposes_its_latency():
    assert per_trip(("simple", 1)) == 4


def test_a_long_chain_fills_the_window():
    """With one place, each instruction waits for the one before it to finish."""
    assert per_trip(*chain(10), window=1) == 40
    assert per_trip(*[("simple",)] * 10, window=4) == 10


def test_outer_iterations_overlap_but_each_inner_loop_costs_its_start():
    row = (LOOP,), ("load",), ("reduce_repeat", 1), (LOOP,), ("exp", 2), ("store", 1)
    assert per_trip(*row) == 2
    assert per_trip(*row, loop_cycles=5) == 10


def test_a_barrier_holds_later_transfers_until_all_before_it_is_done():
    assert per_trip(("load",), ("simple", 1), ("store", 1), ("barrier",)) == 6 + 4 + 9 + 5


def test_sequences_cost_more_than_one_instruction():
    """The manual gives LoadUnAlignPre an eighth of a load's rate."""
    assert per_trip(("load_unaligned",)) == 8 + 1
    assert per_trip((RegisterOp("integer", 64),)) == 10 / 2


@pytest.mark.parametrize(("stride", "cycles"), [(144, 8), (145, 2)])
def test_a_strided_store_can_hit_one_group(stride, cycles):
    blocks = Region(Space.UB, dtypes.half, 0, 32, ((8, 32 * stride),))
    assert per_trip((RegisterOp("store_strided", 16, blocks),)) == cycles
