"""What a launch knows about an array, beyond its bytes."""

from __future__ import annotations

import enum


class Use(enum.Enum):
    PLAIN = "plain"
    """It starts defined, and the kernel should leave it defined."""
    OUTPUT = "output"
    """It starts undefined, and the kernel must define every byte."""
    WORKSPACE = "workspace"
    """It starts undefined, and the kernel may leave anything in it."""
    ALLOCATION = "allocation"
    """As PLAIN, but it is all of one `aclrtMalloc`, so the padding after it belongs to it."""
    SCRATCH_ALLOCATION = "scratch allocation"
    """As ALLOCATION, but the kernel may leave anything in it."""

    @property
    def starts_defined(self) -> bool:
        return self not in (Use.OUTPUT, Use.WORKSPACE)

    @property
    def holds_result(self) -> bool:
        return self not in (Use.WORKSPACE, Use.SCRATCH_ALLOCATION)

    @property
    def is_allocation(self) -> bool:
        return self in (Use.ALLOCATION, Use.SCRATCH_ALLOCATION)
