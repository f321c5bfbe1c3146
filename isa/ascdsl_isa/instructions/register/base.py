"""What every register instruction states.

A register is 256 bytes, and a mask is 256 bytes that are each 0 or 1. Meanings work on arrays of
such rows, one row for each issue of the instruction; a single row stands for all of them.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import Instruction, completed, enrol
from ascdsl_isa.instructions.definition.operands import constant
from ascdsl_isa.instructions.definition.steps import NDArray, Step
from ascdsl_isa.instructions.vector.types import Pair, Types
from ascdsl_isa.machine.core import Pipe
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import Target

REGISTER_BYTES = 256

EVERY_LANE = np.ones((1, 1), bool)
"""Stands for a mask that is known to enable every lane, so that meanings can skip it."""

ANY_TYPE = Types(
    "",
    "int8 uint8 int16 uint16 half bfloat16 int32 uint32 float32 int64 uint64 "
    "fp8_e4m3fn fp8_e5m2 fp8_e8m0",
)
UP_TO_WORDS = Types("", "int8 uint8 int16 uint16 half bfloat16 int32 uint32 float32")


class MaskMergeMode(enum.IntEnum):
    """What a result holds in the lanes that are off: the old value, or zero."""

    UNKNOWN = 0
    MERGING = 1
    ZEROING = 2


def register() -> Any:
    """The name of a register. A field called dst... is written, and one called src... is read."""
    return constant(str)


class Enabled(NamedTuple):
    """What is known of each lane of an instruction's mask, without the data."""

    may: NDArray
    must: NDArray
    tainted: NDArray


class RegisterInstruction(Instruction):
    types: ClassVar[Types] = ANY_TYPE
    rate: ClassVar[str] = "simple"
    masks: ClassVar[tuple[str, ...]] = ("mask",)
    """The fields that name mask registers. The one called `mask` governs the instruction."""

    dtype: DType

    def pipe(self, target: Target) -> Pipe:
        return Pipe.V

    def pair(self) -> Pair:
        return self.dtype, self.dtype

    def check_form(self, target: Target) -> None:
        self.types.check(self.mnemonic, self.pair(), target)

    def steps(self, target: Target) -> Iterable[Step]:
        raise Fault(Kind.TYPE, f"{self.mnemonic} works only inside a function run by vf_call")

    def work_rate(self) -> str:
        return self.rate

    @property
    def bits(self) -> int:
        return max(dtype.bits for dtype in self.pair())

    def registers(self) -> dict[str, DType | None]:
        """The fields that name registers, each with its element type, or None for a mask."""
        names = [operand.name for operand in self.operands if operand.type is str]
        return {
            name: None if name in self.masks else self.pair()[name.startswith("dst")]
            for name in names
        }

    def inputs(self) -> list[str]:
        """The registers that `compute` takes, in order."""
        return [getattr(self, name) for name in self.registers() if name.startswith("src")]

    def outputs(self) -> list[str]:
        return [getattr(self, name) for name in self.registers() if name.startswith("dst")]

    def enabled(self, mask: NDArray) -> NDArray:
        """A mask's bytes as lanes. An element obeys the bit of its lowest byte."""
        return mask[:, :: self.bits // 8].astype(bool)

    def compute(self, on: NDArray, *inputs: Any) -> Sequence[NDArray]:
        """The outputs, from the lanes that are on, the inputs, and then any scalar or tensor.

        It must not change its inputs.
        """
        raise NotImplementedError

    def taint(self, on: Enabled, *inputs: NDArray) -> Sequence[NDArray]:
        """Which bytes of the outputs depend on the bytes of the inputs that are not zero.

        Both the flow of undefined data and the bytes that a load really needs follow from this.
        The default suits an instruction that only moves bytes about, and has no mask.
        """
        return self.compute(EVERY_LANE, *inputs)

    @classmethod
    def define(cls, mnemonic: str, ascendc: str, doc: str, **traits: Any) -> type[Self]:
        """Registers one operation of a family. `traits` replace the family's class variables."""
        mnemonic, spelling = f"reg.{mnemonic}", ascendc and f"Reg::{ascendc}"
        namespace = {"__doc__": doc, "__module__": cls.__module__, **traits}
        definition = type(mnemonic, (_completed(cls),), namespace)  # type: ignore[arg-type]
        return enrol(definition, mnemonic, spelling, (3510,))


@functools.cache
def _completed(family: type[RegisterInstruction]) -> type[RegisterInstruction]:
    """One attrs class serves all of a family's operations, which keeps importing quick."""
    return completed(type(family.__name__, (family,), {}))


def as_bytes(elements: NDArray) -> NDArray:
    return np.ascontiguousarray(elements).view(np.uint8)


def as_words(held: NDArray, size: int) -> NDArray:
    return held.view(f"u{size}")


def masked(result: NDArray, on: NDArray, old: NDArray | None = None) -> NDArray:
    """A register of the result's elements where `on`, and of the old ones or zeros elsewhere."""
    if on is EVERY_LANE:
        return as_bytes(result)
    size = REGISTER_BYTES // on.shape[1]
    elsewhere = 0 if old is None else as_words(old, size)
    return as_bytes(np.where(on, as_words(as_bytes(result), size), elsewhere))


def touched(held: NDArray, size: int) -> NDArray:
    """For each lane of `size` bytes, whether any of them is tainted."""
    return np.asarray(as_words(held, size) != 0)


def spread(lanes: NDArray, size: int) -> NDArray:
    """Taints every byte of the tainted lanes."""
    whole = np.broadcast_to(lanes, (len(lanes), REGISTER_BYTES // size))
    return whole.repeat(size, axis=1).view(np.uint8)
