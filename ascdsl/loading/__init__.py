"""`asc.load`, which makes the kernels of C++ files callable from Python."""

from ascdsl import exports
from ascdsl.loading.module import load as load

exports.declare(globals())
