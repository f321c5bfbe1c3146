"""The records of the register machine. A set of bytes is a row of words, lowest bit first."""

from __future__ import annotations

from typing import Annotated, NamedTuple

from ascdsl_backends.interpreter.formulas.dependence import WORDS
from ascdsl_backends.interpreter.native.tables import Array, Record, i32, i64

LOAD, GATHER, STORE, SCATTER, COMPUTE, MAKE_MASK, BARRIER, UNROLL, ENTER, ITERATE, LEAVE = range(11)
"""The kinds of form. The last three mark a loop's start, each of its iterations, and its end."""

SLOTS, MASK_SLOT, SLOT_WORDS = 4, 3, 4
"""Three inputs and the mask. A load has the bytes from UB in the place of the first two."""

UNWRITTEN, NO_MASK = -1, -2
"""Two more nodes after the last: what a register holds at first, and a mask that is all on."""

FINE, BAD_OPERAND, MISALIGNED, NOT_WRITTEN, OUT_OF_BOUNDS = range(5)


class Issued(Record):
    """One entry of a trace."""

    form: i64
    number: i64  # its count, stride or scalar; a float as its bits
    which: i64  # of the tensors that the form may use
    base: i64
    size: i64  # -1 if the tensor has none
    offset: i64


class Form(Record):
    """A statement of the function, with all that does not change from one issue to the next."""

    kind: i32
    site: i32  # equal for the statements of one source line
    inputs: Annotated[Array[i32], SLOTS]  # registers, or -1
    outputs: Annotated[Array[i32], 2]
    low: i64  # the range of its number
    high: i64
    function: i64
    layout: i64
    layout_bytes: i64  # a strided transfer has a layout for each block
    logger: i64  # for a gather or scatter, the function and layout that record its offsets
    logger_layout: i64
    first_row: i32  # in the table of dependences
    rows: i32
    element: i32  # bytes
    alignment: i32
    strided: bool  # its number is the distance between blocks
    counted: bool  # its number is how many elements it stores
    zeroes: bool  # it makes a mask that is off wherever its own mask is
    copies: bool  # it makes a copy of a mask
    masks_sources: bool
    first_group: i32
    groups: i32  # one for each tensor that it may use
    fences: i32  # for a barrier, a bit for each pair of kinds, at 2 * earlier + later
    loop: i32  # for ITERATE, the form that enters its loop

    latest: i32  # the node that was last dealt with, plus 1
    unroll: i32
    hull_low: i64
    hull_high: i64
    race: i32  # its first node that races with an earlier one, plus 1, and that earlier node
    races_with: i32


class Node(Record):
    """One issue. A value is twice its node's index, plus the number of the output."""

    inputs: Annotated[Array[i32], SLOTS]
    gate: Annotated[Array[i64], 2 * SLOT_WORDS]  # of masks that it makes: the bits that may be on
    exact: bool  # all of those are
    on: Annotated[Array[i64], SLOT_WORDS]  # the same two for the mask that governs it
    surely_on: bool
    live: bool
    mark: i32
    wanted: Annotated[Array[i64], 2 * SLOT_WORDS]  # the bytes of its outputs that reach UB
    needs: Annotated[Array[i64], WORDS]  # the bytes of its inputs that those depend on


class Group(Record):
    """The loads or the stores of one tensor."""

    low: i64
    high: i64
    base: i64
    size: i64


class Verdict(Record):
    fault: i64
    node: i64
    first: i64  # the slot, or the lowest byte
    second: i64  # the byte after the highest
    indexed: bool  # the function has a gather or scatter
    watched: bool  # whether one of those races depends on its indices
    fenced: Annotated[Array[i32], 4]  # the latest barrier for each pair of kinds


class Call(NamedTuple):
    """One call of a function, while it is being analysed."""

    trace: Array[Issued]
    forms: Array[Form]
    nodes: Array[Node]
    dependences: Array[Array[int]]
    """For each byte of each form's outputs, its sources if its lane is on, then if it is off."""
    verdict: Array[Verdict]
