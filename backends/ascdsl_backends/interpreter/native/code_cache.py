"""Where compiled code is kept: in folders named by content, which all installations share."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding

from ascdsl_backends.cache import cache_folder
from ascdsl_isa.instructions.definition import sync
from ascdsl_isa.machine import core

_INTERPRETER = Path(__file__).parent.parent


class Locator:
    """numba's own locators watch only the defining file, and key the folder by its path."""

    def __init__(self, function: Callable[..., Any]) -> None:
        root = Path(numba.config.CACHE_DIR or cache_folder()) / "compiled"
        self.folder = root / _fingerprint(Path(inspect.getfile(function)).parent)

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Locator:
        return cls(function)

    def ensure_cache_path(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)

    def get_cache_path(self) -> str:
        return str(self.folder)

    def get_source_stamp(self) -> str:
        return self.folder.name

    def get_disambiguator(self) -> str:
        return "0"


@contextlib.contextmanager
def located_by_content() -> Iterator[None]:
    """Applies to the functions that are decorated meanwhile, and so not to the user's own."""
    before = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.{Locator.__name__}"
    try:
        yield
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = before


@functools.cache
def _fingerprint(folder: Path) -> str:
    """Covers the compiled code in a folder, and all that it can call or take constants from."""
    processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    digest = hashlib.sha256(repr((numba.__version__, sys.version, processor)).encode())
    folders = {folder, _INTERPRETER / "native", _INTERPRETER / "stream"}
    constants = [Path(inspect.getfile(module)) for module in (core, sync)]
    sources = constants + [path for each in folders for path in each.glob("*.py")]
    for source in sorted(path.read_bytes() for path in sources):
        digest.update(source)
    return digest.hexdigest()[:24]
