"""Where things are kept between runs."""

from __future__ import annotations

import contextlib
import os
import stat
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO


def usual_cache_folder() -> Path:
    """It may be read-only, and still hold what was put there when a container image was built."""
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ascdsl"
    except RuntimeError:  # the user has no home folder
        return Path(os.devnull) / "ascdsl"


def cache_folder() -> Path:
    """The usual folder, or one among the temporary files if the usual one cannot be written."""
    usual = usual_cache_folder()
    return usual if is_writable(usual) else _private_temporary_folder() or usual


def is_writable(folder: Path) -> bool:
    """Makes the folder if it is missing."""
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        return os.access(folder, os.W_OK | os.X_OK)
    return False


def _private_temporary_folder() -> Path | None:
    """The cache holds code, so a folder that another user could have filled will not do."""
    if not hasattr(os, "getuid"):
        return None
    with contextlib.suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"ascdsl-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid():
            return None if found.st_mode & 0o077 else folder
    return None


def keep(path: Path, write: Callable[[BinaryIO], object]) -> None:
    """Stores a file whole, as other processes may be reading it. Failing to is no fault."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            with draft.open("wb") as file:
                write(file)
            draft.replace(path)
