"""The scalars and tensors that can be seen at a stop."""

from __future__ import annotations

import functools
import types
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import numpy as np

from ascdsl_backends.debugger.bits import GM_START
from ascdsl_backends.debugger.call_text import variables_passed
from ascdsl_backends.debugger.elements import Layout
from ascdsl_backends.debugger.stops import Stop
from ascdsl_backends.debugger.timeline import ACCESS_SHIFT, Event
from ascdsl_isa.diagnostics import Fault
from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.scalar_unit import ScalarAccess
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.marks import Fields, Held, OneOf, Placed


class Located(NamedTuple):
    """A tensor whose elements have not been read yet."""

    layout: Layout
    space: Space
    dtype: DType | None = None


class Scope:
    """A variable hides a tensor's own name, and that hides an argument of the launch."""

    def __init__(self, stop: Stop) -> None:
        self._stop, self._launch = stop, stop.path.launch
        self._timeline = self._launch.timeline

    def names(self) -> list[str]:
        variables = self._stop.variables
        return list(dict.fromkeys([*(variables.given if variables else ()), *self._from_rows]))

    def find(self, name: str) -> Any:
        """Raises KeyError."""
        variables = self._stop.variables
        if variables and name in variables.given:
            return self._resolved(name, variables.given[name])
        return self._from_rows[name]

    def _resolved(self, name: str, given: Any) -> Any:
        match given:
            case Held():
                return self._number(given)
            case Placed():
                base, size, offset = map(self._number, (given.base, given.size, given.offset))
                left = None if size == -1 else size - offset
                for each in self._launch.arguments if left is None else ():  # it keeps its shape
                    if (each.name, each.address, each.dtype) == (
                        name,
                        base + offset,
                        given.dtype.numpy,
                    ):
                        return Located(each, Space.GM, given.dtype)
                return self._located(name, given.space, given.dtype, base + offset, left)
            case OneOf():
                return self._resolved(name, given.options[self._number(given.which)])
            case Fields():
                fields = {key: self._resolved(f"{name}.{key}", x) for key, x in given.items()}
                return types.SimpleNamespace(**fields)
            case dict():
                return {key: self._resolved(f"{name}[{key!r}]", x) for key, x in given.items()}
            case list():
                return [self._resolved(f"{name}[{at}]", each) for at, each in enumerate(given)]
        return given

    def _number(self, held: Held) -> Any:
        assert self._stop.variables is not None
        try:
            return self._stop.variables.number(held)
        except Fault:  # an expression that the kernel has not used
            return -1

    def _located(
        self, name: str, space: Space, dtype: DType, address: int, size: int | None
    ) -> Located | None:
        """None if it lies in no memory that the core can reach."""
        launch = self._launch.tape.launch
        if space is Space.GM:
            slot, offset = divmod(address, GM_START)
            if not 1 <= slot <= len(self._launch.tape.before):
                return None
            room = len(self._launch.tape.before[slot - 1]) - offset
        else:
            reachable = space.unit in launch.kind.cores and address >= 0
            room = launch.target.sizes[space] - address if reachable else 0
            address += self._timeline.origin(self._stop.path.thread.core, space)
        count = max(min(room, room if size is None else size), 0) // dtype.sizeof()
        return Located(Layout.packed(name, address, dtype.numpy, [count]), space, dtype)

    @functools.cached_property
    def _from_rows(self) -> dict[str, Any]:
        """Each tensor where the thread last used it, and the operands of the statement itself."""
        stop, timeline = self._stop, self._timeline
        found: dict[str, Any] = {
            each.name: Located(each, Space.GM) for each in self._launch.arguments
        }
        rows = stop.path.rows[: stop.rows.stop]
        _, latest = np.unique(timeline.rows["op"][rows][::-1], return_index=True)
        for index in rows[np.sort(len(rows) - 1 - latest)].tolist():
            event = timeline.first_event(index)
            for tensor in event.entry.operation.instruction.tensors():
                if tensor.space is not Space.GM or not timeline.works[event.row.op]:
                    found[tensor.name] = self._whole(event, tensor)
        if not stop.variables:
            own = stop.path.rows[stop.rows.start : max(stop.rows.stop, stop.rows.start + 1)]
            for index in own.tolist():
                found = dict(self._operands(timeline.first_event(index))) | found
            found |= stop.loops
        if not self._launch.code:
            found |= self._passed_in_cpp(found)
        return found

    def _passed_in_cpp(self, known: Container[str]) -> dict[str, Located | None]:
        """A variable is as this pass of the code has used it, or else as it is used next."""
        stop, timeline, here = self._stop, self._timeline, self._stop.frame
        rows, passed = stop.path.rows, stop.rows.stop
        ranked: list[tuple[int, str, Located | None]] = []
        for side in (rows[:passed][::-1], rows[passed:]):
            _, nearest = np.unique(timeline.rows["op"][side], return_index=True)
            for event in map(timeline.first_event, side[np.sort(nearest)].tolist()):
                frame, instruction = (
                    event.entry.site.user_frames[0],
                    event.entry.operation.instruction,
                )
                is_past = (
                    bool(passed) and event.row.serial <= timeline.rows[rows[passed - 1]].serial
                )
                above = frame.line < here.line + bool(stop.rows)
                rank = 0 if is_past and above else 2 if is_past else 1
                given = variables_passed(frame, instruction.ascendc)
                for tensor in instruction.tensors():
                    name, whole = given.get(tensor.operand, ("", False))
                    if name and not (tensor.space is Space.GM and name in known):
                        located = self._from_operand(event, tensor, name, whole)
                        ranked.append((rank + 3 * (frame.function != here.function), name, located))
        ranked.sort(key=lambda each: each[0])
        return {name: located for _, name, located in reversed(ranked)}

    def _from_operand(self, event: Event, tensor: Tensor, name: str, whole: bool) -> Located | None:
        if tensor.space is Space.GM:
            address = int(event.row.address)
            start = address if whole else address // GM_START * GM_START
            return self._located(name, tensor.space, tensor.dtype, start, None)
        shifts = event.row.shifts
        base = tensor.base + int(shifts.base[tensor.relocation])
        start = tensor.address + int(shifts.address[tensor.relocation]) if whole else base
        size = None if tensor.size is None else tensor.size - (start - base)
        return self._located(name, tensor.space, tensor.dtype, start, size)

    def _whole(self, event: Event, tensor: Tensor) -> Located | None:
        scalar = isinstance(event.entry.operation.instruction, ScalarAccess)
        base = tensor.base + int(
            event.row.shifts.base[ACCESS_SHIFT if scalar else tensor.relocation]
        )
        address = int(event.row.address) if tensor.space is Space.GM else base
        return self._located(tensor.name, tensor.space, tensor.dtype, address, tensor.size)

    def _operands(self, event: Event) -> Iterator[tuple[str, Any]]:
        instruction, values = event.entry.operation.instruction, iter(event.values)
        for operand in instruction.operands:
            if operand.role is Role.NUMBER:
                yield operand.name, getattr(instruction, operand.name)
            elif operand.role is Role.VALUE and not operand.many:
                yield operand.name, next(values, None)
        for tensor in instruction.tensors():
            if tensor.space is not Space.GM:
                yield tensor.name, self._whole(event, tensor)
