"""Tensors that the compiler places, as pyasc's LocalTensorAuto."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ascdsl.language.builder import get_target, shared, when
from ascdsl.language.context import Untracked, current
from ascdsl.language.core.arrays import Array
from ascdsl.language.places import TPosition
from ascdsl.language.scalars import Int, ceildiv, integer, is_constant
from ascdsl.language.shapes import ShapeInfo
from ascdsl.language.tensors import LocalTensor, checked_dtype
from ascdsl_isa.machine.core import KernelKind, Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType, int64


class _TopOfBuffer(Untracked):
    """Hands out UB downwards, away from the allocators, which start at 0.

    A line that runs again, in a loop, gets the same bytes again.
    """

    def __init__(self) -> None:
        self.lowest = get_target().usable(Space.UB, KernelKind.MIX_1_2)
        self.addresses: dict[object, int] = {}
        self.closed = False
        """Once a size is known only at run time, so is every later address."""
        self.taken_at_run_time = Array(int64, 1)

    def address(self, size: Any) -> Any:
        context = current()
        place = (context.site(), *context.iterations)
        if is_constant(size) and (place, size) in self.addresses:
            return self.addresses[place, size]
        if is_constant(size) and not self.closed:
            self.lowest -= size
            self.addresses[place, size] = self.lowest
            return self.lowest
        self.closed = True
        ours, taken = Array(int64, 2), self.taken_at_run_time
        with when(size > ours[1]):
            taken[0] += size
            ours[0], ours[1] = self.lowest - taken[0], size
        return ours[0]


class LocalTensorAuto(LocalTensor):
    """A tensor in UB that needs no address. Using one turns `insert_sync` on by default."""

    __slots__ = ()

    def __init__(self, dtype: DType, shape: Int | Sequence[Int]) -> None:
        sizes = tuple(shape) if isinstance(shape, Sequence) else (shape,)
        count = math.prod(integer(size, "a tensor's size") for size in sizes)
        blocks = ceildiv(count, checked_dtype(dtype).c0)
        current().wants_sync = True
        address = shared(_TopOfBuffer).address(blocks * BLOCK_BYTES)
        super().__init__(dtype, TPosition.VECCALC, address, blocks * dtype.c0)
        self.set_shape_info(ShapeInfo(sizes))
