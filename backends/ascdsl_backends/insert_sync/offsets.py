"""Addresses as sums of terms, of which the coarse ones pick a slot and the fine ones a part."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections.abc import Sequence

import attrs

from ascdsl_backends.insert_sync.writing import apply
from ascdsl_isa.program.conditions import linear
from ascdsl_isa.program.ranges import ValueAnalysis, Values
from ascdsl_isa.program.scalar import Const, Expr, Type, Unary, UnaryOp

Piece = tuple[float, float]
"""The least and the greatest of some neighbouring values."""

_MOST_PIECES = 64


@attrs.frozen
class Term:
    factor: Expr
    stride: int
    values: Values
    """Of the factor."""

    @property
    def hull(self) -> Piece:
        low, high = sorted((self.values.low * self.stride, self.values.high * self.stride))
        return low, high

    @property
    def expr(self) -> Expr:
        return self.factor if self.stride == 1 else apply("*", self.factor, self.stride)


def terms_of(expr: Expr, values: ValueAnalysis) -> list[Term]:
    """The coarsest comes first."""
    terms = [Term(factor, stride, values(factor)) for factor, stride in linear(expr).items()]
    return sorted(terms, key=lambda term: term.hull[0] - term.hull[1])


def pieces(terms: Sequence[Term]) -> list[Piece]:
    """Covers the values of a sum, singly while they are few."""
    found: set[Piece] = {(0, 0)}
    for term in terms:
        members, parts = term.values.members, [term.hull]
        if members is not None and len(found) * len(members) <= _MOST_PIECES:
            parts = [(each * term.stride, each * term.stride) for each in members]
        found = {(low + first, high + last) for low, high in found for first, last in parts}
    return sorted(found)


def slot_at(terms: Sequence[Term], starts: Sequence[float], possible: Sequence[int]) -> Expr:
    """An expression for which of the `possible` slots an address is in.

    It leaves out the terms that only move within a slot, so that it holds still in inner loops.
    """
    varying = [term for term in terms if term.values.low != term.values.high]
    for deciding in (varying[:count] for count in range(1, len(varying))):
        [(low, high)] = pieces([_blurred(term) for term in terms if term not in deciding])
        if all(_slot(starts, a + low) == _slot(starts, b + high) for a, b in pieces(deciding)):
            return _counted(deciding, low, starts, possible)
    [(fixed, _)] = pieces([term for term in terms if term not in varying])
    return _counted(varying, fixed, starts, possible)


def _blurred(term: Term) -> Term:
    return attrs.evolve(term, values=Values(term.values.low, term.values.high))


def _slot(starts: Sequence[float], address: float) -> int:
    return bisect.bisect(starts, address) - 1


def _counted(
    terms: Sequence[Term], fixed: float, starts: Sequence[float], possible: Sequence[int]
) -> Expr:
    """Counts the slots' starts that the sum has passed, unless its one factor is that count."""
    match terms:
        case [Term(factor, stride, Values(members=frozenset() as members))] if (
            factor.type is Type.INT
            and all(_slot(starts, fixed + each * stride) == each for each in members)
        ):
            return factor
    moving = _total([term.expr for term in terms])
    steps: list[Expr] = [Const(possible[0])] if possible[0] else []
    for below, slot in itertools.pairwise(possible):
        beyond = Unary(UnaryOp.INT, apply(">=", moving, int(starts[slot] - fixed)))
        steps.append(beyond if slot == below + 1 else apply("*", beyond, slot - below))
    return _total(steps)


def _total(parts: Sequence[Expr]) -> Expr:
    return functools.reduce(functools.partial(apply, "+"), parts)
