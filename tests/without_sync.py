"""Runs a trial with its kernels' own flags and barriers replaced by inserted ones."""

import contextlib

import attrs

from ascdsl.runtime.kernels import intercepting
from ascdsl_backends.insert_sync import insert_sync
from ascdsl_isa.instructions.synchronisation import PipeBarrier, SetFlag, WaitFlag
from ascdsl_isa.program import ir
from ascdsl_isa.program.traversal import with_bodies
from ascdsl_isa.program.verify import verify


def stripped(body):
    return tuple(
        with_bodies(statement, [stripped(nested) for nested in ir.bodies(statement)])
        for statement in body
        if getattr(statement, "instruction", None) not in (SetFlag, WaitFlag, PipeBarrier)
    )


@contextlib.contextmanager
def sync_inserted():
    """Gives the list of the Programs that ran."""
    programs = []

    def swap(launch, proceed):
        bare = attrs.evolve(launch.program, body=stripped(launch.program.body))
        programs.append(insert_sync(bare, launch.target))
        verify(programs[-1], launch.target)
        return proceed(attrs.evolve(launch, program=programs[-1]))

    with intercepting(swap):
        yield programs
