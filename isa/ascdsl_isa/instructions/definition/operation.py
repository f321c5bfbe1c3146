"""A concrete instruction, checked against a target, with all that follows from its definition."""

from __future__ import annotations

import attrs

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.instructions.definition.numbering import Numbering
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.steps import Compute, Multiply, Show, Step, Touch
from ascdsl_isa.instructions.definition.sync import Sync
from ascdsl_isa.machine.core import KernelKind, Pipe, Space
from ascdsl_isa.machine.target import Target


@attrs.frozen
class Access:
    """One part of a footprint."""

    region: Region
    writes: bool
    atomic: bool = False


@attrs.frozen(eq=False)
class Operation:
    instruction: Instruction
    pipe: Pipe
    steps: tuple[Step, ...]
    footprint: tuple[Access, ...]
    """Merged regions, each listed once."""
    sync: Sync | None
    warnings: tuple[Fault, ...]

    @property
    def products(self) -> list[Multiply]:
        """Its work on the cube unit."""
        timed = (step.timed_as if isinstance(step, Compute) else step for step in self.steps)
        return [step for step in timed if isinstance(step, Multiply)]


def elaborate(
    instruction: Instruction, target: Target, kind: KernelKind, checks_overlap: bool = True
) -> Operation:
    """Raises a Fault if the instruction is illegal. A dynamic address is checked at issue."""
    instruction.check_form(target)
    placed = [tensor for tensor in instruction.tensors() if not tensor.dynamic]
    for tensor in placed:
        _check_placement(tensor, target, kind)
        _check_alignment(instruction, tensor, target)
    instruction.check(target)
    steps = tuple(step for step in instruction.steps(target) if not _is_empty(step))
    footprint = tuple(Numbering(access for step in steps for access in _accesses(step)).items)
    watched = [view for step in steps if isinstance(step, Show) for view in step.views]
    for region in [access.region for access in footprint] + watched:
        _check_bounds(instruction, region, target)
    for tensor in placed:
        _check_address(instruction, tensor, target)
    if checks_overlap:
        instruction.check_overlap(target)
    return Operation(
        instruction,
        instruction.pipe(target),
        steps,
        footprint,
        instruction.sync(target),
        (*instruction.warnings(target), *instruction.warnings_about(steps)),
    )


def _is_empty(step: Step) -> bool:
    return min([region.size for region in step.reads + step.writes], default=1) <= 0


def _accesses(step: Step) -> list[Access]:
    atomic = isinstance(step, Compute | Touch) and step.atomic
    reads = () if atomic and isinstance(step, Touch) else step.reads
    return [Access(region.merged(), writes=False) for region in reads] + [
        Access(region.merged(), writes=True, atomic=atomic) for region in step.writes
    ]


def _check_placement(tensor: Tensor, target: Target, kind: KernelKind) -> None:
    space, size = tensor.space, tensor.size or 0
    if size < 0:
        raise Fault(Kind.RANGE, f"{tensor.name} has a size of {size} bytes; give it a positive one")
    end = tensor.base + size
    if tensor.base >= 0 and end <= target.sizes[space]:
        return
    capacity, usable = target.sizes[space], target.usable(space, kind)
    kept = (
        f", of which the toolkit reserves the top {capacity - usable}" if usable < capacity else ""
    )
    excess = f"{end - capacity} bytes past the end" if tensor.base >= 0 else "before the start"
    raise Fault(
        Kind.BOUNDS,
        f"{tensor.name} occupies bytes {tensor.base} to {end}, {excess} of {space.name} "
        f"({capacity} bytes on {target.name}{kept}); make it smaller or move it",
    )


def _check_alignment(instruction: Instruction, tensor: Tensor, target: Target) -> None:
    multiple = instruction.alignment(tensor, target)
    if tensor.address % multiple:
        offset = tensor.address - tensor.base
        raise Fault(
            Kind.ALIGNMENT,
            f"{instruction.mnemonic}: {tensor.operand} starts at byte {tensor.address} of "
            f"{tensor.space.name} ({tensor.name} is at {tensor.base}, offset {offset} bytes), "
            f"which is not a multiple of {multiple}; keep tensors and offsets to multiples of "
            f"{multiple * 8 // tensor.dtype.bits} {tensor.dtype} elements",
        )


def _check_address(instruction: Instruction, tensor: Tensor, target: Target) -> None:
    """The chip faults on such an address even if the instruction touches nothing."""
    if instruction.ascendc and not 0 <= tensor.address < target.sizes[tensor.space]:
        raise Fault(
            Kind.BOUNDS,
            f"{instruction.mnemonic}: {tensor.operand} ({tensor.name}) starts at byte "
            f"{tensor.address}, outside the {target.sizes[tensor.space]} bytes of "
            f"{tensor.space.name}; skip the instruction when it has nothing to do",
        )


def _check_bounds(instruction: Instruction, region: Region, target: Target) -> None:
    tensor = region.tensor
    if region.space is Space.GM or (tensor and tensor.dynamic):
        return
    low, high = region.hull
    if tensor and tensor.size is not None:
        if low < tensor.base or high > tensor.base + tensor.size:
            raise overrun(instruction, region, low - tensor.base, tensor.name, tensor.size)
    elif low < 0 or high > target.sizes[region.space]:
        raise overrun(instruction, region, low, region.space.name, target.sizes[region.space])


def overrun(instruction: Instruction, region: Region, first: int, owner: str, size: int) -> Fault:
    """The fault of a region whose first byte is `first` bytes into something of `size` bytes."""
    low, high = region.hull
    operand = region.tensor.operand if region.tensor else "it"
    pieces = "".join(f"{count} pieces {pitch} bytes apart, of " for count, pitch in region.axes)
    layout = f" ({pieces}{region.run} bytes)" if pieces else ""
    return Fault(
        Kind.BOUNDS,
        f"{instruction.mnemonic}: {operand} reaches bytes {first} to {first + high - low} of "
        f"{owner}{layout}, which has {size} bytes ({size * 8 // region.dtype.bits} "
        f"{region.dtype} elements); check the offset, the length and the strides' units",
    )
