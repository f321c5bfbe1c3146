"""The bytes that each instruction of a Program may touch, as far as compile time can tell."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator

import attrs

from ascdsl_backends.insert_sync.extents import Reaches, unsettled_states
from ascdsl_backends.insert_sync.offsets import pieces, terms_of
from ascdsl_backends.insert_sync.tree import Anchor
from ascdsl_backends.insert_sync.writing import Writer, apply
from ascdsl_isa.machine.core import Pipe, Space, Unit
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program import ir
from ascdsl_isa.program.binding import sketch
from ascdsl_isa.program.ranges import ValueAnalysis
from ascdsl_isa.program.scalar import Expr
from ascdsl_isa.program.traversal import pointer_roots, refs, storage_in

_IMPLICIT_SPACES = {Pipe.V: Space.SPR, Pipe.FIX: Space.FB}
"""Instructions of these pipes may use these spaces without naming a tensor there."""


@attrs.frozen
class Span:
    """Bytes `low` to `high`, which an access may touch when it picks this candidate tensor."""

    low: float
    high: float
    candidate: int = 0


@attrs.frozen(eq=False)
class MayAccess:
    node: Anchor
    pipe: Pipe
    unit: Unit
    space: Space
    writes: bool
    ref: ir.Ref | None
    spans: tuple[Span, ...]
    """In GM, a span stands for a whole argument."""
    extent: Callable[[], Expr | None] = lambda: None
    """A bound on the bytes from its address to its end, if one is known."""
    rows: Callable[[], tuple[int, int] | None] = lambda: None
    """The length and the pitch of its rows in bytes, if it has rows and they are constant."""


class AccessFinder:
    def __init__(self, program: ir.Program, target: Target, values: ValueAnalysis) -> None:
        self.program = program
        self.target = target
        self.values = values
        self.named_spaces = {ref.space for i in ir.issues(program.body) for _, ref in refs(i)}
        self.arguments = pointer_roots(program)
        self.unsettled = unsettled_states(program, target)

    def accesses(self, node: Anchor) -> Iterator[MayAccess]:
        issue = node.statement
        if not isinstance(issue, ir.Issue):
            return
        form = sketch(issue, checked=False)
        pipe = form.pipe(self.target)
        used = [(operand, ref) for operand, ref in refs(issue) if operand.reads or operand.writes]
        reaches = Reaches(issue, form, self.target, self.values, self.unsettled)
        if self._is_loose(reaches):
            usual = attrs.evolve(reaches, values=self.values.usual)
            if not self._is_loose(usual):
                reaches = usual
                self._isolate_the_unusual(node, usual)
        for unit in sorted(form.units(self.target) & set(self.program.kind.cores)):
            for operand, ref in used:
                spans = self._spans(ref, reaches.at_most.get(operand.name))
                extent = functools.partial(reaches.extent, operand.name)
                rows = functools.partial(reaches.rows, operand.name)
                yield MayAccess(
                    node, pipe, unit, ref.space, operand.writes, ref, spans, extent, rows
                )
            if used and (space := _IMPLICIT_SPACES.get(pipe)) in self.named_spaces and space:
                yield MayAccess(node, pipe, unit, space, pipe is Pipe.V, None, (Span(0, math.inf),))

    def _is_loose(self, reaches: Reaches) -> bool:
        """Whether an on-chip operand has no bound, or one that its tensor could not hold."""
        return any(
            operand.name not in reaches.at_most
            or all(
                0
                <= self.values(each.size).high
                < self.values(ref.offset).high + reaches.at_most[operand.name][0]
                for each in ref.candidates
            )
            for operand, ref in refs(reaches.issue)
            if ref.space is not Space.GM
        )

    def _isolate_the_unusual(self, node: Anchor, usual: Reaches) -> None:
        """An instruction that turns out larger than was planned for runs on its own."""
        if exceptions := list(dict.fromkeys(usual.exceptions(self.values))):
            writer = Writer(node.statement.site)
            unusual = functools.reduce(functools.partial(apply, "|"), exceptions)
            alone = writer.when(unusual, [writer.barrier(None)])
            node.before.append(alone)
            node.after.append(alone)

    def _spans(self, ref: ir.Ref, reach: tuple[int, int] | None) -> tuple[Span, ...]:
        """`reach` is how far from its address the operand goes: within its tensor, and at all."""
        if ref.space is Space.GM:
            pointers = storage_in(*(candidate.base for candidate in ref.candidates))
            roots = sorted({at for base in pointers for at in self.arguments.get(base, ())})
            return (Span(roots[0], roots[-1] + 1) if roots else Span(0, math.inf),)
        offsets, spans = pieces(terms_of(ref.offset, self.values)), []
        for index, candidate in enumerate(ref.candidates):
            sizes = self.values(candidate.size)
            for first, last in pieces(terms_of(candidate.base, self.values)):
                end = math.inf if -1 in sizes else last + sizes.high
                if reach is None:
                    spans.append(Span(first, end, index))
                    continue
                for low, high in offsets:
                    inside = min(last + high + reach[0], end)
                    outside = min(last + high, end) + reach[1] if reach[1] else inside
                    start = first + max(low, 0)
                    spans.append(Span(start, max(inside, outside, start + 1), index))
        return tuple(spans) or (Span(0, math.inf),)
