"""Rules that several families share, and the messages for breaking them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.definition.steps import Step
from ascdsl_isa.machine.core import Pipe, Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import Target

U8, U12, U16, U21, U32, U40 = ((1 << width) - 1 for width in (8, 12, 16, 21, 32, 40))

_BOTH = (2201, 3510)
_PATHS: dict[tuple[Space, Space], tuple[Pipe, tuple[int, ...]]] = {
    (Space.GM, Space.UB): (Pipe.MTE2, _BOTH),
    (Space.GM, Space.L1): (Pipe.MTE2, _BOTH),
    (Space.GM, Space.L0A): (Pipe.MTE2, (2201,)),
    (Space.GM, Space.L0B): (Pipe.MTE2, (2201,)),
    (Space.L1, Space.L0A): (Pipe.MTE1, _BOTH),
    (Space.L1, Space.L0B): (Pipe.MTE1, _BOTH),
    (Space.L1, Space.BT): (Pipe.MTE1, _BOTH),
    (Space.L1, Space.FB): (Pipe.FIX, _BOTH),
    (Space.L1, Space.UB): (Pipe.MTE1, (3510,)),
    (Space.L1, Space.GM): (Pipe.MTE3, (2201,)),
    (Space.L0C, Space.GM): (Pipe.FIX, _BOTH),
    (Space.L0C, Space.L1): (Pipe.FIX, _BOTH),
    (Space.L0C, Space.UB): (Pipe.FIX, (3510,)),
    (Space.UB, Space.GM): (Pipe.MTE3, _BOTH),
    (Space.UB, Space.UB): (Pipe.V, _BOTH),
    (Space.UB, Space.L1): (Pipe.MTE3, (3510,)),
}


class DmaTransfer(Instruction):
    """Moves data from `src` to `dst`. The two buffers decide the pipe."""

    dst: Tensor
    src: Tensor

    def pipe(self, target: Target) -> Pipe:
        src, dst = self.src.space, self.dst.space
        pipe, archs = _PATHS.get((src, dst), (Pipe.S, ()))
        if target.arch not in archs:
            onward = [
                to.name
                for (origin, to), (_, present) in _PATHS.items()
                if origin is src and target.arch in present
            ]
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: {target.name} has no path from {src.name} ({self.src.name}) to "
                f"{dst.name} ({self.dst.name}); from {src.name} data can go to {', '.join(onward)}",
            )
        return pipe

    def relocatable(self, target: Target) -> bool:
        return True

    def check_form(self, target: Target) -> None:
        self.pipe(target)
        self.check_dtypes(target)

    def warnings_about(self, steps: Sequence[Step]) -> Iterable[Fault]:
        written = (region for step in steps for region in step.writes if region.axes)
        if any(region.merged().size < region.size for region in written):
            yield Fault(
                Kind.RACE,
                f"{self.mnemonic}: its own writes to {self.dst.name} overlap, and the chip may do "
                "them in any order; make the destination's strides at least as large as the data "
                "that each step writes",
            )

    def check_dtypes(self, target: Target) -> None:
        dtype = self.src.dtype
        if self.dst.dtype is not dtype:
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: {self.dst.name} holds {self.dst.dtype} but {self.src.name} "
                f"holds {dtype}, and this path converts nothing; give both one dtype",
            )
        if target.arch == 2201 and dtype.floating and dtype.bits < 16:
            raise Fault(Kind.TYPE, f"{self.mnemonic}: {target.name} has no {dtype}; use dav-3510")


def require_dtype(
    instruction: Instruction, tensor: Tensor, allowed: Collection[DType], where: str
) -> None:
    if tensor.dtype not in allowed:
        raise Fault(
            Kind.TYPE,
            f"{instruction.mnemonic}: {tensor.operand} ({tensor.name}) holds {tensor.dtype}, but "
            f"{where} it must hold one of {', '.join(map(str, allowed))}",
        )


def require_multiple(instruction: Instruction, field: str, multiple: int, when: str) -> None:
    if (number := getattr(instruction, field)) % multiple:
        raise Fault(
            Kind.ALIGNMENT,
            f"{instruction.mnemonic}: {field} is {number}, but must be a multiple of {multiple} "
            f"{when}",
        )


def require_range(instruction: Instruction, field: str, low: int, high: int, when: str) -> None:
    if not low <= (number := getattr(instruction, field)) <= high:
        legal = f"from {low} to {high}" if low < high else str(low)
        raise Fault(
            Kind.RANGE, f"{instruction.mnemonic}: {field} is {number}, but must be {legal} {when}"
        )


def require_unit_flag(instruction: Instruction, unit_flag: int) -> None:
    if unit_flag == 1:
        raise Fault(
            Kind.RANGE,
            f"{instruction.mnemonic}: unit_flag is 1, but must be 0 (off), 2 (keep the blocks) or "
            "3 (release them to the other pipe)",
        )
