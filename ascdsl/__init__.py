"""Write, check and time Ascend NPU kernels on a modelled AI Core."""

from ascdsl import adv, blaze, queues, reg, runtime, te, tuning
from ascdsl.adv.enums import *  # noqa: F403
from ascdsl.language import core, cube, vector
from ascdsl.language.core import *  # noqa: F403
from ascdsl.language.cube import *  # noqa: F403
from ascdsl.language.vector import *  # noqa: F403
from ascdsl.queues import *  # noqa: F403
from ascdsl.runtime import *  # noqa: F403
from ascdsl.tuning import *  # noqa: F403
from ascdsl_isa.diagnostics import Diagnostic, KernelError

__all__ = ["Diagnostic", "KernelError", "adv", "blaze", "reg", "te"]
__all__ += core.__all__
__all__ += cube.__all__
__all__ += vector.__all__
__all__ += queues.__all__
__all__ += runtime.__all__
__all__ += tuning.__all__
__all__ += adv.enums.__all__
