"""Runs the trace of a vector function one instruction at a time, and then follows bits back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ascdsl_backends.debugger.call_text import variables_passed
from ascdsl_backends.debugger.elements import Elements
from ascdsl_backends.debugger.formulas import regrouped
from ascdsl_backends.debugger.passes import Graph, Pass, Workspace
from ascdsl_backends.interpreter.formulas.calls import word_type
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.calls import RegisterCalls
from ascdsl_backends.interpreter.registers.forms import Statement, meaning
from ascdsl_backends.interpreter.registers.records import Issued
from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.instructions.definition.vectors import BIT, Vector, constant
from ascdsl_isa.instructions.register.base import REGISTER_BYTES
from ascdsl_isa.instructions.register.indexed import Indexed
from ascdsl_isa.instructions.register.markers import Marker
from ascdsl_isa.instructions.register.transfers import Load, Store, Transfer
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType, int64, uint8

Sieve = Callable[[NDArray, DType, DType], NDArray]
"""From the bytes of some elements, their type and that of the result: which ones to follow."""


class _Form(NamedTuple):
    graph: Graph
    sources: dict[Vector, tuple[str, DType | None]]
    """The register and the element type of each input that is one. A mask has no type."""
    outputs: list[tuple[str, DType | None]]
    labels: dict[str, str]
    """What the source calls each register."""
    mask: Vector | None
    memory: Vector | None
    """The bytes that it loads, or its table."""
    number: Vector | None
    late: int | None
    """Which of the call's values its number is, if only the row carries that."""


class Ran(NamedTuple):
    """One instruction of the trace."""

    statement: Statement
    loops: dict[str, int]
    tensor: Tensor | None
    form: _Form
    done: Pass
    masked_by_data: bool


class RegisterRun:
    def __init__(self, workspace: Workspace, calls: RegisterCalls) -> None:
        self.workspace, self._forms = workspace, calls.forms
        self._ub = workspace.origin(Space.UB)
        self._registers = workspace.hold(np.zeros(calls.forms.register_bytes, np.uint8))
        self._trace = calls.record()
        self._numbers = workspace.hold(np.ascontiguousarray(self._trace["number"]))
        self._known: dict[int, _Form] = {}
        self._from_data: set[str | None] = set()
        """The registers whose present contents depend on memory or on the call's values."""

    def instructions(self) -> Iterator[Ran]:
        """Yields each one as soon as it has run."""
        trips: list[int] = []
        for index, issued in enumerate(self._trace):
            kind, statement = self._forms.table.array[issued.form].kind, None
            if kind == records.ENTER:
                trips.append(-1)
            elif kind == records.ITERATE:
                trips[-1] += 1
            elif kind == records.LEAVE:
                trips.pop()
            elif not isinstance((statement := self._statement(issued)).instruction, Marker):
                loops = {"inner " * depth + "trip": trip for depth, trip in enumerate(trips)}
                yield self._run(index, issued, statement, loops)

    def register(self, name: str) -> NDArray:
        """The places of its bytes."""
        first = self._registers + REGISTER_BYTES * self._forms.registers[name]
        return np.arange(first, first + REGISTER_BYTES)[None]

    def go_back(self, ran: Ran, sieve: Sieve | None) -> tuple[list[Elements], list[Elements]]:
        """The results of an instruction that are needed, and the operands that they need."""
        workspace, done, form = self.workspace, ran.done, ran.form
        instruction, values = ran.statement.instruction, done.evaluation.values
        demands, taken = done.demands(ran.masked_by_data)
        results = [
            _lanes(form.labels[name], dtype, values[stored], demands[stored])
            for (name, dtype), (_, stored) in zip(form.outputs, form.graph.stores, strict=False)
            if stored in demands
        ]
        for places, _, stored in done.writes() if ran.statement.stores else ():
            if stored in demands:
                results += self._in_tensor(ran, places, values[stored], demands[stored])
        operands: list[Elements] = []
        for node, places, demand in done.needs(demands):
            dtype = form.sources[node][1] if node in form.sources else instruction.dtype
            if node is form.mask and not ran.masked_by_data and values[node][demand != 0].all():
                continue  # a lane that is simply on explains nothing
            followed = demand
            if sieve and node is not form.number and (dtype is None or not ran.tensor):
                follow = sieve(values[node], dtype or uint8, instruction.pair()[1])
                followed = demand * follow.repeat(demand.size // follow.size)
            workspace.need(places, followed)
            if demand.any() and node in form.sources:
                label = form.labels[form.sources[node][0]]
                operands.append(_lanes(label, dtype, values[node], demand))
            elif node is form.memory:
                operands += self._in_tensor(ran, places, values[node], demand)
        for node, places, demand in taken:
            workspace.need(places, demand)
            operands += self._in_tensor(ran, places, values[node], demand)
        return results, operands

    def variables(self, ran: Sequence[Ran]) -> dict[str, NDArray]:
        """The registers and tensors that these instructions have used, as they are at present."""
        found, tensors, data = {}, {}, self.workspace.data
        for each in ran:
            for name, dtype in each.form.outputs:
                held = data[self.register(name)[0]]
                found[each.form.labels[name]] = held.view((dtype or uint8).numpy)
            if (tensor := each.tensor) and tensor.size is not None:
                held = data[self._ub + tensor.base :][: tensor.size]
                tensors[tensor.name] = held.view(tensor.dtype.numpy).copy()
        return tensors | found

    def scalars(self, ran: Ran) -> list[int | float]:
        number = ran.form.number
        if number is None or ran.statement.operand(Role.VALUE) is None:
            return []
        return [ran.done.evaluation.values[number].view(number.dtype.numpy).item()]

    def _statement(self, issued: Issued) -> Statement:
        return self._forms.statements[int(issued.form)]

    def _run(self, index: int, issued: Issued, statement: Statement, loops: dict[str, int]) -> Ran:
        if (form := self._known.get(int(issued.form))) is None:
            form = self._known[int(issued.form)] = self._form(statement)
        instruction, tensor = statement.instruction, None
        inputs = {node: self.register(name) for node, (name, _) in form.sources.items()}
        outputs = [self.register(name) for name, _ in form.outputs]
        if isinstance(instruction, Transfer | Indexed):
            address = int(issued.base + issued.offset)
            tensor = statement.tensor(issued.which, int(issued.base), issued.size, address)
            span = instruction.span if isinstance(instruction, Transfer) else 1
            block, byte = np.divmod(np.arange(span), BLOCK_BYTES)
            stride = issued.number if self._forms.table.array[issued.form].strided else 1
            places = (self._ub + address + block * stride * BLOCK_BYTES + byte)[None]
            if form.memory is None:
                outputs.append(places)
            else:
                inputs[form.memory] = places
        if form.number is not None:
            own = self._numbers + 8 * index
            place = own if form.late is None else self.workspace.value(form.late)
            inputs[form.number] = np.arange(place, place + 8)[None]
        masked_by_data = statement.registers[-1] in self._from_data
        inherits = not self._from_data.isdisjoint(statement.registers)
        loads = form.memory is not None or form.late is not None
        note = self._from_data.update if inherits or loads else self._from_data.difference_update
        note(instruction.outputs())
        done = Pass(self.workspace, form.graph, outputs, inputs)
        return Ran(statement, loops, tensor, form, done, masked_by_data)

    def _form(self, statement: Statement) -> _Form:
        instruction = statement.instruction
        types = {getattr(instruction, field): t for field, t in instruction.registers().items()}
        *names, mask = statement.registers
        sources = {
            Vector("input", uint8, REGISTER_BYTES): (name, types[name])
            for name in (mask, *names)
            if name
        }
        arguments, memory, number, late = list(sources), None, None, None
        sizes = [REGISTER_BYTES] * len(instruction.outputs())
        if isinstance(instruction, Load):
            arguments.append(memory := Vector("input", uint8, instruction.span))
        elif isinstance(instruction, Store):
            sizes.append(instruction.span)
        if isinstance(instruction, Indexed):
            memory = Vector("table", instruction.dtype, 1)
            size = constant(self._forms.target.sizes[Space.UB], int64)
            arguments += [memory, size, constant([1] * REGISTER_BYTES, BIT)]
        elif given := statement.operand(Role.VALUE, Role.NUMBER):
            late, kind = self._forms.late.get(given, (None, given.type))
            arguments.append(number := Vector("input", word_type(kind), 1))
        with np.errstate(all="ignore"):
            graph = Graph(meaning(instruction, *arguments), sizes, set())
        outputs = [(name, types[name]) for name in instruction.outputs()]
        return _Form(
            graph,
            sources,
            outputs,
            _labels(statement),
            arguments[0] if mask else None,
            memory,
            number,
            late,
        )

    def _in_tensor(
        self, ran: Ran, places: NDArray, values: NDArray, demand: NDArray
    ) -> list[Elements]:
        assert ran.tensor is not None
        dtype = ran.tensor.dtype
        values, demand = (np.ascontiguousarray(x).view(np.uint8).ravel() for x in (values, demand))
        whole = slice(len(values) // dtype.sizeof() * dtype.sizeof())
        lanes = np.flatnonzero(regrouped(demand[None, whole], uint8, dtype))
        starts = places.ravel()[lanes * dtype.sizeof()] - self._ub - ran.tensor.base
        indices, first = np.unique(starts // dtype.sizeof(), return_index=True)
        held = values[whole].view(dtype.numpy)[lanes[first]]
        return [Elements(ran.tensor.name, Space.UB.name, indices, held)] if len(lanes) else []


def _labels(statement: Statement) -> dict[str, str]:
    """C++ only numbers its registers, so their names are read from the call's line."""
    instruction = statement.instruction
    passed = variables_passed(statement.issue.site.user_frames[0], instruction.ascendc)
    labels: dict[str, str] = {}
    for field in instruction.registers():
        name = getattr(instruction, field)
        called = passed[field].variable if field in passed else f"r{name}"
        labels.setdefault(name, name if name.isidentifier() else called)
    return labels


def _lanes(name: str, dtype: DType | None, values: NDArray, demand: NDArray) -> Elements:
    held = dtype or uint8
    lanes = np.flatnonzero(regrouped(demand, uint8, held))
    contents = np.ascontiguousarray(values).view(held.numpy)[0]
    return Elements(name, "register" if dtype else "mask", lanes, contents[lanes])
