"""The product that a Matmul has been told to compute, and requests for parts of it."""

from __future__ import annotations

from typing import Any

from ascdsl.adv.matmul.config import MatmulConfig, MatmulType
from ascdsl.adv.matmul.shapes import BlockTiling, bias_dtypes, conversion, sum_dtype
from ascdsl.adv.matmul.worker import Option, Request
from ascdsl.adv.tiling import TCubeTiling, block_tiling
from ascdsl.language.builder import get_target, requested_kind, require
from ascdsl.language.core import GlobalTensor, LocalTensor
from ascdsl.language.scalars import Bool, Int, Number, describe, integer, saved, select, truth
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import KernelKind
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
        "offset, and give a core at the edge its smaller share with set_tail",
    )


class _Input:
    def __init__(self, role: str, dtype: DType, setter: str) -> None:
        self.role, self.dtype, self.setter = role, dtype, setter
        self._address: Any = 0
        self._size: Any = 0

    def set(self, tensor: object) -> None:
        if not isinstance(tensor, GlobalTensor):
            raise Fault(
                Kind.TYPE,
                f"{self.setter} got {describe(tensor)}, but only inputs in GM are modelled; pass a "
                "GlobalTensor",
            )
        require_dtype(tensor, self.dtype, self.role)
        self._address = saved(tensor.address, f"{self.role.lower()}_address")
        self._size = saved(tensor.get_size(), f"{self.role.lower()}_size")

    def span(self, start: Int, length: Int, needed: Bool = True) -> Any:
        """The address of `length` elements, from element `start`."""
        require(
            select(needed, self._address != 0, True),
            Kind.UNINITIALIZED,
            f"this Matmul has no {self.role}; call {self.setter} first",
        )
        require_reach(self._size * needed, start + length, self.role)
        return self._address + start * self.dtype.sizeof()


class Product:
    """The setters of a Matmul."""

    def __init__(
        self,
        a: MatmulType,
        b: MatmulType,
        c: MatmulType,
        bias: MatmulType | None,
        config: MatmulConfig,
    ) -> None:
        self._types, self._config = (a, b, c), config
        like_c = c.dtype if c.dtype in bias_dtypes(a.dtype, get_target()) else sum_dtype(a.dtype)
        self._a = _Input("A", a.dtype, "set_tensor_a")
        self._b = _Input("B", b.dtype, "set_tensor_b")
        self._bias = _Input("bias", bias.dtype if bias else like_c, "set_bias")
        self._scales = _Input("quant_vector", dtypes.uint64, "set_quant_vector")
        self._scale: Any = 0
        self._options: dict[Option, Any] = dict.fromkeys(Option, False)
        self._tiling = BlockTiling(0, 0, 0)
        self._allows_bias: Any = False
        unset: Any = 0
        self._m = self._n = self._k = unset
        self._org_m = self._org_n = self._org_ka = self._org_kb = self._org_kc = unset
        self._tile: Any = -1
        """The number of the tile that `iterate` has reached."""

    def init(self, tiling: TCubeTiling) -> None:
        """Takes the tiling, and with it the shapes."""
        if not isinstance(tiling, TCubeTiling):
            raise Fault(Kind.TYPE, f"a Matmul needs a TCubeTiling, not {describe(tiling)}")
        require(
            (tiling.base_m | tiling.base_n | tiling.base_k) != 0,
            Kind.UNINITIALIZED,
            "the TCubeTiling is empty; fill it with get_tiling, and check that this returns 0",
        )
        block = block_tiling(tiling)
        self._tiling = BlockTiling(*map(saved, block, block._fields))
        self._allows_bias = tiling.is_bias != 0
        self._check_room(scales=False)
        self._options[Option.N_FIRST] = tiling.iterate_order == 1
        self.set_org_shape(tiling.m, tiling.n, tiling.k_a, tiling.k_b)
        self.set_single_shape(tiling.single_core_m, tiling.single_core_n, tiling.single_core_k)

    def set_org_shape(
        self,
        org_m: Int,
        org_n: Int,
        org_ka: Int,
        org_kb: Int | None = None,
        org_kc: Int | None = None,
    ) -> None:
        """The sizes of the whole matrices, which give their pitches. `org_kc` is that of C."""
        self._org_m, self._org_n = integer(org_m, "org_m"), integer(org_n, "org_n")
        self._org_ka = integer(org_ka, "org_ka")
        self._org_kb = org_ka if org_kb is None else org_kb
        self._org_kc = org_n if org_kc is None else select(org_kc > 0, org_kc, org_n)

    def set_single_shape(self, single_m: Int, single_n: Int, single_k: Int) -> None:
        """The sizes of this core's share."""
        for name, size, least in (("M", single_m, 0), ("N", single_n, 0), ("K", single_k, 1)):
            require(
                integer(size, f"this core's {name}") >= least,
                Kind.RANGE,
                f"this core's {name} is {size}, but it must be at least {least}; a core beyond "
                "used_core_num has no share, so let it skip the Matmul",
            )
        self._m, self._n, self._k = saved(single_m, "m"), saved(single_n, "n"), saved(single_k, "k")
        self._tile = -1

    def set_tail(self, tail_m: Int = -1, tail_n: Int = -1, tail_k: Int = -1) -> None:
        """The same as `set_single_shape`, with -1 for a size that stays."""
        pairs = zip((tail_m, tail_n, tail_k), (self._m, self._n, self._k), strict=True)
        self.set_single_shape(*(select(tail == -1, kept, tail) for tail, kept in pairs))

    def set_tensor_a(self, tensor: GlobalTensor, transpose: Bool = False) -> None:
        """A is M x K, or K x M if transposed."""
        self._set_operand(self._a, self._types[0], Option.A_TRANSPOSED, tensor, transpose)

    def set_tensor_b(self, tensor: GlobalTensor, transpose: Bool = False) -> None:
        """B is K x N, or N x K if transposed."""
        self._set_operand(self._b, self._types[1], Option.B_TRANSPOSED, tensor, transpose)

    def set_bias(self, tensor: GlobalTensor) -> None:
        """N values, which are added to every row."""
        require(
            self._allows_bias,
            Kind.RANGE,
            "the tiling's is_bias is 0, so it has no room for a bias; call enable_bias(True) "
            "before get_tiling",
        )
        self._bias.set(tensor)
        self._options[Option.BIAS] = True

    def disable_bias(self) -> None:
        self._options[Option.BIAS] = False

    def set_quant_scalar(self, quant_scalar: Int) -> None:
        """Scales every result as this 64-bit word of Fixpipe's prescribes."""
        self._set_scaling(per_column=False)
        self._scale = integer(quant_scalar, "quant_scalar")

    def set_quant_vector(self, quant_vector: GlobalTensor) -> None:
        """Scales each column as its own uint64 prescribes."""
        self._set_scaling(per_column=True)
        self._check_room(scales=True)
        self._scales.set(quant_vector)

    def set_hf32(self, enable_hf32: Bool = False, trans_mode: Number = 0) -> None:
        """Rounds float32 inputs to HF32: ties to even, or away from zero with `trans_mode` 1."""
        self._options[Option.HF32] = truth(enable_hf32)
        self._options[Option.HF32_TIES_AWAY] = truth(trans_mode)

    def _set_operand(
        self, operand: _Input, kind: MatmulType, option: Option, tensor: object, transpose: Bool
    ) -> None:
        require(
            select(transpose, kind.is_trans, True),
            Kind.TYPE,
            f"{operand.role} is given transposed, so its MatmulType needs is_trans=True",
        )
        operand.set(tensor)
        self._options[option] = truth(transpose)
        self._tile = -1

    def _set_scaling(self, per_column: bool) -> None:
        a, _, c = self._types
        if conversion(a.dtype, c.dtype, get_target(), scaled=True) is None:
            raise Fault(
                Kind.TYPE,
                f"{get_target().name} cannot scale products of {a.dtype} on their way to {c.dtype}",
            )
        self._options[Option.ONE_SCALE] = not per_column
        self._options[Option.COLUMN_SCALES] = per_column

    def _check_room(self, scales: bool) -> None:
        kind = requested_kind() or KernelKind.MIX_1_2
        room = {space: get_target().usable(space, kind) for space in get_target().sizes}
        self._tiling.check(self._a.dtype, room, self._allows_bias, scales)

    def _request(
        self, row: Int, column: Int, m: Int, n: Int, batch: tuple[Int, Int, Int] = (0, 0, 0)
    ) -> Request:
        """For m x n of this core's share, with C still to be filled in.

        `batch` has the offsets at which A, B and the bias start.
        """
        a, _, c = self._types
        on, k = self._options, self._k
        require(k > 0, Kind.UNINITIALIZED, "this Matmul has no tiling; call its init(tiling) first")
        if conversion(a.dtype, c.dtype, get_target()) is None:
            require(
                on[Option.ONE_SCALE] | on[Option.COLUMN_SCALES],
                Kind.UNINITIALIZED,
                f"products of {a.dtype} become {c.dtype} only with a scale; call set_quant_scalar "
                "or set_quant_vector first",
            )
        a_flipped, b_flipped = on[Option.A_TRANSPOSED], on[Option.B_TRANSPOSED]
        a_pitch = saved(select(a_flipped, self._org_m, self._org_ka), "a_pitch")
        b_pitch = saved(select(b_flipped, self._org_kb, self._org_n), "b_pitch")
        a_start = batch[0] + row * select(a_flipped, 1, a_pitch)
        b_start = batch[1] + column * select(b_flipped, b_pitch, 1)
        scales = self._scales.span(column, n, on[Option.COLUMN_SCALES])
        return Request(
            a=self._a.span(
                a_start, select(a_flipped, extent(k, m, a_pitch), extent(m, k, a_pitch))
            ),
            b=self._b.span(
                b_start, select(b_flipped, extent(n, k, b_pitch), extent(k, n, b_pitch))
            ),
            c=0,
            bias=self._bias.span(batch[2] + column, n, on[Option.BIAS]),
            scale=select(on[Option.COLUMN_SCALES], scales, self._scale),
            m=m,
            n=n,
            k=k,
            a_pitch=a_pitch,
            b_pitch=b_pitch,
            c_pitch=0,
            atomic=0,
            options=saved(sum(option.value * given for option, given in on.items()), "options"),
        )


def extent(rows: Int, columns: Int, pitch: Int) -> Any:
    """Elements from the first of a stored matrix to its last."""
    return (rows - 1) * pitch + columns
