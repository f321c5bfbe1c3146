"""Runs AscendC source files, compiled for the host against our own kernel_operator.h."""

import importlib
from typing import TYPE_CHECKING, Any

from ascdsl_backends.ascendc.project import Project, UnusableSetup

if TYPE_CHECKING:
    from ascdsl_backends.ascendc.runner import run_source
else:

    def __getattr__(name: str) -> Any:
        """The runner loads numba, which a mere Project does not need."""
        if name != "run_source":
            raise AttributeError(name)
        return importlib.import_module(f"{__name__}.runner").run_source


__all__ = ["Project", "UnusableSetup", "run_source"]
