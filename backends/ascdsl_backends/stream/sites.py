"""An Issue statement, as the words that a producer has to supply for it."""

from __future__ import annotations

import attrs

from ascdsl_isa.binding import roams
from ascdsl_isa.operands import Role
from ascdsl_isa.program import Issue, Ref
from ascdsl_isa.scalar import Const, Expr
from ascdsl_isa.traversal import given_operands, ref_expressions, refs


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
        tensors = [ref for _, ref in refs(issue)]
        keys: list[Expr] = [expr for _, expr in given_operands(issue, Role.NUMBER)]
        for ref in tensors:
            keys += [ref.which] if roams(issue, ref) else ref_expressions(ref)
        return cls(
            issue,
            loops,
            tuple(key for key in dict.fromkeys(keys) if not isinstance(key, Const)),
            next((ref for ref in tensors if roams(issue, ref)), None),
            tuple(expr for _, expr in given_operands(issue, Role.VALUE)),
        )
