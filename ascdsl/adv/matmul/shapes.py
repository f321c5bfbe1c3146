"""How a tile is cut up, and what room that takes. The host and kernels share these rules."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ascdsl.language.builder import require
from ascdsl.language.scalars import Bool, round_up
from ascdsl.tiles.matrices import square
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.cube.quantisation import (
    QuantModes,
    is_per_column,
    is_scaled,
    modes_between,
)
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.granules import FRACTAL
from ascdsl_isa.machine.target import Target

MAX_EXTENT = 4064
"""The greatest m, n or k of one Mmad that is a whole number of fractals of every type."""

_SUM_BYTES, _SCALE_BYTES = 4, 8
_ONLY_ON = {2201: (dtypes.int4,), 3510: (*dtypes.FP8, dtypes.hifloat8)}
_INPUTS = (dtypes.half, dtypes.bfloat16, dtypes.float32, dtypes.int8)
_RESULTS = (*_INPUTS, dtypes.int32)


def sum_dtype(dtype: DType) -> DType:
    return dtypes.float32 if dtype.floating else dtypes.int32


def bias_dtypes(dtype: DType, target: Target) -> tuple[DType, ...]:
    if not dtype.floating:
        return (dtypes.int32,)
    return dtypes.float32, dtypes.half, *([dtypes.bfloat16] if target.arch == 3510 else [])


def conversion(
    dtype: DType, result: DType, target: Target, *, scaled: bool = False, per_column: bool = False
) -> QuantModes | None:
    """The mode in which Fixpipe turns products of `dtype` into `result`, if it has one."""
    modes = modes_between(sum_dtype(dtype), result, target.arch)
    wanted = (scaled or per_column, per_column)
    return next((mode for mode in modes if (is_scaled(mode), is_per_column(mode)) == wanted), None)


def check_dtypes(
    a: DType, b: DType, c: DType, bias: DType | None, target: Target, mx: bool
) -> None:
    results = [each for each in _RESULTS if modes_between(sum_dtype(a), each, target.arch)]
    rules = (
        (
            "A",
            a,
            dtypes.FP8 + dtypes.FP4 if mx else _INPUTS + _ONLY_ON[target.arch],
            "with MX scales, " * mx,
        ),
        (
            "B",
            b,
            dtypes.FP8 if a in dtypes.FP8 else dtypes.FP4 if a in dtypes.FP4 else (a,),
            f"with A of {a}, ",
        ),
        ("C", c, results, f"with A of {a}, "),
        ("the bias", bias, bias_dtypes(a, target), f"with A of {a}, "),
    )
    for name, dtype, legal, condition in rules:
        if dtype is not None and dtype not in legal:
            raise Fault(
                Kind.TYPE,
                f"{name} holds {dtype}, but {condition}a Matmul on {target.name} takes "
                f"{' or '.join(map(str, legal))}",
            )


class BlockTiling(NamedTuple):
    """One Mmad multiplies base_m x base_k by base_k x base_n. Fields may be run-time values."""

    base_m: Any
    base_n: Any
    base_k: Any
    a_steps: Any = 1
    """Steps of base_k in one packet of A, which is what one copy brings to L1."""
    b_steps: Any = 1
    a_buffers: Any = 2
    """Packets of A that L1 holds: 1 or 2, like the other numbers of buffers."""
    b_buffers: Any = 2
    l0_buffers: Any = 2
    l0c_buffers: Any = 1
    l1_start: Any = 0
    """The byte address of the first packet. An operand that is in L1 already has no buffers."""

    def step_size(self, base: Any, dtype: DType) -> Any:
        """Elements in one step of A, if `base` is base_m, or of B."""
        return round_up(base, square(dtype)) * self.base_k

    def tile_size(self, dtype: DType) -> Any:
        return round_up(self.base_m, square(dtype)) * round_up(self.base_n, square(dtype))

    def l1_ends(self, dtype: DType) -> tuple[Any, Any, Any]:
        """The byte addresses at which A's packets, B's packets and the bias end."""
        a = self._step_bytes(self.base_m, dtype) * self.a_steps * self.a_buffers
        b = self._step_bytes(self.base_n, dtype) * self.b_steps * self.b_buffers
        a += self.l1_start
        return a, a + b, a + b + self._row(_SUM_BYTES)

    def footprint(self, dtype: DType, bias: Bool, scales: Bool) -> dict[Space, Any]:
        """Bytes taken in each buffer, with a bias or not, and with a scale per column or not."""
        rows = self._row(_SUM_BYTES) * (bias | scales) + self._row(_SCALE_BYTES) * scales
        return {
            Space.L0C: self.tile_size(dtype) * _SUM_BYTES * self.l0c_buffers,
            Space.L0A: self._step_bytes(self.base_m, dtype) * self.l0_buffers,
            Space.L0B: self._step_bytes(self.base_n, dtype) * self.l0_buffers,
            Space.BT: self._row(_SUM_BYTES) * bias,
            Space.FB: self._row(_SCALE_BYTES) * scales,
            Space.L1: self.l1_ends(dtype)[1] + rows,
        }

    def fits(
        self, dtype: DType, room: Mapping[Space, int], bias: bool = False, scales: bool = False
    ) -> bool:
        sizes = self.footprint(dtype, bias, scales)
        return all(size <= room[space] for space, size in sizes.items())

    def tiling_fields(self) -> dict[str, int]:
        """The same in the terms of a TCubeTiling."""
        return {
            "base_m": self.base_m,
            "base_n": self.base_n,
            "base_k": self.base_k,
            "step_m": 1,
            "step_n": 1,
            "step_k_a": self.a_steps,
            "step_k_b": self.b_steps,
            "depth_a1": self.a_steps * self.a_buffers,
            "depth_b1": self.b_steps * self.b_buffers,
            "db_l0a": self.l0_buffers,
            "db_l0b": self.l0_buffers,
            "db_l0c": self.l0c_buffers,
        }

    def check(
        self, dtype: DType, room: Mapping[Space, int], bias: Bool = False, scales: Bool = False
    ) -> None:
        """Raises a Fault, or stops the kernel, unless the tiling is legal and fits `room`."""
        multiples = {"base_m": FRACTAL, "base_n": FRACTAL, "base_k": square(dtype)}
        for name, multiple in multiples.items():
            base = getattr(self, name)
            require(
                (base > 0) & (base <= MAX_EXTENT) & (base % multiple == 0),
                Kind.RANGE,
                f"{name} is {base}, but for {dtype} it must be a multiple of {multiple}, from "
                f"{multiple} to {MAX_EXTENT}",
            )
        for space, size in self.footprint(dtype, bias, scales).items():
            require(
                size <= room[space],
                Kind.BOUNDS,
                f"a base block of {self.base_m} x {self.base_n} x {self.base_k} {dtype} (m, n, k) "
                f"with its buffers needs {size} bytes of {space.name}, and there are "
                f"{room[space]}; make the block smaller",
            )

    def _step_bytes(self, base: Any, dtype: DType) -> Any:
        size = self.step_size(base, dtype)
        return size // 2 if dtype.bits == 4 else size * dtype.sizeof()

    def _row(self, element_bytes: int) -> Any:
        return round_up(self.base_n, 2 * FRACTAL) * element_bytes
