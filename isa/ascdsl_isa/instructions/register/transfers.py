"""Loads and stores between UB and registers."""

from __future__ import annotations

import enum
import functools
import operator
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import shared_operands
from ascdsl_isa.instructions.definition.operands import constant, number
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.definition.vectors import (
    BIT,
    Vector,
    alternate,
    only,
    zeros,
)
from ascdsl_isa.instructions.register.base import (
    REGISTER_BYTES,
    UP_TO_WORDS,
    RegisterInstruction,
    as_words,
    lane_numbers,
    mask_register,
    masked,
    register,
)
from ascdsl_isa.instructions.vector import formulas
from ascdsl_isa.instructions.vector.base import read_from_ub, stride, written_to_ub
from ascdsl_isa.instructions.vector.types import Types
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType
from ascdsl_isa.machine.target import Target


class _Distribution(enum.Enum):
    """A name such as DIST_BRC_B16 says what is done, and to elements of which width."""

    @functools.cached_property
    def action(self) -> str:
        return self.name.removeprefix("DIST_").rsplit("_B", 1)[0]

    def size(self, dtype: DType) -> int:
        _, _, width = self.name.removeprefix("DIST_").partition("_B")
        return int(width) // 8 if width else dtype.sizeof()


class LoadDist(_Distribution):
    """How a load spreads its bytes over the register."""

    DIST_NORM = enum.auto()
    DIST_BRC_B8 = enum.auto()
    DIST_BRC_B16 = enum.auto()
    DIST_BRC_B32 = enum.auto()
    DIST_US_B8 = enum.auto()
    DIST_US_B16 = enum.auto()
    DIST_DS_B8 = enum.auto()
    DIST_DS_B16 = enum.auto()
    DIST_UNPACK_B8 = enum.auto()
    DIST_UNPACK_B16 = enum.auto()
    DIST_UNPACK_B32 = enum.auto()
    DIST_UNPACK4_B8 = enum.auto()
    DIST_BLK = enum.auto()
    DIST_E2B_B16 = enum.auto()
    DIST_E2B_B32 = enum.auto()
    DIST_DINTLV_B8 = enum.auto()
    DIST_DINTLV_B16 = enum.auto()
    DIST_DINTLV_B32 = enum.auto()


class StoreDist(_Distribution):
    """Which of a register's bytes a store writes."""

    DIST_NORM = enum.auto()
    DIST_NORM_B8 = enum.auto()
    DIST_NORM_B16 = enum.auto()
    DIST_NORM_B32 = enum.auto()
    DIST_FIRST_ELEMENT_B8 = enum.auto()
    DIST_FIRST_ELEMENT_B16 = enum.auto()
    DIST_FIRST_ELEMENT_B32 = enum.auto()
    DIST_PACK_B16 = enum.auto()
    DIST_PACK_B32 = enum.auto()
    DIST_PACK_B64 = enum.auto()
    DIST_PACK4_B32 = enum.auto()
    DIST_INTLV_B8 = enum.auto()
    DIST_INTLV_B16 = enum.auto()
    DIST_INTLV_B32 = enum.auto()


class MaskDist(enum.Enum):
    """A load of a mask may double each bit (US) or drop every second one (DS), as PACK stores."""

    DIST_NORM = enum.auto()
    DIST_US = enum.auto()
    DIST_DS = enum.auto()
    DIST_PACK = enum.auto()


class LoadStore(RegisterInstruction):
    """An instruction with a tensor operand."""

    @property
    def tensor(self) -> Tensor:
        return next(self.tensors())

    @property
    def dtype(self) -> DType:  # type: ignore[override]
        return self.tensor.dtype


class Transfer(LoadStore):
    """Moves `span` bytes of UB, in blocks `block_pitch` apart, from or to registers."""

    @property
    def span(self) -> int:
        return REGISTER_BYTES

    @property
    def block_pitch(self) -> int:
        return BLOCK_BYTES * int(getattr(self, "data_block_stride", 1))

    def alignment(self, tensor: Tensor, target: Target) -> int:
        return min(self.span, BLOCK_BYTES)

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        dist, registers = getattr(self, "dist", None), len(self.inputs() + self.outputs())
        if isinstance(dist, _Distribution) and dist.action.endswith("INTLV") != (registers == 2):
            needed = "two registers" if registers == 1 else "one register"
            raise Fault(Kind.TYPE, f"{self.mnemonic}: {dist.name} takes {needed}")


class Load(Transfer):
    """The input of its meaning is the bytes from UB."""

    rate = "load"

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        return inputs


class Store(Transfer):
    """The output of its meaning is the bytes for UB."""

    rate = "store"

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        return [only(on, inputs[0].view(self.dtype))]


@shared_operands
class LoadAlign(Load):
    dst: str = register()
    src: Tensor = read_from_ub()
    dist: LoadDist = constant(LoadDist, default=LoadDist.DIST_NORM)

    @property
    def span(self) -> int:
        size = self.dist.size(self.dtype)
        spans = {"BRC": size, "E2B": 8 * size, "BLK": 32, "UNPACK4": 64, "UNPACK": 128, "US": 128}
        return (spans | {"DS": 512, "DINTLV": 512}).get(self.dist.action, REGISTER_BYTES)

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        size, growth = self.dist.size(self.dtype), REGISTER_BYTES // self.span
        words = as_words(inputs[0], size)
        match self.dist.action:
            case "BRC" | "US" | "E2B":
                words = words.repeat(growth)
            case "BLK":
                words = words[np.tile(np.arange(words.lanes), growth)]
            case "UNPACK" | "UNPACK4":
                words = alternate(words, *[zeros(words.lanes, words.dtype)] * (growth - 1))
            case "DS":
                words = words[::2]
            case "DINTLV":
                return words[::2], words[1::2]
        return [words]


@shared_operands
class LoadPair(LoadAlign):
    dst1: str = register()


@shared_operands
class LoadBlocks(Load):
    rate = "load_strided"
    stays_in_blocks = True

    dst: str = register()
    src: Tensor = read_from_ub()
    data_block_stride: int = stride(1, 65535)
    mask: str = register()

    def enabled(self, mask: Vector) -> Vector:
        blocks = formulas.in_pairs(operator.or_, super().enabled(mask), self.dtype.c0)
        return blocks.repeat(BLOCK_BYTES)

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        return [masked(inputs[0], on)]


@shared_operands
class LoadUnaligned(Load):
    rate = "load_unaligned"

    dst: str = register()
    src: Tensor = read_from_ub()

    def alignment(self, tensor: Tensor, target: Target) -> int:
        return tensor.dtype.sizeof()


class _OfMask(Transfer):
    spans: ClassVar[Mapping[MaskDist, int]]
    dist: MaskDist

    @property
    def span(self) -> int:
        return self.spans[self.dist]

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        if self.dist not in self.spans:
            listed = ", ".join(each.name for each in self.spans)
            raise Fault(Kind.TYPE, f"{self.mnemonic} has no {self.dist.name}; use {listed}")


@shared_operands
class LoadMask(_OfMask, Load):
    masks = ("dst",)
    spans: ClassVar = {MaskDist.DIST_NORM: 32, MaskDist.DIST_US: 16, MaskDist.DIST_DS: 64}

    dst: str = register()
    src: Tensor = read_from_ub()
    dist: MaskDist = constant(MaskDist, default=MaskDist.DIST_NORM)

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        bits = mask_register(inputs[0].view(BIT), 1)
        return [bits[np.arange(REGISTER_BYTES) * bits.lanes // REGISTER_BYTES]]


@shared_operands
class _OfOne(Store):
    dst: Tensor = written_to_ub()
    src: str = register()


@shared_operands
class StoreAlign(_OfOne):
    mask: str = register()
    dist: StoreDist = constant(StoreDist, default=StoreDist.DIST_NORM)

    @property
    def span(self) -> int:
        spans = {"FIRST_ELEMENT": self.dist.size(self.dtype), "PACK": 128, "PACK4": 64}
        return (spans | {"INTLV": 512}).get(self.dist.action, REGISTER_BYTES)

    def enabled(self, mask: Vector) -> Vector:
        return mask[:: self.dist.size(self.dtype)] > 0

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        size = self.dist.size(self.dtype)
        words = [as_words(each, size) for each in inputs]
        match self.dist.action:
            case "FIRST_ELEMENT":
                return [words[0][0]]
            case "PACK" | "PACK4":
                shrinking = REGISTER_BYTES // self.span
                return [only(on, as_words(inputs[0], size // shrinking)[::shrinking])]
            case "INTLV":
                return [alternate(*words)]
        return [only(on, words[0])]


@shared_operands
class StorePair(StoreAlign):
    src1: str = register()


@shared_operands
class StoreBlocks(_OfOne):
    rate = "store_strided"
    stays_in_blocks = True

    data_block_stride: int = stride(1, 65535)
    mask: str = register()


@shared_operands
class StoreUnaligned(_OfOne):
    rate = "store_unaligned"

    count: int = number(0, REGISTER_BYTES, "elements")

    def alignment(self, tensor: Tensor, target: Target) -> int:
        return tensor.dtype.sizeof()

    def check(self, target: Target) -> None:
        if self.dtype.bytes(self.count) > REGISTER_BYTES:
            raise Fault(
                Kind.RANGE,
                f"{self.mnemonic}: count is {self.count}, but a register holds "
                f"{REGISTER_BYTES // self.dtype.sizeof()} {self.dtype} elements",
            )

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        first = lane_numbers(self.dtype.sizeof()) < inputs[1].astype(dtypes.int32)
        return super().compute(first, inputs[0])


@shared_operands
class _StoreBits(_OfOne):
    masks = ("src",)

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        return [(inputs[0][:: BLOCK_BYTES // self.span] > 0).view(dtypes.uint8)]


@shared_operands
class StoreMask(_OfMask, _StoreBits):
    spans: ClassVar = {MaskDist.DIST_NORM: 32, MaskDist.DIST_PACK: 16}

    dist: MaskDist = constant(MaskDist, default=MaskDist.DIST_NORM)


@shared_operands
class StoreLanes(_StoreBits):
    types = Types("", "int16 uint16 half bfloat16 int32 uint32 float32")

    @property
    def span(self) -> int:
        return BLOCK_BYTES // self.dtype.sizeof()


_BLOCKS = "Reg::DataCopyMode::DATA_BLOCK_COPY"

# fmt: off
LOAD_ALIGN = LoadAlign.define(
    "load_align", "LoadAlign<src.dtype, dist>(dst, src)", "Loads a register, as `dist` says."
)
LOAD_PAIR = LoadPair.define(
    "load_align.pair", "LoadAlign<src.dtype, dist>(dst, dst1, src)",
    "Loads the even elements into dst, and the odd ones into dst1.",
)
LOAD_BLOCKS = LoadBlocks.define(
    "load_align.blocks", f"LoadAlign<src.dtype, {_BLOCKS}>(dst, src, data_block_stride, mask)",
    "Loads each of eight spaced blocks that has an enabled lane.", types=UP_TO_WORDS,
)
LOAD_MASK = LoadMask.define(
    "load_align.mask", "LoadAlign<src.dtype, dist>(dst, src)", "Loads a mask's 256 bits."
)
LOAD = LoadUnaligned.define(
    "load", "Load<src.dtype>(dst, src)", "Loads a register from any element."
)
STORE_ALIGN = StoreAlign.define(
    "store_align", "StoreAlign<dst.dtype, dist>(dst, src, mask)",
    "Stores the enabled lanes, as `dist` says.",
)
STORE_PAIR = StorePair.define(
    "store_align.pair", "StoreAlign<dst.dtype, dist>(dst, src, src1, mask)",
    "Stores the elements of src and src1 in turn. The mask has no effect.",
)
STORE_BLOCKS = StoreBlocks.define(
    "store_align.blocks", f"StoreAlign<dst.dtype, {_BLOCKS}>(dst, src, data_block_stride, mask)",
    "Stores the enabled lanes in eight spaced blocks.", types=UP_TO_WORDS,
)
STORE_MASK = StoreMask.define(
    "store_align.mask", "StoreAlign<dst.dtype, dist>(dst, src)", "Stores a mask's bits."
)
STORE_LANES = StoreLanes.define(
    "store.mask", "StoreUnAlign<dst.dtype>(dst, src, Reg::UnalignRegForStore&)",
    "Stores one bit of a mask for each lane of the tensor's type.",
)
STORE = StoreUnaligned.define(
    "store", "Store<dst.dtype>(dst, src, count)", "Stores the first `count` lanes at any element."
)
# fmt: on
