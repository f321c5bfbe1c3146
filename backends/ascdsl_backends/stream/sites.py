"""An Issue statement, as the words that a producer has to supply for it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import attrs

from ascdsl_isa.binding import roams
from ascdsl_isa.operands import Role
from ascdsl_isa.program import Issue, Ref
from ascdsl_isa.scalar import Const, Expr


@attrs.frozen(eq=False)
class IssueSite:
    """A producer supplies a word for each key, three for a roaming tensor, and one per value.

    The roaming words are its base, size and offset in bytes. A float goes as a double's bits.
    """

    issue: Issue
    loops: tuple[str, ...]
    """The counters of the loops around it, outermost first."""
    keys: tuple[Expr, ...]
    """The run-time expressions that tell its operations apart."""
    roaming: Ref | None
    values: tuple[Expr, ...]

    @classmethod
    def of(cls, issue: Issue, loops: tuple[str, ...] = ()) -> IssueSite:
        refs: list[Ref] = list(_given(issue, Role.TENSOR))
        keys: list[Expr] = list(_given(issue, Role.NUMBER))
        for ref in refs:
            keys.append(ref.which)
            if not roams(issue, ref):
                keys.append(ref.offset)
                keys += (part for each in ref.candidates for part in (each.base, each.size))
        return cls(
            issue,
            loops,
            tuple(key for key in dict.fromkeys(keys) if not isinstance(key, Const)),
            next((ref for ref in refs if roams(issue, ref)), None),
            tuple(_given(issue, Role.VALUE)),
        )


def _given(issue: Issue, role: Role) -> Iterator[Any]:
    given = dict(issue.operands)
    for operand in issue.instruction.operands:
        if operand.role is role and (held := given[operand.name]) is not None:
            yield from held if operand.many else (held,)
