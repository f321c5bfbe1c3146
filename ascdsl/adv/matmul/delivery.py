"""How a request reaches the cube unit, and its result reaches GM or UB."""

from __future__ import annotations

from typing import Any, TypeAlias

from ascdsl.adv.matmul.inputs import require_dtype, require_reach
from ascdsl.adv.matmul.mailbox import Mailbox
from ascdsl.adv.matmul.shapes import BlockTiling
from ascdsl.adv.matmul.worker import Option, Request, Worker
from ascdsl.language import copy
from ascdsl.language.builder import require
from ascdsl.language.core import GlobalTensor, HardEvent, LocalTensor, ascend_is_aic
from ascdsl.language.scalars import Bool, Int, ceildiv, describe, round_up, select
from ascdsl.queues.resources import resources
from ascdsl.runtime import jit
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import Space

Destination: TypeAlias = GlobalTensor | LocalTensor


class Delivery:
    """That of a Matmul which is not registered yet. Its subclasses carry requests out."""

    def __init__(self, worker: Worker) -> None:
        self.worker = worker

    def wait(self) -> None:
        """Returns when the latest request is carried out."""

    def end(self) -> None:
        """Frees the cube core's buffers and flags."""

    def begin_tile(self, request: Request, tiling: BlockTiling, partial_sum: Bool) -> None:
        """Called by `iterate`, before the tile's destination is known."""

    def deliver(
        self,
        request: Request,
        tiling: BlockTiling,
        tensor: Any,
        start: Int,
        *,
        begun: bool = False,
        sync: bool = True,
    ) -> None:
        """Writes the result from element `start` of `tensor`, with the request's pitch."""
        in_gm, c = isinstance(tensor, GlobalTensor), self.worker.c_type
        if not isinstance(tensor, Destination) or not (in_gm or tensor.space is Space.UB):
            raise Fault(Kind.TYPE, f"C must be a tensor in GM or UB, not {describe(tensor)}")
        if not in_gm:
            self._check_ub(tensor)
        require_dtype(tensor, c.dtype, "C")
        require(
            (request.atomic >= 0) & (request.atomic <= (3 if in_gm else 0)),
            Kind.RANGE,
            f"en_atomic is {request.atomic}; use 0, or in GM 1 to add, 2 for max or 3 for min",
        )
        rows = ceildiv(request.m, 2) if self.worker.splits_rows else request.m
        end = start + self.worker.c_format(request.c_pitch).extent(rows, request.n)
        require_reach(tensor.get_size(), end, tensor.name)
        self._carry(request._replace(c=tensor[start].address), tiling, tensor[start], begun, sync)

    def _check_ub(self, tensor: Destination) -> None:
        if self.worker.c_type.space is not Space.UB:
            raise Fault(
                Kind.TYPE, f"{tensor.name} lies in UB, so C's MatmulType needs TPosition.VECIN"
            )

    def _carry(
        self, request: Request, tiling: BlockTiling, dst: Destination, begun: bool, sync: bool
    ) -> None:
        raise Fault(Kind.UNINITIALIZED, "call register_matmul on this Matmul first")


class OnCubeCore(Delivery):
    """The cube core does the work itself. A vector core that runs the same code skips it.

    A unit flag needs to know which Mmad is the last of a tile, and only the next call tells that.
    So a tile that `iterate` has begun is multiplied then, unless an operand lies in L1.
    """

    def __init__(self, worker: Worker, reaches_ub: bool) -> None:
        super().__init__(worker)
        self._reaches_ub = reaches_ub
        self._begun = Request(*[0] * len(Request._fields))
        self._unstored: Any = False
        self._adds: Any = False
        self.sub_block: Any = 0

    def end(self) -> None:
        self.worker.close()
        self._unstored = False

    @jit
    def begin_tile(self, request: Request, tiling: BlockTiling, partial_sum: Bool) -> None:
        same = self._unstored & (request.m == self._begun.m) & (request.n == self._begun.n)
        require(
            select(partial_sum, same, True),
            Kind.UNINITIALIZED,
            "en_partial_sum adds to the tile of the previous iterate, but there is none of this "
            "size that get_tensor_c has not taken; leave it off for the first part of K",
        )
        if self.worker.reads_l1 and ascend_is_aic():
            self.worker.multiply(request, tiling, partial_sum, final=True)
        elif not self.worker.reads_l1 and partial_sum and ascend_is_aic():
            self.worker.multiply(self._begun, tiling, self._adds, final=False)
        self._begun, self._adds, self._unstored = request, partial_sum, True

    def _check_ub(self, tensor: Destination) -> None:
        if not self._reaches_ub:
            raise Fault(
                Kind.TYPE,
                f"a cube-only kernel has no UB for {tensor.name}, and a cube core can write to the "
                "UB of its vector cores only on dav-3510; write to GM",
            )
        super()._check_ub(tensor)

    @jit
    def _carry(
        self, request: Request, tiling: BlockTiling, dst: Destination, begun: bool, sync: bool
    ) -> None:
        if dst.space is Space.UB:
            request = request._replace(options=request.options + Option.TO_UB.value)
        if ascend_is_aic():
            if not begun:
                self.worker.run(request, tiling, self.sub_block)
            else:
                if not self.worker.reads_l1:
                    self.worker.multiply(self._begun, tiling, self._adds, final=True)
                self.worker.store(request, self.sub_block)
        self._unstored = False


class ThroughMailbox(Delivery):
    """A vector core asks its cube core, which computes a tile when `get_tensor_c` wants it."""

    def __init__(self, worker: Worker, mailbox: Mailbox, number: int) -> None:
        super().__init__(worker)
        self._mailbox, self._number = mailbox, number

    def wait(self) -> None:
        self._mailbox.wait()

    def _check_ub(self, tensor: Destination) -> None:
        if self.worker.shared and not self.worker.splits_rows:
            raise Fault(
                Kind.TYPE, "with ib_share on A and B, a result in UB needs SplitMMatmulPolicy"
            )
        super()._check_ub(tensor)

    @jit
    def _carry(
        self, request: Request, tiling: BlockTiling, dst: Destination, begun: bool, sync: bool
    ) -> None:
        if isinstance(dst, LocalTensor):
            self._to_ub(request, tiling, dst)
        else:
            self._mailbox.ask(self._number, request, tiling, after_stores=True)
            if sync:
                self._mailbox.wait()

    @jit
    def _to_ub(self, request: Request, tiling: BlockTiling, dst: LocalTensor) -> None:
        mailbox, dtype, fresh = self._mailbox, dst.dtype, request.has(Option.FRESH)
        stored = self.worker.c_format(request.c_pitch)
        count, length, distance = stored.runs(request.m, request.n)
        direct = self.worker.writes_ub and distance % dtype.c0 == 0
        if self.worker.splits_rows:
            require(direct, Kind.ALIGNMENT, "with SplitMMatmulPolicy, use ND_ALIGN or NZ for C")
        staging = mailbox.staging(dtype, select(direct, 0, stored.extent(request.m, request.n)))
        request = request._replace(
            c=select(direct, request.c, staging.address),
            options=request.options + Option.TO_UB.value * direct,
        )
        mailbox.ask(self._number, request, tiling, after_stores=fresh)
        mailbox.wait()
        if direct:
            return
        if distance <= round_up(length, dtype.c0):
            params = copy.DataCopyExtParams(1, stored.extent(request.m, request.n) * dtype.sizeof())
        else:
            require(
                distance % dtype.c0 == 0,
                Kind.ALIGNMENT,
                f"rows of {distance} {dtype} elements in {dst.name} do not start at multiples of "
                "32 bytes; use en_sequential_write, or CubeFormat.ND_ALIGN for C",
            )
            gap = distance - length
            size = dtype.sizeof()
            params = copy.DataCopyExtParams(count, length * size, gap * size, gap // dtype.c0)
        resources().events.order(HardEvent.V_MTE2)
        copy.data_copy_pad(dst, staging, params, copy.DataCopyPadExtParams(dtype))
        resources().events.order(HardEvent.MTE2_V)
