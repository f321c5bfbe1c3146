"""An Issue statement, as the words that a producer has to supply for it."""

from __future__ import annotations

import attrs

from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.program.binding import is_dynamic
from ascdsl_isa.program.ir import Issue, Ref
from ascdsl_isa.program.scalar import Const, Expr
from ascdsl_isa.program.traversal import given_operands, ref_expressions, refs


@attrs.frozen(eq=False)
class IssueSite:
    """A producer supplies a word for each key, three for a dynamic tensor, and one per value.

    The dynamic words are its base, size and offset in bytes. A float goes as a double's bits.
    """

    issue: Issue
    loops: tuple[str, ...]
    """The counters of the loops around it, outermost first."""
    keys: tuple[Expr, ...]
    """The run-time expressions that tell its operations apart."""
    dynamic: Ref | None
    values: tuple[Expr, ...]

    @classmethod
    def of(cls, issue: Issue, loops: tuple[str, ...] = ()) -> IssueSite:
        tensors = [ref for _, ref in refs(issue)]
        keys: list[Expr] = [expr for _, expr in given_operands(issue, Role.NUMBER)]
        for ref in tensors:
            keys += [ref.which] if is_dynamic(issue, ref) else ref_expressions(ref)
        return cls(
            issue,
            loops,
            tuple(key for key in dict.fromkeys(keys) if not isinstance(key, Const)),
            next((ref for ref in tensors if is_dynamic(issue, ref)), None),
            tuple(expr for _, expr in given_operands(issue, Role.VALUE)),
        )
