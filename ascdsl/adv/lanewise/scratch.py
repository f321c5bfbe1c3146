"""Where a call keeps its intermediate results."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import attrs

from ascdsl.adv.lanewise.control import barrier, known, pipe_state, provided
from ascdsl.adv.lanewise.operands import Operand, per_row
from ascdsl.language import vector
from ascdsl.language.builder import get_target, require
from ascdsl.language.context import current
from ascdsl.language.core import LocalTensor, TPosition
from ascdsl.language.scalars import Int, describe, maximum, minimum, round_up, saved, select
from ascdsl.language.views import View
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType, float32, uint8, uint16

WORKING_BYTES = 1536
"""Enough for one tile of most formulas that a call runs beside the tensors that it keeps."""
_ALL_THERE_IS = 1 << 20


@attrs.frozen
class Area:
    """Bytes of UB that a call has claimed."""

    tensor: LocalTensor
    size: Any
    least: int = WORKING_BYTES

    def claim(self, needed: Int, wanted: Int, preferred: Int | None = None) -> Area:
        assert not known(needed > self.least), "the area was claimed for smaller formulas"
        return self

    def at(self, offset: Int, dtype: DType) -> LocalTensor:
        return self.tensor[offset].reinterpret_cast(dtype)


@attrs.frozen
class Scratch:
    """The temporary space of one call, not yet claimed."""

    call: str
    given: LocalTensor | None
    least: Int
    """The vendor's minimum for the given buffer. Below it, the call may fail on the chip."""
    operands: tuple[LocalTensor, ...] = ()

    def claim(self, needed: Int, wanted: Int, preferred: Int | None = None) -> Area:
        """At least `needed` bytes. More than `wanted` are of no use.

        A buffer that satisfies the vendor but holds less than `preferred` gives way to the free
        top of UB, because our instructions are not the vendor's and need other amounts.
        """
        needed = saved(needed, "needed")
        free, spare = _free_bytes()
        size = minimum(maximum(needed, minimum(wanted, spare)), free)
        if self.given is None:
            require(
                needed <= free,
                Kind.BOUNDS,
                f"{self.call} needs {needed} bytes of temporary space, but only {free} bytes are "
                "free at the top of UB; use smaller buffers, or pass a temp_buffer",
            )
            _require_room(self.call, needed)
            return Area(_top_of_ub(size), saved(size, "room"))
        given, preferred = self.given, needed if preferred is None else preferred
        has = saved(given.get_length(), "temp_bytes")
        require(
            has >= minimum(self.least, preferred),
            Kind.BOUNDS,
            f"{self.call} needs a temp_buffer of at least {self.least} bytes, but {given.name} has "
            f"{has}; make it larger, or leave it out",
        )
        has = self._clear_of_operands(given, has, minimum(self.least, preferred))
        borrows = saved((has < preferred) & (spare >= preferred), "borrows")
        require(
            borrows | (has >= needed),
            Kind.BOUNDS,
            f"{self.call} needs a temp_buffer of {needed} bytes in this model, because the top of "
            f"UB is not free, but {given.name} has {has}; make it larger",
        )
        has = has // BLOCK_BYTES * BLOCK_BYTES
        if known(borrows == 0):
            return Area(given.reinterpret_cast(uint8), has)
        for _ in provided(borrows & (minimum(has, self.least) > 0)):
            # The vendor's call writes the buffer, so a race on it must still be found.
            vector.duplicate(given.reinterpret_cast(uint16), 0, has // 2)
            barrier()
        tensor = _top_of_ub(size)
        if known(borrows):
            return Area(tensor, saved(size, "room"))
        own, other = given.placed, tensor.placed
        which = saved(select(borrows, len(own.candidates), own.which), "which")
        offset = saved(select(borrows, 0, own.offset), "offset")
        tensor.view = View(uint8, own.candidates + other.candidates, which, offset)
        return Area(tensor, saved(select(borrows, size, has), "room"))

    def _clear_of_operands(self, given: LocalTensor, size: Int, least: Int) -> Any:
        """The bytes of the buffer before the first operand. A slice runs on to its tensor's end."""
        for operand in self.operands:
            gap = saved(operand.address - given.address, "gap")
            require((gap < 0) | (gap >= least), Kind.RACE, self._overlap(given, operand))
            size = saved(select(gap < 0, size, minimum(size, gap)), "temp_bytes")
        return size

    def require_outside(self, operand: LocalTensor, count: Int) -> None:
        """Refuses a buffer that starts among the first `count` elements of an operand."""
        if self.given is not None:
            into = self.given.address - operand.address
            outside = (into <= 0) | (into * 8 >= count * operand.dtype.bits)
            require(outside, Kind.RACE, self._overlap(self.given, operand))

    def _overlap(self, given: LocalTensor, operand: LocalTensor) -> str:
        return (
            f"{self.call}: the temp_buffer ({given.name}) overlaps an operand ({operand.name}), "
            "which the call would overwrite; pass a separate temp_buffer, or leave it out"
        )

    def keep(
        self, *counts: Int, dtype: DType = float32, working: int = WORKING_BYTES
    ) -> tuple[list[LocalTensor], Area]:
        """Tensors of so many elements, and at least `working` bytes that are left for formulas."""
        starts: list[Any] = [0]
        for count in counts:
            size = round_up(count * dtype.sizeof(), BLOCK_BYTES)
            starts.append(saved(starts[-1] + size, "kept"))
        area = self.claim(starts[-1] + working, _ALL_THERE_IS)
        rest = Area(area.tensor[starts[-1]], saved(area.size - starts[-1], "room"), working)
        return [area.at(start, dtype) for start in starts[:-1]], rest


def _top() -> Any:
    state = pipe_state()
    return get_target().sizes[Space.UB] - (state.kept_at_top if state else 0)


def _free_bytes() -> tuple[Any, Any]:
    """How much of the top of UB is free, and how much of that to take without real need.

    Without a TPipe, the kernel may yet place a tensor anywhere below the toolkit's part.
    """
    target, state = get_target(), pipe_state()
    top, reserved = _top(), target.reserved[Space.UB]
    above_tensors = maximum(top - current().ub_end, 0) // BLOCK_BYTES * BLOCK_BYTES
    if state is None:
        return above_tensors, minimum(above_tensors, reserved)
    free = saved(top - state.used[Space.UB], "free")
    return free, minimum(free, maximum(above_tensors, reserved))


def _require_room(call: str, needed: Int) -> None:
    """More than the toolkit's part must also be clear of the tensors placed at run time."""
    target, context = get_target(), current()
    if pipe_state() or known(fits := needed <= target.reserved[Space.UB]):
        return
    for block, name, end in context.ub_placed:
        if not any(block is each for each in (context.block, *context.enclosing)):
            continue
        free = target.sizes[Space.UB] - end
        require(
            fits | (needed <= free),
            Kind.BOUNDS,
            f"{call} needs {needed} bytes of temporary space, but only {free} bytes of UB are "
            f"free above {name}; use smaller buffers, or pass a temp_buffer",
        )


def _top_of_ub(size: Int) -> LocalTensor:
    """The tensor has no size, which tells the checker that a library may use the toolkit's part."""
    return _unrecorded(uint8, _top() - size, None, "scratch")


def _unrecorded(dtype: DType, address: Int, count: Int | None, name: str) -> LocalTensor:
    """A tensor that does not count as one of the kernel's own."""
    context = current()
    end, placed = context.ub_end, len(context.ub_placed)
    tensor = LocalTensor(dtype, TPosition.VECCALC, address, count, name=name)
    context.ub_end = end
    del context.ub_placed[placed:]
    return tensor


def begin(
    call: str,
    temp_buffer: LocalTensor | None = None,
    least: Int = 0,
    *,
    beside: Iterable[object] = (),
) -> Scratch:
    """Starts a call: it follows the vector work before it. `beside` has the call's operands."""
    if temp_buffer is not None:
        expect(call, None, temp_buffer=temp_buffer)
    barrier()
    operands = tuple(each for each in beside if isinstance(each, LocalTensor))
    return Scratch(call, temp_buffer, least, operands)


class WrongElementType(Fault):
    """It keeps what is allowed, from which the API reference is written."""

    def __init__(self, call: str, names: list[str], held: DType, allowed: tuple[DType, ...]):
        wanted = " or ".join(map(str, allowed))
        super().__init__(Kind.TYPE, f"{call}: {names[0]} is {held}, but must be {wanted}; cast it")
        self.names, self.allowed = names, allowed


def expect(call: str, dtypes: tuple[DType, ...] | None, **tensors: object) -> None:
    """Refuses all but tensors in UB that share one of these dtypes. None allows any dtype."""
    first: tuple[str, DType] | None = None
    for name, tensor in tensors.items():
        if not isinstance(tensor, LocalTensor) or tensor.space is not Space.UB:
            found = f"in {tensor.space.name}" if hasattr(tensor, "space") else describe(tensor)
            raise Fault(Kind.TYPE, f"{call}: {name} must be a tensor in UB, but is {found}")
        first = first or (name, tensor.dtype)
        if tensor.dtype is not first[1]:
            raise Fault(
                Kind.TYPE,
                f"{call}: {name} is {tensor.dtype}, but {first[0]} is {first[1]}; cast one of them",
            )
        if dtypes is not None and tensor.dtype not in dtypes:
            raise WrongElementType(call, list(tensors), tensor.dtype, dtypes)


def expect_struct(call: str, kind: type, **structs: object) -> None:
    for name, struct in structs.items():
        if not isinstance(struct, kind):
            raise Fault(
                Kind.TYPE, f"{call}: {name} must be a {kind.__name__}, but is {describe(struct)}"
            )


def sized(tensor: LocalTensor, count: Int, multiple: int = 1) -> LocalTensor:
    """The first elements alone. A gather counts as reading all of its tensor."""
    require(
        (tensor.get_size() == 0) | (count <= tensor.get_size()),
        Kind.BOUNDS,
        f"the call reads {count} elements of {tensor.name}, which has {tensor.get_size()}",
    )
    return _unrecorded(tensor.dtype, tensor.address, round_up(count, multiple), tensor.name)


def each_row(tensor: LocalTensor, rows: Int) -> Operand:
    """`per_row` for a user's tensor, which need not be padded to the eight that brcb reads."""
    return per_row(sized(tensor, rows, multiple=8))
