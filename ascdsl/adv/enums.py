"""The choices that describe a Matmul. They are spelt `asc.CubeFormat` and so on."""

import enum

__all__ = [
    "BatchMode",
    "BatchOutMode",
    "CubeFormat",
    "IterateMode",
    "IterateOrder",
    "LayoutMode",
    "MatmulConfigMode",
    "MatmulPolicy",
    "ScheduleType",
]


class CubeFormat(enum.IntEnum):
    """How a matrix is stored.

    ND_ALIGN is row-major with each row padded to 32 bytes. VECTOR is an A of one row. A Matmul
    refuses ZN, ZZ, NN and SCALAR.
    """

    ND = ROW_MAJOR = 0
    NZ = 1
    ZN = 2
    ZZ = 3
    NN = 4
    ND_ALIGN = 5
    SCALAR = 6
    VECTOR = 7
    COLUMN_MAJOR = 8


class LayoutMode(enum.IntEnum):
    """How a batch of matrices is stored. NORMAL is one whole matrix after another."""

    NONE = 0
    NORMAL = 1
    BSNGD = 2
    SBNGD = 3
    BNGS1S2 = 4


class IterateOrder(enum.IntEnum):
    """The axis along which a Matmul moves from one tile to the next."""

    ORDER_M = 0
    ORDER_N = 1
    UNDEF = 2


class ScheduleType(enum.IntEnum):
    """The order in which the vendor's Matmul moves its operands."""

    INNER_PRODUCT = 0
    OUTER_PRODUCT = 1
    N_BUFFER_33 = 2


class MatmulPolicy(enum.IntEnum):
    """The triangular policies leave out the tiles below the diagonal, or those above it.

    SplitM gives each vector core of a block half of a tile's rows.
    """

    MatmulPolicy = 0
    TrianUpperMatmulPolicy = 1
    TrianLowerMatmulPolicy = 2
    NBuffer33MatmulPolicy = 3
    SplitMMatmulPolicy = 4
    MatmulWithScalePolicy = 5


class BatchMode(enum.IntEnum):
    """How the matrices of a batch compare in size with L1."""

    NONE = 0
    BATCH_LESS_THAN_L1 = 1
    BATCH_LARGE_THAN_L1 = 2
    SINGLE_LARGE_THAN_L1 = 3


class BatchOutMode(enum.IntEnum):
    """How many results of a batch the vendor's Matmul keeps in L0C at a time."""

    SINGLE_BATCH = 0
    MULTI_BATCH = 1
    DYNAMIC = 2


class IterateMode(enum.IntEnum):
    """The `iterate` calls that a Matmul will use."""

    ITERATE_MODE_NORMAL = 1
    ITERATE_MODE_ALL = 2
    ITERATE_MODE_BATCH = 4
    ITERATE_MODE_N_BATCH = 8
    ITERATE_MODE_DEFAULT = 255


class MatmulConfigMode(enum.IntEnum):
    """The template that `get_mm_config` starts from."""

    CONFIG_NORM = 1
    CONFIG_MDL = 2
    CONFIG_SPECIALMDL = 3
    CONFIG_IBSHARE = 4
