"""Instructions that rearrange elements in a fixed way."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import instruction, shared_operands
from ascdsl_isa.instructions.definition.operands import (
    choice,
    constant,
    destination,
    number,
    source,
    switch,
)
from ascdsl_isa.instructions.definition.params import (
    Bool,
    Int,
    Params,
    member,
    struct,
)
from ascdsl_isa.instructions.definition.passes import Compiled, Passes
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.steps import Compute, Fill, NDArray, Step, VectorWork
from ascdsl_isa.instructions.vector import formulas, overlap
from ascdsl_isa.instructions.vector.base import (
    MAX_COUNT,
    VectorInstruction,
    read_from_ub,
    repeats,
    stride,
    written_to_ub,
)
from ascdsl_isa.instructions.vector.fills import OTHER_WIDTHS, WORDS
from ascdsl_isa.instructions.vector.gathers import take_at
from ascdsl_isa.instructions.vector.types import Pair, Types
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType
from ascdsl_isa.machine.granules import REPEAT_BYTES, ceil_div
from ascdsl_isa.machine.target import Target

__all__ = ["TransDataTo5HDParams", "TransposeParamsExt", "TransposeType"]

_ROWS = 16
_UP_TO_WORDS = "int8 uint8 int16 uint16 half int32 uint32 float32"
_SCRATCH: dict[str, tuple[DType, ...]] = {"shared_tmp_buffer": ()}


class TransposeType(enum.IntEnum):
    """The extended transpose does 0 and 10 to 12. The high-level one does the others."""

    TRANSPOSE_TYPE_NONE = 0
    TRANSPOSE_NZ2ND_0213 = 1
    TRANSPOSE_NZ2NZ_0213 = 2
    TRANSPOSE_NZ2NZ_012_WITH_N = 3
    TRANSPOSE_NZ2ND_012_WITH_N = 4
    TRANSPOSE_NZ2ND_012_WITHOUT_N = 5
    TRANSPOSE_NZ2NZ_012_WITHOUT_N = 6
    TRANSPOSE_ND2ND_ONLY = 7
    TRANSPOSE_ND_UB_GM = 8
    TRANSPOSE_GRAD_ND_UB_GM = 9
    TRANSPOSE_ND2ND_B16 = 10
    TRANSPOSE_NCHW2NHWC = 11
    TRANSPOSE_NHWC2NCHW = 12
    TRANSPOSE_ND2ND_021 = 13
    TRANSPOSE_ND2ND_102 = 14
    TRANSPOSE_ND2ND_210 = 15
    TRANSPOSE_ND2NZ_WITH_INTLV = 16


def _packed(tensor: Tensor, like: Region, index: int) -> Region:
    """One of several arrays of a region's shape that lie back to back. It has up to one axis."""
    run = tensor.dtype.bytes(like.shape[-1])
    axes = [(count, run) for count, _ in like.axes]
    return tensor.region(run, *axes, offset=index * run * math.prod(like.shape[:-1]))


class _Rearranging(VectorInstruction):
    """Its meaning moves elements unchanged, so one function gives offsets and definedness."""

    def written(self) -> Sequence[Region]:
        raise NotImplementedError

    def read(self) -> Sequence[Region]:
        raise NotImplementedError

    def rearrange(self, *inputs: NDArray) -> Sequence[NDArray]:
        raise NotImplementedError

    def steps(self, target: Target) -> Iterable[Step]:
        writes, reads = tuple(self.written()), tuple(self.read())

        def move(passes: Passes) -> None:
            dtype, size = reads[0].dtype, reads[0].dtype.sizeof()
            count = len(reads) * math.prod(reads[0].shape)
            table = passes.temporary(dtype, count)
            for index, region in enumerate(reads):
                passes.lanewise(formulas.copy, [_packed(table, region, index)], region)
            offsets = np.arange(0, count * size, size).reshape(len(reads), *reads[0].shape)
            listed = passes.listed(np.stack(self.rearrange(*offsets)), dtypes.uint32)
            for index, region in enumerate(writes):
                take_at(passes, region, table.elements(count), _packed(listed, region, index))

        yield Compute(Compiled(move), writes, reads, self.rearrange)

    def vector_work(self, target: Target) -> Iterable[VectorWork]:
        size = sum(region.size for region in self.written())
        yield VectorWork(self.rate, self.bits, ceil_div(size, REPEAT_BYTES))


@instruction("transpose", "Transpose(dst, src)")
class Transpose(_Rearranging):
    """Transposes 16 by 16 elements, in place if need be."""

    types = Types("int16 uint16 half")

    dst: Tensor = written_to_ub()
    src: Tensor = read_from_ub()

    def shape(self) -> tuple[int, int, int]:
        """The number of matrices in src, their rows and their columns."""
        return 1, _ROWS, _ROWS

    def in_place(self) -> bool:
        return self.dst.address == self.src.address

    def check_overlap(self, target: Target) -> None:
        if not self.in_place():
            overlap.check_apart(self.mnemonic, self.written()[0], self.read()[0])

    def written(self) -> Sequence[Region]:
        return [self.dst.elements(int(np.prod(self.shape())))]

    def read(self) -> Sequence[Region]:
        return [self.src.elements(int(np.prod(self.shape())))]

    def rearrange(self, *inputs: NDArray) -> Sequence[NDArray]:
        return [inputs[0].reshape(self.shape()).swapaxes(1, 2).flatten()]


@struct()
class TransposeParamsExt(Params):
    """The shape that the extended `transpose` converts, in elements."""

    n_size: Int = number(0, 65535, default=0)
    c_size: Int = number(0, 4095, default=0)
    h_size: Int = number(0, 4095, default=0)
    """h_size * w_size is at most 4095, and fills whole 32-byte blocks."""
    w_size: Int = number(0, 4095, default=0)
    transpose_type: TransposeType = choice(TransposeType, default=TransposeType.TRANSPOSE_ND2ND_B16)


@instruction(
    "transpose.ext", "Transpose(dst, src, uint8_t(shared_tmp_buffer), TransposeParamsExt{...})"
)
class TransposeExt(TransposeParamsExt, Transpose):
    """Converts between NCHW and NHWC, or transposes 16 by 16 elements."""

    types = Types(_UP_TO_WORDS, "bfloat16 fp8_e8m0 fp8_e5m2 fp8_e4m3fn")
    auxiliary = _SCRATCH

    shared_tmp_buffer: Tensor = written_to_ub()

    @property
    def square(self) -> bool:
        return self.transpose_type is TransposeType.TRANSPOSE_ND2ND_B16

    def shape(self) -> tuple[int, int, int]:
        plane = self.h_size * self.w_size
        return {
            TransposeType.TRANSPOSE_TYPE_NONE: (0, 0, 0),
            TransposeType.TRANSPOSE_ND2ND_B16: super().shape(),
            TransposeType.TRANSPOSE_NCHW2NHWC: (self.n_size, self.c_size, plane),
            TransposeType.TRANSPOSE_NHWC2NCHW: (self.n_size, plane, self.c_size),
        }[self.transpose_type]

    def in_place(self) -> bool:
        return self.square and super().in_place()

    def check(self, target: Target) -> None:
        if self.transpose_type not in (0, 10, 11, 12):
            raise Fault(
                Kind.RANGE,
                f"{self.mnemonic}: {self.transpose_type.name} belongs to the high-level call; use "
                "asc.adv.transpose, with a ConfusionTransposeTiling",
            )
        plane, dtype = self.h_size * self.w_size, self.src.dtype
        sizes = f"{self.mnemonic}: h_size is {self.h_size} and w_size is {self.w_size} for {dtype}"
        if self.square and (self.h_size, self.w_size, dtype.bits) != (_ROWS, _ROWS, 16):
            raise Fault(Kind.RANGE, f"{sizes}, but ND2ND_B16 takes 16 by 16 elements of 16 bits")
        if plane > 4095 or plane % dtype.c0:
            raise Fault(
                Kind.RANGE,
                f"{sizes}, but their product must be a multiple of {dtype.c0}, up to 4095",
            )

    def steps(self, target: Target) -> Iterable[Step]:
        yield from super().steps(target)
        if not self.square and all(self.shape()):
            to_nhwc = self.transpose_type is TransposeType.TRANSPOSE_NCHW2NHWC
            tiles = self.c_size + 2 if to_nhwc else 2 * self.c_size + 1
            size = tiles * (32 if self.bits == 8 else _ROWS) * BLOCK_BYTES
            yield Fill(self.shared_tmp_buffer.region(size), b"\xff", defined=False)


@struct()
class TransDataTo5HDParams(Params):
    """How `trans_data_to_5hd` repeats. A stride is how far each address advances per repeat."""

    dst_high_half: Bool = switch()
    """For 8-bit elements, write the second half of each block."""
    src_high_half: Bool = switch()
    """For 8-bit elements, read the second half of each block."""
    repeat_times: Int = member(repeats(), python=1)
    dst_rep_stride: Int = stride(0, 65535)
    src_rep_stride: Int = stride(0, 65535)


@shared_operands
class _SixteenBlocks(TransDataTo5HDParams, _Rearranging):
    types = Types(_UP_TO_WORDS, "bfloat16")

    def starts(self) -> tuple[Sequence[Region], Sequence[Region]]:
        """The first block at each destination address, and at each source address."""
        raise NotImplementedError

    def check_form(self, target: Target) -> None:
        for name, listed in zip(("dst_list", "src_list"), self.starts(), strict=True):
            if len(listed) != _ROWS:
                raise Fault(
                    Kind.TYPE, f"{self.mnemonic}: {name} has {len(listed)} items, but needs {_ROWS}"
                )

    def repeated(self, starts: Sequence[Region], apart: int, high_half: bool) -> list[Region]:
        run = BLOCK_BYTES // 2 if self.bits == 8 else BLOCK_BYTES
        skip = BLOCK_BYTES - run if high_half else 0
        axes = ((self.repeat_times, apart * BLOCK_BYTES),)
        return [attrs.evolve(at, start=at.start + skip, run=run, axes=axes) for at in starts]

    def written(self) -> Sequence[Region]:
        return self.repeated(self.starts()[0], self.dst_rep_stride, self.dst_high_half)

    def read(self) -> Sequence[Region]:
        return self.repeated(self.starts()[1], self.src_rep_stride, self.src_high_half)

    def rearrange(self, *inputs: NDArray) -> Sequence[NDArray]:
        columns = np.stack(inputs, axis=-1)
        return list(columns.reshape(self.repeat_times, _ROWS, -1).swapaxes(0, 1))


@instruction("trans_data_to_5hd", "TransDataTo5HD(dst_list, src_list, TransDataTo5HDParams{...})")
class TransDataTo5HD(_SixteenBlocks):
    """Each repeat transposes the 16 blocks at src_list into the 16 blocks at dst_list."""

    dst_list: tuple[Tensor, ...] = destination(Space.UB, many=True)
    src_list: tuple[Tensor, ...] = source(Space.UB, many=True)

    def starts(self) -> tuple[Sequence[Region], Sequence[Region]]:
        return (
            [tensor.region(BLOCK_BYTES) for tensor in self.dst_list],
            [tensor.region(BLOCK_BYTES) for tensor in self.src_list],
        )

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        VectorInstruction.check_form(self, target)
        for tensor in self.dst_list:
            self.expect(tensor, [self.pair()[0]], ", as src_list does")


@instruction(
    "trans_data_to_5hd.addresses",
    "TransDataTo5HD<dtype>(dst_list, src_list, TransDataTo5HDParams{...})",
)
class TransDataTo5HDAt(_SixteenBlocks):
    """The same, with byte addresses in UB for tensors."""

    dtype: DType = constant(DType)
    dst_list: tuple[int, ...] = number(0, MAX_COUNT, "bytes", many=True)
    src_list: tuple[int, ...] = number(0, MAX_COUNT, "bytes", many=True)

    def pair(self) -> Pair:
        return self.dtype, self.dtype

    def starts(self) -> tuple[Sequence[Region], Sequence[Region]]:
        return (
            [Region(Space.UB, self.dtype, address, BLOCK_BYTES) for address in self.dst_list],
            [Region(Space.UB, self.dtype, address, BLOCK_BYTES) for address in self.src_list],
        )

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        self.types.check(self.mnemonic, self.pair(), target)

    def check(self, target: Target) -> None:
        for address in (*self.dst_list, *self.src_list):
            if address % BLOCK_BYTES:
                raise Fault(
                    Kind.ALIGNMENT,
                    f"{self.mnemonic}: the address {address} is not a multiple of {BLOCK_BYTES}",
                )


@shared_operands
class _TwoByTwo(_Rearranging):
    types = Types("", f"{WORDS} {OTHER_WIDTHS}")

    dst0: Tensor = written_to_ub()
    dst1: Tensor = written_to_ub()
    src0: Tensor = read_from_ub()
    src1: Tensor = read_from_ub()
    count: int = number(0, MAX_COUNT, "elements")

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        self.expect(self.dst1, [self.dst0.dtype], ", as dst0 does")

    def check(self, target: Target) -> None:
        if self.count % 2:
            raise Fault(Kind.RANGE, f"{self.mnemonic}: count is {self.count}, but must be even")

    def written(self) -> Sequence[Region]:
        return self.dst0.elements(self.count), self.dst1.elements(self.count)

    def read(self) -> Sequence[Region]:
        return self.src0.elements(self.count), self.src1.elements(self.count)


@instruction("interleave", "Interleave(dst0, dst1, src0, src1, count)", archs=(3510,))
class Interleave(_TwoByTwo):
    """Takes elements from src0 and src1 in turn, filling dst0 and then dst1."""

    def rearrange(self, *inputs: NDArray) -> Sequence[NDArray]:
        return np.split(np.stack(inputs, axis=-1).ravel(), 2)


@instruction("de_interleave", "DeInterleave(dst0, dst1, src0, src1, count)", archs=(3510,))
class DeInterleave(_TwoByTwo):
    """dst0 gets the even elements of src0 and then of src1, and dst1 the odd ones."""

    def rearrange(self, *inputs: NDArray) -> Sequence[NDArray]:
        both = np.concatenate(inputs)
        return both[::2], both[1::2]
