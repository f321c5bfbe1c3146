from typing import NamedTuple

import numpy as np

from ascdsl_backends.interpreter.native.bound import BoundLoop, bind
from ascdsl_backends.interpreter.native.compiler import entry, inner


class Side(NamedTuple):
    values: np.ndarray
    total: np.ndarray


class Sides(NamedTuple):
    left: Side
    right: Side


@inner
def add_up(sides, count):
    for index in range(count):
        sides.left.total[0, 0] += sides.left.values[index] * sides.right.values[index]
    return len(sides.right.values)


@entry
def bind_add_up(sides, room):
    return bind(add_up, sides, room)


def test_a_bound_loop_follows_an_array_that_is_replaced():
    total, loop = np.zeros((1, 1)), BoundLoop(bind_add_up)
    left = Side(np.arange(5), total)
    loop.bind(Sides(left, Side(np.full(5, 2), total)))
    assert (loop(3), total.item()) == (5, 6)
    loop.bind(Sides(left, Side(np.full(7, 10), total)))
    assert (loop(5), total.item()) == (7, 106)
