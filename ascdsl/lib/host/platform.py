"""What the host can ask about the chip."""

from __future__ import annotations

import enum

import attrs

from ascdsl.adv.matmul.mailbox import workspace_bytes
from ascdsl.runtime import get_target
from ascdsl.runtime.config import Platform
from ascdsl_isa.machine.core import KernelKind, Space, Unit
from ascdsl_isa.machine.target import Target, load_target


class CoreMemType(enum.Enum):
    L0_A = Space.L0A
    L0_B = Space.L0B
    L0_C = Space.L0C
    L1 = Space.L1
    UB = Space.UB
    BT = Space.BT
    FB = Space.FB


@attrs.frozen
class PlatformAscendC:
    target: Target

    def get_core_mem_size(self, mem_type: CoreMemType) -> int:
        """The bytes of one core's buffer that any kernel may use."""
        return self.target.usable(CoreMemType(mem_type).value, KernelKind.MIX_1_2)

    def get_core_num_aic(self) -> int:
        return self.target.cores(Unit.AIC)

    def get_core_num_aiv(self) -> int:
        return self.target.cores(Unit.AIV)

    get_core_num = get_core_num_aiv

    def get_lib_api_work_space_size(self) -> int:
        """The bytes of workspace that `register_matmul` needs when every core takes part."""
        return workspace_bytes(self.target, self.get_core_num_aiv())


class PlatformAscendCManager:
    @staticmethod
    def get_instance(soc_version: Platform | str | None = None) -> PlatformAscendC:
        """The named product, or the current target."""
        if soc_version is None:
            return PlatformAscendC(get_target())
        return PlatformAscendC(load_target(Platform(soc_version).target))


def get_ascendc_platform() -> PlatformAscendC:
    """The current target."""
    return PlatformAscendCManager.get_instance()
