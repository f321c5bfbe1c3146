"""Searching a kernel's parameters in modelled time."""

from ascdsl import exports
from ascdsl.tuning.results import (
    Trial as Trial,
    TuningError as TuningError,
    TuningResult as TuningResult,
)
from ascdsl.tuning.tuner import tune as tune

exports.declare(globals())
