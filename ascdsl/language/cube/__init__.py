"""Loads into L0, the matrix multiply and Fixpipe."""

from ascdsl import exports
from ascdsl.language.cube.fixpipe_params import *
from ascdsl.language.cube.load_params import *
from ascdsl.language.cube.loads import *
from ascdsl.language.cube.multiply import *
from ascdsl.language.cube.results import *
from ascdsl_isa.instructions.cube.draining import CO2Layout as CO2Layout
from ascdsl_isa.instructions.cube.fixpipe import FixpipeConfig as FixpipeConfig
from ascdsl_isa.instructions.cube.im2col import IsResetLoad3dConfig as IsResetLoad3dConfig
from ascdsl_isa.instructions.cube.quantisation import QuantModes as QuantModes

exports.declare(globals())
