"""The high-level Matmul."""

from __future__ import annotations

from typing import Any, NoReturn

from ascdsl.adv.enums import CubeFormat
from ascdsl.adv.matmul.config import MatmulConfig, MatmulType, check_types, refuse
from ascdsl.adv.matmul.delivery import Delivery, Destination
from ascdsl.adv.matmul.mailbox import Mailbox, cube_reaches_ub, serve
from ascdsl.adv.matmul.product import Product
from ascdsl.adv.matmul.worker import Option, Worker, tile_count, tile_origin
from ascdsl.adv.tiling import TCubeTiling
from ascdsl.language import builder
from ascdsl.language.builder import get_target, requested_kind, require
from ascdsl.language.core import GlobalAddress, GlobalTensor, ascend_is_aic
from ascdsl.language.core.synchronisation import before_sync_all
from ascdsl.language.scalars import Bool, Int, Scalar, expression, select
from ascdsl.queues import TPipe
from ascdsl.runtime import jit
from ascdsl.tiles.matrices import round_up
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import KernelKind, Space

MAX_MATMULS = 4
_UNMODELLED_CALLS = (
    "async_get_tensor_c",
    "get_batch_tensor_c",
    "get_offset_c",
    "iterate_n_batch",
    "set_self_define_data",
    "set_sparse_index",
    "set_user_def_info",
    "wait_get_tensor_c",
)


class Matmul(Product):
    """C = A @ B + bias for one core's share, of any size. `register_matmul` makes it ready."""

    def __init__(
        self,
        a: MatmulType,
        b: MatmulType,
        c: MatmulType,
        bias: MatmulType | None = None,
        matmul_config: MatmulConfig | None = None,
        matmul_policy: int = 0,
    ) -> None:
        config = matmul_config or MatmulConfig()
        config.refuse_unmodelled()
        refuse(matmul_policy, "a matmul_policy", "leave it out")
        check_types(a, b, c, bias, get_target())
        super().__init__(a, b, c, bias, config)
        to_ub = c.position.space is Space.UB and cube_reaches_ub()
        worker = Worker(a, b, c.dtype, self._bias.dtype, config.en_unit_flag, to_ub)
        self._delivery = Delivery(worker, c)
        self._taken: Any = False
        self._batches: tuple[Any, Any] = (1, 1)

    def iterate(
        self, en_partial_sum: Bool = False, sync: bool = True, local_c_matrix: None = None
    ) -> Iteration:
        """Moves to the next base_m x base_n tile, and tells whether there is one.

        Write `while matmul.iterate():`, or `with matmul.iterate() as count:`, which is a loop too.
        """
        refuse(en_partial_sum, "en_partial_sum", "add the products in GM with en_atomic=1")
        refuse(local_c_matrix is not None, "local_c_matrix", "take tiles with get_tensor_c")
        return Iteration(self)

    @jit
    def get_tensor_c(
        self,
        tensor: Destination | None = None,
        en_atomic: Int = 0,
        en_sequential_write: Bool = False,
        sync: bool = True,
        optional_tensor: None = None,
    ) -> None:
        """Writes the current tile to its place in this core's share, or densely from the start.

        Without `sync`, each further call moves on to the next tile itself.
        """
        refuse(tensor is None, "get_tensor_c without a tensor", "give it one in GM or UB")
        refuse(optional_tensor is not None, "optional_tensor", "write to UB, then copy to GM")
        if not sync and self._taken:
            self._advance()
        require(
            self._tile >= 0 and not self._taken,
            Kind.DEADLOCK,
            "get_tensor_c has no tile to wait for; call it once after each iterate() that is true",
        )
        self._taken = True
        tiling, n_first = self._tiling, self._options[Option.N_FIRST]
        row, column = tile_origin(self._tile, self._m, self._n, tiling, n_first)
        m, n = min(tiling.base_m, self._m - row), min(tiling.base_n, self._n - column)
        pitch = self._padded(n) if en_sequential_write else self._pitch(tensor)
        start = 0 if en_sequential_write else row * pitch + column
        request = self._request(row, column, m, n)._replace(c_pitch=pitch, atomic=en_atomic)
        self._delivery.deliver(request, tiling, tensor, start, fresh=self._tile == 0)

    def iterate_all(
        self,
        tensor: Destination,
        en_atomic: Int = 0,
        sync: bool = True,
        en_sequential_write: Bool = False,
        wait_iterate_all: Bool = False,
        fake_msg: Bool = False,
    ) -> None:
        """Computes this core's whole share. `en_atomic` 1, 2 and 3 add, or keep the max or min.

        Without `sync`, a vector core goes on at once, until `wait_iterate_all`.
        """
        refuse(en_sequential_write, "en_sequential_write here", "use iterate and get_tensor_c")
        refuse(fake_msg, "fake_msg", "let this core skip the call")
        self._whole_share(tensor, 0, en_atomic, sync, (0, 0, 0))

    def wait_iterate_all(self) -> None:
        self._delivery.wait()

    def set_batch_num(self, batch_a: Int, batch_b: Int) -> None:
        """The batch for the form of `iterate_batch` that a cube-only kernel uses."""
        self._batches = batch_a, batch_b

    def iterate_batch(self, tensor: Destination, *args: Any, **kwargs: Any) -> None:
        """Multiplies `batch_a` by `batch_b` matrices. The shorter batch repeats each of its own.

        The call is `(tensor, batch_a, batch_b, en_sequential_write, ...)`, or in a cube-only
        kernel `(tensor, en_partial_sum, en_atomic, en_sequential_write, ...)`.
        """
        if requested_kind() is KernelKind.CUBE and "batch_a" not in kwargs:
            self._iterate_set_batch(tensor, *args, **kwargs)
        else:
            self._iterate_batch(tensor, *args, **kwargs)

    wait_iterate_batch = wait_iterate_all

    def set_workspace(self, addr: GlobalTensor | GlobalAddress, size: Int | None = None) -> None:
        """Room for tiles that wait to be taken. None do here: each is computed when it is taken."""

    def end(self) -> None:
        """Frees the cube core's buffers and flags for another Matmul, or for the kernel itself."""
        self._delivery.end()
        self._tile = -1

    def __getattr__(self, name: str) -> NoReturn:
        refuse(name in _UNMODELLED_CALLS, f"Matmul.{name}", "use iterate or iterate_all")
        raise AttributeError(f"a Matmul has no {name!r}", name=name, obj=self)

    @jit
    def _advance(self) -> None:
        require(self._k > 0, Kind.UNINITIALIZED, "this Matmul has no tiling; call init(tiling)")
        self._tile += 1
        self._taken = False
        if self._tile == tile_count(self._m, self._n, self._tiling):
            self._tile = -1

    def _padded(self, width: Int) -> Any:
        c = self._types[2]
        return round_up(width, c.dtype.c0) if c.format == CubeFormat.ND_ALIGN else width

    def _pitch(self, tensor: Destination | None) -> Any:
        return self._padded(self._org_kc if isinstance(tensor, GlobalTensor) else self._n)

    @jit
    def _whole_share(
        self, tensor: Destination, start: Int, atomic: Int, sync: bool, batch: tuple[Int, Int, Int]
    ) -> None:
        request = self._request(0, 0, self._m, self._n, batch)
        if self._m > 0 and self._n > 0:
            request = request._replace(c_pitch=self._pitch(tensor), atomic=atomic)
            self._delivery.deliver(request, self._tiling, tensor, start, fresh=True, sync=sync)
        self._tile = -1

    def _iterate_set_batch(
        self,
        tensor: Destination,
        en_partial_sum: Bool,
        en_atomic: Int,
        en_sequential_write: Bool,
        matrix_stride_a: Int = 0,
        matrix_stride_b: Int = 0,
        matrix_stride_c: Int = 0,
        sync: bool = True,
    ) -> None:
        strides = matrix_stride_a, matrix_stride_b, matrix_stride_c
        self._iterate_batch(
            tensor, *self._batches, en_sequential_write, *strides, en_partial_sum, en_atomic, sync
        )

    @jit
    def _iterate_batch(
        self,
        tensor: Destination,
        batch_a: Int,
        batch_b: Int,
        en_sequential_write: Bool,
        matrix_stride_a: Int = 0,
        matrix_stride_b: Int = 0,
        matrix_stride_c: Int = 0,
        en_partial_sum: Bool = False,
        en_atomic: Int = 0,
        sync: bool = True,
        wait_iterate_batch: Bool = False,
    ) -> None:
        refuse(en_partial_sum, "en_partial_sum", "add the products in GM with en_atomic=1")
        refuse(matrix_stride_c, "matrix_stride_c, which is reserved,", "leave it at 0")
        several_tiles = en_sequential_write and tile_count(self._m, self._n, self._tiling) > 1
        refuse(several_tiles, "en_sequential_write of several tiles a matrix", "turn it off")
        count = max(batch_a, batch_b)
        require(
            min(batch_a, batch_b) > 0 and count % min(batch_a, batch_b) == 0,
            Kind.RANGE,
            f"batch_a is {batch_a} and batch_b {batch_b}; one must be a multiple of the other",
        )
        a_stride = matrix_stride_a or self._org_m * self._org_ka
        b_stride = matrix_stride_b or self._org_kb * self._org_n
        c_stride = self._pitch(tensor) * (self._org_m if tensor.space is Space.GM else self._m)
        for index in range(count):
            a_start = index * batch_a // count * a_stride
            b_start = index * batch_b // count * b_stride
            bias_start = index * self._org_n if self._config.is_bias_batch else 0
            batch = (a_start, b_start, bias_start)
            self._whole_share(tensor, index * c_stride, en_atomic, sync, batch)


class Iteration(Scalar):
    """Whether there is a next tile. In a `with` statement it loops over the remaining tiles."""

    __slots__ = ("_matmul",)

    def __init__(self, matmul: Matmul) -> None:
        self._matmul = matmul
        matmul._advance()
        super().__init__(expression(self.__repeat__()))

    def __repeat__(self) -> Any:
        return self._matmul._tile >= 0

    def __enter__(self) -> Any:
        return self._matmul._tile

    def __exit__(self, *exception: object) -> None:
        self._matmul._advance()


@jit
def register_matmul(
    pipe: TPipe,
    workspace: GlobalAddress,
    matmul: Matmul,
    tiling: TCubeTiling | None = None,
    *more: Matmul | TCubeTiling,
) -> None:
    """Makes Matmuls ready: `register_matmul(pipe, workspace, mm1, tiling1, mm2, tiling2)`.

    Unless the kernel is cube-only, its cube core does not return from this call. It serves the
    vector cores, through `workspace`, until they end.
    """
    pairs = _checked_pairs(pipe, workspace, (matmul, tiling, *more))
    mailbox = None
    if requested_kind() is not KernelKind.CUBE:
        _claim_cube_core()
        if ascend_is_aic():
            serve(workspace, [each._delivery.worker for each, _ in pairs])
            builder.exit_kernel()
        mailbox = Mailbox(workspace)
        before_sync_all(mailbox.rest)
        builder.at_exit(mailbox.close)
    for number, (each, its_tiling) in enumerate(pairs, start=1):
        each._delivery.connect(mailbox, number)
        if its_tiling is not None:
            each.init(its_tiling)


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
