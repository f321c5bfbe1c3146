"""A vector core's copies to L1. It has no such path, so it asks its cube core."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ascdsl.adv.matmul.feed import tensor_at
from ascdsl.adv.matmul.shapes import BlockTiling
from ascdsl.adv.matmul.worker import Request
from ascdsl.language import copy
from ascdsl.language.core import GlobalTensor, LocalTensor, PipeID, TPosition, pipe_barrier
from ascdsl.language.core.compile_time import static_range
from ascdsl.language.scalars import describe, is_number
from ascdsl.runtime import jit
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import BLOCK_BYTES

if TYPE_CHECKING:
    from ascdsl.adv.matmul.mailbox import Mailbox

COPY = 0
"""Stands for the number of a Matmul in a message."""
_CARRIERS = ("m", "n", "a_pitch", "b_pitch", "c_pitch", "b", "bias", "scale")
"""The fields of a Request that hold those of the copy's params."""
_BURSTS = ("block_count", "block_len", "src_stride", "dst_stride")
_ND_TO_NZ = (
    *("nd_num", "n_value", "d_value", "src_nd_matrix_stride", "src_d_value"),
    *("dst_nz_c0_stride", "dst_nz_n_stride", "dst_nz_matrix_stride"),
)
_BY_SIZE = (dtypes.int8, dtypes.half, dtypes.float32)


class CopySender:
    def __init__(self, mailbox: Mailbox) -> None:
        self._mailbox = mailbox

    def send(self, dst: LocalTensor, src: GlobalTensor | LocalTensor, params: Any) -> None:
        """Returns when the copy is done."""
        if is_number(params):
            params = copy.DataCopyParams(1, dst.dtype.bytes(params) // BLOCK_BYTES)
        if not isinstance(params, copy.DataCopyParams | copy.Nd2NzParams):
            raise Fault(
                Kind.TYPE,
                "a vector core copies to L1 with a count, DataCopyParams or Nd2NzParams, not "
                f"{describe(params)}",
            )
        address, relays = src.address, isinstance(params, copy.Nd2NzParams)
        if isinstance(src, LocalTensor):
            address = self._mailbox.staging(src.dtype, src.get_size()).address
            self._mailbox.stage(address, src)
        given = (getattr(params, name) for name in (_ND_TO_NZ if relays else _BURSTS))
        fields = dict.fromkeys(Request._fields, 0) | dict(zip(_CARRIERS, given, strict=False))
        request = Request(**fields)._replace(a=address, c=dst.address, k=dst.dtype.bits * relays)
        self._mailbox.ask(COPY, request, BlockTiling(0, 0, 0), after_stores=True)
        self._mailbox.wait()


@jit
def carry_out_copy(request: Request) -> None:
    """The cube core's end."""
    given = [getattr(request, name) for name in _CARRIERS]
    pipe_barrier(PipeID.PIPE_ALL)
    if request.k == 0:
        _copy(request, dtypes.int8, copy.DataCopyParams(*given[: len(_BURSTS)]))
    for at in static_range(len(_BY_SIZE)):
        if request.k == _BY_SIZE[at].bits:
            _copy(request, _BY_SIZE[at], copy.Nd2NzParams(*given))
    pipe_barrier(PipeID.PIPE_ALL)


def _copy(request: Request, dtype: dtypes.DType, params: Any) -> None:
    dst = LocalTensor(dtype, TPosition.TSCM, request.c, name="the TSCM tensor")
    copy.data_copy(dst, tensor_at(request.a, dtype, "its source"), params)
