"""Instructions that the scalar unit carries out itself."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import Instruction, instruction
from ascdsl_isa.instructions.definition.operands import (
    captured,
    constant,
    destination,
    mention,
    source,
    value,
)
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.definition.settings import MASK_NORMAL, left_changed
from ascdsl_isa.instructions.definition.steps import Step, Touch
from ascdsl_isa.instructions.definition.sync import Drain, Flush, Sync
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import BOTH_UNITS, Pipe, Space, State, Unit
from ascdsl_isa.machine.target import Target

DEQ_SCALE_IS_SET, _HALF_ONE = 1 << 16, 0x3C00
DEFAULT_MASK = {
    State.MASK_MODE: MASK_NORMAL,
    State.MASK_LOW: -1,
    State.MASK_HIGH: -1,
    State.MASK_SET: 1,
}


class OnScalarUnit(Instruction):
    def pipe(self, target: Target) -> Pipe:
        return Pipe.S


@instruction("declare", "")
class Declare(OnScalarUnit):
    """Marks where a tensor is placed. It takes no time, but the tensor must fit its buffer."""

    tensor: Tensor = mention(*Space)

    def relocatable(self, target: Target) -> bool:
        return True

    def alignment(self, tensor: Tensor, target: Target) -> int:
        return 1


class ScalarAccess(OnScalarUnit):
    """Reads or writes one element. The address is dynamic, and the access happens at issue."""

    def check_form(self, target: Target) -> None:
        (tensor,) = self.tensors()
        dtype = tensor.dtype
        if dtype.bits < (16 if dtype.floating else 8):
            raise Fault(
                Kind.TYPE,
                f"the scalar unit has no {dtype}; reinterpret {tensor.name} as {dtypes.uint8}",
            )

    def alignment(self, tensor: Tensor, target: Target) -> int:
        return tensor.dtype.sizeof()


@instruction("get_value", "src.GetValue(0)")
class GetValue(ScalarAccess):
    """Reads one element into a register."""

    src: Tensor = source(Space.GM, Space.UB, Space.SPR)

    def steps(self, target: Target) -> Iterable[Step]:
        yield Touch(reads=(self.src.elements(1),))


@instruction("set_value", "dst.SetValue(0, scalar)")
class SetValue(ScalarAccess):
    """Writes one element. A write to GM stays in the core's cache until it is flushed."""

    dst: Tensor = destination(Space.GM, Space.UB)
    scalar: None = value()

    def steps(self, target: Target) -> Iterable[Step]:
        yield Touch(writes=(self.dst.elements(1),))


@instruction("flush_cache", "DataCacheCleanAndInvalid<dst.dtype, CacheLine(entire)>(dst)")
class FlushCache(OnScalarUnit):
    """Writes back and invalidates the scalar cache's line at `dst`, or the entire cache."""

    dst: Tensor = mention(Space.GM)
    entire: bool = constant(bool, default=False)

    def sync(self, target: Target) -> Sync:
        return Flush(self.entire)


@instruction("get_system_cycle", "GetSystemCycle()")
class GetSystemCycle(OnScalarUnit):
    """Reads the modelled system counter into a register. It does not wait for the pipes."""


@instruction("init_soc_state", "InitSocState()")
class InitSocState(OnScalarUnit):
    """Resets the vector mask and the atomic mode, which the previous kernel may have changed."""

    def changes(self, target: Target) -> Mapping[State, int]:
        """It also zeroes the padding and the boundary of 3D loads. On dav-3510 it also ends the
        loop mode, turns HF32 off, resets bits 59 and 60 of CTRL, and sets the scale of
        `set_deq_scale` to 1.
        """
        both = {**DEFAULT_MASK, State.ATOMIC_OP: 0, State.LOAD_PADDING: 0}
        if target.arch == 2201:
            return both | {State.LOAD_BOUNDARY: 0}
        cleared = (
            State.HF32,
            State.HF32_TIES_AWAY,
            State.LOOP_IN_SIZES,
            State.LOOP_OUT_SIZES,
            State.CAST_BY_TRAIT,
            State.CAST_WRAPS,
        )
        return both | dict.fromkeys(cleared, 0) | {State.DEQ_SCALE: DEQ_SCALE_IS_SET | _HALF_ONE}


@instruction("end_block", "")
class EndBlock(OnScalarUnit):
    """Waits for every pipe. The machine issues it when a block returns."""

    mask_mode: int = captured(State.MASK_MODE)
    mask_set: int = captured(State.MASK_SET)
    atomic_op: int = captured(State.ATOMIC_OP)
    hf32: int = captured(State.HF32)
    hf32_ties_away: int = captured(State.HF32_TIES_AWAY)
    loop_in_sizes: int = captured(State.LOOP_IN_SIZES)
    loop_out_sizes: int = captured(State.LOOP_OUT_SIZES)
    load_repeat: int = captured(State.LOAD_REPEAT)
    cast_by_trait: int = captured(State.CAST_BY_TRAIT)
    cast_wraps: int = captured(State.CAST_WRAPS)
    half_saturates: int = captured(State.HALF_SATURATES)

    def units(self, target: Target) -> frozenset[Unit]:
        return BOTH_UNITS

    def sync(self, target: Target) -> Sync:
        return Drain(ends_block=True)

    def warnings(self, target: Target) -> Iterable[Fault]:
        for operand in self.operands:
            if operand.state is not None and (
                fault := left_changed(operand.state, getattr(self, operand.name))
            ):
                yield fault
