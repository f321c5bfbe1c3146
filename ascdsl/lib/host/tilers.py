"""The classes that collect a Matmul's description and fill in a TCubeTiling."""

from __future__ import annotations

import math
import operator
import warnings
from typing import Any

import attrs

from ascdsl.adv.enums import CubeFormat, ScheduleType
from ascdsl.adv.matmul.config import MatmulType, check_types, without_scales
from ascdsl.adv.tiling import TCubeTiling
from ascdsl.language.ascendc import ascendc
from ascdsl.language.core import TPosition
from ascdsl.lib.host.enums import DataType, DequantType, MatrixMadType, MatrixTraverse
from ascdsl.lib.host.platform import PlatformAscendC, get_ascendc_platform
from ascdsl.lib.host.search import Dimension, Problem, Solution, solve
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.cube.mmad import MX_K
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import KernelKind, Space

_LARGEST_SIZE = (1 << 31) - 1


class TilingWarning(UserWarning):
    """Says why `get_tiling` returned -1."""


@attrs.define
class MatmulConfigParams:
    """The settings of the kernel's MatmulConfig, for `set_matmul_config_params`."""

    mm_config_type: int = 1
    enable_l1_cache_ub: bool = False
    schedule_type: ScheduleType = ScheduleType.INNER_PRODUCT
    traverse: MatrixTraverse = MatrixTraverse.NOSET
    en_vec_nd2nz: bool = False


def _given(number: int) -> int | None:
    """None for the -1 that leaves a choice to the tiler."""
    return None if number == -1 else operator.index(number)


class MatmulApiTiling:
    """Tiles a product for one core. Setters return 0, and `get_tiling` checks the settings."""

    @ascendc("matmul_tiling::MatmulApiTiling(platform?)")
    def __init__(self, platform: PlatformAscendC | None = None) -> None:
        self._target = (platform or get_ascendc_platform()).target
        half = MatmulType(TPosition.GM, CubeFormat.ND, dtypes.half)
        self._a = self._b = half
        self._c = attrs.evolve(half, dtype=dtypes.float32)
        self._bias: MatmulType | None = None
        self._axes = (Dimension("M"), Dimension("N"), Dimension("K"))
        self._shape: tuple[int | None, ...] = (None, None, None)
        self._org_shape: tuple[int, ...] | None = None
        self._spaces: dict[Space, int | None] = {}
        self._fields: dict[str, int] = {"is_bias": 0, "iterate_order": 0, "batch_num": 0}
        self._cores = 1
        self._split_k = self._scales = self._mx = self._sparse = False
        self._solution: Solution | None = None
        self.reason = ""
        """Why the latest `get_tiling` returned -1."""

    @ascendc("SetAType(pos, type, data_type, is_trans=)")
    def set_a_type(
        self, pos: TPosition, type: CubeFormat, data_type: DataType, is_trans: bool = False
    ) -> int:
        """Sets the position, format and dtype of A, and whether it may be transposed."""
        self._a = _matmul_type(pos, type, data_type, is_trans)
        return 0

    @ascendc("SetBType(pos, type, data_type, is_trans=)")
    def set_b_type(
        self, pos: TPosition, type: CubeFormat, data_type: DataType, is_trans: bool = False
    ) -> int:
        """Sets the position, format and dtype of B, and whether it may be transposed."""
        self._b = _matmul_type(pos, type, data_type, is_trans)
        return 0

    @ascendc("SetScaleAType(pos, type, is_trans=)", "SetScaleBType(pos, type, is_trans=)")
    def set_scale_a_type(self, pos: TPosition, type: CubeFormat, is_trans: bool = False) -> int:
        """Has no effect, because the position of MX scales does not change the tiling."""
        return 0

    set_scale_b_type = set_scale_a_type

    @ascendc("SetCType(pos, type, data_type)")
    def set_c_type(self, pos: TPosition, type: CubeFormat, data_type: DataType) -> int:
        """Sets the position, format and dtype of C."""
        self._c = _matmul_type(pos, type, data_type)
        return 0

    @ascendc("SetBiasType(pos, type, data_type)")
    def set_bias_type(self, pos: TPosition, type: CubeFormat, data_type: DataType) -> int:
        """Sets the position, format and dtype of the bias."""
        self._bias = _matmul_type(pos, type, data_type)
        return 0

    @ascendc("EnableBias(is_bias_in=)", "SetBias(is_bias_in=)")
    def enable_bias(self, is_bias_in: bool = False) -> int:
        """Says whether the tiling needs space for a bias."""
        self._fields["is_bias"] = int(bool(is_bias_in))
        return 0

    set_bias = enable_bias

    @ascendc("SetOrgShape(org_m_in, org_n_in, org_k_in, org_kb_in?)")
    def set_org_shape(
        self, org_m_in: int, org_n_in: int, org_k_in: int, org_kb_in: int | None = None
    ) -> int:
        """Sets the sizes of the whole matrices. K may differ between A and B."""
        org_kb = org_k_in if org_kb_in is None else org_kb_in
        self._org_shape = tuple(map(operator.index, (org_m_in, org_n_in, org_k_in, org_kb)))
        return 0

    @ascendc("SetShape(m, n, k)")
    def set_shape(self, m: int, n: int, k: int) -> int:
        """Sets the sizes of the part that is multiplied. -1 means the whole size."""
        self._shape = tuple(map(_given, (m, n, k)))
        return 0

    @ascendc("SetFixSplit(base_m_in=, base_n_in=, base_k_in=)")
    def set_fix_split(self, base_m_in: int = -1, base_n_in: int = -1, base_k_in: int = -1) -> int:
        """Sets sizes of the base block that the tiler must keep."""
        return self._set_axes("base", base_m_in, base_n_in, base_k_in)

    @ascendc("SetBufferSpace(l1_size=, l0_c_size=, ub_size=, bt_size=)")
    def set_buffer_space(
        self, l1_size: int = -1, l0_c_size: int = -1, ub_size: int = -1, bt_size: int = -1
    ) -> int:
        """Sets the bytes of each buffer that the Matmul may use. -1 means the whole buffer."""
        sizes = map(_given, (l1_size, l0_c_size, ub_size, bt_size))
        self._spaces = dict(zip((Space.L1, Space.L0C, Space.UB, Space.BT), sizes, strict=True))
        return 0

    @ascendc("SetTraverse(traverse)")
    def set_traverse(self, traverse: MatrixTraverse) -> int:
        """Says whether the tiles are computed along M first, or along N first."""
        self._fields["iterate_order"] = int(MatrixTraverse(traverse) is MatrixTraverse.FIRSTN)
        return 0

    @ascendc("SetDequantType(dequant_type)")
    def set_dequant_type(self, dequant_type: DequantType) -> int:
        """Says whether the result has one scale, or one for each column."""
        self._scales = DequantType(dequant_type) is DequantType.TENSOR
        return 0

    @ascendc("SetMadType(mad_type)")
    def set_mad_type(self, mad_type: MatrixMadType) -> int:
        """Sets the kind of multiply. Only MXMODE changes the tiling."""
        self._mx = MatrixMadType(mad_type) is MatrixMadType.MXMODE
        return 0

    @ascendc("SetSparse(is_sparse_in=)")
    def set_sparse(self, is_sparse_in: bool = False) -> int:
        """Says whether B is sparse."""
        self._sparse = bool(is_sparse_in)
        return 0

    def set_matmul_config_params(self, *args: Any, **kwargs: Any) -> None:
        """Takes a MatmulConfigParams, or its fields."""
        given = kwargs.pop("config_params", args[0] if args else None)
        if not isinstance(given, MatmulConfigParams):
            given = MatmulConfigParams(*args, **{k.removesuffix("_in"): kwargs[k] for k in kwargs})
        self._configure(given)

    @ascendc("SetMatmulConfigParams(params)")
    def _configure(self, params: MatmulConfigParams) -> None:
        self._set_config_fields(params.schedule_type, params.traverse)

    @ascendc("SetMatmulConfigParams(_=, _=, schedule_type=, traverse=, _=)")
    def _set_config_fields(
        self,
        schedule_type: ScheduleType = ScheduleType.INNER_PRODUCT,
        traverse: MatrixTraverse = MatrixTraverse.NOSET,
    ) -> None:
        if traverse != MatrixTraverse.NOSET:
            self.set_traverse(traverse)

    @ascendc("SetDoubleBuffer(_, _, _, _, _=, _=)")
    def set_double_buffer(self, *switches: bool) -> int:
        """As in the vendor's tiler, this has no effect."""
        return 0

    @ascendc("SetALayout(b, s, n, g, d)")
    def set_a_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        """Sets the sizes of the axes B, S, N, G and D of a batch of A."""
        return self._set_layout("a", b=b, s=s, n=n, g=g, d=d)

    @ascendc("SetBLayout(b, s, n, g, d)")
    def set_b_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        """Sets the sizes of the axes B, S, N, G and D of a batch of B."""
        return self._set_layout("b", b=b, s=s, n=n, g=g, d=d)

    @ascendc("SetCLayout(b, s, n, g, d)")
    def set_c_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        """Sets the sizes of the axes B, S1, N, G and S2 of a batch of C."""
        return self._set_layout("c", b=b, s1=s, n=n, g=g, s2=d)

    @ascendc("SetBatchNum(batch)")
    def set_batch_num(self, batch: int) -> int:
        """Sets the largest number of matrices in one `iterate_batch`."""
        self._fields["batch_num"] = batch
        return 0

    @ascendc("SetBatchInfoForNormal(batch_a, batch_b, m, n, k)")
    def set_batch_info_for_normal(self, batch_a: int, batch_b: int, m: int, n: int, k: int) -> int:
        """Sets the layouts for batches that hold one whole matrix after another."""
        self.set_a_layout(batch_a, m, 1, 1, k)
        self.set_b_layout(batch_b, n, 1, 1, k)
        self.set_c_layout(max(batch_a, batch_b), m, 1, 1, n)
        return self.set_batch_num(max(batch_a, batch_b))

    @ascendc("GetTiling(&tiling)")
    def get_tiling(self, tiling: TCubeTiling) -> int:
        """Fills in `tiling` and returns 0. If it cannot, warns with the reason and returns -1."""
        if not isinstance(tiling, TCubeTiling):
            raise TypeError(f"get_tiling fills in an asc.adv.TCubeTiling, not {tiling!r}")
        self._solution, self.reason = None, ""
        try:
            org_shape = self._checked_org_shape()
            self._solution = solve(self._problem())
        except Fault as fault:
            self.reason = fault.message
            warnings.warn(f"there is no tiling: {self.reason}", TilingWarning, stacklevel=2)
            return -1
        for name, value in (self._fields | _tiling_fields(org_shape, self._solution)).items():
            setattr(tiling, name, value)
        return 0

    @ascendc("GetBaseM() -> int32_t")
    def get_base_m(self) -> int:
        """Returns the M of the base block. Call `get_tiling` first."""
        return self._base(0)

    @ascendc("GetBaseN() -> int32_t")
    def get_base_n(self) -> int:
        """Returns the N of the base block. Call `get_tiling` first."""
        return self._base(1)

    @ascendc("GetBaseK() -> int32_t")
    def get_base_k(self) -> int:
        """Returns the K of the base block. Call `get_tiling` first."""
        return self._base(2)

    def _base(self, axis: int) -> int:
        return int(self._solution.block[axis] if self._solution else self._axes[axis].base or -1)

    def _set_axes(self, field: str, *numbers: int) -> int:
        for axis, number in zip(self._axes, numbers, strict=True):
            setattr(axis, field, _given(number))
        return 0

    def _set_layout(self, matrix: str, **sizes: int) -> int:
        self._fields |= {f"{matrix}_layout_info_{axis}": size for axis, size in sizes.items()}
        return 0

    def _checked_org_shape(self) -> tuple[int, ...]:
        """Also gives each axis its size."""
        stored: tuple[int | None, ...] = self._org_shape or (*self._shape, self._shape[2])
        org = tuple(size for size in stored if size is not None)
        if len(org) < len(stored):
            raise Fault(Kind.RANGE, "the shape is not known; call set_org_shape and set_shape")
        for axis, size, whole in zip(
            self._axes, self._shape, (*org[:2], min(org[2:])), strict=True
        ):
            axis.size = whole if size is None else size
            if not 1 <= axis.size <= whole <= _LARGEST_SIZE:
                raise Fault(
                    Kind.RANGE,
                    f"{axis.name} is {axis.size} of a whole {whole}; it must be at least 1 and at "
                    f"most the whole, which is at most {_LARGEST_SIZE}",
                )
        return org

    def _problem(self) -> Problem:
        bias = bool(self._fields["is_bias"])
        a = attrs.evolve(self._a, has_scales=self._mx)
        b = attrs.evolve(self._b, has_scales=self._mx, is_sparse=self._sparse)
        check_types(a, b, self._c, self._bias if bias else None, self._target)
        if bias and self._split_k:
            raise Fault(
                Kind.TYPE, "a Matmul cannot have a bias with K split over cores; leave it out"
            )
        sizes = {"set_dim": self._cores}
        for axis in self._axes:
            asked = {"the base": axis.base, "a core's share": axis.single}
            sizes |= {f"{what} of {axis.name}": n for what, n in asked.items() if n is not None}
        for what, size in sizes.items():
            if size < 1:
                raise Fault(Kind.RANGE, f"{what} is {size}; it must be at least 1")
        room = {
            space: self._target.usable(space, KernelKind.MIX_1_2) for space in self._target.sizes
        }
        room |= {s: min(room[s], size) for s, size in self._spaces.items() if size is not None}
        room[Space.L1] = without_scales(room[Space.L1], a)
        self._axes[2].base_multiple = MX_K if self._mx or self._sparse else 1
        # A batch goes through one core, matrix by matrix.
        cores = 1 if self._fields["batch_num"] else self._cores
        most = 2 * self._target.cube_cores
        if self._cores > most:
            raise Fault(
                Kind.RANGE, f"set_dim is {self._cores}, but {self._target.name} has {most} cores"
            )
        self._axes[0].along_rows, self._axes[1].along_rows = self._a.is_trans, not self._b.is_trans
        for axis, operand in zip(self._axes, (a, b), strict=False):
            axis.resident = operand.space is Space.L1
        to_ub = self._c.position.space is Space.UB
        kinds = (self._a.dtype, self._c.dtype)
        return Problem(
            self._axes, *kinds, room, cores, self._split_k, bias or self._mx, self._scales, to_ub
        )


class MultiCoreMatmulTiling(MatmulApiTiling):
    """Also splits the product between cores: vector cores in a mixed kernel, else cube cores."""

    @ascendc("matmul_tiling::MultiCoreMatmulTiling(platform?)")
    def __init__(self, platform: PlatformAscendC | None = None) -> None:
        super().__init__(platform)
        self._cores = self._target.cube_cores

    @ascendc("SetDim(dim)")
    def set_dim(self, dim: int) -> int:
        """Sets the largest number of cores. The tiling's `used_core_num` says how many are used."""
        self._cores = operator.index(dim)
        return 0

    @ascendc("SetSingleShape(single_m_in=, single_n_in=, single_k_in=)")
    def set_single_shape(
        self, single_m_in: int = -1, single_n_in: int = -1, single_k_in: int = -1
    ) -> int:
        """Sets sizes of one core's part that the tiler must keep."""
        return self._set_axes("single", single_m_in, single_n_in, single_k_in)

    @ascendc("SetSingleRange(max_m=, max_n=, max_k=, min_m=, min_n=, min_k=)")
    def set_single_range(
        self,
        max_m: int = -1,
        max_n: int = -1,
        max_k: int = -1,
        min_m: int = -1,
        min_n: int = -1,
        min_k: int = -1,
    ) -> int:
        """Sets the largest and smallest sizes of one core's part. -1 means no limit."""
        limits = zip(self._axes, (max_m, max_n, max_k), (min_m, min_n, min_k), strict=True)
        for axis, most, least in limits:
            axis.most_single, axis.least_single = math.inf if most == -1 else most, max(least, 1)
        return 0

    @ascendc("SetAlignSplit(align_m, align_n, align_k)")
    def set_align_split(self, align_m: int, align_n: int, align_k: int) -> int:
        """Makes the sizes of one core's part multiples of these numbers."""
        return self._set_axes("single_multiple", align_m, align_n, align_k)

    @ascendc("EnableMultiCoreSplitK(flag)", "SetSplitK(flag)")
    def enable_multi_core_split_k(self, flag: bool) -> None:
        """Allows a split of K. The kernel must then clear C, and add to it with `en_atomic=1`."""
        self._split_k = flag

    @ascendc("GetSingleShape(&m, &n, &k) -> 0")
    def get_single_shape(self) -> tuple[int, int, int] | None:
        """Returns M, N and K of one core's part, or None if `get_tiling` has not succeeded."""
        return self._solution.singles if self._solution else None

    @ascendc("GetCoreNum(&cores, &along_m, &along_n) -> 0")
    def get_core_num(self) -> tuple[int, int, int] | None:
        """Returns the number of cores in total, along M and along N."""
        if not self._solution:
            return None
        return math.prod(self._solution.parts), *self._solution.parts[:2]


BatchMatmulTiling = MatmulApiTiling


def _matmul_type(
    pos: TPosition, type: CubeFormat, data_type: DataType, is_trans: bool = False
) -> MatmulType:
    return MatmulType(TPosition(pos), CubeFormat(type), DataType(data_type).value, is_trans)


def _tiling_fields(org_shape: tuple[int, ...], solution: Solution) -> dict[str, int]:
    singles = ("single_core_m", "single_core_n", "single_core_k")
    return {
        **dict(zip(("m", "n", "k_a", "k_b"), org_shape, strict=True)),
        **dict(zip(singles, solution.singles, strict=True)),
        "used_core_num": math.prod(solution.parts),
        **solution.block.tiling_fields(),
    }
