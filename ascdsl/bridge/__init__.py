"""Lets C++ call the libraries that are written in the DSL.

`signatures` reads each function's spellings, and `declarations` writes them as a header. When a
kernel first makes a call, `session` compiles the function into a routine, which the C++ program
then runs by itself. `cells` describes the objects that it keeps between calls.
"""

import functools

from ascdsl.adv.matmul import from_cpp as from_cpp
from ascdsl.bridge.session import DslLibraries
from ascdsl_backends import ascendc

LIBRARIES = DslLibraries()
run_source = functools.partial(ascendc.run_source, libraries=LIBRARIES)

__all__ = ["LIBRARIES", "run_source"]
