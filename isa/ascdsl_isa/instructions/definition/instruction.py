"""What every instruction definition states."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeVar, dataclass_transform

import attrs

from ascdsl_isa.diagnostics import Diagnostic, Fault
from ascdsl_isa.instructions.definition.implied import Implied
from ascdsl_isa.instructions.definition.operands import Operand, Role
from ascdsl_isa.instructions.definition.params import member_of
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.steps import RegisterCode, Step, VectorWork
from ascdsl_isa.instructions.definition.sync import Sync
from ascdsl_isa.machine.core import BOTH_UNITS, Pipe, Space, State, Unit
from ascdsl_isa.machine.target import Target

_PIPE_OWNERS = {Pipe.V: Unit.AIV, Pipe.M: Unit.AIC, Pipe.MTE1: Unit.AIC, Pipe.FIX: Unit.AIC}


class Instruction:
    """One AscendC call with concrete operands.

    Its methods are plain Python. They depend on nothing but its operands and the target, and change
    nothing, since a trace of one run stands in for others with other numbers. `pipe`, `units` and
    `check_form` also run at compile time, when only dtypes, spaces and constants are real. Ranges,
    alignment and bounds are checked for every instruction alike.
    """

    mnemonic: ClassVar[str]
    ascendc: ClassVar[str]
    """The call in C++, in terms of the operands: `Name<a>(b, Struct{...})`. See `spelling`."""
    archs: ClassVar[tuple[int, ...]]
    operands: ClassVar[tuple[Operand, ...]]
    listed_last: ClassVar[str] = ""
    """Operands to move to the end. The text form is released, so their order cannot change."""

    def __repr__(self) -> str:
        held = (f"{operand.name}={getattr(self, operand.name)!r}" for operand in self.operands)
        return f"{self.mnemonic}({', '.join(held)})"

    def pipe(self, target: Target) -> Pipe:
        raise NotImplementedError

    def units(self, target: Target) -> frozenset[Unit]:
        """The kinds of core on which it acts. Others skip it."""
        if (owner := _PIPE_OWNERS.get(self.pipe(target))) is not None:
            return frozenset([owner])
        owners = [tensor.space.unit for tensor in self.tensors() if tensor.space.unit is not None]
        return frozenset([max(owners)]) if owners else BOTH_UNITS

    def check_form(self, target: Target) -> None:
        """Raises a Fault if the target lacks this combination of dtypes, spaces and constants."""

    def check(self, target: Target) -> None:
        """Raises a Fault if the numbers or addresses break a rule that no field's range states."""

    def check_overlap(self, target: Target) -> None:
        """Raises a Fault if operands share bytes that they may not. They are within bounds."""

    def findings(self, target: Target) -> Iterable[Diagnostic]:
        """Errors at places inside it, which do not stop the launch."""
        return ()

    def warnings(self, target: Target) -> Iterable[Fault]:
        return ()

    def warnings_about(self, steps: Sequence[Step]) -> Iterable[Fault]:
        """Those that follow from its steps."""
        return ()

    def why_unwritten(self, region: Region) -> str:
        """A likely cause and its remedy, if this region that it reads was never written."""
        return ""

    def alignment(self, tensor: Tensor, target: Target) -> int:
        """The bytes that this operand's address must be a multiple of."""
        if tensor.space is Space.GM:
            return tensor.dtype.sizeof()
        return target.alignments.get(tensor.space, 1)

    def relocatable(self, target: Target) -> bool:
        """Whether one Operation may serve other on-chip addresses, by shifting its regions.

        Each region must then come from `Tensor.region`. Its rules and steps may look at an address
        only to check its alignment and bounds, and to see how two operands overlap.
        """
        return False

    def steps(self, target: Target) -> Iterable[Step]:
        """Its meaning, from which its footprint follows."""
        return ()

    def sync(self, target: Target) -> Sync | None:
        return None

    def changes(self, target: Target) -> Mapping[State, int]:
        """The settings that it leaves for later instructions."""
        return {}

    def relies_on(self, target: Target) -> Iterable[State]:
        """The settings that a previous kernel could have changed to its harm. See `settings`."""
        return ()

    def implied(self, target: Target) -> Implied:
        """The flags and barriers inside the vendor's call."""
        return Implied()

    def vector_work(self, target: Target) -> Iterable[VectorWork | RegisterCode]:
        """For an instruction on pipe V, what it costs. Other pipes are timed by their steps."""
        return ()

    def tensors(self) -> Iterator[Tensor]:
        for name, many in _tensor_operands(type(self)):  # type: ignore[arg-type]
            if many:
                yield from getattr(self, name) or ()
            elif (held := getattr(self, name)) is not None:
                yield held


@functools.cache
def _tensor_operands(definition: type[Instruction]) -> list[tuple[str, bool]]:
    return [(each.name, each.many) for each in definition.operands if each.role is Role.TENSOR]


INSTRUCTIONS: dict[str, type[Instruction]] = {}
"""The definitions so far, by mnemonic. `program.instruction_set` has them all."""

_Definition = TypeVar("_Definition", bound=type[Instruction])
_Class = TypeVar("_Class", bound=type)


@dataclass_transform(kw_only_default=True)
def instruction(
    mnemonic: str, ascendc: str, *, archs: tuple[int, ...] = (2201, 3510)
) -> Callable[[_Definition], _Definition]:
    """Makes a subclass of Instruction a frozen attrs class, and registers it."""

    def define(plain: _Definition) -> _Definition:
        return enrol(completed(plain), mnemonic, ascendc, archs)

    return define


@dataclass_transform(kw_only_default=True)
def shared_operands(base: _Class) -> _Class:
    """Lets a base class declare operands. It has no instances, so no methods are made for it."""
    return attrs.frozen(kw_only=True, slots=False, init=False, repr=False, eq=False)(base)


def completed(plain: _Definition) -> _Definition:
    """Makes a frozen attrs class whose fields are its operands."""
    complete = attrs.frozen(kw_only=True, slots=False, repr=False, field_transformer=_operands_only)
    definition: _Definition = complete(plain)
    definition.__repr__ = Instruction.__repr__  # type: ignore[method-assign]  # not a struct's
    definition.operands = tuple(
        attrs.evolve(field.metadata[Operand], name=field.name)
        for field in attrs.fields(definition)  # type: ignore[arg-type]
    )
    return definition


def _operands_only(cls: type, fields: list[attrs.Attribute[Any]]) -> list[attrs.Attribute[Any]]:
    """The operands of the bases, params structs among them, then the class's own, and last
    the settings.
    """
    found: dict[str, attrs.Attribute[Any]] = {}
    for base in reversed(cls.__mro__):
        for field in _own(fields) if base is cls else _inherited_from(base):
            found.pop(field.name, None)
            found[field.name] = field
        for name in vars(base).get("listed_last", "").split():
            found[name] = found.pop(name)
    return sorted(found.values(), key=lambda each: each.metadata[Operand].state is not None)


def _own(fields: Iterable[Any]) -> list[attrs.Attribute[Any]]:
    return [each for each in fields if not each.inherited and Operand in each.metadata]


def _inherited_from(base: type) -> Iterator[attrs.Attribute[Any]]:
    for field in _own(vars(base).get("__attrs_attrs__", ())):
        name, default = member_of(field).operand or field.name, field.metadata[Operand].default
        yield field.evolve(name=name, alias=name, default=default, kw_only=True, inherited=True)


def enrol(
    definition: _Definition, mnemonic: str, ascendc: str, archs: tuple[int, ...]
) -> _Definition:
    definition.mnemonic, definition.ascendc, definition.archs = mnemonic, ascendc, archs
    if INSTRUCTIONS.setdefault(mnemonic, definition) is not definition:
        raise ValueError(f"two instructions are called {mnemonic}")
    return definition
