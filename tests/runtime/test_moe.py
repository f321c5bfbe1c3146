"""The mixture-of-experts sample, from the AICPU's router to the combined result."""

import numpy as np
import pytest

import ascdsl as asc
import moe


@pytest.mark.parametrize("target", ["dav-2201", "dav-3510"])
def test_the_layer_matches_numpy(target):
    x, scores, up, down = moe.make_inputs(tokens=21, width=32, hidden=48, experts=4)
    scores[:, 2] = -99  # one expert gets no rows
    with asc.options(target=target), asc.Stream() as stream:
        out = moe.layer(x, scores, up, down)
    np.testing.assert_allclose(out, moe.reference(x, scores, up, down), rtol=5e-3, atol=5e-3)
    assert [task.unit for task in stream.report().tasks] == ["aicpu", *["aicore"] * 5]
