"""The records of the register machine."""

from __future__ import annotations

from typing import Annotated, NamedTuple

from ascdsl_backends.interpreter.native.tables import Array, Record, i32, i64

LOAD, GATHER, STORE, SCATTER, COMPUTE, MAKE_MASK, BARRIER, UNROLL, ENTER, ITERATE, LEAVE = range(11)
"""The kinds of form. The last three mark a loop's start, each of its iterations, and its end."""

SLOTS, MASK_SLOT, SLOT_WORDS = 4, 3, 4
"""Three inputs and the mask. A load has the bytes from UB in the place of the first two."""

UNWRITTEN, NO_MASK = -1, -2
"""Two more nodes after the last: what a register holds at first, and a mask that is all on."""

NONE, ALL = range(2)
"""The first two ByteSets."""

FINE, BAD_OPERAND, MISALIGNED, NOT_WRITTEN, OUT_OF_BOUNDS, NO_ROOM, STOPPED = range(7)


class Issued(Record):
    """One entry of a trace."""

    form: i64
    number: i64  # its count, stride or scalar; a float as its bits
    which: i64  # of the tensors that the form may use
    base: i64
    size: i64  # -1 if the tensor has none
    offset: i64
    skipped: i64  # in a folded trace, how many iterations just before this one it stands for too
    pitch: i64  # what each of those adds to the offset
    slope: i64  # and to the number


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
    scalar: bool  # its number is only data, which its calls take in the place of an offset
    zeroes: bool  # it makes a mask that is off wherever its own mask is
    copies: bool  # it makes a copy of a mask
    masks_sources: bool
    first_group: i32
    groups: i32  # one for each tensor that it may use
    fences: i32  # for a barrier, a bit for each pair of kinds, at 2 * earlier + later
    loop: i32  # for ITERATE, the form that enters its loop

    latest: i32  # the node that was last dealt with, plus 1
    variant: i32  # its latest, plus 1
    hull_low: i64
    hull_high: i64
    fenced: Annotated[Array[i32], 2]  # `Progress.fenced` at its first access, by the earlier kind
    race: i32  # its first node that races with an earlier one, plus 1, and that earlier node
    races_with: i32


class ByteSet(Record):
    """Some bytes of a register. A call has few different sets, so its nodes refer to them."""

    words: Annotated[Array[i64], SLOT_WORDS]  # lowest bit first
    first: i32  # the hull
    end: i32
    solid: bool  # it has no gaps


class Demand(Record):
    """What an issue needs of its inputs, and all that this follows from."""

    on: i32  # the bits of its mask that may be on
    surely_on: bool  # all of those are
    wanted: Annotated[Array[i32], 2]  # the bytes of its outputs that reach UB, or that it stores
    needs: Annotated[Array[i32], SLOTS]  # the bytes of its inputs that those depend on


class Node(Record):
    """One issue. A value is twice its node's index, plus the number of the output."""

    inputs: Annotated[Array[i32], SLOTS]
    gates: Annotated[Array[i32], 2]  # of masks that it makes: the bits that may be on
    exact: bool  # all of those are
    live: bool
    mark: i32
    low: i32  # the hull of an access in a folded iteration, while races are sought
    high: i32
    demand: Demand


class KnownDemand(Record):
    form: i32  # plus 1
    number: i64
    asked: Annotated[Array[i32], 2]  # `wanted`, before a store has added its bytes
    demand: Demand


class Group(Record):
    """The loads or the stores of one tensor."""

    low: i64
    high: i64
    base: i64
    size: i64
    run_low: i64  # its latest bytes, which are not in its bitmap yet
    run_high: i64
    marked: i64  # the bitmap has any


class Box(Record):
    """Some bytes of a group: a run, repeated along two axes."""

    group: i64
    start: i64
    run: i64
    inner_count: i64
    inner_pitch: i64
    outer_count: i64
    outer_pitch: i64


class Verdict(Record):
    """What the analysis of a call has found."""

    fault: i64
    node: i64
    first: i64  # the slot, the lowest byte, or the Stop
    second: i64  # the byte after the highest
    length: i64  # of the trace
    skipped: i64  # the entries that folding has left out of it
    issues: i64  # the length of the order that timing prices
    races: i64
    boxes: i64
    words: i64
    checked_words: i64  # those before a call that hands the logged offsets over to Python
    calls: i64
    log_end: i64
    variants: i64
    code: i64  # a hash of all that the cost depends on


class Progress(Record):
    sets: i64
    demands: i64
    indexed: bool  # the function has a gather or scatter
    watched: bool  # whether one of those races depends on its indices
    fenced: Annotated[Array[i32], 4]  # the latest barrier for each pair of kinds
    log: i64  # the host address of the offsets of each gather and scatter, or 0
    log_start: i64  # in scratch memory
    hand_over: i64  # a formula that always refuses


class Call(NamedTuple):
    """One call of a function, while it is being analysed."""

    trace: Array[Issued]
    forms: Array[Form]
    nodes: Array[Node]
    dependences: Array[Array[int]]
    """For each byte of each form's outputs, its sources if its lane is on, then if it is off."""
    verdict: Array[Verdict]
    progress: Array[Progress]
    sets: Array[ByteSet]
    demands: Array[KnownDemand]
    """Item 0 answers nothing. Like the sets, they serve later calls too."""
    set_slots: Array[int]
    demand_slots: Array[int]
    """Two open-addressed hash tables."""
    values: Array[int]
    """By register, and then one for a slot without a register."""
    scratch: Array[int]
    """The bases and the registers, for making masks."""
    bits: Array[int]
    """Room for the words of some sets."""


class Memory(NamedTuple):
    block_marks: Array[Array[int]]
    """For loads and for stores, by block of UB: the latest node plus 1, or -1 if bytes differ."""
    byte_marks: Array[Array[int]]
    """The same for the bytes of such blocks."""
    touched: Array[Array[int]]
    """By group, a bit for each byte of UB."""
    groups: Array[Group]
    runs: Array[Array[int]]
    """Room for the first byte and the end of each run of one access."""


class Results(NamedTuple):
    boxes: Array[Box]
    words: Array[int]
    order: Array[int]
    """As in RegisterCode. The variants are numbered after the forms."""
    variants: Array[Issued]
    """The first issue of each strided form with each stride, and of each unrolling."""


class Analysis(NamedTuple):
    call: Call
    memory: Memory
    results: Results
