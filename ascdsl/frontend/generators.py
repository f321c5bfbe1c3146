"""Generator expressions, which run a step at a time as they do in Python."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any, Self

import attrs

from ascdsl.frontend.functions import Scope
from ascdsl.language.context import Untracked


@attrs.frozen
class _Steps(Untracked):
    """It keeps snapshots out of the compiler's own frames."""

    elements: Iterator[Callable[[], Any]]


class generator:
    """To a snapshot, it is its variables and an iterator that cannot be rewound."""

    def __init__(self, scope: Scope, source: Any, elements: Iterator[Callable[[], Any]]) -> None:
        self._scope, self._source, self._steps = scope, source, _Steps(elements)
        self._position = itertools.count()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return self.advance()()

    def advance(self) -> Callable[[], Any]:
        """Binds the variables of the next element, and returns a function that evaluates it."""
        next(self._position)
        return next(self._steps.elements)
