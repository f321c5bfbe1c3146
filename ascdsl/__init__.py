"""Write, check and time Ascend NPU kernels on a modelled AI Core."""

from typing import TYPE_CHECKING

from ascdsl import adv, blaze, queues, reg, runtime, te, tuning
from ascdsl.adv.enums import *  # noqa: F403
from ascdsl.language import copy as _copy
from ascdsl.language import core, cube, vector
from ascdsl.language.copy import *  # noqa: F403
from ascdsl.language.core import *  # noqa: F403
from ascdsl.language.cube import *  # noqa: F403
from ascdsl.language.vector import *  # noqa: F403
from ascdsl.queues import *  # noqa: F403
from ascdsl.reg import get_vec_len, vf_call
from ascdsl.runtime import *  # noqa: F403
from ascdsl.runtime.names import missing_name
from ascdsl.tuning import *  # noqa: F403
from ascdsl_isa.diagnostics import Diagnostic, KernelError

if TYPE_CHECKING:
    from ascdsl_backends.report import Report
else:
    __getattr__ = missing_name

__all__ = [
    "Diagnostic",
    "KernelError",
    "Report",
    "adv",
    "blaze",
    "get_vec_len",
    "reg",
    "te",
    "vf_call",
]
__all__ += core.__all__
__all__ += _copy.__all__
__all__ += cube.__all__
__all__ += vector.__all__
__all__ += queues.__all__
__all__ += runtime.__all__
__all__ += tuning.__all__
__all__ += adv.enums.__all__
