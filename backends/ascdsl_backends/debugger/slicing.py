"""Follows bits back through one launch. Compilers call the result a dynamic backward slice."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence

import attrs
import numpy as np

from ascdsl_backends.debugger.bits import GM_START, NO_BITS, Bits, find, union
from ascdsl_backends.debugger.elements import Elements, Layout, StoryStep, in_arguments, nonfinite
from ascdsl_backends.debugger.flow import Flow, flow_of, flow_through, is_plain_copy
from ascdsl_backends.debugger.influence import Reads, rows_in
from ascdsl_backends.debugger.launches import RecordedLaunch
from ascdsl_backends.debugger.passes import Workspace
from ascdsl_backends.debugger.registers import RegisterRun
from ascdsl_backends.debugger.timeline import Event
from ascdsl_backends.interpreter.registers.calls import RegisterCalls
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.definition.steps import Compute, NDArray
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType, float32, half

_FIRST_LOOK = 64


class Slice:
    """With `only_nonfinite`, it follows NaNs and infinities alone."""

    def __init__(
        self, launch: RecordedLaunch, asked: Bits, position: int, only_nonfinite: bool = False
    ) -> None:
        self.steps: list[StoryStep] = []
        """Newest first."""
        self.doubts: set[str] = set()
        """Why it may hold more than has flowed in."""
        self.unwritten: list[Elements] = []
        """What was read on the chip before anything had written it."""
        self._launch, self._timeline = launch, launch.timeline
        self._only_nonfinite = only_nonfinite
        self._pending = asked
        self._written: list[Bits] = []
        self._read: list[Bits] = []
        self._from_before: list[Bits] = []
        """What was read from arguments that the launch never writes."""
        self._on_chip: list[tuple[Bits, Layout, str]] = []
        self._scalar_reads: list[int] = []
        """A heap of the negated positions of those that are needed."""
        self._listed: set[int] = set()
        self._changing = np.unique(self._timeline.lows // GM_START)
        self._follow(min(position, self._timeline.end))
        self._note_unwritten()
        self.written = union(*self._written)
        """The bytes of GM that were found written."""
        left = self._pending[union(*self._read).holds(self._pending.addresses)]
        self.inputs = union(left, *self._from_before)
        """The bits of GM that it needs from before the launch."""

    def _follow(self, position: int) -> None:
        everything = () if self._only_nonfinite else self._launch.skipped_writes
        skipped = [each for each in everything if each.position <= position]
        while True:
            previous = self._previous(position)
            if skipped and skipped[-1].position > previous:
                write = skipped.pop()
                position = min(position, write.position)
                if _inside(self._pending, write.region, write.start):
                    self._need_reads(write.reads)
                continue
            if (position := previous) < 0:
                break
            event, is_read = self._timeline.event(position), False
            while self._scalar_reads and -self._scalar_reads[0] == position:
                is_read = heapq.heappop(self._scalar_reads) is not None
            self._go_back(event, is_read)

    def _note_unwritten(self) -> None:
        blank = self._pending.within(0, GM_START)
        for bits, layout, space in reversed(self._on_chip if blank else ()):
            if found := bits[blank.holds(bits.addresses)]:
                indices = np.unique(layout.indices(found.addresses))
                poison = np.full(len(indices) * layout.dtype.itemsize, 255, np.uint8)
                self.unwritten.append(
                    Elements(layout.name, space, indices, poison.view(layout.dtype))
                )
                blank = blank.without(found)

    def _previous(self, position: int) -> int:
        """The latest earlier event that is a needed scalar read, or may write a pending byte."""
        timeline, addresses = self._timeline, self._pending.addresses
        read = -self._scalar_reads[0] if self._scalar_reads else -1
        part, count = timeline.writes_between(read + 1, position), _FIRST_LOOK
        end = part.stop
        while end > part.start and len(addresses):
            some = slice(max(end - count, part.start), end)
            firsts = np.searchsorted(addresses, timeline.lows[some])
            hits = np.flatnonzero(firsts < np.searchsorted(addresses, timeline.highs[some]))
            if len(hits):
                return int(timeline.writers[some][hits[-1]])
            end, count = some.start, 4 * count
        return read

    def _go_back(self, event: Event, is_read: bool) -> None:
        step = event.step
        assert step is not None
        wanted = union(*(self._inside(event, self._pending, each) for each in step.writes))
        if not (wanted or is_read):
            return
        inner: list[StoryStep] = []
        if isinstance(step, Compute) and isinstance(step.function, RegisterCalls):
            flow, inner = self._through_registers(event, step.function, wanted)
        elif wanted:
            flow = flow_of(self._launch.player, event, wanted)
        else:
            start = self._timeline.start(event, step.reads[0])
            flow = Flow(NO_BITS, Bits.of(np.arange(start, start + step.reads[0].run)))
        if not (flow.written or flow.needed or flow.values or is_read):
            return
        self._launch.player.seek(event.position)
        sources = list(self._by_tensor(event, flow.needed, (*step.reads, *step.writes)))
        if self._only_nonfinite and not (inner or is_plain_copy(step)):
            sifted = [(each, self._sifted(event, each, bits)) for each, bits in sources]
            flow = attrs.evolve(flow, needed=union(*(bits for _, bits in sifted)))
            sources = sifted if flow.needed else sources  # where it is made, all are of interest
            if not (flow.written or flow.needed):
                return
        operands = [x for each in sources for x in self._elements(event, *each, is_read=True)]
        self._launch.player.seek(event.position + 1)
        written = self._by_tensor(event, flow.written, step.writes)
        results = [x for each in written for x in self._elements(event, *each)]
        scalars = [event.values[position] for position in flow.values]
        self.steps += inner or [self._story_step(event, results, operands, scalars)]
        self._move_on(flow)
        if not flow.exact:
            self.doubts.add(f"{self.steps[-1].instruction} counts more than it uses")
        self._add_scalar_reads(event, flow)

    def _move_on(self, flow: Flow) -> None:
        needed = flow.needed
        changing = np.isin(needed.addresses // GM_START, self._changing)
        changing |= needed.addresses < GM_START
        self._pending = union(self._pending.without(flow.written), needed[changing])
        self._from_before.append(needed[~changing])
        self._read.append(needed[changing & (needed.addresses >= GM_START)])
        self._written.append(flow.written[flow.written.addresses >= GM_START])

    def _add_scalar_reads(self, event: Event, flow: Flow) -> None:
        if (influence := self._launch.influence(event)) is None:
            return
        if self._only_nonfinite:
            sets = [influence.values[at] for at in flow.values if not np.isfinite(event.values[at])]
        else:
            sets = [influence.steering, *(influence.values[at] for at in flow.values)]
        if not influence.exact:
            self.doubts.add(
                "in C++, each instruction is assumed to depend on all earlier scalar reads of "
                "its core"
            )
        self._need_reads(*sets)

    def _need_reads(self, *sets: Reads) -> None:
        for index in (index for reads in sets for index in rows_in(reads, self._listed)):
            heapq.heappush(self._scalar_reads, -int(self._timeline.first_events[index]))

    def _through_registers(
        self, event: Event, calls: RegisterCalls, wanted: Bits
    ) -> tuple[Flow, list[StoryStep]]:
        self._launch.player.seek(event.position)
        run = RegisterRun(Workspace(self._launch.player, event), calls)
        trace = list(run.instructions())
        run.workspace.ask(wanted)
        call, steps = self._story_step(event, (), (), ()), []
        for ran in reversed(trace):
            results, operands = run.go_back(ran, _is_nonfinite if self._only_nonfinite else None)
            if results or operands:
                loops = {**call.loops, **ran.loops}
                note = ", ".join([f"on {call.core}", *(f"{k} = {n}" for k, n in loops.items())])
                issue = ran.statement.issue
                place = issue.instruction.mnemonic, issue.site.locate(note), call.launch, call.core
                steps.append(StoryStep(*place, loops, results, operands, run.scalars(ran)))
        return flow_through(run.workspace, wanted), steps

    def _story_step(
        self,
        event: Event,
        results: Sequence[Elements],
        operands: Sequence[Elements],
        scalars: Sequence[int | float],
    ) -> StoryStep:
        timeline, mnemonic = self._timeline, event.entry.mnemonic
        place = timeline.locate(event), self._launch.number, timeline.core_name(event.thread)
        return StoryStep(mnemonic, *place, event.loops, results, operands, scalars)

    def _inside(self, event: Event, bits: Bits, region: Region) -> Bits:
        return _inside(bits, region, self._timeline.start(event, region))

    def _by_tensor(
        self, event: Event, bits: Bits, regions: Iterable[Region]
    ) -> Iterator[tuple[Region, Bits]]:
        """A region of each operand that holds some of the bits, with those that are left."""
        operands: dict[object, list[Region]] = {}
        for region in regions:
            operands.setdefault((region.tensor, region.space, region.sub_block), []).append(region)
        for parts in operands.values():
            if inside := union(*(self._inside(event, bits, each) for each in parts)):
                yield parts[0], inside
                bits = bits.without(inside)

    def _layout(self, event: Event, region: Region) -> Layout:
        """An operand as elements of its own type."""
        in_gm, tensor = region.space is Space.GM, region.tensor
        start = self._timeline.start(event, region) if in_gm else self._timeline.base(event, region)
        dtype = (tensor.dtype if tensor else region.dtype).numpy
        name = tensor.name if tensor else region.space.name
        return Layout.packed(name, start % dtype.itemsize if in_gm else start, dtype, [1 << 56])

    def _elements(
        self, event: Event, region: Region, bits: Bits, is_read: bool = False
    ) -> Iterator[Elements]:
        space = region.space.name
        if region.space is Space.GM:
            found = in_arguments(self._launch.arguments, bits)
        else:
            layout = self._layout(event, region)
            found = [(layout, np.unique(layout.indices(bits.addresses)))] if bits else []
            self._on_chip += [(bits, layout, space)] * is_read
        for layout, indices in found:
            values = self._launch.player.read(layout.bytes_of(indices)).view(layout.dtype).ravel()
            shape = layout.shape if region.space is Space.GM else ()
            yield Elements(layout.name, space, indices, values, shape)

    def _sifted(self, event: Event, region: Region, bits: Bits) -> Bits:
        assert event.step is not None
        layout, result = self._layout(event, region), (*event.step.writes, region)[0]
        contents = self._launch.player.read(layout.bytes_of(layout.indices(bits.addresses)))
        types = ((each.tensor or each).dtype for each in (region, result))
        return bits[_is_nonfinite(contents, *types)]


def _inside(bits: Bits, region: Region, start: int) -> Bits:
    near = bits.within(*(start - region.start + end for end in region.hull))
    return find(near, region, start)[0] if near and region.axes else near


def _is_nonfinite(contents: NDArray, dtype: DType, result: DType) -> NDArray:
    """Between two integer types, the bits may still be those of a float."""
    if not (dtype.floating or result.floating):
        dtype = {16: half, 32: float32}.get(dtype.bits, dtype)
    return nonfinite(np.ascontiguousarray(contents).view(dtype.numpy).ravel())
