"""How a Compute step applies formulas to regions, so that it runs in compiled code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import attrs
import numpy as np

from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.vectors import Vector
from ascdsl_isa.machine.dtypes import DType

Formula: TypeAlias = Callable[..., "Vector | Sequence[Vector]"]
"""Returns one Vector for each output, and then any effects. It is compiled once for each set of
types and constants, so it should be a plain function and not a closure."""


@attrs.frozen
class Value:
    """An input: one of the instruction's `value` operands, as an int64 or a float64."""

    position: int = 0


@attrs.frozen
class Number:
    """An input: an int64 that may differ between uses of the same compiled formula."""

    number: int


@attrs.frozen
class Table:
    """An input: the address of each run of a region, for `take` and `put`."""

    region: Region


class Passes(Protocol):
    """Collects passes over memory, which will run in order.

    The regions of a pass have up to two axes, with equal counts, or none. Runs are visited in
    order. An input that is not a Region, Value, Number or Table reaches the formula as it is.
    """

    def lanewise(self, formula: Formula, outputs: Sequence[Region], *inputs: object) -> None:
        """The formula gets a few lanes at a time. A run of one element serves all lanes."""

    def runwise(self, formula: Formula, outputs: Sequence[Region], *inputs: object) -> None:
        """The formula gets one whole run of each region at a time."""

    def temporary(self, dtype: DType, count: int) -> Tensor:
        """Room for elements that are no part of the chip."""

    def listed(self, elements: np.ndarray[Any, Any], dtype: DType) -> Tensor:
        """Constant data."""


class Compiled(NamedTuple):
    """The function of a Compute step, as passes. Its regions must be on the chip."""

    build: Callable[[Passes], None]
    explain: Callable[..., object] | None = None
    """If a formula refuses, this raises the Fault. It takes what a plain function would."""
