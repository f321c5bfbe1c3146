"""Numbers for the distinct items among some."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

_Item = TypeVar("_Item", bound=Hashable)
_FEW = 16


class Numbering(Generic[_Item]):
    """A few items are only compared, since a hash would pin their numbers if they are traced."""

    def __init__(self, items: Iterable[_Item] = ()) -> None:
        self.items: list[_Item] = []
        self._later: dict[_Item, int] = {}
        for item in items:
            self.number(item)

    def number(self, item: _Item) -> int:
        """Its place in `items`, to which it is added if it is new."""
        for number, known in enumerate(self.items[:_FEW]):
            if known == item:
                return number
        number = len(self.items)
        if number >= _FEW:
            number = self._later.setdefault(item, number)
        if number == len(self.items):
            self.items.append(item)
        return number
