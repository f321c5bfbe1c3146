"""Puts into words why a scalar unit stopped."""

from __future__ import annotations

from ascdsl_backends.interpreter.bytecode.operations import Bytecode, Op, Stop, as_number
from ascdsl_backends.interpreter.issue.assembler import Code
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.settings import Settings
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.program.scalar import BinaryOp, Type

_UNDEFINED_USES = {
    Op.ISSUE: "an instruction's address or size",
    Op.ACCESS: "a value stored in GM",
    Op.GET: "an index",
    Op.PUT: "an index",
}


def describe(
    stop: Stop, code: Code, now: Bytecode, registers: Array[int], settings: Settings
) -> Fault:
    first = int(registers[now.a])
    match stop:
        case Stop.OVERFLOW:
            return Fault(Kind.RANGE, f"{_formula(now, registers)} does not fit in 64 bits")
        case Stop.DIVISION_BY_ZERO:
            return Fault(
                Kind.RANGE, f"{_formula(now, registers)} divides by zero; test the divisor"
            )
        case Stop.DOMAIN:
            return Fault(Kind.RANGE, f"{_formula(now, registers)} needs an operand of 0 or more")
        case Stop.ZERO_STEP:
            return Fault(Kind.RANGE, "the step of this range is 0; give it another")
        case Stop.INDEX:
            return Fault(Kind.BOUNDS, f"index {first} is outside a sequence of {now.c} items")
        case Stop.ASSERTION:
            assertion = code.assertions[now.c]
            words = zip(registers[now.a :].tolist(), assertion.values, strict=False)
            values = [bool(w) if e.type is Type.BOOL else as_number(w, e.type) for w, e in words]
            return Fault(assertion.kind, assertion.message.format(*values))
        case Stop.UNDEFINED:
            use = _UNDEFINED_USES.get(Op(now.op), "a branch")
            return Fault(
                Kind.UNINITIALIZED,
                f"{use} depends on data that nothing has written; write it first",
            )
        case Stop.LONG_FOR:
            what = f"this loop would run {registers[now.a + 1]} times"
            return _limit(what, "max_steps", settings.max_steps)
        case Stop.LONG_WHILE:
            what = f"this loop has not ended after {first} iterations on this core"
            return _limit(what, "max_while_trips", settings.max_while_trips)
        case Stop.TOO_MANY_STEPS:
            return _limit("the kernel is still running here", "max_steps", settings.max_steps)


def _limit(what: str, option: str, value: int) -> Fault:
    return Fault(
        Kind.LIMIT,
        f"{what}, which passes the limit {option} = {value} for all cores together; fix the "
        "loop's condition, or raise that option",
    )


def _formula(now: Bytecode, registers: Array[int]) -> str:
    op = Op(now.op)
    kind = Type.FLOAT if op >= Op.FLOAT_ADD else Type.INT
    left, right = (as_number(int(registers[side]), kind) for side in (now.a, now.b))
    name = op.name.removeprefix("FLOAT_").removeprefix("TO_")
    if name in BinaryOp.__members__:
        return f"{left} {BinaryOp[name].value} {right}"
    return f"{name.lower()}({left})"
