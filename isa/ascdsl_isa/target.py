"""Chips, as data files describe them."""

from __future__ import annotations

import functools
import tomllib
from collections.abc import Mapping
from importlib import resources

import attrs

from ascdsl_isa.machine import KernelKind, Space, Unit

TARGET_NAMES = ("dav-2201", "dav-3510")
DEFAULT_TARGET = "dav-2201"


@attrs.frozen(eq=False)
class Target:
    name: str
    arch: int
    """2201 or 3510: which instructions, paths and layouts the chip has."""
    cube_cores: int
    clock_mhz: float
    queue_depth: int
    """Instructions that a pipe holds before the scalar unit has to wait."""
    sizes: Mapping[Space, int]
    alignments: Mapping[Space, int]
    reserved: Mapping[Space, int]
    """Bytes at the top of a buffer that the vendor's toolkit keeps."""
    reserved_if_mixed: Mapping[Space, int]

    def cores(self, unit: Unit) -> int:
        return self.cube_cores * (2 if unit is Unit.AIV else 1)

    def parallel_blocks(self, kind: KernelKind) -> int:
        """How many blocks of such a kernel run at once."""
        return self.cores(kind.cores[0])

    def usable(self, space: Space, kind: KernelKind) -> int:
        mixed = self.reserved_if_mixed.get(space, 0) if kind.mixed else 0
        return self.sizes[space] - self.reserved.get(space, 0) - mixed


@functools.cache
def load_target(name: str) -> Target:
    """The built-in target with this name."""
    if name not in TARGET_NAMES:
        raise ValueError(f"unknown target {name!r}; choose {' or '.join(TARGET_NAMES)}")
    data = tomllib.loads((resources.files(__package__) / "targets" / f"{name}.toml").read_text())
    for table in ("sizes", "alignments", "reserved", "reserved_if_mixed"):
        data[table] = {Space[space]: size for space, size in data[table].items()}
    return Target(**data)
