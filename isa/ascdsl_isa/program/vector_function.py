"""The call of a vector function: register code that pipe V runs as one instruction."""

from __future__ import annotations

import functools

from ascdsl_isa.diagnostics import Fault, KernelError, Kind
from ascdsl_isa.instructions.definition.instruction import instruction
from ascdsl_isa.instructions.definition.operands import (
    MAX_VALUES,
    Role,
    constant,
    destination,
    scalar,
    source,
    value,
)
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.register.base import RegisterInstruction
from ascdsl_isa.instructions.scalar_unit import Declare
from ascdsl_isa.instructions.vector.saturation import Saturating
from ascdsl_isa.machine.core import Pipe, Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program import binding
from ascdsl_isa.program.ir import Issue, Program, Statement, While, issues, walk
from ascdsl_isa.program.scalar import Reg
from ascdsl_isa.program.traversal import (
    Storage,
    expressions,
    given_operands,
    storage_in,
    written_by,
)


@instruction("vf_call", "asc_vf_call<function>(scalars, values, reads, writes)", archs=(3510,))
class VectorFunction(Saturating):
    """Runs a function of register instructions.

    Its parameters take `scalars` and then `values`, which it uses only as the scalar operands of
    its instructions. `reads` and `writes` list the tensors that it loads from and stores to.
    """

    function: Program = constant(Program)
    scalars: tuple[float, ...] = scalar(many=True, default=())
    values: tuple[None, ...] = value(many=True)
    reads: tuple[Tensor, ...] = source(Space.UB, many=True)
    writes: tuple[Tensor, ...] = destination(Space.UB, many=True)

    def pipe(self, target: Target) -> Pipe:
        return Pipe.V

    def alignment(self, tensor: Tensor, target: Target) -> int:
        return 1

    def check_form(self, target: Target) -> None:
        _check_function(self.function, len(self.scalars), len(self.values))


@functools.lru_cache(maxsize=256)
def _check_function(function: Program, scalars: int, values: int) -> None:
    given = scalars + values
    if given != len(function.parameters):
        raise Fault(
            Kind.TYPE,
            f"{function.name} has {len(function.parameters)} parameters, but is given {given}",
        )
    late = [parameter.register for parameter in function.parameters[scalars:]]
    if len(late) > MAX_VALUES or not steering_registers(function).isdisjoint(late):
        raise Fault(
            Kind.TYPE,
            f"values holds at most {MAX_VALUES} numbers, which {function.name} may use only as "
            "the scalar operands of instructions; pass the others in scalars",
        )
    for statement in walk(function.body):
        _check_statement(statement)


def _check_statement(statement: Statement) -> None:
    if isinstance(statement, While):
        message = "a vector function has no while loop; use for over a range"
    elif isinstance(statement, Issue) and not issubclass(
        statement.instruction, RegisterInstruction | Declare
    ):
        message = (
            f"{statement.instruction.mnemonic} cannot be used inside a vector function, which "
            "holds only register instructions; move it before or after the call"
        )
    else:
        return
    raise KernelError([Fault(Kind.TYPE, message).at(statement.site)])


def steering_registers(function: Program) -> set[Storage]:
    """The scalars that a trace needs: all but those used only as instructions' scalar operands."""
    found: set[Storage] = set()
    for statement in walk(function.body):
        used = expressions(statement)
        for _, given in (
            given_operands(statement, Role.VALUE) if isinstance(statement, Issue) else ()
        ):
            if isinstance(given, Reg):
                used.remove(given)
        found |= storage_in(*used).union(filter(None, [written_by(statement)]))
    return found


def declared_registers(function: Program) -> dict[str, DType | None]:
    """Each vector register with the element type of its first use, and each mask with None."""
    declared: dict[str, DType | None] = {}
    for issue in issues(function.body):
        if isinstance(form := binding.sketch(issue, checked=False), RegisterInstruction):
            for field, dtype in form.registers().items():
                declared.setdefault(issue[field], dtype)
    return declared
