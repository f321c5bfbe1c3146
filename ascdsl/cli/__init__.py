"""The `ascdsl` command."""

from __future__ import annotations

from typing import Any

import click

from ascdsl.cli.compare import compare
from ascdsl.cli.compile import compile_command
from ascdsl.cli.debug import debug
from ascdsl.cli.explain import explain
from ascdsl.cli.failures import FAULT, INTERRUPTED, show, standard_output
from ascdsl.cli.run import check, run
from ascdsl.cli.tune import tune_command
from ascdsl_isa.diagnostics import KernelError

__all__ = ["main"]


class _Commands(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        with standard_output():
            return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KernelError as error:
            show(error)
            ctx.exit(FAULT)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ascdsl")
def main() -> None:
    """Compile, run and check Ascend NPU kernels on a modelled AI Core.

    The exit status is 0 when clean, 1 for a fault in the kernel, and 2 for a wrong call.
    """


for _command in (compile_command, run, check, debug, compare, tune_command, explain):
    main.add_command(_command)
