"""`ascdsl compare`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ascdsl.cli.failures import WrongCall, accessing

if TYPE_CHECKING:
    from ascdsl_backends.report.summary import Summary

_REPORT = click.Path(exists=True, dir_okay=False, path_type=Path)
_LARGEST_MIB = 256


@click.command()
@click.argument("a", metavar="A.json", type=_REPORT)
@click.argument("b", metavar="B.json", type=_REPORT)
@click.option(
    "--launches",
    nargs=2,
    metavar="I J",
    type=click.IntRange(1),
    help="Compare only launch I of A with launch J of B.",
)
def compare(a: Path, b: Path, launches: tuple[int, int] | None) -> None:
    """Show two reports side by side.

    Each is a file from run --json or Report.to_json. Their launches are paired in order.
    """
    from ascdsl_backends.report.comparison import Comparison

    first, second = _launches(a), _launches(b)
    if launches:
        first, second = _picked(a, first, launches[0]), _picked(b, second, launches[1])
    if len(first) != len(second):
        raise WrongCall(
            f"{a} and {b} have {len(first)} and {len(second)} launches; "
            "pick a pair with --launches I J"
        )
    click.echo("\n\n".join(str(Comparison(*pair)) for pair in zip(first, second, strict=True)))


def _launches(path: Path) -> list[Summary]:
    from ascdsl_backends.report.storage import load

    with accessing(path, "read"), path.open("rb") as file:
        data = file.read((_LARGEST_MIB << 20) + 1)
    if len(data) > _LARGEST_MIB << 20:
        raise WrongCall(f"cannot read {path}: it is larger than {_LARGEST_MIB} MiB")
    try:
        launches = load(data)
    except ValueError as error:
        raise WrongCall(f"cannot read {path}: {error}") from None
    if not launches:
        raise WrongCall(f"{path} has no launch to compare")
    return launches


def _picked(path: Path, launches: list[Summary], number: int) -> list[Summary]:
    if number > len(launches):
        raise WrongCall(f"{path} has no launch {number}; its last is {len(launches)}")
    return [launches[number - 1]]
