"""One recorded launch, with all that is worked out from it on demand."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np

from ascdsl_backends.debugger.bits import GM_START, Bits, union
from ascdsl_backends.debugger.elements import Layout, arguments_of
from ascdsl_backends.debugger.influence import Influence, SkippedWrite, influences, skipped_writes
from ascdsl_backends.debugger.player import Player
from ascdsl_backends.debugger.timeline import Event, Thread, Timeline
from ascdsl_backends.interpreter.stream.tape import Tape
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.program.ir import Assert, Program, walk
from ascdsl_isa.program.marks import BREAKPOINT, MarkedProgram


@attrs.frozen
class ScalarCode:
    """What only a launch of a Program has."""

    program: Program
    numbers: Mapping[str, Any]
    marked: Callable[[], MarkedProgram] | None = None
    """Compiles the kernel again, with a mark at each line."""


class RecordedLaunch:
    def __init__(self, tape: Tape, number: int, play: Callable[[Timeline], Player]) -> None:
        """`play` lends a Player, so that its owner can limit how many exist."""
        self.tape, self.number, self._play = tape, number, play
        self.code: ScalarCode | None = None
        self.name = tape.launch.name
        self.computed = tape.launch.settings.numerics and not tape.error
        """Whether the arguments have been left as a Player would leave them."""
        self._influences: dict[Thread, dict[int, Influence]] = {}

    @functools.cached_property
    def timeline(self) -> Timeline:
        timeline = Timeline(self.tape)
        if self.tape.error:
            self._play(timeline)  # this finds where execution has ended
        return timeline

    @property
    def player(self) -> Player:
        return self._play(self.timeline)

    @functools.cached_property
    def marked(self) -> MarkedProgram | None:
        return self.code.marked() if self.code and self.code.marked else None

    @functools.cached_property
    def arguments(self) -> list[Layout]:
        return arguments_of(self.timeline)

    @functools.cached_property
    def undefined_arguments(self) -> set[str]:
        """The names of its outputs and workspaces."""
        given = (each for buffer in self.tape.launch.memory.gm for each in buffer.arguments)
        return {each.name for each in given if not each.use.starts_defined}

    @functools.cached_property
    def calls_breakpoint(self) -> bool:
        return any(each.message == BREAKPOINT for each in self._assertions)

    def has_line(self, line: int, in_file: Callable[[str], bool]) -> bool:
        """Whether a core may stop in front of it."""
        marks = self.marked.marks if self.marked else {}
        spans = [
            (each.site.user_frames[0], marks[each.message].last_line)
            for each in self._assertions
            if each.message in marks
        ] or [(each.site.user_frames[0], 0) for each, _ in self.timeline.steps]
        return any(at.line <= line <= max(at.line, last) and in_file(at.file) for at, last in spans)

    @functools.cached_property
    def _assertions(self) -> list[Assert]:
        body = self.marked.program.body if self.marked else ()
        return [each for each in walk(body) if isinstance(each, Assert)]

    @functools.cached_property
    def skipped_writes(self) -> list[SkippedWrite]:
        code = self.code
        return skipped_writes(self.timeline, code.program, code.numbers) if code else []

    def influence(self, event: Event) -> Influence | None:
        if not len(self.timeline.reads):
            return None
        if event.thread not in self._influences:
            code = (self.code.program, self.code.numbers) if self.code else (None, {})
            self._influences[event.thread] = influences(self.timeline, event.thread, *code)
        return self._influences[event.thread].get(event.index)

    def buffers(self) -> list[tuple[int, int, int]]:
        """Each one's modelled address, host address and size."""
        sizes = map(len, self.tape.before)
        listed = enumerate(zip(self.tape.hosts, sizes, strict=True), 1)
        return [(slot * GM_START, host, size) for slot, (host, size) in listed]

    def host_of(self, layout: Layout) -> int:
        """The host address of the first element of an array in GM."""
        slot, offset = divmod(layout.address, GM_START)
        return self.tape.hosts[slot - 1] + offset

    def writes_to(self, argument: Layout) -> bool:
        """Whether it writes anywhere in the buffer that holds the argument."""
        return bool((self.timeline.lows // GM_START == argument.address // GM_START).any())

    def from_host(self, bits: Bits) -> Bits:
        """Those of the host's bits that lie in its arguments, at their modelled addresses."""
        parts = [bits.within(host, host + n).shifted(at - host) for at, host, n in self.buffers()]
        return union(*parts)

    def to_host(self, bits: Bits) -> Bits:
        parts = [bits.within(at, at + n).shifted(host - at) for at, host, n in self.buffers()]
        return union(*parts)

    def contents(self, addresses: NDArray, *, after: bool) -> NDArray:
        """Bytes of its arguments, before or after the launch."""
        found = np.zeros(addresses.shape, np.uint8)
        slots, offsets = np.divmod(addresses, GM_START)
        for slot in np.unique(slots).tolist():
            data = (self.tape.after if after else self.tape.before)[slot - 1]
            found[slots == slot] = data[offsets[slots == slot]]
        return found
