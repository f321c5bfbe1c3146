"""Each instruction of a vector function, as a compiled formula and a table of dependences."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from ascdsl_backends.interpreter.formulas.calls import (
    DATA,
    MOVING,
    OFFSET_AS_VALUE,
    SCRATCH,
    VALUES,
    word_type,
)
from ascdsl_backends.interpreter.formulas.dependence import WORDS, Dependence, assumed
from ascdsl_backends.interpreter.formulas.loops import Operand, Signature, Use
from ascdsl_backends.interpreter.formulas.machine_code import compiled
from ascdsl_backends.interpreter.native.processor import VECTOR_BYTES
from ascdsl_backends.interpreter.native.tables import Table, typed
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.records import MASK_SLOT, Form, Issued
from ascdsl_isa.diagnostics import Fault, KernelError, Site
from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.definition.steps import NDArray, RegisterCode
from ascdsl_isa.instructions.definition.vectors import BIT, Vector, constant, put
from ascdsl_isa.instructions.register.base import REGISTER_BYTES, RegisterInstruction
from ascdsl_isa.instructions.register.indexed import Gather, Indexed, Scatter
from ascdsl_isa.instructions.register.markers import LocalMemBar, Marker, MemType, Unroll
from ascdsl_isa.instructions.register.masks import MOVE_ALL, NEEDS_NO_DATA
from ascdsl_isa.instructions.register.transfers import (
    Load,
    LoadStore,
    Store,
    StoreUnaligned,
    Transfer,
)
from ascdsl_isa.instructions.vector.formulas import scalar_checks
from ascdsl_isa.machine.core import State
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, int64, uint8
from ascdsl_isa.machine.granules import REPEAT_BLOCKS
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program import binding
from ascdsl_isa.program.ir import Issue, Ref
from ascdsl_isa.program.scalar import INT_MAX, INT_MIN, Expr, Type

LOG_BYTES = 1024
"""The offsets of one gather or scatter. The log follows the registers in scratch memory."""

_VECTORS_AT_ONCE = 4
_KINDS = {
    Load: records.LOAD,
    Store: records.STORE,
    Gather: records.GATHER,
    Scatter: records.SCATTER,
    LocalMemBar: records.BARRIER,
    Unroll: records.UNROLL,
}
_REGISTER, _BLOCK = Operand(Use.RUN, uint8, REGISTER_BYTES), Operand(Use.STREAM, uint8)
Settings = tuple[tuple[State, int], ...]
"""What the call has captured of its core."""
_Placed = tuple[Operand, int, int]
"""An operand, its base and its offset."""


@attrs.frozen
class Statement:
    """A register instruction as the function has it."""

    issue: Issue
    instruction: RegisterInstruction
    """With stand-ins for its numbers and its tensor's address."""
    rate: str
    """Empty if it costs nothing, as a copy that the vendor's compiler removes."""

    def operand(self, *roles: Role) -> Any:
        """What it is given for the one operand that it may have in these roles, or None."""
        names = (each.name for each in self.instruction.operands if each.role in roles)
        return next((self.issue[name] for name in names), None)

    def tensor(self, which: int, base: int, size: int, address: int) -> Tensor:
        """Its tensor operand, as an entry of a trace places it."""
        tensor, ref = self._tensor
        name, sized = ref.candidates[which].name, None if size == -1 else size
        return Tensor(tensor.operand, name, tensor.space, tensor.dtype, address, base, sized)

    def tensor_of(self, issued: Issued) -> Tensor:
        return self.tensor(issued.which, issued.base, issued.size, issued.base + issued.offset)

    @functools.cached_property
    def _tensor(self) -> tuple[Tensor, Ref]:
        return next(self.instruction.tensors()), self.operand(Role.TENSOR)

    @functools.cached_property
    def stores(self) -> bool:
        return isinstance(self.instruction, Store | Scatter)

    @property
    def registers(self) -> list[str | None]:
        """By slot."""
        inputs, masked = self.instruction.inputs(), "mask" in self.instruction.registers()
        return [
            *inputs,
            *[None] * (MASK_SLOT - len(inputs)),
            self.issue["mask"] if masked else None,
        ]


class Forms:
    """The forms of one function. Whoever records a trace adds them first."""

    def __init__(
        self, target: Target, late: Mapping[Expr, tuple[int, Type]], settings: Settings
    ) -> None:
        """`late` gives the position and type of each scalar that only a Stream row carries."""
        self._settings = dict(settings)
        self.target = target
        self.late = late
        self.table = Table(Form)
        self.statements: dict[int, Statement] = {}
        self.registers: dict[str, int] = {}
        self.groups: list[tuple[Statement, int]] = []
        """A statement that uses each group's tensor, and which of its tensors that is."""
        self.dependences = typed(np.zeros((0, 2 * WORDS), np.int64))
        self.codes: dict[int, RegisterCode] = {}
        """What timing prices, for the sequences of these forms that calls have issued lately."""
        self._first_groups: dict[object, int] = {}
        self._rows: dict[object, dict[str, int]] = {}
        self._sites: dict[Site, int] = {}
        self._layouts: list[NDArray] = []

    @property
    def register_bytes(self) -> int:
        return REGISTER_BYTES * len(self.registers)

    def add_marker(self, kind: int, loop: int = 0) -> int:
        no_inputs = (-1,) * records.SLOTS
        return self.table.append(kind=kind, loop=loop, low=INT_MIN, high=INT_MAX, inputs=no_inputs)

    def add(self, issue: Issue, rate: str | None = None) -> int:
        """`rate` replaces the instruction's own."""
        instruction = binding.sketch(issue, checked=False, state=self._settings)
        assert isinstance(instruction, RegisterInstruction)
        if not isinstance(instruction, LoadStore):
            try:
                instruction.check_saturation(instruction.dtype)
            except Fault as fault:
                raise KernelError([fault.at(issue.site)]) from None
        rate = instruction.work_rate() if rate is None else rate
        statement = self.statements[self.table.count] = Statement(issue, instruction, rate)
        plain = records.MAKE_MASK if instruction.rate == NEEDS_NO_DATA else records.COMPUTE
        outputs = [*instruction.outputs(), None, None][:2]
        fields = {
            "kind": next((k for of, k in _KINDS.items() if isinstance(instruction, of)), plain),
            "site": self._sites.setdefault(issue.site, len(self._sites)),
            "inputs": [self._register(name) for name in statement.registers],
            "outputs": [self._register(name) for name in outputs],
            "element": getattr(instruction, "reach", instruction.dtype.sizeof()),
            "strided": hasattr(instruction, "data_block_stride"),
            "counted": isinstance(instruction, StoreUnaligned),
            "scalar": statement.operand(Role.VALUE) is not None,
            "zeroes": "dst" in instruction.masks and instruction.zeroes,
            "copies": isinstance(instruction, MOVE_ALL),
            "masks_sources": instruction.masks_sources,
            "fences": _fences(instruction) if isinstance(instruction, LocalMemBar) else 0,
            **_range(statement),
            **self._tensors(statement),
        }
        if not isinstance(instruction, Marker):
            fields |= self._code(statement)
        return self.table.append(**fields)

    def _register(self, name: str | None) -> int:
        return -1 if name is None else self.registers.setdefault(name, len(self.registers))

    def _tensors(self, statement: Statement) -> dict[str, int]:
        ref: Ref | None = statement.operand(Role.TENSOR)
        if ref is None:
            return {}
        instruction = statement.instruction
        (tensor,) = instruction.tensors()
        key = tensor.operand, ref.candidates, statement.stores
        if key not in self._first_groups:
            self._first_groups[key] = len(self.groups)
            self.groups += [(statement, which) for which in range(len(ref.candidates))]
        return {
            "alignment": instruction.alignment(tensor, self.target),
            "first_group": self._first_groups[key],
            "groups": len(ref.candidates),
        }

    def _code(self, statement: Statement) -> dict[str, int]:
        instruction = statement.instruction
        outputs, inputs = self._operands(statement)
        # Register names decide only the layout, so that equal instructions share their code.
        nameless = attrs.evolve(instruction, **dict.fromkeys(instruction.registers(), ""))  # type: ignore[misc]
        if isinstance(instruction, Transfer | Indexed):
            blank = attrs.evolve(instruction.tensor, name="")
            nameless = attrs.evolve(nameless, **{blank.operand: blank})  # type: ignore[misc]
        key = nameless, tuple(operand for operand, *_ in inputs)
        if key not in self._rows:
            rows = _dependences(*key)
            self._rows[key] = {"first_row": len(self.dependences), "rows": len(rows)}
            self.dependences = typed(np.concatenate([self.dependences, rows]))
        fields = dict(self._rows[key])
        blocks = REPEAT_BLOCKS if hasattr(instruction, "data_block_stride") else 1
        fields["function"], fields["layout"] = self._pass(
            meaning, nameless, outputs, inputs, blocks
        )
        fields["layout_bytes"] = self._layouts[-1].strides[0]
        if isinstance(instruction, Indexed):
            log = (Operand(Use.TABLE, int64), SCRATCH, 0), (Operand(Use.SCALAR, int64), DATA, 40)
            fields["logger"], fields["logger_layout"] = self._pass(
                _logged, nameless, [], [*inputs, *log], 1
            )
        return fields

    def _operands(self, statement: Statement) -> tuple[list[_Placed], list[_Placed]]:
        """The outputs, and the inputs with the mask first."""
        instruction = statement.instruction
        register = _BLOCK if instruction.stays_in_blocks else _REGISTER
        *sources, mask = statement.registers
        outputs, inputs = (
            [(register, SCRATCH, REGISTER_BYTES * self.registers[name]) for name in names if name]
            for names in (instruction.outputs(), [mask, *sources])
        )
        if isinstance(instruction, Transfer):
            span = register if register is _BLOCK else Operand(Use.RUN, uint8, instruction.span)
            (inputs if isinstance(instruction, Load) else outputs).append((span, MOVING, 0))
        if isinstance(instruction, Indexed):
            inputs.append((Operand(Use.TABLE, instruction.dtype), MOVING, 0))
            inputs.append((Operand(Use.SCALAR, int64), DATA, 0))
            inputs.append((Operand(Use.RUN, BIT, REGISTER_BYTES), DATA, 8))
        elif value := statement.operand(Role.VALUE):
            position, kind = self.late.get(value, (OFFSET_AS_VALUE, value.type))
            inputs.append((Operand(Use.SCALAR, word_type(kind)), VALUES, 8 * position))
        elif number := statement.operand(Role.NUMBER):
            inputs.append((Operand(Use.SCALAR, word_type(number.type)), DATA, 0))
        return outputs, inputs

    def _pass(
        self,
        formula: Any,
        instruction: RegisterInstruction,
        outputs: Sequence[_Placed],
        inputs: Sequence[_Placed],
        parts: int,
    ) -> tuple[int, int]:
        """The function, and the address of the layout for the first part of the register."""
        operands = *(each for each, *_ in outputs), instruction, *(each for each, *_ in inputs)
        layouts = []
        for first in range(0, REGISTER_BYTES, REGISTER_BYTES // parts):
            layouts.append([1, 1, BLOCK_BYTES if parts > 1 else REGISTER_BYTES])
            for _, base, offset in (*outputs, *inputs):
                layouts[-1] += [base, offset + (first if base == SCRATCH else 0), 0, 0]
        self._layouts.append(np.array(layouts, np.int64))
        blocks = 1 if parts > 1 else _VECTORS_AT_ONCE * VECTOR_BYTES // BLOCK_BYTES
        function = compiled(Signature(formula, len(outputs), operands, False, blocks))
        return function, self._layouts[-1].ctypes.data


def _range(statement: Statement) -> dict[str, int]:
    instruction = statement.instruction
    for operand in instruction.operands:
        if operand.role is Role.NUMBER:
            if statement.issue[operand.name].type is Type.FLOAT:
                return {"low": 1, "high": 0}
            fits = REGISTER_BYTES // instruction.dtype.sizeof()
            return {
                "low": operand.low,
                "high": fits if isinstance(instruction, StoreUnaligned) else operand.high,
            }
    return {"low": INT_MIN, "high": INT_MAX}


def _fences(barrier: LocalMemBar) -> int:
    if barrier.earlier is MemType.VEC_ALL:
        return 0b1111
    return 1 << 2 * (barrier.earlier is MemType.VEC_STORE) + (barrier.later is MemType.VEC_STORE)


def _split(instruction: RegisterInstruction, inputs: Sequence[Vector]) -> Sequence[Vector]:
    """The lanes that are on, and then the other inputs."""
    if "mask" in instruction.registers():
        return instruction.enabled(inputs[0]), *inputs[1:]
    return constant(1, BIT), *inputs


def meaning(instruction: RegisterInstruction, *inputs: Vector) -> Sequence[Vector]:
    results = instruction.compute(*_split(instruction, inputs))
    if any(operand.role is Role.VALUE for operand in instruction.operands):
        return [*results, *scalar_checks(inputs[-1], instruction.dtype)]
    return results


def _logged(instruction: Indexed, *inputs: Vector) -> Vector:
    on, *_, index, _, _, wanted, log, start = _split(instruction, inputs)
    offsets = instruction.offsets(on, index, wanted)
    return put(log, start + constant(range(0, 8 * offsets.lanes, 8), int64), offsets)


@functools.lru_cache(maxsize=256)
def _dependences(instruction: RegisterInstruction, operands: tuple[Operand, ...]) -> NDArray:
    inputs = [
        Vector("input", each.dtype, REGISTER_BYTES if each is _BLOCK else each.lanes)
        for each in operands
    ]
    masked = "mask" in instruction.registers()
    slots = [MASK_SLOT] * masked + [
        *range(len(instruction.inputs()) + isinstance(instruction, Load))
    ]
    firsts = {each: REGISTER_BYTES * slot for each, slot in zip(inputs, slots, strict=False)}
    on, *rest = _split(instruction, inputs)
    with np.errstate(all="ignore"):
        results = instruction.compute(assumed(on) if masked else on, *rest)
    sides = []
    for lanes_on in (True, False):
        dependence = Dependence(firsts, lanes_on)
        rows = [dependence.of_bytes(each) for each in results if each.op != "refuse"]
        # A result of one lane fills its register.
        filled = [np.resize(each, (REGISTER_BYTES, WORDS)) for each in rows]
        sides.append(np.concatenate(rows if isinstance(instruction, Store) else filled))
    return np.hstack(sides)
