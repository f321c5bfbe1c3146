"""Arrays of records, which compiled code reads by field name."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

Record: TypeAlias = Any
Records: TypeAlias = Any
"""An array for compiled code. Static types say nothing useful about either."""


def record(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


class Table:
    """An array that grows at the end. Growing replaces `array`, so read it afresh."""

    def __init__(self, dtype: Any, capacity: int = 64) -> None:
        self.array: Records = np.zeros(capacity, dtype)
        self.count = 0

    def reserve(self, count: int) -> int:
        """Adds `count` zeroed items, and returns the index of the first."""
        first = self.count
        self.count += count
        if self.count > len(self.array):
            grown = np.zeros(2 * self.count, self.array.dtype)
            grown[:first] = self.array[:first]
            self.array = grown
        return first

    def append(self, **fields: Any) -> int:
        index = self.reserve(1)
        item = self.array[index]
        for name, value in fields.items():
            item[name] = value
        return index

    def extend(self, items: Any) -> int:
        first = self.reserve(len(items))
        self.array[first : self.count] = items
        return first
