"""A Program's statements as nodes that sync can be hung on."""

from __future__ import annotations

from collections.abc import Iterator

import attrs

from ascdsl_isa import program as ir
from ascdsl_isa.traversal import with_bodies


@attrs.define(eq=False)
class Node:
    statement: ir.Statement
    parent: Node | None
    siblings: list[Node]
    """The block that it stands in."""
    blocks: list[list[Node]] = attrs.Factory(list)
    before: list[ir.Statement] = attrs.Factory(list)
    after: list[ir.Statement] = attrs.Factory(list)

    @property
    def lineage(self) -> list[Node]:
        """From the outermost statement around it down to itself."""
        return [*(self.parent.lineage if self.parent else ()), self]

    @property
    def is_loop(self) -> bool:
        return isinstance(self.statement, ir.For | ir.While)


def plant(body: ir.Body, parent: Node | None = None) -> list[Node]:
    block: list[Node] = []
    for statement in body:
        node = Node(statement, parent, block)
        node.blocks = [plant(nested, node) for nested in ir.bodies(statement)]
        block.append(node)
    return block


def nodes_in(block: list[Node]) -> Iterator[Node]:
    for node in block:
        yield node
        for nested in node.blocks:
            yield from nodes_in(nested)


def harvest(block: list[Node]) -> ir.Body:
    statements: list[ir.Statement] = []
    for node in block:
        statement = with_bodies(node.statement, [harvest(nested) for nested in node.blocks])
        statements += [*node.before, statement, *node.after]
    return tuple(statements)
