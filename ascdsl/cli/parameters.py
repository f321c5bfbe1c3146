"""The options that several commands share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeVar

import click

from ascdsl.cli.failures import WrongCall
from ascdsl_backends.settings import L2_STATES
from ascdsl_isa.diagnostics import Kind, suggestion
from ascdsl_isa.machine.target import Target, load_target

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Any], Any]


def together(decorators: Sequence[Decorator]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _target(ctx: click.Context, param: click.Parameter, name: str | None) -> Target | None:
    try:
        return None if name is None else load_target(name)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


target_option = click.option(
    "--target",
    metavar="T",
    callback=_target,
    help="dav-2201 (the default), dav-3510, a product such as Ascend910B3, or a target file.",
)


l2_option = click.option(
    "--l2",
    type=click.Choice(L2_STATES),
    help="What L2 holds when a launch starts; by default, nothing (cold).",
)


def pairs_option(*names: str, value: str, help: str, bare: str | None = None) -> Decorator:
    """An option that may be repeated, as NAME=VALUE. The command gets a dict.

    `bare` is the value of a NAME on its own, if that is legal.
    """

    def split(ctx: click.Context, param: click.Parameter, given: Iterable[str]) -> dict[str, str]:
        pairs: dict[str, str] = {}
        for name, equals, text in (pair.partition("=") for pair in given):
            if not (name and (equals or bare)):
                raise click.BadParameter(f"{name + equals + text!r} is not NAME={value}")
            if name in pairs:
                raise click.BadParameter(f"{name} is given twice")
            pairs[name] = text if equals else str(bare)
        return pairs

    return click.option(*names, multiple=True, metavar=f"NAME={value}", callback=split, help=help)


def check_names(flag: str, given: Iterable[str], known: Collection[str], what: str) -> None:
    for name in given:
        if name not in known:
            remedy = suggestion(name, known) or f"; it has {', '.join(known) or 'none'}"
            raise WrongCall(f"{flag} {name}: {what} of that name{remedy}")


verdict_options = together(
    [
        click.option("--strict", flag_value=True, default=None, help="Treat warnings as errors."),
        click.option(
            "--allow",
            type=click.Choice([kind.value for kind in Kind]),
            multiple=True,
            metavar="KIND",
            callback=lambda _ctx, _param, kinds: kinds or None,
            help="Treat findings of this kind as warnings. It may be repeated.",
        ),
    ]
)
