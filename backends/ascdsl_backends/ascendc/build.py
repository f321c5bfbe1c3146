"""Builds a project for the host: preprocesses each source, edits the result, compiles and links."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import attrs

from ascdsl_backends.ascendc import macros, refusals, rewriting, tiling
from ascdsl_backends.ascendc.header import target_header
from ascdsl_backends.ascendc.project import (
    HEADER_SUFFIXES,
    Project,
    UnusableSetup,
    remember_lines,
    text_of,
    with_includes,
    without_comments,
)
from ascdsl_backends.ascendc.source import Edit, Source
from ascdsl_backends.ascendc.toolchain import (
    CHECKS,
    FLAGS,
    Toolchain,
    ToolFailed,
    digest,
    find_tool,
    run_tool,
)
from ascdsl_backends.settings import processors
from ascdsl_isa.diagnostics import Diagnostic, KernelError
from ascdsl_isa.machine.core import Unit
from ascdsl_isa.machine.target import Target

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@attrs.frozen(eq=False)
class TranslationUnit:
    file: Path
    source: Source
    cube_source: Source | None
    """What cube cores run, if macros such as `__DAV_CUBE__` make it differ."""
    undefined: Mapping[str, Diagnostic]
    """A warning for each macro of the vendor's build that `#if` tests, and that has no value."""


@attrs.frozen
class Executable:
    path: Path
    source: Source
    """All of its files."""
    library: Path
    """The folder that holds our headers and runtime."""
    warnings: tuple[Diagnostic, ...]


Editor = Callable[[Source], Iterable[Edit]]


class Builder:
    """Its methods raise KernelError if the code is at fault, with the compiler's words."""

    def __init__(self, project: Project, target: Target, toolchain: Toolchain) -> None:
        self.project, self.target, self.toolchain = project, target, toolchain
        self._texts = {file: without_comments(text_of(file)) for file in project.files}
        headers = [
            file
            for file, text in self._texts.items()
            if "__global__" not in text
            and (file.suffix.lower() in HEADER_SUFFIXES or tiling.is_host_file(text))
        ]
        self._sources = [file for file in project.files if file not in headers]
        if not self._sources:
            raise UnusableSetup("only headers are given; also give the file that has the kernel")
        self._headers = headers
        self._folders = (*project.includes, *dict.fromkeys(each.parent for each in headers))

    @property
    def has_debug_branches(self) -> bool:
        """Whether it is a unit test with a kernel file that tests for the CPU debug library."""
        kernels = [file for file in self._sources if not macros.is_unit_test(self._texts[file])]
        if len(kernels) == len(self._sources):
            return False
        texts = (t for file in kernels for t in with_includes(file, self.project.includes).values())
        return any(name in text for text in texts for name in macros.OF_DEBUG_LIBRARY)

    def read(self, defines: Mapping[str, str] | None = None) -> list[TranslationUnit]:
        given = dict(self.project.defines) | dict(defines or {})
        units = _each(lambda file: self._read(file, given), self._sources)
        for file in {file for unit in units for file in unit.source.own_files()}:
            remember_lines(file)
        return units

    def link(
        self, units: Sequence[TranslationUnit], editor: Editor, flags: Sequence[str] = ()
    ) -> Executable:
        """`editor` adds to the edits that every source needs. `flags` go to every step."""
        has_twin = any(unit.cube_source for unit in units)
        jobs = [(unit.source, Unit.AIV if has_twin else None) for unit in units]
        if has_twin:
            twins = (unit.cube_source or unit.source for unit in units)
            jobs += [(source, Unit.AIC) for source in twins]
        objects = _each(lambda job: self._compile(*job, editor, flags), jobs)
        if has_twin:
            objects[len(units) :] = [self._hidden(objects[len(units) :])]
        objects.append(self.toolchain.folder / "runtime.o")
        inputs = (*map(str, objects), *flags, *self.project.linker_flags)

        def link(path: Path) -> None:
            self.toolchain.compile(*inputs, "-pthread", "-ldl", "-no-pie", "-o", path)

        # The user's flags may name libraries, which can change unseen.
        identity = inputs, self.project.linker_flags and time.time_ns()
        try:
            path = self.toolchain.product("", identity, link)
        except ToolFailed as failure:
            raise refusals.of_linker(failure) from None
        warnings = {name: each for unit in units for name, each in unit.undefined.items()}
        whole = Source.joined([source for source, _ in jobs])
        return Executable(path, whole, self.toolchain.folder, tuple(warnings.values()))

    def _for_source(self, header: Path, source: Path) -> Path:
        """What a source reads first in place of a header that was given with it."""
        text = self._texts[header]
        if header.resolve() in with_includes(source, self._folders):
            return self.toolchain.header(tiling.global_names(text))
        if tiling.has_definitions(text):
            definitions = tiling.definitions_in(header, self.project.includes, source)
            return self.toolchain.header(definitions)
        return header

    def _read(self, file: Path, defines: Mapping[str, str]) -> TranslationUnit:
        source, warnings = self._preprocess(file, defines, Unit.AIV)
        cube = None
        if any(macros.tests_core_kind(text_of(each)) for each in source.own_files()):
            cube = self._preprocess(file, defines, Unit.AIC)[0]
            cube = None if cube.own_code().split() == source.own_code().split() else cube
        return TranslationUnit(file, source, cube, macros.undefined_among(warnings))

    def _preprocess(self, file: Path, defines: Mapping[str, str], unit: Unit) -> tuple[Source, str]:
        toolchain, text = self.toolchain, self._texts[file]
        # The user's macros come after the precompiled header, which they must not change.
        predefined = macros.predefined(self.target, unit, file, text, defines)
        first = (
            toolchain.headers / "ascdsl/prelude.h",
            toolchain.header(target_header(self.target) + predefined),
        )
        headers = (self._for_source(each, file) for each in self._headers)
        last = (*headers, toolchain.headers / "ascdsl/operator_macros.h")
        arguments = (
            *(*FLAGS, *CHECKS, "-Wundef", "-isystem", toolchain.headers),
            *(f"-I{each}" for each in self.project.includes),
            *(word for path in first for word in ("-include", path)),
            *self.project.compiler_flags,
            *(word for path in last for word in ("-include", path)),
            *(f"-idirafter{each}" for each in dict.fromkeys(h.parent for h in self._headers)),
            *(f"-idirafter{toolchain.covered}", "-O0", "-x", "c++", file),
        )
        while True:
            try:
                output, warnings = toolchain.compile("-E", "-fpch-preprocess", *arguments)
                return Source(os.fsdecode(output)), warnings
            except ToolFailed as failure:
                missing = refusals.missing_headers(failure, toolchain, arguments)
                if not toolchain.cover(missing):
                    finding = refusals.of_preprocessor(failure, missing, toolchain, arguments)
                    raise KernelError([finding]) from None

    def _compile(
        self, source: Source, unit: Unit | None, editor: Editor, extra: Sequence[str]
    ) -> Path:
        toolchain = self.toolchain
        edits = [
            *editor(source),
            *rewriting.plain_launches(source),
            *rewriting.execution_spaces(source),
            *rewriting.vector_scopes(source),
            *rewriting.template_names(source, toolchain.functions),
            *(rewriting.core_dispatch(source, unit) if unit is not None else ()),
        ]
        text = os.fsencode(source.edited(edits))
        given = [each for each in self.project.compiler_flags if not re.match("-[Og]", each)]
        flags = [*FLAGS, *CHECKS, *given, *extra, "-w", refusals.error_limit(toolchain)]
        # That part of clang's check of bounds would trap without a message.
        flags += ["-fno-sanitize=local-bounds"] if toolchain.is_clang else []
        flags += ["-fno-gnu-unique"] if unit is not None and not toolchain.is_clang else []

        def compile_to(path: Path) -> None:
            path.with_suffix(".ii").write_bytes(text)
            try:
                toolchain.compile(*flags, "-c", path.with_suffix(".ii"), "-o", path)
            except ToolFailed as failure:
                # Only the compiler can tell these names from the user's own.
                if not (names := refusals.functions_as_values(failure, toolchain)):
                    raise
                repaired = source.edited([*edits, *rewriting.function_values(source, names)])
                path.with_suffix(".ii").write_bytes(os.fsencode(repaired))
                toolchain.compile(*flags, "-c", path.with_suffix(".ii"), "-o", path)

        try:
            return toolchain.product(".o", (flags, digest(text)), compile_to)
        except ToolFailed as failure:
            raise KernelError([refusals.of_compiler(failure)]) from None

    def _hidden(self, objects: Sequence[Path]) -> Path:
        """The cube cores' copy of the program as one object, which shows only its kernels."""

        def join(path: Path) -> None:
            group = "-Wl,--force-group-allocation"
            self.toolchain.compile("-r", "-nostdlib", "-no-pie", group, *objects, "-o", path)
            shown = f"--keep-global-symbol=*{rewriting.CUBE_ENTRY}*"
            objcopy = find_tool("objcopy", remedy="install binutils")
            run_tool(objcopy, "--wildcard", shown, "--remove-section=.init_array*", path)

        try:
            return self.toolchain.product(".o", objects, join)
        except ToolFailed as failure:
            raise refusals.of_linker(failure) from None


def _each(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    if len(items) == 1:
        return [work(items[0])]
    with ThreadPoolExecutor(processors()) as pool:
        return list(pool.map(work, items))
