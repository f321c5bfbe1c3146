"""Builds the user's program with the system's C++ compiler."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from ascdsl_backends.ascendc.header import generated_headers, library_header, target_header
from ascdsl_backends.ascendc.libraries import Libraries
from ascdsl_backends.ascendc.source import Source
from ascdsl_backends.cache import cache_folder
from ascdsl_isa.diagnostics import Diagnostic, KernelError, Kind, Location
from ascdsl_isa.machine.target import Target

_HERE = Path(__file__).parent
# Without optimisation every call keeps its frame, so call chains are exact.
_FLAGS = (
    *("-std=gnu++17", "-g1", "-fno-omit-frame-pointer", "-fno-builtin-printf"),
    *("-U_FORTIFY_SOURCE", "-pthread", "-w", "-Wno-narrowing", "-fmax-errors=20"),
)
_BUILDS_KEPT = 4
_COMPILE_SECONDS = 600
_FIRST_ERROR = re.compile(r"^(.+?):(\d+):(?:\d+:)? (?:fatal )?error", re.MULTILINE)
_DECLARED_TYPE = re.compile(r"^(?:enum class|enum|struct) (\w+) ", re.MULTILINE)
_VENDORS_GLOBAL = (
    r"acl\w+|ACL_\w+|asc_\w+|__sim[dt]_\w+"
    r"|ffts_cross_core_sync|wait_flag_dev|dsb|dcci|load_cbuf_\w+|copy_(?:gm|[uc]buf)_\w+"
)
_UNKNOWN_NAME = re.compile(
    r"'(\w+)' (?:is not a member of|in namespace) 'AscendC'"
    r"|'AscendC::(\w+)' has not been declared"
    r"|named '(\w+)' in namespace 'AscendC'"
    rf"|'({_VENDORS_GLOBAL})' (?:was not declared|does not name)"
    rf"|(?:undeclared identifier|unknown type name) '({_VENDORS_GLOBAL})'"
)


class UnusableSetup(Exception):
    """The call or the machine is at fault, and not the kernel: a tool or `main` is missing."""


def find_tool(*names: str, remedy: str) -> str:
    for name in names:
        if path := shutil.which(name):
            return path
    raise UnusableSetup(
        f"running AscendC needs {' or '.join(names)}, which is not on PATH; {remedy}"
    )


@attrs.frozen
class Executable:
    path: Path
    source: Source
    library: Path
    """The folder that holds our headers and runtime."""


@contextlib.contextmanager
def built(
    file: Path,
    target: Target,
    libraries: Libraries,
    includes: Sequence[Path],
    defines: Mapping[str, str],
    folder: Path,
) -> Iterator[Executable]:
    """Compiles into `folder`. Raises KernelError with the compiler's words if it fails."""
    if sys.platform != "linux":
        raise UnusableSetup("running AscendC needs Linux")
    if b"\0" in file.read_bytes():
        raise UnusableSetup(f"{file} is binary or UTF-16; save it as UTF-8 text")
    wanted = [os.environ["CXX"]] if os.environ.get("CXX") else ["g++", "clang++"]
    compiler = find_tool(*wanted, remedy="install one, or name it in the variable CXX")
    with _library(compiler, libraries, folder) as library:
        # The user's macros come after the precompiled header, which they must not change.
        macros = "".join(f"#define {_macro(*each)}\n" for each in defines.items())
        (folder / "target.h").write_text(target_header(target) + macros, "utf-8")
        preprocessed = _compile(
            compiler,
            *("-E", "-fpch-preprocess", "-isystem", library / "include"),
            *(f"-I{each.absolute()}" for each in includes),
            *("-include", library / "include/ascdsl/prelude.h", "-include", folder / "target.h"),
            *("-x", "c++", file.absolute()),
        )
        source = Source(os.fsdecode(preprocessed))
        (folder / "program.ii").write_bytes(os.fsencode(source.with_plain_launches()))
        program = folder / "program"
        objects = (folder / "program.ii", library / "runtime.o")
        _compile(compiler, *objects, "-no-pie", "-o", program)
        yield Executable(program, source, library)


def _macro(name: str, value: str) -> str:
    if not name.isidentifier() or re.search(r"[\r\n]|\\$", value):
        raise UnusableSetup(f"cannot define {name!r} as {value!r}; give a name and one line of C++")
    return f"{name} {value}"


def _compile(compiler: str, *arguments: str | Path) -> bytes:
    try:
        done = subprocess.run(
            [compiler, *_FLAGS, *arguments],
            capture_output=True,
            stdin=subprocess.DEVNULL,
            env=os.environ | {"LC_ALL": "C"},
            timeout=_COMPILE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        message = f"{Path(compiler).name} has not finished after {_COMPILE_SECONDS} s"
        raise KernelError([Diagnostic(Kind.LIMIT, message)]) from None
    if done.returncode:
        raise KernelError([_refusal(Path(compiler).name, done.stderr.decode(errors="replace"))])
    return done.stdout


def _refusal(compiler: str, output: str) -> Diagnostic:
    first = _FIRST_ERROR.search(output)
    locations = (Location(first[1], int(first[2])),) if first else ()
    said = f"{compiler} says:\n{output.rstrip()}"
    if unknown := dict.fromkeys("".join(names) for names in _UNKNOWN_NAME.findall(output)):
        return Diagnostic(
            Kind.TYPE, f"ascdsl does not model {', '.join(unknown)}. {said}", locations
        )
    return Diagnostic(Kind.SYNTAX, said, locations)


@contextlib.contextmanager
def _library(compiler: str, libraries: Libraries, fallback: Path) -> Iterator[Path]:
    """The headers, precompiled, and the runtime's object file. They are built once and cached."""
    files = {
        str(path.relative_to(_HERE)): path.read_bytes()
        for pattern in ("include/**/*.h", "runtime/*")
        for path in sorted(_HERE.glob(pattern))
    }
    files |= {f"include/ascdsl/{n}": text.encode() for n, text in generated_headers().items()}
    declared = set(_DECLARED_TYPE.findall(b"".join(files.values()).decode()))
    files["include/ascdsl/generated_library.h"] = library_header(libraries, declared).encode()
    identity = (_compile(compiler, "--version"), Path(compiler).stat().st_mtime, _FLAGS, files)
    cache = cache_folder() / "ascendc"
    library = cache.absolute() / hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    try:
        library.mkdir(parents=True, exist_ok=True)
        lock = (library / "lock").open("w")
    except OSError:
        library = fallback
        lock = (library / "lock").open("w")
    with lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        if not (library / "ready").exists():
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (library / "ready").exists():
                _build_library(compiler, library, files)
                _prune(cache)
            fcntl.flock(lock, fcntl.LOCK_SH)
        yield library


def _build_library(compiler: str, library: Path, files: Mapping[str, bytes]) -> None:
    print("ascdsl: compiling the AscendC headers. This happens once.", file=sys.stderr)
    for name, content in files.items():
        (library / name).parent.mkdir(parents=True, exist_ok=True)
        (library / name).write_bytes(content)
    search = ("-isystem", library / "include")
    parts = "".join(f'#include "{name}"\n' for name in files if name.endswith(".cpp"))
    (library / "runtime.cpp").write_text(parts)
    _compile(compiler, *search, "-O1", "-c", library / "runtime.cpp", "-o", library / "runtime.o")
    # Only GCC can carry a precompiled header through a separate preprocessing step.
    if b"clang" not in _compile(compiler, "--version"):
        prelude = library / "include/ascdsl/prelude.h"
        _compile(compiler, *search, "-x", "c++-header", prelude, "-o", f"{prelude}.gch")
    (library / "ready").touch()


def _prune(cache: Path) -> None:
    """Removes the builds that were used longest ago, unless they are in use now."""
    locks = sorted(cache.glob("*/lock"), key=lambda path: path.stat().st_mtime)
    for path in locks[:-_BUILDS_KEPT]:
        with contextlib.suppress(OSError), path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(path.parent)
