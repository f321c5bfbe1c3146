"""The forms of one kernel's calls, as sites of its Catalog."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs

from ascdsl_backends.ascendc import protocol, rings
from ascdsl_backends.ascendc.matching import issue_for
from ascdsl_backends.ascendc.overloads import api
from ascdsl_backends.ascendc.places import Places
from ascdsl_backends.ascendc.register_traces import VectorFunctions
from ascdsl_backends.ascendc.routines import Routines
from ascdsl_backends.ascendc.source import KernelDeclaration
from ascdsl_backends.ascendc.spin_loops import SpinLoops
from ascdsl_backends.interpreter.issue.vector_functions import runnable
from ascdsl_backends.interpreter.native.tables import Table
from ascdsl_backends.interpreter.stream.catalog import Catalog
from ascdsl_backends.interpreter.stream.sites import IssueSite
from ascdsl_backends.interpreter.stream.stream import InstructionStream
from ascdsl_isa.diagnostics import Diagnostic, Fault, Kind, Site
from ascdsl_isa.instructions.scalar_unit import Declare, EndBlock
from ascdsl_isa.machine.core import KernelKind, Unit
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.ir import UNSIZED, If, Parameter, Program, Ref
from ascdsl_isa.program.scalar import Const, Reg, Type
from ascdsl_isa.program.verify import verify
from ascdsl_isa.program.wellformed import result_type


class CallSites:
    """It serves all launches of its kernel."""

    def __init__(
        self,
        kernel: KernelDeclaration,
        kind: KernelKind,
        target: Target,
        places: Places,
        spin_loops: SpinLoops,
        routines: Routines,
    ) -> None:
        self.kernel = kernel
        self.catalog = Catalog(target, kind, runnable)
        self.catalog.trusts_gm_sizes = False  # production kernels often give a rough one
        self.table = Table(rings.FormAction)
        self.warnings: dict[Site, Diagnostic] = {}
        self.spin_loops = spin_loops
        self._places, self._routines = places, routines
        self._vector_functions = VectorFunctions(places, target, kind)
        self._verified: set[tuple[int, type]] = set()

    def site(self, form: Mapping[str, Any]) -> Site:
        call = self._call(form)
        return self._routines.site(form, call) if "routine" in form else call

    def define(self, form: Mapping[str, Any], stream: InstructionStream) -> None:
        """Raises a Fault if the form is a finding, or a call that the model lacks."""
        if "fault" in form:
            raise Fault(Kind(form["fault"]), form["message"])
        if "note" in form:
            if stream.launch.settings.check:
                stream.launch.note(Fault(Kind(form["note"]), form["message"]).at(self._call(form)))
            entry = protocol.ASKS_FOR_ROUTINE, 0, 0  # which issues no row
        elif "compile" in form:
            start = self._routines.compile(form, self.catalog.kind, self._call(form))
            entry = protocol.ASKS_FOR_ROUTINE, 0, start
        elif "trace" in form:
            issue = self._vector_functions.issue(form, self._call(form))
            entry = protocol.PLAIN, 0, stream.add_site(IssueSite.of(issue))
        elif "routine" in form:
            site = self._routines.issue(form, self._call(form))
            entry = protocol.action_of(site.issue), 0, stream.add_site(site)
        else:
            site = self._matched(form)
            entry = protocol.action_of(site.issue), 0 if site.dynamic else 3, stream.add_site(site)
        self.table.reserve(max(form["form"] + 1 - self.table.count, 0))
        self.table.array[form["form"]] = entry

    def _call(self, form: Mapping[str, Any]) -> Site:
        site = self._places.site(form.get("entered", form["place"]))
        return site if site.frames else self.kernel.site

    def _matched(self, form: Mapping[str, Any]) -> IssueSite:
        overload, target = api().overloads[form["overload"]], self.catalog.target
        issue = issue_for(overload, form["terms"], self.site(form), target, self._places.name)
        site = IssueSite.of(issue, polling=self.spin_loops.role(issue))
        written = (form["place"], issue.instruction)
        if issue.instruction is not EndBlock and written not in self._verified:
            self._verify(site)
            self._verified.add(written)
        return site

    def forgive(self, number: int, fault: Fault, stream: InstructionStream) -> bool:
        """Makes an overrun of a tensor in a cube core's buffer a warning, if that is the fault.

        The chip never sees a tensor's size, and the vendor's kernels give the size of the matrix
        where the cube moves whole fractals. Races and the buffer's end are still checked.
        """
        entry = self.table.array[number]
        issue = self.catalog.sites[entry.site].issue
        operands = tuple((name, _unsized(given)) for name, given in issue.operands)
        if fault.kind != Kind.BOUNDS or issue.instruction is Declare or operands == issue.operands:
            return False
        self.warnings.setdefault(issue.site, fault.at(issue.site, warning=True))
        entry.site = stream.add_site(IssueSite.of(attrs.evolve(issue, operands=operands)))
        return True

    def _verify(self, site: IssueSite) -> None:
        """Checks its form, as for a Python kernel. Its values are checked when a core issues it."""
        issue, reached, target = site.issue, Reg("reached", Type.BOOL), self.catalog.target
        if kind := result_type(issue):
            issue = attrs.evolve(issue, result=Reg("result", kind))
        given = tuple(Parameter(each) for each in (reached, *site.values) if isinstance(each, Reg))
        body = (If(reached, (issue,), (), issue.site),)
        program = Program(self.kernel.name, target.base, self.catalog.kind, given, body, issue.site)
        verify(program, target)


def _unsized(given: object) -> object:
    if not (isinstance(given, Ref) and given.space.unit is Unit.AIC):
        return given
    if not isinstance(given.candidates[0].size, Const):  # a library's tensor has its true size
        return given
    return attrs.evolve(given, candidates=(attrs.evolve(given.candidates[0], size=UNSIZED),))
