"""The product that a Matmul has been told to compute, and requests for parts of it."""

from __future__ import annotations

from typing import Any

from ascdsl.adv.enums import CubeFormat
from ascdsl.adv.matmul.batches import BatchLayout
from ascdsl.adv.matmul.companions import INDEX_GROUP, SCALE_PAIR, scale_bytes
from ascdsl.adv.matmul.config import MatmulConfig, MatmulType, check_types, refuse
from ascdsl.adv.matmul.formats import Format
from ascdsl.adv.matmul.inputs import Input
from ascdsl.adv.matmul.mailbox import Mailbox
from ascdsl.adv.matmul.shapes import BlockTiling, bias_dtypes, conversion, sum_dtype
from ascdsl.adv.matmul.static_tiling import MatmulApiStaticTiling
from ascdsl.adv.matmul.worker import Option, Request, stored_transposed
from ascdsl.adv.tiling import TCubeTiling, block_tiling
from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import get_target, requested_kind, require
from ascdsl.language.core import GlobalTensor, LocalTensor, TPosition
from ascdsl.language.scalars import (
    Bool,
    Int,
    Number,
    ceildiv,
    describe,
    integer,
    maximum,
    round_up,
    saved,
    select,
    truth,
)
from ascdsl.queues import TPipe
from ascdsl.queues.resources import resources
from ascdsl.tiles.matrices import square
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.cube.mmad import MX_K
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import KernelKind, Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import FRACTAL

_SIZE_BITS = 31


class Product:
    """The setters of a Matmul."""

    def __init__(
        self,
        a: MatmulType,
        b: MatmulType,
        c: MatmulType,
        bias: MatmulType | None,
        config: MatmulConfig | MatmulApiStaticTiling,
    ) -> None:
        self._static = None
        if isinstance(config, MatmulApiStaticTiling):
            self._static = config.chosen(a, b, c, bias)
        self._config = config.cfg if isinstance(config, MatmulApiStaticTiling) else config
        self._types = a, b, c
        self._layouts = tuple(BatchLayout(kind.layout) for kind in self._types)
        self._mailbox: Mailbox | None = None
        legal = bias_dtypes(a.dtype, get_target())
        like_c = c.dtype if c.dtype in legal else sum_dtype(a.dtype)
        self._stated_bias, bias = bias, bias if bias and bias.dtype in legal else None
        self._a = Input("A", a.dtype, "set_tensor_a", a.space)
        self._b = Input("B", b.dtype, "set_tensor_b", b.space)
        bias = bias or MatmulType(TPosition.GM, CubeFormat.ND, like_c)
        self._bias = Input("bias", bias.dtype, "set_bias", bias.space)
        self._scales = Input("quant_vector", dtypes.uint64, "set_quant_vector")
        self._scale: Any = 0
        self._a_scales = Input("scale of A", dtypes.fp8_e8m0, "set_tensor_scale_a")
        self._b_scales = Input("scale of B", dtypes.fp8_e8m0, "set_tensor_scale_b")
        self._indices = Input("index", dtypes.uint8, "set_sparse_index")
        self._options: dict[Option, Any] = dict.fromkeys(Option, False)
        self._tiling = BlockTiling(0, 0, 0)
        self._allows_bias: Any = False
        unset: Any = 0
        self._m = self._n = self._k = unset
        self._org_m = self._org_n = self._org_ka = self._org_kb = self._org_kc = unset
        self._tile: Any = -1
        """The number of the tile that `iterate` has reached."""

    @ascendc("InitIfStatic()")
    def init_if_static(self) -> None:
        if self._static is not None and self._static.single_core_k != -1:
            self.init()

    @ascendc("Init(tiling?)")
    def init(self, tiling: TCubeTiling | None = None, pipe: TPipe | None = None) -> None:
        """Sets the tiling and the shapes. A complete static tiling needs no other tiling."""
        if self._static is not None:
            tiling = self._static.completed(tiling)
        if not isinstance(tiling, TCubeTiling):
            raise Fault(Kind.TYPE, f"a Matmul needs a TCubeTiling, not {describe(tiling)}")
        require(
            (tiling.base_m | tiling.base_n | tiling.base_k) != 0,
            Kind.UNINITIALIZED,
            "the TCubeTiling is empty; fill it with get_tiling, and check that this returns 0",
        )
        block, (a, b, _) = block_tiling(tiling), self._types
        if a.space is Space.L1:
            block = block._replace(a_buffers=0)
        if b.space is Space.L1:
            block = block._replace(b_buffers=0)
        self._layouts = tuple(
            BatchLayout.of(kind.layout, tiling, matrix)
            for kind, matrix in zip(self._types, "abc", strict=True)
        )
        self._tiling = BlockTiling(*map(saved, block, block._fields))
        self._allows_bias = tiling.is_bias != 0
        self._check_room(scales=False)
        self._options[Option.N_FIRST] = tiling.iterate_order == 1
        self.set_org_shape(tiling.m, tiling.n, tiling.k_a, tiling.k_b)
        self.set_single_shape(tiling.single_core_m, tiling.single_core_n, tiling.single_core_k)

    @ascendc(
        "SetOrgShape(org_m, org_n, org_ka)", "SetOrgShape(org_m, org_n, org_ka, org_kb, org_kc?)"
    )
    def set_org_shape(
        self,
        org_m: Int,
        org_n: Int,
        org_ka: Int,
        org_kb: Int | None = None,
        org_kc: Int | None = None,
    ) -> None:
        """Sets the sizes of the whole matrices, which give their row lengths.

        `org_kc` is that of C.
        """
        self._org_m, self._org_n = integer(org_m, "org_m"), integer(org_n, "org_n")
        self._org_ka = integer(org_ka, "org_ka")
        self._org_kb = org_ka if org_kb is None else org_kb
        self._org_kc = org_n if org_kc is None else select(org_kc > 0, org_kc, org_n)
        every = self._org_m | self._org_n | self._org_ka | self._org_kb | self._org_kc
        require(
            every >> _SIZE_BITS == 0,
            Kind.RANGE,
            f"the whole shape is {org_m} x {org_n} x {org_ka}, but each size must be from 0 to "
            f"{2**_SIZE_BITS - 1}",
        )

    @ascendc("SetSingleShape(single_m, single_n, single_k)")
    def set_single_shape(self, single_m: Int, single_n: Int, single_k: Int) -> None:
        """Sets the sizes of this core's part of the product."""
        for name, size, least in (("M", single_m, 0), ("N", single_n, 0), ("K", single_k, 1)):
            require(
                (integer(size, f"this core's {name}") >= least) & (size >> _SIZE_BITS == 0),
                Kind.RANGE,
                f"this core's {name} is {size}, but it must be at least {least}; a core beyond "
                "used_core_num has no work, so it must skip the Matmul",
            )
        self._m, self._n, self._k = saved(single_m, "m"), saved(single_n, "n"), saved(single_k, "k")
        self._tile = -1

    @ascendc("SetTail(tail_m=, tail_n=, tail_k=)")
    def set_tail(self, tail_m: Int = -1, tail_n: Int = -1, tail_k: Int = -1) -> None:
        """The same as `set_single_shape`, with -1 for a size that stays."""
        pairs = zip((tail_m, tail_n, tail_k), (self._m, self._n, self._k), strict=True)
        self.set_single_shape(*(select(tail == -1, kept, tail) for tail, kept in pairs))

    @ascendc("SetTensorA(tensor, transpose=)")
    def set_tensor_a(self, tensor: GlobalTensor | LocalTensor, transpose: Bool = False) -> None:
        """Sets A, which is M x K, or K x M if transposed."""
        self._set_operand(self._a, self._types[0], Option.A_TRANSPOSED, tensor, transpose)

    @ascendc("SetTensorB(tensor, transpose=)")
    def set_tensor_b(self, tensor: GlobalTensor | LocalTensor, transpose: Bool = False) -> None:
        """Sets B, which is K x N, or N x K if transposed."""
        self._set_operand(self._b, self._types[1], Option.B_TRANSPOSED, tensor, transpose)

    @ascendc("SetTensorScaleA(tensor, transpose=)")
    def set_tensor_scale_a(self, tensor: GlobalTensor, transpose: Bool = False) -> None:
        """Sets the MX scales of A, which are M x K/32, or K/64 x M x 2 if transposed."""
        self._set_companion(self._a_scales, self._types[0].has_scales, "has_scales", tensor)
        self._options[Option.A_COMPANION_TRANSPOSED] = truth(transpose)

    @ascendc("SetTensorScaleB(tensor, transpose=)")
    def set_tensor_scale_b(self, tensor: GlobalTensor, transpose: Bool = True) -> None:
        """Sets the MX scales of B, which are K/64 x N x 2, or N x K/32 if transposed."""
        self._set_companion(self._b_scales, self._types[1].has_scales, "has_scales", tensor)
        self._options[Option.B_COMPANION_TRANSPOSED] = select(transpose, False, True)

    @ascendc("SetSparseIndex(tensor)")
    def set_sparse_index(self, tensor: GlobalTensor) -> None:
        """Sets the indices: N x K/8 bytes in Nz fractals of 16 x 8. See `mmad_with_sparse`."""
        self._set_companion(self._indices, self._types[1].is_sparse, "is_sparse", tensor)
        self._options[Option.B_COMPANION_TRANSPOSED] = True

    def _set_companion(self, operand: Input, allowed: bool, field: str, tensor: object) -> None:
        require(allowed, Kind.TYPE, f"{operand.setter} needs a MatmulType with {field}")
        operand.set(tensor, None)

    @ascendc("SetBias(tensor)")
    def set_bias(self, tensor: GlobalTensor | LocalTensor) -> None:
        """Sets the bias: N values, which are added to every row."""
        require(
            self._allows_bias,
            Kind.RANGE,
            "the tiling's is_bias is 0, so it has no room for a bias; call enable_bias(True) "
            "before get_tiling",
        )
        check_types(*self._types, self._stated_bias, get_target())
        self._bias.set(tensor, self._mailbox)
        self._options[Option.BIAS] = True

    @ascendc("DisableBias()", "ClearBias()")
    def disable_bias(self) -> None:
        """Makes later products use no bias."""
        self._options[Option.BIAS] = False

    def clear_bias(self) -> None:
        """The older name of `disable_bias`."""
        self.disable_bias()

    @ascendc("SetQuantScalar(quant_scalar)")
    def set_quant_scalar(self, quant_scalar: Int) -> None:
        """Scales every result with one 64-bit quantisation word, in Fixpipe's format."""
        self._set_scaling(per_column=False)
        self._scale = integer(quant_scalar, "quant_scalar")

    @ascendc("SetQuantVector(quant_vector)")
    def set_quant_vector(self, quant_vector: GlobalTensor) -> None:
        """Scales each column with its own 64-bit quantisation word."""
        self._set_scaling(per_column=True)
        self._check_room(scales=True)
        self._scales.set(quant_vector, None)

    @ascendc("SetHF32(enable_hf32=, trans_mode=: Int)")
    def set_hf32(self, enable_hf32: Bool = False, trans_mode: Number = 0) -> None:
        """Rounds float32 inputs to HF32: ties to even, or away from zero with `trans_mode` 1."""
        self._options[Option.HF32] = truth(enable_hf32)
        self._options[Option.HF32_TIES_AWAY] = truth(trans_mode)

    def _set_operand(
        self, operand: Input, kind: MatmulType, option: Option, tensor: object, transpose: Bool
    ) -> None:
        require(
            select(transpose, kind.is_trans, True),
            Kind.TYPE,
            f"{operand.role} is given transposed, so its MatmulType needs is_trans=True",
        )
        operand.set(tensor, self._mailbox)
        self._options[option] = truth(transpose)
        self._tile = -1

    def _set_scaling(self, per_column: bool) -> None:
        a, _, c = self._types
        if conversion(a.dtype, c.dtype, get_target(), scaled=True) is None:
            raise Fault(
                Kind.TYPE,
                f"{get_target().name} cannot scale products of {a.dtype} when it converts them to "
                f"{c.dtype}",
            )
        self._options[Option.ONE_SCALE] = not per_column
        self._options[Option.COLUMN_SCALES] = per_column

    def _check_room(self, scales: bool) -> None:
        (a, b, _), room = self._types, _room()
        tiling = self._tiling = self._with_room_for_rows(scales)
        if a.has_scales or b.is_sparse:
            require(
                tiling.base_k % MX_K == 0,
                Kind.RANGE,
                f"base_k is {tiling.base_k}; with scales or indices, make it a multiple of {MX_K}",
            )
        if a.has_scales:
            refuse(scales, "set_quant_vector with MX scales", "use set_quant_scalar")
            room[Space.L1] -= sum(scale_bytes(tiling, a.dtype))
        tiling.check(a.dtype, room, self._allows_bias | a.has_scales, scales)

    def _with_room_for_rows(self, scales: bool) -> BlockTiling:
        """The vendor's packets may fill all of L1. B's then give way to the bias and the scales."""
        tiling, a = self._tiling, self._types[0]
        size = tiling.footprint(a.dtype, self._allows_bias | a.has_scales, scales)[Space.L1]
        size += sum(scale_bytes(tiling, a.dtype)) if a.has_scales else 0
        packets_fit = tiling.l1_ends(a.dtype)[1] <= get_target().sizes[Space.L1]
        shortened = select(packets_fit & (size > _room()[Space.L1]), 2, 1)
        return tiling._replace(b_steps=saved(ceildiv(tiling.b_steps, shortened), "b_steps"))

    def _placed_tiling(self) -> BlockTiling:
        """Beside an operand in L1, the packets lie after it and after the TPipe's buffers."""
        resident = [each for each in (self._a, self._b) if each.space is Space.L1]
        if not resident:
            return self._tiling
        dtype, scales = self._a.dtype, self._options[Option.COLUMN_SCALES]
        size = self._tiling.footprint(dtype, self._allows_bias, scales)[Space.L1]
        start, room = resources().used[Space.L1], _room()[Space.L1] - resources().tscm_used
        for each in (*resident, *resident[:-1]):  # moving past the second may hit the first
            whole = self._format(each).extent(*self._shape_of(each))
            end = round_up(each.address + dtype.bytes(maximum(each.size, whole)), BLOCK_BYTES)
            start = saved(
                select((each.address < start + size) & (start < end), end, start), "start"
            )
        require(
            (size == 0) | (start + size <= room),
            Kind.BOUNDS,
            f"the Matmul needs {size} bytes of L1 from address {start}, after the kernel's own "
            f"tensors, but it may use L1 only up to {room}; pass a smaller L1 size to "
            "set_buffer_space",
        )
        return self._tiling._replace(l1_start=start)

    def _shape_of(self, operand: Input) -> tuple[Any, Any]:
        return (self._m, self._k) if operand is self._a else (self._k, self._n)

    def _stored_shape(self, operand: Input) -> tuple[Any, Any]:
        if self._holds_one_share(operand):
            return self._shape_of(operand)
        return (self._org_m, self._org_ka) if operand is self._a else (self._org_kb, self._org_n)

    def _holds_one_share(self, operand: Input) -> bool:
        """Otherwise the operand is stored with the sizes of the whole matrix."""
        return operand.space is Space.L1 or (
            operand.space is Space.UB and get_target().arch == 3510
        )

    def _stored_size(self, operand: Input) -> Any:
        count, _, distance = self._format(operand).runs(*self._stored_shape(operand))
        return count * distance

    def _format(self, operand: Input) -> Format:
        index = int(operand is self._b)
        kind, c0 = self._types[index], operand.dtype.c0
        option = Option.B_TRANSPOSED if index else Option.A_TRANSPOSED
        transposed = stored_transposed(kind, self._options[option])
        rows, columns = self._stored_shape(operand)
        if kind.format == CubeFormat.NZ:
            side: Any = FRACTAL
            if kind.space is Space.L1:  # a load transposes whole squares
                side = select(transposed != bool(index), square(operand.dtype), FRACTAL)
            pitch = round_up(select(transposed, columns, rows), side)
            return Format(saved(pitch, "pitch"), transposed, c0)
        pitch = round_up(
            select(transposed, rows, columns), c0 if self._holds_one_share(operand) else 1
        )
        return Format(saved(self._layouts[index].pitch(pitch), "pitch"), transposed)

    def _request(
        self,
        row: Int,
        column: Int,
        m: Int,
        n: Int,
        batch: tuple[Int, Int, Int] = (0, 0, 0),
        fresh: Bool = True,
        part_of_k: tuple[Int, Int] | None = None,
    ) -> Request:
        """For m x n of this core's share, with C still to be filled in.

        `batch` has the offsets at which A, B and the bias start. `part_of_k` is a start and a
        length.
        """
        a, b, c = self._types
        on, (first, k) = self._options | {Option.FRESH: fresh}, part_of_k or (0, self._k)
        require(k > 0, Kind.UNINITIALIZED, "this Matmul has no tiling; call its init(tiling) first")
        if conversion(a.dtype, c.dtype, get_target()) is None:
            require(
                on[Option.ONE_SCALE] | on[Option.COLUMN_SCALES],
                Kind.UNINITIALIZED,
                f"products of {a.dtype} become {c.dtype} only with a scale; call set_quant_scalar "
                "or set_quant_vector first",
            )
        left, right = self._format(self._a), self._format(self._b)
        for name, stored, base in (("base_m", left, 0), ("base_n", right, 1)):
            if stored.c0 > FRACTAL:
                require(
                    (self._tiling[base] % stored.c0 == 0) | (stored.transposed == bool(base)),
                    Kind.RANGE,
                    f"{name} is {self._tiling[base]}, which splits a column of fractals of an Nz "
                    f"operand; make it a multiple of {stored.c0}",
                )
        scales = self._scales.span(column, n, on[Option.COLUMN_SCALES])
        b_span = batch[1] + right.offset(first, column), right.extent(k, n)
        if b.is_sparse:
            require(on[Option.B_TRANSPOSED], Kind.TYPE, "give a sparse B transposed, as N x K/2")
        return Request(
            a=self._a.span(batch[0] + left.offset(row, first), left.extent(m, k)),
            b=self._b.span(*(each // 2 if b.is_sparse else each for each in b_span)),
            c=0,
            bias=self._bias.span(batch[2] + column, n, on[Option.BIAS]),
            scale=select(on[Option.COLUMN_SCALES], scales, self._scale),
            m=m,
            n=n,
            k=k,
            a_pitch=left.pitch,
            b_pitch=right.pitch,
            c_pitch=0,
            atomic=0,
            options=saved(sum(option.value * given for option, given in on.items()), "options"),
            **self._companions(row, column, m, n),
        )

    def _companions(self, row: Int, column: Int, m: Int, n: Int) -> dict[str, Any]:
        """The fields of a request for the scales or the indices."""
        (a, b, _), on, k = self._types, self._options, self._k

        def fields(name: str, given: Input, whole: Format, line: Int, count: Int) -> dict[str, Any]:
            size = (INDEX_GROUP if b.is_sparse else SCALE_PAIR).sizeof()
            extent = whole.offset(line, 0) * size, whole.extent(count, ceildiv(k, MX_K)) * size
            return {
                f"{name}_companion": given.span(*extent),
                f"{name}_companion_pitch": whole.pitch,
            }

        def stored(lines: Int, depth: Int, option: Option) -> Format:
            return Format(select(on[option], lines, ceildiv(depth, MX_K)), on[option])

        if b.is_sparse:
            indices = Format(round_up(self._org_n, FRACTAL), True)
            return fields("b", self._indices, indices, column, n)
        if not a.has_scales:
            return {}
        refuse(k % MX_K != 0, f"K of {k} with MX scales", f"pad it to a multiple of {MX_K}")
        of_a = stored(self._org_m, self._org_ka, Option.A_COMPANION_TRANSPOSED)
        of_b = stored(self._org_n, self._org_kb, Option.B_COMPANION_TRANSPOSED)
        return fields("a", self._a_scales, of_a, row, m) | fields(
            "b", self._b_scales, of_b, column, n
        )


def _room() -> dict[Space, Any]:
    kind = requested_kind() or KernelKind.MIX_1_2
    return {space: get_target().usable(space, kind) for space in get_target().sizes}
