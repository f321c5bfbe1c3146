"""The vocabulary that the printer and the parser share."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Hashable
from typing import Generic, TypeVar

from ascdsl_isa.diagnostics import Fault
from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.instructions.definition.operands import Operand, Role
from ascdsl_isa.machine.core import Pipe
from ascdsl_isa.machine.target import load_target
from ascdsl_isa.program.binding import sketch
from ascdsl_isa.program.ir import Issue
from ascdsl_isa.program.scalar import Const, Expr, Special
from ascdsl_isa.program.wellformed import Wellformedness

MAGIC = "ascdsl-isa"
VERSION = 1

BUILT_IN: dict[str, Expr] = {
    "true": Const(True),
    "false": Const(False),
    "inf": Const(math.inf),
    "nan": Const(math.nan),
    **{special.value: special for special in Special},
}
NONE = "none"

_STATEMENT_WORDS = ("var", "tensor", "if", "for", "while", "call", "break", "continue", "return")
_RESERVED = frozenset([*BUILT_IN, NONE, *_STATEMENT_WORDS, "assert", "else", "not"])
_PLAIN = re.compile(r"[^\W\d][\w.]*")


def quote_string(text: str) -> str:
    """A JSON string. Only what cannot be seen is escaped."""
    return json.dumps(text, ensure_ascii=not text.isprintable())


def quote_name(name: str) -> str:
    if _PLAIN.fullmatch(name) and name not in _RESERVED:
        return name
    return "`" + quote_string(name)[1:-1].replace("`", r"\u0060") + "`"


def unquote_name(label: str) -> str:
    """The name that a label stands for. Raises ValueError if it has a wrong escape."""
    name = re.sub(r"'[0-9]+$", "", label)
    return str(json.loads(f'"{name[1:-1]}"')) if name.startswith("`") else name


_Thing = TypeVar("_Thing", bound=Hashable)


class Labels(Generic[_Thing]):
    """Tells apart things that share a name: `tile`, `tile'2`, `tile'3`."""

    def __init__(self) -> None:
        self.given: dict[_Thing, str] = {}
        self._uses: dict[str, int] = {}

    def add(self, thing: _Thing, name: str) -> str:
        self._uses[name] = use = self._uses.get(name, 0) + 1
        self.given[thing] = quote_name(name) + (f"'{use}" if use > 1 else "")
        return self.given[thing]


def written_operands(definition: type[Instruction]) -> list[Operand]:
    """In the order of the text: its tensors, then the rest. Captured state is not written."""
    written = (operand for operand in definition.operands if operand.role is not Role.STATE)
    return sorted(written, key=lambda operand: operand.role is not Role.TENSOR)


def pipe_of(issue: Issue, target_name: str) -> Pipe | None:
    """None for an issue that the verifier will refuse."""
    target = load_target(target_name)
    if target.arch not in issue.instruction.archs:
        return None
    try:
        Wellformedness().statement(issue)
        form = sketch(issue, checked=False)
        form.check_form(target)
        return form.pipe(target)
    except Fault:
        return None
