"""`why` names exactly the inputs that an element needs."""

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest

import ascdsl as asc
from traced_kernels import CASES, SIZE, arrays, in_ub


def launch(case, given):
    given = {name: array.copy() for name, array in given.items()}
    with asc.options(target=case.target, timing=False):
        replay = asc.debug(lambda: in_ub[1](**given, BODY=case.body))
    assert replay.error is None
    return replay, given["y"]


@pytest.mark.parametrize("name", CASES)
def test_the_inputs_are_those_of_the_definition(name):
    case, given = CASES[name], arrays(0)
    replay, y = launch(case, given)
    for index in (0, 1, 3, 7, 18, 21, 30, 62, 70, 126, 191, 255):
        if (needs := case.needs(index, given)) is not ...:
            expected = {key: {*map(int, each)} for key, each in (needs or {"y": [index]}).items()}
            story = replay.why(y, index)
            assert (index, story.inputs, story.exact) == (index, expected, True)


@pytest.mark.parametrize("name", CASES)
@hypothesis.settings(max_examples=3, derandomize=True, deadline=None)
@hypothesis.given(st.integers(0, 1 << 30), st.integers(0, SIZE - 1) | st.integers(0, 3), st.data())
def test_only_named_inputs_change_an_element(name, seed, index, data):
    case, given = CASES[name], arrays(seed)
    replay, y = launch(case, given)
    inputs = replay.why(y, index).inputs

    others = {key: -3 * array for key, array in arrays(seed + 1).items() if key != "at"}
    others["at"] = given["at"].copy()
    unnamed = sorted(set(range(SIZE)) - inputs.get("at", set()))
    if "at" in inputs:  # otherwise a scatter could begin to write the element
        others["at"][unnamed] = np.roll(given["at"][unnamed], 1)
    for key, named in inputs.items():
        others[key][list(named)] = given[key][list(named)]
    assert launch(case, others)[1][index].tobytes() == y[index].tobytes()

    if not case.selects:
        key = data.draw(st.sampled_from(sorted(inputs)))
        at = data.draw(st.sampled_from(sorted(inputs[key])))
        if key == "at":
            given[key][[at, unnamed[-1]]] = given[key][[unnamed[-1], at]]
        else:
            given[key][at] += 1
        assert launch(case, given)[1][index] != y[index]
