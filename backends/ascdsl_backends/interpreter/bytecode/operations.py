"""The operations of register code, and the words that its registers hold.

An operation reads registers `a` and `b` and writes `d`, unless its comment says otherwise.
"""

from __future__ import annotations

import enum
import struct

from ascdsl_backends.interpreter.native.tables import Record, i16, i32
from ascdsl_isa.machine.granules import integer, signed_word
from ascdsl_isa.program.scalar import Type


class Bytecode(Record):
    op: i16
    cost: i16
    d: i32
    a: i32
    b: i32
    c: i32


class Op(enum.IntEnum):
    MOVE = 0
    ADD = enum.auto()
    SUB = enum.auto()
    MUL = enum.auto()
    FLOOR_DIV = enum.auto()
    MOD = enum.auto()
    POW = enum.auto()
    AND = enum.auto()
    OR = enum.auto()
    XOR = enum.auto()
    SHL = enum.auto()
    SHR = enum.auto()
    MIN = enum.auto()
    MAX = enum.auto()
    LT = enum.auto()
    LE = enum.auto()
    EQ = enum.auto()
    NE = enum.auto()
    ABS = enum.auto()
    ENCODE = enum.auto()  # b holds an element code
    DECODE = enum.auto()
    TO_FLOAT = enum.auto()

    FLOAT_ADD = enum.auto()
    FLOAT_SUB = enum.auto()
    FLOAT_MUL = enum.auto()
    FLOAT_DIV = enum.auto()
    FLOAT_FLOOR_DIV = enum.auto()
    FLOAT_MOD = enum.auto()
    FLOAT_POW = enum.auto()
    FLOAT_MIN = enum.auto()
    FLOAT_MAX = enum.auto()
    FLOAT_SQRT = enum.auto()
    FLOAT_LT = enum.auto()
    FLOAT_LE = enum.auto()
    FLOAT_EQ = enum.auto()
    FLOAT_NE = enum.auto()
    TO_INT = enum.auto()

    JUMP = enum.auto()  # to d
    JUMP_UNLESS = enum.auto()  # to d, if a is zero
    ENTER_FOR = enum.auto()  # a, a + 1, a + 2 hold the range; b says that it cannot end early
    NEXT = enum.auto()  # sets counter b of the loop at depth c from range a, or jumps to d
    ENTER_WHILE = enum.auto()  # a, a + 1, a + 2 count its trips
    TRIP = enum.auto()  # of the while loop a, at depth c
    GET = enum.auto()  # d = array[a], which is the c registers from b
    PUT = enum.auto()  # array[a] = d
    ISSUE = enum.auto()  # site c, whose b words start at a
    ACCESS = enum.auto()  # completes a scalar access: reads into d, or writes a
    READ_CLOCK = enum.auto()  # into d
    FAIL = enum.auto()  # assertion c, whose values start at a
    END = enum.auto()

    # Only templates have these. Their GET reads an input, and if an operation fails, c is next.
    EXPECT = enum.auto()  # fails unless a equals b
    RESERVE = enum.auto()  # stops if a table's new count a exceeds its capacity b
    LOAD = enum.auto()  # the word at host address a
    STORE = enum.auto()  # b at host address a + c, in d bytes; c and d are registers too
    COPY = enum.auto()  # from host address b to a, as many bytes as register d says
    CALL = enum.auto()  # the bound loop whose function is a and whose argument is b


class Stop(enum.IntEnum):
    """Why the scalar units returned to Python, besides what the Stream asked for."""

    OVERFLOW = 100
    DIVISION_BY_ZERO = enum.auto()
    DOMAIN = enum.auto()
    ZERO_STEP = enum.auto()
    INDEX = enum.auto()
    ASSERTION = enum.auto()
    UNDEFINED = enum.auto()
    LONG_FOR = enum.auto()
    LONG_WHILE = enum.auto()
    TOO_MANY_STEPS = enum.auto()


# The first registers of every core, in the order of scalar.Special.
BLOCK_IDX, BLOCK_NUM, SUB_BLOCK_IDX, SUB_BLOCK_NUM, IS_AIC, IS_AIV = range(6)


def as_number(word: int, kind: Type) -> int | float:
    if kind is Type.FLOAT:
        return float(struct.unpack("d", struct.pack("q", word))[0])
    return int(word)


def as_word(number: int | float, kind: Type) -> int:
    if kind is Type.FLOAT:
        return int(struct.unpack("q", struct.pack("d", number))[0])
    return signed_word(integer(number))
