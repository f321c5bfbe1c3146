"""Tensors that know their layout."""

from __future__ import annotations

import enum
from typing import Any

import attrs

from ascdsl.language.builder import get_target, suggested_name
from ascdsl.language.places import CacheMode, TPosition
from ascdsl.language.scalars import Int, Number, Scalar, describe
from ascdsl.language.tensors import GlobalAddress, GlobalTensor, LocalTensor, checked_dtype
from ascdsl.te.layouts import Layout, Storage, make_layout
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.granules import FRACTAL

_POSITIONS = {place.space: place for place in reversed(TPosition) if place is not TPosition.MAX}


class Location(enum.Enum):
    """A buffer."""

    GM = Space.GM
    L1 = Space.L1
    L0A = Space.L0A
    L0B = Space.L0B
    L0ScaleA = Space.L0A_MX
    L0ScaleB = Space.L0B_MX
    L0C = Space.L0C
    UB = Space.UB
    BIAS = Space.BT
    FIXBUF = Space.FB


@attrs.frozen
class MemPtr:
    """A typed place in memory, or a tensor of the basic API whose bounds are to be kept."""

    location: Location
    dtype: DType
    address: Any
    within: LocalTensor | GlobalTensor | None = None


def make_mem_ptr(
    place: Location | GlobalAddress | LocalTensor | GlobalTensor,
    dtype: DType | None = None,
    address: Int = 0,
) -> MemPtr:
    """Points at a kernel's argument, at a basic tensor, or at `(location, dtype, byte address)`."""
    if isinstance(place, Location):
        return MemPtr(place, checked_dtype(dtype), address)
    if not isinstance(place, GlobalAddress | LocalTensor | GlobalTensor) or dtype is not None:
        raise Fault(
            Kind.TYPE,
            "make_mem_ptr takes a pointer, a tensor, or a Location with a dtype and a byte "
            f"address, but got {describe(place)}",
        )
    within = None if isinstance(place, GlobalAddress) else place
    return MemPtr(Location(place.space), place.dtype, place.address, within)


@attrs.frozen
class Tensor:
    """Memory and a layout. `t[coord]` is an element, and `t(coord)` is the part from there."""

    memory: Any
    frame: Layout

    @property
    def dtype(self) -> DType:
        """The type of its elements."""
        return checked_dtype(self.memory.dtype)

    @property
    def location(self) -> Location:
        """The buffer that holds it."""
        return Location(self.memory.space)

    @property
    def name(self) -> str:
        """Its name in findings."""
        return str(self.memory.name)

    def data(self) -> Any:
        """Its memory as a tensor of the basic API, for the vector unit."""
        return self.memory

    def layout(self) -> Layout:
        """Returns its layout."""
        return self.frame

    def shape(self) -> tuple[Any, ...]:
        """The shape of its layout."""
        return self.frame.shape()

    def stride(self) -> tuple[Any, ...]:
        """The strides of its layout."""
        return self.frame.stride()

    def size(self) -> Any:
        """The number of elements that its shape covers."""
        return self.frame.size()

    def capacity(self) -> Any:
        """The number of elements of memory from its first to its last."""
        return self.frame.capacity()

    def slice(self, coord: tuple[Any, ...], info: tuple[Any, ...] | Layout | None) -> Tensor:
        """The part from `coord` on with the given shape. It ends early at the tensor's edge."""
        if isinstance(info, Layout):
            matrix = (info.rows, info.columns)
            info = (info.batch, matrix) if info.batched else matrix
        frame = self.frame.window(coord, info)
        return Tensor(self.memory[self.frame(coord) :], frame)

    def __call__(self, *coord: Any) -> Tensor:
        return self.slice(coord[0] if len(coord) == 1 else coord, None)

    def __getitem__(self, coord: tuple[Any, ...]) -> Scalar:
        element: Scalar = self.memory.get_value(self.frame(coord))
        return element

    def __setitem__(self, coord: tuple[Any, ...], value: Number) -> None:
        self.memory.set_value(self.frame(coord), value)

    def set_l2_cache_hint(self, mode: CacheMode) -> None:
        """For a tensor in GM: with CACHE_MODE_DISABLE, its copies bypass L2."""
        require_location("set_l2_cache_hint", "the tensor", self, Location.GM)
        self.memory.set_l2_cache_hint(mode)

    def matrix(self, index: Any) -> Any:
        """The memory of one matrix of a batch."""
        return self.memory[index * self.frame.batch_pitch :]


def make_tensor(
    pointer: MemPtr, layout: Layout | tuple[Any, ...], stride: tuple[Any, ...] | None = None
) -> Tensor:
    """Gives memory a layout, or a shape and a stride. Accesses must stay inside that layout."""
    require_tensor_api("make_tensor")
    if isinstance(layout, tuple) and stride is not None:
        layout = make_layout(layout, stride)
    if not isinstance(pointer, MemPtr) or not isinstance(layout, Layout):
        raise Fault(
            Kind.TYPE,
            "make_tensor takes the results of make_mem_ptr and make_frame_layout, but got "
            f"{describe(pointer)} and {describe(layout)}",
        )
    _check_fractal(pointer, layout)
    if pointer.within is not None:
        return Tensor(pointer.within, layout)
    name, space = suggested_name("tensor"), pointer.location.value
    memory = GlobalTensor(name=name) if space is Space.GM else LocalTensor(name=name)
    if isinstance(memory, LocalTensor):
        memory.position = _POSITIONS.get(space, TPosition.MAX)
    memory.place(space, pointer.dtype, pointer.address, layout.capacity())
    return Tensor(memory, layout)


def _check_fractal(pointer: MemPtr, layout: Layout) -> None:
    operand = pointer.dtype.c0
    widths = {Location.L1: operand, Location.L0A: operand, Location.L0B: operand}
    width = {**widths, Location.L0C: FRACTAL}.get(pointer.location, layout.c0)
    if layout.pattern.storage is Storage.COLUMNS and layout.c0 != width:
        remedy = "leave the trait out" if width == FRACTAL else f"pass it asc.{pointer.dtype}"
        raise Fault(
            Kind.TYPE,
            f"make_tensor: fractals of {pointer.dtype} in {pointer.location.name} are {width} "
            f"elements wide, but this layout's are {layout.c0}; in make_frame_layout, {remedy}",
        )


def slice_of(tensor: Tensor, coord: tuple[Any, ...], info: tuple[Any, ...] | Layout) -> Tensor:
    """`tensor.slice(coord, info)`."""
    require_location("slice", "its first argument", tensor, *Location)
    return tensor.slice(coord, info)


def require_tensor_api(function: str) -> None:
    if (target := get_target()).arch != 3510:
        raise Fault(
            Kind.TYPE,
            f"te.{function}: {target.name} has no Tensor API; compile for dav-3510, or use "
            "data_copy, load_data, mmad and fixpipe",
        )


def require_location(function: str, role: str, tensor: object, *locations: Location) -> None:
    if not isinstance(tensor, Tensor):
        raise Fault(
            Kind.TYPE, f"{function}: {role} must come from make_tensor, but is {describe(tensor)}"
        )
    if tensor.location not in locations:
        raise Fault(
            Kind.TYPE,
            f"{function}: {role} must be in {locations[0].name}, but {tensor.name} is in "
            f"{tensor.location.name}",
        )
