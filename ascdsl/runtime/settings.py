"""The options under which kernels are compiled and launched."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

import attrs

from ascdsl.language.context import ACTIVE
from ascdsl_backends.settings import Settings
from ascdsl_isa.diagnostics import suggestion
from ascdsl_isa.machine.target import DEFAULT_TARGET, Target, load_target

TargetLike = str | os.PathLike[str] | Target

_defaults: dict[str, Any] = {"target": DEFAULT_TARGET}
_chosen: ContextVar[dict[str, Any]] = ContextVar("ascdsl_options")


@attrs.frozen
class Options:
    """The options in force. Each field of `settings` is also an attribute."""

    target: Target
    settings: Settings

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "settings"), name)


def _loaded(target: TargetLike) -> Target:
    return target if isinstance(target, Target) else load_target(os.fspath(target))


def _checked(target: TargetLike | None, settings: dict[str, Any]) -> dict[str, Any]:
    known = ["target", *attrs.fields_dict(Settings)]
    for name in settings.keys() - known:
        remedy = suggestion(name, known) or f"; the options are {', '.join(known)}"
        raise TypeError(f"there is no option {name}{remedy}")
    given = {name: value for name, value in settings.items() if value is not None}
    checked = Settings(**given)
    given = {name: getattr(checked, name) for name in given}
    return given if target is None else given | {"target": _loaded(target)}


def current_options() -> Options:
    chosen = _defaults | _chosen.get({})
    return Options(_loaded(chosen.pop("target")), Settings(**chosen))


@contextlib.contextmanager
def options(
    *,
    target: TargetLike | None = None,
    numerics: bool | None = None,
    timing: bool | None = None,
    check: bool | None = None,
    strict: bool | None = None,
    allow: str | Iterable[str] | None = None,
    l2: str | None = None,
    **limits: Any,
) -> Iterator[Options]:
    """Sets options for the launches inside, on this thread only. None keeps the outer value.

    `target` is a built-in name, such as "dav-3510" or "Ascend910B3", or the path of a target file.
    With `strict`, warnings fail a launch as errors do. `allow` names kinds of finding, such as
    {"bounds"}, that are only warnings wherever the launch can continue. `l2` is what L2 holds when
    a launch starts: "cold", "warm" or "steady". The other keywords are the fields of
    `ascdsl_backends.settings.Settings`.
    """
    settings = {"numerics": numerics, "timing": timing, "check": check, **limits}
    settings |= {"strict": strict, "allow": allow, "l2": l2}
    token = _chosen.set(_chosen.get({}) | _checked(target, settings))
    try:
        yield current_options()
    finally:
        _chosen.reset(token)


def set_defaults(*, target: TargetLike | None = None, **settings: Any) -> None:
    """Sets options for every thread. Those given to `options` still come first."""
    _defaults.update(_checked(target, settings))


def get_target() -> Target:
    """The chip in use, in a kernel or on the host: `get_target().arch` is 2201 or 3510."""
    context = ACTIVE.get()
    return context.target if context else current_options().target
