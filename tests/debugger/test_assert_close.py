import numpy as np
import pytest

from ascdsl.testing import assert_close
from traced_kernels import line_of, scaled


def explanation(replay, got, want, **options):
    with pytest.raises(AssertionError) as caught:
        assert_close(replay, got, want, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("bug", "words", "first"),
    [
        ("core", "all of one core's share: AIV 2, of 4 cores", 2048),
        ("last", "the last tile of each core, which is its tail", 768),
        ("odd", "every second tile, from the second on", 256),
    ],
)
def test_the_pattern_the_stores_and_the_first_story(bug, words, first):
    replay, x, y = scaled(bug)
    text = explanation(replay, y, 2 * x)
    assert words in text
    assert f":{line_of('# store')}: data_copy wrote {(y != 2 * x).sum():,} of them" in text
    assert f"The first is y[{first}], which is {3 * (first + 1)} and should be" in text
    assert "from  the scalar 3" in text


def test_tails_that_nothing_wrote_and_their_map(tmp_path):
    replay, x, y = scaled("short")
    text = explanation(replay, y, 2 * x, picture=tmp_path / "map.svg")
    assert "32 elements in every 256" in text and "Nothing wrote any of them" in text
    assert "a tail may have been left out" in text
    assert "512 of 4,096 elements are wrong" in (tmp_path / "map.svg").read_text()


def test_places_within_a_tile():
    replay, x, y = scaled()
    place = np.arange(len(x)) % 256
    assert "all but the first repeat" in explanation(replay, y, 2 * x * (place < 64))
    assert "the first 240 elements are right" in explanation(replay, y, 2 * x * (place < 240))
    assert "only these elements are wrong: 8:16" in explanation(
        replay, y, 2 * x * (place // 8 != 1)
    )


def test_tolerances_faults_and_wrong_calls():
    replay, x, y = scaled()
    assert_close(replay, y, 2.0001 * x)
    assert_close(replay, "y", 2 * x + 0.5, atol=0.5)
    assert "Every element is wrong" in explanation(replay, y, 2.0001 * x, rtol=0, atol=0)
    with pytest.raises(ValueError, match=r"has shape \(4096,\), but want has \(3,\)"):
        assert_close(replay, y, x[:3])
    with pytest.raises(TypeError, match=r"asc\.debug"):
        assert_close(y, x, x)
    replay, x, y = scaled("race")
    assert "error[race]" in explanation(replay, y, y)
