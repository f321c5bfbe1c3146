"""A template appends what the traced function would, whenever its guards pass."""

import math

import numpy as np
from hypothesis import given, settings, strategies as st

from ascdsl_backends.interpreter.native.tables import Record, f64, i8, i64
from ascdsl_backends.interpreter.symbolic.running import APPENDED, NO_ROOM
from ascdsl_backends.interpreter.symbolic.tables import SharedTable
from ascdsl_backends.interpreter.symbolic.templates import Templates
from template_oracle import run, taken_back


class Item(Record):
    whole: i64
    real: f64
    small: i8
    flag: bool


class Bench:
    """A function of two numbers, which returns the fields of an Item, and its templates."""

    def __init__(self, function):
        self.function, self.start = function, 0
        self.table, self.templates = SharedTable(Item), Templates()
        self.templates.tables.append(self.table)

    def append(self, numbers):
        self.table.append(**self.function(*numbers))

    def try_templates(self, *numbers):
        arrays = self.templates.code.array, self.templates.registers.array, np.array(numbers)
        return run(*arrays, self.start) if self.start else 0

    def trace(self, *numbers):
        failed, counts = self.try_templates(*numbers), self.templates.counts()
        if failed != APPENDED:
            self.append(numbers)
            first = self.templates.add(self.append, list(numbers), counts, failed)
            self.start = self.start or first

    def takes(self, *numbers):
        counts = self.templates.counts()
        taken = self.try_templates(*numbers) == APPENDED
        appended = taken_back([self.table], counts)
        if taken:
            self.append(numbers)
        assert appended == taken_back([self.table], counts)
        return taken


LEAVES = st.sampled_from(["a", "b", "0", "1", "3", "-7", "64", "0.75", "2**62", "(2**64 - 1)"])
SHAPES = [
    *(
        f"({{}} {op} {{}})"
        for op in ["+", "-", "*", "/", "//", "%", "&", "|", "^", "<", "==", ">="]
    ),
    *("({} << abs({}) % 70)", "({} >> abs({}) % 70)", "min({}, {})", "max({}, {})", "({} or {})"),
    *("-{}", "~{}", "abs({})", "round({})", "int({})", "hash({})", "len(str({}))", "np.int64({})"),
    *("divmod({}, {})[1]", "math.floor({})", "isinstance({}, int)", "{}.bit_length()"),
]
EXPRESSIONS = st.recursive(
    LEAVES,
    lambda parts: st.builds(
        lambda shape, left, right: f"({shape.format(f'({left})', f'({right})')})",
        st.sampled_from(SHAPES),
        parts,
        parts,
    ),
    max_leaves=8,
)
NUMBERS = st.integers(-9, 70) | st.sampled_from([2**53 + 1, 2**62, 2**63 - 1, -(2**63)])


@settings(max_examples=400)
@given(EXPRESSIONS, st.lists(st.tuples(NUMBERS, NUMBERS), min_size=12, max_size=12))
def test_any_arithmetic(text, pairs):
    def fields(a, b):
        value = eval(text, {"a": a, "b": b, "np": np, "math": math})
        whole = isinstance(value, int) and -(2**63) <= value < 2**63
        return {"whole": value} if whole else {"real": value * 1.0}

    def is_defined(pair):
        try:
            with np.errstate(all="raise"):
                fields(*pair)
        except (ArithmeticError, TypeError, ValueError, AttributeError):
            return False
        return True

    bench = Bench(fields)
    for pair in filter(is_defined, pairs[:3]):
        bench.trace(*pair)
    for pair in pairs:
        assert is_defined(pair) or not bench.takes(*pair)
        bench.takes(*pair)


def test_each_branch_needs_one_trace():
    bench = Bench(lambda a, b: {"whole": a * b if a % 8 else -b, "real": round(a / 3) / 16})
    bench.trace(5, 2)
    assert [bench.takes(a, 9) for a in (1, 8, 1001)] == [True, False, True]
    bench.trace(16, 2)
    assert all(bench.takes(a, a - 40) for a in range(1, 100))


def test_a_number_that_is_looked_at_is_pinned():
    bench = Bench(lambda a, b: {"whole": len(range(a)) + b})
    bench.trace(5, 2)
    assert bench.takes(5, 77) and not bench.takes(6, 2)


def test_a_narrow_field_takes_only_what_fits():
    bench = Bench(lambda a, b: {"small": a, "flag": b})
    bench.trace(5, 2)
    assert bench.takes(127, 3)
    assert not bench.takes(128, 3) and not bench.takes(5, 0)


def test_a_function_that_sees_through_a_symbol_gets_no_template():
    bench = Bench(lambda a, b: {"whole": a if type(a) is int else b})
    bench.trace(5, 2)
    assert not bench.start and bench.table.count == 1


def test_a_later_change_of_the_model_is_not_copied():
    bench = Bench(lambda a, b: {"whole": a})
    bench.trace(5, 2)
    bench.table.array[0].small = 9
    assert bench.takes(6, 2)


def test_a_full_table_is_left_as_it_is():
    bench = Bench(lambda a, b: {"whole": a})
    bench.trace(0, 0)
    room = len(bench.table.array)
    outcomes = [bench.try_templates(a, 0) for a in range(1, room + 1)]
    assert outcomes == [APPENDED] * (room - 1) + [NO_ROOM]
    assert bench.table.array["whole"].tolist() == list(range(room))
