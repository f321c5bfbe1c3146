"""What the checker, the executor and the clock are given."""

from __future__ import annotations

import attrs

from ascdsl_backends.dumps import Dump
from ascdsl_backends.interpreter.native.tables import Array, typed
from ascdsl_backends.interpreter.stream.catalog import Catalog
from ascdsl_backends.interpreter.stream.memory import Memory
from ascdsl_backends.interpreter.stream.records import Core, Edge, Row
from ascdsl_backends.settings import Settings
from ascdsl_isa.diagnostics import Diagnostic, Site
from ascdsl_isa.machine.core import KernelKind, Unit
from ascdsl_isa.machine.target import Target


@attrs.frozen(eq=False)
class Launch:
    """The facts of one launch.

    Group g runs blocks g, g + groups, g + 2 * groups and so on. Its cores are consecutive, the
    cube core first. Every core ends every block with an `end_block` row.
    """

    name: str
    site: Site
    blocks: int
    auto_sync: bool
    settings: Settings
    catalog: Catalog
    memory: Memory
    cores: Array[Core]
    """Only `unit`, `sub_block` and `group` hold still."""

    findings: dict[object, Diagnostic] = attrs.Factory(dict)
    """The faults that were met while issuing, and did not stop the launch."""
    dumps: dict[tuple[int, int], list[Dump]] = attrs.Factory(dict)
    """By block and core."""

    def note(self, finding: Diagnostic) -> None:
        """Keeps the first finding of each kind at each place."""
        place = finding.locations[0]
        self.findings.setdefault((finding.kind, attrs.evolve(place, note="")), finding)

    @property
    def target(self) -> Target:
        return self.catalog.target

    @property
    def kind(self) -> KernelKind:
        return self.catalog.kind

    def core_name(self, core: int, block: int) -> str:
        """A core as its kernel knows it: by its kind and what `get_block_idx` returns."""
        unit = Unit(self.cores[core].unit)
        index = block * self.kind.cores.count(unit) + self.cores[core].sub_block
        return f"{unit.name} {index}"


@attrs.frozen(eq=False)
class Batch:
    """A bounded piece of the Stream, valid until the next one is issued.

    Each pipe's rows come in order, and every edge points backwards. A core's rows come in program
    order, except that those behind a wait come once it has passed, perhaps in a later batch.
    """

    rows: Array[Row]
    edges: Array[Edge]
    cuts: Array[int]
    """Row indices. Between two of them, no edge joins different groups."""
    tokens: int
    """Every token so far is below this."""
    finished: Array[bool]
    """Per core: it has no more rows."""
    waiting: Array[bool]
    """Per core: its next row is its only held one, and waits for a row that is yet to come."""
    partial: bool = False
    """The same rows will come again, with more after them."""

    def part(self, start: int, end: int) -> Batch:
        """Some consecutive rows, for the executor."""
        cuts = self.cuts[(start < self.cuts) & (self.cuts < end)] - start
        return attrs.evolve(self, rows=self.rows[start:end], cuts=typed(cuts))
