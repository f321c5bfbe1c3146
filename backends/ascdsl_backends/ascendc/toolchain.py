"""The system's C++ compiler, with our headers precompiled for it and a cache of what it built."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import ascdsl_isa
from ascdsl_backends.ascendc.header import generated_headers, library_headers
from ascdsl_backends.ascendc.libraries import Libraries
from ascdsl_backends.ascendc.project import UnusableSetup
from ascdsl_backends.ascendc.vocabulary import VENDOR
from ascdsl_backends.cache import cache_folder, keep
from ascdsl_isa.diagnostics import Diagnostic, KernelError, Kind

_HERE = Path(__file__).parent
# Without optimisation every call keeps its frame, so call chains are exact.
FLAGS = (
    *("-std=gnu++17", "-g1", "-O0", "-fno-omit-frame-pointer", "-fno-builtin-printf"),
    *("-U_FORTIFY_SOURCE", "-pthread", "-Wno-narrowing"),
)
# The runtime supplies the functions that these checks call.
CHECKS = ("-fsanitize=signed-integer-overflow,integer-divide-by-zero,shift-exponent,bounds",)
_LIBRARIES_KEPT = 8
_PRODUCTS_KEPT = 400
_COMPILE_SECONDS = 600
_DECLARED_TYPE = re.compile(r"^(?:enum class|enum|struct) (\w+) ", re.MULTILINE)


class ToolFailed(Exception):
    def __init__(self, tool: str, output: str) -> None:
        super().__init__(f"{tool} says:\n{output}")
        self.tool, self.output = tool, output


def find_tool(*names: str, remedy: str) -> str:
    for name in names:
        if path := shutil.which(name):
            return path
    raise UnusableSetup(
        f"running AscendC needs {' or '.join(names)}, which is not on PATH; {remedy}"
    )


def run_tool(
    tool: str, *arguments: str | Path, given: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    try:
        done = subprocess.run(
            [tool, *arguments],
            capture_output=True,
            input=given,
            env=os.environ | {"LC_ALL": "C"},
            timeout=_COMPILE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        message = f"{Path(tool).name} has not finished after {_COMPILE_SECONDS} s"
        raise KernelError([Diagnostic(Kind.LIMIT, message)]) from None
    if done.returncode:
        raise ToolFailed(Path(tool).name, done.stderr.decode(errors="replace"))
    return done


class Toolchain:
    """While it lives, no other process removes its folder."""

    def __init__(self, libraries: Libraries) -> None:
        if sys.platform != "linux":
            raise UnusableSetup("running AscendC needs Linux")
        wanted = [os.environ["CXX"]] if os.environ.get("CXX") else ["g++", "clang++"]
        self.compiler = find_tool(*wanted, remedy="install one, or name it in the variable CXX")
        self.libraries = libraries
        try:
            version = run_tool(self.compiler, "--version").stdout
            self.is_clang = b"clang" in version
            self._open(self._library_for((version, Path(self.compiler).stat().st_mtime)))
        except ToolFailed as failure:
            raise UnusableSetup(f"{self.compiler} cannot build our headers. {failure}") from None

    @property
    def headers(self) -> Path:
        return self.folder / "include"

    @property
    def covered(self) -> Path:
        """Empty files that stand for the vendor's headers whose contents ours already have."""
        return self.folder / "covered"

    def cover(self, headers: Iterable[str]) -> bool:
        """Returns whether any of these missing headers is one of those."""
        known = re.compile("|".join(VENDOR["covered_headers"].split()))
        paths = [self.covered / name for name in headers if known.fullmatch(name)]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        return bool(paths)

    @functools.cached_property
    def declarations(self) -> str:
        """The text of all our headers."""
        return "".join(path.read_text("utf-8") for path in sorted(self.headers.rglob("*.h")))

    @functools.cached_property
    def functions(self) -> frozenset[str]:
        """The names of our calls that return nothing."""
        return frozenset(re.findall(r"^(?:inline )?void ([A-Z]\w*)\(", self.declarations, re.M))

    def compile(self, *arguments: str | Path, given: bytes = b"") -> tuple[bytes, str]:
        """Returns its output and its warnings."""
        done = run_tool(self.compiler, *arguments, given=given)
        return done.stdout, done.stderr.decode(errors="replace")

    def product(self, suffix: str, identity: object, make: Callable[[Path], object]) -> Path:
        """A file that is made once for each identity, and kept while it is among the latest."""
        path = self.folder / "products" / f"{digest(identity)}{suffix}"
        with contextlib.suppress(FileNotFoundError):
            if path.stat().st_size:
                os.utime(path)
                return path
        path.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder) as drafts:
            make(Path(drafts, path.name))
            Path(drafts, path.name).replace(path)
        with contextlib.suppress(OSError):  # another process may be doing the same
            for old in sorted(path.parent.iterdir(), key=_last_use)[:-_PRODUCTS_KEPT]:
                old.unlink()
        return path

    def header(self, text: str) -> Path:
        return self.product(".h", text, lambda path: path.write_bytes(os.fsencode(text)))

    def _library_for(self, compiler: object) -> Path:
        """It is named by its text. That takes most of a second to write, so a file remembers it."""
        cache = cache_folder().absolute() / "ascendc"
        known = cache / "names" / digest((compiler, _installation(self.libraries)))
        with contextlib.suppress(OSError, ValueError):
            if (cache / (name := known.read_text()) / "ready").exists():
                return cache / name
        name = digest((compiler, FLAGS, CHECKS, _library_files(self.libraries)))
        keep(known, lambda file: file.write(name.encode()))
        return cache / name

    def _open(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock = (folder / "lock").open("w")
        except OSError:
            self._temporary = tempfile.TemporaryDirectory(prefix="ascdsl-")
            folder = Path(self._temporary.name, "library")
            folder.mkdir()
            lock = (folder / "lock").open("w")
        self.folder = folder
        weakref.finalize(self, lock.close)
        fcntl.flock(lock, fcntl.LOCK_SH)
        if not (folder / "ready").exists():
            with (folder / "building").open("w") as building:
                fcntl.flock(building, fcntl.LOCK_EX)
                if not (folder / "ready").exists():
                    self._build_library()
                    _prune(folder.parent)

    def _build_library(self) -> None:
        print("ascdsl: compiling the AscendC headers. This happens once.", file=sys.stderr)
        files = _library_files(self.libraries)
        for name, content in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(content)
        flags: tuple[str | Path, ...] = (*FLAGS, "-w", "-isystem", self.headers)
        runtime = self.folder / "runtime.cpp"
        runtime.write_text("".join(f'#include "{n}"\n' for n in files if n.endswith(".cpp")))
        self.compile(*flags, "-O1", "-c", runtime, "-o", runtime.with_suffix(".o"))
        # Only GCC can carry a precompiled header through a separate preprocessing step.
        if not self.is_clang:
            prelude = self.headers / "ascdsl/prelude.h"
            self.compile(*flags, *CHECKS, "-x", "c++-header", prelude, "-o", f"{prelude}.gch")
        (self.folder / "ready").touch()


def digest(identity: object) -> str:
    return hashlib.sha256(ascii(identity).encode()).hexdigest()[:24]


@functools.cache
def _installation(libraries: Libraries) -> list[tuple[str, int, int]]:
    """Changes if any file changes that our headers follow from."""
    packages = libraries.package, _HERE.parent, Path(ascdsl_isa.__path__[0])
    paths = (
        Path(at, name) for each in packages for at, _, names in os.walk(each) for name in names
    )
    own = ((str(path), path.stat()) for path in paths if "__pycache__" not in path.parts)
    return sorted((name, found.st_size, found.st_ctime_ns) for name, found in own)


@functools.cache
def _library_files(libraries: Libraries) -> Mapping[str, bytes]:
    files = {
        str(path.relative_to(_HERE)): path.read_bytes()
        for pattern in ("include/**/*.h", "runtime/*")
        for path in sorted(_HERE.glob(pattern))
    }
    files |= {f"include/{name}": text.encode() for name, text in generated_headers().items()}
    basic = b"".join(text for name, text in files.items() if name.startswith("include/ascdsl/"))
    declared = set(_DECLARED_TYPE.findall(basic.decode()))
    written = library_headers(libraries, declared)
    return files | {f"include/{name}": text.encode() for name, text in written.items()}


def _last_use(path: Path) -> float:
    return path.stat().st_mtime


def _prune(cache: Path) -> None:
    """Removes the libraries that were used longest ago, unless they are in use now."""
    for path in sorted(cache.glob("*/lock"), key=_last_use)[:-_LIBRARIES_KEPT]:
        with contextlib.suppress(OSError), path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(path.parent)
