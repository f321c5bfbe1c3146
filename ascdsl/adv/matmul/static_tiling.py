"""Tilings that are constants of the kernel."""

from __future__ import annotations

from typing import Any

import attrs

from ascdsl.adv.matmul.config import CFG_NORM, MatmulConfig, MatmulType, check_types, without_scales
from ascdsl.adv.matmul.shapes import BlockTiling
from ascdsl.adv.tiling import TCubeTiling
from ascdsl.language.ascendc import in_cpp
from ascdsl.language.builder import get_target
from ascdsl.language.scalars import ceildiv
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import KernelKind, Space

_LONGEST_PACKET = 8


@attrs.define
class MatmulApiStaticTiling:
    """A MatmulConfig, and those fields of a TCubeTiling that are constants. The others are -1."""

    cfg: MatmulConfig = CFG_NORM
    single_core_m: int = -1
    single_core_n: int = -1
    single_core_k: int = -1
    base_m: int = -1
    base_n: int = -1
    base_k: int = -1
    depth_a1: int = -1
    depth_b1: int = -1
    step_m: int = -1
    step_n: int = -1
    step_k_a: int = attrs.field(default=-1, metadata=in_cpp("stepKa"))
    step_k_b: int = attrs.field(default=-1, metadata=in_cpp("stepKb"))
    is_bias: int = -1
    iterate_order: int = -1
    db_l0a: int = attrs.field(default=-1, metadata=in_cpp("dbL0A"))
    db_l0b: int = attrs.field(default=-1, metadata=in_cpp("dbL0B"))
    db_l0c: int = attrs.field(default=-1, metadata=in_cpp("dbL0C"))
    m: int = attrs.field(default=-1, metadata=in_cpp("M"))
    n: int = attrs.field(default=-1, metadata=in_cpp("N"))
    k_a: int = attrs.field(default=-1, metadata=in_cpp("Ka"))
    k_b: int = attrs.field(default=-1, metadata=in_cpp("Kb"))
    used_core_num: int = -1
    share_l1_size: int = -1
    mx_type_para: int = -1

    def _constants(self) -> dict[str, int]:
        fields = attrs.asdict(self, recurse=False)
        return {name: value for name, value in fields.items() if name != "cfg" and value != -1}

    def chosen(
        self, a: MatmulType, b: MatmulType, c: MatmulType, bias: MatmulType | None
    ) -> MatmulApiStaticTiling:
        """If a core's sizes are given, returns it with its missing steps and buffers filled in."""
        if -1 in (self.single_core_k, self.base_k):
            return self
        config = attrs.evolve(self.cfg, basic_m=self.base_m, basic_n=self.base_n)
        config = attrs.evolve(config, basic_k=self.base_k, single_core_k=self.single_core_k)
        whole = _static_tiling(config, a, b, c, bias, max(self.share_l1_size, 0))
        return attrs.evolve(whole, cfg=self.cfg, **self._constants())

    def completed(self, tiling: TCubeTiling | None) -> TCubeTiling:
        """Without a tiling, the whole matrices are as large as one core's share."""
        constants = self._constants()
        if tiling is not None:
            given = {name: getattr(tiling, name) for name in TCubeTiling.struct_fields}
            return TCubeTiling(**given | constants)
        if -1 in (self.single_core_m, self.single_core_n, self.single_core_k):
            raise Fault(
                Kind.UNINITIALIZED,
                "this static tiling has no single_core_m, n and k; put them in its MatmulConfig, "
                "or give the Matmul a TCubeTiling too",
            )
        whole = {"m": self.single_core_m, "n": self.single_core_n}
        whole |= dict.fromkeys(("k_a", "k_b"), self.single_core_k)
        return TCubeTiling(**whole | constants)


def get_matmul_api_tiling(mm_cfg: MatmulConfig, *args: Any, **kwargs: Any) -> MatmulApiStaticTiling:
    """A static tiling for the config's `basic_m`, `basic_n` and `basic_k`.

    The call is `(mm_cfg, a_type, b_type, c_type, bias_type=None, l1_size=None)`, and `l1_size` may
    also come second. Pass the result to a Matmul as its `matmul_config`.
    """
    if args and not isinstance(args[0], MatmulType):
        args, kwargs = args[1:], {"l1_size": args[0], **kwargs}
    return _static_tiling(mm_cfg, *args, **kwargs)


def _static_tiling(
    config: MatmulConfig,
    a_type: MatmulType,
    b_type: MatmulType,
    c_type: MatmulType,
    bias_type: MatmulType | None = None,
    l1_size: int | None = None,
) -> MatmulApiStaticTiling:
    target, dtype, bias = get_target(), a_type.dtype, config.enable_set_bias
    check_types(a_type, b_type, c_type, bias_type, target)
    room = {space: target.usable(space, KernelKind.MIX_1_2) for space in target.sizes}
    room[Space.L1] = min(room[Space.L1], l1_size or room[Space.L1])
    room[Space.L1] = without_scales(room[Space.L1], a_type)
    block = BlockTiling(config.basic_m, config.basic_n, config.basic_k, 1, 1, 1, 1, 1, 1)
    block.check(dtype, room, bias)
    steps = ceildiv(config.single_core_k, 2 * block.base_k) or _LONGEST_PACKET
    wishes = [{"l0_buffers": 2}, {"a_buffers": 2, "b_buffers": 2}, {"l0c_buffers": 2}]
    wishes += [{"a_steps": n, "b_steps": n} for n in range(2, min(steps, _LONGEST_PACKET) + 1)]
    for wish in wishes:
        larger = block._replace(**wish)
        block = larger if larger.fits(dtype, room, bias) else block
    return MatmulApiStaticTiling(
        config,
        config.single_core_m or -1,
        config.single_core_n or -1,
        config.single_core_k or -1,
        **block.tiling_fields(),
        is_bias=int(bias),
        iterate_order=int(config.iterate_order == 1),
    )
