"""Loads into L0, the matrix multiply and Fixpipe."""

from ascdsl import exports
from ascdsl.language.cube.loads import *
from ascdsl.language.cube.multiply import *
from ascdsl.language.cube.results import *
from ascdsl_isa.instructions.cube.draining import *
from ascdsl_isa.instructions.cube.fixpipe import *
from ascdsl_isa.instructions.cube.fixpipe_params import *
from ascdsl_isa.instructions.cube.im2col import *
from ascdsl_isa.instructions.cube.load_settings import *
from ascdsl_isa.instructions.cube.loads import *
from ascdsl_isa.instructions.cube.mmad import *
from ascdsl_isa.instructions.cube.quantisation import QuantModes as QuantModes

exports.declare(globals())
