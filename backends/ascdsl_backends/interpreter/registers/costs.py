"""A traced call as the loops that timing prices."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import attrs

from ascdsl_backends.interpreter.registers.trace import Stretch, TracedIssue
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.definition.steps import RegisterLoop, RegisterOp
from ascdsl_isa.instructions.register.transfers import Transfer
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import ceil_div


def loops(stretches: Sequence[Stretch]) -> Iterator[RegisterLoop]:
    """Iterations in a row that issue the same statements make one loop."""

    def likeness(stretch: Stretch) -> object:
        return stretch.loop or id(stretch), [node.form.site for node in stretch.nodes]

    for _, alike in itertools.groupby((each for each in stretches if each.nodes), likeness):
        first, *rest = alike
        places = {node: place for place, node in enumerate(first.nodes)}
        following = rest[0].nodes if rest else [None] * len(places)
        body = tuple(
            RegisterOp(
                node.instruction.work_rate(),
                node.instruction.bits,
                _producers(node, places),
                _producers(next_time, places) if next_time else (),
                _blocks(node),
            )
            for node, next_time in zip(first.nodes, following, strict=True)
        )
        yield RegisterLoop(body, 1 + len(rest), first.unroll)


def _producers(node: TracedIssue, places: dict[TracedIssue, int]) -> tuple[int, ...]:
    return tuple(sorted({places[value.node] for value in node.inputs if value.node in places}))


def _blocks(node: TracedIssue) -> Region | None:
    access = node.instruction
    if not isinstance(access, Transfer):
        return None
    start = attrs.evolve(access.tensor, address=node.address // BLOCK_BYTES * BLOCK_BYTES)
    return start.region(BLOCK_BYTES, (ceil_div(access.span, BLOCK_BYTES), access.block_pitch))
