"""Arrays of records, which compiled code reads by field name."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

Record: TypeAlias = Any
Records: TypeAlias = Any
"""An array for compiled code. Static types say nothing useful about either."""


def record(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


def grown(array: Records, length: int) -> Records:
    """The array if it has this length, or else a longer copy that ends in zeros."""
    if length <= len(array):
        return array
    longer = np.zeros((length + length // 2, *array.shape[1:]), array.dtype)
    longer.view(np.uint8)[: len(array.view(np.uint8))] = array.view(np.uint8)
    return longer


class Table:
    """An array that grows at the end. Growing replaces `array`, so read it afresh."""

    def __init__(self, dtype: Any, capacity: int = 64) -> None:
        self.array: Records = np.zeros(capacity, dtype)
        self.count = 0

    def reserve(self, count: int) -> int:
        """Adds `count` zeroed items, and returns the index of the first."""
        first = self.count
        self.count += count
        self.array = grown(self.array, self.count)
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
