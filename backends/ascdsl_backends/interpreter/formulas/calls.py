"""A Compute step as a list of calls of compiled passes, and the loop that makes those calls.

A call is five words and then its data: the function, the address of its layout (0 if the data
start with it), an offset for the base MOVING, what each trip adds to that offset, and the number
of data words. A call without a function repeats some words before it, for a number of trips.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ascdsl_backends.interpreter.formulas.loops import OVERREAD, Operand, Signature, Use
from ascdsl_backends.interpreter.formulas.machine_code import compiled
from ascdsl_backends.interpreter.native.compiler import inlined
from ascdsl_backends.interpreter.native.intrinsics import (
    call_with_two,
    load64,
    store64,
    wrapping_add,
)
from ascdsl_backends.interpreter.native.processor import VECTOR_BYTES
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.symbolic.tables import Prefix
from ascdsl_isa.instructions.definition.operands import MAX_VALUES
from ascdsl_isa.instructions.definition.passes import Compiled, Formula, Number, Table, Value
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.steps import Compute, NDArray
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType, float64, int64
from ascdsl_isa.machine.granules import round_up
from ascdsl_isa.program.scalar import Expr, Type

SCRATCH, VALUES, ABSOLUTE, MOVING, DATA, FIRST_ANCHOR = range(6)
"""The bases that layouts refer to. MOVING is the first anchor plus the call's offset."""
REFUSED = 63
"""The word after the bases. It holds the place, among the words, of the call that refused."""
_VALUES_WORD = REFUSED - MAX_VALUES
OFFSET_AS_VALUE = -1
"""Just before the row's values lies the call's offset, so that trips can step a scalar too."""
OFFSET_WORD = _VALUES_WORD + OFFSET_AS_VALUE
BASES_BYTES = 512
OFFSET, STRIDE, DATA_WORDS, CALL_WORDS = range(2, 6)
REPEATED_WORDS, TRIPS = 1, 2

_TEMPORARY, _LISTED = "temporary", "listed"
_NO_AXES = (1, 0), (1, 0)
_BYTES_PER_NANOSECOND = 8


@inlined
def make_calls(first: int, end: int, scratch: int, values: Array[int]) -> bool:
    """The scratch memory starts with the bases, whose anchors are set. False if a call refuses."""
    store64(scratch + 8 * SCRATCH, scratch + BASES_BYTES)
    store64(scratch + 8 * VALUES, scratch + 8 * _VALUES_WORD)
    for position in range(MAX_VALUES):
        store64(scratch + 8 * (_VALUES_WORD + position), values[position])
    store64(scratch + 8 * ABSOLUTE, 0)
    anchor, at, trip = load64(scratch + 8 * FIRST_ANCHOR), first, 0
    while at < end:
        function, data = load64(at), at + 8 * CALL_WORDS
        if not function:
            trip = trip + 1 if trip + 1 < load64(at + 8 * TRIPS) else 0
            at = at - 8 * load64(at + 8 * REPEATED_WORDS) if trip else data
            continue
        offset = wrapping_add(load64(at + 8 * OFFSET), trip * load64(at + 8 * STRIDE))
        store64(scratch + 8 * OFFSET_WORD, offset)
        store64(scratch + 8 * MOVING, wrapping_add(anchor, offset))
        store64(scratch + 8 * DATA, data)
        if call_with_two(function, load64(at + 8) or data, scratch):
            store64(scratch + 8 * REFUSED, (at - first) // 8)
            return False
        at = data + 8 * load64(at + 8 * DATA_WORDS)
    return True


class Calls:
    """What the executor needs of a compiled step."""

    words: Sequence[int] | Prefix
    anchors: Sequence[tuple[Space, int, int]]
    """The buffer, sub-block and relocation of each of the bases from FIRST_ANCHOR on."""
    scratch_bytes: int
    nanoseconds: float

    def refused(self, scratch: NDArray, *arguments: object) -> None:
        raise NotImplementedError


Constants: TypeAlias = dict[bytes, NDArray]
"""The data that calls refer to by address. It must be kept while they are in use."""


def calls_of(step: Compute, values: Sequence[Expr], constants: Constants) -> Calls | None:
    """None for a plain function. `values` are what the statement gives for its values."""
    if isinstance(step.function, Calls):
        return step.function
    if isinstance(step.function, Compiled):
        return _PassCalls(step.function, [word_type(each.type) for each in values], constants)
    return None


def carry_out(step: Compute, scratch: NDArray, *arguments: object) -> None:
    """Runs a plain function, or deals with the refusal of a call, which has left `scratch`."""
    if isinstance(step.function, Calls):
        step.function.refused(scratch, *arguments)
    else:
        function = step.function.explain if isinstance(step.function, Compiled) else step.function
        assert callable(function)
        function(*arguments)


def word_type(kind: Type) -> DType:
    return float64 if kind is Type.FLOAT else int64


class _PassCalls(Calls):
    """The calls for the passes of an instruction's definition."""

    def __init__(
        self, function: Compiled, value_types: Sequence[DType], constants: Constants
    ) -> None:
        self.scratch_bytes, self.nanoseconds = OVERREAD, 0.0
        self._value_types, self._constants = value_types, constants
        self._anchors: dict[tuple[Space, int, int], int] = {}
        self.words: list[int] = []
        function.build(self)
        self.anchors = list(self._anchors)

    def temporary(self, dtype: DType, count: int) -> Tensor:
        start = self.scratch_bytes - OVERREAD
        self.scratch_bytes += round_up(dtype.bytes(count), 64)
        return Tensor(_TEMPORARY, _TEMPORARY, Space.UB, dtype, start)

    def listed(self, elements: NDArray, dtype: DType) -> Tensor:
        held = np.ascontiguousarray(elements, None if dtype.bits < 8 else dtype.numpy).tobytes()
        kept = self._constants.setdefault(held, np.frombuffer(held + bytes(OVERREAD), np.uint8))
        return Tensor(_LISTED, _LISTED, Space.UB, dtype, kept.ctypes.data)

    def lanewise(self, formula: Formula, outputs: Sequence[Region], *inputs: object) -> None:
        self._add(formula, outputs, inputs, lanewise=True)

    def runwise(self, formula: Formula, outputs: Sequence[Region], *inputs: object) -> None:
        self._add(formula, outputs, inputs, lanewise=False)

    def _add(
        self, formula: Formula, outputs: Sequence[Region], inputs: Sequence[object], lanewise: bool
    ) -> None:
        regions = [each for each in (*outputs, *inputs) if isinstance(each, Region)]
        axes = max((region.axes for region in regions), key=len, default=())
        lanes = _lanes(regions[0]) if regions else 1
        layout = [*(count for count, _ in (*_NO_AXES, *axes)[-2:]), lanes]
        if not all(layout):
            return
        self.nanoseconds += math.prod(layout) * len(regions) / _BYTES_PER_NANOSECOND
        operands: list[object] = []
        numbers: list[tuple[int, int]] = []
        for given in (*outputs, *inputs):
            match given:
                case Region():
                    if lanewise and (_lanes(given) > 1 or lanes == 1):
                        operands.append(Operand(Use.STREAM, given.dtype))
                    else:
                        operands.append(Operand(Use.RUN, given.dtype, int(_lanes(given))))
                    layout += self._place(given)
                case Table():
                    operands.append(Operand(Use.TABLE, given.region.dtype))
                    layout += self._place(given.region)
                case Value():
                    operands.append(Operand(Use.SCALAR, self._value_types[given.position]))
                    layout += [VALUES, 8 * given.position, 0, 0]
                case Number():
                    operands.append(Operand(Use.SCALAR, int64))
                    numbers.append((len(layout) + 1, given.number))
                    layout += [DATA, 0, 0, 0]
                case _:
                    operands.append(given)
        for offset, number in numbers:
            layout[offset] = 8 * len(layout)
            layout.append(number)
        short = bool(axes) and max(region.run for region in regions) < VECTOR_BYTES
        blocks = 1 if short or not lanewise else VECTOR_BYTES // BLOCK_BYTES
        if function := compiled(Signature(formula, len(outputs), tuple(operands), True, blocks)):
            self.words += [function, 0, 0, 0, len(layout), *layout]

    def _place(self, region: Region) -> list[int]:
        *_, (_, outer), (_, inner) = *_NO_AXES, *region.axes
        tensor = region.tensor
        if tensor and tensor.operand in (_TEMPORARY, _LISTED):
            return [
                SCRATCH if tensor.operand == _TEMPORARY else ABSOLUTE,
                region.start,
                outer,
                inner,
            ]
        anchor = region.space, region.sub_block, region.relocation
        base = self._anchors.setdefault(anchor, FIRST_ANCHOR + len(self._anchors))
        return [base, region.start, outer, inner]


def _lanes(region: Region) -> int:
    return region.run * 8 // region.dtype.bits
