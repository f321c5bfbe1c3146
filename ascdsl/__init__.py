"""Write, check and time Ascend NPU kernels on a modelled AI Core."""

import typing

from ascdsl import adv as adv, blaze as blaze, exports, reg as reg, te as te
from ascdsl.adv.enums import *
from ascdsl.block_sync import *
from ascdsl.debugger import debug as debug
from ascdsl.frontend import sources as _sources
from ascdsl.language.copy import *
from ascdsl.language.core import *
from ascdsl.language.cube import *
from ascdsl.language.vector import *
from ascdsl.loading import *
from ascdsl.pytorch import *
from ascdsl.queues import *
from ascdsl.reg import get_vec_len as get_vec_len, vf_call as vf_call
from ascdsl.runtime import *
from ascdsl.runtime import names as _names
from ascdsl.tiles import *
from ascdsl.tuning import *
from ascdsl_isa.diagnostics import Diagnostic as Diagnostic, KernelError as KernelError

exports.declare(globals())
_sources.note_importers(__spec__)

if typing.TYPE_CHECKING:
    from ascdsl_backends.report import Report as Report
else:
    __all__ = [*globals()["__all__"], "Report", "adv", "blaze", "reg", "te"]
    __getattr__ = _names.missing_name
