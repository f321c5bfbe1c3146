"""The arrays in which the calls of one function are analysed, and the loop that does it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ascdsl_backends.interpreter.formulas.calls import BASES_BYTES
from ascdsl_backends.interpreter.formulas.dependence import WORDS
from ascdsl_backends.interpreter.formulas.loops import OVERREAD, Signature
from ascdsl_backends.interpreter.formulas.machine_code import compiled
from ascdsl_backends.interpreter.native.bound import BoundLoop, bind
from ascdsl_backends.interpreter.native.compiler import binder, inlined, inner
from ascdsl_backends.interpreter.native.tables import empty, typed, zeros
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.accesses import MOST_RUNS, place_accesses
from ascdsl_backends.interpreter.registers.costs import list_code
from ascdsl_backends.interpreter.registers.folding import is_steady, unfold
from ascdsl_backends.interpreter.registers.footprint import clear_groups, list_boxes
from ascdsl_backends.interpreter.registers.forms import Forms
from ascdsl_backends.interpreter.registers.liveness import find_what_matters
from ascdsl_backends.interpreter.registers.races import find_races
from ascdsl_backends.interpreter.registers.records import (
    ALL,
    NO_MASK,
    SLOT_WORDS,
    Analysis,
    Box,
    ByteSet,
    Call,
    Group,
    Issued,
    KnownDemand,
    Memory,
    Node,
    Progress,
    Results,
    Verdict,
)
from ascdsl_backends.interpreter.registers.schedule import list_calls
from ascdsl_backends.interpreter.symbolic import foreign
from ascdsl_backends.interpreter.symbolic.symbols import TRACE
from ascdsl_isa.instructions.definition.vectors import BIT, Vector, constant, refuse
from ascdsl_isa.instructions.register.base import REGISTER_BYTES
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import ceil_div

_FIRST_ROOM, _MOST_ROOM_KEPT = 1 << 12, 1 << 14
_NO_INPUTS = zeros(np.int64, 0)


class Analyser:
    """It has room for a trace of `room` entries, and serves one call at a time."""

    def __init__(self, forms: Forms, room: int) -> None:
        self.room = room
        self.arrays = Analysis(_new_call(forms, room), _new_memory(forms), _new_results(room))
        self.call = self.arrays.call
        self.recorder: Any = None
        """Whoever records the traces may keep a loop here."""
        self._loop = BoundLoop(bind_analysis)
        self._loop.bind(self.arrays)

    def analyse(self) -> Verdict:
        """Of the trace that has been recorded, unless that left a fault."""
        foreign.call(self._loop, _NO_INPUTS, ())
        return foreign.result(self.call.verdict)


class Tracer:
    """Records the calls of one function, and lends out analysers for them."""

    def __init__(self, forms: Forms) -> None:
        self.forms = forms
        self._room = _FIRST_ROOM
        self._spare: list[Analyser] = []

    def record(self, scalars: Sequence[float], analyser: Analyser, folds: bool) -> None:
        """Leaves the trace and its length, or the fault NO_ROOM. It may add forms.

        If `folds`, it may leave a folded trace.
        """
        raise NotImplementedError

    @contextlib.contextmanager
    def analysed(
        self, scalars: Sequence[float], log: int, unsized: Sequence[int], folds: bool
    ) -> Iterator[tuple[Analyser, Verdict]]:
        """`log` is the host address of the offsets that the call's gathers and scatters had, or 0.

        The tensors of the forms whose first group is `unsized` end only where UB does.
        """
        while True:
            with self.recorded(scalars, folds) as analyser:
                call = analyser.call
                call.progress[0].log = log
                for group in unsized:
                    trace = call.trace[: call.verdict[0].length]
                    trace["size"][call.forms["first_group"][trace["form"]] == group] = -1
                verdict = analyser.analyse()
                if verdict.fault != records.NO_ROOM:
                    yield analyser, verdict
                    return
                self._room = 4 * analyser.room

    @contextlib.contextmanager
    def recorded(self, scalars: Sequence[float], folds: bool = False) -> Iterator[Analyser]:
        while True:
            analyser = self._borrowed()
            self.record(scalars, analyser, folds)
            if analyser.call.verdict[0].fault == records.NO_ROOM:
                self._room = 4 * analyser.room
            elif len(analyser.call.forms) == self.forms.table.count:
                break
        yield analyser
        if not TRACE.get() and analyser.room <= _MOST_ROOM_KEPT:
            self._spare.append(analyser)

    def _borrowed(self) -> Analyser:
        """Templates have their own, since they may run while Python analyses another call."""
        if trace := TRACE.get():
            if (self, self._room) not in trace.kept:
                trace.kept[self, self._room] = self._spare_or_new()
            kept: Analyser = trace.kept[self, self._room]
            return kept
        return self._spare_or_new()

    def _spare_or_new(self) -> Analyser:
        with contextlib.suppress(IndexError):
            spare = self._spare.pop()
            if (spare.room, len(spare.call.forms)) == (self._room, self.forms.table.count):
                return spare
        return Analyser(self.forms, self._room)


@binder
def bind_analysis(arrays: Analysis, room: int) -> int:
    return bind(_analyse, arrays, room)


@inner
def _analyse(arrays: Analysis, unused: int) -> int:
    verdict = arrays.call.verdict[0]
    while not verdict.fault and not _is_clean(arrays) and verdict.skipped:
        unfold(arrays.call)
    return 0


@inlined
def _is_clean(arrays: Analysis) -> bool:
    """Analyses the trace. For a folded one, False may also mean a doubt."""
    call, memory, results = arrays.call, arrays.memory, arrays.results
    verdict = call.verdict[0]
    clear_groups(memory)
    if not find_what_matters(call) or (verdict.skipped and not is_steady(call)):
        return False
    if not place_accesses(call, memory):
        return False
    find_races(call, memory)
    list_code(call, results)
    verdict.boxes = list_boxes(memory, results.boxes)
    if verdict.boxes < 0 or not list_calls(call, results.words, memory.byte_marks.shape[1]):
        verdict.fault = records.NO_ROOM
    return not (verdict.fault or verdict.races or call.progress[0].watched)


def _new_call(forms: Forms, room: int) -> Call:
    table = forms.table.array[: forms.table.count]
    call = Call(
        trace=empty(Issued, room + 1),
        forms=typed(table.view(np.uint8).copy().view(table.dtype)),
        nodes=zeros(Node, room + 2),
        dependences=forms.dependences,
        verdict=zeros(Verdict, 1),
        progress=zeros(Progress, 1),
        sets=zeros(ByteSet, room),
        demands=zeros(KnownDemand, room),
        set_slots=zeros(np.int32, 2 * room),
        demand_slots=zeros(np.int32, 2 * room),
        values=empty(np.int32, len(forms.registers) + 1),
        scratch=empty(np.uint8, BASES_BYTES + forms.register_bytes + OVERREAD),
        bits=empty(np.int64, WORDS + 2 * SLOT_WORDS),
    )
    call.nodes["gates"][-2:], call.nodes[NO_MASK].exact = ALL, True
    call.sets[ALL] = (-1,) * SLOT_WORDS, 0, REGISTER_BYTES, True
    progress = call.progress[0]
    progress.sets, progress.demands, progress.log_start = ALL + 1, 1, forms.register_bytes
    if table["logger"].any():
        progress.hand_over = compiled(Signature(_refuse, 0, ()))
    return call


def _new_memory(forms: Forms) -> Memory:
    capacity, groups = forms.target.sizes[Space.UB], len(forms.groups)
    return Memory(
        block_marks=empty(np.int32, 2, ceil_div(capacity, BLOCK_BYTES)),
        byte_marks=empty(np.int32, 2, capacity),
        touched=zeros(np.int64, groups, ceil_div(capacity, 64)),
        groups=zeros(Group, groups),
        runs=empty(np.int64, MOST_RUNS + 1, 2),
    )


def _new_results(room: int) -> Results:
    return Results(
        boxes=empty(Box, room),
        words=empty(np.int64, 8 * room),
        order=empty(np.int32, 2 * room),
        variants=empty(Issued, room),
    )


def _refuse() -> Vector:
    return refuse(constant(1, BIT))
