"""Pointers and tensors."""

from __future__ import annotations

import copy
import types
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Self, TypeVar

import attrs

from ascdsl.language.builder import emit, emit_result, require, suggested_name
from ascdsl.language.context import current
from ascdsl.language.places import CacheMode, CacheRwMode, TPosition
from ascdsl.language.scalars import (
    Int,
    Number,
    Scalar,
    ceildiv,
    describe,
    expression,
    integer,
    is_constant,
    saved,
    select,
)
from ascdsl.language.shapes import ShapeInfo
from ascdsl.language.views import View, byte_offset
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.scalar_unit import Declare, GetValue, SetValue
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.ir import UNSIZED, Allocation, Ref
from ascdsl_isa.program.scalar import type_holding

if TYPE_CHECKING:
    import typing_extensions

    _Element = typing_extensions.TypeVar("_Element", default=Any)
else:
    _Element = TypeVar("_Element")

_NO_SHAPE = ShapeInfo()


def checked_dtype(dtype: object) -> DType:
    if not isinstance(dtype, DType):
        raise Fault(Kind.TYPE, f"expected a dtype such as asc.half, but got {describe(dtype)}")
    return dtype


@attrs.frozen(eq=False)
class GlobalAddress(Generic[_Element]):
    """A pointer into GM. Adding an integer moves it by that many elements.

    As an annotation, `GlobalAddress[asc.half]` fixes the dtype of the argument.
    """

    address: Int
    """The modelled byte address. `GlobalAddress(address, dtype)` makes a pointer of it again."""
    dtype: DType

    def __class_getitem__(cls, dtype: DType) -> types.GenericAlias:
        return types.GenericAlias(cls, (dtype,))

    @property
    def space(self) -> Space:
        """The memory that it points into, which is always GM."""
        return Space.GM

    def __add__(self, elements: Int) -> GlobalAddress:
        return GlobalAddress(self.address + byte_offset(elements, self.dtype), self.dtype)

    __radd__ = __add__

    def __sub__(self, elements: Int) -> GlobalAddress:
        return GlobalAddress(self.address - byte_offset(elements, self.dtype), self.dtype)

    def reinterpret_cast(self, dtype: DType) -> GlobalAddress:
        """The same address, pointing at elements of another type."""
        return GlobalAddress(self.address, checked_dtype(dtype))

    def __getitem__(self, index: object) -> NoReturn:
        self.as_operand()

    def __setitem__(self, index: object, value: object) -> NoReturn:
        self.as_operand()

    def as_operand(self) -> NoReturn:
        raise Fault(
            Kind.TYPE,
            "this is a pointer, but a tensor is needed; write asc.GlobalTensor(pointer)",
        )


class BaseTensor:
    """What tensors in GM and on the chip have in common."""

    __slots__ = ("name", "shape_info", "view")
    name: str
    view: View
    shape_info: ShapeInfo

    @property
    def placed(self) -> View:
        if not self.view.candidates:
            remedy = (
                "call its set_global_buffer first"
                if isinstance(self, GlobalTensor)
                else "make it with LocalTensor(dtype, position, address, count)"
            )
            raise Fault(Kind.UNINITIALIZED, f"{self.name} has no memory yet; {remedy}")
        return self.view

    @property
    def dtype(self) -> DType:
        """The type of its elements."""
        return self.view.dtype or checked_dtype(self.placed.dtype)

    @property
    def space(self) -> Space:
        """The buffer that holds it."""
        return self.placed.candidates[0].space

    @property
    def address(self) -> Any:
        """The byte address of its first element, in its own buffer or in GM."""
        return self.placed.base + self.view.offset

    def as_operand(self) -> Ref:
        return self.placed.ref()

    def with_view(self, **changes: Any) -> Self:
        tensor = copy.copy(self)
        tensor.view = attrs.evolve(self.placed, **changes)
        return tensor

    def __getitem__(self, start: Int | slice) -> Self:
        """A view that starts so many elements further on: `t[i:]` and `t[i]` are the same."""
        if isinstance(start, slice):
            if start.stop is not None or start.step is not None:
                raise Fault(
                    Kind.TYPE,
                    "a view of a tensor has only a start, as in t[i:]; the instruction that "
                    "uses it gives the length",
                )
            start = 0 if start.start is None else start.start
        return self.with_view(offset=self.placed.offset + byte_offset(start, self.dtype))

    def __setitem__(self, index: object, value: object) -> NoReturn:
        raise Fault(Kind.TYPE, "a tensor's elements are written with set_value(index, value)")

    def __iter__(self) -> NoReturn:
        raise Fault(Kind.TYPE, "a tensor cannot be iterated; loop over range() and use get_value")

    def reinterpret_cast(self, dtype: DType) -> Self:
        """The same bytes as elements of another type."""
        return self.with_view(dtype=checked_dtype(dtype))

    def get_value(self, index: Int) -> Scalar:
        """Reads one element with the scalar unit."""
        return emit_result(GetValue, type_holding(self.dtype), src=self[index])

    __call__ = get_value

    def set_value(self, index: Int, value: Number) -> None:
        """Writes one element with the scalar unit. In GM, it goes to the core's own cache."""
        emit(SetValue, dst=self[index], scalar=value)

    def get_size(self) -> Any:
        """Elements from its start to the end of its allocation, or 0 if no size was given."""
        size = self.placed.size
        left = size - self.view.offset
        count = left * 2 if self.dtype.bits < 8 else left // self.dtype.sizeof()
        unsized = any(candidate.size == UNSIZED for candidate in self.view.candidates)
        unsized |= current().is_routine
        return select(size == UNSIZED.value, 0, count) if unsized else count

    def set_shape_info(self, shape_info: ShapeInfo) -> None:
        """Attaches a shape, which calls such as `asc.adv.softmax` read."""
        self.shape_info = shape_info

    def get_shape_info(self) -> ShapeInfo:
        """Returns the shape from `set_shape_info`."""
        return self.shape_info

    def place(
        self, space: Space, dtype: DType, address: Int, count: Int | None, bypass_l2: bool = False
    ) -> None:
        """Makes this tensor a new allocation of `count` elements at a byte address."""
        base = saved(integer(address, f"the address of {self.name}"), f"{self.name}_address")
        size: Any = UNSIZED.value
        if count is not None:
            count = integer(count, f"the size of {self.name}")
            if space is not Space.GM and is_constant(count):
                require(count >= 0, Kind.RANGE, f"{self.name} cannot hold {count} elements")
            size = count * dtype.sizeof() if dtype.bits >= 8 else ceildiv(count, 2)
            size = saved(size, f"{self.name}_bytes")
        if space is Space.UB:
            context, end = current(), base if count is None else base + size
            if is_constant(end):
                context.ub_end = max(context.ub_end, end)
            else:
                context.ub_placed.append((context.block, self.name, end))
        allocation = Allocation(self.name, space, expression(base), expression(size), bypass_l2)
        self.view = View(dtype, (allocation,))
        emit(Declare, tensor=self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name})"


class GlobalTensor(BaseTensor):
    """A tensor in GM at the pointer `buffer`. With a size, accesses must stay inside it.

    Without a pointer, it takes its address and dtype from a later `set_global_buffer`.
    """

    __slots__ = ()

    def __init__(
        self,
        buffer: GlobalAddress | None = None,
        buffer_size: Int | None = None,
        *,
        name: str | None = None,
    ) -> None:
        self.name = name or suggested_name("tensor")
        self.shape_info = _NO_SHAPE
        self.view = View()
        if buffer is not None or buffer_size is not None:
            self.set_global_buffer(buffer, buffer_size)  # type: ignore[arg-type]

    def set_global_buffer(self, buffer: GlobalAddress, buffer_size: Int | None = None) -> None:
        """Places the tensor at `buffer`. With a size in elements, accesses must stay inside it."""
        if not isinstance(buffer, GlobalAddress):
            raise Fault(
                Kind.TYPE,
                f"{self.name} needs a pointer, but got {describe(buffer)}; pass an array "
                "for that argument, or use another tensor's get_phy_addr()",
            )
        self.place(Space.GM, buffer.dtype, buffer.address, buffer_size)

    def get_phy_addr(self, offset: Int = 0) -> GlobalAddress:
        """A pointer to the element at `offset`."""
        return GlobalAddress(self.address, self.dtype) + offset

    def set_l2_cache_hint(
        self,
        mode: CacheMode = CacheMode.CACHE_MODE_NORMAL,
        rw_mode: CacheRwMode = CacheRwMode.RW,
    ) -> None:
        """With CACHE_MODE_DISABLE, copies to and from this tensor bypass L2."""
        if mode not in (CacheMode.CACHE_MODE_NORMAL, CacheMode.CACHE_MODE_DISABLE):
            raise Fault(Kind.TYPE, f"{CacheMode(mode).name} is not modelled; use NORMAL or DISABLE")
        if rw_mode != CacheRwMode.RW:
            raise Fault(Kind.TYPE, "a cache hint for only reads or only writes is not modelled")
        bypass = mode == CacheMode.CACHE_MODE_DISABLE
        hinted = tuple(attrs.evolve(each, bypass_l2=bypass) for each in self.placed.candidates)
        self.view = attrs.evolve(self.view, candidates=hinted)


class LocalTensor(BaseTensor):
    """A tensor on the chip: `tile_size` elements at byte address `addr` of position `pos`.

    Without a size it may reach the whole buffer. Without a position and an address it is a
    placeholder, to be assigned later.
    """

    __slots__ = ("position", "tag")

    def __init__(
        self,
        dtype: DType | None = None,
        pos: TPosition | None = None,
        addr: Int | None = None,
        tile_size: Int | None = None,
        *,
        name: str | None = None,
    ) -> None:
        self.name = name or suggested_name("tensor")
        self.shape_info = _NO_SHAPE
        self.tag: Int = 0
        self.position: Any = TPosition.VECIN if pos is None else pos
        self.view = View(None if dtype is None else checked_dtype(dtype))
        if pos is None and addr is None and tile_size is None:
            return
        if not isinstance(self.position, TPosition) or self.position.space is Space.GM:
            raise Fault(
                Kind.TYPE,
                f"a LocalTensor needs a position on the chip, such as asc.TPosition.VECIN, but "
                f"got {describe(pos)}; its arguments are (dtype, position, address, count)",
            )
        address = 0 if addr is None else addr
        self.place(self.position.space, checked_dtype(dtype), address, tile_size)

    def get_phy_addr(self, offset: Int = 0) -> Any:
        """The byte address of the element at `offset`."""
        return self[offset].address

    def get_position(self) -> Any:
        """Returns its logical position."""
        return self.position

    def set_user_tag(self, tag: Int = 0) -> None:
        """Attaches a number of the user's own to this tensor."""
        self.tag = tag

    def get_user_tag(self) -> Any:
        """Returns the number from `set_user_tag`."""
        return self.tag

    def get_length(self) -> Any:
        """Its size in bytes."""
        return self.get_size() * self.dtype.bits // 8

    def set_size(self, size: Int = 0) -> None:
        """Gives it a new size, in elements from its start."""
        self.place(self.space, self.dtype, self.address, size)

    def set_buffer_len(self, data_len: Int) -> None:
        """Gives it a new size, in bytes from its start."""
        self.set_size(data_len * 8 // self.dtype.bits)

    def set_addr_with_offset(self, src: LocalTensor, offset: Int) -> None:
        """Makes it a view that starts `offset` of `src`'s elements into `src`."""
        self.view = attrs.evolve(src[offset].view, dtype=self.view.dtype or src.dtype)
        self.position = src.position
