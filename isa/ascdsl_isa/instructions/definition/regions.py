"""Strided sets of bytes, and the tensor operands that they are cut from."""

from __future__ import annotations

import functools
from typing import TypeAlias

import attrs

from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType

Axis: TypeAlias = tuple[int, int]
"""A count, and a pitch in bytes from the start of one piece to the start of the next."""

MAX_AXES = 5


@attrs.frozen
class Region:
    """`run` contiguous bytes at `start`, repeated along each axis, outermost first.

    As an array its shape is the axes' counts, then the elements of one run.
    """

    space: Space = attrs.field(hash=False)
    dtype: DType = attrs.field(hash=False)
    start: int
    run: int
    axes: tuple[Axis, ...] = ()
    tensor: Tensor | None = attrs.field(default=None, hash=False)
    """The operand whose bounds it must keep. Without one, only the buffer's bounds apply."""
    sub_block: int = 0
    """Which vector core's UB this is, when a cube core reaches into one."""

    @property
    def relocation(self) -> int:
        return self.tensor.relocation if self.tensor else 0

    @property
    def size(self) -> int:
        """Bytes touched, counting repeats."""
        size = self.run
        for count, _ in self.axes:
            size *= count
        return size

    @property
    def hull(self) -> tuple[int, int]:
        """The first byte, and the byte after the last."""
        low, high = self.start, self.start + self.run
        for count, pitch in self.axes:
            if (reach := (count - 1) * pitch) < 0:
                low += reach
            else:
                high += reach
        return low, high

    @functools.cached_property
    def strides(self) -> tuple[int, ...]:
        return (*(pitch for _, pitch in self.axes), self.dtype.numpy.itemsize)

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        return (*(count for count, _ in self.axes), self.run // self.dtype.numpy.itemsize)

    def view(self, dtype: DType) -> Region:
        return attrs.evolve(self, dtype=dtype)

    def reshaped(self, start: int, run: int, axes: tuple[Axis, ...]) -> Region:
        """Other bytes of the same operand."""
        return Region(self.space, self.dtype, start, run, axes, self.tensor, self.sub_block)

    def merged(self) -> Region:
        """The same bytes in the fewest axes, whose pitches are positive and descend."""
        if not self.axes:
            return self
        run = self.run
        axes: list[Axis] = []
        for pitch, count in sorted((abs(p), c) for c, p in self.axes if c > 1 and p):
            if not axes and pitch <= run:
                run += (count - 1) * pitch
            elif axes and pitch == axes[0][0] * axes[0][1]:
                axes[0] = (axes[0][0] * count, axes[0][1])
            else:
                axes.insert(0, (count, pitch))
        return self.reshaped(self.hull[0], run, tuple(axes))


@attrs.frozen
class Tensor:
    """A tensor operand of an issued instruction. All three numbers are in bytes.

    A *dynamic* operand (one in GM, or that of a scalar access) has address 0 and no size here.
    Each Stream row carries its address, so that one instruction serves every place it visits.
    """

    operand: str
    name: str
    space: Space
    dtype: DType
    address: int = 0
    base: int = 0
    size: int | None = None
    dynamic: bool = False
    bypass_l2: bool = False
    relocation: int = 0
    """Unless it is 0, a row may shift this on-chip operand, by its shift of this number."""

    def region(self, run: int, *axes: Axis, offset: int = 0) -> Region:
        return Region(self.space, self.dtype, self.address + offset, run, axes, self)

    def elements(self, count: int) -> Region:
        return self.region(self.dtype.bytes(count))
