"""Register vector functions in C++."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs

from ascdsl_backends.emit.calls import CallContext, CallWriter
from ascdsl_backends.emit.facts import Facts
from ascdsl_backends.emit.file_scope import OWN_NAME, FileScope
from ascdsl_backends.emit.hardware_loops import with_hardware_loops
from ascdsl_backends.emit.helpers import OF_VECTOR_FUNCTIONS
from ascdsl_backends.emit.layout import Path, TensorKey
from ascdsl_backends.emit.names import wrapped
from ascdsl_backends.emit.scalars import Level, element_type
from ascdsl_backends.emit.statements import FunctionWriter, definition
from ascdsl_backends.emit.tensors import Tensors, family_name
from ascdsl_isa.instructions.definition.operands import Operand, Role
from ascdsl_isa.instructions.definition.spelling import Call, ElementType, spelling_of
from ascdsl_isa.instructions.register.base import RegisterInstruction
from ascdsl_isa.instructions.register.transfers import StoreLanes
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.binding import sketch
from ascdsl_isa.program.ir import UNSIZED, ZERO, Allocation, Body, For, Issue, Program, Ref, walk
from ascdsl_isa.program.rewriting import replaced, substituted, with_bodies
from ascdsl_isa.program.scalar import Binary, BinaryOp, Const, Expr, Reg, Type
from ascdsl_isa.program.traversal import ref_expressions, storage_in, written_by
from ascdsl_isa.program.vector_function import declared_registers


def vector_call(call: Issue, caller: CallContext) -> list[str]:
    """The call in C++. The file gets the function's definition."""
    function: Program = call["function"]
    registers = [each.register for each in function.parameters]
    given = dict(zip(registers, (*call["scalars"], *call["values"]), strict=True))
    function, lifted = _with_pointers(function)
    writer = _VectorFunctionWriter(with_hardware_loops(function), caller.file, list(lifted))
    arguments = []
    for key in writer.pointers.passed:
        ref = substituted(lifted[key], {register.name: each for register, each in given.items()})
        address = f"{caller.tensors.view(ref)}.GetPhyAddr()"
        arguments.append(f"reinterpret_cast<{_pointer(ref.dtype)}>({address})")
    arguments += [caller.scalars(given[each]) for each in writer.numbers]
    text = definition(f"__simd_vf__ inline void {OWN_NAME}", writer.parameters(), writer.body())
    name = caller.file.defined(function.name, text, (function.name, writer.names.numbered(text)))
    return (wrapped(f"asc_vf_call<{name}>", arguments) + ";").split("\n")


def _with_pointers(function: Program) -> tuple[Program, dict[TensorKey, Ref]]:
    """Has the caller place and choose each tensor that it can, and pass a pointer to it.

    Returns the function with stand-ins for those tensors, and what each one stands for.
    """
    fixed = {each.register for each in function.parameters} - {
        *map(written_by, walk(function.body))
    }
    stand_ins: dict[Ref, Allocation] = {}

    def lifted(ref: Ref) -> Allocation | None:
        if not storage_in(*ref_expressions(ref)) <= fixed:
            return None
        place = Const(-1 - len(stand_ins))
        return stand_ins.setdefault(ref, Allocation(family_name(ref), ref.space, place, UNSIZED))

    def change(ref: object) -> Ref | None:
        if not isinstance(ref, Ref):
            return None
        if whole := lifted(attrs.evolve(ref, offset=ZERO)):
            return Ref((whole,), ref.dtype, ref.offset)
        candidates = (lifted(Ref((each,), ref.dtype)) or each for each in ref.candidates)
        return attrs.evolve(ref, candidates=tuple(candidates))

    def changed(body: Body) -> Body:
        return tuple(with_bodies(replaced(each, change), changed) for each in body)

    function = attrs.evolve(function, body=changed(function.body))
    return function, {(stand_in, ref.dtype): ref for ref, stand_in in stand_ins.items()}


def _pointer(dtype: DType) -> str:
    return f"__ubuf__ {element_type(dtype)}*"


def _in_register(dtype: DType) -> str:
    return "int4x2_t" if dtype is dtypes.int4 else element_type(dtype)


def _register_type(dtype: DType | None) -> str:
    return f"AscendC::Reg::{f'RegTensor<{_in_register(dtype)}>' if dtype else 'MaskReg'}"


class _Pointers(Tensors):
    """Inside a vector function, a tensor is a pointer into UB."""

    passed: list[TensorKey]

    def declaration(self, tensor: Allocation, dtype: DType) -> list[str]:
        return [f"{_pointer(dtype)} {self.variable(tensor, dtype)} = {self._built(tensor, dtype)};"]

    def view(self, ref: Ref) -> str:
        if ref.offset == ZERO:
            return self.chosen(ref)
        held = ref.dtype if ref.dtype.bits >= 8 else dtypes.uint8
        return f"{self.chosen(ref)} + {self._scalars.elements(ref.offset, held, Level.PRODUCT)}"

    def chosen(self, ref: Ref) -> str:
        """By arithmetic, since a hardware loop can have no branch."""
        if len(ref.candidates) == 1 or isinstance(ref.which, Const):
            return super().chosen(ref)
        first, *others = (self._whole(each, ref.dtype) for each in ref.candidates)
        index = self._scalars(Binary(BinaryOp.MOD, ref.which, Const(len(others) + 1)), Level.SUM)
        steps = (f" + ({each} - {first}) * ({index} == {at})" for at, each in enumerate(others, 1))
        return f"({first}{''.join(steps)})"

    def _built(self, tensor: Allocation, dtype: DType) -> str:
        return f"({_pointer(dtype)})({self._scalars(tensor.base)})"


class _VectorFunctionWriter(FunctionWriter):
    def __init__(self, program: Program, file: FileScope, pointers: list[TensorKey]) -> None:
        registers = [each.register for each in program.parameters]
        facts = Facts(program, of_registers=True)
        super().__init__(program.body, [*registers, *pointers], facts, file, OF_VECTOR_FUNCTIONS)
        self.pointers = _Pointers(self.names, self._scalars, self._layout.tensors, file.target)
        self.pointers.passed = [key for key in pointers if key in self._layout.tensors]
        self.numbers = [each for each in registers if self._layout.reads(each)]
        self._context.tensors = self.pointers
        self._registers = declared_registers(program)
        self._pragma: list[str] = []

    def parameters(self) -> list[str]:
        pointers = self.pointers
        passed = [f"{_pointer(key[1])} {pointers.variable(*key)}" for key in pointers.passed]
        return [*passed, *map(self.declared, self.numbers)]

    def body(self) -> list[str]:
        declarations = [
            f"    {_register_type(dtype)} {self.names.of(name, name)};"
            for name, dtype in self._registers.items()
        ]
        return declarations + super().body()

    def _issue(self, issue: Issue, path: Path) -> list[str]:
        form, call = sketch(issue, checked=False), spelling_of(issue.instruction)
        if not isinstance(form, RegisterInstruction):
            return super()._issue(issue, path)
        if call is None:
            self._pragma = [f"#pragma unroll {self._scalars(issue['factor'])}"]
            return []
        writer = _RegisterCall(issue, call, self._context, form, self._registers)
        return writer.lines()

    def _for(self, loop: For, path: Path) -> list[str]:
        """The hardware runs a loop itself if it counts a uint16_t up from 0 to a fixed bound."""
        pragma, self._pragma = self._pragma, []
        counter, bound, setup = self._scalars.name(loop.counter), self._scalars(loop.stop), []
        own = path in self._layout.declaring
        cursor = counter if own else self.names.fresh(f"{counter}_next")
        is_flag = isinstance(loop.stop, Reg) and loop.stop.type is Type.BOOL
        if not (is_flag or (isinstance(loop.stop, Const) and loop.stop.value >= 0)):
            natural = self._facts.natural(loop.stop)
            trips = loop.stop if natural else Binary(BinaryOp.MAX, loop.stop, ZERO)
            bound = self.names.fresh(f"{counter}_trips")
            setup = [f"const uint16_t {bound} = {self._scalars(trips)};"]
        head = f"for (uint16_t {cursor} = 0; {cursor} < {bound}; ++{cursor}) {{"
        counting = [] if own else [f"    {counter} = {cursor};"]
        return [*setup, *pragma, head, *counting, *self._body(loop.body, (*path, 0)), "}"]


class _RegisterCall(CallWriter):
    def __init__(
        self,
        issue: Issue,
        call: Call,
        context: CallContext,
        form: RegisterInstruction,
        declared_as: Mapping[str, DType | None],
    ) -> None:
        super().__init__(issue, call, context)
        self._form, self._used_as = form, form.registers()
        self._declared_as = declared_as
        passed = {operand.name for operand in call.operands()}
        self._returned = [self._given[field] for field in self._used_as if field not in passed]

    def lines(self) -> list[str]:
        if isinstance(self._form, StoreLanes):
            return self._through_a_stream()
        call = self.expression()
        targets = [self._context.names.of(name, name) for name in self._returned]
        return [*self.preparation, " = ".join([*targets, call]) + ";"]

    def _through_a_stream(self) -> list[str]:
        """C++ stores these bits only through a register that has to be emptied afterwards."""
        place, stream = map(self._context.names.fresh, ("place", "stream"))
        start, mask = self._terms(self._call.arguments[:2])
        return [
            f"{_pointer(self._form.dtype)} {place} = {start};",
            f"AscendC::Reg::UnalignRegForStore {stream};",
            f"AscendC::Reg::StoreUnAlign({place}, {mask}, {stream});",
            f"AscendC::Reg::StoreUnAlignPost({place}, {stream}, 0);",
        ]

    def _dtype(self, named: str | ElementType) -> DType:
        if isinstance(named, str) or named.tensor.role is Role.TENSOR:
            return super()._dtype(named)
        return self._form.held_in(named.tensor.name)

    def _element_type_for(self, scalar: Operand) -> DType | None:
        return self._form.held_in(scalar.name)

    def _operand(self, operand: Operand, given: Any) -> str:
        names = self._context.names
        if isinstance(given, DType):
            return _in_register(given)
        if operand.name in self._used_as:
            name, dtype = names.of(given, given), self._used_as[operand.name]
            return (
                name if dtype is self._declared_as[given] else f"({_register_type(dtype)}&){name}"
            )
        text = super()._operand(operand, given)
        if self._returned and isinstance(given, Expr):  # UpdateMask counts its argument down
            name = names.fresh("remaining")
            self.preparation.append(f"uint32_t {name} = {text};")
            return name
        return text
