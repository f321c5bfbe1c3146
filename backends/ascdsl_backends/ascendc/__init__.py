"""Runs AscendC source files, compiled for the host against our own kernel_operator.h."""

from ascdsl_backends.ascendc.runner import run_source
from ascdsl_backends.ascendc.toolchain import UnusableSetup

__all__ = ["UnusableSetup", "run_source"]
