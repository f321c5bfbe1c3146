"""The compiled loop that runs a tree of templates."""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.bytecode import arithmetic
from ascdsl_backends.interpreter.bytecode.operations import Bytecode, Op
from ascdsl_backends.interpreter.native import elements
from ascdsl_backends.interpreter.native.compiler import inner
from ascdsl_backends.interpreter.native.intrinsics import call_with_two, copy_bytes, load64
from ascdsl_backends.interpreter.native.tables import Array

APPENDED, NO_ROOM = -1, -2


@inner
def run_template(code: Array[Bytecode], registers: Array[int], inputs: Array[int], pc: int) -> int:
    """Returns APPENDED, NO_ROOM, or the operation that failed. Only APPENDED changes a count."""
    while code[np.uint64(pc)].op != Op.END:
        now = code[np.uint64(pc)]
        op, d, failed = now.op, np.uint32(now.d), 0
        a, b = registers[np.uint32(now.a)], registers[np.uint32(now.b)]
        if op < Op.FLOAT_ADD:
            registers[d], failed = arithmetic.on_integers(op, a, b)
        elif op < Op.JUMP:
            registers[d], failed = arithmetic.on_floats(op, a, b)
        elif op == Op.EXPECT:
            failed = a != b
        elif op == Op.STORE:
            elements.store(a + registers[np.uint32(now.c)], registers[d], b)
        elif op == Op.COPY:
            copy_bytes(a, b, registers[d])
        elif op == Op.LOAD:
            registers[d] = load64(a)
        elif op == Op.GET:
            registers[d] = inputs[np.uint64(a)]
        elif op == Op.CALL:
            call_with_two(a, b, 0)
        elif a > b:
            return NO_ROOM
        if failed and not now.c:
            return pc
        pc = now.c if failed else pc + 1
    return APPENDED
