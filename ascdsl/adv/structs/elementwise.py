"""The compile-time choices of the element-wise calls: C++ passes them as templates."""

from __future__ import annotations

import enum

import attrs

__all__ = [
    "FMOD_ITERATION_NUM_MAX",
    "AtanAlgo",
    "AtanConfig",
    "BitwiseAndConfig",
    "BitwiseNotConfig",
    "BitwiseOrConfig",
    "BitwiseXorConfig",
    "ClampConfig",
    "CosAlgo",
    "CosConfig",
    "ErfAlgo",
    "ErfConfig",
    "FmaConfig",
    "FmodAlgo",
    "FmodConfig",
    "IsInfConfig",
    "IsNanConfig",
    "LogicalAndConfig",
    "LogicalAndsConfig",
    "LogicalNotConfig",
    "LogicalOrConfig",
    "LogicalOrsConfig",
    "LogicalXorConfig",
    "PowerAlgo",
    "PowerConfig",
    "RintConfig",
    "SinAlgo",
    "SinConfig",
    "SinCosConfig",
    "TanhAlgo",
    "TanhConfig",
]


class TanhAlgo(enum.IntEnum):
    """An algorithm for `tanh`."""

    INTRINSIC = 0
    SUBSECTION_COMPENSATION = 1


class SinAlgo(enum.IntEnum):
    """RADIAN_REDUCTION is slower, and is also right for angles beyond 65504."""

    POLYNOMIAL_APPROXIMATION = 0
    RADIAN_REDUCTION = 1


class CosAlgo(enum.IntEnum):
    """RADIAN_REDUCTION is slower, and is also right for angles beyond 65504."""

    POLYNOMIAL_APPROXIMATION = 0
    RADIAN_REDUCTION = 1


class AtanAlgo(enum.IntEnum):
    """An algorithm for `atan`. Both give the same results here."""

    TAYLOR_EXPANSION = 0
    POLYNOMIAL_APPROXIMATION = 1


class ErfAlgo(enum.IntEnum):
    """An algorithm for `erf`."""

    PADE_APPROXIMATION = 0
    SUBSECTION_POLYNOMIAL_APPROXIMATION = 1


class PowerAlgo(enum.IntEnum):
    """An algorithm for `power`."""

    INTRINSIC = 0
    DOUBLE_FLOAT_TECH = 1


class FmodAlgo(enum.IntEnum):
    """An algorithm for `fmod`. Both give the exact remainder here."""

    NORMAL = 0
    ITERATION_COMPENSATION = 1


FMOD_ITERATION_NUM_MAX = 11


@attrs.frozen
class TanhConfig:
    """The algorithm of `tanh`."""

    algo: TanhAlgo = TanhAlgo.INTRINSIC


@attrs.frozen
class SinConfig:
    """The algorithm of `sin`."""

    algo: SinAlgo = SinAlgo.POLYNOMIAL_APPROXIMATION


@attrs.frozen
class CosConfig:
    """The algorithm of `cos`."""

    algo: CosAlgo = CosAlgo.POLYNOMIAL_APPROXIMATION


@attrs.frozen
class AtanConfig:
    """The algorithm of `atan`."""

    algo: AtanAlgo = AtanAlgo.TAYLOR_EXPANSION


@attrs.frozen
class ErfConfig:
    """The algorithm of `erf`."""

    algo: ErfAlgo = ErfAlgo.PADE_APPROXIMATION


@attrs.frozen
class PowerConfig:
    """The algorithm of `power`."""

    algo: PowerAlgo = PowerAlgo.INTRINSIC


@attrs.frozen
class FmodConfig:
    """The algorithm of `fmod`."""

    algo: FmodAlgo = FmodAlgo.NORMAL
    iteration_num: int = FMOD_ITERATION_NUM_MAX


@attrs.frozen
class _Reuse:
    is_reuse_source: bool = False


@attrs.frozen
class _ReuseWithScalar(_Reuse):
    scalar_tensor_index: int = 1
    """Which source is the scalar, if both are tensors. Its first element is used."""


class RintConfig(_Reuse):
    """Whether `rint` may overwrite its sources. Here, it never does."""


class FmaConfig(_Reuse):
    """Whether `fma` may overwrite its sources. Here, it never does."""


class SinCosConfig(_Reuse):
    """Whether `sin_cos` may overwrite its sources. Here, it never does."""


class ClampConfig(_Reuse):
    """Whether `clamp` may overwrite its sources. Here, it never does."""


class IsNanConfig(_Reuse):
    """Whether `is_nan` may overwrite its sources. Here, it never does."""


class IsInfConfig(_Reuse):
    """Whether `is_inf` may overwrite its sources. Here, it never does."""


class BitwiseAndConfig(_Reuse):
    """Whether `bitwise_and` may overwrite its sources. Here, it never does."""


class BitwiseOrConfig(_Reuse):
    """Whether `bitwise_or` may overwrite its sources. Here, it never does."""


class BitwiseXorConfig(_Reuse):
    """Whether `bitwise_xor` may overwrite its sources. Here, it never does."""


class BitwiseNotConfig(_Reuse):
    """Whether `bitwise_not` may overwrite its sources. Here, it never does."""


class LogicalAndConfig(_Reuse):
    """Whether `logical_and` may overwrite its sources. Here, it never does."""


class LogicalOrConfig(_Reuse):
    """Whether `logical_or` may overwrite its sources. Here, it never does."""


class LogicalXorConfig(_Reuse):
    """Whether `logical_xor` may overwrite its sources. Here, it never does."""


class LogicalNotConfig(_Reuse):
    """Whether `logical_not` may overwrite its sources. Here, it never does."""


class LogicalAndsConfig(_ReuseWithScalar):
    """Where the scalar of `logical_ands` is."""


class LogicalOrsConfig(_ReuseWithScalar):
    """Where the scalar of `logical_ors` is."""
