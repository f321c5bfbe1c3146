"""The variables that a line of C++ passes to an instruction, which its row does not know."""

from __future__ import annotations

import functools
import linecache
import re
from typing import NamedTuple

from ascdsl_isa.diagnostics import Frame

_LONGEST_CALL = 8
"""In lines."""
_VARIABLE = re.compile(r"\s*(?:this->)?([A-Za-z_]\w*)\s*(\[.*\])?\s*", re.DOTALL)


class Passed(NamedTuple):
    variable: str
    whole: bool
    """It has no subscript, so the operand starts where the variable does."""


@functools.lru_cache(maxsize=4096)
def variables_passed(frame: Frame, spelling: str) -> dict[str, Passed]:
    """By operand. `spelling` is the instruction's, such as `Add(dst, src0, src1, count)`."""
    function = re.split(r"[<(]", spelling)[0].rpartition("::")[2]
    lines = (linecache.getline(frame.file, frame.line + at) for at in range(_LONGEST_CALL))
    source = "".join(line.partition("//")[0] for line in lines)
    found = {}
    for parameter, argument in zip(
        *(_arguments(x, function) for x in (spelling, source)), strict=False
    ):
        if (given := _VARIABLE.fullmatch(argument)) and (words := re.findall(r"\w+", parameter)):
            found[words[-1]] = Passed(given[1], not given[2])
    return found


def _arguments(text: str, function: str) -> list[str]:
    """Those of the function's first call in the text."""
    call = re.search(rf"\b{re.escape(function)}\s*(<[^();]*>)?\s*\(", text) if function else None
    arguments, depth = [""], 0
    for char in text[call.end() :] if call else ():
        depth += (char in "([{") - (char in ")]}")
        if depth < 0:
            return arguments
        if char == "," and not depth:
            arguments.append("")
        else:
            arguments[-1] += char
    return []
