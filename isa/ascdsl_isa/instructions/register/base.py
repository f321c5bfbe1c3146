"""What every register instruction states.

A register is 256 bytes, and a mask is 256 bytes that are each 0 or 1. An instruction's meaning is
a formula of such bytes. The bytes that a load really needs, and the flow of undefined data, both
follow from that formula.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition import vectors
from ascdsl_isa.instructions.definition.instruction import completed, enrol
from ascdsl_isa.instructions.definition.operands import constant
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.definition.steps import Step
from ascdsl_isa.instructions.definition.vectors import (
    Vector,
    alternate,
    join,
    unsigned,
    where,
    zeros,
)
from ascdsl_isa.instructions.vector.saturation import OnHalves
from ascdsl_isa.instructions.vector.types import Pair, Types
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Pipe, Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import Target

REGISTER_BYTES = 256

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


class RegisterInstruction(OnHalves):
    types: ClassVar[Types] = ANY_TYPE
    rate: ClassVar[str] = "simple"
    masks: ClassVar[tuple[str, ...]] = ("mask",)
    """The fields that name mask registers. The one called `mask` governs the instruction."""
    integers: ClassVar[tuple[str, ...]] = ()
    """The fields that hold indices or places. The DSL takes either signedness for them."""
    typed_by: ClassVar[str | None] = None
    """The field that gives `dtype`, if its registers have different types."""
    by_value: ClassVar[tuple[str, ...]] = ()
    """The registers that C++ takes by value."""
    stays_in_blocks: ClassVar[bool] = False
    """Whether `compute` works on each block alone, and so on any number of blocks."""
    zeroes: ClassVar[bool] = True
    """For one that makes a mask, whether that is off wherever its own mask is off."""
    masks_sources: ClassVar[bool] = False
    """Whether the mask chooses among the lanes of the source, and not of the result."""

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
        return {name: None if name in self.masks else self.held_in(name) for name in names}

    def held_in(self, field: str) -> DType:
        return self.pair()[field.startswith("dst")]

    @classmethod
    def types_from(cls, held: Mapping[str, DType], given: Mapping[str, Any]) -> dict[str, DType]:
        """Its operands that are types, from what a call's registers and its tensor hold.

        `given` has the call's constants. Raises a Fault if the registers do not go together.
        """
        if not held:
            return {}
        first = cls.typed_by or next(iter(held))
        source = next((held[name] for name in held if name.startswith("src")), held[first])
        found = {"dtype": held[first], "from_dtype": source}
        tensors = {name: Tensor(name, name, Space.UB, dtype) for name, dtype in held.items()}
        known = {**given, **found}
        fields: dict[str, Any] = {
            each.name: (tensors if each.spaces else known).get(each.name, each.default)
            for each in cls.operands
        }
        form = cls(**fields)
        for field in (name for name in form.registers() if name in held):
            has, needs = held[field], form.held_in(field)
            if field in cls.integers and (has.floating or has.bits != needs.bits):
                needed = f"integers of {needs.bits} bits"
            elif field not in cls.integers and has is not needs:
                needed = f"{needs}, as {first} does" if needs is held[first] else str(needs)
            else:
                continue
            raise Fault(
                Kind.TYPE,
                f"{cls.mnemonic}: {field} holds {has}, but must hold {needed}; cast it first",
            )
        return {name: dtype for name, dtype in found.items() if name in fields}

    def inputs(self) -> list[str]:
        """The registers that `compute` takes, in order."""
        return [getattr(self, name) for name in self.registers() if name.startswith("src")]

    def outputs(self) -> list[str]:
        return [getattr(self, name) for name in self.registers() if name.startswith("dst")]

    def enabled(self, mask: Vector) -> Vector:
        """A mask's bytes as lanes. An element obeys the bit of its lowest byte."""
        return mask[:: self.bits // 8] > 0

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        """The outputs, from the lanes that are on, the inputs' bytes, and then any number.

        `on` may be used only as the condition of `where`, `only` or `put`, perhaps rearranged.
        """
        raise NotImplementedError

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


def as_words(held: Vector, size: int) -> Vector:
    return held.view(unsigned(8 * size))


def masked(result: Vector, on: Vector, old: Vector | None = None) -> Vector:
    """The result's elements where `on`, and the old ones or zeros elsewhere."""
    result = result.raw()
    return where(on, result, 0 if old is None else old.view(result.dtype))


def mask_register(lanes: Vector, size: int) -> Vector:
    """Each lane of `size` bytes sets the bit of its lowest byte."""
    return lanes.astype(unsigned(8 * size))


def lane_numbers(size: int) -> Vector:
    return vectors.constant(range(REGISTER_BYTES // size), dtypes.int32)


def padded(front: Vector) -> Vector:
    """A register that starts with these elements, and is zero after them."""
    held = front.raw()
    return join(held, zeros(REGISTER_BYTES // held.dtype.sizeof() - held.lanes, held.dtype))


def interleave(first: Vector, second: Vector) -> Sequence[Vector]:
    both = alternate(first, second)
    return both[: first.lanes], both[first.lanes :]


def de_interleave(first: Vector, second: Vector) -> Sequence[Vector]:
    both = join(first, second)
    return both[::2], both[1::2]
