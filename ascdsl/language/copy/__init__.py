"""The DMA copies between GM and the buffers."""

from ascdsl.language.copy.copies import (
    data_copy,
    data_copy_l1_to_ub,
    data_copy_pad,
    disable_dma_atomic,
    set_atomic_add,
    set_atomic_max,
    set_atomic_min,
    set_atomic_none,
    set_atomic_type,
    set_pad_value,
)
from ascdsl.language.copy.multidimensional import (
    LoopModeParams,
    NdDmaLoopInfo,
    NdDmaParams,
    SliceInfo,
    nd_dma_dci,
    reset_loop_mode_para,
    set_loop_mode_para,
)
from ascdsl.language.copy.params import (
    DataCopyExtParams,
    DataCopyPadExtParams,
    DataCopyPadParams,
    DataCopyParams,
    Dn2NzParams,
    Nd2NzParams,
    Nz2NdParamsFull,
)
from ascdsl_isa.instructions.copy.loop_mode import DataCopyMVType
from ascdsl_isa.instructions.copy.multidimensional import NdDmaConfig
from ascdsl_isa.instructions.copy.padded_copies import PaddingMode

__all__ = [
    "DataCopyExtParams",
    "DataCopyMVType",
    "DataCopyPadExtParams",
    "DataCopyPadParams",
    "DataCopyParams",
    "Dn2NzParams",
    "LoopModeParams",
    "Nd2NzParams",
    "NdDmaConfig",
    "NdDmaLoopInfo",
    "NdDmaParams",
    "Nz2NdParamsFull",
    "PaddingMode",
    "SliceInfo",
    "data_copy",
    "data_copy_l1_to_ub",
    "data_copy_pad",
    "disable_dma_atomic",
    "nd_dma_dci",
    "reset_loop_mode_para",
    "set_atomic_add",
    "set_atomic_max",
    "set_atomic_min",
    "set_atomic_none",
    "set_atomic_type",
    "set_loop_mode_para",
    "set_pad_value",
]
