"""pyasc's way of choosing a chip. `asc.options(target=...)` does the same for one block of code."""

from __future__ import annotations

import enum

from ascdsl.language.core import KernelType
from ascdsl.runtime.settings import set_defaults
from ascdsl_isa.machine.target import PART_NAMES

__all__ = ["Backend", "KernelType", "Platform", "set_platform"]


class Backend(enum.Enum):
    Model = "Model"
    NPU = "NPU"


class Platform(enum.Enum):
    """A product. One without a target of its own stands for that of its architecture."""

    Ascend910B1 = "Ascend910B1"
    Ascend910B2 = "Ascend910B2"
    Ascend910B2C = "Ascend910B2C"
    Ascend910B3 = "Ascend910B3"
    Ascend910B4 = "Ascend910B4"
    Ascend910B4_1 = "Ascend910B4-1"
    Ascend910_9362 = "Ascend910_9362"
    Ascend910_9372 = "Ascend910_9372"
    Ascend910_9381 = "Ascend910_9381"
    Ascend910_9382 = "Ascend910_9382"
    Ascend910_9391 = "Ascend910_9391"
    Ascend910_9392 = "Ascend910_9392"
    Ascend950PR_9589 = "Ascend950PR_9589"

    @property
    def target(self) -> str:
        if self.value in PART_NAMES:
            return self.value
        return "dav-3510" if self.name.startswith("Ascend950") else "dav-2201"


def set_platform(
    backend: Backend | str,
    soc_version: Platform | str | None = None,
    device_id: int | None = None,
    check: bool = True,
) -> None:
    """Makes a product the default target. There is one modelled device, and it is always ready."""
    if Backend(backend) is Backend.NPU:
        raise ValueError("kernels run on a modelled AI Core, not on an NPU; use Backend.Model")
    if device_id not in (None, 0):
        raise ValueError(f"there is no device {device_id}; the one modelled device is 0")
    if soc_version is not None:
        set_defaults(target=Platform(soc_version).target)
