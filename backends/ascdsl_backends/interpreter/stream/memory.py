"""The memories of one launch: its arguments in GM, and the on-chip buffers of its cores."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
import numpy as np
from numpy.lib.array_utils import byte_bounds

from ascdsl_backends.interpreter.native.tables import empty, typed, zeros
from ascdsl_backends.interpreter.stream.records import BUFFER_SHIFT, POISON, Buffer, Placement
from ascdsl_backends.uses import Use
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import KernelKind, Space, Unit
from ascdsl_isa.machine.granules import round_up
from ascdsl_isa.machine.target import Target

MOST_OVERRUN = 1 << 20
"""How far past the end of an argument a launch can go on, in bytes."""

_ROW_ALIGNMENT = 512


@attrs.frozen(eq=False)
class Argument:
    """An array, which lies within the bytes from `low` to `high` of its buffer."""

    name: str
    use: Use
    low: int
    high: int
    array: NDArray

    @property
    def start(self) -> int:
        """Where its first element lies, which is `low` unless a stride is negative."""
        return int(self.low + self.array.ctypes.data - byte_bounds(self.array)[0])

    @property
    def dense(self) -> bool:
        """Otherwise it is a view, and some bytes between its elements may not belong to it."""
        return bool(self.array.flags.c_contiguous or self.array.flags.f_contiguous)


@attrs.define
class GmBuffer:
    """One argument, or several that overlap."""

    arguments: list[Argument]
    data: NDArray
    """Its bytes, and any spare ones after them."""
    size: int

    @property
    def names(self) -> list[str]:
        return [argument.name for argument in self.arguments]

    @property
    def name(self) -> str:
        return " and ".join(self.names)


class Memory:
    """All on-chip buffers lie in the one array `local`.

    Byte `i` of a region is `local[offsets[core, space, sub_block] + i]`. A vector core reaches its
    own UB whatever `sub_block` is. Bit `j % 8` of `defined[j // 8]` says whether `local[j]` holds
    meaningful data: the checker and scalar stores keep it, and scalar reads consult it.
    """

    def __init__(
        self,
        target: Target,
        kind: KernelKind,
        groups: int,
        arrays: Mapping[str, NDArray],
        uses: Mapping[str, Use],
    ) -> None:
        self.gm, self.addresses = place_arguments(arrays, uses)
        self._originals: dict[int, NDArray] = {}
        self.buffers = zeros(Buffer, len(self.gm))
        for buffer, entry in zip(self.gm, self.buffers, strict=True):
            entry.host, entry.size = buffer.data.ctypes.data, buffer.data.size
            entry.writable = buffer.data.flags.writeable
        one_group, stride = _lay_out_group(target, kind)
        starts = np.arange(groups).reshape(-1, 1, 1, 1) * stride
        self.offsets = typed((starts + one_group).reshape(-1, len(Space), 2))
        self.local = _aligned(groups * stride)
        self.defined = typed(np.zeros(groups * stride // 64 + 1, np.uint64).view(np.uint8))
        self.placements = zeros(Placement, 64)
        """The tensors that rows have placed, among unused items."""

    def buffer_at(self, address: int) -> tuple[int, int]:
        """The index of the buffer nearest to a GM address, and the offset from its start."""
        slot = (address + (1 << (BUFFER_SHIFT - 1))) >> BUFFER_SHIFT
        return slot - 1, address - (slot << BUFFER_SHIFT)

    def make_private(self, index: int) -> None:
        """From now on, writes to this buffer go to a copy."""
        data = self.gm[index].data = self.gm[index].data.copy()
        self.buffers[index].host, self.buffers[index].borrowed = data.ctypes.data, False

    def extend(self, index: int) -> None:
        """Moves a buffer to a copy that has MOST_OVERRUN spare bytes, until `write_back`."""
        buffer, entry = self.gm[index], self.buffers[index]
        if not entry.spare:
            if entry.writable and not entry.borrowed:
                self._originals[index] = buffer.data
            buffer.data = np.append(buffer.data, np.full(MOST_OVERRUN, POISON, np.uint8))
            entry.host, entry.borrowed, entry.spare = buffer.data.ctypes.data, False, MOST_OVERRUN

    def write_back(self) -> None:
        for index, original in self._originals.items():
            original[:] = self.gm[index].data[: len(original)]


def _aligned(size: int) -> NDArray:
    block = empty(np.uint8, size + _ROW_ALIGNMENT)
    start = -block.ctypes.data % _ROW_ALIGNMENT
    return block[start : start + size]


def _lay_out_group(target: Target, kind: KernelKind) -> tuple[NDArray, int]:
    offsets = np.zeros((len(kind.cores), len(Space), 2), np.int64)
    end = 0
    first_vector = kind.cores.count(Unit.AIC)
    for core, unit in enumerate(kind.cores):
        for space in (space for space in Space if space.unit is unit):
            if unit is Unit.AIC:
                offsets[:, space] = end
            else:
                offsets[core, space] = offsets[:first_vector, space, core - first_vector :] = end
            end += round_up(target.sizes[space], _ROW_ALIGNMENT)
    return offsets, end


def place_arguments(
    arrays: Mapping[str, NDArray], uses: Mapping[str, Use]
) -> tuple[list[GmBuffer], dict[str, int]]:
    """Gives arguments that overlap on the host one buffer, so that they alias here too."""
    bounds = {name: byte_bounds(array) for name, array in arrays.items()}
    clusters: list[list[str]] = []
    reach = 0
    for name in sorted(arrays, key=bounds.__getitem__):
        if not clusters or bounds[name][0] >= reach:
            clusters.append([])
        clusters[-1].append(name)
        reach = max(reach, bounds[name][1])
    order = list(arrays)
    clusters.sort(key=lambda names: min(map(order.index, names)))

    buffers: list[GmBuffer] = []
    addresses: dict[str, int] = {}
    for slot, names in enumerate(clusters, start=1):
        low, high = bounds[names[0]][0], max(bounds[name][1] for name in names)
        arguments = [
            Argument(n, uses.get(n, Use.PLAIN), bounds[n][0] - low, bounds[n][1] - low, arrays[n])
            for n in names
        ]
        addresses |= {each.name: (slot << BUFFER_SHIFT) + each.start for each in arguments}
        data = np.asarray(_Span([arrays[n] for n in names], low, high))
        buffers.append(GmBuffer(arguments, data, high - low))
    return buffers, addresses


class _Span:
    """The host bytes from `low` to `high`, which the given arrays keep alive."""

    def __init__(self, owners: list[NDArray], low: int, high: int) -> None:
        self.owners = owners
        read_only = not any(owner.flags.writeable for owner in owners)
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (high - low,),
            "data": (low, read_only),
        }
