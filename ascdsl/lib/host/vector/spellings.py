"""The C++ spellings of the functions for sizes and tilings, which follow from their signatures."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

from ascdsl.language.ascendc import SPELLED, ascendc, vendor_case


def derive(package: Mapping[str, Any]) -> None:
    """Spells each function that the package exports, unless it states its own spellings."""
    stated = {function for function, _ in SPELLED}
    for name in package["__all__"]:
        if inspect.isfunction(function := package[name]) and function not in stated:
            ascendc(_spelling(name, inspect.signature(function)))(function)


def _spelling(name: str, signature: inspect.Signature) -> str:
    result = signature.return_annotation
    gives_one = name.endswith(("max_tmp_size", "min_tmp_size")) and "_max_min" not in name
    gives_two = result in ("TmpSize", "BufferFactors") and not gives_one
    parameters = [
        "&" * (each.name == "tiling" and not name.startswith("is_"))
        + each.name
        + "=" * (each.default is not each.empty and not gives_two)
        for each in signature.parameters.values()
    ]
    listed = ", ".join([*parameters, *["&first", "&second"] * gives_two])
    returned = "True" if gives_two else "uint32_t" if gives_one or result == "int" else result
    return f"{vendor_case(f'_{name}')}({listed}) -> {returned}"
