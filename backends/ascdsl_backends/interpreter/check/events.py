"""One issue of one instruction, in the words that findings use."""

from __future__ import annotations

import attrs

from ascdsl_backends.interpreter.check.loops.records import FlagTally, Visit
from ascdsl_backends.interpreter.stream.batch import Launch
from ascdsl_backends.interpreter.stream.entries import Entry
from ascdsl_backends.interpreter.stream.records import PIPES, Row
from ascdsl_isa.diagnostics import Location
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.machine.core import Pipe, Space


@attrs.frozen(eq=False)
class Event:
    launch: Launch
    op: int
    core: int
    block: int
    loops: tuple[int, ...]

    @classmethod
    def of(cls, launch: Launch, row: Row) -> Event:
        return cls.on_core(launch, row, row.core)

    @classmethod
    def of_visit(cls, launch: Launch, visit: Visit) -> Event:
        return cls.on_core(launch, visit, visit.lane // PIPES)

    @classmethod
    def on_core(cls, launch: Launch, source: Row | Visit | FlagTally, core: int) -> Event:
        return cls(launch, source.op, core, source.block, tuple(source.loops.tolist()))

    @property
    def entry(self) -> Entry:
        return self.launch.catalog.entries[self.op]

    @property
    def pipe(self) -> Pipe:
        return self.entry.pipe

    @property
    def mnemonic(self) -> str:
        return self.entry.mnemonic

    @property
    def core_name(self) -> str:
        return self.launch.core_name(self.core, self.block)

    @property
    def line(self) -> str:
        """Such as "line 41". It names the file too, if that is not the kernel's."""
        return line_of(self.launch, self.entry)

    def locate(self, what: str) -> Location:
        """With a note such as "reads x (pipe V of AIV 3, i = 2)"."""
        context = [f"pipe {self.pipe.name} of {self.core_name}", self.entry.iteration(self.loops)]
        return self.entry.site.locate(f"{what} ({', '.join(filter(None, context))})")


def line_of(launch: Launch, entry: Entry) -> str:
    frame = entry.site.user_frames[0]
    return f"line {frame.line}" if frame.file == launch.site.user_frames[0].file else str(frame)


def name_of(region: Region) -> str:
    return region.tensor.name if region.tensor else region.space.name


def span(launch: Launch, space: Space, low: int, high: int) -> str:
    """Such as "bytes 0 to 512 of UB". In GM, they count from the start of an argument."""
    if space is not Space.GM:
        return f"bytes {low} to {high} of {space.name}"
    index, offset = launch.memory.buffer_at(low)
    name = launch.memory.gm[index].name
    return f"bytes {offset} to {offset + high - low} of argument {name} in GM"


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def listed(names: list[str], most: int = 4) -> str:
    """Such as "a, b and c"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
