"""An instruction's footprint is the bytes that it is seen to read and write on marked memory.

The checker and the oracle both take footprints from the definitions. This holds those to what the
executor does: a byte is written if it changes, and read if changing it changes the result.
"""

import numpy as np
import pytest

from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.machine.core import Space
from ascdsl_isa.program.instruction_set import INSTRUCTIONS
from footprint_cases import CASES, Case
from marked_memory import Bench
from oracle import issued

MARKINGS = 24
EXTREME = 0x5555
"""A half, and half of a float32, that is greater than every other mark."""


def marks(rng, bench, case, count, level=None):
    """Images of small floats of either sign, or of the one half whose bits are `level`."""
    halves = rng.integers(0x3800, 0x4400, (count, bench.size // 2), np.uint16)
    halves |= rng.integers(0, 2, halves.shape, np.uint16) << 15
    images = (halves if level is None else np.full_like(halves, level)).view(np.uint8)
    if "offsets" in case.tensors:
        offsets = images[:, within(bench, case, "offsets")].view(np.uint32)
        offsets[...] = 32 * (np.arange(128) % 30 * 2 + rng.integers(0, 2, offsets.shape))
    return images


def within(bench, case, name):
    space, address, size = case.tensors[name]
    return slice(bench.starts[space] + address, bench.starts[space] + address + size)


def claimed(bench):
    """By byte of an image, the size of the element that is said to be read, and to be written."""
    reads, writes = np.zeros((2, bench.size), int)
    for event in issued(bench.program, 1, bench.arguments(np.zeros((1, bench.size), np.uint8))):
        for access in event.accesses if event.mnemonic != "move_bytes" else ():
            places = bench.starts[access.memory[0]] + access.offsets()
            (writes if access.writes else reads)[places] = access.element
            if access.atomic:
                reads[places] = access.element
    return reads, writes


def edges(reads):
    """The first and the last element that is read of each run, and of each 32-byte block."""
    places = np.flatnonzero(reads)
    begins = (np.diff(places, prepend=-2) > 1) | (places % 32 == 0)
    firsts, lasts = places[begins], places[np.roll(begins, -1)]
    starts = np.union1d(firsts, lasts + 1 - reads[lasts])
    return [slice(start, start + reads[start]) for start in starts]


def without_effect(rng, bench, case, probes, written):
    """The probes that change no result, whichever of several values is put there."""
    for attempt in range(2 * MARKINGS):
        if not probes:
            break
        level = [None, EXTREME, EXTREME | 0x8000][attempt % 3]
        images = marks(rng, bench, case, 1).repeat(len(probes) + 1, axis=0)
        (other,) = marks(rng, bench, case, 1, level)
        for image, probe in zip(images[1:], probes, strict=True):
            image[probe] = other[probe]
        plain, *results = bench.run(images)[:, written]
        probes = [p for p, got in zip(probes, results, strict=True) if (got == plain).all()]
    return [probe.start for probe in probes]


def disagreements(case, claim=claimed):
    """Places in an image, by the way in which the footprint is wrong about them."""
    rng = np.random.default_rng(0)
    bench = Bench(case.lines, case.tensors, case.target, case.unit, case.function)
    reads, writes = claim(bench)
    exact = np.ones(bench.size, bool)
    for name in case.loose.split():
        exact[within(bench, case, name)] = False
    images = marks(rng, bench, case, MARKINGS)
    noisy = np.where(reads, images, rng.integers(0, 256, images.shape, np.uint8))
    results, despite_noise = np.split(bench.run(np.vstack([images, noisy])), 2)
    changed = (results != images) | (despite_noise != noisy)
    surely_written = (writes > 0) & (exact | (results != images))
    found = {
        "written, but not in the footprint": np.flatnonzero(changed.any(axis=0) & (writes == 0)),
        "made from bytes outside the footprint": np.flatnonzero(
            ((results != despite_noise) & surely_written).any(axis=0)
        ),
        "never written": np.flatnonzero((writes > 0) & exact & ~changed.any(axis=0)),
        "never read": without_effect(rng, bench, case, edges(reads * exact), writes > 0),
    }
    return {way: list(map(int, places[:8])) for way, places in found.items() if len(places)}


@pytest.mark.parametrize("case", CASES, ids=lambda case: "+".join(sorted(case.mnemonics)))
def test_the_footprint_is_what_is_read_and_written(case):
    assert disagreements(case) == {}, case


def test_every_instruction_that_can_reach_memory_has_a_case():
    reaching = {
        mnemonic
        for mnemonic, definition in INSTRUCTIONS.items()
        if (definition.steps is not Instruction.steps and not mnemonic.startswith("reg."))
        or any(operand.role is Role.TENSOR for operand in definition.operands)
    }
    missing = reaching.difference(*(case.mnemonics for case in CASES))
    assert not missing, f"add a line for each of {sorted(missing)} to tests/footprint_cases.py"


@pytest.mark.parametrize(
    ("writes", "byte", "size", "way"),
    [
        (True, 38, 0, "written, but not in the footprint"),
        (False, 2048 + 38, 0, "made from bytes outside the footprint"),
        (True, 40, 2, "never written"),
        (False, 2048 + 40, 2, "never read"),
    ],
)
def test_a_footprint_that_is_one_element_off_is_noticed(writes, byte, size, way):
    def wrong(bench):
        claim = claimed(bench)
        claim[writes][bench.starts[Space.UB] + 512 + byte :][:2] = size
        return claim

    assert way in disagreements(Case("adds(u0, u1, scalar=1, count=20)"), wrong)
