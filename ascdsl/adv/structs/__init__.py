"""The structs and enums of the high-level vector calls."""

from ascdsl import exports
from ascdsl.adv.structs.elementwise import *
from ascdsl.adv.structs.quantization import *
from ascdsl.adv.structs.rows import *
from ascdsl.adv.structs.tilings import *

exports.declare(globals())
