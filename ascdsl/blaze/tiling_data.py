"""The tilings that the host hands to a kernel, laid out as the vendor's C structs."""

from __future__ import annotations

import struct
from typing import Any, Self

from ascdsl.adv.matmul.shapes import BlockTiling
from ascdsl.blaze.schedulers import MatmulBlockScheduler
from ascdsl.language.core import Field, Struct
from ascdsl_isa.machine.dtypes import DType, uint8, uint32

_ALIGNMENT = 8


class _Packed(Struct):
    """Its 32-bit members come first, so the only padding is at the end."""

    @classmethod
    def _layout(cls) -> struct.Struct:
        fields: list[Any] = list(cls.struct_fields.values())
        members = "<" + "".join(field.dtype.numpy.char for field in fields)
        return struct.Struct(members + "x" * (-struct.calcsize(members) % _ALIGNMENT))

    def to_bytes(self) -> bytes:
        """Returns the bytes of the vendor's C struct."""
        return self._layout().pack(*(getattr(self, name) for name in self.struct_fields))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Reads a tiling from the bytes of the vendor's C struct."""
        layout, given = cls._layout(), memoryview(data).nbytes
        if given != layout.size:
            raise ValueError(f"a {cls.__name__} has {layout.size} bytes, but {given} were given")
        return cls(**dict(zip(cls.struct_fields, layout.unpack(data), strict=True)))

    def replace(self, **changes: int) -> Self:
        """A copy with some members changed."""
        return type(self)(**vars(self) | changes)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(self.to_bytes())


class MatmulTilingData(_Packed):
    """A tiling of 72 bytes.

    The members from `m_tail_cnt` to `n_tail_main` are the scheduler's Params.
    """

    m = Field(uint32, 0)
    n = Field(uint32, 0)
    k = Field(uint32, 0)
    m_l1 = Field(uint32, 0, "mL1")
    n_l1 = Field(uint32, 0, "nL1")
    k_l1 = Field(uint32, 0, "kL1")
    base_m = Field(uint32, 0, "baseM")
    base_n = Field(uint32, 0, "baseN")
    base_k = Field(uint32, 0, "baseK")
    m_tail_cnt = Field(uint32, 1, "mTailCnt")
    n_tail_cnt = Field(uint32, 1, "nTailCnt")
    m_base_tail_split_cnt = Field(uint32, 1, "mBaseTailSplitCnt")
    n_base_tail_split_cnt = Field(uint32, 1, "nBaseTailSplitCnt")
    m_tail_main = Field(uint32, 0, "mTailMain")
    n_tail_main = Field(uint32, 0, "nTailMain")
    used_core_num = Field(uint32, 0, "usedCoreNum")
    l1_buffer_num = Field(uint8, 0, "l1BufferNum")
    l0c_db = Field(uint8, 1, "l0cDB")

    def scheduler_params(self) -> MatmulBlockScheduler.Params:
        """The Params of a scheduler for this tiling."""
        return _params(self, self.m_tail_cnt, self.n_tail_cnt)

    def block_tiling(self, dtype: DType) -> BlockTiling:
        """The tiling for the Matmul's pipeline."""
        steps = self.k_l1 // self.base_k
        return _block(self, self.base_k, steps, self.l1_buffer_num, self.l0c_db)


class QuantMatmulTilingData(_Packed):
    """An MX tiling of 64 bytes. Sizes along K count elements, also for fp4."""

    m = Field(uint32, 0)
    n = Field(uint32, 0)
    k = Field(uint32, 0)
    base_m = Field(uint32, 0, "baseM")
    base_n = Field(uint32, 0, "baseN")
    base_k = Field(uint32, 0, "baseK")
    scale_k_l1 = Field(uint32, 0, "scaleKL1")
    m_tail_tile = Field(uint32, 1, "mTailTile")
    n_tail_tile = Field(uint32, 1, "nTailTile")
    m_base_tail_split_cnt = Field(uint32, 1, "mBaseTailSplitCnt")
    n_base_tail_split_cnt = Field(uint32, 1, "nBaseTailSplitCnt")
    m_tail_main = Field(uint32, 0, "mTailMain")
    n_tail_main = Field(uint32, 0, "nTailMain")
    used_core_num = Field(uint32, 0, "usedCoreNum")
    step_k = Field(uint8, 0, "stepK")
    n_buffer_num = Field(uint8, 0, "nBufferNum")
    db_l0c = Field(uint8, 1, "dbL0c")

    def scheduler_params(self) -> MatmulBlockScheduler.Params:
        """The Params of a scheduler for this tiling."""
        return _params(self, self.m_tail_tile, self.n_tail_tile)

    def block_tiling(self, dtype: DType) -> BlockTiling:
        """The tiling for the Matmul's pipeline, which counts K in bytes."""
        depth = self.base_k // (8 // dtype.bits)
        return _block(self, depth, self.step_k, self.n_buffer_num, self.db_l0c)


TilingData = MatmulTilingData | QuantMatmulTilingData


def _params(data: TilingData, down: Any, across: Any) -> MatmulBlockScheduler.Params:
    merged = data.m_base_tail_split_cnt, data.n_base_tail_split_cnt
    return MatmulBlockScheduler.Params(
        data.base_m, data.base_n, down, across, *merged, data.m_tail_main, data.n_tail_main
    )


def _block(data: TilingData, depth: Any, steps: Any, in_l1: Any, in_l0c: Any) -> BlockTiling:
    return BlockTiling(
        data.base_m, data.base_n, depth, steps, steps, in_l1, in_l1, l0c_buffers=in_l0c
    )
