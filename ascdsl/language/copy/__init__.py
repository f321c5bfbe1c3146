"""The DMA copies between GM and the buffers."""

from ascdsl import exports
from ascdsl.language.copy.copies import *
from ascdsl.language.copy.multidimensional import *
from ascdsl_isa.instructions.copy.copies import *
from ascdsl_isa.instructions.copy.loop_mode import *
from ascdsl_isa.instructions.copy.multidimensional import *
from ascdsl_isa.instructions.copy.padded_copies import *
from ascdsl_isa.instructions.copy.relayouts import *

exports.declare(globals())
