"""Warnings about a launch that the vendor's framework would never make of an operator."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from ascdsl_backends.ascendc.macros import TILING_KEY
from ascdsl_backends.ascendc.source import KernelDeclaration, Source
from ascdsl_isa.diagnostics import Diagnostic, Fault, Kind
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.dtypes import DTYPES

_TESTED_KEY = re.compile(rf"\b{TILING_KEY}\s*(?:==\s*\(+|,)([^()]*)\)")
_BY_CPP_NAME = {each.ascendc.removeprefix("AscendC::"): each for each in DTYPES.values()}


def other_dtypes(
    kernel: KernelDeclaration, defines: Mapping[str, str], arrays: Mapping[str, NDArray]
) -> Iterator[Diagnostic]:
    """DTYPE_X is the dtype of the argument x. Bytes, or integers of its size, may stand for it."""
    for name, array in arrays.items():
        macro, given = f"DTYPE_{name.upper()}", array.dtype
        wanted = _BY_CPP_NAME.get(defines.get(macro, "").removeprefix("AscendC::"))
        if wanted is None or given == wanted.numpy:
            continue
        if given.kind not in "iub" or given.itemsize not in (1, wanted.numpy.itemsize):
            message = (
                f"argument {name} holds {given}, but the kernel was built with {macro}="
                f"{defines[macro]}; convert the array, or load the files with another {macro}"
            )
            yield Fault(Kind.TYPE, message).at(kernel.site, warning=True)


def unknown_key(kernel: KernelDeclaration, source: Source, key: int) -> Iterator[Diagnostic]:
    """For a launch that touched no array. It may simply have had no work, if its key is tested."""
    listed = (each for found in _TESTED_KEY.findall(source.code) for each in found.split(","))
    tested = dict.fromkeys(re.sub(r"^(\d+)[uUlL]+$", r"\1", each.strip()) for each in listed)
    if tested and all(map(str.isdecimal, tested)) and str(key) not in tested:
        message = (
            f"{kernel.name} touched no array with the tiling key {key}; its code tests for the "
            f"keys {', '.join(tested)}, so give one of them as tiling_key or to ICPU_SET_TILING_KEY"
        )
        yield Fault(Kind.RANGE, message).at(kernel.site, warning=True)
