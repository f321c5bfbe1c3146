"""Finds a bug in a kernel's flags with hypothesis, then shows that the corrected kernel is sound.

The kernel doubles an array through two slots. In its faulty form the tail always goes to slot 0,
whichever slot's flag it holds. Whole tiles pass, and so does a tail whose turn is slot 0 anyway.

    python samples/property_testing.py
"""

import numpy as np
from hypothesis import find, given, settings

import ascdsl as asc
from ascdsl import HardEvent, testing

TILE = 64


@asc.jit
def double(x: asc.GlobalAddress, y: asc.GlobalAddress, length: int, FAULTY: asc.ConstExpr[bool]):
    asc.init_soc_state()
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x, length)
    y_gm.set_global_buffer(y, length)
    ub = asc.LocalMemAllocator()
    slots = [ub.alloc(asc.TPosition.VECCALC, x.dtype, TILE) for _ in asc.static_range(2)]

    asc.set_flag(HardEvent.MTE3_MTE2, 0)
    asc.set_flag(HardEvent.MTE3_MTE2, 1)
    for start in range(0, length, TILE):
        slot, count = start // TILE % 2, min(TILE, length - start)
        burst = asc.DataCopyExtParams(block_len=count * x.dtype.sizeof())
        tile = slots[0 if FAULTY and count < TILE else slot]
        asc.wait_flag(HardEvent.MTE3_MTE2, slot)
        asc.data_copy_pad(tile, x_gm[start:], burst)
        asc.set_flag(HardEvent.MTE2_V, slot)
        asc.wait_flag(HardEvent.MTE2_V, slot)
        asc.muls(tile, tile, 2, count)
        asc.set_flag(HardEvent.V_MTE3, slot)
        asc.wait_flag(HardEvent.V_MTE3, slot)
        asc.data_copy_pad(y_gm[start:], tile, burst)
        asc.set_flag(HardEvent.MTE3_MTE2, slot)
    asc.wait_flag(HardEvent.MTE3_MTE2, 0)
    asc.wait_flag(HardEvent.MTE3_MTE2, 1)


def trial(length, faulty=False):
    x = np.arange(length, dtype=np.float32)
    y = np.zeros_like(x)
    double[1](x, y, length, faulty)
    assert np.array_equal(y, 2 * x)


def first_finding(length):
    try:
        trial(length, faulty=True)
    except asc.KernelError as error:
        return error.diagnostics[0]
    return None


@settings(deadline=None, database=None)
@given(testing.sizes(TILE), testing.schedules())
def any_size_in_any_order(length, schedule):
    with asc.options(schedule=schedule):
        testing.assert_clean(lambda: trial(length))


def main():
    repeatable = settings(deadline=None, database=None, derandomize=True)
    smallest = find(testing.sizes(TILE), first_finding, settings=repeatable)
    print(f"The faulty kernel first fails at length {smallest}:\n{first_finding(smallest)}\n")

    any_size_in_any_order()
    print("The corrected kernel is clean and right at every size and in every order tried.")
    mutants = testing.sync_mutants(lambda: trial(3 * TILE))
    caught = [mutant for mutant in mutants if mutant.findings()]
    print(f"Three tiles are enough to catch {len(caught)} of its {len(mutants)} sync mutants.")


if __name__ == "__main__":
    main()
