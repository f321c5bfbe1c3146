"""The compiled loop that runs a tree of templates."""

from __future__ import annotations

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
    while code[pc].op != Op.END:
        now = code[pc]
        op, a, b, failed = now.op, registers[now.a], registers[now.b], 0
        if op < Op.FLOAT_ADD:
            registers[now.d], failed = arithmetic.on_integers(op, a, b)
        elif op < Op.JUMP:
            registers[now.d], failed = arithmetic.on_floats(op, a, b)
        elif op == Op.EXPECT:
            failed = a != b
        elif op == Op.STORE:
            elements.store(a + registers[now.c], registers[now.d], b)
        elif op == Op.COPY:
            copy_bytes(a, b, registers[now.d])
        elif op == Op.LOAD:
            registers[now.d] = load64(a)
        elif op == Op.GET:
            registers[now.d] = inputs[a]
        elif op == Op.CALL:
            call_with_two(a, b, 0)
        elif a > b:
            return NO_ROOM
        if failed and not now.c:
            return pc
        pc = now.c if failed else pc + 1
    return APPENDED
