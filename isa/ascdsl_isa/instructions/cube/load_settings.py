"""The sticky settings that a 3D load reads."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.copy.padded_copies import float_bits
from ascdsl_isa.instructions.copy.rules import U8, U16, U32, require_multiple
from ascdsl_isa.instructions.definition.instruction import Instruction, instruction
from ascdsl_isa.instructions.definition.operands import constant, number, scalar
from ascdsl_isa.instructions.definition.params import (
    Field,
    Int,
    Params,
    RunTimeValue,
    python_only,
    struct,
)
from ascdsl_isa.instructions.scalar_unit import OnScalarUnit
from ascdsl_isa.machine.core import State
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType
from ascdsl_isa.machine.granules import signed_word
from ascdsl_isa.machine.target import Target

__all__ = ["LoadDataRepeatParam", "LoadDataRepeatParamWithStride"]

_MAP_BITS, _REPEAT_BITS = (16, 16, 8, 8, 8, 8), (16, 8, 8, 32)
_SMALLEST_BOUNDARY = 1024


def _packed(fields: Sequence[int], widths: Sequence[int]) -> int:
    """The first field has the lowest bits."""
    places = itertools.accumulate(widths, initial=0)
    return signed_word(sum(field << place for field, place in zip(fields, places, strict=False)))


def _unpacked(setting: int, widths: Sequence[int]) -> Iterator[int]:
    for width in widths:
        yield setting & (1 << width) - 1
        setting >>= width


class FeatureMap(NamedTuple):
    """An image's size and the padding around it, in pixels."""

    height: int
    width: int
    left: int
    right: int
    top: int
    bottom: int

    def pack(self) -> int:
        return _packed(self, _MAP_BITS)

    @classmethod
    def unpack(cls, setting: int) -> FeatureMap:
        return cls(*_unpacked(setting, _MAP_BITS))

    @staticmethod
    def check_pad_list(owner: Instruction, pad_list: tuple[int, ...]) -> None:
        if len(pad_list) != 4:
            raise Fault(
                Kind.TYPE,
                f"{owner.mnemonic}: pad_list has {len(pad_list)} numbers; give four: left, right, "
                "top and bottom",
            )


class Repeat(NamedTuple):
    """How a 3D load repeats. The setting's default of 0 stands for one repeat."""

    stride: int
    times: int
    along_k: int
    dst_stride: int

    def pack(self) -> int:
        return _packed(self._replace(times=self.times ^ 1), _REPEAT_BITS)

    @classmethod
    def unpack(cls, setting: int) -> Repeat:
        stride, times, along_k, dst_stride = _unpacked(setting, _REPEAT_BITS)
        return cls(stride, times ^ 1, along_k, dst_stride)


@struct("repeat_stride repeat_time repeat_mode")
class LoadDataRepeatParam(Params):
    """How later 3D loads repeat their window."""

    repeat_time: Int = number(0, U8, "windows", default=1)
    repeat_stride: Int = number(0, U16, "fractals", default=0)
    """The windows' pitch: in 16 rows along M, or in 32 bytes along K."""
    repeat_mode: Int = number(0, 1, "0 along M, 1 along K", default=0)
    dst_stride: Field[Any, int | RunTimeValue | None] = python_only(None)
    """On dav-3510, as in LoadDataRepeatParamWithStride."""


@instruction("set_load_data_repeat", "SetLoadDataRepeat(LoadDataRepeatParam{repeat_stride, ...})")
class SetLoadDataRepeat(LoadDataRepeatParam, OnScalarUnit):
    """Makes later 3D loads move several windows, which join into one matrix."""

    listed_last = "repeat_time repeat_mode"

    def repeat(self) -> Repeat:
        return Repeat(self.repeat_stride, self.repeat_time, self.repeat_mode, 0)

    def changes(self, target: Target) -> Mapping[State, int]:
        return {State.LOAD_REPEAT: self.repeat().pack()}


@struct()
class LoadDataRepeatParamWithStride(Params):
    """How later 3D loads repeat their window and lay out their result, on dav-3510."""

    repeat_stride: Int = number(0, U16, "fractals", default=0)
    repeat_time: Int = number(0, U8, "windows", default=1)
    repeat_mode: Int = number(0, 1, "0 along M, 1 along K", default=0)
    dst_stride: Field[Any, int | RunTimeValue | None] = number(0, U16, "fractals")
    """Pitch of the result's columns of fractals."""


@instruction(
    "set_load_data_repeat_with_stride",
    "SetLoadDataRepeatWithStride(LoadDataRepeatParamWithStride{...})",
    archs=(3510,),
)
class SetLoadDataRepeatWithStride(LoadDataRepeatParamWithStride, SetLoadDataRepeat):
    """The same, and sets the pitch between the result's columns of fractals."""

    def repeat(self) -> Repeat:
        return super().repeat()._replace(dst_stride=self.dst_stride)


@instruction("set_fmatrix", "SetFmatrix(l1_h, l1_w, pad_list, FmatrixMode::FMATRIX_LEFT)")
class SetFmatrix(OnScalarUnit):
    """Describes the feature map for later 3D loads that do not describe it themselves."""

    l1_h: int = number(1, 32767, "pixels")
    l1_w: int = number(1, 32767, "pixels")
    pad_list: tuple[int, ...] = number(0, U8, "left, right, top, bottom", many=True)

    def check_form(self, target: Target) -> None:
        FeatureMap.check_pad_list(self, self.pad_list)

    def changes(self, target: Target) -> Mapping[State, int]:
        return {State.LOAD_FMATRIX: FeatureMap(self.l1_h, self.l1_w, *self.pad_list).pack()}


@instruction("set_load_data_padding_value", "SetLoadDataPaddingValue<dtype>(pad_value)")
class SetLoadDataPaddingValue(OnScalarUnit):
    """Sets the padding value for later 3D loads that do not set it themselves."""

    pad_value: int | float = scalar()
    dtype: DType = constant(DType)

    def changes(self, target: Target) -> Mapping[State, int]:
        return {State.LOAD_PADDING: float_bits(self.pad_value)}


@instruction("set_load_data_boundary", "SetLoadDataBoundary(boundary)", archs=(2201,))
class SetLoadDataBoundary(OnScalarUnit):
    """Makes later 3D loads go on from the start of L1 when they reach this address."""

    boundary: int = number(0, U32, "bytes; 0 for none")

    def check(self, target: Target) -> None:
        if 0 < self.boundary < _SMALLEST_BOUNDARY:
            raise Fault(
                Kind.RANGE,
                f"{self.mnemonic}: boundary is {self.boundary}, but must be 0 for none, or at "
                f"least {_SMALLEST_BOUNDARY}",
            )
        require_multiple(self, "boundary", BLOCK_BYTES, "bytes")

    def changes(self, target: Target) -> Mapping[State, int]:
        return {State.LOAD_BOUNDARY: self.boundary}
