"""`ascdsl debug`."""

from __future__ import annotations

from typing import Any

import click

from ascdsl.cli.failures import FAULT, WrongCall, show
from ascdsl.cli.launches import Watcher, settings_options
from ascdsl.cli.parameters import together
from ascdsl.cli.run import JobCommand, RunRequest, job_options, print_warnings
from ascdsl_isa.diagnostics import KernelError


@click.command(cls=JobCommand)
@job_options
@together(settings_options())
def debug(**given: Any) -> None:
    """Run a file, and then step through its kernels at a prompt.

    The prompt opens at the first finding, or else at the first breakpoint() in a kernel. Its
    commands may come from standard input. Type help there to list them.
    """
    from ascdsl.debugger.prompt import Prompt  # loading numba takes a moment
    from ascdsl.debugger.recording import recording

    job, watcher, failed = RunRequest.of(given), Watcher(print_warnings), False
    if job.outputs:
        raise WrongCall("ascdsl debug saves no array; give --shape in place of --out")
    with recording(marks_at_once=True) as launches:
        try:
            job.perform(watcher)
        except KernelError as error:
            if not (launches and any(each.tape.error for each in launches)):
                show(error)
            failed = True
        except (click.ClickException, click.exceptions.Exit, SystemExit) as error:
            if not launches:
                raise
            if isinstance(error, click.ClickException):
                error.show()
            failed = True
        finally:
            watcher.progress.clear()
    if launches:
        Prompt(launches).run()
    elif not failed:
        raise WrongCall(f"{job.file} launched no kernel, so there is nothing to debug")
    if failed or any(each.tape.error for each in launches):
        raise click.exceptions.Exit(FAULT)
