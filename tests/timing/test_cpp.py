"""What differs when the kernel is C++: its scalar work is estimated, and it has one stream."""

import shutil

import numpy as np
import pytest

from cpp_rig import Rig

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs C++")

COPIES = """
__global__ __vector__ void k(GM_ADDR x, int pitch)
{
    AscendC::GlobalTensor<float> gm;
    gm.SetGlobalBuffer((__gm__ float*)x);
    AscendC::LocalTensor<float> tile(AscendC::TPosition::VECIN, 0, 128);
    for (int i = 0; i < 101; ++i) {
        AscendC::DataCopy(tile, gm[i * pitch], 128);
    }
}
"""


def test_a_changing_operand_costs_scalar_time_and_a_later_launch_finds_l2_warm(tmp_path):
    rig, launch = Rig(tmp_path), "; ".join(f"k<<<1>>>(x, {pitch})" for pitch in (0, 128, 128))
    rig.run(COPIES, np.zeros(101 * 128, np.float32), launch=launch, check=False)
    fixed, moving, _ = (report.rows()[0]["scalar_us"] for report in rig.reports)
    assert (moving - fixed) * 1850 == pytest.approx(100 * 5 * 0.5)
    assert [each.summary.timing.l2_hit_rate for each in rig.reports[1:]] == [1 / 101, 1]
