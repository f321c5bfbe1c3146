"""Types, tensors, synchronisation and the scalar unit."""

from ascdsl.language.core import dtypes as _dtypes
from ascdsl.language.core.allocator import LocalMemAllocator
from ascdsl.language.core.arrays import array
from ascdsl.language.core.automatic import LocalTensorAuto
from ascdsl.language.core.compile_time import (
    DEFAULT_C0_SIZE,
    ONE_BLK_SIZE,
    TOTAL_L0C_SIZE,
    TOTAL_L1_SIZE,
    TOTAL_UB_SIZE,
    ConstExpr,
    KernelType,
    range,
    static_assert,
    static_range,
)
from ascdsl.language.core.compile_time import get_property as property
from ascdsl.language.core.debugging import dump_acc_chk_point, dump_tensor, printf
from ascdsl.language.core.dtypes import *  # noqa: F403
from ascdsl.language.core.structs import Field, Struct, StructField
from ascdsl.language.core.synchronisation import (
    Mutex,
    cross_core_set_flag,
    cross_core_wait_flag,
    pipe_barrier,
    set_flag,
    sync_all,
    wait_flag,
)
from ascdsl.language.core.system import (
    CacheLine,
    DcciDst,
    ascend_is_aic,
    ascend_is_aiv,
    data_cache_clean_and_invalid,
    get_block_idx,
    get_block_num,
    get_data_block_size_in_bytes,
    get_sub_block_idx,
    get_sub_block_num,
    get_system_cycle,
    get_task_ratio,
    init_soc_state,
    trap,
)
from ascdsl.language.core.uncached import (
    data_sync_barrier,
    read_gm_by_pass_dcache,
    write_gm_by_pass_dcache,
)
from ascdsl.language.places import CacheMode, CacheRwMode, Hardware, TPosition
from ascdsl.language.scalars import ceildiv
from ascdsl.language.scalars import convert as number
from ascdsl.language.shapes import DataFormat, ShapeInfo, get_shape_size
from ascdsl.language.tensors import GlobalAddress, GlobalTensor, LocalTensor
from ascdsl_isa.instructions.synchronisation import HardEvent, PipeID
from ascdsl_isa.instructions.uncached import MemDsbT

__all__ = [
    "DEFAULT_C0_SIZE",
    "ONE_BLK_SIZE",
    "TOTAL_L0C_SIZE",
    "TOTAL_L1_SIZE",
    "TOTAL_UB_SIZE",
    "CacheLine",
    "CacheMode",
    "CacheRwMode",
    "ConstExpr",
    "DataFormat",
    "DcciDst",
    "Field",
    "GlobalAddress",
    "GlobalTensor",
    "HardEvent",
    "Hardware",
    "KernelType",
    "LocalMemAllocator",
    "LocalTensor",
    "LocalTensorAuto",
    "MemDsbT",
    "Mutex",
    "PipeID",
    "ShapeInfo",
    "Struct",
    "StructField",
    "TPosition",
    "array",
    "ascend_is_aic",
    "ascend_is_aiv",
    "ceildiv",
    "cross_core_set_flag",
    "cross_core_wait_flag",
    "data_cache_clean_and_invalid",
    "data_sync_barrier",
    "dump_acc_chk_point",
    "dump_tensor",
    "get_block_idx",
    "get_block_num",
    "get_data_block_size_in_bytes",
    "get_shape_size",
    "get_sub_block_idx",
    "get_sub_block_num",
    "get_system_cycle",
    "get_task_ratio",
    "init_soc_state",
    "number",
    "pipe_barrier",
    "printf",
    "property",
    "range",
    "read_gm_by_pass_dcache",
    "set_flag",
    "static_assert",
    "static_range",
    "sync_all",
    "trap",
    "wait_flag",
    "write_gm_by_pass_dcache",
]
__all__ += _dtypes.__all__
