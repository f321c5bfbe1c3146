"""The docstrings of the functions for sizes and tilings, which follow from their signatures."""

import inspect
from collections.abc import Mapping
from typing import Any

_BY_RESULT = {
    "TmpSize": "Returns the largest useful and the smallest temporary size of the call, in bytes.",
    "BufferFactors": "Returns the temporary size as a multiple of the source, and extra bytes.",
    "int": "Returns the temporary size of the call, in bytes.",
}


def derive(package: Mapping[str, Any]) -> None:
    """Puts a summary in front of each function's own notes. Aliases share one function."""
    exported = {package[name]: name for name in package["__all__"]}
    for function, name in exported.items():
        if inspect.isfunction(function):
            parts = [_summary(name, inspect.signature(function)), inspect.getdoc(function)]
            function.__doc__ = "\n\n".join(filter(None, parts))


def _summary(name: str, signature: inspect.Signature) -> str | None:
    if name.endswith(("_tiling_func", "_tiling_info")):
        return "Fills in `tiling` for the call."
    if name.endswith("_max_tmp_size"):
        return "Returns the largest useful temporary size of the call, in bytes."
    if name.endswith("_min_tmp_size") and "_max_min" not in name:
        return "Returns the smallest temporary size of the call, in bytes."
    return _BY_RESULT.get(signature.return_annotation)
