import numpy as np
import pytest

import ascdsl as asc
from ascdsl import te
from ascdsl_isa.diagnostics import Fault
from cube_rig import nz, zz

MATRIX = np.arange(1, 20 * 24 + 1, dtype=np.float32).reshape(20, 24)
PACKED = [
    (te.NDLayoutPtn, MATRIX.ravel()),
    (te.NDExtLayoutPtn, MATRIX.ravel()),
    (te.DNLayoutPtn, MATRIX.T.ravel()),
    (te.DNExtLayoutPtn, MATRIX.T.ravel()),
    (te.NZLayoutPtn, nz(MATRIX)),
    (te.ZNLayoutPtn, nz(MATRIX.T)),
    (te.ZZLayoutPtn, zz(MATRIX, 2)),
    (te.NNLayoutPtn, zz(MATRIX.T, 2)),
    (te.ScaleADNLayoutPtn, nz(MATRIX, 2, rows=1)),
    (te.ScaleBNDLayoutPtn, nz(MATRIX.T, 2, rows=1)),
]


@pytest.mark.parametrize(("pattern", "packed"), PACKED)
def test_a_layout_finds_every_element(pattern, packed):
    layout = te.make_frame_layout(pattern, asc.float32, 3, 20, 24)
    assert layout.capacity() == layout.size() == 3 * len(packed)
    for row, column in np.ndindex(20, 24):
        assert packed[layout((2, (row, column))) - 2 * len(packed)] == MATRIX[row, column]


@pytest.mark.parametrize(
    ("pattern", "shape", "stride"),
    [
        (te.NDLayoutPtn, (20, 24), (24, 1)),
        (te.DNExtLayoutPtn, ((1, 20), (1, 24)), ((0, 1), (0, 20))),
        (te.NZLayoutPtn, ((16, 2), (8, 3)), ((8, 128), (1, 256))),
        (te.ZNLayoutPtn, ((8, 3), (16, 2)), ((1, 256), (8, 128))),
        (te.NNLayoutPtn, ((2, 10), (16, 2)), ((1, 32), (2, 320))),
    ],
)
def test_shapes_and_strides_are_the_manuals(pattern, shape, stride):
    layout = te.make_frame_layout(pattern, te.LayoutTraitDefault(asc.float32), 20, 24)
    assert (layout.shape(), layout.stride()) == (shape, stride)


def test_a_window_keeps_the_strides_and_ends_at_the_edge():
    window = te.make_frame_layout(te.NDLayoutPtn, 20, 24).window((16, 8), (16, 8))
    assert (window.shape(), window.stride()) == ((4, 8), (24, 1))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: te.make_frame_layout(16, 16), "starts with a pattern"),
        (lambda: te.make_frame_layout(te.NDLayoutPtn, 16), "got 1 sizes"),
        (lambda: te.make_frame_layout(te.NDLayoutPtn, 16, 0), "one is 0"),
        (lambda: te.make_frame_layout(te.NDLayoutPtn, 16, 2.5), "integer"),
        (lambda: te.make_frame_layout(te.NZLayoutPtn, 16, 16, trait="half"), "trait"),
        (lambda: te.make_layout((4, 4), (8, 2)), "constant 1"),
        (lambda: te.make_frame_layout(te.NDLayoutPtn, 2, 4, 4)((1, 1)), r"\(batch, \(row"),
    ],
)
def test_a_bad_layout_is_refused(make, words):
    with pytest.raises(Fault, match=words):
        make()
