"""Machine code on disk: a zip file for each function, named by what it was compiled from.

numba reads and writes only a private folder, which is unpacked from that file and packed into it.
So it never meets a damaged or half-written file, and the cache itself may be read-only.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, TypeVar

import numba

from ascdsl_backends.cache import cache_folder, is_writable, keep, usual_cache_folder
from ascdsl_backends.locks import lock_that_delays_fork

_Compiled = TypeVar("_Compiled")
BYTES_KEPT = 256 << 20
_SECONDS_TO_WAIT = 120
_SECONDS_UNTIL_ABANDONED = 24 * 3600
_COMPILING = lock_that_delays_fork()


def folders() -> list[Path]:
    """Where to look for code. New code goes into the first."""
    chosen = [Path(numba.config.CACHE_DIR, "ascdsl")] if numba.config.CACHE_DIR else []
    if not chosen or not is_writable(chosen[0]):
        chosen = [cache_folder(), usual_cache_folder(), *chosen]
    return [folder / "machine-code" for folder in chosen]


def cached(name: str, build: Callable[[bool], _Compiled], announce: bool) -> _Compiled:
    """Returns `build(cache)`, which hands a function to numba with that value for `cache=`."""
    places = [folder / f"{name}.zip" for folder in folders()]
    scratch = places[0].parent
    with (
        contextlib.suppress(OSError),
        tempfile.TemporaryDirectory(dir=scratch if is_writable(scratch) else None) as private,
    ):
        return _through(Path(private), places, build, announce)
    with _COMPILING:
        if announce:
            _announce(None)
        return build(False)


def _through(
    private: Path, places: list[Path], build: Callable[[bool], _Compiled], announce: bool
) -> _Compiled:
    with contextlib.ExitStack() as stack:
        found = any(_unpack(place, private) for place in places)
        if not found:
            if announce:
                _announce(places[0].parent)
            stack.enter_context(_one_process_at_a_time(places[0].with_suffix(".lock")))
            found = _unpack(places[0], private)
        with _COMPILING, Locator.at(private):
            compiled = build(True)
        if not found:
            keep(places[0], lambda file: _pack(private, file))
            prune(places[0].parent)
        return compiled


def _unpack(place: Path, private: Path) -> bool:
    try:
        with zipfile.ZipFile(place) as archive:
            files = {Path(name).name: archive.read(name) for name in archive.namelist()}
    except Exception:  # absent, or damaged in one of many ways
        return False
    for name, content in files.items():
        (private / name).write_bytes(content)
    mark_as_used(place)
    return bool(files)


def mark_as_used(place: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(place)


def _pack(private: Path, file: BinaryIO) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for path in private.iterdir():
            archive.write(path, path.name)


@contextlib.contextmanager
def _one_process_at_a_time(path: Path) -> Iterator[None]:
    """Processes that start together compile once. Without the lock they only waste time."""
    with _COMPILING:
        import filelock

    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError, NotImplementedError):  # a timeout is an OSError too
            stack.enter_context(filelock.FileLock(path, timeout=_SECONDS_TO_WAIT))
        yield


def prune(folder: Path) -> None:
    """Removes the code that was used longest ago, and what killed processes have left."""
    with contextlib.suppress(OSError):
        room = BYTES_KEPT
        listed = [(path.stat(), path) for path in folder.iterdir()]
        for found, path in sorted(listed, key=lambda each: -each[0].st_mtime):
            if path.suffix in (".zip", ".o"):
                room -= found.st_size
                if room < 0:
                    path.unlink()
            elif time.time() - found.st_mtime > _SECONDS_UNTIL_ABANDONED:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


_announced = False


def _announce(folder: Path | None) -> None:
    global _announced
    if _announced:
        return
    _announced = True
    how_often = "This happens once, and takes up to half a minute."
    if folder is None or not is_writable(folder):
        how_often = (
            "This takes up to half a minute on every start, because no cache can be written. "
            "To keep the result, set XDG_CACHE_HOME to a writable folder."
        )
    print(f"ascdsl: compiling the simulator for this processor. {how_often}", file=sys.stderr)


class Locator:
    """Shows numba the private folder, through its setting NUMBA_CACHE_LOCATOR_CLASSES."""

    folder: ClassVar[Path]

    @classmethod
    @contextlib.contextmanager
    def at(cls, folder: Path) -> Iterator[None]:
        cls.folder, before = folder, numba.config.CACHE_LOCATOR_CLASSES
        usual = before or "UserProvidedCacheLocator,InTreeCacheLocator,UserWideCacheLocator"
        numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.{cls.__name__},{usual}"
        try:
            yield
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = before

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Locator | None:
        """Another thread may be handing a function of the user's to numba just now."""
        return cls() if hasattr(function, "ascdsl_digest") else None

    def ensure_cache_path(self) -> None:
        pass

    def get_cache_path(self) -> str:
        return str(self.folder)

    def get_source_stamp(self) -> int:
        return 0

    def get_disambiguator(self) -> str:
        return "0"
