"""What the scalar unit's atomic operations compute."""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.native import elements
from ascdsl_backends.interpreter.native.compiler import inner
from ascdsl_backends.interpreter.native.intrinsics import (
    bits_of_double,
    double_from_bits,
    wrapping_add,
)
from ascdsl_isa.instructions.uncached import Update

_ADD, _MAX, _EXCH, _CAS = int(Update.ADD), int(Update.MAX), int(Update.EXCH), int(Update.CAS)


@inner
def updated(update: int, element: int, old: int, given: int, expected: int) -> int:
    """The word that replaces `old`. All are register words for the same element code."""
    given = elements.decode(elements.encode(given, element), element)
    if update == _EXCH:
        return given
    if update == _CAS:
        return given if old == elements.decode(expected, element) else old
    if element == elements.FLOAT32:
        a, b = double_from_bits(old), double_from_bits(given)
        total, less = bits_of_double(a + b), a < b
    else:
        total = wrapping_add(old, given)
        less = np.uint64(old) < np.uint64(given) if element > 0 else old < given
    if update == _ADD:
        return int(total)
    return given if less == (update == _MAX) else old
