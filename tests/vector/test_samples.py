"""The vector samples, on each target that has what they need."""

import numpy as np
import pytest

import ascdsl as asc
import flash_attention
import gelu
import softmax
from vector_rig import TARGETS, sample


@pytest.mark.parametrize(("target", "registers"), [("dav-2201", False), ("dav-3510", True)])
def test_gelu(target, registers):
    x = sample("float32", 70_001)
    with asc.options(target=target):
        y, report = gelu.run(x, registers, tile=256)
    np.testing.assert_allclose(y, gelu.reference(x.astype(float)), rtol=1e-5, atol=1e-7)
    assert not report.warnings


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shape", [(70, 1), (11, 333), (3, 8191)])
def test_softmax(target, shape):
    x = 30 * sample("float32", shape)
    with asc.options(target=target):
        y, report = softmax.run(x)
    np.testing.assert_allclose(y, softmax.reference(x), rtol=1e-5, atol=1e-30)
    assert not report.warnings


@pytest.mark.parametrize("target", TARGETS)
def test_flash_attention(target):
    q, k, v = (sample("half", (rows, 96), rows) / 2 for rows in (65, 131, 131))
    with asc.options(target=target):
        out, report = flash_attention.run(q, k, v[::-1].copy())
    np.testing.assert_allclose(out, flash_attention.reference(q, k, v[::-1]), rtol=2e-3, atol=1e-3)
    assert not report.warnings
    assert {row["unit"] for row in report.rows()} == {"aic", "aiv"}
