"""A Program's statements as nodes that sync can be hung on."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import attrs

from ascdsl_isa.program import ir
from ascdsl_isa.program.traversal import with_bodies


@attrs.define(eq=False, slots=False)
class Anchor:
    statement: ir.Statement
    parent: Anchor | None
    siblings: list[Anchor]
    """The block that it stands in."""
    blocks: list[list[Anchor]] = attrs.Factory(list)
    before: list[ir.Statement] = attrs.Factory(list)
    after: list[ir.Statement] = attrs.Factory(list)

    @functools.cached_property
    def lineage(self) -> list[Anchor]:
        """From the outermost statement around it down to itself."""
        return [*(self.parent.lineage if self.parent else ()), self]

    @property
    def is_loop(self) -> bool:
        return isinstance(self.statement, ir.For | ir.While)


def plant(body: ir.Body, parent: Anchor | None = None) -> list[Anchor]:
    block: list[Anchor] = []
    for statement in body:
        node = Anchor(statement, parent, block)
        node.blocks = [plant(nested, node) for nested in ir.bodies(statement)]
        block.append(node)
    return block


def nodes_in(block: list[Anchor]) -> Iterator[Anchor]:
    for node in block:
        yield node
        for nested in node.blocks:
            yield from nodes_in(nested)


def harvest(block: list[Anchor]) -> ir.Body:
    statements: list[ir.Statement] = []
    for node in block:
        statement = with_bodies(node.statement, [harvest(nested) for nested in node.blocks])
        statements += [*node.before, statement, *node.after]
    return tuple(statements)
