"""What `dump_tensor` leaves in a Report."""

from __future__ import annotations

from collections.abc import Mapping

import attrs

from ascdsl_isa.instructions.definition.steps import NDArray


@attrs.frozen(eq=False)
class Dump:
    """One run of one `dump_tensor`."""

    data: NDArray
    desc: int
    tensor: str
    file: str
    line: int
    core: str
    """Such as "AIV 3"."""
    loops: Mapping[str, int]
    """The counters of the four innermost loops around it. C++ shows none."""
