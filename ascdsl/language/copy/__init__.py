"""The DMA copies between GM and the buffers."""

from ascdsl import exports
from ascdsl.language.copy.copies import *
from ascdsl.language.copy.multidimensional import *
from ascdsl.language.copy.params import *
from ascdsl_isa.instructions.copy.loop_mode import DataCopyMVType as DataCopyMVType
from ascdsl_isa.instructions.copy.multidimensional import NdDmaConfig as NdDmaConfig
from ascdsl_isa.instructions.copy.padded_copies import PaddingMode as PaddingMode

exports.declare(globals())
