"""From checked operands to a launch: the tiling, the split of K, and the workspace."""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex

import attrs
import numpy as np

from ascdsl.adv.matmul.shapes import sum_dtype
from ascdsl.blaze import kernels, operands
from ascdsl.blaze.epilogues import MAX_INPUTS, Epilogue, Extent, Input
from ascdsl.blaze.fitting import check_tiling
from ascdsl.blaze.grid import share
from ascdsl.blaze.operands import Factor
from ascdsl.blaze.schedulers import Policy, block_scheduler_selector
from ascdsl.blaze.tilers import MatmulTilingSwat, QuantMatmulTilingSwat
from ascdsl.blaze.tiling_data import TilingData
from ascdsl.blaze.walks import SWAT
from ascdsl.language import vector
from ascdsl.language.scalars import ceildiv
from ascdsl.runtime import get_target
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType

if TYPE_CHECKING:
    from ascdsl_backends.report import Report

_RESULTS = (dtypes.bfloat16, dtypes.half, dtypes.float32)
_K_GRAIN = 128
"""A part of K is a multiple of this, so that its rows fill whole requests to GM."""
_JOINING_US = 8.0
"""Roughly what a split costs: a barrier of all cores, and the vector cores' start-up and work."""


@attrs.define
class Product:
    """C = A @ B, and what is to be done with it."""

    a: Factor
    b: Factor
    out_dtype: DType
    bias: Any = None
    mx_scales: tuple[NDArray, ...] = ()
    function: Callable[..., None] | None = None
    function_inputs: Sequence[Any] = ()
    _operations: list[tuple[Callable[..., None], Extent, Input]] = attrs.Factory(list)

    def __attrs_post_init__(self) -> None:
        operands.check_factors(self.a, self.b)
        if not any(self.out_dtype is legal for legal in _RESULTS):
            raise TypeError(
                f"out_dtype is {self.out_dtype!r}, but must be asc.bfloat16, asc.half or "
                "asc.float32"
            )
        if self.function is not None and not callable(self.function):
            raise TypeError(f"epilogue is {self.function!r}, but must be an @asc.jit function")
        given = self.function_inputs
        if not isinstance(given, tuple | list) or len(given) > MAX_INPUTS - 3:
            raise TypeError(f"epilogue_inputs must be a tuple of at most {MAX_INPUTS - 3} arrays")
        if given and self.function is None:
            raise TypeError("epilogue_inputs are given, but no epilogue; pass its function too")
        if self.function is not None:
            _check_parameters(self.function, len(given))

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.a.rows, self.b.columns, self.a.columns

    def then(self, operation: Callable[..., None], extent: Extent, array: NDArray) -> None:
        """Has the vector cores combine C with a line, or with a line for each group."""
        pitch = array.shape[-1] if array.size > array.shape[-1] else 0
        self._operations.append((operation, extent, Input(array, pitch)))

    def run(
        self, tiling: TilingData | None, policy: Policy, split_k: Any
    ) -> tuple[NDArray, Report]:
        a, b, (m, n, k) = self.a, self.b, self.shape
        scheduler, batch = block_scheduler_selector(policy), operands.batch_shape(a, b)
        count = math.prod(batch)
        fixed = tiling is not None or policy != SWAT or self.mx_scales
        parts = (1 if fixed else self._best_split(count)) if split_k is None else _parts(split_k)
        part_k = share(k, parts, _K_GRAIN)
        parts = ceildiv(k, part_k) if k else 1
        if count * parts > 1 and policy != SWAT:
            raise ValueError(
                "a policy works only for one whole product; leave out either the policy, or the "
                "batch and split_k"
            )
        c = np.zeros((*batch, m, n), self.out_dtype.numpy)
        form, arrays = self._prepare(c, splits_k=parts > 1)
        chosen = self._tiling(tiling, arrays, (m, n, min(part_k, k), count * parts)).replace(k=k)
        arrays = self._with_sums(arrays, form, chosen, c.size * parts)
        if count * parts == 1:
            return c, kernels.blaze_matmul[chosen.used_core_num](arrays, chosen, form, scheduler)
        tiles = count * parts * ceildiv(m, chosen.base_m) * ceildiv(n, chosen.base_n)
        stack = kernels.Stack(count, a.pitch, b.pitch, m * n, parts, part_k)
        launch = kernels.blaze_batch_matmul[min(chosen.used_core_num, tiles)]
        return c, launch(arrays, chosen, stack, form)

    def run_groups(self, group_sizes: Any, tiling: TilingData | None) -> tuple[NDArray, Report]:
        m, n, k = self.shape
        sizes = operands.group_rows(group_sizes, self.b.stack[0], m)
        c = np.zeros((m, n), self.out_dtype.numpy)
        form, arrays = self._prepare(c, splits_k=False)
        chosen = self._tiling(tiling, arrays, (max(m, 1), n, k, len(sizes))).replace(m=m)
        arrays = self._with_sums(arrays, form, chosen, 0)
        launch = kernels.blaze_grouped_matmul[chosen.used_core_num]
        return c, launch(arrays, chosen, sizes, len(sizes), self.b.pitch, form)

    def _prepare(self, c: NDArray, splits_k: bool) -> tuple[kernels.Variant, kernels.Arrays]:
        a, b, epilogue = self.a, self.b, None
        bias = operands.bias_row(self.bias, a.dtype, b.columns)
        steps = list(self._operations)
        inputs: list[tuple[Extent, Input]] = []
        if steps or splits_k or self.function is not None:
            if bias is not None:  # an integer bias joins the sums before they are scaled
                place = 0 if bias.dtype == np.int32 else len(steps)
                steps.insert(place, (vector.add, Extent.COLUMN, Input(bias, 0)))
            inputs = [step[1:] for step in steps]
            inputs += [
                operands.epilogue_input(*each, c) for each in enumerate(self.function_inputs)
            ]
            extents, operations = tuple(e for e, _ in inputs), tuple(step[0] for step in steps)
            epilogue, bias = Epilogue(extents, operations, self.function), None
        form = kernels.Variant(
            a.dtype, b.dtype, a.transposed, b.transposed, b.nz, splits_k, epilogue
        )
        a_scale, b_scale = self.mx_scales or (None, None)
        given = tuple(each for _, each in inputs)
        return form, kernels.Arrays(a.array, b.array, c, bias, a_scale, b_scale, inputs=given)

    def _with_sums(
        self, arrays: kernels.Arrays, form: kernels.Variant, tiling: TilingData, all_parts: int
    ) -> kernels.Arrays:
        if form.epilogue is None:
            return arrays
        in_slots = tiling.used_core_num * kernels.SLOTS * tiling.base_m * tiling.base_n
        sums = np.empty(all_parts if form.splits_k else in_slots, sum_dtype(self.a.dtype).numpy)
        return arrays._replace(sums=sums)

    def _tiling(
        self, given: TilingData | None, arrays: kernels.Arrays, size: tuple[int, int, int, int]
    ) -> TilingData:
        engine = self._engine(arrays.bias is not None, size)
        if given is None:
            return engine.do_tiling()
        check_tiling(given, self.shape, self.a.dtype, arrays.bias is not None, self.b.nz)
        return given

    def _engine(
        self, bias: bool, size: tuple[int, int, int, int]
    ) -> MatmulTilingSwat | QuantMatmulTilingSwat:
        kind = QuantMatmulTilingSwat if self.mx_scales else MatmulTilingSwat
        engine = kind(self.a.dtype, trans_a=self.a.transposed, trans_b=self.b.transposed, bias=bias)
        engine.set_problem_size(*size)
        return engine

    def _best_split(self, count: int) -> int:
        """K is split only if that saves more than joining the parts costs."""
        target, (m, n, k) = get_target(), self.shape
        # Each part's float32 sums go to GM and come back.
        part_us = 2 * 4 * count * m * n / target.rates.hbm.read_tb_per_s / 1e6

        def cycles(parts: int) -> float:
            size = m, n, min(share(k, parts, _K_GRAIN), k), count * parts
            joining = (_JOINING_US + parts * part_us) * target.clock_mhz
            return self._engine(False, size).rough_cycles() + joining * (parts > 1)

        cores = max(target.cube_cores // max(count, 1), 1)
        return min((each for each in range(1, cores + 1) if cores % each == 0), key=cycles)


def _check_parameters(epilogue: Callable[..., None], inputs: int) -> None:
    signature = inspect.signature(epilogue)
    try:
        signature.bind(*range(inputs + 2))
    except TypeError:
        raise TypeError(
            f"the epilogue takes ({', '.join(signature.parameters)}), but it is called with c, "
            f"{inputs} epilogue_inputs and count; change its parameters, or epilogue_inputs"
        ) from None


def _parts(split_k: Any) -> int:
    if not isinstance(split_k, SupportsIndex):
        raise TypeError(f"split_k is {split_k!r}, but must be an integer")
    if not 1 <= operator.index(split_k) <= get_target().cube_cores:
        raise ValueError(
            f"split_k is {split_k}, but must be from 1 to {get_target().cube_cores}, the number of "
            "cube cores"
        )
    return int(split_k)
