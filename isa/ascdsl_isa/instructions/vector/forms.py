"""The forms in which a call can say which lanes work, and the mask state that they share.

A *family* such as Binary declares tensors, strides and a meaning in terms of `lanes`. Its
`define` makes one operation of it, with one instruction for each form:

    add         the first `count` elements
    add.masked  the first `mask` lanes of every repeat
    add.bits    the lanes whose bits are set, in every repeat
    add.preset  whatever set_vector_mask chose
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from string import Template
from typing import Any, ClassVar

import attrs

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import completed, enrol, shared_operands
from ascdsl_isa.instructions.definition.operands import captured, number
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.definition.settings import MASK_COUNTER
from ascdsl_isa.instructions.definition.steps import VectorWork
from ascdsl_isa.instructions.scalar_unit import DEFAULT_MASK
from ascdsl_isa.instructions.vector.base import MAX_COUNT, VectorInstruction
from ascdsl_isa.instructions.vector.lanes import Grid, Lanes, Walk, first_bits
from ascdsl_isa.instructions.vector.types import Types
from ascdsl_isa.machine.core import Space, State
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import REPEAT_BYTES, signed_word
from ascdsl_isa.machine.target import Target

_WORD = first_bits(64)


def mask_state(mask: int) -> dict[State, int]:
    """The two signed halves in which a core holds a mask of 128 bits."""
    low, high = signed_word(mask), signed_word(mask >> 64)
    return {State.MASK_LOW: low, State.MASK_HIGH: high, State.MASK_SET: 1}


class Lanewise(VectorInstruction):
    """An instruction that works through repeats of 256 bytes."""

    counted_call: ClassVar[str | None] = None
    """The C++ arguments of the count form, if it has one."""
    strided_call: ClassVar[str | None] = None
    """Those of the other forms, with `$mask` for the mask. Without it, the mask is preset."""
    preset_types: ClassVar[str | None] = "dst.dtype"
    """The C++ template arguments before isSetMask, if it has that parameter."""
    strides: ClassVar[Mapping[str, Any]] = {}
    """The fields that the masked forms add. A stride that is absent is that of packed data."""

    repeat_times = 1

    @functools.cached_property
    def width(self) -> int:
        """Lanes in one repeat. The widest element type sets it."""
        return REPEAT_BYTES * 8 // self.bits

    @functools.cached_property
    def lanes(self) -> Lanes:
        return self.chosen_lanes()

    def chosen_lanes(self) -> Lanes:
        raise NotImplementedError

    def counter_lanes(self, count: int) -> Lanes:
        """What a mask means in counter mode."""
        return Lanes.counted(self.width, count)

    def walk(self, tensor: Tensor) -> Walk:
        packed = tensor.dtype.bytes(self.width) // BLOCK_BYTES
        block = getattr(self, f"{tensor.operand}_blk_stride", 1)
        repeat = getattr(self, f"{tensor.operand}_rep_stride", packed)
        return Walk(tensor, self.lanes.width, block * BLOCK_BYTES, repeat * BLOCK_BYTES)

    def grid(self, tensor: Tensor) -> Grid:
        return Grid(self.lanes, self.walk(tensor))

    def check(self, target: Target) -> None:
        if self.lanes.repeats > target.sizes[Space.UB] // BLOCK_BYTES:
            raise Fault(
                Kind.BOUNDS,
                f"{self.mnemonic}: {self.lanes.count} elements do not fit in the "
                f"{target.sizes[Space.UB]} bytes of UB; work on one tile at a time",
            )
        if self.lanes.count and getattr(self, "dst_blk_stride", 1) == 0:
            dst = self.data()[0]
            if self.lanes.mask >> dst.dtype.c0:
                raise Fault(
                    Kind.RANGE,
                    f"{self.mnemonic}: dst_blk_stride is 0, so the blocks of a repeat overwrite "
                    "one another; 1 writes them side by side",
                )

    def warnings(self, target: Target) -> Iterable[Fault]:
        if target.arch == 3510 and not self.lanes.count:
            yield Fault(
                Kind.RANGE,
                f"{self.mnemonic} has no element to work on, and {target.name} does not promise "
                "that such a call does nothing; skip it",
            )

    def changes(self, target: Target) -> Mapping[State, int]:
        """On dav-2201, a count form leaves every lane on in normal mode, and a masked form leaves
        its mask. On dav-3510 only a bit mask is left.
        """
        return self.left_by_form(target)

    def left_by_form(self, target: Target) -> Mapping[State, int]:
        raise NotImplementedError

    def work_rate(self) -> str:
        return self.rate

    def vector_work(self, target: Target) -> Iterable[VectorWork]:
        repeats = self.lanes.repeats
        declared = {operand.name: operand for operand in self.operands}
        blocks = [(declared[t.operand], self.walk(t).blocks(repeats)) for t in self.data()]
        reads = tuple(region for operand, region in blocks if operand.reads)
        writes = tuple(region for operand, region in blocks if operand.writes)
        yield VectorWork(self.work_rate(), self.bits, repeats, reads, writes)

    @classmethod
    def define(
        cls, mnemonic: str, name: str, doc: str, types: Types, *, template: str = "", **traits: Any
    ) -> Forms:
        """Registers an operation of this family. `traits` replace the family's class variables.

        `name` is its name in C++, and `template` any template arguments that always follow it.
        """
        family: type[Lanewise] = type(name, (cls,), traits)
        namespace = {"__doc__": doc, "__module__": cls.__module__, "types": types, **traits}

        def add_form(form: type[Lanewise], suffix: str, call: str, *more: str) -> type[Lanewise]:
            arguments = ", ".join(filter(None, (template, *more)))
            spelling = f"{name}<{arguments}>({call})" if arguments else f"{name}({call})"
            fields = _combine(cls, form)  # type: ignore[arg-type]
            definition = type(name + form.__name__, (fields,), namespace)
            return enrol(definition, mnemonic + suffix, spelling, types.archs)

        made: dict[str, type[Lanewise]] = {}
        if family.counted_call:
            made["counted"] = add_form(Counted, "", family.counted_call)
        if family.strided_call and "$mask" not in family.strided_call:
            made["preset"] = add_form(Preset, "", family.strided_call)
        elif family.strided_call:
            call = Template(family.strided_call).substitute
            made["masked"] = add_form(Masked, ".masked", call(mask="mask"))
            made["bits"] = add_form(Bits, ".bits", call(mask="mask"))
            if family.preset_types is not None:
                preset = call(mask="MASK_PLACEHOLDER")
                made["preset"] = add_form(Preset, ".preset", preset, family.preset_types, "false")
        return Forms(mnemonic, doc, **made)


@attrs.frozen
class Forms:
    """The instructions of one operation."""

    name: str
    doc: str
    counted: type[Lanewise] | None = None
    masked: type[Lanewise] | None = None
    bits: type[Lanewise] | None = None
    preset: type[Lanewise] | None = None


@functools.cache
def _combine(family: type[Lanewise], form: type[Lanewise]) -> type[Lanewise]:
    """One attrs class serves all of a family's operations, which keeps importing quick."""
    strides = {} if form is Counted else dict(family.strides)
    namespace = {**strides, "__annotations__": dict.fromkeys(strides, int)}
    return completed(type(family.__name__ + form.__name__, (form, family), namespace))


@shared_operands
class Counted(Lanewise):
    has_count = True

    count: int = number(0, MAX_COUNT, "elements")

    def chosen_lanes(self) -> Lanes:
        return Lanes.counted(self.width, self.count)

    def left_by_form(self, target: Target) -> Mapping[State, int]:
        return DEFAULT_MASK if target.arch == 2201 else {}


@shared_operands
class _UnderMask(Lanewise):
    mask_mode: int = captured(State.MASK_MODE)

    def mask_bits(self) -> int:
        """The mask register while it runs. In counter mode its low half is an element count."""
        raise NotImplementedError

    def relies_on(self, target: Target) -> Iterable[State]:
        return (State.MASK_MODE,)

    def chosen_lanes(self) -> Lanes:
        if self.mask_mode != MASK_COUNTER:
            return Lanes.masked(self.width, self.repeat_times, self.mask_bits())
        count = self.mask_bits() & _WORD
        if count > MAX_COUNT:
            raise Fault(
                Kind.RANGE,
                f"{self.mnemonic}: the mask is in counter mode, so its bits {count:#x} count "
                "elements; call set_mask_norm(), or set a count with MaskMode.COUNTER",
            )
        return self.counter_lanes(count)

    def left_by_form(self, target: Target) -> Mapping[State, int]:
        return mask_state(self.mask_bits()) if target.arch == 2201 else {}


@shared_operands
class Masked(_UnderMask):
    mask: int = number(0, MAX_COUNT, "elements")

    def mask_bits(self) -> int:
        counter = self.mask_mode == MASK_COUNTER
        return self.mask if counter else first_bits(min(self.mask, self.width))


@shared_operands
class Bits(_UnderMask):
    mask: tuple[int, ...] = number(0, _WORD, "bits", many=True)

    def mask_bits(self) -> int:
        return sum(word << 64 * place for place, word in enumerate(self.mask))

    def left_by_form(self, target: Target) -> Mapping[State, int]:
        kept = target.arch == 2201 or self.mask_mode != MASK_COUNTER
        return mask_state(self.mask_bits()) if kept else {}


@shared_operands
class Preset(_UnderMask):
    mask_low: int = captured(State.MASK_LOW)
    mask_high: int = captured(State.MASK_HIGH)
    mask_set: int = captured(State.MASK_SET)

    def relies_on(self, target: Target) -> Iterable[State]:
        return State.MASK_MODE, State.MASK_SET

    def mask_bits(self) -> int:
        mask = (self.mask_high & _WORD) << 64 | self.mask_low & _WORD
        return mask if self.mask_set else first_bits(128)

    def left_by_form(self, target: Target) -> Mapping[State, int]:
        return {}
