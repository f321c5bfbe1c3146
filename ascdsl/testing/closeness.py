"""Compares a kernel's result with a reference, and explains a mismatch."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ascdsl.runtime.arguments import as_array
from ascdsl_isa.instructions.definition.steps import NDArray

if TYPE_CHECKING:
    from ascdsl.debugger.replay import Replay

_TOLERANCES = {"float64": 1e-7, "float32": 1e-4, "float16": 2e-3, "bfloat16": 1.6e-2}


def assert_close(
    replay: Replay,
    got: Any,
    want: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    picture: str | os.PathLike[str] | None = None,
) -> None:
    """Fails unless `abs(got - want) <= atol + rtol * abs(want)` everywhere, and no fault occurred.

    `got` is an argument of a launch in `replay`, which `asc.debug` has returned. The error gives
    the pattern of the wrong elements, the stores that wrote them, and `why` for the first. Their
    map is shown in a notebook, and written to the file `picture`.

    By default both tolerances are 1e-4 for float32, 2e-3 for half and 1.6e-2 for bfloat16. Other
    types must be equal. NaN equals NaN.
    """
    __tracebackhide__ = True
    from ascdsl.debugger.mismatch import Mismatch  # loading numba takes a moment
    from ascdsl.debugger.replay import Replay

    if not isinstance(replay, Replay):
        raise TypeError(
            f"assert_close first takes what asc.debug returns, not a {type(replay).__name__}"
        )
    if replay.error:
        raise AssertionError(f"the trial has ended with a fault:\n{replay.error}")
    subject = replay.subject(got)
    layout = subject.layout
    actual = subject.live
    if actual is None:
        actual = subject.values(np.arange(layout.size)).reshape(layout.shape)
    expected = np.asarray(want) if (given := as_array("want", want)) is None else given
    if expected.ndim and expected.shape != actual.shape:
        raise ValueError(f"{layout.name} has shape {actual.shape}, but want has {expected.shape}")
    usual = _TOLERANCES.get(actual.dtype.name, 0)
    rtol, atol = (usual if each is None else each for each in (rtol, atol))
    expected = np.broadcast_to(expected, actual.shape)
    if (wrong := _differ(actual, expected, rtol, atol)).any():
        mismatch = Mismatch(subject, actual, expected, wrong, f"rtol={rtol:g}, atol={atol:g}")
        if picture is not None:
            mismatch.draw(Path(picture))
        mismatch.show_in_notebook()
        raise mismatch


def _differ(got: NDArray, want: NDArray, rtol: float, atol: float) -> NDArray:
    if got.dtype.kind in "iub" and want.dtype.kind in "iub" and not (rtol or atol):
        return np.asarray(got != want)
    with np.errstate(all="ignore"):
        sides = got.astype(np.float64), want.astype(np.float64)
        return np.asarray(~np.isclose(*sides, rtol, atol, equal_nan=True))
