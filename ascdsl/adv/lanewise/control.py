"""Run-time loops and branches for plain Python, and the ordering of the vector pipe.

The body of each `for` runs once, at compile time. It may issue instructions, but it may not change
anything that outlives it.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

from ascdsl.language.builder import get_target
from ascdsl.language.context import Block, Compound, Purpose, current
from ascdsl.language.core import HardEvent, PipeID, ascend_is_aiv, pipe_barrier, set_flag, wait_flag
from ascdsl.language.scalars import (
    Int,
    Scalar,
    expression,
    is_constant,
    minimum,
    saved,
    truth,
)
from ascdsl.queues.resources import Resources
from ascdsl_isa.program.ir import For, If, Statement
from ascdsl_isa.program.scalar import Type


def known(condition: Any) -> bool:
    """Whether the condition holds, and is known to at compile time."""
    return is_constant(condition) and bool(condition)


def all_of(*conditions: Any) -> Any:
    """Known to be false as soon as one condition is."""
    if any(known(each == 0) for each in conditions):
        return False
    return functools.reduce(operator.and_, conditions)


def same(one: Int, other: Int) -> bool:
    """Whether two numbers are known to be equal."""
    return expression(one) == expression(other)


def _inside(build: Callable[..., Statement], item: Any) -> Iterator[Any]:
    # No `finally`: after a fault the compiler has moved on by the time this generator is closed.
    context = current()
    block: Block = []
    context.add(Compound(build, (block,)))
    outer = context.block, context.enclosing
    context.block, context.enclosing = block, (*context.enclosing, context.block)
    yield item()
    context.block, context.enclosing = outer


def provided(condition: Any) -> Iterator[None]:
    """`for _ in provided(condition):` runs its body once if the condition holds."""
    holds = truth(condition)
    if isinstance(holds, Scalar):
        branch = functools.partial(If, holds.expr, otherwise=(), site=current().site())
        yield from _inside(branch, lambda: None)
    elif holds:
        yield None


def on_vector_core() -> Iterator[None]:
    """A cube core skips vector instructions by itself, but not the scalar unit's work on UB."""
    return provided(ascend_is_aiv())


def pieces(total: Int, step: Int | None, name: str = "start") -> Iterator[tuple[Any, Any]]:
    """The start and the size of each piece of `total`. Without a step there is one piece."""
    if step is None or known(total <= step):
        for _ in provided(total > 0):
            yield 0, total
        return
    total, step = saved(total, "total"), saved(step, "step")
    counter = current().register(name, Type.INT, Purpose.COUNTER)
    start = Scalar(counter)
    bounds = expression(0), expression(total), expression(step)
    loop = functools.partial(For, counter, *bounds, site=current().site())
    even = known(step == 1) or known(total % step == 0)
    yield from _inside(
        loop, lambda: (start, step if even else saved(minimum(step, total - start), "size"))
    )


def barrier() -> None:
    """Orders the vector pipe against itself, which dav-3510 does without being told."""
    if get_target().arch == 2201:
        pipe_barrier(PipeID.PIPE_V)


def pipe_state() -> Resources | None:
    """What the kernel's TPipe has handed out, if it has one."""
    state: Resources | None = current().shared.get(Resources)
    return state


def order(event: HardEvent) -> None:
    """Makes later work on the event's second pipe follow earlier work on its first."""
    if state := pipe_state():
        state.events.order(event)
    else:
        set_flag(event, 0)
        wait_flag(event, 0)
