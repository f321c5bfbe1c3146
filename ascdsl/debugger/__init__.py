"""The debugger, which says where a number came from."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ascdsl.debugger.replay import Replay

__all__ = ["debug"]


def debug(trial: Callable[[], object]) -> Replay:
    """Runs a function that launches kernels, and returns a Replay of those launches.

    A KernelError is kept in the replay's `error`, and is not raised.
    """
    from ascdsl.debugger.replay import Replay  # loading numba takes a moment

    if not callable(trial):
        raise TypeError(
            f"asc.debug takes a function, not a {type(trial).__name__}; write "
            "asc.debug(lambda: kernel[blocks](...))"
        )
    return Replay.of(trial)
