"""Runs an AscendC program: its host code for real, and its kernels on the modelled chip."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path

import attrs

from ascdsl_backends.ascendc import protocol, tiling
from ascdsl_backends.ascendc.build import Builder, Executable
from ascdsl_backends.ascendc.launches import Process, Request, running
from ascdsl_backends.ascendc.libraries import Libraries
from ascdsl_backends.ascendc.macros import OF_DEBUG_LIBRARY
from ascdsl_backends.ascendc.project import Project
from ascdsl_backends.ascendc.toolchain import Toolchain
from ascdsl_backends.interpreter.check.verdict import warnings_among
from ascdsl_backends.report import Report
from ascdsl_backends.settings import Carried, Settings
from ascdsl_backends.uses import Use
from ascdsl_isa.diagnostics import Diagnostic, Fault, KernelError, Kind
from ascdsl_isa.machine.target import Target

_DATA_SUFFIXES = (".bin", ".npy", ".dat", ".raw")


def run_source(
    file: Path | Project,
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

    `includes` and `defines` go with a single file. Raises KernelError for a fault in a kernel, a
    C++ error or a crash, and UnusableSetup if the program cannot be built or run here.
    """
    project = file if isinstance(file, Project) else Project([file], includes, defines or {})
    builder = Builder(project, target, Toolchain(libraries))
    executable = _built(builder)
    # The errors of launches that ran to their end, once for each kind and set of lines.
    findings: dict[Hashable, Diagnostic] = {}
    settings = attrs.evolve(settings, carried=Carried())  # its launches share one L2
    sys.stdout.flush()
    with running(builder, executable, arguments) as process:
        try:
            while request := process.child.next_launch():
                try:
                    on_launch(_launch(process, request, settings))
                except KernelError as error:
                    # As on the chip, the host carries on. Its own comparison may be of use.
                    if not process.has_ended_launch:
                        raise
                    for each in error.diagnostics:
                        lines = tuple((at.file, at.line) for at in each.locations)
                        findings.setdefault((each.kind, lines), each)
                sys.stdout.flush()
                process.child.command(protocol.FINISH)
            status = process.child.status()
        except KernelError as error:
            raise KernelError([*findings.values(), *error.diagnostics]) from None
    if findings:
        raise KernelError(findings.values())
    return status


def _built(builder: Builder) -> Executable:
    """A kernel keeps the chip's branches, unless its test only builds with the debug library's."""
    try:
        return builder.link(builder.read(), tiling.with_tiling_type)
    except KernelError:
        if not builder.has_debug_branches:
            raise
    units = builder.read(dict.fromkeys(OF_DEBUG_LIBRARY, "1"))
    return builder.link(units, tiling.with_tiling_type)


def _launch(process: Process, request: Request, settings: Settings) -> Report:
    arrays = process.device_memory(request["allocations"])
    # Only its name tells a workspace from a result.
    uses = {
        name: Use.SCRATCH_ALLOCATION if "workspace" in name.lower() else Use.ALLOCATION
        for name in arrays
    }
    missing = _missing_inputs(process, request)
    try:
        report = process.launch(request, arrays, uses, settings)
    except KernelError as error:
        raise KernelError([*missing, *error.diagnostics]) from None
    report.warnings += warnings_among(missing, settings)
    return report


def _missing_inputs(process: Process, request: Request) -> list[Diagnostic]:
    """Other files may be optional, such as a configuration that the program only looks for."""
    files = [name for name in request["missing"] if name.lower().endswith(_DATA_SUFFIXES)]
    message = (
        f"before this launch the program could not find {', '.join(files)}, so the kernel ran "
        f"without its input; make the input files, or run the program in another folder than "
        f"{Path.cwd()}"
    )
    site = process.child.places.site(request["place"])
    return [Fault(Kind.UNINITIALIZED, message).at(site)] if files else []
