"""Copies of a launched kernel, each with one mistake in its synchronisation."""

from __future__ import annotations

import attrs

from ascdsl.testing.recording import Recording, Trial, record
from ascdsl_backends.insert_sync.mutations import mutations
from ascdsl_isa.diagnostics import Diagnostic, KernelError, Kind, Location
from ascdsl_isa.program.ir import Program


@attrs.frozen(eq=False, repr=False)
class Mutant:
    """A launch with one deliberate mistake in its synchronisation."""

    kind: str
    """"drop pair", "drop preset", "drop barrier", "swap id" or "move wait"."""
    description: str
    location: Location
    program: Program
    _recording: Recording

    def findings(self) -> tuple[Diagnostic, ...]:
        """Runs it on the original arguments. Returns its errors, or else its new race warnings."""
        try:
            warnings = self._recording.replay(self.program).report.warnings
        except KernelError as error:
            return error.diagnostics
        known = self._recording.report.warnings
        return tuple(each for each in warnings if each.kind == Kind.RACE and each not in known)

    def __repr__(self) -> str:
        return f"{self.location.file}:{self.location.line}: {self.description}"


def sync_mutants(trial: Trial) -> list[Mutant]:
    """Runs the trial, which has to be clean, and returns every mutant of each of its launches."""
    mutants = []
    for recording in record(trial, check=True):
        if not isinstance(program := recording.launch.program, Program):
            raise TypeError(f"{program.name} is a C++ kernel; only Python kernels have mutants")
        mutants += [
            Mutant(each.kind, each.description, each.site.locate(), each.program, recording)
            for each in mutations(program)
        ]
    return mutants
