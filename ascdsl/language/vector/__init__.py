"""The vector unit."""

from ascdsl import exports
from ascdsl.language.vector.calls import *
from ascdsl.language.vector.comparisons import *
from ascdsl.language.vector.elementwise import *
from ascdsl.language.vector.masks import *
from ascdsl.language.vector.movement import *
from ascdsl.language.vector.reductions import *
from ascdsl.language.vector.sorting import *
from ascdsl_isa.instructions.vector.comparisons import CMPMODE as CMPMODE, SELMODE as SELMODE
from ascdsl_isa.instructions.vector.elementwise import *
from ascdsl_isa.instructions.vector.fills import *
from ascdsl_isa.instructions.vector.gathers import *
from ascdsl_isa.instructions.vector.masks import MaskMode as MaskMode
from ascdsl_isa.instructions.vector.reductions import (
    ReduceOrder as ReduceOrder,
    ReduceType as ReduceType,
)
from ascdsl_isa.instructions.vector.rounding import RoundMode as RoundMode
from ascdsl_isa.instructions.vector.sorting import *
from ascdsl_isa.instructions.vector.tensor_scalars import BinaryConfig as BinaryConfig
from ascdsl_isa.instructions.vector.transposes import *

SelMode = SELMODE  # pyasc's spelling

exports.declare(globals())
