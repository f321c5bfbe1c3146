"""What the host can ask about the chip."""

from __future__ import annotations

import enum

import attrs

from ascdsl.adv.matmul.mailbox import WORKSPACE_BYTES
from ascdsl.language.ascendc import ascendc
from ascdsl.runtime import get_target
from ascdsl.runtime.config import Platform
from ascdsl_isa.machine.core import KernelKind, Space, Unit
from ascdsl_isa.machine.granules import ceil_div
from ascdsl_isa.machine.target import Target, load_target


class CoreMemType(enum.Enum):
    """A buffer whose size `get_core_mem_size` returns."""

    L0_A = Space.L0A
    L0_B = Space.L0B
    L0_C = Space.L0C
    L1 = Space.L1
    UB = Space.UB
    BT = Space.BT
    FB = Space.FB
    L2 = None


@attrs.define(init=False, unsafe_hash=True)
class PlatformAscendC:
    """The numbers of cores and the sizes of the buffers of a chip, for tiling on the host."""

    target: Target

    @ascendc("ascdsl::library::PlatformAscendC()")
    def __init__(self, target: Target | None = None) -> None:
        self.target = target or get_target()

    @ascendc("GetCoreMemSize(mem_type, &size)")
    def get_core_mem_size(self, mem_type: CoreMemType) -> int:
        """The bytes of one core's buffer that any kernel may use, or those of the chip's L2."""
        if (space := CoreMemType(mem_type).value) is None:
            return self.target.rates.l2.size_bytes
        return self.target.usable(space, KernelKind.MIX_1_2)

    @ascendc("GetCoreNumAic() -> uint32_t")
    def get_core_num_aic(self) -> int:
        """The number of cube cores."""
        return self.target.cores(Unit.AIC)

    @ascendc("GetCoreNumAiv() -> uint32_t", "GetCoreNum() -> uint32_t")
    def get_core_num_aiv(self) -> int:
        """The number of vector cores."""
        return self.target.cores(Unit.AIV)

    get_core_num = get_core_num_aiv

    @ascendc(
        "CalcTschBlockDim(slices, cube_cores, vector_cores) -> uint32_t",
        "CalcTschNumBlocks(slices, cube_cores, vector_cores) -> uint32_t",
    )
    def calc_tsch_num_blocks(self, slices: int, cube_cores: int, vector_cores: int) -> int:
        """The number of blocks to launch for this many slices.

        Give 0 for a kind of core that is not used.

        It is 0 if there are more slices than vector cores.
        """
        if not 0 < cube_cores <= vector_cores:
            return slices
        blocks = ceil_div(slices, ratio := vector_cores // cube_cores)
        return 0 if ratio == 2 and blocks > cube_cores else blocks

    @ascendc("GetLibApiWorkSpaceSize() -> uint32_t")
    def get_lib_api_work_space_size(self) -> int:
        """The bytes of workspace that `register_matmul` needs when every core takes part."""
        return WORKSPACE_BYTES


class PlatformAscendCManager:
    """Gives the PlatformAscendC of a product."""

    @staticmethod
    def get_instance(soc_version: Platform | str | None = None) -> PlatformAscendC:
        """The named product, or the current target."""
        if soc_version is None:
            return PlatformAscendC(get_target())
        return PlatformAscendC(load_target(Platform(soc_version).target))


def get_ascendc_platform() -> PlatformAscendC:
    """The current target."""
    return PlatformAscendCManager.get_instance()
