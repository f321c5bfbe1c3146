"""What all vector instructions share: their pipe, and the check of their element types."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.operands import as_field, destination, number, source
from ascdsl_isa.instructions.definition.params import Params, operand_fields
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.vector.saturation import OnHalves
from ascdsl_isa.instructions.vector.types import Pair, Types
from ascdsl_isa.machine.core import Pipe, Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import Target

MAX_COUNT = (1 << 31) - 1


def read_from_ub() -> Any:
    return source(Space.UB)


def written_to_ub(*, also_read: bool = False) -> Any:
    return destination(Space.UB, also_read=also_read)


def stride(default: int, high: int = 255) -> Any:
    """From the start of one block or repeat to the start of the next."""
    return number(0, high, "32-byte blocks", default=default)


def repeats(high: int = 255) -> Any:
    return number(0, high, "repeats")


def strides_in(params: type[Params]) -> dict[str, Any]:
    """The fields that this struct adds to the masked forms of a family."""
    return {operand.name: as_field(operand) for _, operand in operand_fields(params)}


class VectorInstruction(OnHalves):
    types: ClassVar[Types]
    rate: ClassVar[str] = "simple"
    """Its row in the target's table of vector rates."""
    auxiliary: ClassVar[Mapping[str, tuple[DType, ...]]] = {}
    """The tensors that hold offsets, bit masks or scratch, and their types (none: any type)."""
    has_count: ClassVar[bool] = False

    def pipe(self, target: Target) -> Pipe:
        return Pipe.V

    def relocatable(self, target: Target) -> bool:
        return True

    def data(self) -> list[Tensor]:
        return [tensor for tensor in self.tensors() if tensor.operand not in self.auxiliary]

    def pair(self) -> Pair:
        """Every definition lists its destination first and a source, if it has one, last."""
        data = self.data()
        return data[-1].dtype, data[0].dtype

    @property
    def bits(self) -> int:
        return max(dtype.bits for dtype in self.pair())

    def check_form(self, target: Target) -> None:
        *_, last = data = self.data()
        for tensor in data:
            if tensor.operand.startswith("src"):
                self.expect(tensor, [last.dtype], f", as {last.operand} does")
        for tensor in self.tensors():
            if allowed := self.auxiliary.get(tensor.operand):
                self.expect(tensor, allowed)
        self.types.check(self.mnemonic, self.pair(), target, counted=self.has_count)
        self.check_saturation(self.pair()[1])

    def expect(self, tensor: Tensor, allowed: Iterable[DType], why: str = "") -> None:
        if tensor.dtype not in allowed:
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: {tensor.operand} ({tensor.name}) holds {tensor.dtype}, but "
                f"must hold {' or '.join(map(str, allowed))}{why}; cast or reinterpret it",
            )
