"""What `asc.load` returns."""

from __future__ import annotations

import contextlib
import functools
import os
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ascdsl.loading.kernels import CppKernel, cpp_spelling
from ascdsl.loading.structs import StructType
from ascdsl.runtime.settings import current_options
from ascdsl_backends.locks import Lock
from ascdsl_isa.diagnostics import KernelError, suggestion
from ascdsl_isa.machine.target import TARGET_NAMES, Target, load_target

if TYPE_CHECKING:
    from ascdsl_backends.ascendc.modules import CppModule
    from ascdsl_backends.ascendc.project import Project

_Path: TypeAlias = str | os.PathLike[str]


def load(
    *files: _Path,
    include: _Path | Iterable[_Path] = (),
    defines: Mapping[str, Any] | None = None,
    auto_sync: bool = True,
    cxxflags: str | Iterable[str] = (),
    ldflags: str | Iterable[str] = (),
) -> Module:
    """Builds C++ files. Each kernel and each plain struct in them is an attribute of the result.

    `files` are sources, and headers that the sources need but do not include, such as the one with
    an operator's tiling definitions. `include` names folders of headers. `defines` gives macros
    such as `{"DTYPE_X": "half"}`. Give `auto_sync=False` if the vendor's compiler builds the
    kernels with `--cce-auto-sync=off`. A C++ error is a KernelError.
    """
    from ascdsl_backends.ascendc.project import SUFFIXES, Project

    if not files:
        raise TypeError("asc.load needs at least one C++ file")
    if any(isinstance(each, list | tuple) for each in files):
        raise TypeError("asc.load takes each file as an argument; write asc.load(*files)")
    for file in map(Path, files):
        if not file.is_file():
            raise FileNotFoundError(f"there is no file {file} (the folder is {Path.cwd()})")
        if file.suffix.lower() not in SUFFIXES:
            raise ValueError(f"{file} is not a C++ file; its name must end in {' '.join(SUFFIXES)}")
    folders = [include] if isinstance(include, str | os.PathLike) else list(include)
    for folder in (each for each in folders if not Path(each).is_dir()):
        raise FileNotFoundError(f"include names {folder}, which is not a folder")
    macros = {name: _macro(name, value) for name, value in (defines or {}).items()}
    flags = (shlex.split(each) if isinstance(each, str) else each for each in (cxxflags, ldflags))
    try:
        return Module(Project(files, folders, macros, next(flags), next(flags), auto_sync))
    except KernelError as error:  # it says where; our own frames would only bury that
        raise error.with_traceback(None) from None


def _macro(name: str, value: Any) -> str:
    text = "1" if value is None else cpp_spelling(value)
    if text is None:
        raise TypeError(f"defines gives {name} {value!r}; give a string, a number or a dtype")
    return text


class Module:
    """The kernels and structs of some C++ files. They are built for each target that is used."""

    def __init__(self, project: Project) -> None:
        self._builds = _Builds(project)

    def __getattr__(self, name: str) -> Any:
        if name == "_builds" or name.startswith("__"):
            raise AttributeError(name)
        first = self._builds.first
        if name in first.kernels:
            return CppKernel(name, self._builds)
        structs = {
            each["qualified"]: each
            for each in first.structs
            if name in (each["struct"], each["qualified"].removeprefix("::"))
        }
        if f"::{name}" in structs or len(structs) == 1:
            return StructType(structs.get(f"::{name}") or structs.popitem()[1])
        if structs:
            choices = " or ".join(repr(each.removeprefix("::")) for each in structs)
            raise AttributeError(f"several structs are called {name}; give getattr {choices}")
        remedy = suggestion(name, dir(self)) or f"; they have {', '.join(dir(self)) or 'neither'}"
        raise AttributeError(f"the loaded files have no kernel or plain struct {name}{remedy}")

    def __dir__(self) -> list[str]:
        first = self._builds.first
        return sorted({*first.kernels, *(each["struct"] for each in first.structs)})

    def __repr__(self) -> str:
        return f"<C++ module {self._builds.project.files[0].name}: {', '.join(dir(self))}>"


class _Builds:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._by_target: dict[str, CppModule] = {}
        self._lock = Lock()
        target = current_options().target
        try:
            self.first = self(target)
        except KernelError:
            # The code may be for the other chip, which only its launches will name.
            targets = map(load_target, TARGET_NAMES)
            for other in (each for each in targets if each.arch != target.arch):
                with contextlib.suppress(KernelError):
                    self.first = self(other)
            if not self._by_target:
                raise

    def __call__(self, target: Target) -> CppModule:
        from ascdsl.bridge import LIBRARIES
        from ascdsl_backends.ascendc.modules import CppModule

        with self._lock:
            if target.fingerprint not in self._by_target:
                for earlier in self._by_target.values():
                    earlier.check_unchanged()
                self._by_target[target.fingerprint] = CppModule(self.project, target, LIBRARIES)
            return self._by_target[target.fingerprint]

    def __reduce__(self) -> tuple[Any, ...]:
        return _in_worker, (self.project, self.first.identity)


@functools.lru_cache(maxsize=8)
def _in_worker(project: Project, identity: str) -> _Builds:
    """A worker of `asc.tune` builds the files for itself, usually from the cache."""
    return _Builds(project)
