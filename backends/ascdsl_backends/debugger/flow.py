"""What one step needs for given bits of its result. Only the kind of step decides that."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from ascdsl_backends.debugger.bits import NO_BITS, Bits, addresses_in, find, union
from ascdsl_backends.debugger.passes import PassRunner, Workspace
from ascdsl_backends.debugger.player import Player
from ascdsl_backends.debugger.timeline import Event
from ascdsl_isa.instructions.definition.passes import Compiled
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.definition.steps import Compute, Move, Multiply, NDArray, Touch
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import FRACTAL, ceil_div, round_up

_SCALE_GROUP = 32
"""The elements of K that share an MX scale."""


@attrs.frozen
class Flow:
    written: Bits
    """Those of the asked bits that the step has written."""
    needed: Bits = NO_BITS
    values: Sequence[int] = ()
    """The positions of the instruction's values that it needs."""
    exact: bool = True


def flow_of(player: Player, event: Event, wanted: Bits) -> Flow:
    step, timeline = event.step, player.timeline
    assert step is not None
    if isinstance(step, Compute) and isinstance(step.function, Compiled):
        player.seek(event.position)
        runner = PassRunner(Workspace(player, event))
        step.function.build(runner)
        runner.workspace.ask(wanted)
        for each in reversed(runner.done):
            each.go_back()
        return flow_through(runner.workspace, wanted)

    def bits_at(region: Region, places: NDArray, size: int = 1, masks: NDArray | int = 255) -> Bits:
        addresses = addresses_in(region, timeline.start(event, region), places)
        return Bits.of(addresses, masks) if size == 1 else Bits.of_elements(addresses, size)

    def elements_at(region: Region, indices: NDArray) -> Bits:
        return bits_at(region, indices * _size(region), _size(region))

    found = [find(wanted, region, timeline.start(event, region)) for region in step.writes]
    written, places = union(*(bits for bits, _ in found)), found[0][1]
    asked = [np.unique(at // _size(each)) for (_, at), each in zip(found, step.writes, strict=True)]
    every_value = range(len(event.entry.origin.values))
    match step:
        case Move() if is_plain_copy(step):
            return Flow(written, bits_at(step.src, places, masks=written.masks))
        case Move():
            return Flow(written, elements_at(step.src, asked[0]))
        case Multiply():
            return Flow(written, union(*(bits_at(*each) for each in _factors(step, asked[0]))))
        case Touch():
            old = [bits_at(region, np.arange(region.run)) for region in step.reads]
            return Flow(written, union(*old), every_value)
        case Compute():
            sources, exact = _probed(step, asked) if step.defined else _broadcast(step, asked)
            parts = [elements_at(*each) for each in zip(step.reads, sources, strict=True)]
            if step.atomic:
                parts += [elements_at(*each) for each in zip(step.writes, asked, strict=True)]
            return Flow(written, union(*parts), every_value, exact)
    return Flow(written)


def flow_through(workspace: Workspace, wanted: Bits) -> Flow:
    """Once all passes have been gone back over."""
    unwritten, needed = workspace.as_bits(workspace.open), workspace.as_bits(workspace.demand)
    return Flow(wanted.without(unwritten), needed, workspace.needed_values())


def is_plain_copy(step: object) -> bool:
    return isinstance(step, Move) and step.src.dtype is step.dst.dtype and not step.relu


def _size(region: Region) -> int:
    return region.dtype.numpy.itemsize


def _factors(step: Multiply, elements: NDArray) -> Iterator[tuple[Region, NDArray]]:
    """An element of c needs its row of a, its row of b, their scales, and what it starts from."""
    lines, column = np.divmod(elements, FRACTAL)
    block, row = np.divmod(lines, round_up(step.m, FRACTAL))
    sides = np.unique(row), np.unique(block * FRACTAL + column)
    for region, rows in zip((step.a, step.b), sides, strict=True):
        yield region, _in_rows(region, rows, region.dtype.bytes(step.k), BLOCK_BYTES)
    for region, rows in zip(step.scales or (), sides, strict=False):
        yield region, _in_rows(region, rows, ceil_div(step.k, _SCALE_GROUP), 2)
    if start := step.c if step.accumulate else step.bias:
        indices = elements if step.accumulate else sides[1]
        places = (indices[:, None] * 4 + np.arange(4)).ravel()
        yield start, places[places < start.size]


def _in_rows(region: Region, rows: NDArray, length: int, width: int) -> NDArray:
    """The first bytes of some rows of a matrix, whose runs hold `width` bytes of each row."""
    (blocks, _), (columns, _) = region.axes
    block, within = np.divmod(rows[:, None], FRACTAL)
    column, byte = np.divmod(np.arange(length), width)
    places = (block * columns + column) * region.run + within * width + byte
    return np.asarray(places[(block < blocks) & (within * width < region.run) & (column < columns)])


def _broadcast(step: Compute, asked: Sequence[NDArray]) -> tuple[list[NDArray], bool]:
    """The default rule of a Compute step: the elements that broadcast, or else all of them."""
    sources, exact = [], True
    for region in step.reads:
        numbers = np.arange(region.size // _size(region)).reshape(region.shape)
        try:
            parts = [
                np.broadcast_to(numbers, output.shape)[np.unravel_index(indices, output.shape)]
                for output, indices in zip(step.writes, asked, strict=True)
            ]
        except ValueError:
            parts, exact = [numbers.ravel()], False
        sources.append(np.unique(np.concatenate(parts)))
    return sources, exact


def _probed(step: Compute, asked: Sequence[NDArray]) -> tuple[list[NDArray], bool]:
    """Asks the step's rule for undefined data, twice for each binary digit of an input's index.

    If an output is lost only when the inputs with a 1 there are undefined, then all its sources
    have a 1 there. Digits that this leaves open may have either value.
    """

    def lost(which: int, undefined: NDArray) -> NDArray:
        assert step.defined is not None
        inputs = [np.ones(region.shape, np.bool_) for region in step.reads]
        inputs[which] = ~undefined.reshape(step.reads[which].shape)
        outputs = zip(step.defined(*inputs), step.writes, asked, strict=True)
        return ~np.concatenate([np.broadcast_to(o, r.shape).ravel()[at] for o, r, at in outputs])

    sources, exact = [], True
    for which, region in enumerate(step.reads):
        numbers = np.arange(region.size // _size(region))
        uses = lost(which, numbers >= 0)
        known, digits = np.zeros((2, len(uses)), np.int64)
        for digit in (1 << place for place in range((len(numbers) - 1).bit_length())):
            ones, zeros = lost(which, numbers & digit != 0), lost(which, numbers & digit == 0)
            known, digits = known | digit * (ones != zeros), digits | digit * (ones & ~zeros)
        needed = np.zeros(len(numbers), np.bool_)
        for pattern in np.unique(known[uses]).tolist():
            matching = np.isin(numbers & pattern, digits[uses & (known == pattern)])
            exact &= pattern.bit_count() >= (len(numbers) - 1).bit_length() - 1
            needed |= matching
        sources.append(np.flatnonzero(needed))
    return sources, exact
