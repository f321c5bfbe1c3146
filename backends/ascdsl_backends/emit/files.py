"""Whole files: the kernel, a host `main` for it, and the CMake file that builds both."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence
from string import Template

from ascdsl_backends.emit.dispatch import Variant, dispatcher, selectors, suffix
from ascdsl_backends.emit.file_scope import FileScope
from ascdsl_backends.emit.helpers import helper_namespace, template
from ascdsl_backends.emit.kernels import kernel_definition
from ascdsl_backends.emit.library import NeedsExpansion
from ascdsl_backends.emit.names import Names, comment, legal_name, string_literal, wrapped
from ascdsl_backends.emit.scalars import element_type
from ascdsl_isa.diagnostics import KernelError
from ascdsl_isa.machine.core import KernelKind
from ascdsl_isa.machine.target import load_target
from ascdsl_isa.program.ir import Program
from ascdsl_isa.program.scalar import Type

_HOST_HEADERS = ("<cstdio>", "<cstdlib>", "<fstream>", "<iterator>", "<string>", '"acl/acl.h"')
_LINES_FOR_A_VERSION = 2
"""A helper stays inlined if its calls need more functions than it has pairs of lines."""


def emit_ascendc(program: Program, *, main: bool = False) -> str:
    """The text of a `.asc` file. Raises KernelError at what AscendC cannot say."""
    sections, _, (name,) = _device_code([(program.name, program)], _HOST_HEADERS if main else ())
    return "\n\n".join([*sections, *([_main(program, name)] if main else [])]) + "\n"


def emit_variants(variants: Sequence[Variant]) -> str:
    """One file with a kernel for each, and a host function that launches the one that fits."""
    chosen_by, programs = selectors(variants), [each.program for each in variants]
    named = [(each.name + suffix(chosen_by, at), each) for at, each in enumerate(programs)]
    sections, file, names = _device_code(named, ("<string>", '"acl/acl.h"'))
    kernels = dict(zip(names, programs, strict=True))
    launcher = file.names.fresh(f"launch_{programs[0].name}")
    return "\n\n".join([*sections, dispatcher(launcher, kernels, chosen_by, file.names)]) + "\n"


def _device_code(
    kernels: Sequence[tuple[str, Program]], headers: Sequence[str]
) -> tuple[list[str], FileScope, list[str]]:
    """The sections of the file, its scope, and the names that its kernels have got."""
    programs = [program for _, program in kernels]
    wishes, notes = [name for name, _ in kernels], []
    try:
        forms = [(p.source and p.source.with_library_calls(p)) or p for p in programs]
        file, names, definitions = _written(wishes, forms)
    except (NeedsExpansion, KernelError) as error:  # the instructions may still be legal
        reason = error.diagnostics[0].message if isinstance(error, KernelError) else error
        notes = [f"Library calls are written out as instructions, because {reason}."]
        file, names, definitions = _written(wishes, programs)
    cube_only = file.headers and all(each.kind is KernelKind.CUBE for each in programs)
    includes = ("<cstdint>", *headers, '"kernel_operator.h"', *sorted(file.headers))
    runs = itertools.groupby(file.definitions, lambda text: "\n" in text)
    sections = [
        _heading(programs[0], notes),
        "#define ASCENDC_CUBE_ONLY" if cube_only else "",
        "\n".join(f"#include {header}" for header in includes),
        *(helper_namespace(namespace, used) for namespace, used in file.helpers.items()),
        *(("\n\n" if long else "\n").join(texts) for long, texts in runs),
        *definitions,
    ]
    return list(filter(None, sections)), file, names


def _written(
    wishes: list[str], programs: list[Program], inlined: Collection[str] = ()
) -> tuple[FileScope, list[str], list[str]]:
    file = FileScope(load_target(programs[0].target))
    names = list(map(file.names.fresh, wishes))
    definitions = [
        kernel_definition(program, name, file, inlined)
        for name, program in zip(names, programs, strict=True)
    ]
    varied = [
        helper
        for helper, lines in file.versions.items()
        if len(lines) > len(programs) * max(max(lines.values()) // _LINES_FOR_A_VERSION, 1)
    ]
    return (
        _written(wishes, programs, varied) if varied and not inlined else (file, names, definitions)
    )


def emit_cmake(program: Program, source_name: str) -> str:
    """The CMakeLists.txt that builds the file `source_name`, which lies beside it."""
    quoted = "".join(f"\\{char}" if char in '\\"$;' else char for char in source_name)
    return _template("CMakeLists.txt.in").safe_substitute(
        source=f'"{quoted}"',
        target=program.target,
        auto_sync="on" if program.auto_sync else "off",
    )


def _heading(program: Program, notes: list[str]) -> str:
    lines = [f"{program.name} for {program.target}, written by ascdsl.", *notes]
    if not program.auto_sync:
        lines.append("It orders its own pipes: compile it with --cce-auto-sync=off.")
    return "\n".join(map(comment, lines))


def _main(program: Program, kernel: str) -> str:
    names = list(map(Names().fresh, (each.register.name for each in program.parameters)))
    usage, loads, arguments, saves = ["BLOCKS"], [], [], []
    for position, (parameter, name) in enumerate(zip(program.parameters, names, strict=True), 2):
        given = f"argv[{position}]"
        if parameter.pointee is not None:
            usage.append(f"{name}.bin")
            variable = legal_name(f"{name}_file")
            loads.append(f"    host::Buffer {variable}({given});\n")
            arguments.append(f"{variable}.As<{element_type(parameter.pointee)}>()")
            saves.append(f"    {variable}.Save();\n")
        else:
            usage.append(name)
            floating = parameter.register.type is Type.FLOAT
            arguments.append(f"host::{'Float' if floating else 'Integer'}({given})")
    return (
        _template("main.cpp.in")
        .substitute(
            count=len(usage) + 1,
            usage=string_literal(" ".join(usage)),
            loads="".join(loads),
            launch=wrapped(
                f"{kernel}<<<host::Integer(argv[1]), 0, host::stream>>>", arguments, "    "
            ),
            saves="".join(saves),
        )
        .rstrip("\n")
    )


def _template(name: str) -> Template:
    return Template(template(name))
