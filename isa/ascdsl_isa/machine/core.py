"""The parts of an AI Core: kinds of core, pipes, buffers and sticky state."""

from __future__ import annotations

import enum


class Unit(enum.IntEnum):
    """A kind of core."""

    AIC = 0
    AIV = 1


BOTH_UNITS = frozenset(Unit)


class KernelKind(enum.Enum):
    """The cores that run one block: (cube cores, vector cores)."""

    VECTOR = (0, 1)
    CUBE = (1, 0)
    MIX_1_1 = (1, 1)
    MIX_1_2 = (1, 2)

    @property
    def cores(self) -> tuple[Unit, ...]:
        cube, vector = self.value
        return (Unit.AIC,) * cube + (Unit.AIV,) * vector

    @property
    def mixed(self) -> bool:
        return all(self.value)


class Pipe(enum.IntEnum):
    """The scalar unit, and the six pipes that it feeds."""

    S = 0
    V = 1
    M = 2
    MTE1 = 3
    MTE2 = 4
    MTE3 = 5
    FIX = 6


class Space(enum.IntEnum):
    """An address space."""

    GM = 0
    L1 = 1
    L0A = 2
    L0B = 3
    L0C = 4
    BT = 5
    FB = 6
    L0A_MX = 7
    L0B_MX = 8
    """The MX scales of L0B on dav-3510, and its sparse indices on dav-2201."""
    UB = 9
    SPR = 10
    """Registers in which vector instructions leave results, such as the compare mask."""

    @property
    def unit(self) -> Unit | None:
        """The kind of core that owns this buffer."""
        if self is Space.GM:
            return None
        return Unit.AIV if self >= Space.UB else Unit.AIC


class State(enum.IntEnum):
    """A sticky setting of one core. An instruction captures it at issue.

    Every setting is 0 when a block starts, so 0 encodes its default, or "never set".
    """

    MASK_MODE = 0
    """0 as the previous kernel left it, 1 normal, 2 counter."""
    MASK_LOW = enum.auto()
    MASK_HIGH = enum.auto()
    MASK_SET = enum.auto()
    """0 as the previous kernel left it, 1 set, 2 set by set_vector_mask to fewer lanes."""
    ATOMIC_OP = enum.auto()
    """0 off, 1 add, 2 max, 3 min."""
    ATOMIC_DTYPE = enum.auto()
    DEQ_SCALE = enum.auto()
    PAD_VALUE = enum.auto()
    PAD_VALUE_SET = enum.auto()
    HF32 = enum.auto()
    HF32_TIES_AWAY = enum.auto()
    LOAD_REPEAT = enum.auto()
    LOAD_PADDING = enum.auto()
    LOAD_FMATRIX = enum.auto()
    FIX_MATRICES = enum.auto()
    FIX_QUANT = enum.auto()
    FIX_SCALES = enum.auto()
    LOOP_IN_SIZES = enum.auto()
    LOOP_IN_INNER = enum.auto()
    LOOP_IN_OUTER = enum.auto()
    LOOP_OUT_SIZES = enum.auto()
    LOOP_OUT_INNER = enum.auto()
    LOOP_OUT_OUTER = enum.auto()
    LOAD_BOUNDARY = enum.auto()
    CAST_BY_TRAIT = enum.auto()
    """1 if bit 60 of CTRL is 0."""
    CAST_WRAPS = enum.auto()
    """Bit 59 of CTRL."""
    HALF_SATURATES = enum.auto()
    """1 if bit 48 of CTRL is 0."""
