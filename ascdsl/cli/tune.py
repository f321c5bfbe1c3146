"""`ascdsl tune`."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from ascdsl.cli.failures import WrongCall
from ascdsl.cli.outputs import OutputPath, staging
from ascdsl.cli.parameters import l2_option, pairs_option, target_option, verdict_options
from ascdsl.cli.scripts import imported
from ascdsl.runtime.settings import options
from ascdsl.tuning import TuningError, TuningResult, tune
from ascdsl_backends.ascendc.project import SUFFIXES
from ascdsl_isa.machine.target import Target

_PICTURES = (".svg", ".png", ".pdf")


@click.command("tune")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@pairs_option("-P", "axes", value="A,B,...", help="A parameter's candidates, in place of SPACE's.")
@target_option
@l2_option
@verdict_options
@click.option(
    "--budget",
    type=click.IntRange(1),
    default=200,
    show_default=True,
    help="The most candidates to try.",
)
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="For a space beyond the budget."
)
@click.option(
    "--workers", type=click.IntRange(0), help="Local processes; 0 runs trials in this one."
)
@click.option("--scheduler", metavar="ADDRESS", help="Run trials on this Dask cluster.")
@click.option(
    "--store", type=OutputPath(), help="Save the trials in this file instead of the cache folder."
)
@click.option("--all", "everything", is_flag=True, help="List every trial.")
@click.option("--json", "json_path", type=OutputPath(), help="Write the result as JSON.")
@click.option("--plot", type=OutputPath(), help="Draw the result as .svg, .png or .pdf.")
def tune_command(
    file: Path,
    axes: dict[str, str],
    target: Target | None,
    l2: str | None,
    strict: bool | None,
    allow: tuple[str, ...] | None,
    store: Path | None,
    everything: bool,
    json_path: Path | None,
    plot: Path | None,
    **search: Any,
) -> None:
    """Search a kernel's parameters for the shortest modelled time.

    FILE defines trial(**config), which launches the kernel and returns its Report, and SPACE,
    which maps each parameter to its candidates. If it defines reference(), the winner's arrays
    have to match those that it returns by name.
    """
    if plot and plot.suffix.lower() not in _PICTURES:
        raise WrongCall(f"cannot draw {plot}; end its name in {', '.join(_PICTURES)}")
    if file.suffix.lower() in (".isa", *SUFFIXES):
        raise WrongCall(f"{file} is not a Python file; see ascdsl tune --help for what it needs")
    result: TuningResult | TuningError
    with options(target=target, l2=l2, strict=strict, allow=allow), imported(file) as module:
        if not callable(getattr(module, "trial", None)):
            raise WrongCall(f"{file} has no function called trial; see ascdsl tune --help")
        space, reference = getattr(module, "SPACE", {}), getattr(module, "reference", None)
        if isinstance(space, Mapping):  # `tune` says what is wrong with anything else
            space = {**space, **{name: _candidates(text) for name, text in axes.items()}}
        reference = reference() if callable(reference) else reference
        try:
            result = tune(module.trial, space, reference=reference, store=store or True, **search)
        except TuningError as error:
            if not error.trials:
                raise WrongCall(str(error)) from None
            result = error
    if isinstance(result, TuningError):
        raise click.ClickException(str(result))
    click.echo(result.table(None) if everything else result)
    with staging() as files:
        if json_path:
            files.write_text(json_path, result.to_json())
        if plot:
            files.write(plot, result.plot)


def _candidates(text: str) -> list[Any]:
    """Python literals, which may hold commas as the grid (4,6) does, or bare words."""
    whole = _literal(f"[{text}]")
    return whole if isinstance(whole, list) else [_literal(one) for one in text.split(",") if one]


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, TypeError, SyntaxError):
        return text
