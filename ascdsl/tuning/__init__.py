"""Searching a kernel's parameters in modelled time."""

from ascdsl.tuning.results import Trial, TuningError, TuningResult
from ascdsl.tuning.tuner import tune

__all__ = ["Trial", "TuningError", "TuningResult", "tune"]
