"""The distinct operations that a kernel has issued.

A large kernel issues millions of instructions, but once addresses and data values are set aside
it has only hundreds of distinct ones. Each is elaborated once, in plain Python, and a row
refers to it by index. A Catalog outlives a launch, but serves one at a time.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

import attrs
import numpy as np

from ascdsl_backends.interpreter.native.tables import Table, grown, zeros
from ascdsl_backends.interpreter.stream import records
from ascdsl_backends.interpreter.stream.digest import digest, gm_use, on_chip_operands
from ascdsl_backends.interpreter.stream.implied import sites_within
from ascdsl_backends.interpreter.stream.records import Extent, IssuedOp, Relocation, SiteLayout
from ascdsl_backends.interpreter.stream.sites import IssueSite
from ascdsl_isa.allowances import is_allowed
from ascdsl_isa.diagnostics import Fault, Kind, Site
from ascdsl_isa.instructions.definition.implied import Implied
from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.instructions.definition.operation import Operation, elaborate
from ascdsl_isa.instructions.synchronisation import spelled_out
from ascdsl_isa.machine.core import KernelKind, Space, State
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.binding import Binder, Evaluate, sketch
from ascdsl_isa.program.scalar import Const, Expr, Type
from ascdsl_isa.program.traversal import refs


@attrs.frozen(eq=False)
class Entry:
    """One distinct operation of one site."""

    operation: Operation
    origin: IssueSite
    errors: tuple[Fault, ...] = ()
    """Its faults after which the launch went on."""

    @property
    def site(self) -> Site:
        return self.origin.issue.site

    @property
    def loops(self) -> tuple[str, ...]:
        """The names of the counters in a row's `loops`."""
        return self.origin.loops[-records.LOOPS_KEPT :]

    def iteration(self, counters: Iterable[int]) -> str:
        """Such as "i = 2, k = 0"."""
        return ", ".join(f"{name} = {n}" for name, n in zip(self.loops, counters, strict=False))

    def values(self, words: Sequence[int]) -> list[int | float]:
        return [as_number(w, e.type) for e, w in zip(self.origin.values, words, strict=False)]


def as_number(word: int, kind: Type) -> int | float:
    if kind is Type.FLOAT:
        return float(struct.unpack("d", struct.pack("q", word))[0])
    return int(word)


def as_word(number: int | float, kind: Type) -> int:
    if kind is Type.FLOAT:
        return int(struct.unpack("q", struct.pack("d", number))[0])
    return (int(number) + (1 << 63)) % (1 << 64) - (1 << 63)


class Derived(Protocol):
    """A table that a consumer derives from the entries, in their order."""

    def add(self, entry: Entry) -> None: ...


_Derived = TypeVar("_Derived", bound=Derived)


Runnable = Callable[[Instruction, Sequence[Expr]], Instruction]
"""Gives the call of a vector function its steps. It also takes what the site gives as values."""


class Catalog:
    def __init__(self, target: Target, kind: KernelKind, runnable: Runnable) -> None:
        self._runnable = runnable
        self.target = target
        self.kind = kind
        self.sites: list[IssueSite] = []
        self.entries: list[Entry] = []
        self.site_records = Table(SiteLayout)
        self.ops = Table(IssuedOp)
        self.extents = Table(Extent)
        self.relocations = Table(Relocation)
        self.names: dict[tuple[int, str, Space], int] = {}
        """A number for each site, name and space of a tensor that a row places."""
        self.keys = Table(np.int64, 1024)
        """Each operation's key: its site, then the site's key words and captured state."""
        self.slots = zeros(np.int64, 256, 2)
        """An open-addressed hash table of (hash, operation + 1)."""
        self.key = zeros(np.int64, 1)
        """Room for the key that is being looked up."""
        self.words = zeros(np.int64, 1)
        self._binders: dict[IssueSite, Binder] = {}
        self._implied: dict[tuple[IssueSite, Implied], dict[str, int]] = {}
        self.persists = False
        """Whether launches go on after an error wherever they can, as if it were allowed."""
        self.trusts_gm_sizes = True
        """If not, an access that leaves a GlobalTensor but not its argument is only a warning."""
        self.reusable = True
        """False once it holds an operation that a launch with other options would refuse."""
        self._derived: dict[object, tuple[Any, int]] = {}

    def add_site(self, site: IssueSite) -> int:
        self.sites.append(site)
        distances = len(site.relocated) * len(list(refs(site.issue)))
        length = 2 + len(site.keys) + records.STATES + max(len(site.places), distances)
        self.key = grown(self.key, length)
        self.words = grown(self.words, len(site.keys) + len(site.places))
        return self.site_records.append(
            units=sum(1 << unit for unit in sketch(site.issue, checked=False).units(self.target)),
            dynamic=site.dynamic is not None,
            keys=len(site.keys),
            places=len(site.places),
            relocations=len(site.relocated),
            values=len(site.values),
            depth=min(len(site.loops), records.LOOP_DEPTH),
            captures=sum(1 << state for state in site.states),
        )

    def define(self, hashed: int, length: int, allow: Collection[str] = ()) -> None:
        """Adds the operation whose `key` and `words` were left here. Raises a Fault if illegal."""
        key, words = self.key[:length].tolist(), self.words.tolist()
        site = self.sites[key[0]]
        state = dict(zip(site.states, key[1 + len(site.keys) :], strict=False))
        if site not in self._binders:
            self._binders[site] = Binder(site.issue, site.relocated)

        def evaluate(expr: Expr) -> int | float:
            if isinstance(expr, Const):
                return expr.value
            return as_number(words[site.positions[expr]], expr.type)

        instruction = self._binders[site].bind(evaluate, state)
        entry = self._elaborate(instruction, site, allow)
        operation = entry.operation
        fields, extents = digest(operation, self.target)
        fields["relocatable"] &= not entry.errors and all(
            each.kind != Kind.BOUNDS for each in operation.warnings
        )
        first_relocation = self.relocations.count
        if site.relocated:
            self._add_relocations(key[0], operation, evaluate)
        fields |= self._add_implied(site, operation.instruction.implied(self.target))
        self.entries.append(entry)
        self.ops.append(
            **fields,
            gm=gm_use(operation, site.polling),
            first_key=self.keys.extend(key),
            key_length=length,
            first_extent=self.extents.extend(extents),
            extents=len(extents),
            first_relocation=first_relocation,
            relocations=self.relocations.count - first_relocation,
        )
        self._insert(hashed, len(self.entries))

    def _add_relocations(self, index: int, operation: Operation, evaluate: Evaluate) -> None:
        site, instruction = self.sites[index], operation.instruction
        alignments: dict[int, int] = {}
        for tensor in instruction.tensors():
            alignment = instruction.alignment(tensor, self.target)
            alignments[tensor.relocation] = math.lcm(
                alignments.get(tensor.relocation, 1), alignment
            )
        for tensor, low, high in on_chip_operands(operation):
            placing = {}
            if tensor.relocation:
                ref = site.relocated[tensor.relocation - 1]
                chosen = ref.candidates[int(evaluate(ref.which))]
                placing = {
                    "name": self.names.setdefault(
                        (index, tensor.name, tensor.space), len(self.names)
                    ),
                    "base_word": site.positions[chosen.base],
                    "size_word": site.positions[chosen.size],
                    "offset_word": site.positions[ref.offset],
                    "alignment": alignments[tensor.relocation],
                }
            self.relocations.append(
                **placing,
                number=tensor.relocation,
                space=tensor.space,
                base=tensor.base,
                size=-1 if tensor.size is None else tensor.size,
                address=tensor.address,
                low=low,
                high=high,
            )

    def _add_implied(self, call: IssueSite, implied: Implied) -> dict[str, int]:
        """Adds the flags and barriers inside a call. They have no key: only the call finds them."""
        if not (implied.before or implied.after):
            return {}
        if (call, implied) not in self._implied:
            before, after = (list(spelled_out(side)) for side in (implied.before, implied.after))
            self._implied[call, implied] = {
                "first_implied": len(self.entries),
                "implied_before": len(before),
                "implied_after": len(after),
            }
            for each, site in zip(before + after, sites_within(call, before + after), strict=True):
                self.add_site(site)
                operation = elaborate(each, self.target, self.kind)
                self.entries.append(Entry(operation, site))
                self.ops.append(**digest(operation, self.target)[0])
        return self._implied[call, implied]

    def inherited(self) -> Iterator[tuple[Entry, list[State]]]:
        """For the settings that this launch relied on and had not set, the first to do so."""
        reported = 0
        for number in np.flatnonzero(self.ops.array["inherited"][: len(self.entries)]).tolist():
            if new := int(self.ops.array[number].inherited) & ~reported:
                reported |= new
                yield self.entries[number], [state for state in State if new >> state & 1]

    def _elaborate(
        self, instruction: Instruction, site: IssueSite, allow: Collection[str]
    ) -> Entry:
        """A launch can go on after an overlap, and after an overrun that stays in the buffer."""
        errors: dict[Kind, Fault] = {}
        while True:
            try:
                runnable = self._runnable(instruction, site.values)
                operation = elaborate(runnable, self.target, self.kind, Kind.RACE not in errors)
                return Entry(operation, site, tuple(errors.values()))
            except Fault as fault:
                wanted = self.persists or is_allowed(fault.at(site.issue.site), allow)
                if fault.kind not in {Kind.BOUNDS, Kind.RACE} - errors.keys() or not wanted:
                    raise
                errors[fault.kind], self.reusable = fault, False
                if fault.kind == Kind.BOUNDS:
                    instruction = _without_sizes(instruction)

    def used(self) -> list[tuple[Entry, int]]:
        """The operations that the present launch has issued, and how often."""
        uses = self.ops.array["uses"][: len(self.entries)].tolist()
        return [(entry, count) for entry, count in zip(self.entries, uses, strict=True) if count]

    def derived(self, make: Callable[[Catalog], _Derived]) -> _Derived:
        """The table that `make` creates, brought up to date and kept for later launches."""
        table, done = self._derived.pop(make, None) or (make(self), 0)
        for entry in self.entries[done:]:
            table.add(entry)
        self._derived[make] = table, len(self.entries)
        return table

    def _insert(self, hashed: int, number: int) -> None:
        if 2 * number > len(self.slots):
            old, self.slots = self.slots, zeros(np.int64, 4 * len(self.slots), 2)
            for each in old[old[:, 1] > 0].tolist():
                self._insert(*each)
        slot = hashed % len(self.slots)
        while self.slots.item(slot, 1):
            slot = (slot + 1) % len(self.slots)
        self.slots[slot] = hashed, number


def _without_sizes(instruction: Instruction) -> Instruction:
    def unsized(held: Any) -> Any:
        return (
            tuple(map(unsized, held))
            if isinstance(held, tuple)
            else held and attrs.evolve(held, size=None)
        )

    names = [operand.name for operand in instruction.operands if operand.role is Role.TENSOR]
    return attrs.evolve(
        instruction, **{name: unsized(getattr(instruction, name)) for name in names}
    )  # type: ignore[misc]
