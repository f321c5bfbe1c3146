"""Judges what a launch leaves in its arguments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ascdsl_backends.interpreter.check.bitmaps import GRAIN
from ascdsl_backends.interpreter.check.events import Event, span
from ascdsl_backends.interpreter.check.origins import Origin, Origins
from ascdsl_backends.interpreter.check.planes import GmPlane, mark, new_bits
from ascdsl_backends.interpreter.stream.batch import Launch
from ascdsl_backends.interpreter.stream.memory import Argument
from ascdsl_backends.interpreter.stream.records import BUFFER_SHIFT
from ascdsl_backends.uses import Use
from ascdsl_isa.diagnostics import Diagnostic, Kind
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import Space

_TAIL = (
    "they only fill the last 32-byte block of the store, so this is harmless if they are padding; "
    "to store the exact length, use data_copy_pad"
)
_READ_BACK = (
    "the kernel reads them back, so this is harmless if the array is only scratch space; if it "
    "is, pass it as asc.workspace(array)"
)


class Results:
    """One buffer of GM at the end of a launch. Its bitmaps are held as one word for each grain."""

    def __init__(self, launch: Launch, index: int, plane: GmPlane, stored: NDArray) -> None:
        self._launch, self._index, self._plane = launch, index, plane
        self._buffer = launch.memory.gm[index]
        self._stored = self._grains(stored)

    def unwritten(self) -> Iterator[Diagnostic]:
        for argument in self._buffer.arguments:
            if argument.use is Use.OUTPUT:
                missing = self._covered_by([argument]) & ~self._stored
                if (grains := np.flatnonzero(missing)).size:
                    yield self._never_written(argument, grains, missing[grains])

    def strayed(self) -> Iterator[Diagnostic]:
        """The stores between the elements of a view."""
        if not (views := [each for each in self._buffer.arguments if not each.dense]):
            return
        gaps = self._stored & ~self._covered_by(self._buffer.arguments)
        gaps[-1] &= (1 << self._buffer.size % GRAIN) - 1
        if (grains := np.flatnonzero(gaps)).size:
            message = f"{self._amount(grains, gaps[grains])} are written, but {between(views[0])}"
            yield Diagnostic(Kind.BOUNDS, message, (self._launch.site.locate(),))

    def undefined(self, origins: Origins) -> Iterator[Diagnostic]:
        """One finding for each origin of undefined bytes that the kernel has stored."""
        arguments, plane = self._buffer.arguments, self._plane
        judged = self._covered_by([each for each in arguments if each.use.holds_result])
        spoilt = judged & self._stored & ~self._grains(plane.bits)
        if not (grains := np.flatnonzero(spoilt)).size:
            return
        outputs = self._covered_by([each for each in arguments if each.use is Use.OUTPUT])
        unread = ~self._grains(plane.read_back)
        for number in np.unique(plane.origins[grains]).tolist():
            origin, own = origins[number], grains[plane.origins[grains] == number]
            bits, store = spoilt[own], origin.store or origin.event
            if origin.atomic or (bits & outputs[own]).any():
                yield self._explain(origin, store, own, bits)
            elif (bits & unread[own]).any():
                excuse = _TAIL if origin.tail and not origin.overrun else ""
                yield self._explain(origin, store, own, bits & unread[own], excuse)
            elif not store.entry.site.frames[0].library:
                yield self._explain(origin, store, own, bits, _READ_BACK)

    def _explain(
        self, origin: Origin, store: Event, grains: NDArray, bits: NDArray, excuse: str = ""
    ) -> Diagnostic:
        """With an excuse, it is a warning."""
        event = origin.event
        message = (
            f"{self._amount(grains, bits)} are left holding uninitialised data: "
            f"{event.mnemonic} {origin.what}; {excuse or origin.remedy}"
        )
        locations = [store.locate(f"{store.mnemonic} stores it")]
        if event.entry.site != store.entry.site:
            locations.append(event.locate(f"{event.mnemonic} {origin.what}"))
        kind = Kind.BOUNDS if origin.overrun else Kind.UNINITIALIZED
        return Diagnostic(kind, message, tuple(locations), warning=bool(excuse))

    def _never_written(self, argument: Argument, grains: NDArray, bits: NDArray) -> Diagnostic:
        element = (_hull(grains, bits)[0] - argument.low) // argument.array.itemsize
        message = (
            f"{self._amount(grains, bits)} are never written, but {argument.name} is an output, so "
            f"the kernel must write all of it; the first is in element {element}; check the number "
            "of blocks, the bounds of the loops and the length of the last tile"
        )
        return Diagnostic(Kind.UNINITIALIZED, message, (self._launch.site.locate(),))

    def _amount(self, grains: NDArray, bits: NDArray) -> str:
        first, end = _hull(grains, bits)
        start = (self._index + 1) << BUFFER_SHIFT
        where = span(self._launch, Space.GM, start + first, start + end)
        count = int(np.bitwise_count(bits).sum())
        return where if count == end - first else f"{count} of the {where}"

    def _covered_by(self, arguments: Sequence[Argument]) -> NDArray:
        bits = new_bits(self._buffer.size)
        for argument in arguments:
            mark(bits, argument)
        return self._grains(bits)

    def _grains(self, bits: NDArray) -> NDArray:
        return bits.view("<u4")[: self._buffer.size // GRAIN + 1]


def between(view: Argument) -> str:
    strides = tuple(stride // view.array.itemsize for stride in view.array.strides)
    return (
        f"lie between the elements of {view.name}, which is a view of shape {view.array.shape} "
        f"with strides of {strides} elements; make the kernel follow those strides, or pass "
        f"np.ascontiguousarray({view.name})"
    )


def _hull(grains: NDArray, bits: NDArray) -> tuple[int, int]:
    """The first byte whose bit is set, and the byte after the last."""
    given = np.flatnonzero(bits)
    first, last = int(bits[given[0]]), int(bits[given[-1]])
    return (
        int(grains[given[0]]) * GRAIN + (first & -first).bit_length() - 1,
        int(grains[given[-1]]) * GRAIN + last.bit_length(),
    )
