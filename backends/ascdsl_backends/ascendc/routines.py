"""Hands compiled library functions to the C++ program, and explains what they then issue."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import numpy as np

from ascdsl_backends.ascendc import protocol
from ascdsl_backends.ascendc.libraries import NAMED, Request, Routine, Session
from ascdsl_backends.ascendc.places import Places
from ascdsl_backends.interpreter.bytecode.operations import Op, Stop
from ascdsl_backends.interpreter.issue.assembler import Code, assemble
from ascdsl_backends.interpreter.issue.stops import describe
from ascdsl_backends.interpreter.native.tables import typed
from ascdsl_backends.interpreter.stream.sites import IssueSite
from ascdsl_backends.settings import Settings
from ascdsl_isa.diagnostics import Fault, KernelError, Kind, Site
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import KernelKind, Space, Unit
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.ir import Ref
from ascdsl_isa.program.scalar import Array, Reg
from ascdsl_isa.program.traversal import refs


class Routines:
    """It serves all launches of one program. A routine is known by where its code lies."""

    def __init__(self, session: Session, target: Target, shared: NDArray, places: Places) -> None:
        self._session, self._target, self._places = session, target, places
        self._memory = shared[protocol.ROUTINES_START : protocol.DEVICE_START // 2].view(np.int64)
        self._results = shared[protocol.RINGS_START : protocol.ROUTINES_START].view(np.int64)
        self._used = 0
        self._known: dict[int, tuple[Code, int]] = {}
        """Each with the number of frames that its sites have from the first call."""

    def compile(self, form: Mapping[str, Any], kind: KernelKind, site: Site) -> int:
        function, on_cube, *constants = form["compile"]
        request = Request(function, constants, kind, Unit.AIC if on_cube else Unit.AIV, site)
        try:
            routine = self._session.compile(request)
        except KernelError as error:
            raise KernelError(
                attrs.evolve(each, message=self._worded(each.message, form))
                for each in error.diagnostics
            ) from None
        code, start = assemble(routine.program, self._target), self._used
        words = _encoded(code, routine)
        self._used += len(words)
        if self._used > len(self._memory):
            raise Fault(Kind.LIMIT, "the program's library calls take too many different constants")
        self._memory[start : self._used] = words
        self._known[start] = code, len(site.frames)
        return start

    def serve_host(self, message: Mapping[str, Any]) -> None:
        """Leaves the results where the rings lie while a kernel runs."""
        function, *constants = message["host_call"]
        try:
            words = self._session.call_host(function, constants, message["values"])
        except Fault as fault:
            worded = Fault(fault.kind, self._session.in_cpp_words(fault.message))
            raise KernelError([worded.at(self._places.site(message["place"]))]) from None
        self._results[: 1 + len(words)] = len(words), *words

    def site(self, form: Mapping[str, Any], call: Site) -> Site:
        """The place in the library, as reached from this call."""
        code, frames = self._known[form["routine"]]
        return Site((*code.places[form["step"]].frames[:-frames], *call.frames))

    def issue(self, form: Mapping[str, Any], call: Site) -> IssueSite:
        """Raises a Fault if the routine stopped at this step."""
        code = self._known[form["routine"]][0]
        now = code.operations[form["step"]]
        if "stop" in form:
            registers = typed(np.array(form["registers"]))
            fault = describe(Stop(form["stop"]), code, now, registers, Settings())
            raise Fault(fault.kind, self._worded(fault.message, form))
        issue, polling = code.sites[now.c].issue, code.sites[now.c].polling
        operands = tuple((name, self._renamed(given, form)) for name, given in issue.operands)
        issue = attrs.evolve(issue, operands=operands, site=self.site(form, call))
        return IssueSite.of(issue, polling=polling)

    def _renamed(self, given: Any, form: Mapping[str, Any]) -> Any:
        if isinstance(given, tuple):
            return tuple(self._renamed(each, form) for each in given)
        if not isinstance(given, Ref):
            return given
        named = (attrs.evolve(e, name=self._named(e.name, form)) for e in given.candidates)
        return attrs.evolve(given, candidates=tuple(named))

    def _named(self, text: str, form: Mapping[str, Any]) -> str:
        return NAMED.sub(lambda found: self._places.name(form["names"][int(found[1])]), text)

    def _worded(self, message: str, form: Mapping[str, Any]) -> str:
        return self._named(self._session.in_cpp_words(message), form)


def _encoded(code: Code, routine: Routine) -> list[int]:
    """Five lengths and then five lists, as `runtime/routines.cpp` reads them."""
    registers, homes = code.registers.tolist(), dict(code.homes)

    def indices(storages: Iterable[Reg | Array]) -> list[int]:
        listed: list[int] = []
        for each in storages:
            length = each.length if isinstance(each, Array) else 1
            if each not in homes:
                homes[each] = len(registers)
                registers.extend([0] * length)
            listed += range(homes[each], homes[each] + length)
        return listed

    steps = code.operations[["op", "d", "a", "b", "c"]].tolist()
    steps[-2] = (Op.END, 0, 0, 0, 0)  # in place of the end of the block
    lists = [
        indices(routine.inputs),
        indices(routine.outputs),
        registers,
        [word for step in steps for word in step],
        [word for site in code.sites for word in _traits(site)],
    ]
    return [*map(len, lists), *(word for each in lists for word in each)]


def _traits(site: IssueSite) -> tuple[int, int]:
    """Its action, and which of its words is a GM address that it writes."""
    issue = site.issue
    writes = any(operand.writes and ref.space is Space.GM for operand, ref in refs(issue))
    return protocol.action_of(issue), len(site.keys) if writes else -1
