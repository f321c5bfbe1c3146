"""Printing from a kernel. These instructions observe: they take no time and order nothing."""

from __future__ import annotations

import math
from collections.abc import Iterable
from string import Formatter

import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import instruction
from ascdsl_isa.instructions.definition.operands import constant, mention, number, scalar
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.definition.steps import CONTINUED, NDArray, Show, Step
from ascdsl_isa.instructions.scalar_unit import OnScalarUnit
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import code_values, four_bit_values, hifloat8
from ascdsl_isa.machine.target import Target

_ANY_COUNT = (1 << 32) - 1
_POSITIONS = {Space.BT: "BIAS", Space.FB: "FIXBUF"}
_KEPT_IN_FB = {8: 0x7FE0_FFFF_E0FF, 4: 0xFFFF_E000}
"""By their size in bytes, the bits of a scale or a ReLU factor that the Fixpipe buffer holds."""


@instruction("printf", "printf(text, values)")
class Printf(OnScalarUnit):
    """Prints text. Each `{}` or `{:spec}` in it shows one of the values, as Python formats it."""

    text: str = constant(str)
    values: tuple[int | float, ...] = scalar(many=True, default=())

    def check(self, target: Target) -> None:
        try:
            if any(name for _, name, _, _ in Formatter().parse(self.text)):
                raise ValueError("a field may hold only a format, as in {:5d}")
            self.text.format(*self.values)
        except (ValueError, IndexError, OverflowError) as error:
            raise Fault(Kind.TYPE, f"printf cannot format {self.text!r}: {error}") from None

    def steps(self, target: Target) -> Iterable[Step]:
        yield Show(lambda: self.text.format(*self.values))


@instruction("dump_tensor", "DumpTensor(tensor, desc, dump_size)")
class DumpTensor(OnScalarUnit):
    """Prints the first elements of a tensor, as they are when the scalar unit gets here."""

    tensor: Tensor = mention(Space.GM, Space.L1, Space.L0C, Space.UB, Space.BT, Space.FB)
    desc: int = number(0, _ANY_COUNT, "a label")
    dump_size: int = number(0, _ANY_COUNT, "elements")
    shape: tuple[int, ...] = number(1, _ANY_COUNT, "elements", many=True, default=())

    def check_form(self, target: Target) -> None:
        if self.tensor.space in (Space.BT, Space.FB) and target.arch == 2201:
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: {target.name} cannot print {self.tensor.name}, which is in "
                f"{self.tensor.space.name}; print its copy in L1",
            )

    def alignment(self, tensor: Tensor, target: Target) -> int:
        return tensor.dtype.sizeof()

    def steps(self, target: Target) -> Iterable[Step]:
        yield Show(self._text, (self.tensor.elements(self.dump_size),), self._kept)

    def _elements(self, data: NDArray) -> NDArray:
        tensor = self.tensor
        if tensor.dtype.bits == 4:
            data = four_bit_values(data, tensor.dtype)
        elif tensor.dtype is hifloat8:
            data = code_values(hifloat8)[data]
        elif tensor.space is Space.FB and data.itemsize in _KEPT_IN_FB:
            data = (data.view(f"u{data.itemsize}") & _KEPT_IN_FB[data.itemsize]).view(data.dtype)
        return data[: self.dump_size].copy()

    def _kept(self, data: NDArray) -> tuple[int, NDArray]:
        fits = self.shape and math.prod(self.shape) == self.dump_size
        return self.desc, self._elements(data).reshape(self.shape if fits else -1)

    def _text(self, data: NDArray) -> str:
        tensor, data = self.tensor, self._elements(data)
        if data.dtype.kind not in "iuf":
            data = data.astype(np.float32)
        shape = self.shape or (max(self.dump_size, 1),)
        cells = [str(value) for value in data]
        cells += ["-"] * min(math.prod(shape) - len(cells), len(cells))
        rows = (cells[start : start + shape[-1]] for start in range(0, len(cells), shape[-1]))
        position = _POSITIONS.get(tensor.space, tensor.space.name)
        head = (
            f"DumpTensor: desc={self.desc}, tensor={tensor.name}, data_type={tensor.dtype}, "
            f"position={position}, dump_size={self.dump_size}"
        )
        return CONTINUED.join([head, *(f"[{', '.join(row)}]" for row in rows)]) + "\n"
