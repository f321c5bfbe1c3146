"""Temporary sizes and tilings for the high-level vector calls.

Each function has the vendor's name and parameters, but returns what C++ writes through references:
`(max, min)` in bytes, or `(max_live_node_count, extra_buffer)`. A tiling is filled in place.
"""

from ascdsl import exports
from ascdsl.lib.host.vector import descriptions, spellings
from ascdsl.lib.host.vector.elementwise import *
from ascdsl.lib.host.vector.normalization import *
from ascdsl.lib.host.vector.quantization import *
from ascdsl.lib.host.vector.rearranging import *
from ascdsl.lib.host.vector.reductions import *
from ascdsl.lib.host.vector.softmax import *
from ascdsl.lib.host.vector.sorting import *

exports.declare(globals())
descriptions.derive(globals())
spellings.derive(globals())
