"""The tensors that a Matmul reads."""

from __future__ import annotations

from typing import Any

from ascdsl.adv.matmul.mailbox import Mailbox
from ascdsl.language.builder import require
from ascdsl.language.core import GlobalTensor, LocalTensor
from ascdsl.language.scalars import (
    Bool,
    Int,
    describe,
    saved,
    select,
)
from ascdsl.language.views import byte_offset
from ascdsl.runtime import jit
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType


def require_dtype(tensor: GlobalTensor | LocalTensor, dtype: DType, role: str) -> None:
    if tensor.dtype is not dtype:
        raise Fault(
            Kind.TYPE, f"{tensor.name} holds {tensor.dtype}, but this Matmul's {role} is {dtype}"
        )


def require_reach(size: Int, end: Int, role: str) -> None:
    """`size` is what `get_size` says of a tensor: 0 if it was given none."""
    require(
        (size == 0) | (end <= size),
        Kind.BOUNDS,
        f"the Matmul reaches {end} elements into {role}, which has {size}; check the tensor's "
        "offset, and call set_tail on a core whose part of the matrix is smaller",
    )


class Input:
    """An operand. One from UB is copied to the workspace, and then read from there."""

    def __init__(self, role: str, dtype: DType, setter: str, space: Space = Space.GM) -> None:
        self.role, self.dtype, self.setter, self.space = role, dtype, setter, space
        self.address: Any = -1
        self.size: Any = 0
        self._staged_at: Any = 0
        self._staged_size: Any = 0

    def set(self, tensor: object, mailbox: Mailbox | None) -> None:
        if not isinstance(tensor, GlobalTensor | LocalTensor) or tensor.space is not self.space:
            raise Fault(
                Kind.TYPE,
                f"{self.setter} got {describe(tensor)}, but this Matmul's {self.role} lies in "
                f"{self.space.name}; pass a tensor that lies there, or change its MatmulType",
            )
        require_dtype(tensor, self.dtype, self.role)
        self.size = saved(tensor.get_size(), f"{self.role.lower()}_size")
        address = tensor.address
        if isinstance(tensor, LocalTensor) and self.space is Space.UB:
            address = self._stage(tensor, mailbox)
        self.address = saved(address, f"{self.role.lower()}_address")

    @jit
    def _stage(self, tensor: LocalTensor, mailbox: Mailbox | None) -> Any:
        if mailbox is None:
            raise Fault(
                Kind.TYPE,
                f"only a vector core can send {tensor.name} from UB; use a mixed kernel, and call "
                "register_matmul first",
            )
        require(self.size > 0, Kind.RANGE, f"{tensor.name} has no size; give it one")
        if self.size > self._staged_size:
            self._staged_at = mailbox.reserve(self.dtype.bytes(self.size))
            self._staged_size = self.size
        mailbox.stage(self._staged_at, tensor)
        return self._staged_at

    def span(self, start: Int, length: Int, needed: Bool = True) -> Any:
        """The address of `length` elements, from element `start`."""
        require(
            select(needed, self.address != -1, True),
            Kind.UNINITIALIZED,
            f"this Matmul has no {self.role}; call {self.setter} first",
        )
        require_reach(self.size * needed, start + length, self.role)
        return self.address + byte_offset(start, self.dtype)
