"""The loop mode of dav-3510, which wraps two loops around every copy between GM and UB."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from ascdsl_isa.instructions.copy.rules import (
    U21,
    U40,
    DmaTransfer,
    require_multiple,
    require_range,
)
from ascdsl_isa.instructions.definition.instruction import instruction, shared_operands
from ascdsl_isa.instructions.definition.operands import captured, choice, number
from ascdsl_isa.instructions.definition.params import (
    Int,
    Params,
    struct,
)
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.definition.steps import Step
from ascdsl_isa.instructions.scalar_unit import OnScalarUnit
from ascdsl_isa.machine.core import Space, State
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.target import Target

__all__ = ["DataCopyMVType", "LoopModeParams"]


class DataCopyMVType(enum.IntEnum):
    """The direction of the copies that a loop mode applies to. OUT is GM."""

    UB_TO_OUT = 0
    OUT_TO_UB = 1


_SETTINGS = {
    DataCopyMVType.OUT_TO_UB: (State.LOOP_IN_SIZES, State.LOOP_IN_INNER, State.LOOP_IN_OUTER),
    DataCopyMVType.UB_TO_OUT: (State.LOOP_OUT_SIZES, State.LOOP_OUT_INNER, State.LOOP_OUT_OUTER),
}
# Each setting holds two numbers, the second in its low 21 bits. Sizes also have a bit for "on".
_LOW, _ON = U21 + 1, 1 << 42


@struct()
class LoopModeParams(Params):
    """Two loops around a copy, loop 1 inside loop 2. A stride goes from start to start."""

    loop1_size: Int = number(0, U21, "trips")
    loop2_size: Int = number(0, U21, "trips")
    loop1_src_stride: Int = number(0, U40, "bytes")
    loop1_dst_stride: Int = number(0, U40, "bytes")
    loop2_src_stride: Int = number(0, U40, "bytes")
    loop2_dst_stride: Int = number(0, U40, "bytes")


@instruction("set_loop_mode_para", "SetLoopModePara(LoopModeParams{...}, direction)", archs=(3510,))
class SetLoopModePara(LoopModeParams, OnScalarUnit):
    """Repeats later copies in this direction: loop 1 inside loop 2, each moving both operands."""

    direction: DataCopyMVType = choice(DataCopyMVType)

    def _strides(self) -> list[tuple[str, str]]:
        """Each loop's field for GM, and its field for UB."""
        gm, ub = ("src", "dst") if self.direction is DataCopyMVType.OUT_TO_UB else ("dst", "src")
        return [(f"loop{loop}_{gm}_stride", f"loop{loop}_{ub}_stride") for loop in (1, 2)]

    def check(self, target: Target) -> None:
        for _, in_ub in self._strides():
            require_range(self, in_ub, 0, U21, "in UB")
            require_multiple(self, in_ub, BLOCK_BYTES, "in UB")

    def changes(self, target: Target) -> Mapping[State, int]:
        sizes = _ON + self.loop2_size * _LOW + self.loop1_size
        strides = [getattr(self, gm) * _LOW + getattr(self, ub) for gm, ub in self._strides()]
        return dict(zip(_SETTINGS[self.direction], (sizes, *strides), strict=True))


@instruction("reset_loop_mode_para", "ResetLoopModePara(direction)", archs=(3510,))
class ResetLoopModePara(OnScalarUnit):
    """Later copies in this direction run once again."""

    direction: DataCopyMVType = choice(DataCopyMVType)

    def changes(self, target: Target) -> Mapping[State, int]:
        return dict.fromkeys(_SETTINGS[self.direction], 0)


@shared_operands
class Looping(DmaTransfer):
    """A copy that the loop mode repeats."""

    loop_in_sizes: int = captured(State.LOOP_IN_SIZES)
    loop_in_inner: int = captured(State.LOOP_IN_INNER)
    loop_in_outer: int = captured(State.LOOP_IN_OUTER)
    loop_out_sizes: int = captured(State.LOOP_OUT_SIZES)
    loop_out_inner: int = captured(State.LOOP_OUT_INNER)
    loop_out_outer: int = captured(State.LOOP_OUT_OUTER)

    def relies_on(self, target: Target) -> Iterable[State]:
        yield from super().relies_on(target)
        if target.arch == 3510 and {self.src.space, self.dst.space} == {Space.GM, Space.UB}:
            yield State.LOOP_IN_SIZES if self.src.space is Space.GM else State.LOOP_OUT_SIZES

    def one_trip(self, target: Target) -> Iterable[Step]:
        raise NotImplementedError

    def steps(self, target: Target) -> Iterable[Step]:
        sizes, inner, outer = {
            (Space.GM, Space.UB): (self.loop_in_sizes, self.loop_in_inner, self.loop_in_outer),
            (Space.UB, Space.GM): (self.loop_out_sizes, self.loop_out_inner, self.loop_out_outer),
        }.get((self.src.space, self.dst.space), (0, 0, 0))
        if not sizes:
            yield from self.one_trip(target)
            return
        loops = list(zip(divmod(sizes % _ON, _LOW), (outer, inner), strict=True))

        def repeated(held: Any) -> Any:
            if isinstance(held, tuple):
                return tuple(map(repeated, held))
            if not isinstance(held, Region):
                return held
            axes = ((trips, divmod(both, _LOW)[held.space is Space.UB]) for trips, both in loops)
            return attrs.evolve(held, axes=(*axes, *held.axes))

        for step in self.one_trip(target):
            fields = attrs.asdict(step, recurse=False)
            yield attrs.evolve(step, **{name: repeated(held) for name, held in fields.items()})
