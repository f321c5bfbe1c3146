"""The matrix multiply, and the modes that it obeys."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY

import attrs

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.copy.rules import (
    U12,
    require_dtype,
    require_multiple,
    require_unit_flag,
)
from ascdsl_isa.instructions.definition.instruction import Instruction, instruction
from ascdsl_isa.instructions.definition.operands import (
    captured,
    destination,
    number,
    source,
    switch,
)
from ascdsl_isa.instructions.definition.params import (
    Bool,
    Int,
    Params,
    reserved,
    struct,
)
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.steps import Multiply, Step
from ascdsl_isa.instructions.definition.sync import Sync, UnitFlag
from ascdsl_isa.instructions.scalar_unit import OnScalarUnit
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Pipe, Space, State
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType
from ascdsl_isa.machine.granules import FRACTAL, FRACTAL_BYTES, ceil_div, round_up
from ascdsl_isa.machine.target import Target

__all__ = ["MmadParams"]

RESULT_FRACTAL_BYTES = 1024
MX_K = 64
"""Elements of K that one 32-byte block of scales covers, for each of its 16 rows."""

MX_DTYPES = dtypes.FP8 + dtypes.FP4
_EVERYWHERE = (dtypes.half, dtypes.bfloat16, dtypes.float32, dtypes.int8)
_INPUTS = {2201: (*_EVERYWHERE, dtypes.int4), 3510: (*_EVERYWHERE, *dtypes.FP8, dtypes.hifloat8)}
_HF32_MANTISSA_BITS = {2201: 11, 3510: 10}
_OPERANDS = "(dst, fm, filter, bias, MmadParams{...})"


def scale_store(operand: Tensor) -> Region:
    """Where the scales of an operand in L0A or L0B begin: at a sixteenth of its address."""
    space = Space.L0A_MX if operand.space is Space.L0A else Space.L0B_MX
    return Region(space, dtypes.fp8_e8m0, operand.address // 16, 0)


@struct(6, "m n k is_bias fm_offset en_ssparse en_winograd_a en_winograd_b")
class MmadParams(Params):
    """The shape of a multiply, and what its sum starts from."""

    m: Int = number(0, U12, "rows")
    """With 1, the left operand is read as k contiguous elements (GEMV)."""
    n: Int = number(0, U12, "columns")
    k: Int = number(0, U12, "elements")
    unit_flag: Int = number(0, 3, "0 off, 2 keep, 3 hand over", default=0)
    """2 means that more is to be added, and 3 hands the result to Fixpipe."""
    cmatrix_source: Bool = switch()
    """With `cmatrix_init_val` off: True starts from the bias table, False from L0C."""
    cmatrix_init_val: Bool = switch(default=True)
    """True starts from zero. It must be off to accumulate, and to add a bias."""
    _: KW_ONLY
    k_direction_align: Bool = switch()
    """For float32 on dav-2201: True pads the left operand's K to 16 elements, not 8."""
    disable_gemv: Bool = switch()
    """On dav-3510: True reads a left operand of one row as fractals."""
    is_bias: Bool = switch()
    """Deprecated: True is the same as turning `cmatrix_init_val` off."""
    fm_offset: Int = reserved()
    en_ssparse: Bool = reserved(False)
    en_winograd_a: Bool = reserved(False)
    en_winograd_b: Bool = reserved(False)


@instruction("mmad", f"Mmad{_OPERANDS}")
class Mmad(MmadParams, Instruction):
    """dst = fm @ filter, on top of zero, of dst itself, or of a row of the bias table.

    `fm` is Zz on dav-2201 and Nz on dav-3510, or k contiguous elements if m is 1. `filter` is Zn
    and `dst` is Nz. There are no strides: m, n and k fix the pitches.
    """

    listed_last = "k_direction_align disable_gemv"
    dst: Tensor = destination(Space.L0C, also_read=True)
    fm: Tensor = source(Space.L0A)
    filter: Tensor = source(Space.L0B)
    bias: Tensor | None = source(Space.BT, optional=True)
    hf32: int = captured(State.HF32)
    hf32_ties_away: int = captured(State.HF32_TIES_AWAY)

    def pipe(self, target: Target) -> Pipe:
        return Pipe.M

    def relocatable(self, target: Target) -> bool:
        return True

    def inputs(self, target: Target) -> tuple[DType, ...]:
        return _INPUTS[target.arch]

    def check_form(self, target: Target) -> None:
        require_dtype(self, self.fm, self.inputs(target), f"on {target.name}")
        left = self.fm.dtype
        partners = next((family for family in (dtypes.FP8, dtypes.FP4) if left in family), (left,))
        require_dtype(self, self.filter, partners, f"to multiply {left}")
        sums = [dtypes.float32 if left.floating else dtypes.int32]
        for tensor in filter(None, (self.dst, self.bias)):
            require_dtype(self, tensor, sums, f"for products of {left}")

    def check(self, target: Target) -> None:
        require_unit_flag(self, self.unit_flag)
        if self.disable_gemv and target.arch == 2201:
            raise Fault(
                Kind.RANGE,
                f"{self.mnemonic}: {target.name} has no disable_gemv; give m = 2 and ignore the "
                "second row",
            )

    def alignment(self, tensor: Tensor, target: Target) -> int:
        if tensor.space is Space.L0C:
            return RESULT_FRACTAL_BYTES
        return super().alignment(tensor, target)

    @property
    def _clears(self) -> bool:
        return self.cmatrix_init_val and not self.is_bias

    @property
    def _gemv(self) -> bool:
        return self.m == 1 and not self.disable_gemv

    def warnings(self, target: Target) -> Iterable[Fault]:
        if self.k_direction_align and target.arch == 3510:
            yield Fault(
                Kind.RANGE,
                f"{self.mnemonic}: k_direction_align does nothing on {target.name}, where L0A is "
                "Nz; leave it off",
            )
        if self._clears and self.bias is not None:
            yield Fault(
                Kind.RANGE,
                f"{self.mnemonic}: the bias {self.bias.name} is not added, because "
                "cmatrix_init_val is on and starts the sum from zero; turn it off",
            )

    def why_unwritten(self, region: Region) -> str:
        if not (self._gemv and region.space is Space.L0A):
            return ""
        return (
            f"m is 1, so it reads {self.fm.name} as k contiguous elements (GEMV); if it holds "
            "fractals, give m = 2 and ignore the second row, or on dav-3510 turn on disable_gemv"
        )

    def _result(self) -> Region:
        fractals = ceil_div(self.m, FRACTAL) * ceil_div(self.n, FRACTAL)
        return self.dst.region(fractals * RESULT_FRACTAL_BYTES)

    def _columns(self, operand: Tensor, rows: int) -> Region:
        """An operand that is stored one column of fractals after another."""
        down, across = ceil_div(rows, FRACTAL), ceil_div(self.k, operand.dtype.c0)
        return operand.region(FRACTAL_BYTES, (down, FRACTAL_BYTES), (across, down * FRACTAL_BYTES))

    def _left(self, target: Target) -> Region:
        c0 = self.fm.dtype.c0
        across = ceil_div(self.k, c0)
        if self._gemv:
            return self.fm.region(BLOCK_BYTES, (1, 0), (across, BLOCK_BYTES))
        if target.arch == 3510:
            return self._columns(self.fm, self.m)
        pitch = round_up(self.k, max(c0, FRACTAL * self.k_direction_align)) // c0
        down = (ceil_div(self.m, FRACTAL), pitch * FRACTAL_BYTES)
        return self.fm.region(FRACTAL_BYTES, down, (across, FRACTAL_BYTES))

    def _bias_row(self) -> Region | None:
        if self._clears:
            return None
        if self.bias is not None:
            return self.bias.elements(self.n)
        dtype = self.dst.dtype
        return Region(Space.BT, dtype, 0, dtype.bytes(self.n)) if self.cmatrix_source else None

    def multiply(self, target: Target) -> Multiply:
        bias = self._bias_row()
        rounds = self.hf32 and self.fm.dtype is dtypes.float32
        return Multiply(
            self._result(),
            self._left(target),
            self._columns(self.filter, self.n),
            self.m,
            self.n,
            self.k,
            accumulate=not self._clears and bias is None,
            bias=bias,
            mantissa_bits=_HF32_MANTISSA_BITS[target.arch] if rounds else 23,
            ties_away=bool(rounds and self.hf32_ties_away),
        )

    def steps(self, target: Target) -> Iterable[Step]:
        yield self.multiply(target)

    def relies_on(self, target: Target) -> Iterable[State]:
        # On dav-2201 nothing of the vendor's sets these, not even InitSocState.
        if target.arch == 3510 and self.fm.dtype is dtypes.float32:
            yield from (State.HF32, State.HF32_TIES_AWAY)[: 1 + self.hf32]

    def sync(self, target: Target) -> Sync | None:
        if not (self.unit_flag and self.m and self.n and self.k):
            return None
        return UnitFlag(self._result(), needs_full=False, flips=self.unit_flag == 3)


@instruction("mmad_mx", f"MmadMx{_OPERANDS}", archs=(3510,))
class MmadMx(Mmad):
    """The same for fp8 or fp4, with each 32 elements along K multiplied by their e8m0 scale."""

    def relocatable(self, target: Target) -> bool:
        """The scales lie at a sixteenth of each operand's address."""
        return False

    def inputs(self, target: Target) -> tuple[DType, ...]:
        return MX_DTYPES

    def alignment(self, tensor: Tensor, target: Target) -> int:
        return (
            2 * FRACTAL_BYTES if tensor.dtype in dtypes.FP8 else super().alignment(tensor, target)
        )

    def check(self, target: Target) -> None:
        super().check(target)
        require_multiple(self, "k", MX_K, "with scales")
        if self._gemv:
            raise Fault(
                Kind.RANGE,
                f"{self.mnemonic}: m is 1, and GEMV with scales is not modelled; turn on "
                "disable_gemv and load the row as a matrix",
            )

    def multiply(self, target: Target) -> Multiply:
        def scales(operand: Tensor, rows: int) -> Region:
            across = self.k // MX_K
            axes = ((ceil_div(rows, FRACTAL), across * BLOCK_BYTES), (across, BLOCK_BYTES))
            return attrs.evolve(scale_store(operand), run=BLOCK_BYTES, axes=axes)

        both = scales(self.fm, self.m), scales(self.filter, self.n)
        return attrs.evolve(super().multiply(target), scales=both)


@instruction("set_hf32_mode", "SetHF32Mode(enable)")
class SetHF32Mode(OnScalarUnit):
    """Makes later multiplies round float32 inputs to HF32, which is faster."""

    enable: bool = switch()

    def changes(self, target: Target) -> Mapping[State, int]:
        return {State.HF32: int(self.enable)}


@instruction("set_hf32_trans_mode", "SetHF32TransMode(ties_away)")
class SetHF32TransMode(OnScalarUnit):
    """Chooses how HF32 rounds a tie: away from zero, or to even."""

    ties_away: bool = switch()

    def changes(self, target: Target) -> Mapping[State, int]:
        return {State.HF32_TIES_AWAY: int(self.ties_away)}


@instruction("set_mm_layout_transform", "SetMMLayoutTransform(row_major)")
class SetMMLayoutTransform(OnScalarUnit):
    """Chooses the order in which a multiply produces its fractals. No result depends on it."""

    row_major: bool = switch()
