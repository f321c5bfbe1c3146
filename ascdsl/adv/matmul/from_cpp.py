"""The Matmul where C++ uses it in another way than Python does."""

from __future__ import annotations

from ascdsl.adv.enums import MatmulPolicy
from ascdsl.adv.matmul.client import MatmulImpl
from ascdsl.adv.matmul.config import MatmulType
from ascdsl.adv.matmul.delivery import Destination
from ascdsl.adv.matmul.static_tiling import MatmulApiStaticTiling
from ascdsl.language import copy
from ascdsl.language.ascendc import ascendc
from ascdsl.language.core import GlobalTensor, LocalTensor
from ascdsl.language.scalars import Bool, Int


class CubeMatmul(MatmulImpl):
    """It has a destructor, and one form of `IterateBatch`."""

    @ascendc("ascdsl::library::CubeMatmul(a, b, c, bias, config, policy)")
    def __init__(
        self,
        a: MatmulType,
        b: MatmulType,
        c: MatmulType,
        bias: MatmulType,
        config: MatmulApiStaticTiling,
        policy: MatmulPolicy,
    ) -> None:
        super().__init__(a, b, c, bias, config, policy)

    def _end_with_the_kernel(self) -> None:
        pass

    @ascendc("~CubeMatmul()")
    def _destroy(self) -> None:
        self.end()

    @ascendc(
        "IterateBatch(tensor, partial_sum, atomic, sequential, stride_a=, stride_b=, stride_c=)"
    )
    def _batch(
        self,
        tensor: Destination,
        partial_sum: Bool,
        atomic: Int,
        sequential: Bool,
        stride_a: Int = 0,
        stride_b: Int = 0,
        stride_c: Int = 0,
    ) -> None:
        self.iterate_batch(tensor, partial_sum, atomic, sequential, stride_a, stride_b, stride_c)


@ascendc("ascdsl::library::CopyCountToL1(dst, src, count)")
def _copy_count(dst: LocalTensor, src: GlobalTensor | LocalTensor, count: Int) -> None:
    copy.data_copy(dst, src, count)


@ascendc("ascdsl::library::CopyBurstsToL1(dst, src, fields[4])")
def _copy_bursts(dst: LocalTensor, src: GlobalTensor | LocalTensor, fields: list[Int]) -> None:
    copy.data_copy(dst, src, copy.DataCopyParams(*fields))


@ascendc("ascdsl::library::CopyAsNzToL1(dst, src, fields[8])")
def _copy_as_nz(dst: LocalTensor, src: GlobalTensor | LocalTensor, fields: list[Int]) -> None:
    copy.data_copy(dst, src, copy.Nd2NzParams(*fields))
