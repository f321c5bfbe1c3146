"""The host function that chooses between the specialisations of one kernel."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from ascdsl_backends.emit.names import Names, string_literal, wrapped
from ascdsl_backends.emit.scalars import SCALAR_TYPES, element_type
from ascdsl_backends.emit.statements import definition
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.ir import Program
from ascdsl_isa.program.scalar import Type

_ACL_NAMES = {
    "half": "FLOAT16",
    "float32": "FLOAT",
    "float64": "DOUBLE",
    "bfloat16": "BF16",
    "hifloat8": "HIFLOAT8",
}


@attrs.frozen
class Variant:
    program: Program
    constants: Mapping[str, Any] = attrs.Factory(dict)
    """What it was compiled with. The dtypes of its pointers need not be listed."""


def selectors(variants: Sequence[Variant]) -> dict[str, list[Any]]:
    """What tells them apart, each with its value in every variant. Raises ValueError."""
    first, *others = (each.program for each in variants)
    if any(_form(each) != _form(first) for each in others):
        raise ValueError(
            "the specialisations must have one name, one target, one auto_sync and the same "
            "run-time parameters"
        )
    pointers = [{p.register.name: p.pointee for p in v.program.parameters} for v in variants]
    columns = {f"{name}_type": [each[name] for each in pointers] for name in pointers[0]}
    for name in dict.fromkeys(name for each in variants for name in each.constants):
        if name not in pointers[0]:
            if not all(name in each.constants for each in variants):
                raise ValueError(
                    f"only some specialisations have a value for {name}; give each one"
                )
            columns[name] = [each.constants[name] for each in variants]
    found: dict[str, list[Any]] = {}
    for name, column in columns.items():
        repeats = isinstance(column[0], DType) and column in found.values()
        if column.count(column[0]) < len(column) and not repeats:
            found[name] = column
    keys = [tuple(_word(column[at]) for column in found.values()) for at in range(len(variants))]
    if len(set(keys)) < len(keys):
        raise ValueError("two specialisations have the same dtypes and constants; remove one")
    return found


def _form(program: Program) -> tuple[Any, ...]:
    parameters = [(each.register, each.pointee is None) for each in program.parameters]
    return program.name, program.target, program.auto_sync, parameters


def suffix(chosen_by: Mapping[str, list[Any]], at: int) -> str:
    return "".join(f"_{_word(column[at])}" for column in chosen_by.values())


def _word(value: Any) -> str:
    named = isinstance(value, enum.Enum | DType)
    return str(value.name if named else getattr(value, "__name__", value))


def dispatcher(
    name: str, kernels: Mapping[str, Program], chosen_by: Mapping[str, list[Any]], file: Names
) -> str:
    names, first = Names(file), next(iter(kernels.values()))
    parameters, tests = [], []
    for selector, column in chosen_by.items():
        kind, literals = _in_cpp(column)
        own = names.fresh(selector)
        parameters.append(f"{kind} {own}")
        tests.append([f"{own} == {each}" for each in literals])
    blocks, stream = names.fresh("blocks"), names.fresh("stream")
    parameters += [f"uint32_t {blocks}", f"aclrtStream {stream}"]
    given = [names.fresh(each.register.name) for each in first.parameters]
    for each, own in zip(first.parameters, given, strict=True):
        parameters.append(f"{'void*' if each.pointee else SCALAR_TYPES[each.register.type]} {own}")
    lines = []
    for at, (kernel, program) in enumerate(kernels.items()):
        arguments = [
            f"static_cast<{element_type(each.pointee)}*>({own})" if each.pointee else own
            for each, own in zip(program.parameters, given, strict=True)
        ]
        launch = wrapped(f"{kernel}<<<{blocks}, 0, {stream}>>>", arguments, " " * 8)
        test = " && ".join(column[at] for column in tests) or "true"
        lines += [f"    if ({test}) {{", f"{launch};", "        return true;", "    }"]
    text = definition(f"bool {name}", parameters, [*lines, "    return false;"])
    return f"// Launches the kernel that fits, and returns false if none does.\n{text}"


def _in_cpp(column: list[Any]) -> tuple[str, list[str]]:
    """A selector's type and values. Anything but a dtype or a number is known by its name."""
    if all(isinstance(each, DType) for each in column):
        spelled = (_ACL_NAMES.get(each.name, each.name.replace("fp", "float")) for each in column)
        return "aclDataType", [f"ACL_{each.upper()}" for each in spelled]
    kinds = set(map(type, column))
    if kinds <= {bool, int, float}:
        kind = "double" if float in kinds else SCALAR_TYPES[Type.INT if int in kinds else Type.BOOL]
        return kind, [repr(each).lower() for each in column]
    return "const std::string&", [string_literal(_word(each)) for each in column]
