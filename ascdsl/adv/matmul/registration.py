"""`register_matmul`, which divides the work of a kernel between its cube and vector cores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ascdsl.adv.matmul.client import Matmul
from ascdsl.adv.matmul.mailbox import Mailbox, reads_l1, serve
from ascdsl.adv.matmul.tscm import CopySender
from ascdsl.adv.tiling import TCubeTiling
from ascdsl.language import builder
from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import requested_kind, require
from ascdsl.language.copy.copies import ToCubeCore
from ascdsl.language.core import GlobalAddress, ascend_is_aic
from ascdsl.language.scalars import select
from ascdsl.queues import TPipe
from ascdsl.runtime import jit
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import KernelKind

MAX_MATMULS = 4


@ascendc()
@jit
def register_matmul(
    pipe: TPipe,
    workspace: GlobalAddress,
    matmul: Matmul,
    tiling: TCubeTiling | None = None,
    *more: Matmul | TCubeTiling | None,
) -> None:
    """Makes Matmuls ready: `register_matmul(pipe, workspace, mm1, tiling1, mm2, tiling2)`.

    Unless the kernel is cube-only, its cube core does not return from this call. It serves the
    vector cores, through `workspace`, until they end.
    """
    pairs = _checked_pairs(pipe, workspace, (matmul, tiling, *more))
    connect(workspace, [each for each, _ in pairs])
    for each, its_tiling in pairs:
        if its_tiling is None:
            each.init_if_static()
        else:
            each.init(its_tiling)


@ascendc("ascdsl::library::Connect(workspace, matmuls[count], count: int)")
@jit
def connect(workspace: GlobalAddress, matmuls: Sequence[Matmul]) -> bool:
    """Returns True, unless this core has served the others and ends."""
    clients = [each for each in matmuls if not each.on_cube_core]
    mailbox = None
    if clients and requested_kind() is not KernelKind.CUBE:
        _claim_cube_core()
        if ascend_is_aic():
            serve(workspace, [each.worker for each in clients])
            builder.exit_kernel()
        mailbox = builder.shared(_CubeCore).mailbox = Mailbox(workspace)
        builder.at_exit(mailbox.close)
        if reads_l1([each.worker for each in clients]):
            builder.shared(ToCubeCore).sender = CopySender(mailbox)
    for number, each in enumerate(clients, start=1):
        each.connect(mailbox, number)
    return True


def _checked_pairs(pipe: object, workspace: object, given: tuple[Any, ...]) -> list[Any]:
    matmuls = given[::2]
    if not (
        isinstance(pipe, TPipe)
        and isinstance(workspace, GlobalAddress)
        and all(isinstance(each, Matmul) for each in matmuls)
        and len(given) % 2 == 0
        and len(matmuls) <= MAX_MATMULS
    ):
        raise Fault(
            Kind.TYPE,
            "register_matmul takes a TPipe, a pointer to the workspace, and then up to "
            f"{MAX_MATMULS} Matmuls, each followed by its tiling",
        )
    return list(zip(matmuls, given[1::2], strict=True))


class _CubeCore:
    def __init__(self) -> None:
        self.serving: Any = False
        self.mailbox: Mailbox | None = None


def _claim_cube_core() -> None:
    if requested_kind() is KernelKind.VECTOR:
        raise Fault(Kind.TYPE, "a Matmul needs a cube core; remove the kernel's kernel_type")
    cube_core = builder.shared(_CubeCore)
    require(
        select(cube_core.serving, False, True),
        Kind.DEADLOCK,
        "the cube core never leaves the first register_matmul; register all Matmuls in one call, "
        "as register_matmul(pipe, workspace, mm1, tiling1, mm2, tiling2)",
    )
    cube_core.serving = True
