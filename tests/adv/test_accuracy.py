"""Each element-wise call against float64, over its whole domain. See `adv_accuracy`."""

import pytest

from adv_accuracy import CASES, PAGE, measure, row

HALF_BOUND = 1.1
"""The calls compute in float32, so a half is off by little more than its last rounding."""


@pytest.mark.parametrize("name", CASES)
def test_the_error_is_within_its_bound_and_as_the_page_says(name):
    (in_half, at_half), (in_float, at_float) = measure(name)
    assert in_half <= HALF_BOUND, at_half
    assert in_float <= CASES[name].bound, at_float
    assert row(name, [in_half, in_float]) in PAGE.read_text(encoding="utf-8")
