"""Builds the files that Python loads, once for each target and each variant of a kernel."""

from __future__ import annotations

import linecache
import re
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from ascdsl_backends.ascendc import entries, tiling
from ascdsl_backends.ascendc.build import Builder, Editor, TranslationUnit
from ascdsl_backends.ascendc.libraries import Libraries
from ascdsl_backends.ascendc.loaded import Build
from ascdsl_backends.ascendc.macros import TILING_KEY
from ascdsl_backends.ascendc.project import Project, UnusableSetup
from ascdsl_backends.ascendc.source import Edit, KernelDeclaration, Source
from ascdsl_backends.ascendc.structs import Declarations
from ascdsl_backends.ascendc.toolchain import Toolchain, digest
from ascdsl_backends.locks import Lock
from ascdsl_isa.diagnostics import KernelError, Kind
from ascdsl_isa.machine.target import Target


@attrs.frozen
class Variant:
    """What the vendor's build fixes when it compiles one kernel."""

    kernel: str
    template_arguments: tuple[str, ...] = ()
    tiling_type: str | None = None
    tiling_key: int | None = None


class CppModule:
    """The project as it is built for one target."""

    def __init__(self, project: Project, target: Target, libraries: Libraries) -> None:
        linecache.checkcache()
        self._builder = Builder(project, target, Toolchain(libraries))
        self._units = self._builder.read()
        self._source = source = Source.joined([each.source for each in self._units])
        files = {*project.files, *source.own_files()}
        ours = self._builder.toolchain.folder / "products"
        self._read = {each: each.read_bytes() for each in files if not each.is_relative_to(ours)}
        self.identity = digest(sorted(self._read.items()))
        self.kernels: dict[str, list[KernelDeclaration]] = {}
        """The definitions of each name. An overloaded one has several."""
        for kernel in dict.fromkeys(source.kernels()):
            if kernel.body and not kernel.specialised:
                self.kernels.setdefault(kernel.name, []).append(kernel)
        self.template_keys = tiling.TemplateKeys(source)
        self._key_is_constant = any(TILING_KEY in each.undefined for each in self._units)
        self._is_whole = True
        self._base = self._first_build()
        self.structs = [each for each in self._base.contents() if "struct" in each]
        self._variants: dict[Variant, tuple[Build, list[Any]]] = {}
        self._lock = Lock()
        self._usual_types = {
            each.text.rpartition("::")[2] for each in tiling.with_tiling_type(source)
        }
        self._named_types = {each.text.rpartition("::")[2] for each in source.notes("tiling_read")}
        self._is_registered = bool(source.notes("tiling_default") or source.notes("tiling_class"))

    def check_unchanged(self) -> None:
        """A later build must not mix the text of two moments."""
        for file, content in self._read.items():
            if not file.is_file() or file.read_bytes() != content:
                raise UnusableSetup(f"{file} has changed since it was loaded; call asc.load again")

    def variant(
        self, kernel: str, template_arguments: tuple[str, ...], struct: str | None, key: int
    ) -> Variant:
        """`struct` is the qualified name of the tiling data that the launch passes."""
        name = (struct or "").rpartition("::")[2]
        # A kernel that names the struct for one key still reads the registered one for the others.
        fits = self._usual_types <= {name} or (name in self._named_types and self._is_registered)
        keyed = key if self._key_is_constant else None
        return Variant(kernel, template_arguments, None if fits else struct, keyed)

    def build(self, variant: Variant) -> tuple[Build, list[Any], bool]:
        """Also returns the types of the kernel's parameters, and whether it was built before."""
        with self._lock:
            if not (known := variant in self._variants):
                usual = self._is_whole and variant == Variant(variant.kernel)
                is_template = bool(self.kernels[variant.kernel][0].template)
                build = self._base if usual and not is_template else self._build(variant)
                told = (each for each in build.contents() if each.get("kernel") == variant.kernel)
                self._variants[variant] = build, next(told)["parameters"][1:]
            return *self._variants[variant], known

    def _first_build(self) -> Build:
        """Builds all that needs no launch to decide it, so that most errors show at once."""
        plain = {n: "" for n, each in self.kernels.items() if not each[1:] and not each[0].template}

        def whole(source: Source) -> Iterator[Edit]:
            yield from tiling.with_tiling_type(source)
            yield from self._description(source, plain, with_structs=True)

        def structs_alone(source: Source) -> Iterator[Edit]:
            yield from entries.emptied(source)
            yield from tiling.with_tiling_type(source)
            yield from self._description(source, {}, with_structs=True)

        try:
            return self._link(self._units, whole)
        except KernelError as error:
            self._key_is_constant |= "is not a constant expression" in str(error) or (
                f"'{TILING_KEY}' is not usable" in str(error)
            )
            if not (self._key_is_constant or self._may_be_another_tiling(error)):
                raise
        self._is_whole = False
        return self._link(self._units, structs_alone)

    def _may_be_another_tiling(self, error: KernelError) -> bool:
        source = self._source
        guessed = tiling.UNKNOWN_TYPE in source.code and not source.notes("tiling_default")
        several = len(Declarations(source).data_structs()) > 1
        (finding, *_) = error.diagnostics
        of_a_name = finding.kind is Kind.TYPE or re.search("not declared|undeclared", str(error))
        return guessed and several and not of_a_name

    def _build(self, variant: Variant) -> Build:
        units = self._units
        if variant.tiling_key is not None:
            self.check_unchanged()
            units = self._builder.read({TILING_KEY: f"{variant.tiling_key}UL"})
        is_template = bool(self.kernels[variant.kernel][0].template)
        listed = f"<{', '.join(variant.template_arguments)}>" if is_template else ""

        def editor(source: Source) -> Iterator[Edit]:
            yield from entries.emptied(source, kept=variant.kernel)
            yield from tiling.with_tiling_type(source, variant.tiling_type)
            yield from self._description(source, {variant.kernel: listed}, with_structs=False)

        try:
            return self._link(units, editor)
        except KernelError as error:
            if struct := variant.tiling_type:
                error.add_note(
                    f"GET_TILING_DATA was built for {struct.removeprefix('::')}, because the "
                    "launch passes one. Check that this is the struct that the kernel reads."
                )
            raise

    def _description(
        self, source: Source, kernels: Mapping[str, str], with_structs: bool
    ) -> Iterator[Edit]:
        library = self._builder.toolchain.declarations
        return entries.description(source, kernels, with_structs, library)

    def _link(self, units: list[TranslationUnit], editor: Editor) -> Build:
        return Build(self._builder, self._builder.link(units, editor, entries.FLAGS))
