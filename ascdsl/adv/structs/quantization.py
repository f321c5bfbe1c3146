"""The structs and enums of the quantisation calls.

A frozen struct is known at compile time. The fields of the others may be run-time values.
"""

from __future__ import annotations

import enum
from typing import ClassVar

import attrs

from ascdsl.language.scalars import Int
from ascdsl.language.vector import RoundMode

__all__ = [
    "AntiQuantShapeInfo",
    "AntiQuantizeConfig",
    "AntiQuantizeParams",
    "AntiQuantizePolicy",
    "AscendAntiQuantConfig",
    "AscendAntiQuantParam",
    "AscendAntiQuantPolicy",
    "AscendDeQuantConfig",
    "AscendDeQuantParam",
    "AscendDeQuantPolicy",
    "AscendQuantParam",
    "AscendQuantPolicy",
    "DeQuantMode",
    "DequantParams",
    "DequantizeConfig",
    "DequantizeParams",
    "DequantizePolicy",
    "QuantConfig",
    "QuantizeConfig",
    "QuantizeParams",
    "QuantizePolicy",
]


class QuantizePolicy(enum.IntEnum):
    """What shares a scale: all elements, a column, a row, or a group along `k_dim`."""

    PER_TENSOR = 0
    PER_CHANNEL = 1
    PER_TOKEN = 2
    PER_GROUP = 3


class DequantizePolicy(enum.IntEnum):
    """What shares a scale: all elements, a column, a row, or a group along `k_dim`."""

    PER_TENSOR = 0
    PER_CHANNEL = 1
    PER_TOKEN = 2
    PER_GROUP = 3


class AntiQuantizePolicy(enum.IntEnum):
    """What shares a scale: all elements, a column, a row, or a group along `k_dim`."""

    PER_TENSOR = 0
    PER_CHANNEL = 1
    PER_TOKEN = 2
    PER_GROUP = 3


class AscendQuantPolicy(enum.IntEnum):
    """What shares a scale: all elements, a column, a row, or a group along `k_dim`."""

    PER_TENSOR = 0
    PER_CHANNEL = 1
    PER_TOKEN = 2
    PER_GROUP = 3


class AscendAntiQuantPolicy(enum.IntEnum):
    """What shares a scale: all elements, a column, a row, or a group along `k_dim`."""

    PER_TENSOR = 0
    PER_CHANNEL = 1
    PER_TOKEN = 2
    PER_GROUP = 3


class AscendDeQuantPolicy(enum.IntEnum):
    """What shares a scale: a row, or `group_size` elements along `k_dim`."""

    PER_TOKEN = 0
    PER_GROUP = 1


class DeQuantMode(enum.IntEnum):
    """With SINGLE_ROW, one row that is a multiple of `cal_count` long counts as several."""

    DEQUANT_WITH_SINGLE_ROW = 0
    DEQUANT_WITH_MULTI_ROW = 1


@attrs.frozen
class QuantConfig:
    """A count above 0 replaces that of the call. The last three are for `quant_by_policy`."""

    cpp_name: ClassVar[str] = "AscendQuantConfig"

    calc_count: int = 0
    offset_count: int = 0
    scale_count: int = 0
    work_local_size: int = 0
    has_offset: bool = False
    k_dim: int = 1
    round_mode: RoundMode = RoundMode.CAST_RINT


@attrs.frozen
class AscendDeQuantConfig:
    """Groups lie along axis `k_dim`."""

    has_offset: bool = False
    k_dim: int = 1


@attrs.frozen
class AscendAntiQuantConfig:
    """Groups lie along axis `k_dim`, or along the other axis with `is_transpose`."""

    has_offset: bool = False
    is_transpose: bool = False
    k_dim: int = 1


@attrs.frozen
class QuantizeConfig:
    """Groups lie along axis `k_dim`."""

    policy: QuantizePolicy
    has_offset: bool = False
    round_mode: RoundMode = RoundMode.CAST_RINT
    k_dim: int = 1


@attrs.frozen
class DequantizeConfig:
    """Groups lie along axis `k_dim`."""

    policy: DequantizePolicy
    has_offset: bool = False
    k_dim: int = 1


@attrs.frozen
class AntiQuantizeConfig:
    """Groups lie along axis `k_dim`."""

    policy: AntiQuantizePolicy
    has_offset: bool = False
    k_dim: int = 1


@attrs.define(eq=False)
class QuantizeParams:
    """`m` rows of `n` elements."""

    m: Int = 0
    n: Int = 0
    group_size: Int = 0


@attrs.define(eq=False)
class DequantizeParams:
    """`m` rows of `n` elements."""

    m: Int = 0
    n: Int = 0
    group_size: Int = 0


@attrs.define(eq=False)
class AntiQuantizeParams:
    """`m` rows of `n` elements."""

    m: Int = 0
    n: Int = 0
    group_size: Int = 0


@attrs.define(eq=False)
class AscendQuantParam:
    """The first `cal_count` elements of `m` rows of `n`."""

    m: Int = 0
    n: Int = 0
    cal_count: Int = 0
    group_size: Int = 0


@attrs.define(eq=False)
class AscendDeQuantParam:
    """The first `cal_count` elements of `m` rows of `n`."""

    m: Int = 0
    n: Int = 0
    cal_count: Int = 0
    group_size: Int = 0


@attrs.define(eq=False)
class AscendAntiQuantParam:
    """The first `cal_count` elements of `m` rows of `n`."""

    m: Int = 0
    n: Int = 0
    cal_count: Int = 0
    group_size: Int = 0


@attrs.define(eq=False)
class DequantParams:
    """The first `cal_count` elements of each of `m` rows of `n`."""

    m: Int = 0
    n: Int = 0
    cal_count: Int = 0


@attrs.define(eq=False)
class AntiQuantShapeInfo:
    """The shapes of the offsets and of the scales. With zeros, their sizes decide."""

    offset_height: Int = 0
    offset_width: Int = 0
    scale_height: Int = 0
    scale_width: Int = 0
