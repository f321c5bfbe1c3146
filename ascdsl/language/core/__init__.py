"""Types, tensors, synchronisation and the scalar unit."""

from ascdsl import exports
from ascdsl.language import scalars
from ascdsl.language.core import compile_time
from ascdsl.language.core.allocator import LocalMemAllocator as LocalMemAllocator
from ascdsl.language.core.arithmetic import *
from ascdsl.language.core.arrays import array as array
from ascdsl.language.core.atomics import *
from ascdsl.language.core.automatic import LocalTensorAuto as LocalTensorAuto
from ascdsl.language.core.compile_time import (
    DEFAULT_C0_SIZE as DEFAULT_C0_SIZE,
    ONE_BLK_SIZE as ONE_BLK_SIZE,
    TOTAL_L0C_SIZE as TOTAL_L0C_SIZE,
    TOTAL_L1_SIZE as TOTAL_L1_SIZE,
    TOTAL_UB_SIZE as TOTAL_UB_SIZE,
    ConstExpr as ConstExpr,
    KernelType as KernelType,
    range as range,
    static_assert as static_assert,
    static_range as static_range,
)
from ascdsl.language.core.debugging import (
    dump_acc_chk_point as dump_acc_chk_point,
    dump_tensor as dump_tensor,
    printf as printf,
)
from ascdsl.language.core.dtypes import (
    DataType as DataType,
    bfloat16 as bfloat16,
    double as double,
    float16 as float16,
    float32 as float32,
    float64 as float64,
    float_ as float_,
    fp4_e1m2 as fp4_e1m2,
    fp4_e2m1 as fp4_e2m1,
    fp8_e4m3fn as fp8_e4m3fn,
    fp8_e5m2 as fp8_e5m2,
    fp8_e8m0 as fp8_e8m0,
    half as half,
    hifloat8 as hifloat8,
    int4 as int4,
    int8 as int8,
    int16 as int16,
    int32 as int32,
    int64 as int64,
    int_ as int_,
    uint8 as uint8,
    uint16 as uint16,
    uint32 as uint32,
    uint64 as uint64,
)
from ascdsl.language.core.hints import *
from ascdsl.language.core.structs import (
    Field as Field,
    Struct as Struct,
    StructField as StructField,
)
from ascdsl.language.core.synchronisation import (
    Mutex as Mutex,
    cross_core_set_flag as cross_core_set_flag,
    cross_core_wait_flag as cross_core_wait_flag,
    pipe_barrier as pipe_barrier,
    set_flag as set_flag,
    sync_all as sync_all,
    wait_flag as wait_flag,
)
from ascdsl.language.core.system import (
    CacheLine as CacheLine,
    DcciDst as DcciDst,
    ascend_is_aic as ascend_is_aic,
    ascend_is_aiv as ascend_is_aiv,
    data_cache_clean_and_invalid as data_cache_clean_and_invalid,
    get_block_idx as get_block_idx,
    get_block_num as get_block_num,
    get_data_block_size_in_bytes as get_data_block_size_in_bytes,
    get_sub_block_idx as get_sub_block_idx,
    get_sub_block_num as get_sub_block_num,
    get_system_cycle as get_system_cycle,
    get_task_ratio as get_task_ratio,
    init_soc_state as init_soc_state,
    set_ctrl_spr as set_ctrl_spr,
    trap as trap,
)
from ascdsl.language.core.uncached import (
    data_sync_barrier as data_sync_barrier,
    read_gm_by_pass_dcache as read_gm_by_pass_dcache,
    write_gm_by_pass_dcache as write_gm_by_pass_dcache,
)
from ascdsl.language.places import (
    CacheMode as CacheMode,
    CacheRwMode as CacheRwMode,
    Hardware as Hardware,
    TPosition as TPosition,
)
from ascdsl.language.scalars import ceildiv as ceildiv
from ascdsl.language.shapes import (
    DataFormat as DataFormat,
    ShapeInfo as ShapeInfo,
    get_shape_size as get_shape_size,
)
from ascdsl.language.tensors import (
    GlobalAddress as GlobalAddress,
    GlobalTensor as GlobalTensor,
    LocalTensor as LocalTensor,
)
from ascdsl_isa.instructions.synchronisation import HardEvent as HardEvent, PipeID as PipeID
from ascdsl_isa.instructions.uncached import MemDsbT as MemDsbT

number = scalars.convert
property = compile_time.get_property

exports.declare(globals())
