"""The files of a PyTorch extension: the kernels, their binding, a CMake file and a test.

The kernels and the binding are compiled apart, so the vendor's compiler needs no torch headers.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib import resources
from string import Template
from typing import Any

import attrs

from ascdsl.pytorch.schema import Argument, Schema
from ascdsl.runtime.arguments import NOT_GIVEN
from ascdsl_backends.emit import emit_ascendc
from ascdsl_backends.emit.names import Names, legal_name, string_literal, wrapped
from ascdsl_backends.emit.scalars import SCALAR_TYPES, element_type
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.ir import Parameter, Program
from ascdsl_isa.program.traversal import written_parameters

_TORCH_TYPES = {
    "int8": "Char",
    "int16": "Short",
    "int32": "Int",
    "int64": "Long",
    "uint8": "Byte",
    "uint16": "UInt16",
    "uint32": "UInt32",
    "uint64": "UInt64",
    "float64": "Double",
    "float16": "Half",
    "bfloat16": "BFloat16",
    "float32": "Float",
    **{name: name.capitalize() for name in ("float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu")},
}
"""`at::ScalarType` by numpy's name for the dtype, which is also torch's."""
_IN_BINDING = {
    "SymInt": "int64_t",
    "int": "int64_t",
    "float": "double",
    "bool": "bool",
    "int[]": "at::IntArrayRef",
    "float[]": "at::ArrayRef<double>",
}


@attrs.frozen
class Specialisation:
    program: Program
    choices: Mapping[str, Any]
    """By argument, the dtype or the value that it was compiled for."""

    @classmethod
    def of(cls, schema: Schema, given: Mapping[str, Any]) -> Specialisation:
        program = schema.compile(given)
        passed = {each.register.name: each.pointee for each in program.parameters}
        choices = {
            each.name: passed.get(each.name)
            if each.is_tensor
            else given.get(each.name, each.default)
            for each in schema.arguments
            if each.is_tensor or not (each.name in passed or each.fields)
        }
        return cls(program, choices)

    def __str__(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.choices.items())


def widened(schema: Schema, versions: Sequence[Specialisation]) -> Schema:
    """The schema, with every tensor declared that one of these writes."""
    written = {name for each in versions for name in written_parameters(each.program)}
    marked = (attrs.evolve(a, mutated=a.mutated or a.name in written) for a in schema.arguments)
    return attrs.evolve(schema, arguments=tuple(marked))


def extension_files(schema: Schema, versions: Sequence[Specialisation]) -> dict[str, str]:
    """The text of each file, by its name."""
    namespace, _, short = schema.name.partition("::")
    library, files, launches, branches = f"{namespace}_{short}", {}, [], []
    for number, version in enumerate(versions, start=1):
        name = legal_name(f"{library}_kernel" + f"_{number}" * (len(versions) > 1))
        program = attrs.evolve(version.program, name=name)
        files[f"{name}.asc"] = f"{emit_ascendc(program)}\n{_launch(program)}\n"
        launches.append(f"{_launch_head(program)};")
        branches.append(_branch(schema, program, version.choices))
    first = versions[0].program
    parameters = [f"{_type(each)} {_name(each)}" for each in schema.arguments]
    words = {
        "namespace": namespace,
        "short": short,
        "library": library,
        "schema": string_literal(short + schema.text),
        "launches": "\n".join(launches),
        "head": wrapped("void Run", [*parameters, "int64_t numBlocks"]),
        "checks": "\n".join(filter(None, map(_check, schema.arguments))),
        "branches": " else ".join(branches),
        "built_for": string_literal("; ".join(f"({each})" for each in versions)),
        "sources": "\n    ".join(files),
        "target": first.target,
        "auto_sync": "on" if first.auto_sync else "off",
    }
    named = {"binding.cpp": "binding.cpp", "CMakeLists.txt": "CMakeLists.txt"}
    for name, template in (named | {f"test_{short}.py": "test.py"}).items():
        text = (resources.files(__package__) / f"{template}.in").read_text(encoding="utf-8")
        files[name] = _Template(text).substitute(words)
    return files


class _Template(Template):
    delimiter = "@"


def _name(argument: Argument) -> str:
    return legal_name(f"{argument.keyword}_arg")


def _type(argument: Argument) -> str:
    if not argument.is_tensor:
        return _IN_BINDING[argument.type]
    return "const std::optional<at::Tensor>&" if argument.default is None else "const at::Tensor&"


def _check(argument: Argument) -> str:
    name, label = _name(argument), string_literal(argument.keyword)
    if argument.is_tensor:
        return f"    Check({name}, {label}, device);"
    if count := len(argument.fields):
        return f'    TORCH_CHECK_VALUE({name}.size() == {count}, {label}, " needs {count} values");'
    return ""


def _named(program: Program) -> dict[str, Parameter]:
    names = Names()
    for taken in ("numBlocks", "stream", program.name):
        names.fresh(taken)
    return {names.fresh(each.register.name): each for each in program.parameters}


def _launch_head(program: Program) -> str:
    parameters = [
        f"{'void*' if each.pointee else SCALAR_TYPES[each.register.type]} {name}"
        for name, each in _named(program).items()
    ]
    head = ["uint32_t numBlocks", "void* stream", *parameters]
    return wrapped(f"void launch_{program.name}", head)


def _launch(program: Program) -> str:
    arguments = [
        f"static_cast<{element_type(each.pointee)}*>({name})" if each.pointee else name
        for name, each in _named(program).items()
    ]
    call = wrapped(f"{program.name}<<<numBlocks, 0, stream>>>", arguments, "    ")
    return f"{_launch_head(program)}\n{{\n{call};\n}}"


def _branch(schema: Schema, program: Program, choices: Mapping[str, Any]) -> str:
    conditions: list[str] = []
    values: dict[str, str] = {}
    for each in schema.arguments:
        name, choice = _name(each), choices.get(each.name, NOT_GIVEN)
        if choice is None:
            conditions.append(f"!{name}.has_value()")
        elif isinstance(choice, DType):
            conditions.append(f"Holds({name}, at::ScalarType::{_TORCH_TYPES[choice.numpy.name]})")
            name = f"Address({name})"
        elif choice is not NOT_GIVEN:
            conditions.append(f"{name} == {str(each.kind(choice)).lower()}")
        values |= {field: f"{name}[{at}]" for at, field in enumerate(each.fields)}
        values[each.name] = name
    arguments = ["numBlocks", "stream", *(values[e.register.name] for e in program.parameters)]
    condition = " &&\n        ".join(conditions) or "true"
    return f"if ({condition}) {{\n{wrapped(f'launch_{program.name}', arguments, 8 * ' ')};\n    }}"
