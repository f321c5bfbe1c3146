"""Copies between GM and a local buffer whose length is any number of elements."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping
from struct import pack, unpack

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.copy import copies  # noqa: F401  # it declares DataCopyParams
from ascdsl_isa.instructions.copy.atomics import GmStore
from ascdsl_isa.instructions.copy.loop_mode import Looping
from ascdsl_isa.instructions.copy.rules import (
    U8,
    U12,
    U16,
    U21,
    U32,
    U40,
    require_multiple,
    require_range,
)
from ascdsl_isa.instructions.copy.strides import Stride, at, element_bytes, move, with_slack
from ascdsl_isa.instructions.definition.instruction import instruction, shared_operands
from ascdsl_isa.instructions.definition.operands import (
    bits,
    captured,
    constant,
    destination,
    number,
    scalar,
    source,
    switch,
)
from ascdsl_isa.instructions.definition.params import (
    Bool,
    Int,
    Number,
    Params,
    python_only,
    reserved,
    struct,
)
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.steps import Fill, Step
from ascdsl_isa.instructions.scalar_unit import OnScalarUnit
from ascdsl_isa.machine.core import Space, State
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType
from ascdsl_isa.machine.granules import round_up
from ascdsl_isa.machine.target import Target

__all__ = ["DataCopyExtParams", "DataCopyPadExtParams", "DataCopyPadParams", "PaddingMode"]

_IN = "(dst, src, DataCopyExtParams{...}, DataCopyPadExtParams<dst.dtype>{...})"
_OUT = "(dst, src, DataCopyExtParams{...})"
_INTEGER, _FLOAT, _PATTERN = 1, 2, 3


class PaddingMode(enum.IntEnum):
    """Whether each burst starts at a 32-byte boundary of the local buffer, or only the first."""

    Normal = 0
    Compact = 1


@struct()
class DataCopyExtParams(Params):
    """Bursts of any length, for `data_copy_pad`. A stride is the gap between two bursts.

    On dav-2201 a stride is 0 to 2**32 - 1. On dav-3510 it is at least -block_len in GM, and 0 to
    65535 in UB.
    """

    block_count: Int = number(0, U12, "bursts", default=1)
    block_len: Int = number(0, U21, "bytes")
    """It must be a whole number of elements."""
    src_stride: Int = number(-U21, U40, "bytes in GM, 32 bytes in UB", default=0)
    dst_stride: Int = number(0, U40, "bytes in GM, 32 bytes in UB", default=0)
    rsv: Int = reserved()


@struct(template="typename T")
class DataCopyPadExtParams(Params):
    """What `data_copy_pad` writes beside each burst, at most 32 bytes on either side."""

    dtype: DType | None = python_only(None)
    """The tensors' element type. If it is given, it must be theirs."""
    is_pad: Bool = switch()
    """True pads with `padding_value`. False pads with `set_pad_value`'s, or with garbage."""
    left_padding: Int = number(0, U8, "elements", default=0)
    right_padding: Int = number(0, U8, "elements", default=0)
    padding_value: Number = scalar(default=0)
    """Any value of the element type; only 0 for a 64-bit one."""


@struct()
class DataCopyPadParams(Params):
    """Like DataCopyPadExtParams, but it goes with DataCopyParams."""

    is_pad: Bool = switch()
    left_padding: Int = number(0, U8, "elements", default=0)
    right_padding: Int = number(0, U8, "elements", default=0)
    padding_value: Number = bits(default=0)
    """The element's bit pattern, such as 0x3C00 for a half of 1.0; only 0 for a 64-bit one."""


def float_bits(number: float) -> int:
    """A number as a setting of the core holds it."""
    return int(unpack("q", pack("d", number))[0])


def bits_float(held: int) -> float:
    return float(unpack("d", pack("q", held))[0])


@instruction("set_pad_value", "SetPadValue<dtype>(padding_value)")
class SetPadValue(OnScalarUnit):
    """Sets what later padded copies write beside their data when `is_pad` is off."""

    padding_value: int | float = scalar()
    dtype: DType = constant(DType)

    def changes(self, target: Target) -> Mapping[State, int]:
        if isinstance(self.padding_value, float):
            return {State.PAD_VALUE: float_bits(self.padding_value), State.PAD_VALUE_SET: _FLOAT}
        return {State.PAD_VALUE: self.padding_value, State.PAD_VALUE_SET: _INTEGER}


@shared_operands
class _Unaligned(DataCopyExtParams, Looping):
    dst: Tensor = destination(Space.UB, Space.L1)
    src: Tensor = source(Space.GM)

    def padding_mode(self) -> PaddingMode:
        return PaddingMode.Normal

    @property
    def compact(self) -> bool:
        return self.padding_mode() is PaddingMode.Compact

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        if target.arch == 2201 and self.dst.space is Space.L1:
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: {target.name} has no padded copy to L1; use data_copy with "
                "Nd2NzParams, which fills each row up with zeros",
            )

    def check_bursts(self, target: Target) -> None:
        dtype = self.src.dtype
        require_multiple(self, "block_len", dtype.sizeof(), f"bytes for {dtype} elements")
        inward = self.src.space is Space.GM
        in_gm, local = ("src_stride", "dst_stride") if inward else ("dst_stride", "src_stride")
        limits = {
            2201: {in_gm: (0, U32), local: (0, U32)},
            3510: {in_gm: (-self.block_len, U40), local: (0, U16)},
        }
        for field, (low, high) in limits[target.arch].items():
            require_range(self, field, low, high, f"on {target.name}")

    def check_short_fields(self) -> None:
        for field in ("block_len", "src_stride", "dst_stride"):
            require_range(self, field, 0, U16, "in DataCopyParams; use DataCopyExtParams")

    def local_pitch(self, row: int, gap: int) -> int:
        return self.block_len if self.compact else round_up(row, BLOCK_BYTES) + gap * BLOCK_BYTES


@instruction("data_copy_pad_in", f"DataCopyPad{_IN}")
class DataCopyPadIn(DataCopyPadExtParams, _Unaligned):
    """Copies bursts from GM. Each gets its padding, then filler up to a 32-byte boundary.

    Without padding, the filler repeats the burst's first element, unless dav-3510 has `is_pad`.
    """

    sticky_value: int = captured(State.PAD_VALUE)
    sticky_kind: int = captured(State.PAD_VALUE_SET)

    def check(self, target: Target) -> None:
        self.check_bursts(target)
        dtype = self.src.dtype
        for side in ("left_padding", "right_padding"):
            require_range(self, side, 0, dtype.c0, f"{dtype} elements, which are 32 bytes")
        if dtype.bits == 64:
            require_range(self, "padding_value", 0, 0, f"for {dtype}")

    def given_pattern(self) -> bytes:
        return element_bytes(self.padding_value, self.dst.dtype)

    def changes(self, target: Target) -> Mapping[State, int]:
        """With `is_pad`, its padding value replaces that of set_pad_value."""
        if not self.is_pad:
            return {}
        pattern = int.from_bytes(self.given_pattern(), "little")
        return {State.PAD_VALUE: pattern, State.PAD_VALUE_SET: _PATTERN}

    def _padding(self, region: Region) -> Fill:
        if self.is_pad:
            return Fill(region, self.given_pattern())
        if self.sticky_kind == _PATTERN:
            return Fill(region, pack("<q", self.sticky_value)[: region.dtype.sizeof()])
        sticky = bits_float(self.sticky_value) if self.sticky_kind == _FLOAT else self.sticky_value
        return Fill(region, element_bytes(sticky, region.dtype), defined=self.sticky_kind != 0)

    def one_trip(self, target: Target) -> Iterable[Step]:
        length, dtype = self.block_len, self.dst.dtype
        left = 0 if self.compact else dtype.bytes(self.left_padding)
        row = left + length + dtype.bytes(self.right_padding)
        pitch = self.local_pitch(row, self.dst_stride)
        bursts = Stride(self.block_count, pitch, length + self.src_stride)
        if length:
            yield move(at(self.dst, left), at(self.src), length, bursts)
            yield from self._surroundings(left, row, pitch, target)

    def _surroundings(self, left: int, row: int, pitch: int, target: Target) -> Iterable[Step]:
        dst, rows = with_slack(self.dst, BLOCK_BYTES), (self.block_count, pitch)
        if self.compact:
            end = self.block_count * self.block_len
            yield self._padding(dst.region(-end % BLOCK_BYTES, offset=end))
            return
        end = left + self.block_len
        after = dst.region(round_up(row, BLOCK_BYTES) - end, rows, offset=end)
        if row > self.block_len or (self.is_pad and target.arch == 3510):
            yield self._padding(dst.region(left, rows))
            yield self._padding(after)
        else:
            size = dst.dtype.sizeof()
            each_row = Stride(self.block_count, pitch, pitch)
            yield move(at(dst, end), at(dst), size, each_row, Stride(after.run // size, size, 0))


@instruction(
    "data_copy_pad_in_short", "DataCopyPad(dst, src, DataCopyParams{...}, DataCopyPadParams{...})"
)
class DataCopyPadInShort(DataCopyPadParams, DataCopyPadIn):
    """The same with 16-bit fields, and a padding value that is the element's bit pattern."""

    def check(self, target: Target) -> None:
        self.check_short_fields()
        super().check(target)

    def given_pattern(self) -> bytes:
        return int(self.padding_value).to_bytes(8, "little")[: self.dst.dtype.sizeof()]


@instruction("data_copy_pad_in_mode", f"DataCopyPad<dst.dtype, mode>{_IN}", archs=(3510,))
class DataCopyPadInMode(DataCopyPadIn):
    """The same with a mode. Compact packs the bursts, and pads once after the last."""

    mode: PaddingMode = constant(PaddingMode)

    def padding_mode(self) -> PaddingMode:
        return self.mode


@instruction("data_copy_pad_out", f"DataCopyPad{_OUT}")
class DataCopyPadOut(_Unaligned, GmStore):
    """Copies exactly `block_len` bytes per burst to GM. In UB each burst takes whole blocks."""

    dst: Tensor = destination(Space.GM)
    src: Tensor = source(Space.UB)
    atomic_op: int = captured(State.ATOMIC_OP)
    atomic_dtype: int = captured(State.ATOMIC_DTYPE)

    def check(self, target: Target) -> None:
        super().check(target)
        self.check_bursts(target)

    def one_trip(self, target: Target) -> Iterable[Step]:
        length = self.block_len
        pitch = self.local_pitch(length, self.src_stride)
        bursts = Stride(self.block_count, length + self.dst_stride, pitch)
        yield self.stored(move(at(self.dst), at(self.src), length, bursts))


@instruction("data_copy_pad_out_short", "DataCopyPad(dst, src, DataCopyParams{...})")
class DataCopyPadOutShort(DataCopyPadOut):
    """The same with 16-bit fields."""

    def check(self, target: Target) -> None:
        self.check_short_fields()
        super().check(target)


@instruction("data_copy_pad_out_mode", f"DataCopyPad<dst.dtype, mode>{_OUT}", archs=(3510,))
class DataCopyPadOutMode(DataCopyPadOut):
    """The same with a mode. Compact reads the bursts back to back."""

    mode: PaddingMode = constant(PaddingMode)

    def padding_mode(self) -> PaddingMode:
        return self.mode
