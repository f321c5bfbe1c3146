"""A package's public names are the ones that its `__init__.py` imports or assigns.

It imports each as `name as name`, or with `*` from a module that has an `__all__`. Type checkers
and editors read both forms as exports, so no second list is needed.
"""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from ascdsl_isa.diagnostics import suggestion


def declare(package: dict[str, Any], explain: Callable[[str], str | None] | None = None) -> None:
    """Sets `__all__` in a package's globals. Modules are left out.

    `explain` may say why a name is missing. It is installed here, out of a type checker's sight,
    so that an editor still flags a misspelt name.
    """
    names = package["__all__"] = sorted(
        name
        for name, value in package.items()
        if not (name.startswith("_") or isinstance(value, ModuleType))
    )
    if explain is None:
        return

    def missing(name: str) -> NoReturn:
        prefix = package["__name__"].replace("ascdsl", "asc", 1)
        raise AttributeError(
            explain(name) or f"there is no {prefix}.{name}{suggestion(name, names)}"
        )

    package["__getattr__"] = missing
