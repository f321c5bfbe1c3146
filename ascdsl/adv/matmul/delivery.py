"""How a request reaches the cube unit, and its result reaches GM or UB."""

from __future__ import annotations

from typing import Any, TypeAlias

from ascdsl.adv.matmul.config import MatmulType
from ascdsl.adv.matmul.mailbox import Mailbox
from ascdsl.adv.matmul.product import extent, require_dtype, require_reach
from ascdsl.adv.matmul.shapes import BlockTiling
from ascdsl.adv.matmul.worker import Option, Request, Worker
from ascdsl.language import copy
from ascdsl.language.builder import at_exit, require
from ascdsl.language.core import GlobalTensor, HardEvent, LocalTensor
from ascdsl.language.scalars import Bool, Int, describe
from ascdsl.queues.resources import resources
from ascdsl.runtime import jit
from ascdsl.tiles.matrices import round_up
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import Space

Destination: TypeAlias = GlobalTensor | LocalTensor


class Delivery:
    """A cube core does the work itself. A vector core asks through its mailbox."""

    def __init__(self, worker: Worker, c: MatmulType) -> None:
        self.worker = worker
        self._c = c
        self._mailbox: Mailbox | None = None
        self._number = 0

    def connect(self, mailbox: Mailbox | None, number: int) -> None:
        self._mailbox, self._number = mailbox, number
        if mailbox is None:
            at_exit(self.worker.close)

    def wait(self) -> None:
        if self._mailbox is not None:
            self._mailbox.wait()

    def end(self) -> None:
        if self._mailbox is None:
            self.worker.close()

    def deliver(
        self,
        request: Request,
        tiling: BlockTiling,
        tensor: Any,
        start: Int,
        fresh: Bool,
        sync: bool = True,
    ) -> None:
        """Writes the result from element `start` of `tensor`, with the request's pitch."""
        self._check(request, tensor, start)
        tensor, options = tensor[start], request.options + Option.FRESH.value * fresh
        request = request._replace(c=tensor.address, options=options)
        if self._mailbox is None:
            self.worker.run(request, tiling)
        elif tensor.space is Space.UB:
            self._to_ub(self._mailbox, request, tiling, tensor, fresh)
        else:
            self._mailbox.ask(self._number, request, tiling, after_stores=True)
            if sync:
                self._mailbox.wait()

    def _check(self, request: Request, tensor: object, start: Int) -> None:
        require(self._number > 0, Kind.UNINITIALIZED, "call register_matmul on this Matmul first")
        in_gm = isinstance(tensor, GlobalTensor)
        if not isinstance(tensor, Destination) or not (in_gm or tensor.space is Space.UB):
            raise Fault(Kind.TYPE, f"C must be a tensor in GM or UB, not {describe(tensor)}")
        if not in_gm and self._mailbox is None:
            raise Fault(Kind.TYPE, f"a cube-only kernel has no UB for {tensor.name}; write to GM")
        if not in_gm and self._c.position.space is not Space.UB:
            raise Fault(
                Kind.TYPE, f"{tensor.name} lies in UB, so C's MatmulType needs TPosition.VECIN"
            )
        require_dtype(tensor, self._c.dtype, "C")
        require(
            (request.atomic >= 0) & (request.atomic <= (3 if in_gm else 0)),
            Kind.RANGE,
            f"en_atomic is {request.atomic}; use 0, or in GM 1 to add, 2 for max or 3 for min",
        )
        end = start + extent(request.m, request.n, request.c_pitch)
        require_reach(tensor.get_size(), end, tensor.name)

    @jit
    def _to_ub(
        self, mailbox: Mailbox, request: Request, tiling: BlockTiling, dst: LocalTensor, fresh: Bool
    ) -> None:
        dtype, pitch = dst.dtype, request.c_pitch
        if self.worker.writes_ub and pitch % dtype.c0 == 0:
            direct = request._replace(options=request.options + Option.TO_UB.value)
            mailbox.ask(self._number, direct, tiling, after_stores=fresh)
            mailbox.wait()
            return
        if pitch <= round_up(request.n, dtype.c0):
            params = copy.DataCopyExtParams(1, extent(request.m, request.n, pitch) * dtype.sizeof())
        else:
            require(
                pitch % dtype.c0 == 0,
                Kind.ALIGNMENT,
                f"rows of {pitch} {dtype} elements in {dst.name} do not start on 32 bytes; use "
                "en_sequential_write, or CubeFormat.ND_ALIGN for C",
            )
            row_gap = (pitch - request.n) * dtype.sizeof()
            params = copy.DataCopyExtParams(
                request.m, request.n * dtype.sizeof(), row_gap, (pitch - request.n) // dtype.c0
            )
        staging = mailbox.staging(dtype)
        mailbox.ask(self._number, request._replace(c=staging.address), tiling, after_stores=fresh)
        mailbox.wait()
        resources().events.order(HardEvent.V_MTE2)
        copy.data_copy_pad(dst, staging, params, copy.DataCopyPadExtParams(dtype))
        resources().events.order(HardEvent.MTE2_V)
