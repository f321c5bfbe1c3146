"""Hands the traces that a C++ program records to the register machine."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ascdsl_backends.ascendc.places import Places
from ascdsl_backends.ascendc.register_statements import parts_of
from ascdsl_backends.interpreter.issue.vector_functions import RecordedFunction
from ascdsl_backends.interpreter.native.tables import Array, dtype_of, typed
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.analyser import Analyser, Tracer
from ascdsl_backends.interpreter.registers.forms import Forms, Settings
from ascdsl_backends.interpreter.registers.records import Issued
from ascdsl_backends.interpreter.symbolic.symbols import TRACE, Untraceable
from ascdsl_isa.diagnostics import Fault, KernelError, Kind, Site
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import KernelKind, Space
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.ir import Allocation, Issue, Parameter
from ascdsl_isa.program.scalar import Const, Expr, Reg, Type
from ascdsl_isa.program.vector_function import VectorFunction

_STATEMENT, _NUMBER, _WHICH, _OFFSET = range(4)
"""The words of an entry. `which` is its tensor, or else the value that it takes, counted from 1."""
_MOST_TENSORS = 1 << 20


class VectorFunctions:
    """Those of one kernel. Each place that calls one has its own."""

    def __init__(self, places: Places, target: Target, kind: KernelKind) -> None:
        self._places, self._target, self._kind = places, target, kind
        self._functions: dict[tuple[int, ...], tuple[RecordedFunction, _Traces]] = {}

    def issue(self, form: Mapping[str, Any], site: Site) -> Issue:
        if self._target.arch not in VectorFunction.archs:
            message = f"{self._target.name} has no register vectors; compile for dav-3510"
            raise Fault(Kind.TYPE, message)
        kinds = (Type.FLOAT if floating else Type.INT for floating in form["floating"])
        values = tuple(Reg(f"value{at}", kind) for at, kind in enumerate(kinds))
        key = form["entered"], *form["floating"]
        if key not in self._functions:
            traces = _Traces(self._places, self._target, values, site)
            parameters = tuple(map(Parameter, (Reg("trace", Type.INT), *values)))
            fields = "vector_function", self._target.base, self._kind, parameters, (), site
            tracer = functools.cache(functools.partial(_Tracer, traces))
            self._functions[key] = RecordedFunction(*fields, tracer=tracer), traces
        function, traces = self._functions[key]
        operands = {"function": function, "scalars": (Const(traces.add(form)),), "values": values}
        return Issue(VectorFunction, (*operands.items(), ("reads", ()), ("writes", ())), site)


class _Traces:
    def __init__(self, places: Places, target: Target, values: Sequence[Reg], site: Site) -> None:
        self.places, self.target, self.values, self.site = places, target, values, site
        self.statements: dict[int, Mapping[str, Any]] = {}
        self.traces: list[tuple[NDArray, NDArray]] = []
        """The entries of each, and the origin, base and size of its tensors."""

    def add(self, form: dict[str, Any] | Mapping[str, Any]) -> int:
        self.statements |= {each["number"]: each for each in form["statements"]}
        tensors = np.array([*form["tensors"], *[0, 0, -1] * (len(self.values) + 1)], np.int64)
        self.traces.append(
            (np.array(form["trace"], np.int64).reshape(-1, 4), tensors.reshape(-1, 3))
        )
        return len(self.traces) - 1


class _Tracer(Tracer):
    def __init__(self, traces: _Traces, settings: Settings) -> None:
        late: dict[Expr, tuple[int, Type]]
        late = {each: (at, each.type) for at, each in enumerate(traces.values)}
        super().__init__(Forms(traces.target, late, settings))
        self._traces = traces
        self._parts: dict[tuple[int, int, int], list[tuple[int, ...]]] = {}
        self._enter = self.forms.add_marker(records.ENTER)
        self._iterate = self.forms.add_marker(records.ITERATE, self._enter)
        self._leave = self.forms.add_marker(records.LEAVE)

    def record(self, scalars: Sequence[float], analyser: Analyser, folds: bool) -> None:
        if TRACE.get():
            raise Untraceable  # only the program can record another call
        trace, verdict = self._translated(int(scalars[0])), analyser.call.verdict[0]
        verdict.fault = records.NO_ROOM if len(trace) > analyser.room else records.FINE
        if not verdict.fault:
            analyser.call.trace[: len(trace)], verdict.length = trace, len(trace)

    def _translated(self, call: int) -> Array[Issued]:
        entries, tensors = self._traces.traces[call]
        keys, which_key = np.unique(
            entries[:, _STATEMENT] * _MOST_TENSORS + entries[:, _WHICH], return_inverse=True
        )
        distinct = [divmod(key, _MOST_TENSORS) for key in keys.tolist()]
        listed = [self._parts_of(number, which, tensors[which, 0]) for number, which in distinct]
        counts = np.array([len(each) for each in listed])
        sources = np.arange(len(entries)).repeat(counts[which_key])
        within = np.arange(len(sources)) - np.searchsorted(sources, sources)
        table = np.array([part for each in listed for part in each], np.int64)
        form, offset, added, low, high = table[
            (counts.cumsum() - counts)[which_key[sources]] + within
        ].T
        trace: NDArray = np.zeros(len(sources), dtype_of(Issued))
        given = entries[sources]
        trace["form"], trace["offset"] = form, given[:, _OFFSET] + offset
        trace["number"] = (given[:, _NUMBER] + added).clip(low, high)
        trace["base"], trace["size"] = tensors[given[:, _WHICH], 1:].T
        places = np.array([self._traces.statements[number]["place"] for number, _ in distinct])
        before, markers = self._loops(places[which_key])
        inserted = np.zeros(len(markers), trace.dtype)
        inserted["form"] = markers
        return typed(np.insert(trace, np.searchsorted(sources, before), inserted))

    def _loops(self, places: NDArray) -> tuple[NDArray, NDArray]:
        """The markers of loops, and the entries that they stand before.

        C++ hides its loops. One shows as a jump back to a call that has been made before.
        """
        _, firsts, order = np.unique(places, return_index=True, return_inverse=True)
        ranks = firsts[order]
        jumps = np.flatnonzero(ranks[1:] <= ranks[:-1]) + 1
        heads = np.flatnonzero(np.isin(ranks, ranks[jumps]))
        ends = np.flatnonzero(np.isin(ranks, ranks[jumps - 1])) + 1
        found = np.setdiff1d(ends, jumps), np.setdiff1d(heads, jumps), heads
        markers = np.repeat([self._leave, self._enter, self._iterate], list(map(len, found)))
        return np.concatenate(found), markers

    def _parts_of(self, number: int, which: int, origin: int) -> list[tuple[int, ...]]:
        """The form of each of a statement's instructions, and the rest of its Part."""
        if (number, which, origin) not in self._parts:
            traces, statement = self._traces, self._traces.statements[number]
            site = traces.places.site(statement["place"])
            given = Reg("number", Type.FLOAT if statement["floating"] else Type.INT)
            name = traces.places.name(origin) if origin else "UB"
            tensor = Allocation(
                name, Space.UB, Reg(f"base{which}", Type.INT), Reg("size", Type.INT)
            )
            late = traces.values[which - 1] if statement["has_value"] and which else given
            try:
                parts = parts_of(statement, late, tensor, site, traces.target)
            except Fault as fault:
                raise KernelError([fault.at(site)]) from None
            self._parts[number, which, origin] = [
                (self.forms.add(issue, statement["rate"] if rate is None else rate), *rest)
                for issue, *rest, rate in parts
            ]
        return self._parts[number, which, origin]
