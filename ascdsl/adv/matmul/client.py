"""The high-level Matmul."""

from __future__ import annotations

from typing import Any, NoReturn

from ascdsl.adv.enums import CubeFormat, LayoutMode, MatmulPolicy, ScheduleType
from ascdsl.adv.matmul.config import MatmulConfig, MatmulType, check_types, refuse
from ascdsl.adv.matmul.delivery import Delivery, Destination, OnCubeCore, ThroughMailbox
from ascdsl.adv.matmul.feed import tensor_at
from ascdsl.adv.matmul.inputs import require_dtype
from ascdsl.adv.matmul.mailbox import Mailbox, cube_reaches_ub
from ascdsl.adv.matmul.product import Product
from ascdsl.adv.matmul.static_tiling import MatmulApiStaticTiling
from ascdsl.adv.matmul.worker import TRIANGULAR, Option, Request, Worker, tile_count, tile_origin
from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import at_exit, get_target, requested_kind, require
from ascdsl.language.context import current
from ascdsl.language.core import GlobalAddress, GlobalTensor, LocalTensor, ascend_is_aic
from ascdsl.language.scalars import Bool, Int, Scalar, ceildiv, expression, minimum, round_up, saved
from ascdsl.runtime import jit
from ascdsl.tiles.matrices import square
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import KernelKind, Space
from ascdsl_isa.machine.granules import FRACTAL

_UNMODELLED_CALLS = (
    "async_get_tensor_c",
    "get_batch_tensor_c",
    "get_offset_c",
    "wait_get_tensor_c",
)


class Matmul(Product):
    """C = A @ B + bias for one core's part of C, of any size. `register_matmul` makes it ready."""

    @ascendc(
        "ascdsl::library::Matmul(a, b, c, bias, matmul_config: MatmulApiStaticTiling, "
        "matmul_policy: MatmulPolicy)"
    )
    def __init__(
        self,
        a: MatmulType,
        b: MatmulType,
        c: MatmulType,
        bias: MatmulType | None = None,
        matmul_config: MatmulConfig | MatmulApiStaticTiling | None = None,
        matmul_policy: MatmulPolicy | int = MatmulPolicy.MatmulPolicy,
    ) -> None:
        # In C++ the bias is like C unless it is stated, so it is checked only if it is set.
        check_types(a, b, c, None if current().is_routine else bias, get_target())
        super().__init__(a, b, c, bias, matmul_config or MatmulConfig())
        self._config.refuse_unmodelled()
        refuse(matmul_policy not in list(MatmulPolicy), "this matmul_policy", "use a MatmulPolicy")
        splits = c.dtype is dtypes.float32 and c.format == CubeFormat.NZ and c.space is Space.GM
        if self._config.is_enable_channel_split and not splits:
            raise Fault(Kind.TYPE, "is_enable_channel_split needs C as float32 Nz in GM")
        self._policy = MatmulPolicy(matmul_policy)
        to_ub = (
            c.space is Space.UB and cube_reaches_ub() and requested_kind() is not KernelKind.CUBE
        )
        self.worker = Worker(self._types, self._bias.dtype, self._config, self._policy, to_ub)
        if self.worker.splits_rows and not (to_ub and self.worker.shared):
            raise Fault(
                Kind.TYPE,
                "SplitMMatmulPolicy needs two vector cores of dav-3510, ib_share on A and B, and "
                "C in UB",
            )
        partial = self._config.is_partial_output and self.worker.companion
        refuse(bool(partial), "is_partial_output with scales or indices", "turn it off")
        self._delivery = Delivery(self.worker)
        self._taken: Any = False
        self._batches: tuple[Any, Any] = (1, 1)
        self._tiles_at: Any = 0

    @property
    def on_cube_core(self) -> bool:
        """Whether the cube core runs this Matmul's calls itself, without a vector core."""
        return isinstance(self._delivery, OnCubeCore)

    def connect(self, mailbox: Mailbox | None = None, number: int = 0) -> None:
        """Part of `register_matmul`. Without a mailbox, the cube core runs the calls itself."""
        self._mailbox = mailbox
        if mailbox is None:
            self._delivery = OnCubeCore(self.worker, self.worker.writes_ub)
            self._end_with_the_kernel()
        else:
            dual = self._config.enable_mix_dual_master
            refuse(dual, "enable_mix_dual_master in a mixed kernel", "use a MatmulImpl")
            self._delivery = ThroughMailbox(self.worker, mailbox, number)

    def _end_with_the_kernel(self) -> None:
        at_exit(self.worker.close)

    @ascendc(
        "Iterate<sync>(en_partial_sum=) -> Bool",
        "Iterate<sync, T=local_c_matrix>(en_partial_sum, local_c_matrix) -> Bool",
    )
    def iterate(
        self,
        en_partial_sum: Bool = False,
        sync: bool = True,
        local_c_matrix: LocalTensor | None = None,
    ) -> Iteration:
        """Moves to the next base_m x base_n tile, and tells whether there is one.

        Write `while matmul.iterate():`, or `with matmul.iterate() as count:`, which is a loop too.
        With `en_partial_sum`, the product is added to the previous tile, which is still in L0C.
        If C lies at CO1, the tile goes to `local_c_matrix`, and the kernel stores it itself.
        """
        self._check_l0c(local_c_matrix)
        refuse(self._policy in TRIANGULAR, "iterate with a triangular policy", "use iterate_all")
        outer = self._config.schedule_type == ScheduleType.OUTER_PRODUCT
        refuse(outer, "iterate with OUTER_PRODUCT", "use iterate_all")
        if not self.on_cube_core:
            what = "en_partial_sum on a vector core"
            refuse(en_partial_sum, what, "use a MatmulImpl, or add in GM with en_atomic=1")
        return Iteration(self, en_partial_sum, local_c_matrix)

    def _check_l0c(self, tensor: LocalTensor | None) -> None:
        c = self.worker.c_type
        if tensor is None and c.space is not Space.L0C:
            return
        in_l0c = isinstance(tensor, LocalTensor) and tensor.space is c.space is Space.L0C
        if not (tensor is not None and in_l0c and self.on_cube_core):
            raise Fault(
                Kind.TYPE,
                "local_c_matrix is a tensor at CO1, for a Matmul on a cube core whose C lies at "
                "CO1; such a Matmul needs one in each iterate",
            )
        require_dtype(tensor, c.dtype, "C")

    @ascendc("GetTensorC<sync>(tensor, en_atomic=, en_sequential_write=) -> None")
    @jit
    def get_tensor_c(
        self,
        tensor: Destination | None = None,
        en_atomic: Int = 0,
        en_sequential_write: Bool = False,
        sync: bool = True,
        optional_tensor: None = None,
    ) -> GlobalTensor | None:
        """Writes the current tile of C.

        The tile goes to its place in this core's part of C. With `en_sequential_write`, it goes to
        the start of the tensor, without gaps.

        Without `sync`, each further call moves on to the next tile itself. Without a tensor, the
        tile is written without gaps to the space from `set_workspace`, and returned.
        """
        refuse(optional_tensor is not None, "optional_tensor", "write to UB, then copy to GM")
        if not sync and self._taken:
            self._advance()
        require(
            self._tile >= 0 and not self._taken,
            Kind.DEADLOCK,
            "get_tensor_c has no tile to wait for; call it once after each iterate() that is true",
        )
        self._taken = True
        dst = self._tile_in_workspace() if tensor is None else tensor
        dense = tensor is None or en_sequential_write
        if self.worker.splits_rows:
            require(dense, Kind.TYPE, "with SplitMMatmulPolicy, turn on en_sequential_write")
        row, column, request = self._tile_request()
        pitch = self._dense_pitch(request.m, request.n) if dense else self._pitch(dst)
        start = 0 if dense else self.worker.c_format(pitch).offset(row, column)
        request = request._replace(c_pitch=pitch, atomic=en_atomic)
        self._delivery.deliver(request, self._placed_tiling(), dst, start, begun=True)
        return dst if tensor is None else None  # type: ignore[return-value]

    @ascendc(
        "IterateAll<sync>(tensor, en_atomic=, en_sequential_write=, wait_iterate_all=, fake_msg=)"
    )
    def iterate_all(
        self,
        tensor: Destination,
        en_atomic: Int = 0,
        sync: bool = True,
        en_sequential_write: Bool = False,
        wait_iterate_all: Bool = False,
        fake_msg: Bool = False,
    ) -> None:
        """Computes all of this core's part of C.

        An `en_atomic` of 1 adds to C, 2 keeps the maximum, and 3 keeps the minimum.

        Without `sync`, a vector core continues at once, and waits in `wait_iterate_all`. With
        `fake_msg` nothing is computed.
        """
        self._whole_share(tensor, 0, en_atomic, sync, (0, 0, 0), en_sequential_write, fake_msg)

    @ascendc("WaitIterateAll()", "WaitIterateBatch()")
    def wait_iterate_all(self) -> None:
        """Waits for an `iterate_all` or `iterate_batch` that was called without `sync`."""
        self._delivery.wait()

    @ascendc("SetBatchNum(batch_a, batch_b)")
    def set_batch_num(self, batch_a: Int, batch_b: Int) -> None:
        """Sets the batch sizes for the form of `iterate_batch` that a cube-only kernel uses."""
        self._batches = batch_a, batch_b

    def iterate_batch(self, tensor: Destination, *args: Any, **kwargs: Any) -> None:
        """Multiplies `batch_a` by `batch_b` matrices.

        The matrices of the shorter batch are repeated.

        The call is `(tensor, batch_a, batch_b, en_sequential_write, ...)`, or in a cube-only
        kernel `(tensor, en_partial_sum, en_atomic, en_sequential_write, ...)`.
        """
        if self.on_cube_core and "batch_a" not in kwargs:
            self._iterate_set_batch(tensor, *args, **kwargs)
        else:
            self._iterate_batch(tensor, *args, **kwargs)

    @ascendc(
        "IterateNBatch<sync, wait_iterate_batch>(batch_loop, batch_a, batch_b, "
        "en_sequential_write, matrix_stride_a=, matrix_stride_b=, matrix_stride_c=, "
        "en_partial_sum=, en_atomic=)"
    )
    @jit
    def iterate_n_batch(
        self,
        batch_loop: Int,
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
        """Multiplies `batch_loop` consecutive batches. C goes to the space from `set_workspace`."""
        require(
            self._config.is_n_batch, Kind.TYPE, "iterate_n_batch needs is_n_batch in the config"
        )
        batch = batch_a, batch_b, en_sequential_write, matrix_stride_a, matrix_stride_b
        rest = matrix_stride_c, en_partial_sum, en_atomic, sync
        for number in range(batch_loop):
            self._iterate_batch(self._workspace("iterate_n_batch"), *batch, *rest, number=number)

    wait_iterate_batch = wait_iterate_all

    @ascendc("SetWorkspace(addr: GlobalAddress)")
    def set_workspace(self, addr: GlobalTensor | GlobalAddress, size: Int | None = None) -> None:
        """Gives space for the tiles that `get_tensor_c` returns when it is given no tensor."""
        self._tiles_at = addr.address

    @ascendc("SetLocalWorkspace(tmp_buffer)")
    def set_local_workspace(self, tmp_buffer: LocalTensor) -> None:
        """Only older chips need this scratch space, so it is not used."""

    def set_user_def_info(self, tiling_ptr: Int | GlobalAddress) -> None:
        """Only callbacks read this, and a Matmul here has none."""

    def set_self_define_data(self, data_ptr: Int | GlobalAddress) -> None:
        """Only callbacks read this, and a Matmul here has none."""

    @ascendc("SetSubBlockIdx(sub_block_idx)")
    def set_sub_block_idx(self, sub_block_idx: Int) -> None:
        """On a cube core, chooses the vector core whose UB receives results."""
        if isinstance(self._delivery, OnCubeCore):
            self._delivery.sub_block = sub_block_idx

    @ascendc("End()")
    def end(self) -> None:
        """Frees the cube core's buffers and flags for another Matmul, or for the kernel itself."""
        self._delivery.end()
        self._tile = -1

    def __getattr__(self, name: str) -> NoReturn:
        refuse(name in _UNMODELLED_CALLS, f"Matmul.{name}", "use iterate or iterate_all")
        raise AttributeError(f"a Matmul has no {name!r}", name=name, obj=self)

    @jit
    def _advance(self, partial_sum: Bool = False, into: LocalTensor | None = None) -> None:
        require(self._k > 0, Kind.UNINITIALIZED, "this Matmul has no tiling; call init(tiling)")
        tiles = tile_count(self._m, self._n, self._tiling) * self._parts()
        several = into is None and partial_sum and tiles > 1
        refuse(several, "en_partial_sum of several tiles", "make the share one")
        self._tile += 1
        self._taken = False
        if self._tile == tiles:
            self._tile = -1
        elif into is not None:
            request = self._tile_request()[2]
            padded = round_up(request.m, square(self._a.dtype)) != round_up(request.m, FRACTAL)
            refuse(padded, f"a tile of {request.m} rows at CO1", "use a multiple of 64")
            if ascend_is_aic():
                self.worker.multiply(request, self._placed_tiling(), partial_sum, True, into)
        elif self.on_cube_core:
            self._delivery.begin_tile(self._tile_request()[2], self._placed_tiling(), partial_sum)

    def _tile_request(self) -> tuple[Any, Any, Request]:
        tiling, n_first = self._tiling, self._options[Option.N_FIRST]
        tile, part_of_k = self._tile, None
        if self._config.is_partial_output:
            refuse(self._options[Option.BIAS], "a bias with is_partial_output", "add it later")
            tile, first = tile // self._parts(), tile % self._parts() * tiling.base_k
            part_of_k = first, minimum(tiling.base_k, self._k - first)
        row, column = tile_origin(tile, self._m, self._n, tiling, n_first)
        row, column = saved(row, "row"), saved(column, "column")
        m = saved(minimum(tiling.base_m, self._m - row), "m")
        n = saved(minimum(tiling.base_n, self._n - column), "n")
        fresh = self._tile == 0
        return row, column, self._request(row, column, m, n, fresh=fresh, part_of_k=part_of_k)

    def _parts(self) -> Any:
        """How many results `iterate` gives for one tile."""
        return ceildiv(self._k, self._tiling.base_k) if self._config.is_partial_output else 1

    @ascendc("TakeTile<sync>(en_atomic)")
    def _take_tile(self, en_atomic: Int, sync: bool) -> Int:
        """`get_tensor_c` without a tensor. Returns the tile's byte offset in the workspace."""
        tile: Any = self.get_tensor_c(None, en_atomic, sync=sync)
        offset: Int = tile.address - self._tiles_at
        return offset

    def _workspace(self, call: str) -> GlobalTensor:
        require(
            self._tiles_at != 0,
            Kind.UNINITIALIZED,
            f"{call} has no tensor, so it needs a workspace; call set_workspace first",
        )
        return tensor_at(self._tiles_at, self.worker.c_type.dtype, "workspace")

    def _tile_in_workspace(self) -> GlobalTensor:
        return self._workspace("get_tensor_c")[
            self._tile * self._tiling.base_m * self._tiling.base_n
        ]

    def _dense_pitch(self, m: Int, n: Int) -> Any:
        """The pitch of a matrix C of this size."""
        c = self.worker.c_type
        if c.format in (CubeFormat.NZ, CubeFormat.COLUMN_MAJOR):
            return round_up(m, FRACTAL) if c.format == CubeFormat.NZ else m
        return round_up(n, c.dtype.c0) if c.format == CubeFormat.ND_ALIGN else n

    def _pitch(self, tensor: Destination) -> Any:
        if not isinstance(tensor, GlobalTensor):
            return self._dense_pitch(self._m, self._n)
        if self.worker.c_type.format == CubeFormat.NZ and not self._config.is_enable_channel_split:
            return self._org_m  # the vendor's code does not round this one up
        return self._layouts[2].pitch(self._dense_pitch(self._org_m, self._org_kc))

    @jit
    def _whole_share(
        self,
        tensor: Destination,
        start: Int,
        atomic: Int,
        sync: bool,
        batch: tuple[Int, Int, Int],
        dense: Bool = False,
        skip: Bool = False,
    ) -> None:
        tiling = self._tiling
        by_tiles = self._config.is_partial_output or self.worker.splits_rows
        refuse(by_tiles, "a whole share with is_partial_output or SplitM", "use iterate")
        several_tiles = dense and tile_count(self._m, self._n, tiling) > 1
        refuse(several_tiles, "en_sequential_write of several tiles at once", "turn it off")
        request = self._request(0, 0, self._m, self._n, batch)
        if self._m > 0 and self._n > 0 and not skip:
            pitch = self._dense_pitch(self._m, self._n) if dense else self._pitch(tensor)
            request = request._replace(c_pitch=pitch, atomic=atomic)
            self._delivery.deliver(request, self._placed_tiling(), tensor, start, sync=sync)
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

    @ascendc(
        "IterateBatch<sync, wait_iterate_batch>(tensor, batch_a, batch_b, en_sequential_write, "
        "matrix_stride_a=, matrix_stride_b=, matrix_stride_c=, en_partial_sum=, en_atomic=)"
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
        number: Int = 0,
    ) -> None:
        """`number` batches come before this one."""
        refuse(en_partial_sum, "en_partial_sum", "add the products in GM with en_atomic=1")
        refuse(matrix_stride_c, "matrix_stride_c, which is reserved,", "leave it at 0")
        several_tiles = en_sequential_write and tile_count(self._m, self._n, self._tiling) > 1
        refuse(several_tiles, "en_sequential_write of several tiles a matrix", "turn it off")
        left, right, result = self._layouts
        if result.mode > LayoutMode.NORMAL:
            fewer = result.heads < max(left.heads, right.heads)
            refuse(fewer, "a sum over the G axis", "give C the G of its operands")
        count = max(batch_a, batch_b)
        require(
            min(batch_a, batch_b) > 0 and count % min(batch_a, batch_b) == 0,
            Kind.RANGE,
            f"batch_a is {batch_a} and batch_b {batch_b}; one must be a multiple of the other",
        )
        a_size, b_size = self._stored_size(self._a), self._stored_size(self._b)
        rows = self._org_m if tensor.space is Space.GM else self._m
        columns = self._org_kc if tensor.space is Space.GM else self._n
        lines, _, distance = self.worker.c_format(self._pitch(tensor)).runs(rows, columns)
        for index in range(count):
            a_index, b_index = index * batch_a // count, index * batch_b // count
            a_start = left.place(number * batch_a, a_index, matrix_stride_a, a_size)
            b_start = right.place(number * batch_b, b_index, matrix_stride_b, b_size)
            c_start = index * lines * distance
            if tensor.space is Space.GM:
                c_start = result.start(number * count + index, lines * distance)
            bias_start = (number * count + index * self._config.is_bias_batch) * self._org_n
            batch = (a_start, b_start, bias_start)
            self._whole_share(tensor, c_start, en_atomic, sync, batch)


class MatmulImpl(Matmul):
    """A Matmul that the cube core runs itself, also in a mixed kernel. `init` makes it ready.

    It needs no `register_matmul` and no workspace. The kernel orders it against its vector cores
    with cross-core flags.
    """

    @ascendc()
    def __init__(
        self,
        a: MatmulType,
        b: MatmulType,
        c: MatmulType,
        bias: MatmulType | None = None,
        matmul_config: MatmulConfig | MatmulApiStaticTiling | None = None,
        matmul_policy: MatmulPolicy | int = MatmulPolicy.MatmulPolicy,
    ) -> None:
        super().__init__(a, b, c, bias, matmul_config, matmul_policy)
        self.connect()


class Iteration(Scalar):
    """Whether there is a next tile. In a `with` statement it loops over the remaining tiles."""

    __slots__ = ("_into", "_matmul")

    def __init__(self, matmul: Matmul, partial_sum: Bool, into: LocalTensor | None) -> None:
        self._matmul, self._into = matmul, into
        matmul._advance(partial_sum, into)
        super().__init__(expression(self.__repeat__()))

    def __repeat__(self) -> Any:
        return self._matmul._tile >= 0

    def __enter__(self) -> Any:
        return self._matmul._tile

    def __exit__(self, *exception: object) -> None:
        self._matmul._advance(into=self._into)
