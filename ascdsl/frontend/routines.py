"""Lowers one call of a library function by itself, for a kernel that is written in C++."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from ascdsl.frontend.errors import located
from ascdsl.frontend.flow import Flow
from ascdsl.frontend.functions import Function
from ascdsl.frontend.kernels import COMPILING
from ascdsl.frontend.statements import inline, lower_body
from ascdsl.language.context import ACTIVE, Activation, Compound, Context
from ascdsl_isa.diagnostics import Site
from ascdsl_isa.program.ir import Inlined


class Outcome:
    value: Any = False
    """It stays False if the function ends the kernel."""


def _call(function: Callable[..., Any], arguments: dict[str, Any], outcome: Outcome) -> None:
    outcome.value = function(**arguments)


_CALL = Function(_call, {})


@contextlib.contextmanager
def lowering(
    context: Context, site: Site, naming: str
) -> Iterator[Callable[[Callable[..., Any], dict[str, Any]], Outcome]]:
    """Gives a function that lowers a call at `site`. What the call makes is named `naming`."""
    flow = Flow(context)
    context.inline, context.adopt = functools.partial(inline, flow), flow.heap.adopt
    context.exit = flow.exit_kernel
    here, *callers = site.frames
    caller = Activation(here.file, here.function, tuple(callers), here.line, naming=naming)
    context.calls.append(caller)

    def lower(function: Callable[..., Any], arguments: dict[str, Any]) -> Outcome:
        outcome = Outcome()
        given = {"function": function, "arguments": arguments, "outcome": outcome}
        whole = functools.partial(Inlined, _CALL.name, site=site)
        called = _Hidden(_CALL.file, _CALL.name, site.frames, _CALL.line)
        lower_body(flow, _CALL, given, called, lambda block, _: [Compound(whole, (block,))])
        return outcome

    with COMPILING:
        token = ACTIVE.set(context)
        try:
            yield lower
        except Exception as error:
            raise located(error, caller) from None
        finally:
            flow.heap.release()
            ACTIVE.reset(token)


class _Hidden(Activation):
    """Findings do not show `_call`."""

    @property
    def frames(self) -> Any:
        return self.callers
