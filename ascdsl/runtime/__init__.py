"""Compiling and launching kernels, and running AICPU operators, from the host."""

from ascdsl import exports
from ascdsl.runtime.kernels import jit as jit
from ascdsl.runtime.launcher import last_task as last_task
from ascdsl.runtime.marks import output as output, workspace as workspace
from ascdsl.runtime.operators import aicpu as aicpu
from ascdsl.runtime.settings import get_target as get_target, options as options
from ascdsl.runtime.streams import Stream as Stream

exports.declare(globals())
