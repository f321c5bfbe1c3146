"""Puts into words what the register machine finds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from ascdsl_backends.interpreter.bytecode.operations import as_number
from ascdsl_backends.interpreter.formulas.calls import (
    BASES_BYTES,
    CALL_WORDS,
    FIRST_ANCHOR,
    MOVING,
    OFFSET_WORD,
)
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.forms import Forms, Statement
from ascdsl_backends.interpreter.registers.records import MASK_SLOT, Call, Issued
from ascdsl_isa.diagnostics import Diagnostic, Fault, Kind
from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.instructions.register.base import REGISTER_BYTES
from ascdsl_isa.instructions.register.indexed import Indexed
from ascdsl_isa.instructions.register.markers import MemType
from ascdsl_isa.instructions.vector.formulas import unconvertible
from ascdsl_isa.machine.core import Space
from ascdsl_isa.program import binding
from ascdsl_isa.program.scalar import Const, Type

_VERBS = {MemType.VEC_LOAD: "loads", MemType.VEC_STORE: "stores"}


def describe(forms: Forms, call: Call) -> Diagnostic:
    """The verdict of the analysis."""
    verdict = call.verdict[0]
    issued = call.trace[verdict.node]
    statement = forms.statements[issued.form]
    instruction = statement.instruction
    match verdict.fault:
        case records.NOT_WRITTEN:
            fault = Fault(
                Kind.UNINITIALIZED,
                f"{instruction.mnemonic} uses {_register(statement, verdict.first)} "
                "before anything has written it; load it or fill it with duplicate first",
            )
        case records.MISALIGNED:
            tensor = statement.tensor_of(issued)
            fault = Fault(
                Kind.ALIGNMENT,
                f"{instruction.mnemonic}: {tensor.operand} starts at byte {tensor.address} of UB "
                f"({tensor.name} is at {tensor.base}), which is not a multiple of "
                f"{call.forms[issued.form].alignment}; load and store take any element",
            )
        case records.OUT_OF_BOUNDS:
            capacity = forms.target.sizes[Space.UB]
            fault = _overrun(statement, issued, verdict.first, verdict.second, capacity)
        case _:
            fault = _bad_operand(forms, statement, issued)
    return fault.at(statement.issue.site)


def _register(statement: Statement, slot: int) -> str:
    """Those of C++ have only numbers."""
    name = statement.registers[slot]
    if str(name).isdigit():
        name = "given as " + next(key for key, given in statement.issue.operands if given == name)
    return f"the register {name}"


def _bad_operand(forms: Forms, statement: Statement, issued: Issued) -> Fault:
    """Binding the instruction in Python finds the same fault, and has the words for it."""
    operands = dict(statement.issue.operands)
    for each in statement.instruction.operands:
        given: Any = operands.get(each.name)
        if each.role is Role.NUMBER:
            floating = given.type is Type.FLOAT
            operands[each.name] = Const(
                as_number(issued.number, Type.FLOAT) if floating else issued.number
            )
        elif each.role is Role.TENSOR:
            operands[each.name] = attrs.evolve(given, which=Const(issued.which))
    issue = attrs.evolve(statement.issue, operands=tuple(operands.items()))
    try:
        binding.bind(issue, lambda expr: expr.value if isinstance(expr, Const) else 0).check(
            forms.target
        )
    except Fault as fault:
        return fault
    raise AssertionError(f"{statement.instruction} has no bad operand")


def _overrun(statement: Statement, issued: Issued, low: int, high: int, capacity: int) -> Fault:
    tensor = statement.tensor_of(issued)
    owner, base, size = tensor.name, tensor.base, tensor.size
    if size is None or not 0 <= base <= capacity - size:
        owner, base, size = "UB", 0, capacity
    return Fault(
        Kind.BOUNDS,
        f"{statement.instruction.mnemonic}: {tensor.operand} reaches bytes {low - base} to "
        f"{high - base} of {owner}, which has {size} bytes ({size * 8 // tensor.dtype.bits} "
        f"{tensor.dtype} elements); check the offset, the loop's bound and the mask of the last "
        "iteration",
    )


def races(forms: Forms, call: Call) -> Iterator[Diagnostic]:
    """The first of each statement."""
    for number in call.forms["race"].nonzero()[0].tolist():
        form, statement = call.forms[number], forms.statements[number]
        earlier = forms.statements[call.trace[form.races_with].form]
        yield _race(earlier, statement, statement.tensor_of(call.trace[form.race - 1]))


def _race(first: Statement, second: Statement, tensor: Tensor) -> Diagnostic:
    earlier, later = (
        MemType.VEC_STORE if each.stores else MemType.VEC_LOAD for each in (first, second)
    )
    message = (
        f"a vector function {_VERBS[earlier]} and then {_VERBS[later]} the same bytes of "
        f"{tensor.name} through different registers, which the chip may "
        f"reorder; put local_mem_bar(MemType.{earlier.name}, MemType.{later.name}) between them"
    )
    places = first.issue.site.locate(_VERBS[earlier]), second.issue.site.locate(_VERBS[later])
    return Diagnostic(Kind.RACE, message, places)


def refusal(
    forms: Forms, call: Call, words: NDArray, scratch: NDArray, values: tuple[object, ...]
) -> Diagnostic:
    """Why the call at the start of `words` refused, from the registers as it found them."""
    layout, data, bases = words[1], words[CALL_WORDS:], scratch[:BASES_BYTES].view(np.int64)
    address = bases[MOVING] - bases[FIRST_ANCHOR]
    number = int(np.flatnonzero(call.forms["layout"] == layout)[0])
    statement = forms.statements[number]
    instruction, site = statement.instruction, statement.issue.site
    if isinstance(instruction, Indexed):
        held, names = (
            scratch[BASES_BYTES:],
            (instruction.inputs()[-1], statement.registers[MASK_SLOT]),
        )
        index, mask = (
            held[REGISTER_BYTES * forms.registers[str(n)] :][:REGISTER_BYTES] for n in names
        )
        wanted = np.unpackbits(data[1:5].view(np.uint8), bitorder="little")
        trace = call.trace[: call.verdict[0].length]
        issued = trace[(trace["form"] == number) & (trace["base"] + trace["offset"] == address)][0]
        name = statement.tensor_of(issued).name
        return instruction.refusal(index, mask, wanted, int(data[0]), name).at(site)
    late = forms.late.get(statement.operand(Role.VALUE))
    scalar = (
        values[late[0] - len(forms.late)]
        if late
        else as_number(int(bases[OFFSET_WORD]), Type.FLOAT)
    )
    return unconvertible(scalar, instruction.dtype).at(site)
