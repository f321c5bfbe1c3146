"""What the definitions say about a call: its name in AscendC, its element types and its units."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from ascdsl.adv.lanewise.scratch import WrongElementType
from ascdsl.language.ascendc import SPELLED
from ascdsl.language.core import LocalTensor, TPosition
from ascdsl.language.vector.calls import OPERAND_NAMES
from ascdsl.runtime import jit, options
from ascdsl_isa import reference
from ascdsl_isa.diagnostics import Fault, KernelError, Kind
from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.machine.dtypes import DTYPES, DType, float64
from ascdsl_isa.machine.target import TARGET_NAMES, Target, load_target
from ascdsl_isa.program.instruction_set import INSTRUCTIONS
from ascdsl_isa.reference import Definition

_OLDER_NAMES = {
    "compare_scalar": "compares",
    "init_const_value": "fill",
    "pair_reduce_sum": "reduce_pair_elem",
}
_TARGETS = list({target.arch: target for target in map(load_target, TARGET_NAMES[::-1])}.values())


def _cpp_name(spelling: str) -> str:
    return re.split("[(<]", spelling.removeprefix("constexpr "))[0]


def definitions(prefix: str, name: str, function: Any) -> list[Definition]:
    """The instructions that a call of the basic API may issue."""
    if prefix == "asc.reg":
        stem = getattr(getattr(function, "instruction", None), "mnemonic", f"reg.{name}")
        return [each for key, each in INSTRUCTIONS.items() if f"{key}.".startswith(f"{stem}.")]
    if prefix != "asc":
        return []
    stem = getattr(getattr(function, "forms", None), "name", _OLDER_NAMES.get(name, name))
    return [
        each
        for key, each in INSTRUCTIONS.items()
        if key.partition(".")[0] == stem or _cpp_name(each.ascendc).lower() == stem.replace("_", "")
    ]


def ascendc_names(function: Any, issued: Sequence[Definition]) -> list[str]:
    spellings = [spelling for each, spelling in SPELLED if each is function]
    spellings += [each.ascendc for each in issued]
    return list(dict.fromkeys(filter(None, map(_cpp_name, spellings))))


def element_types(prefix: str, function: Any, issued: Sequence[Definition]) -> list[Sequence[str]]:
    """A row for each target, or one for both."""
    if prefix == "asc.adv":
        found = {target.name: _expected_by(function, target) for target in _TARGETS}
    else:
        found = {target.name: _taken_by(issued, target) for target in _TARGETS}
    if not any(found.values()):
        return []
    if len(set(found.values())) == 1:
        return [("Both", *set(found.values()))]
    return [(name, types or "Not available") for name, types in sorted(found.items())]


def _taken_by(issued: Iterable[Definition], target: Target) -> str:
    pairs = dict.fromkeys(pair for each in issued for pair in reference.element_types(each, target))
    kept = [str(source) for source, destination in pairs if source is destination]
    results: dict[DType, list[str]] = {}
    for source, destination in pairs:
        results.setdefault(source, []).extend([str(destination)] * (source is not destination))
    converted = [f"{source} to {' or '.join(each)}" for source, each in results.items() if each]
    same = "Any type" if len(kept) == len(DTYPES) else ", ".join(kept)
    return "; ".join(filter(None, [same, *converted]))


def _expected_by(function: Any, target: Target) -> str:
    """A library call runs only inside a compilation, which ends with the answer as its error."""
    try:
        with options(target=target):
            _compiling.compile(functools.partial(_answer, function))
    except KernelError as error:
        return error.diagnostics[0].message
    raise AssertionError("the compilation went on")


@jit
def _compiling(call: Any) -> None:
    call()


def _answer(function: Any) -> None:
    required = [p for p in inspect.signature(function).parameters.values() if p.default is p.empty]
    held = {
        each.name: float64 if "LocalTensor" in str(each.annotation) else None for each in required
    }
    found: dict[str, dict[DType, None]] = {}
    for names, dtype in _demands(function, held):
        found.setdefault(", ".join(f"`{name}`" for name in names), {})[dtype] = None
    lines = (f"{names}: {', '.join(map(str, each))}" for names, each in found.items())
    raise Fault(Kind.TYPE, "; ".join(lines))


def _demands(function: Any, held: dict[str, DType | None]) -> Iterator[tuple[list[str], DType]]:
    """Gives a library call tensors of float64, which none takes, and follows what it asks for."""
    if float64 not in held.values():
        return
    tensors = {
        key: each and LocalTensor(each, TPosition.VECCALC, 0, 64) for key, each in held.items()
    }
    try:
        inspect.unwrap(function)(**tensors)
    except WrongElementType as wrong:
        names = [name for name in wrong.names if held.get(name) is float64]
        for dtype in wrong.allowed if names else ():
            yield names, dtype
            yield from _demands(function, held | dict.fromkeys(names, dtype))
    except (Fault, TypeError, AttributeError):
        pass  # its other arguments are None


def ranges(parameters: Collection[str], issued: Iterable[Definition]) -> list[Sequence[str]]:
    """A row for each parameter that is a number of one of these instructions."""
    found: dict[str, dict[str, None]] = {}
    for definition in issued:
        operands = {each.name: each for each in definition.operands if each.role is Role.NUMBER}
        for name in sorted(parameters):
            if (operand := operands.get(OPERAND_NAMES.get(name, name))) and operand.type is int:
                found.setdefault(f"`{name}`", {})[operand.described()] = None
    return [(name, "; or ".join(described)) for name, described in found.items()]
