"""The few steps in which every instruction states its meaning.

Footprints, results and the flow of undefined data all follow from an instruction's steps, so no
engine knows any instruction by name. Steps run in order; one with an empty region is skipped.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from ascdsl_isa.instructions.definition.passes import Compiled
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.machine.dtypes import DType

NDArray: TypeAlias = np.ndarray[Any, np.dtype[Any]]


@attrs.frozen
class Move:
    """Copies between two regions with equal counts. It runs in compiled code.

    Regions of one dtype are copied as bytes. Otherwise elements are converted, ties to even:
    float32 to half or bfloat16, or back. `relu` clamps a float32 or int32 source at zero.
    """

    dst: Region
    src: Region
    relu: bool = False

    @property
    def reads(self) -> tuple[Region, ...]:
        return (self.src,)

    @property
    def writes(self) -> tuple[Region, ...]:
        return (self.dst,)


@attrs.frozen
class Fill:
    """Repeats a pattern of 1, 2, 4 or 8 bytes from the start of each run, in compiled code."""

    dst: Region
    pattern: bytes = b"\0"
    defined: bool = True
    """False where the chip leaves arbitrary bytes."""

    @property
    def reads(self) -> tuple[Region, ...]:
        return ()

    @property
    def writes(self) -> tuple[Region, ...]:
        return (self.dst,)


@attrs.frozen
class Multiply:
    """c = a @ b.T, plus c itself or a bias row, in compiled code.

    `a` and `b` have two axes: blocks of 16 rows, then 32-byte columns of K. A run is one fractal,
    or one row of 32 bytes in GEMV. `c` is contiguous Nz with up(m, 16) rows. Whole 16 x 16 blocks
    of it are written, but only m x n elements mean anything.
    """

    c: Region
    a: Region
    b: Region
    m: int
    n: int
    k: int
    accumulate: bool = False
    bias: Region | None = None
    mantissa_bits: int = 23
    """Float32 inputs are first rounded to this many bits (HF32)."""
    ties_away: bool = False
    scales: tuple[Region, Region] | None = None
    """MX scales of a and b. Axes: blocks of 16 rows, then 64 elements of K. A run is 16 x 2."""

    @property
    def reads(self) -> tuple[Region, ...]:
        start = (self.c,) if self.accumulate else (self.bias,) if self.bias else ()
        return (self.a, self.b, *start, *(self.scales or ()))

    @property
    def writes(self) -> tuple[Region, ...]:
        return (self.c,)


@attrs.frozen
class Accumulate:
    """The function of a Compute step that adds its input to its output, in compiled code."""

    dtype: DType


@attrs.frozen
class Compute:
    """Runs compiled formulas, or else `function(*outputs, *inputs, *values)` on numpy views.

    A plain function writes its outputs in place, and may raise a Fault. `values` are the
    instruction's `value` operands. Floating-point warnings are off.
    """

    function: Compiled | Accumulate | Callable[..., object]
    writes: tuple[Region, ...]
    reads: tuple[Region, ...] = ()
    defined: Callable[..., Sequence[NDArray]] | None = None
    """Maps one boolean array per input, true where an element is defined, to one per output.

    By default an output element is defined if the input elements that broadcast to it are, or,
    where the shapes do not broadcast, if that whole input is.
    """
    table: bool = False
    """The first input is indexed by data. `defined` asks only whether any element of it is."""
    atomic: bool = False
    """The function updates its outputs indivisibly, so they need not be listed as read."""
    timed_as: Multiply | None = None
    """On the cube unit, the product that takes as long."""


CONTINUED = "\u2028"
"""In the text of a Show, a line break after which the core's name is not repeated."""


@attrs.frozen
class Show:
    """Prints `function(*views)`. It is an observer: it has no footprint and orders nothing."""

    function: Callable[..., str]
    views: tuple[Region, ...] = ()
    keep: Callable[..., tuple[int, NDArray]] | None = None
    """From the views, a label and an array for the Report's dumps."""

    @property
    def reads(self) -> tuple[Region, ...]:
        return ()

    @property
    def writes(self) -> tuple[Region, ...]:
        return ()


@attrs.frozen
class Touch:
    """Bytes that the scalar unit reads or writes itself, as it issues."""

    reads: tuple[Region, ...] = ()
    writes: tuple[Region, ...] = ()
    atomic: bool = False


Step: TypeAlias = Move | Fill | Multiply | Compute | Show | Touch


@attrs.frozen
class VectorWork:
    """What one vector instruction asks of the vector unit, for timing."""

    rate: str
    """Its row in the target's table of vector rates."""
    bits: int
    """The width of its widest element type."""
    repeats: int
    reads: tuple[Region, ...] = ()
    """Each operand as the banks see it: axes of repeats and blocks, and a run of 32 bytes."""
    writes: tuple[Region, ...] = ()


LOOP, TRIP = "loop", "trip"
"""In the place of a RegisterOp's rate: the start of a loop, and of each of its iterations."""
FREE = "free"
"""The same, for what takes no time. Whatever needs its result waits for its first input."""


@attrs.frozen(cache_hash=True)
class RegisterOp:
    """One instruction of a vector function, for timing."""

    rate: str
    bits: int
    """0 for a LOOP, a TRIP or what is FREE, which have no row among the target's rates."""
    blocks: Region | None = None
    """For a strided load or store, the 32-byte blocks that it touches the first time."""
    unroll: int = 1
    """For a TRIP, how many iterations share one branch."""
    inputs: tuple[int, ...] = ()
    """Its registers, by number. Negative means none."""
    outputs: tuple[int, ...] = ()


@attrs.frozen(eq=False)
class RegisterCode:
    """What one call of a vector function issues, for timing."""

    ops: tuple[RegisterOp | None, ...]
    """None takes no time."""
    order: NDArray
    """For each issue, its index in `ops`. The pair -n, k issues the k before it n more times."""
    length: int = attrs.Factory(lambda self: len(self.order), takes_self=True)
    """How much of `order` counts."""
    key: int = 0
    """Unless it is 0, it is the same for equal issues."""

    def counts(self) -> list[int]:
        """How often each of `ops` is issued."""
        order, times = self.order[: self.length], np.ones(self.length)
        for at in np.flatnonzero(order < 0):
            times[at - order[at + 1] : at], times[at : at + 2] = 1 - order[at], 0
        return [*map(int, np.bincount(order[times > 0], times[times > 0], len(self.ops)))]
