"""Writes the ISA reference from the definitions: `python -m ascdsl_isa.reference`."""

from __future__ import annotations

import contextlib
import enum
import functools
import inspect
import itertools
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TypeAlias, TypeVar

import attrs

from ascdsl_isa.diagnostics import Fault
from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.instructions.definition.operands import Operand, Role
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.definition.settings import SETTINGS
from ascdsl_isa.instructions.vector.types import Pair, Types
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Pipe
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import TARGET_NAMES, Target, load_target
from ascdsl_isa.program.instruction_set import INSTRUCTIONS
from ascdsl_isa.program.ir import Program
from ascdsl_isa.text.words import written_operands

Definition: TypeAlias = type[Instruction]
Forms: TypeAlias = list[Definition]
"""The instructions whose mnemonics differ only after a dot."""

_T = TypeVar("_T")

_INTRODUCTION = """\
# ISA reference

`python -m ascdsl_isa.reference > docs/reference/isa-reference.md` writes this page from the
instruction definitions. [The ISA](isa.md) describes the text form in which they are written, and
[the Python API](../api/README.md) lists the element types of each call.

Each instruction is listed with its pipes and its name in AscendC, then its operands. A run of
instructions shares the operands below it, where `op` stands for any of them. An operand is an
integer, known by the time of issue, unless it says otherwise. A *constant* is known at compile
time, a *value* is any scalar that is only data, and a *setting* is taken from the core at issue.
"""
_SIDE_EFFECTS = """\
## What a call does besides its work

The vendor's headers put flags and barriers inside some calls, and leave masks and modes behind.
The model does the same, in Python and in C++. "V_S after it" means that the call sets that flag
and waits for it, so the scalar unit goes on only when pipe V is idle.
"""
_SETTINGS = """\
## Settings that outlive a kernel

A kernel gets a warning if it relies on one of these without setting it, or exits with it changed.

| Setting | Set it with | Do not exit with | Restore it with |
|---|---|---|---|"""

_FAMILIES = {"copy": "Copies", "cube": "The cube", "register": "Registers", "vector": "Vectors"}
_OTHERS = "The scalar unit and synchronisation"
_TITLES = {
    "copy.atomics": "Atomic stores",
    "copy.multidimensional": "Copies with several dimensions",
    "copy.relayouts": "Copies that change the format",
    "cube.im2col": "Loads for convolution",
    "cube.sparse": "Sparse matrices",
    "cube.staged": "Results in two stages",
    "register.indexed": "Gathers and scatters",
    "register.lanewise": "Arithmetic",
    "register.markers": "Barriers and hints",
    "register.transfers": "Loads and stores",
    "uncached": "Uncached access and scalar atomics",
    "vector.elementwise": "Arithmetic",
    "vector.results": "Results for the scalar unit",
    "vector.tensor_scalars": "Scalars that lie in a tensor",
}
"""Where the name of a module would not do."""


def reference() -> str:
    sections, latest = [_INTRODUCTION], ""
    modules = _grouped(INSTRUCTIONS.values(), _module)
    for module in sorted(modules, key=lambda name: (name.split(".")[2] not in _FAMILIES, name)):
        definitions = modules[module]
        family = _FAMILIES.get(module.split(".")[2], _OTHERS)
        sections += [f"## {family}\n"] * (family != latest)
        sections.append(f"### {_title(module)}\n\n{_summary(sys.modules[module])}\n")
        latest = family
        operations = _grouped(definitions, _stem).values()
        sections += map(_section, _grouped(operations, _shape).values())
    sections += [_side_effects(), _settings(), _enums()]
    return "\n".join(sections)


def _grouped(things: Iterable[_T], key: Callable[[_T], Any]) -> dict[Any, list[_T]]:
    groups: dict[Any, list[_T]] = {}
    for thing in things:
        groups.setdefault(key(thing), []).append(thing)
    return groups


def _module(definition: Definition) -> str:
    return definition.__module__


def _title(module: str) -> str:
    path = module.split(".", 2)[2]
    return _TITLES.get(path, path.rpartition(".")[2].replace("_", " ").capitalize())


def _stem(definition: Definition) -> str:
    return definition.mnemonic.partition(".")[0]


def _shape(forms: Forms) -> Hashable:
    return tuple((form.mnemonic.partition(".")[2], form.operands) for form in forms)


def _summary(documented: object) -> str:
    return " ".join((inspect.getdoc(documented) or "").split("\n\n")[0].split())


def _section(operations: list[Forms]) -> str:
    forms = operations[0]
    stem = _stem(forms[0]) if len(operations) == 1 else "op"
    signatures = [
        "`"
        + " / ".join(stem + form.mnemonic.removeprefix(_stem(form)) for form in alike)
        + f"{signature}`"
        for signature, alike in _grouped(forms, _signature).items()
    ]
    operands = dict.fromkeys(operand for form in forms for operand in form.operands)
    described = [
        f"{', '.join(dict.fromkeys(f'`{operand.name}`' for operand in alike))}: {description}."
        for description, alike in _grouped(operands, Operand.described).items()
    ]
    lines = [line for operation in operations for line in _meanings(operation)]
    lines.append(f"  - {', '.join(signatures)}")
    return "\n".join(lines + [f"  - {' '.join(described)}"] * bool(described)) + "\n"


def _meanings(forms: Forms) -> Iterator[str]:
    for doc, alike in _grouped(forms, inspect.getdoc).items():
        first = alike[0]
        name = _stem(first) if len(alike) == len(forms) else first.mnemonic
        call = first.ascendc.partition("(")[0].partition("<")[0]
        only = f"dav-{first.archs[0]} only" if len(first.archs) == 1 else ""
        facts = "; ".join(filter(None, (_pipes(first), call, only)))
        yield f"- **`{name}`** ({facts}): {' '.join((doc or '').split())}"


def _signature(definition: Definition) -> str:
    def shown(operand: Operand) -> str:
        default = operand.default
        if default is attrs.NOTHING:
            return operand.name
        word = default.name if isinstance(default, enum.Enum) else repr(default).lower()
        return f"{operand.name}={list(default) if isinstance(default, tuple) else word}"

    return f"({', '.join(map(shown, written_operands(definition)))})"


def _pipes(definition: Definition) -> str:
    """Asks the definition, for each buffer and constant that it could be given."""
    found: set[Pipe] = set()
    names = [operand.name for operand in definition.operands]
    targets = [
        target for target in map(load_target, TARGET_NAMES) if target.arch in definition.archs
    ]
    for fields in itertools.product(*map(_stand_ins, definition.operands)):
        for target in targets:
            with contextlib.suppress(Fault):
                found.add(definition(**dict(zip(names, fields, strict=True))).pipe(target))
    return "any pipe" if len(found) == len(Pipe) else ", ".join(pipe.name for pipe in sorted(found))


def element_types(definition: Definition, target: Target) -> list[Pair]:
    """The types of the source and of the destination that it takes on this target."""
    if target.arch not in definition.archs:
        return []
    if isinstance(declared := getattr(definition, "types", None), Types):
        return list(declared.on(target.arch))
    tensors = [each for each in definition.operands if each.role is Role.TENSOR]
    type_names = [each.name for each in definition.operands if each.type is DType]
    if not (tensors or type_names) or any(each.many for each in tensors):
        return []
    names = [operand.name for operand in definition.operands]
    forms = [
        definition(**dict(zip(names, fields, strict=True)))
        for fields in itertools.product(*map(_stand_ins, definition.operands))
    ]
    forms = [form for form in forms if _succeeds(form.pipe, target)]

    def takes(form: Any, source: DType, destination: DType) -> bool:
        typed = {
            each.name: None
            if each.default is None
            else attrs.evolve(getattr(form, each.name), dtype=(source, destination)[each.writes])
            for each in tensors
        }
        given = dict.fromkeys(type_names, source)
        return _succeeds(attrs.evolve(form, **typed, **given).check_form, target)

    converts = len({each.writes for each in tensors}) == 2
    return [
        (source, destination)
        for source, destination in itertools.product(dtypes.DTYPES.values(), repeat=2)
        if (converts or source is destination) and any(takes(f, source, destination) for f in forms)
    ]


def _succeeds(check: Callable[[Target], object], target: Target) -> bool:
    try:
        check(target)
    except Fault:
        return False
    return True


def _stand_ins(operand: Operand) -> list[Any]:
    if operand.role is Role.TENSOR:
        each: list[Any] = [Tensor(operand.name, "", space, dtypes.half) for space in operand.spaces]
    elif operand.role is Role.CONSTANT and isinstance(operand.type, enum.EnumType):
        each = list(operand.type)
    elif operand.type is DType:
        each = [dtypes.half]
    elif operand.role is Role.CONSTANT and attrs.has(operand.type) and operand.type is not Program:
        each = [operand.type()]
    else:
        each = [operand.low]
    return [(one,) for one in each] if operand.many else each


def _side_effects() -> str:
    """The docstrings of the methods that state them."""
    lines = [_SIDE_EFFECTS]
    for method in ("implied", "changes", "sync"):
        groups = _grouped(INSTRUCTIONS.values(), functools.partial(_remark, method))
        for remark, definitions in groups.items():
            names = ", ".join(f"`{stem}`" for stem in sorted(set(map(_stem, definitions))))
            lines += [f"- {names}: {remark}"] * bool(remark)
    return "\n".join([lines[0], *sorted(lines[1:]), ""])


def _remark(method: str, definition: Definition) -> str:
    own = getattr(definition, method)
    return "" if own is getattr(Instruction, method) else " ".join((own.__doc__ or "").split())


def _settings() -> str:
    cells = ((each.name, each.setter, each.left, each.resetter) for each in SETTINGS.values())
    rows = (f"| {' | '.join(row)} |" for row in cells)
    return "\n".join([_SETTINGS, *rows, ""])


def _enums() -> str:
    kinds = {kind.__name__: kind for kind in _enum_types()}
    rows = (f"| {name} | {', '.join(kinds[name].__members__)} |" for name in sorted(kinds))
    return "\n".join(["## Enumerations", "", "| Type | Members |", "|---|---|", *rows, ""])


def _enum_types() -> Iterator[enum.EnumType]:
    for definition in INSTRUCTIONS.values():
        yield from (
            each.type for each in definition.operands if isinstance(each.type, enum.EnumType)
        )


if __name__ == "__main__":
    sys.stdout.buffer.write(reference().encode())
