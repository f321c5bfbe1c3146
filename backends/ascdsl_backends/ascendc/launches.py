"""Runs the launches that a C++ program asks for."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from ascdsl_backends.ascendc import mismatches, protocol, tiling
from ascdsl_backends.ascendc.build import Builder, Executable
from ascdsl_backends.ascendc.child import Child, started
from ascdsl_backends.ascendc.forms import CallSites
from ascdsl_backends.ascendc.overloads import api
from ascdsl_backends.ascendc.places import places_in
from ascdsl_backends.ascendc.producer import CppCores
from ascdsl_backends.ascendc.routines import Routines
from ascdsl_backends.ascendc.source import KernelDeclaration, Source
from ascdsl_backends.ascendc.spin_loops import SpinLoops
from ascdsl_backends.interpreter.check.verdict import warnings_among
from ascdsl_backends.interpreter.driver import drive
from ascdsl_backends.interpreter.stream.batch import Launch
from ascdsl_backends.interpreter.stream.stream import InstructionStream, NumericsNeeded, plan_launch
from ascdsl_backends.report import Report
from ascdsl_backends.settings import Settings
from ascdsl_backends.uses import Use
from ascdsl_isa.diagnostics import Diagnostic, Fault, KernelError, Kind
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import KernelKind, Space, Unit

Request = Mapping[str, Any]

_SYSTEM_WORKSPACE = "the system workspace"
_MODES = (KernelKind.MIX_1_2, KernelKind.CUBE, KernelKind.VECTOR, KernelKind.MIX_1_1)
"""In the order of the vendor's KernelMode."""


class Process:
    """A running program, and all that is known of its calls."""

    def __init__(self, builder: Builder, executable: Executable, child: Child) -> None:
        self.child, self.executable = child, executable
        self._latest: Launch | None = None
        self._builder, target = builder, builder.target
        self._spin_loops = SpinLoops(executable.source)
        session = builder.toolchain.libraries.session(target)
        self._routines = Routines(session, target, child.shared, child.places)
        child.serve_host = self._routines.serve_host
        self._kernels: dict[tuple[str, int, int], tuple[KernelDeclaration, KernelKind]] = {}
        self._known: dict[tuple[str, KernelKind], CallSites] = {}

    @property
    def has_ended_launch(self) -> bool:
        """Whether the latest launch ran to its end, whatever was found in it."""
        cores = self._latest.cores if self._latest else None
        return cores is not None and bool(cores["finished"].all() and not cores["holding"].any())

    def device_memory(self, allocations: Sequence[Sequence[int]]) -> dict[str, NDArray]:
        arrays: dict[str, NDArray] = {}
        for start, size, place in allocations:
            system = place == protocol.SYSTEM_WORKSPACE
            name = _SYSTEM_WORKSPACE if system else self.child.places.name(place)
            unique = f"{name} (allocation {len(arrays) + 1})" if name in arrays else name
            arrays[unique] = self.child.shared[start : start + size]
        return arrays

    def launch(
        self,
        request: Request,
        arrays: Mapping[str, NDArray],
        uses: Mapping[str, Use],
        settings: Settings,
        kind: KernelKind | None = None,
    ) -> Report:
        """`arrays` are the request's allocations, in their order."""
        self._latest = None
        forms = self._forms(request, kind)
        uses = {**uses, _SYSTEM_WORKSPACE: Use.WORKSPACE} if _SYSTEM_WORKSPACE in arrays else uses
        # As the vendor's library does, so that one fault does not hide a test's other cases.
        forms.catalog.persists = bool(request["of_debug_library"])

        def attempt(computes: bool) -> Report:
            kernel, auto_sync = forms.kernel, self._builder.project.auto_sync
            place = kernel.name, kernel.site, forms.catalog, request["blocks"]
            self._latest = launch = plan_launch(*place, arrays, settings, auto_sync, uses)
            for finding in self.executable.warnings:
                launch.note(finding)
            stream = InstructionStream(launch, computes=computes, scalar_accesses=True)
            cores = CppCores(self.child, forms, stream, request["reads_clock"] > 0)
            try:
                report = drive(stream, cores)
            except KernelError as error:
                for cause in self._mismatches(kernel, request, arrays):
                    error.add_note(str(cause))
                raise
            if settings.check:
                found = *forms.warnings.values(), *self._mismatches(kernel, request, arrays)
                report.warnings += warnings_among(found, settings)
            return report

        with contextlib.suppress(NumericsNeeded):
            return attempt(settings.numerics)
        return attempt(computes=True)

    def _mismatches(
        self, kernel: KernelDeclaration, request: Request, arrays: Mapping[str, NDArray]
    ) -> Iterator[Diagnostic]:
        yield from mismatches.other_dtypes(kernel, dict(self._builder.project.defines), arrays)
        launch, key = self._latest, request["key"] % (1 << 64)
        if launch and self.has_ended_launch and not launch.memory.buffers["reach"].any():
            yield from mismatches.unknown_key(kernel, self.executable.source, key)

    def _forms(self, request: Request, kind: KernelKind | None) -> CallSites:
        places, asked = self.child.places, (request["launch"], request["mode"], request["key"])
        if asked not in self._kernels:
            try:
                self._kernels[asked] = self._kernel(request, kind)
            except Fault as fault:
                site = places.site(request["place"])
                located = fault.at(site) if site.frames else Diagnostic(fault.kind, fault.message)
                raise KernelError([located]) from None
        kernel, kind = self._kernels[asked]
        known = request["launch"], kind
        if known not in self._known:
            target = self._builder.target
            self._known[known] = CallSites(
                kernel, kind, target, places, self._spin_loops, self._routines
            )
        return self._known[known]

    def _kernel(
        self, request: Request, kind: KernelKind | None
    ) -> tuple[KernelDeclaration, KernelKind]:
        source, name = self.executable.source, request["launch"]
        kernels = sorted(source.kernels(), key=lambda each: bool(each.body))
        if request["of_debug_library"]:
            named = set(re.findall(r"\w+", name))
            declarations = [each for each in kernels if each.name in named]
            if not declarations and len({each.name for each in kernels}) == 1:
                declarations = kernels
            wrapper = KernelDeclaration(name, self.child.places.site(request["place"]), None)
            declarations = declarations or [wrapper]
        elif not (declarations := [each for each in kernels if each.name == name]):
            is_pointer = re.search(rf"(\bauto\W+|\(\s*\*\s*){name}\b", source.own_code())
            if not is_pointer or len({each.kind for each in kernels}) != 1:
                raise Fault(
                    Kind.TYPE, f"{name} is not a kernel; launch a __global__ function by its name"
                )
            # It may point at any of them, and they are all of one kind.
            site = self.child.places.site(request["place"])
            declarations = [KernelDeclaration(name, site, each.kind) for each in kernels]
        kernel = attrs.evolve(declarations[-1], body=range(0))
        mode = _MODES[request["mode"]] if request["mode"] >= 0 else None
        if mode and mode is not KernelKind.MIX_1_2:
            return kernel, mode
        kind = kind or tiling.kind_for_key(source, request["key"] % (1 << 64))
        kinds = {kind} if kind else {each.kind for each in declarations if each.kind}
        if not kinds:
            kinds = {_kind_for(source)}
            several = len({each.name for each in kernels}) > 1 and not request["of_debug_library"]
            kinds = set() if kinds == {KernelKind.MIX_1_2} and several else kinds
        if len(kinds) != 1:
            raise Fault(
                Kind.TYPE,
                f"cannot tell which cores run {name}; give it a name of its own, and mark it "
                "__vector__, __cube__ or __mix__(1, 2)",
            )
        return kernel, kinds.pop()


@contextlib.contextmanager
def running(
    builder: Builder, executable: Executable, arguments: Sequence[str] = ()
) -> Iterator[Process]:
    name = builder.project.files[0].stem
    with (
        places_in(executable) as places,
        started(executable.path, name, arguments, places) as child,
    ):
        yield Process(builder, executable, child)


def _kind_for(source: Source) -> KernelKind:
    """Goes by the functions that work on one kind of core's buffers, whatever their arguments."""
    called = source.called()
    units: dict[str, set[Unit | None]] = {}
    for overload in api().overloads:
        for candidate in overload.candidates if overload.function in called else ():
            spaces = {space for each in candidate.definition.operands for space in each.spaces}
            # A result in L0C may go to UB, but a cube core sends it.
            owners = {Space.L0C} if Space.L0C in spaces else spaces - {Space.GM}
            units.setdefault(overload.function, set()).update(space.unit for space in owners)
    cube, vector = ({unit} in units.values() for unit in Unit)
    cube |= bool(called & {"SetTensorA", "RegisterMatmuls"})
    vector |= "RegisterMatmuls" in called
    return KernelKind.MIX_1_2 if cube and vector else KernelKind.CUBE if cube else KernelKind.VECTOR
