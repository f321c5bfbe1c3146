"""`ascdsl explain`."""

from __future__ import annotations

import click

from ascdsl import explanations
from ascdsl.cli.failures import WrongCall
from ascdsl_isa.diagnostics import Kind, suggestion


@click.command()
@click.argument("kind", required=False)
def explain(kind: str | None) -> None:
    """Explain a kind of finding, with a failing kernel and its fix.

    KIND is the word in brackets, such as race in error[race]. Without it, the kinds are listed.
    """
    kinds = {each.value: each for each in sorted(Kind)}
    if kind is None:
        for name, each in kinds.items():
            click.echo(f"{name:15}{explanations.summary(each)}")
    elif kind.lower() in kinds:
        click.echo(explanations.page(kinds[kind.lower()]), nl=False)
    else:
        remedy = suggestion(kind, kinds) or f"; the kinds are {', '.join(kinds)}"
        raise WrongCall(f"{kind} is not a kind of finding{remedy}")
