"""Compiled code repeats what Python did with undefined bytes. No finding may depend on that."""

from unittest import mock

from hypothesis import given, settings, strategies as st

from ascdsl_backends.interpreter.check import definedness
from checked_kernels import launch, program

ALL = "pipe_barrier(PIPE_ALL)"
places = st.sampled_from(["ub", "ub + 256", "ub + 512 + i % 2 * 32", "ub + 1024 + i % 3 * 256"])
in_gm = st.sampled_from(["", " + i * 256", " + i % 2 * 6"]).map("y + block_idx * 2048{}".format)
counts = st.sampled_from(["5", "16", "40", "16 + i // 4"])
lines = st.one_of(
    st.builds("duplicate({}, scalar=1, count={})".format, places, counts),
    st.builds("adds(ub + 256, {}, scalar=1, count={})".format, places, counts),
    st.builds("add({0}, {0}, ub + 256, count={1})".format, places, counts),
    st.builds("data_copy({}, {}, count=48)".format, in_gm, places),
    st.builds("data_copy({}, {}, count=16)".format, places, in_gm),
    st.builds("data_copy_pad_out({}, {}, block_len=2 * ({}))".format, in_gm, places, counts),
)


def looped(body, trips):
    return program(f"for i in range(0, {trips}, 1) {{; " + f"; {ALL}; ".join([*body, "}"]))


@settings(max_examples=60)
@given(st.lists(lines, min_size=2, max_size=6))
def test_findings_are_those_of_python_alone(body):
    parsed = looped(body, 7)
    found = list(map(str, launch(parsed, blocks=2)))
    for words in (1, 8):  # room for no outcome, and for so few that they are often forgotten
        with mock.patch.object(definedness, "_OUTCOME_WORDS", words):
            assert found == list(map(str, launch(parsed, blocks=2)))


def test_padding_that_comes_again_is_not_left_to_python():
    body = ["duplicate(ub, scalar=1, count=5)", "data_copy(y + i * 64, ub, count=16)"]
    follow = definedness.Definedness._follow
    with mock.patch.object(definedness.Definedness, "_follow", autospec=True) as spy:
        spy.side_effect = follow
        found = launch(looped(body, 500))
    assert any("11000 of the bytes" in each.message for each in found)
    assert spy.call_count < 5


def test_each_block_is_blamed_for_its_own_unwritten_bytes_without_python():
    body = [
        "adds(ub + 256, ub, scalar=1, count=16)",
        "if block_idx == 29 {; data_copy(y, ub + 256, count=16); }",
    ]
    follow = definedness.Definedness._follow
    with mock.patch.object(definedness.Definedness, "_follow", autospec=True) as spy:
        spy.side_effect = follow
        found = launch(looped(body, 3), blocks=30)
    (error,) = (each for each in found if not each.warning)
    assert "AIV 29, i = 0" in error.locations[1].note
    assert spy.call_count < 8
