"""Register vector functions in C++, and the kernel that calls them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ascdsl_backends.emit.calls import CallContext, CallWriter
from ascdsl_backends.emit.layout import Path, TensorKey
from ascdsl_backends.emit.names import Names, wrapped
from ascdsl_backends.emit.scalars import Level, element_type
from ascdsl_backends.emit.statements import FileScope, FunctionWriter
from ascdsl_backends.emit.tensors import Tensors
from ascdsl_isa.instructions.definition.operands import Operand, Role
from ascdsl_isa.instructions.definition.spelling import Call, ElementType, spelling_of
from ascdsl_isa.instructions.register.base import RegisterInstruction
from ascdsl_isa.instructions.register.transfers import StoreLanes
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.binding import sketch
from ascdsl_isa.program.ir import ZERO, Allocation, For, Issue, Program, Ref
from ascdsl_isa.program.scalar import Binary, BinaryOp, Const, Expr
from ascdsl_isa.program.traversal import refs
from ascdsl_isa.program.vector_function import VectorFunction, declared_registers


class KernelWriter(FunctionWriter):
    def __init__(self, program: Program, file: FileScope) -> None:
        super().__init__(program, file, file.names, "py")
        self._file = file
        self._functions: dict[Program, tuple[str, list[TensorKey]]] = {}

    def _issue(self, issue: Issue, path: Path) -> list[str]:
        if issue.instruction is not VectorFunction:
            return super()._issue(issue, path)
        if (function := issue["function"]) not in self._functions:
            self._functions[function] = self._define(function, issue)
        name, tensors = self._functions[function]
        pointers = [
            f"reinterpret_cast<{_pointer(dtype)}>"
            f"({self._context.tensors.view(Ref((tensor,), dtype))}.GetPhyAddr())"
            for tensor, dtype in tensors
        ]
        scalars = map(self._scalars, (*issue["scalars"], *issue["values"]))
        return (wrapped(f"asc_vf_call<{name}>", [*pointers, *scalars]) + ";").split("\n")

    def _define(self, function: Program, call: Issue) -> tuple[str, list[TensorKey]]:
        """Tensors at fixed addresses are passed as pointers. The function works out the others."""
        listed = [(tensor, ref.dtype) for _, ref in refs(call) for tensor in ref.candidates]
        fixed = [key for key in dict.fromkeys(listed) if isinstance(key[0].base, Const)]
        writer = _VectorFunctionWriter(function, self._file, fixed)
        name = self._file.names.fresh(function.name)
        self._file.functions.append(writer.definition(f"__simd_vf__ inline void {name}"))
        return name, writer.pointers.passed


def _pointer(dtype: DType) -> str:
    return f"__ubuf__ {element_type(dtype)}*"


def _register_type(dtype: DType | None) -> str:
    return f"AscendC::Reg::{f'RegTensor<{element_type(dtype)}>' if dtype else 'MaskReg'}"


class _Pointers(Tensors):
    """Inside a vector function, a tensor is a pointer into UB."""

    passed: list[TensorKey]

    def declaration(self, tensor: Allocation, dtype: DType) -> list[str]:
        if (tensor, dtype) in self.passed:
            return []
        return [f"{_pointer(dtype)} {self.variable(tensor, dtype)} = {self._built(tensor, dtype)};"]

    def view(self, ref: Ref) -> str:
        if ref.offset == ZERO:
            return self.chosen(ref)
        held = ref.dtype if ref.dtype.bits >= 8 else dtypes.uint8
        return f"{self.chosen(ref)} + {self._scalars.elements(ref.offset, held, Level.PRODUCT)}"

    def _built(self, tensor: Allocation, dtype: DType) -> str:
        return f"({_pointer(dtype)})({self._scalars(tensor.base)})"


class _VectorFunctionWriter(FunctionWriter):
    def __init__(self, program: Program, file: FileScope, fixed: list[TensorKey]) -> None:
        super().__init__(program, file, Names(), "py::vf")
        self.pointers = _Pointers(self._names, self._scalars, self._layout.tensors, self._target)
        self.pointers.passed = [key for key in fixed if key in self._layout.tensors]
        self._context.tensors = self.pointers
        self._registers = declared_registers(program)
        self._pragma: list[str] = []

    def parameters(self) -> list[tuple[str, str]]:
        passed = self.pointers.passed
        return [(_pointer(key[1]), self.pointers.variable(*key)) for key in passed] + (
            super().parameters()
        )

    def body(self) -> list[str]:
        declarations = [
            f"    {_register_type(dtype)} {self._names.of(name, name)};"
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
        if path not in self._layout.declaring or (loop.start, loop.step) != (ZERO, Const(1)):
            return pragma + super()._for(loop, path)
        counter, bound, setup = self._scalars.name(loop.counter), self._scalars(loop.stop), []
        if not isinstance(loop.stop, Const):
            natural = self._facts.natural(loop.stop)
            trips = loop.stop if natural else Binary(BinaryOp.MAX, loop.stop, ZERO)
            bound = self._names.fresh(f"{counter}_trips")
            setup = [f"const uint16_t {bound} = {self._scalars(trips)};"]
        head = f"for (uint16_t {counter} = 0; {counter} < {bound}; ++{counter}) {{"
        return [*setup, *pragma, head, *self._body(loop.body, (*path, 0)), "}"]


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
