"""The macros that the vendor's compiler and its operator builds define."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from ascdsl_backends.ascendc.vocabulary import VENDOR
from ascdsl_isa.diagnostics import Diagnostic, Kind, Location
from ascdsl_isa.machine.core import Unit
from ascdsl_isa.machine.target import Target

TILING_KEY = "TILING_KEY_VAR"
OF_DEBUG_LIBRARY = ("ASCENDC_CPU_DEBUG", "__CCE_KT_TEST__")

_GENERATIONS = {2201: 220, 3510: 310}
_UNDEFINED = re.compile(
    rf"""^(.+?):(\d+):\d+: warning: ["']((?:ORIG_DTYPE|FORMAT)_\w+|{TILING_KEY})["'] is not def""",
    re.MULTILINE,
)

DATA_TYPES: dict[str, int] = {name: each[0] for name, each in VENDOR["data_types"].items()}
CPP_TYPES: dict[str, str] = {n: each[1] for n, each in VENDOR["data_types"].items() if each[1:]}
FORMATS: dict[str, int] = VENDOR["formats"]


def predefined(target: Target, unit: Unit, file: Path, text: str, given: Mapping[str, str]) -> str:
    """The definitions that come before a source file, with the user's among them."""
    generation, core = _GENERATIONS[target.arch], "CUBE" if unit is Unit.AIC else "VEC"
    flags = [f"__DAV_C{generation}__", f"__DAV_C{generation}_{core}__", f"__DAV_{core}__"]
    # Only a test's own file takes these. Kernels in other files keep the branches of the chip.
    flags += OF_DEBUG_LIBRARY if is_unit_test(text) else ()
    macros: dict[str, object] = {"__CCE_AICORE__": generation, **dict.fromkeys(flags, 1)}
    dtypes = _dtypes_both_ways(given)
    # In a .asc file the vendor's DT_FLOAT is an enumerator, and in an operator's file a macro.
    of_operator = file.suffix.lower() != ".asc" and not re.search(r"::\s*(DT|FORMAT)_", text)
    if of_operator or any(name.startswith("ORIG_DTYPE_") for name in given):
        macros |= DATA_TYPES | FORMATS | dtypes
    return "".join(f"#define {name} {value}\n" for name, value in (macros | dict(given)).items())


def is_unit_test(text: str) -> bool:
    """Whether it can launch kernels only through the vendor's CPU debug library."""
    return ("ICPU_RUN_KF" in text or "tikicpulib.h" in text) and "<<<" not in text


def _dtypes_both_ways(given: Mapping[str, str]) -> dict[str, str]:
    """An operator's build defines DTYPE_X as `half` and ORIG_DTYPE_X as DT_FLOAT16."""
    ids = {cpp: name for name, cpp in CPP_TYPES.items()} | VENDOR["other_type_names"]
    derived = {}
    for name, value in given.items():
        value = value.removeprefix("AscendC::")
        if name.startswith("DTYPE_") and value in ids:
            derived[f"ORIG_{name}"] = ids[value]
        elif name.startswith("ORIG_DTYPE_") and value in CPP_TYPES:
            derived[name.removeprefix("ORIG_")] = CPP_TYPES[value]
    return derived


def tests_core_kind(text: str) -> bool:
    return "__DAV_" in text and bool(re.search(r"__DAV_(?:C\d+_)?(?:CUBE|VEC)__", text))


def undefined_among(warnings: str) -> dict[str, Diagnostic]:
    """`#if` takes an undefined macro for 0, and so it may leave out the code that matters."""
    found: dict[str, Diagnostic] = {}
    for file, line, name in _UNDEFINED.findall(warnings):
        message = (
            f"#if tests {name}, which has no value and so counts as 0. The vendor's build defines "
            f"it; {how_to_define(name)}"
        )
        found.setdefault(name, Diagnostic(Kind.TYPE, message, (Location(file, int(line)),), True))
    return found


def how_to_define(name: str) -> str:
    examples = {"DTYPE_": "half", "ORIG_DTYPE_": "DT_FLOAT16", "FORMAT_": "FORMAT_ND"}
    value = next((each for start, each in examples.items() if name.startswith(start)), "1")
    return f"define it, as in -D {name}={value} or defines={{{name!r}: {value!r}}}"
