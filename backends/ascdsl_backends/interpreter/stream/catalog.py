"""The distinct operations that a kernel has issued.

A large kernel issues millions of instructions, but once addresses and data values are set aside
it has far fewer distinct ones. A row refers to one of them by its number. Python elaborates the
first few of each site. It traces some of those, and compiled code then adds the rest from the
templates. A Catalog outlives a launch, but serves one at a time.
"""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from ascdsl_backends.interpreter.native.tables import Table, grown, zeros
from ascdsl_backends.interpreter.stream import records
from ascdsl_backends.interpreter.stream.digest import digest, gm_use, on_chip_operands
from ascdsl_backends.interpreter.stream.elaborator import Elaborator, Runnable
from ascdsl_backends.interpreter.stream.entries import Entries, Entry
from ascdsl_backends.interpreter.stream.implied import sites_within
from ascdsl_backends.interpreter.stream.records import (
    KEY_SITE,
    CatalogHead,
    Extent,
    IssuedOp,
    Relocation,
    SiteLayout,
)
from ascdsl_backends.interpreter.stream.sites import IssueSite
from ascdsl_backends.interpreter.symbolic.running import NO_ROOM
from ascdsl_backends.interpreter.symbolic.symbols import pinned
from ascdsl_backends.interpreter.symbolic.tables import SharedTable
from ascdsl_backends.interpreter.symbolic.templates import Templates
from ascdsl_isa.allowances import is_allowed
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.implied import Implied
from ascdsl_isa.instructions.definition.operation import Operation, elaborate
from ascdsl_isa.instructions.synchronisation import spelled_out
from ascdsl_isa.machine.core import KernelKind, Space, State
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.binding import sketch
from ascdsl_isa.program.traversal import refs
from ascdsl_isa.program.vector_function import VectorFunction

_COST_OF_A_TRACE = 4
"""A trace takes about as long as Python takes for this many operations."""


class Derived(Protocol):
    """What a consumer derives from the entries, in their order.

    Templates stand in for `add`. So it keeps all that depends on an operation's numbers in tables
    from `Catalog.table`, and a second call for the same entry changes nothing else.
    """

    def add(self, entry: Entry) -> None: ...


_Derived = TypeVar("_Derived", bound=Derived)


class Catalog:
    def __init__(self, target: Target, kind: KernelKind, runnable: Runnable) -> None:
        self.target = target
        self.kind = kind
        self.templates = Templates()
        self.sites: list[IssueSite] = []
        self.site_records = Table(SiteLayout)
        self.ops: SharedTable[IssuedOp] = self.table(IssuedOp)
        self.extents: Table[Extent] = self.table(Extent)
        self.relocations: Table[Relocation] = self.table(Relocation)
        self.keys: Table[int] = self.table(np.int64)
        """For each operation: the words of the States that it sets, its key, and its places."""
        self.block_words: Table[np.uint64] = self.table(np.uint64)
        self._elaborator = Elaborator(target, kind, runnable, self.sites, self.keys)
        self.entries = Entries(self.ops, self._elaborator.instance)
        self.names: dict[tuple[int, str, Space], int] = {}
        """A number for each site, name and space of a tensor that a row places."""
        self.heads = zeros(CatalogHead, 1)
        self.heads[0].count_at = self.ops.count_address
        self.slots = zeros(np.int32, 256, 2)
        """An open-addressed hash table of (hash, operation + 1)."""
        self.key = zeros(np.int64, 1)
        """Room for the key that is being looked up."""
        self.has_vector_functions = False
        self.persists = False
        """Whether launches go on after an error wherever they can, as if it were allowed."""
        self.trusts_gm_sizes = True
        """If not, an access that leaves a GlobalTensor but not its argument is only a warning."""
        self.reusable = True
        """False once it holds an operation that a launch with other options would refuse."""
        self._implied: dict[tuple[IssueSite, Implied], dict[str, int]] = {}
        self._derived: dict[object, Any] = {}
        self._misses: collections.Counter[tuple[int, int]] = collections.Counter()
        self._traced: collections.Counter[int] = collections.Counter()

    def table(self, kind: type) -> SharedTable[Any]:
        """A new table that templates append to."""
        self.templates.tables.append(SharedTable(kind))
        return self.templates.tables[-1]

    def derived(self, make: Callable[[Catalog], _Derived]) -> _Derived:
        """What `make` creates, which is then kept up to date. First ask for it between launches."""
        if make not in self._derived:
            derived = make(self)
            for entry in self.entries:
                derived.add(entry)
            self._derived[make] = derived
            self.site_records.array["template"] = 0  # those would leave its tables out
            self._traced.clear()
        kept: _Derived = self._derived[make]
        return kept

    def add_site(self, site: IssueSite) -> int:
        self.sites.append(site)
        self.has_vector_functions |= site.issue.instruction is VectorFunction
        distances = len(site.relocated) * len(list(refs(site.issue)))
        length = records.KEY_WORDS + len(site.keys) + records.STATES + 1
        self.key = grown(self.key, length + max(len(site.places), distances) + len(site.places))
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

    def define(self, allow: Collection[str] = ()) -> None:
        """Adds the operation whose `key` was left here, or else the room that its template lacked.

        Raises a Fault if it is illegal.
        """
        if self.heads[0].outcome != NO_ROOM or not self.templates.make_room():
            self._elaborate(allow)
        if len(self.slots) < 2 * len(self.ops.array):
            self.slots = zeros(np.int32, 1 << (2 * len(self.ops.array) - 1).bit_length(), 2)
            self.heads[0].indexed = 0

    def _elaborate(self, allow: Collection[str]) -> None:
        key = self._elaborator.with_places(self.key)  # type: ignore[arg-type]
        index, site = key[KEY_SITE], self.sites[key[KEY_SITE]]

        def goes_on(fault: Fault) -> bool:
            return self.persists or is_allowed(fault.at(site.issue.site), allow)

        entry = self._elaborator.entry(key, goes_on)
        self.reusable &= not entry.errors
        self._add_implied(site, entry.operation)
        outcome, number = self.heads[0].outcome, self.ops.count
        traces = outcome != NO_ROOM and self._is_hot(index, outcome) and self._can_be_a_model(entry)
        models = self.templates.counts() if traces else []
        self.entries[number] = entry
        self._add(entry, key, number)
        if traces:
            self._traced[index] += 1
            run = functools.partial(self._add_again, number)
            first = self.templates.add(run, key, models, outcome)
            layout = self.site_records.array[index]
            layout.template = layout.template or first

    def add(self, entry: Entry) -> None:
        """Adds an operation that has no key."""
        self.entries[self.ops.count] = entry
        self.ops.append(**self._digest(entry.operation)[0], model=self.ops.count)
        self._derive(entry)

    def _is_hot(self, index: int, outcome: int) -> bool:
        """Whether the site's templates have given up often enough at this very guard.

        Each trace that has not paid off doubles that number. A vector function is traced at once,
        which takes far less time than its formulas did.
        """
        site, paid = self.sites[index], self.site_records.array[index].instances // _COST_OF_A_TRACE
        patience = _COST_OF_A_TRACE << max(self._traced[index] - paid, 0)
        if site.issue.instruction is VectorFunction and (site.keys or site.places):
            patience //= _COST_OF_A_TRACE
        self._misses[index, outcome] += 1
        return self._misses[index, outcome] >= patience

    def _can_be_a_model(self, entry: Entry) -> bool:
        """An instance has no findings and no synchronisation, so its model can speak for it."""
        findings = any(entry.operation.instruction.findings(self.target))
        return not (entry.errors or entry.operation.warnings or findings or entry.sync)

    def _add_again(self, model: int, key: Sequence[int]) -> None:
        entry = self._elaborator.entry(key)
        for tensor in entry.operation.instruction.tensors():
            if not tensor.relocation:  # the memory map takes these from the model
                pinned(tensor.base), pinned(tensor.size)
        self._add(entry, key, model)

    def _add(self, entry: Entry, key: Sequence[int], model: int) -> None:
        operation, site = entry.operation, entry.origin
        fields, extents = self._digest(operation)
        fields["relocatable"] &= not entry.errors and all(
            each.kind != Kind.BOUNDS for each in operation.warnings
        )
        first_relocation = self.relocations.count
        if site.relocated:
            self._add_relocations(key, operation)
        self.ops.append(
            **fields,
            **self._add_implied(site, operation),
            gm=gm_use(operation, site.polling),
            model=model,
            keyed=True,
            first_key=self.keys.extend(key),
            first_extent=self.extents.extend(extents),
            extents=len(extents),
            first_relocation=first_relocation,
            relocations=self.relocations.count - first_relocation,
        )
        self._derive(entry)

    def _digest(self, operation: Operation) -> tuple[dict[str, Any], list[tuple[int, ...]]]:
        fields, extents = digest(operation, self.target)
        if "state" in fields:
            fields["first_state"] = self.keys.extend(fields.pop("state"))
        if "blocks" in fields:
            fields["first_block_word"] = self.block_words.extend(fields.pop("blocks"))
        return fields, extents

    def _derive(self, entry: Entry) -> None:
        for derived in self._derived.values():
            derived.add(entry)

    def _add_relocations(self, key: Sequence[int], operation: Operation) -> None:
        index, evaluate = pinned(key[KEY_SITE]), self._elaborator.evaluator(key)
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

    def _add_implied(self, call: IssueSite, operation: Operation) -> dict[str, int]:
        """Adds the flags and barriers inside a call, once. Only the call finds them."""
        implied = operation.instruction.implied(self.target)
        if not (implied.before or implied.after):
            return {}
        if (call, implied) not in self._implied:
            before, after = (list(spelled_out(side)) for side in (implied.before, implied.after))
            self._implied[call, implied] = {
                "first_implied": self.ops.count,
                "implied_before": len(before),
                "implied_after": len(after),
            }
            for each, site in zip(before + after, sites_within(call, before + after), strict=True):
                self.add_site(site)
                self.add(Entry(elaborate(each, self.target, self.kind), site))
        return self._implied[call, implied]

    def inherited(self) -> Iterator[tuple[Entry, list[State]]]:
        """For the settings that this launch relied on and had not set, the first to do so."""
        reported = 0
        for number in np.flatnonzero(self.ops.array["inherited"][: len(self.entries)]).tolist():
            if new := int(self.ops.array[number].inherited) & ~reported:
                reported |= new
                yield self.entries[number], [state for state in State if new >> state & 1]

    def used(self) -> list[tuple[Entry, int]]:
        """The operations that the present launch has issued, and how often.

        Instances count for their model.
        """
        ops = self.ops.array[: self.ops.count]
        uses = np.bincount(ops["model"], ops["uses"])
        return [(self.entries[each], int(uses[each])) for each in np.flatnonzero(uses).tolist()]
