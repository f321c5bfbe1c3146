"""A loop calls `__iter__` once, as CPython does."""

import pytest

import ascdsl as asc
from frontend_support import on_chip


class Epochs:
    """Its one item says how often it has been started."""

    def __init__(self):
        self.started, self.done = 0, False

    def __iter__(self):
        self.started += 1
        return self

    def __next__(self):
        if self.done:
            raise StopIteration
        self.done = True
        return self.started


class OnlyNext:
    def __init__(self):
        self.left = [7]

    def __next__(self):
        if not self.left:
            raise StopIteration
        return self.left.pop()


class Source:
    def __iter__(self):
        return OnlyNext()


@pytest.mark.parametrize(("kind", "item"), [(Epochs, 1), (Source, 7)])
def test_a_loop_and_a_comprehension_start_an_iterable_once(kind, item):
    @asc.jit
    def sums():
        total = 0
        for each in kind():
            total += each
        return total, sum([each + 1 for each in kind()])

    assert on_chip(sums) == [item, item + 1]
