"""Whole files: the kernel, a host `main` for it, and the CMake file that builds both."""

from __future__ import annotations

from importlib import resources
from string import Template

from ascdsl_backends.emit.helpers import helper_namespace
from ascdsl_backends.emit.names import comment, legal_name, string_literal, wrapped
from ascdsl_backends.emit.scalars import element_type
from ascdsl_backends.emit.statements import FileScope
from ascdsl_backends.emit.vector_functions import KernelWriter
from ascdsl_isa.machine.core import KernelKind
from ascdsl_isa.program.ir import Program
from ascdsl_isa.program.scalar import Type

_QUALIFIERS = {
    KernelKind.VECTOR: "__vector__",
    KernelKind.CUBE: "__cube__",
    KernelKind.MIX_1_1: "__mix__(1, 1)",
    KernelKind.MIX_1_2: "__mix__(1, 2)",
}
_HOST_HEADERS = ("<cstdio>", "<cstdlib>", "<fstream>", "<iterator>", "<string>", '"acl/acl.h"')


def emit_ascendc(program: Program, *, main: bool = False) -> str:
    """The text of a `.asc` file. Raises KernelError at what AscendC cannot say."""
    file = FileScope()
    name = file.names.fresh(program.name)
    writer = KernelWriter(program, file)
    kernel = writer.definition(f"__global__ {_QUALIFIERS[program.kind]} void {name}")
    headers = ("<cstdint>", *(_HOST_HEADERS if main else ()), '"kernel_operator.h"')
    sections = [
        _heading(program),
        "\n".join(f"#include {header}" for header in headers),
        *(helper_namespace(namespace, used) for namespace, used in file.helpers.items()),
        "\n".join(f"constexpr auto {name} = {value};" for value, name in file.constants.items()),
        *file.functions,
        kernel,
        _main(program, name, [parameter for _, parameter in writer.parameters()]) if main else "",
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def emit_cmake(program: Program, source_name: str) -> str:
    """The CMakeLists.txt that builds the file `source_name`, which lies beside it."""
    quoted = "".join(f"\\{char}" if char in '\\"$;' else char for char in source_name)
    return _template("CMakeLists.txt.in").safe_substitute(
        source=f'"{quoted}"',
        target=program.target,
        auto_sync="on" if program.auto_sync else "off",
    )


def _heading(program: Program) -> str:
    lines = [f"{program.name} for {program.target}, written by ascdsl."]
    if not program.auto_sync:
        lines.append("It orders its own pipes: compile it with --cce-auto-sync=off.")
    return "\n".join(map(comment, lines))


def _main(program: Program, kernel: str, names: list[str]) -> str:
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
    return Template((resources.files(__package__) / name).read_text(encoding="utf-8"))
