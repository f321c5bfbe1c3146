"""Runs an AscendC source file: its host code for real, and its kernels on the modelled chip."""

from __future__ import annotations

import contextlib
import sys
import tempfile
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ascdsl_backends.ascendc import protocol
from ascdsl_backends.ascendc.child import Child, started
from ascdsl_backends.ascendc.forms import CallSites
from ascdsl_backends.ascendc.libraries import Libraries
from ascdsl_backends.ascendc.overloads import api
from ascdsl_backends.ascendc.places import places_in
from ascdsl_backends.ascendc.producer import CppCores
from ascdsl_backends.ascendc.routines import Routines
from ascdsl_backends.ascendc.source import KernelDeclaration, Source
from ascdsl_backends.ascendc.spin_loops import SpinLoops
from ascdsl_backends.ascendc.toolchain import built
from ascdsl_backends.interpreter.check.verdict import warnings_among
from ascdsl_backends.interpreter.driver import drive
from ascdsl_backends.interpreter.stream.stream import InstructionStream, NumericsNeeded, plan_launch
from ascdsl_backends.report import Report
from ascdsl_backends.settings import Settings
from ascdsl_backends.uses import Use
from ascdsl_isa.diagnostics import Diagnostic, Fault, KernelError, Kind
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import KernelKind, Space, Unit
from ascdsl_isa.machine.target import Target

_HAZARDS = (Kind.RACE, Kind.FLAG, Kind.UNINITIALIZED)


def run_source(
    file: Path,
    target: Target,
    settings: Settings,
    on_launch: Callable[[Report], object],
    *,
    libraries: Libraries,
    includes: Sequence[Path] = (),
    defines: Mapping[str, str] | None = None,
    arguments: Sequence[str] = (),
) -> int:
    """Returns the program's exit status. It shares this process's folder and standard streams.

    Raises KernelError for a fault in a kernel, a C++ error or a crash, and UnusableSetup if the
    program cannot be built or run here.
    """
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ascdsl-")))
        executable = stack.enter_context(
            built(file, target, libraries, includes, defines or {}, folder)
        )
        places = stack.enter_context(places_in(executable))
        sys.stdout.flush()
        child = stack.enter_context(started(executable.path, file.stem, arguments, places))
        routines = Routines(libraries.session(target), target, child.shared, places)
        host = _Host(executable.source, child, routines, target, settings)
        try:
            while request := child.next_launch():
                if report := host.launch(request):
                    on_launch(report)
                sys.stdout.flush()
                child.command(protocol.FINISH)
            status = child.status()
        except KernelError as error:
            raise KernelError([*host.findings.values(), *error.diagnostics]) from None
    if host.findings:
        raise KernelError(host.findings.values())
    return status


class _Host:
    """Serves the program's launches."""

    def __init__(
        self, source: Source, child: Child, routines: Routines, target: Target, settings: Settings
    ) -> None:
        self.findings: dict[Hashable, Diagnostic] = {}
        """The errors of launches that ran to their end, once for each kind and set of lines."""
        self._source, self._child, self._target, self._settings = source, child, target, settings
        self._spin_loops = SpinLoops(source)
        self._routines = routines
        self._known: dict[str, CallSites] = {}

    def launch(self, request: Mapping[str, Any]) -> Report | None:
        forms = self._forms(request["launch"], request["place"])
        with contextlib.suppress(NumericsNeeded):
            return self._attempt(forms, request, self._settings.numerics)
        return self._attempt(forms, request, computes=True)

    def _forms(self, name: str, place: int) -> CallSites:
        places = self._child.places
        if name not in self._known:
            try:
                kernel, kind = _kernel(self._source, name)
                self._known[name] = CallSites(
                    kernel, kind, self._target, places, self._spin_loops, self._routines
                )
            except Fault as fault:
                raise KernelError([fault.at(places.site(place))]) from None
        return self._known[name]

    def _attempt(
        self, forms: CallSites, request: Mapping[str, Any], computes: bool
    ) -> Report | None:
        kernel, settings = forms.kernel, self._settings
        arrays = _device_memory(self._child, request["allocations"])
        uses = dict.fromkeys(arrays, Use.ALLOCATION)
        launch = plan_launch(
            kernel.name, kernel.site, forms.catalog, request["blocks"], arrays, settings, True, uses
        )
        stream = InstructionStream(launch, computes=computes, scalar_accesses=True)
        try:
            report = drive(stream, CppCores(self._child, forms, stream, request["reads_clock"] > 0))
            if settings.check:
                report.warnings += warnings_among(forms.warnings.values(), settings)
        except KernelError as error:
            # As on the chip, a race does not stop the host, whose own comparison may be of use.
            ended = launch.cores["finished"].all() and not launch.cores["holding"].any()
            if not ended or any(each.kind not in _HAZARDS for each in error.diagnostics):
                raise
            for each in error.diagnostics:
                lines = tuple((at.file, at.line) for at in each.locations)
                self.findings.setdefault((each.kind, lines), each)
            return None
        return report


def _device_memory(child: Child, allocations: list[list[int]]) -> dict[str, NDArray]:
    arrays: dict[str, NDArray] = {}
    for start, size, place in allocations:
        name = child.places.name(place)
        unique = f"{name} (allocation {len(arrays) + 1})" if name in arrays else name
        arrays[unique] = child.shared[start : start + size]
    return arrays


def _kernel(source: Source, name: str) -> tuple[KernelDeclaration, KernelKind]:
    kernels = list(source.kernels())
    declarations = [kernel for kernel in kernels if kernel.name == name]
    if not declarations:
        raise Fault(Kind.TYPE, f"{name} is not a kernel; launch a __global__ function by its name")
    kinds = {kernel.kind for kernel in declarations if kernel.kind}
    if not kinds:
        kinds = {_kind_for(source.called())}
        if kinds == {KernelKind.MIX_1_2} and len({kernel.name for kernel in kernels}) > 1:
            kinds = set()
    if len(kinds) != 1:
        raise Fault(
            Kind.TYPE,
            f"cannot tell which cores run {name}; give it a name of its own, and mark it "
            "__vector__, __cube__ or __mix__(1, 2)",
        )
    return declarations[-1], kinds.pop()


def _kind_for(called: set[str]) -> KernelKind:
    """Goes by the functions that work on one kind of core's buffers, whatever their arguments."""
    units: dict[str, set[Unit | None]] = {}
    for overload in api().overloads:
        for candidate in overload.candidates if overload.function in called else ():
            spaces = {space for each in candidate.definition.operands for space in each.spaces}
            # A result in L0C may go to UB, but a cube core sends it.
            owners = {Space.L0C} if Space.L0C in spaces else spaces - {Space.GM}
            units.setdefault(overload.function, set()).update(space.unit for space in owners)
    cube, vector = ({unit} in units.values() for unit in Unit)
    return KernelKind.MIX_1_2 if cube and vector else KernelKind.CUBE if cube else KernelKind.VECTOR
