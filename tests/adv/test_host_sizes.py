"""The host's temporary sizes and tilings."""

import numpy as np
import pytest

import ascdsl as asc
from adv_rig import assert_close, normal, out, run, wide
from ascdsl import adv
from ascdsl.lib import host


@pytest.fixture(autouse=True)
def on_the_older_chip():
    with asc.options(target="dav-2201"):
        yield


@pytest.mark.parametrize(
    ("sizes", "arguments", "vendors"),
    [
        (host.get_tanh_max_min_tmp_size, ([128], 4, False), (512, 256)),
        (host.get_tanh_max_min_tmp_size, ([32], 2, False), (1024, 1024)),
        (host.get_sigmoid_max_min_tmp_size, ([128], 4, False), (512, 256)),
        (host.get_swiglu_max_min_tmp_size, ([10, 512], 2, False), (61440, 1536)),
        (host.get_rmsnorm_max_min_tmp_size, ([4, 8, 64], 4), ((2048 + 32) * 4, (64 + 8) * 4)),
    ],
)
def test_sizes_are_the_vendors(sizes, arguments, vendors):
    assert sizes(*arguments) == vendors


def test_the_least_size_and_its_tiling_serve_the_call():
    shape, tiling = [1, 5, 96], adv.RmsNormTiling()
    least = host.get_rmsnorm_max_min_tmp_size(shape, 4).min_value
    host.get_rmsnorm_tiling_info(shape, shape, least, 4, tiling)
    x, gamma, y = normal(shape), normal(96, seed=1), out(shape)

    def call(y, x, gamma, scratch):
        adv.rmsnorm(y, x, gamma, 1e-5, tiling, scratch)

    run(call, y, x, gamma, np.zeros(least, np.uint8))
    assert_close(y, wide(x) / np.sqrt((wide(x) ** 2).mean(-1, keepdims=True) + 1e-5) * gamma)


@pytest.mark.parametrize(
    ("shape", "type_size", "space", "text"),
    [([0, 1, 8], 4, 4096, "sizes above 0"), ([1, 1, 64], 4, 32, "needs at least 288")],
)
def test_a_wrong_argument_is_named(shape, type_size, space, text):
    with pytest.raises(ValueError, match=text):
        host.get_rmsnorm_tiling_info(shape, shape, space, type_size, adv.RmsNormTiling())
