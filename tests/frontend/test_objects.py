"""Objects and containers under run-time control flow."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np
import pytest

import ascdsl as asc
from frontend_support import on_chip, on_host


class Counter:
    @asc.jit
    def __init__(self, start):
        self.count = 0
        if start < 2:
            return
        self.count = start

    @asc.jit
    def __getitem__(self, step):
        return self.count * step

    @staticmethod
    @asc.jit
    def twice(n):
        return 2 * n

    __hidden = 3

    @asc.jit
    def secret(self):
        return self.__hidden

    @functools.cached_property
    def limit(self):
        return 40


class Capped(Counter):
    @asc.jit
    def __init__(self, start, cap):
        super().__init__(start)
        self.cap = cap

    @asc.jit
    def add(self, n):
        self.count = min(self.count + self.twice(n), self.cap)
        if self.count > 3:
            self.cap = min(self.cap, self.limit)


class Tile(NamedTuple):
    row: int
    column: int


@dataclasses.dataclass(frozen=True)
class Span:
    start: int
    tile: Tile


@dataclasses.dataclass(frozen=True)
class Clamped:
    value: int

    @asc.jit
    def __post_init__(self):
        if self.value > 2:
            object.__setattr__(self, "value", 2)


@asc.jit
def with_classes(n):
    counter = Capped(n, 50)
    for i in range(n):
        counter.add(i)
    return counter[3], counter.limit, Clamped(n).value


@asc.jit
def with_records(n):
    span = Span(0, Tile(1, 2))
    for i in range(n):
        if i % 2:
            span = Span(span.start + i, Tile(span.tile.column, i))
    return span.start, *span.tile


@asc.jit
def with_optional_values(n):
    previous, total = None, 0
    for i in range(n):
        if previous is not None:
            total += previous.row
        if i > 1:
            total += previous.column
        previous = Tile(i, 2 * i)
    return total, previous is None


@asc.jit
def with_chosen_functions(n):
    step = (lambda x: x + 1) if n % 2 else (lambda x, by=3: x * by)
    mode = "up" if n > 2 else "down"

    def repeated(x, *, times):
        for _ in range(times):
            x = step(x)
        return x

    return repeated(1, times=n), mode == "up", len(mode)


@asc.jit
def with_containers(n):
    table = {name: n + k for k, name in enumerate("abc") if name != "b"}
    for i in range(n):
        table["a"] += i
    first, *rest = [x * y for x in (1, n) for y in range(2)]
    return sum(table.values()), first, *rest, any(x > 3 for x in rest), (n, 1) == (4, 1)


@asc.jit
def with_a_guarded_first_iteration(n):
    divisor, total = 0, 0
    for i in range(n):
        for _ in range(2):
            if i > 0:
                total += 12 // divisor + (5, 6, 7, 8, 9, 1)[6 - divisor]
        divisor = i + 1
    return total


@asc.jit
def with_ranges(n):
    total = 0
    for i in reversed(range(1, n, 2)):
        total = total * 3 + i
    for place, i in enumerate(reversed(range(9, 0, -n - 1)), 1):
        total += place * i
    while True:
        total += 7
        if total % 5 == 0:
            found = total
            break
    return found, n in range(2, 5), *divmod(n, -3)


@asc.jit
def with_dead_values(n):
    items, note = [], ""
    if n == 1:
        return 0
    items.append(n)
    for i in range(n):
        note = f"{i}"  # noqa: F841
    return len(items)


@asc.jit
def with_guards_in_expressions(n):
    previous, total = None, 0
    for i in range(n):
        total += previous.row if i > 0 else 0
        previous = Tile(i + 3, 0)
    for j in asc.static_range(3):
        if j < n - 3:
            total += (10, 20)[j]
    return total, round(n / 2), round(-n / 2), round(n / 3), Capped(n, 9).secret()


@asc.jit
def with_options_that_would_fault_elsewhere(n):
    chosen = (12 // n,) if n else None
    branched = carried = None
    if n:
        branched = (24 // n,)
    for i in range(3):
        if n and i == 1:
            carried = (36 // n,)
        if i == n - 3:
            chosen = branched = (i,)
    return [-1 if each is None else each[0] for each in (chosen, branched, carried)]


@pytest.mark.parametrize("n", [0, 1, 4, 5])
@pytest.mark.parametrize(
    "function",
    [
        with_classes,
        with_records,
        with_optional_values,
        with_chosen_functions,
        with_containers,
        with_a_guarded_first_iteration,
        with_ranges,
        with_dead_values,
        with_options_that_would_fault_elsewhere,
        with_guards_in_expressions,
    ],
    ids=lambda function: function.name,
)
def test_as_on_the_host(function, n):
    assert on_chip(function, n) == on_host(function, n)


def test_an_integer_that_a_loop_makes_a_float():
    @asc.jit
    def halving(n):
        x = 1
        for _ in range(n):
            x = x / 2
        return x, int(-x * 12), (x * 3).cast(asc.half), (300).cast(asc.int8), (7).ceildiv(n)

    assert on_chip(halving, 3, dtype=np.float32) == [0.125, -1, 0.375, 44, 3]


def test_arrays_are_indexed_at_run_time_and_cast_what_they_store():
    @asc.jit
    def histogram(n):
        counts = asc.array(asc.uint8, 3, fill_value=254)
        before = counts[0]
        for i in range(n):
            counts[i % 3] += 1
        return before, *counts, asc.array(asc.int32, [4, 8])[n & 1]

    assert on_chip(histogram, 5) == [254, 0, 0, 255, 8]


class Steps:
    """A `with` block over it runs as a loop."""

    def __init__(self, count):
        self.count, self.done = count, 0

    def __repeat__(self):
        return self.done < self.count

    def __enter__(self):
        return self.done

    def __exit__(self, *_):
        self.done += 1


def test_a_repeating_with_exits_on_every_path():
    @asc.jit
    def looping(n):
        total, steps = 0, Steps(n)
        with steps as step:
            if step == 1:
                total += 100
            if step == 3:
                return total, steps
            total += step
        return total, steps

    @asc.jit
    def results(n):
        total, steps = looping(n)
        return total, steps.done

    assert on_chip(results, 3) == [103, 3]
    assert on_chip(results, 9) == [103, 4]


@pytest.mark.parametrize("number", [3, 2.5, True])
def test_a_run_time_number_is_an_instance_of_its_python_type(number):
    @asc.jit
    def kinds(value):
        return [isinstance(value, each) for each in (int, float, bool, tuple)]

    assert on_chip(kinds, number) == on_host(kinds, number)
