"""Placing tensors one after another."""

from __future__ import annotations

from typing import Any

from ascdsl.language.places import Hardware, TPosition
from ascdsl.language.scalars import Int, describe, saved
from ascdsl.language.tensors import LocalTensor
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.dtypes import DType


class LocalMemAllocator:
    """Allocates tensors in one buffer, from address 0 up.

    As on the chip, it never rounds an address up.
    """

    def __init__(self, hard: Hardware = Hardware.UB) -> None:
        if not isinstance(hard, Hardware) or hard is Hardware.GM:
            raise Fault(
                Kind.TYPE,
                f"LocalMemAllocator needs a buffer such as asc.Hardware.UB, not {describe(hard)}",
            )
        self._hardware = hard
        self._address: Any = 0

    def get_cur_addr(self) -> Any:
        """The byte address of the next tensor."""
        return self._address

    def alloc(self, pos: TPosition, data_type: DType, tile_size: Int) -> LocalTensor:
        """Returns a tensor of the next `tile_size` elements."""
        tensor = LocalTensor(data_type, pos, self._address, tile_size)
        if tensor.space is not self._hardware.space:
            raise Fault(
                Kind.TYPE,
                f"{pos.name} is in {tensor.space.name}, but this allocator is for "
                f"{self._hardware.name}; make one allocator for each buffer",
            )
        self._address = saved(self._address + tensor.view.size, "next_address")
        return tensor
