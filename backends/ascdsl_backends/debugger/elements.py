"""Bits of memory as the elements of named tensors, and the steps that a story is made of."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from ascdsl_backends.debugger.bits import GM_START, Bits
from ascdsl_backends.debugger.timeline import Timeline
from ascdsl_backends.interpreter.stream.records import BUFFER_SHIFT
from ascdsl_isa.diagnostics import Location
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import Space


@attrs.frozen(eq=False)
class Elements:
    """Some elements of an argument, of a tensor on the chip, or of a register."""

    name: str
    space: str
    indices: NDArray
    """Flat, in ascending order."""
    values: NDArray
    shape: tuple[int, ...] = ()
    """Of an argument."""


@attrs.frozen(eq=False)
class StoryStep:
    """What one instruction did for the element in question."""

    instruction: str
    location: Location
    launch: int
    """Counts from 1."""
    core: str
    loops: Mapping[str, int]
    results: Sequence[Elements]
    operands: Sequence[Elements]
    scalars: Sequence[int | float] = ()


@attrs.frozen(eq=False, slots=False)
class Layout:
    """Where the elements of an array lie."""

    name: str
    address: int
    """Of its first element."""
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def of(cls, name: str, address: int, array: NDArray) -> Layout:
        return cls(name, address, array.dtype, array.shape, array.strides)

    @classmethod
    def packed(cls, name: str, address: int, dtype: np.dtype[Any], shape: Sequence[int]) -> Layout:
        strides = [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        return cls(name, address, dtype, tuple(shape), tuple(strides))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def starts(self, indices: NDArray) -> NDArray:
        """The addresses of elements, from their flat indices."""
        starts = np.full(indices.shape, self.address)
        for count, stride in zip(self.shape[::-1], self.strides[::-1], strict=True):
            indices, index = np.divmod(indices, max(count, 1))
            starts += index * stride
        return starts

    def bytes_of(self, indices: NDArray) -> NDArray:
        return np.asarray(self.starts(indices)[:, None] + np.arange(self.dtype.itemsize))

    def indices(self, addresses: NDArray) -> NDArray:
        """The element that holds each byte, or -1."""
        size = self.dtype.itemsize
        if not self.size:
            return np.full(len(addresses), -1)
        if self.strides == Layout.packed("", 0, self.dtype, self.shape).strides:
            indices = (addresses - self.address) // size
            return np.where((indices >= 0) & (indices < self.size), indices, -1)
        starts, order = self._in_address_order
        at = np.searchsorted(starts, addresses, "right") - 1
        return np.where((at >= 0) & (addresses < starts[at] + size), order[at], -1)

    @functools.cached_property
    def _in_address_order(self) -> tuple[NDArray, NDArray]:
        starts = self.starts(np.arange(self.size))
        order = np.argsort(starts, kind="stable")
        return starts[order], order


def arguments_of(timeline: Timeline) -> list[Layout]:
    """In the order of the parameters. Memory from `aclrtMalloc` has the type of its first use."""
    memory = timeline.launch.memory
    layouts = []
    for index, buffer in enumerate(memory.gm):
        for each in buffer.arguments:
            address = memory.addresses[each.name]
            if each.use.is_allocation:
                dtype = _first_type(timeline, index)
                count = each.array.nbytes // dtype.itemsize
                layouts.append(Layout.packed(each.name, address, dtype, [count]))
            else:
                layouts.append(Layout.of(each.name, address, each.array))
    return layouts


def _first_type(timeline: Timeline, buffer: int) -> np.dtype[Any]:
    rows = timeline.rows
    using = timeline.works[rows["op"]] & (rows["address"] >> BUFFER_SHIFT == buffer + 1)
    for op in rows["op"][using][:1].tolist():
        for tensor in timeline.entries[op].operation.instruction.tensors():
            if tensor.space is Space.GM:
                held: np.dtype[Any] = tensor.dtype.numpy
                return held
    return np.dtype(np.uint8)


def in_arguments(arguments: Sequence[Layout], bits: Bits) -> list[tuple[Layout, NDArray]]:
    """The flat indices of bits in GM. Of arguments that overlap, the first gets them."""
    found, addresses = [], bits.addresses[bits.addresses >= GM_START]
    for layout in arguments:
        indices = layout.indices(addresses) if len(addresses) else addresses
        if (indices >= 0).any():
            found.append((layout, np.unique(indices[indices >= 0])))
            addresses = addresses[indices < 0]
    return found


def nonfinite(values: NDArray) -> NDArray:
    with np.errstate(all="ignore"):
        return np.asarray(~np.isfinite(values.astype(np.float64)))
