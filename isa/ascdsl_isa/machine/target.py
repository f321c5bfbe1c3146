"""Chips, as data files describe them."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import tomllib
import typing
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import attrs

from ascdsl_isa.diagnostics import suggestion
from ascdsl_isa.machine.core import KernelKind, Space, Unit
from ascdsl_isa.machine.rates import PowerOfTwo, Rates

TARGET_NAMES = ("dav-2201", "dav-3510")
"""One for each architecture. A Program names one of these."""
PART_NAMES = ("Ascend910B3", "Ascend910B4", "Ascend910B4-1")
"""Further built-in targets, each of which extends one of those."""
DEFAULT_TARGET = "dav-2201"
FORMAT = 1

_Table: TypeAlias = dict[str, Any]
_Bytes: TypeAlias = Annotated[int, "may be zero"]
_BUILT_IN = TARGET_NAMES + PART_NAMES
_LARGEST_FILE = 1 << 20
_SIZE_STEP = 256
_RANGE = (1e-3, 10**6)
_RANGES = {
    "cube_cores": (1, 128),
    "queue_depth": (1, 1024),
    "sizes.L0C": (1024, 1 << 19),
    "sizes": (0, 1 << 24),
    "alignments": (32, 4096),
    "rates.scalar.cache_bytes": (1024, 1 << 20),
    "rates.scalar.cache_line_bytes": (8, 1024),
    "rates.l2.size_bytes": (1 << 20, 1 << 36),
    "rates.l2.fill_bytes": (128, 512),
    "rates.copies.misaligned_port_share": (0.01, 1),
    "rates.copies.cube_requests": (1, 10**6),
    "rates.copies.vector_requests": (1, 10**6),
    "rates.on_chip.l1_read_delay": (0, 16),
    "rates.on_chip.l1_write_delay": (0, 16),
    "rates.banks.groups": (1, 64),
    "rates.banks.banks_per_group": (1, 64),
}
"""What the simulator's own tables can hold, by key or by table."""


@attrs.frozen(eq=False)
class Target:
    name: str
    arch: int
    """2201 or 3510: which instructions, paths and layouts the chip has."""
    cube_cores: int
    clock_mhz: float
    queue_depth: int
    """Instructions that a pipe holds before the scalar unit has to wait."""
    sizes: Mapping[Space, _Bytes]
    alignments: Mapping[Space, PowerOfTwo]
    reserved: Mapping[Space, _Bytes]
    """Bytes at the top of a buffer that the vendor's toolkit keeps."""
    reserved_if_mixed: Mapping[Space, _Bytes]
    rates: Rates

    @property
    def base(self) -> str:
        """The built-in target that it is or extends, which is what a Program names."""
        return f"dav-{self.arch}"

    @functools.cached_property
    def fingerprint(self) -> str:
        """Equal for targets with equal contents, in any process."""
        contents = json.dumps(attrs.asdict(self), sort_keys=True)
        return hashlib.sha256(contents.encode()).hexdigest()[:16]

    def cores(self, unit: Unit) -> int:
        return self.cube_cores * (2 if unit is Unit.AIV else 1)

    def parallel_blocks(self, kind: KernelKind) -> int:
        """How many blocks of such a kernel run at once."""
        return self.cores(kind.cores[0])

    def usable(self, space: Space, kind: KernelKind) -> int:
        mixed = self.reserved_if_mixed.get(space, 0) if kind.mixed else 0
        return self.sizes[space] - self.reserved.get(space, 0) - mixed


def load_target(name: str | os.PathLike[str]) -> Target:
    """The built-in target with this name, or the one in a `.toml` file. Raises ValueError.

    A file names the built-in target that it `extends`, and gives the values that differ.
    """
    if isinstance(name, str) and name in _BUILT_IN:
        return _load_built_in(name)
    if not isinstance(name, str | os.PathLike) or Path(name).suffix.lower() != ".toml":
        raise ValueError(
            f"unknown target {name!r}; choose from {', '.join(_BUILT_IN)}, or name a .toml file"
        )
    try:
        with Path(name).open(encoding="utf-8-sig") as file:
            return _load_own(Path(name).stem, file.read(_LARGEST_FILE + 1))
    except OSError as error:
        raise ValueError(f"target file {name}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"target file {name}: {error}") from None


def _built_in(name: str) -> _Table:
    path = resources.files(__package__) / "targets" / f"{name}.toml"
    table = tomllib.loads(path.read_text(encoding="utf-8"))
    return _extended(name, table) if name in PART_NAMES else table


@functools.cache
def _load_built_in(name: str) -> Target:
    return _build(_built_in(name))


@functools.lru_cache(maxsize=64)
def _load_own(stem: str, text: str) -> Target:
    """Cached by contents, so that compiled kernels are reused until the file changes."""
    if len(text) > _LARGEST_FILE:
        raise ValueError(f"it is longer than {_LARGEST_FILE} characters")
    return _build(_extended(stem, tomllib.loads(text)))


def _extended(name: str, changes: _Table) -> _Table:
    base = changes.pop("extends", None) or f"dav-{changes.get('arch')}"
    if base not in _BUILT_IN:
        raise ValueError(f"`extends` must be one of {', '.join(map(repr, _BUILT_IN))}")
    table = _built_in(base)
    if changes.get("arch", table["arch"]) != table["arch"]:
        raise ValueError(f"`arch` is {changes['arch']!r}, but {base} has {table['arch']}")
    return _override(table | {"name": name}, changes, "")


def _override(table: _Table, changes: _Table, prefix: str) -> _Table:
    for key, value in changes.items():
        if key not in table:
            hint = suggestion(key, table) or f"; choose from {', '.join(table)}"
            raise ValueError(f"unknown key `{prefix}{key}`{hint}")
        if isinstance(table[key], dict) and not isinstance(value, dict):
            raise ValueError(f"`{prefix}{key}` is {value!r}, but must be a table")
        nested = isinstance(table[key], dict)
        table[key] = _override(table[key], value, f"{prefix}{key}.") if nested else value
    return table


def _build(table: _Table) -> Target:
    if (version := table.pop("format")) != FORMAT:
        raise ValueError(f"`format` is {version!r}, but this version of ascdsl reads {FORMAT}")
    target: Target = _convert(Target, table, "")
    for space, size in target.sizes.items():
        if size % _SIZE_STEP:
            raise ValueError(
                f"`sizes.{space.name}` is {size}, but must be a multiple of {_SIZE_STEP}"
            )
        if target.usable(space, KernelKind.MIX_1_2) < 0:
            raise ValueError(f"`sizes.{space.name}` is {size}, which is less than is reserved")
    return target


def _convert(kind: Any, value: Any, key: str) -> Any:
    if attrs.has(kind):
        hints = typing.get_type_hints(kind, include_extras=True)
        return kind(**{n: _convert(hints[n], v, f"{key}.{n}".strip(".")) for n, v in value.items()})
    if typing.get_origin(kind) is Mapping:
        names, values = typing.get_args(kind)
        return {
            Space[name] if names is Space else name: _convert(values, each, f"{key}.{name}")
            for name, each in value.items()
        }
    plain, *notes = typing.get_args(kind) or (kind,)
    if type(value) not in ((int, float) if plain is float else (plain,)):
        wanted = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
        raise ValueError(f"`{key}` is {value!r}, but must be {wanted[plain]}")
    if plain in (int, float):
        _check_number(value, key, notes)
    return plain(value)


def _check_number(value: Any, key: str, notes: list[str]) -> None:
    usual = (0, _RANGE[1]) if "may be zero" in notes else _RANGE
    low, high = _RANGES.get(key) or _RANGES.get(key.partition(".")[0], usual)
    if not low <= value <= high:
        raise ValueError(f"`{key}` is {value!r}, but must be from {low} to {high}")
    if "power of two" in notes and value & (value - 1):
        raise ValueError(f"`{key}` is {value!r}, but must be a power of two")
