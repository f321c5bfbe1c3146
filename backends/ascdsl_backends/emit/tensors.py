"""Tensors in C++: their declarations, and views of them as operands."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ascdsl_backends.emit.layout import TensorKey
from ascdsl_backends.emit.names import Names
from ascdsl_backends.emit.scalars import Level, Scalars, element_type
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.ir import UNSIZED, ZERO, Allocation, Ref
from ascdsl_isa.program.scalar import Binary, BinaryOp, Const, Expr

_POSITIONS = {
    Space.L1: "A1",
    Space.L0A: "A2",
    Space.L0B: "B2",
    Space.L0C: "CO1",
    Space.BT: "C2",
    Space.FB: "C2PIPE2GM",
    Space.UB: "VECCALC",
}


def position_of(space: Space) -> str:
    return f"AscendC::TPosition::{_POSITIONS[space]}"


def family_name(ref: Ref) -> str:
    """What to call whichever of its candidates is chosen."""
    first = ref.candidates[0].name
    return first.rstrip("0123456789") if ref.candidates[1:] else first


def tensor_type(space: Space, dtype: DType) -> str:
    return f"AscendC::{'Global' if space is Space.GM else 'Local'}Tensor<{element_type(dtype)}>"


class Tensors:
    def __init__(
        self,
        names: Names,
        scalars: Scalars,
        declared: Mapping[TensorKey, bool],
        target: Target,
        buffer: Callable[[Allocation], str | None] = lambda _: None,
    ) -> None:
        """`buffer` names the TBuf that a tensor has to come from, in a kernel with a TPipe."""
        self._buffer = buffer
        self._names = names
        self._scalars = scalars
        self._declared = declared
        self._target = target

    def declaration(self, tensor: Allocation, dtype: DType) -> list[str]:
        name, kind = self.variable(tensor, dtype), tensor_type(tensor.space, dtype)
        if tensor.space is not Space.GM:
            built = self._built(tensor, dtype)
            return [f"{kind} {name}{built.removeprefix(kind) if kind in built else ' = ' + built};"]
        buffer = self._scalars.pointer(tensor.base, dtype)
        if tensor.size != UNSIZED:
            buffer += f", {self._scalars.elements(tensor.size, dtype)}"
        lines = [f"{kind} {name};", f"{name}.SetGlobalBuffer({buffer});"]
        if tensor.bypass_l2:
            lines.append(f"{name}.SetL2CacheHint(AscendC::CacheMode::CACHE_MODE_DISABLE);")
        return lines

    def view(self, ref: Ref) -> str:
        whole = self.chosen(ref)
        return whole if ref.offset == ZERO else f"{whole}[{self.offset(ref)}]"

    def offset(self, ref: Ref) -> str:
        return self._scalars.elements(ref.offset, ref.dtype)

    def chosen(self, ref: Ref) -> str:
        """The tensor that the operand is a view of."""
        choices = [self._whole(tensor, ref.dtype) for tensor in ref.candidates]
        count, which = len(choices), ref.which
        if count == 1 or isinstance(which, Const):
            return choices[int(which.value) % count if isinstance(which, Const) else 0]
        natural = self._scalars.facts.natural(which)
        if count == 2:
            odd = which if natural else Binary(BinaryOp.AND, which, Const(1))
            return f"({self._scalars(odd, Level.COMPARISON)} ? {choices[1]} : {choices[0]})"
        index = self._scalars(which, Level.SUM) if natural else self._scalars.index(which, count)
        tests = "".join(f"{index} == {at} ? {each} : " for at, each in enumerate(choices[:-1]))
        return f"({tests}{choices[-1]})"

    def variable(self, tensor: Allocation, dtype: DType) -> str:
        return self._names.of((tensor, dtype), tensor.name)

    def _whole(self, tensor: Allocation, dtype: DType) -> str:
        if self._declared.get((tensor, dtype)):
            return self.variable(tensor, dtype)
        return self._built(tensor, dtype)

    def _built(self, tensor: Allocation, dtype: DType) -> str:
        if tensor.space is Space.GM:
            address = self._scalars.pointer(tensor.base, dtype)
            return self._scalars.helper("GlobalAt", address, str(tensor.bypass_l2).lower())
        if self._scalars.facts.tensor_type(tensor.base):
            return self._scalars.tensor(tensor.base, dtype)
        if tensor.space not in _POSITIONS:
            raise Fault(
                Kind.TYPE, f"AscendC has no tensors in {tensor.space.name}, where {tensor.name} is"
            )
        size = self._rest_of_buffer(tensor) if tensor.size == UNSIZED else tensor.size
        base, count = self._scalars(tensor.base), self._scalars.elements(size, dtype)
        if buffer := self._buffer(tensor):
            return f"{buffer}.GetWithOffset<{element_type(dtype)}>({count}, {base})"
        return f"{tensor_type(tensor.space, dtype)}({position_of(tensor.space)}, {base}, {count})"

    def _rest_of_buffer(self, tensor: Allocation) -> Expr:
        capacity = self._target.sizes[tensor.space]
        if isinstance(tensor.base, Const):
            return Const(capacity - tensor.base.value)
        return Binary(BinaryOp.SUB, Const(capacity), tensor.base)
