"""From one call on registers, as the C++ program describes it, to register instructions."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ascdsl_backends.ascendc.register_header import constants_of, registers_of
from ascdsl_backends.ascendc.vocabulary import VENDOR, members
from ascdsl_isa.diagnostics import Fault, Kind, Site
from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.instructions.register import indexed, masks, shuffles, transfers
from ascdsl_isa.instructions.register.base import ANY_TYPE, REGISTER_BYTES, RegisterInstruction
from ascdsl_isa.instructions.register.conversions import RegLayout
from ascdsl_isa.instructions.register.lanewise import flushing
from ascdsl_isa.instructions.vector.rounding import RoundMode
from ascdsl_isa.machine.dtypes import DTYPES, DType, uint8, uint32, uint64
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program import binding
from ascdsl_isa.program.instruction_set import INSTRUCTIONS
from ascdsl_isa.program.ir import Allocation, Issue, Ref
from ascdsl_isa.program.scalar import INT_MAX, INT_MIN, Expr

_HALF_LANES = REGISTER_BYTES // 8
_HALVED_TOO = (
    *(transfers.LOAD_ALIGN, transfers.LOAD, transfers.STORE_ALIGN, transfers.STORE),
    *(indexed.GATHER, indexed.SCATTER, shuffles.ARANGE),
)
"""The instructions that cross blocks, and still work on each half of the lanes alone."""


class Part(NamedTuple):
    """An instruction of a call, and how its offset and its number follow from the call's."""

    issue: Issue
    offset: int = 0
    added: int = 0
    low: int = INT_MIN
    high: int = INT_MAX
    rate: str | None = None
    """Replaces the instruction's own. An empty one costs nothing."""


def parts_of(
    statement: Mapping[str, Any], number: Expr, tensor: Allocation, site: Site, target: Target
) -> list[Part]:
    """Raises a Fault if the model has no such call."""
    definition = INSTRUCTIONS[statement["mnemonic"]]
    assert issubclass(definition, RegisterInstruction)
    given = dict(zip(registers_of(definition), statement["registers"], strict=True))
    constants = zip(constants_of(definition), statement["constants"], strict=False)
    operands: dict[str, Any] = {each.name: _constant(each.type, n) for each, n in constants}
    held = {
        name: _dtype(definition, each[0])
        for name, each in given.items()
        if name not in definition.masks
    }
    for each in definition.operands:
        if each.role is Role.TENSOR:
            held[each.name] = _dtype(definition, statement["dtype"])
            operands[each.name] = Ref((tensor,), held[each.name])
        elif each.role in (Role.NUMBER, Role.VALUE):
            operands[each.name] = number
        elif each.type is DType and not held and statement["dtype"]:
            operands[each.name] = DTYPES[statement["dtype"]]
    registers = {name: [str(number) for number in numbers] for name, (_, *numbers) in given.items()}
    if getattr(definition, "has_algorithms", False) and statement["constants"][1]:
        definition = flushing(definition.mnemonic)
    builder = _Builder(definition, operands, held, site, target)
    return list(builder.parts(registers))


def _dtype(definition: type[RegisterInstruction], name: str | None) -> DType:
    if name is None:
        message = f"{definition.mnemonic}: ascdsl does not model registers of this element type"
        raise Fault(Kind.TYPE, message)
    dtype = DTYPES[name]
    # C++ has only the bits of these types, so a call that just moves them moves bytes.
    moves = definition.types is ANY_TYPE or issubclass(definition, transfers.LoadStore)
    return uint8 if moves and (dtype.bits == 4 or (dtype.floating and dtype.bits == 8)) else dtype


def _constant(kind: Any, number: int) -> Any:
    if not isinstance(kind, enum.EnumType):
        return number
    if number in members(kind):
        return members(kind)[number]
    name = VENDOR["more_members"][kind.__name__][number - len(kind)]
    if name != "UNKNOWN":
        raise Fault(Kind.TYPE, f"ascdsl does not model {kind.__name__}::{name}")
    return RoundMode.CAST_NONE


class _Builder:
    def __init__(
        self,
        definition: type[RegisterInstruction],
        operands: dict[str, Any],
        held: dict[str, DType],
        site: Site,
        target: Target,
    ) -> None:
        self._definition, self._operands, self._held = definition, operands, held
        self._site, self._target = site, target
        self._spare = (f"part{count}" for count in itertools.count())

    def parts(self, registers: Mapping[str, Sequence[str]]) -> Iterator[Part]:
        held, named = self._held, {name: each[0] for name, each in registers.items()}
        # An element of 64 bits has an index as wide here, of which only the low word counts.
        widens_index = (
            self._definition in (indexed.GATHER, indexed.SCATTER)
            and held["base"].bits == 64
            and (held["src_index"] is uint32 or len(registers["src_index"]) == 2)
        )
        if widens_index:
            held["src_index"] = uint64
        if any(len(each) == 2 for name, each in registers.items() if name != "src_index"):
            yield from self._priced_as_one(list(self._in_halves(registers)))
            return
        if widens_index:
            low, wide, unused = named["src_index"], next(self._spare), next(self._spare)
            yield self._shuffle(shuffles.INTERLEAVE, wide, unused, low, low)
            named["src_index"] = wide
        yield Part(self._issue(named))

    def _issue(self, registers: Mapping[str, str]) -> Issue:
        definition = self._definition
        operands = self._operands | definition.types_from(self._held, self._operands)
        return self._checked(definition, {**operands, **registers})

    def _checked(self, definition: type[RegisterInstruction], operands: Mapping[str, Any]) -> Issue:
        listed = (each.name for each in definition.operands if each.role is not Role.STATE)
        issue = Issue(definition, tuple((name, operands[name]) for name in listed), self._site)
        binding.sketch(issue, checked=False).check_form(self._target)
        return issue

    def _shuffle(self, definition: type[RegisterInstruction], *registers: str) -> Part:
        named = dict(zip(("dst0", "dst1", "src0", "src1"), registers, strict=True))
        return Part(self._checked(definition, {"dtype": uint32, **named}))

    def _priced_as_one(self, parts: list[Part]) -> Iterator[Part]:
        """On the chip, arithmetic on a pair is one short sequence, and nothing is shuffled."""
        first, second = (part for part in parts if part.issue.instruction is self._definition)
        form = binding.sketch(first.issue, checked=False)
        assert isinstance(form, RegisterInstruction)
        pair = f"{form.work_rate()}_pair"
        if form.bits == 64 and f"{pair}_64" in self._target.rates.vector.repeat_cycles_32:
            rates: dict[int, str | None] = {id(first): pair}
        else:
            rates = {id(first): None, id(second): None}
        return (part._replace(rate=rates.get(id(part), "")) for part in parts)

    def _in_halves(self, registers: Mapping[str, Sequence[str]]) -> Iterator[Part]:
        """A pair holds the low and the high words of 64 elements. Interleaving the two gives two
        registers of whole elements, and interleaving a mask or a narrow source with itself gives
        what goes with each of those.
        """
        definition, operands = self._definition, self._operands
        plain = all(each.name == "DIST_NORM" for key, each in operands.items() if key == "dist")
        halved = definition.stays_in_blocks and "data_block_stride" not in operands
        if not (plain and (halved or definition in _HALVED_TOO)) or operands.get("order"):
            raise Fault(
                Kind.TYPE,
                f"ascdsl does not model this form of {definition.mnemonic} with RegTraitNumTwo; "
                "use RegTraitNumOne",
            )
        if "layout_mode" in operands:
            operands["layout_mode"] = RegLayout.ZERO
        halves = {name: (next(self._spare), next(self._spare)) for name in registers}
        issues = [self._issue({name: each[at] for name, each in halves.items()}) for at in (0, 1)]
        form = binding.sketch(issues[0], checked=False)
        assert isinstance(form, RegisterInstruction)
        for name, (first, *rest) in registers.items():
            if name == "mask" or halves[name][0] in form.inputs():
                split = masks.INTERLEAVE if name in form.masks else shuffles.INTERLEAVE
                yield self._shuffle(split, *halves[name], first, *rest or [first])
        offset = REGISTER_BYTES * isinstance(form, transfers.Transfer)
        if definition is transfers.STORE:
            yield Part(issues[0], high=_HALF_LANES)
            yield Part(issues[1], offset, -_HALF_LANES, low=0)
        else:
            yield Part(issues[0])
            yield Part(issues[1], offset, _HALF_LANES * (definition is shuffles.ARANGE))
        for name, (first, *rest) in registers.items():
            if halves[name][0] in form.outputs():
                join = masks.DE_INTERLEAVE if name in form.masks else shuffles.DE_INTERLEAVE
                yield self._shuffle(join, first, *rest or [next(self._spare)], *halves[name])
