"""Gives registers their final names. Values of one variable share a register where they can."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import attrs

from ascdsl.language.context import Origin, Purpose
from ascdsl_isa.instructions.scalar_unit import Declare
from ascdsl_isa.program.ir import (
    Assign,
    Body,
    Break,
    Continue,
    For,
    If,
    Inlined,
    Return,
    Statement,
    While,
    bodies,
    issues,
    walk,
)
from ascdsl_isa.program.rewriting import read
from ascdsl_isa.program.scalar import Array, Reg, Type
from ascdsl_isa.program.traversal import written_by

_TRIES = 16
"""How many earlier groups of its family a group tries to join."""


class _Exits(NamedTuple):
    """The registers that are live where each kind of jump lands, as bit sets."""

    stop: int = 0
    skip: int = 0
    leave: int = 0


class _Liveness:
    """Finds, for each register, those that are live where it is set."""

    def __init__(self, body: Body, reads: Mapping[int, list[str]]) -> None:
        """`reads` has the names that each statement reads, by its id."""
        self._bit: dict[str, int] = collections.defaultdict(lambda: 1 << len(self._bit))
        self._reads = {key: self.bits(names) for key, names in reads.items()}
        self._equal: dict[int, int] = {}
        """For each copy, the registers that already hold its value."""
        for block in (body, *(inner for each in walk(body) for inner in bodies(each))):
            self._find_equal(block)
        self.conflicts: dict[str, int] = collections.defaultdict(int)
        self._live_before(body, 0, _Exits(), record=True)

    def bits(self, names: Iterable[str]) -> int:
        return sum(map(self._bit.__getitem__, set(names)))

    def _find_equal(self, block: Body) -> None:
        previous = 0
        for statement in block:
            match statement:
                case Assign(destination=Reg(name=name), value=Reg()):
                    source = self._reads[id(statement)]
                    equal = self._equal[id(statement)] = previous if previous & source else source
                    previous = equal | self.bits([name])
                case _:
                    previous = 0

    def _live_before(self, body: Body, live: int, exits: _Exits, record: bool) -> int:
        for statement in reversed(body):
            reads = self._reads[id(statement)]
            if type(statement) is Assign and type(statement.destination) is Reg:
                live = self._before_setting(statement.destination, statement, live, record)
            elif isinstance(statement, If):
                sides = (statement.then, statement.otherwise)
                then, otherwise = (self._live_before(side, live, exits, record) for side in sides)
                live = then | otherwise
            elif isinstance(statement, Inlined):
                live = self._live_before(statement.body, live, _Exits(leave=live), record)
            elif isinstance(statement, For | While):
                live = self._live_before_loop(statement, live, exits, record)
            elif isinstance(statement, Break | Continue | Return):
                live = exits[(Break, Continue, Return).index(type(statement))]
            elif isinstance(register := written_by(statement), Reg):
                live = self._before_setting(register, statement, live, record)
            live |= reads
        return live

    def _before_setting(self, register: Reg, statement: Statement, live: int, record: bool) -> int:
        live &= ~self._bit[register.name]
        if record:
            self.conflicts[register.name] |= live & ~self._equal.get(id(statement), 0)
        return live

    def _live_before_loop(self, loop: For | While, after: int, exits: _Exits, record: bool) -> int:
        # What a second trip needs, the first needs too, so one pass finds the head's set.
        head = self._live_before(loop.body, 0, _Exits(after, 0, exits.leave), record=False)
        counter = self.bits([loop.counter.name]) if isinstance(loop, For) else 0
        head |= after if counter else 0
        if record:
            self._live_before(loop.body, head | counter, _Exits(after, head, exits.leave), True)
            if isinstance(loop, For):
                self.conflicts[loop.counter.name] |= head & ~counter
        return head & ~counter


@attrs.define(eq=False)
class _Group:
    """Registers that will share a name."""

    family: tuple[str, Type, object]
    members: list[str]
    bits: int
    conflicts: int

    def absorb(self, other: _Group) -> bool:
        clash = self.conflicts & other.bits or other.conflicts & self.bits
        if clash or other is self or other.family != self.family:
            return False
        self.members += other.members
        self.bits |= other.bits
        self.conflicts |= other.conflicts
        return True


def final_names(body: Body, origins: Mapping[str, Origin], inputs: Sequence[Reg]) -> dict[str, Reg]:
    """The register that each one becomes."""
    statements = list(walk(body))
    reads = {id(statement): read(statement) for statement in statements}
    liveness = _Liveness(body, reads)
    defined = [*inputs, *(storage for each in statements if (storage := written_by(each)))]
    names = dict.fromkeys(register.name for register in defined)
    # Inputs, arrays and the addresses of tensors keep one meaning throughout.
    alone = {name for i in issues(body) if i.instruction is Declare for name in read(i)}
    alone = {name for name in alone if origins[name].purpose is not Purpose.JOIN}
    alone |= {each.name for each in defined if isinstance(each, Array)}
    alone |= {each.name for each in inputs}
    alone |= {name for each in reads.values() for name in each} - names.keys()

    group_of: dict[str, _Group] = {}
    for name in [*names, *sorted(alone - names.keys())]:
        kind = name if name in alone else origins[name].purpose is Purpose.COUNTER
        family = origins[name].name, origins[name].type, kind
        group_of[name] = _Group(family, [name], liveness.bits([name]), liveness.conflicts[name])

    for statement in statements:
        match statement:
            case Assign(destination=Reg(name=one), value=Reg(name=other)):
                if group_of[one].absorb(absorbed := group_of[other]):
                    group_of |= dict.fromkeys(absorbed.members, group_of[one])
    families: dict[object, list[_Group]] = collections.defaultdict(list)
    for group in dict.fromkeys(group_of.values()):
        if not any(earlier.absorb(group) for earlier in families[group.family][-_TRIES:]):
            families[group.family].append(group)
    return _named([group for family in families.values() for group in family])


def _named(groups: Sequence[_Group]) -> dict[str, Reg]:
    plain = {group.family[0] for group in groups}
    suffixes: dict[str, itertools.count[int]] = {}
    names: dict[str, Reg] = {}
    for group in groups:
        name, type_, _ = group.family
        if name in suffixes:
            numbered = (f"{name}_{number}" for number in suffixes[name])
            name = next(each for each in numbered if each not in plain)
        else:
            suffixes[name] = itertools.count(1)
        names |= dict.fromkeys(group.members, Reg(name, type_))
    return names
