"""Generated scalar programs give on a modelled core what CPython gives."""

from hypothesis import given, settings, strategies as st

from frontend_support import finding, on_chip, run_cell
from generated_programs import CHANGES, END, PLACES, PRELUDE, START, blocks


@settings(max_examples=30, deadline=None)
@given(
    blocks(PLACES, 3, False),
    st.lists(st.integers(-9, 9), min_size=6, max_size=6),
    st.sampled_from(CHANGES),
)
def test_programs_with_control_flow_and_objects(lines, inputs, change):
    body = [*("    " + line for line in START), *lines, "    " + END]
    cell = run_cell("\n".join([PRELUDE, "@asc.jit", "def program(a, b):", *body]))
    for launch, (a, b) in enumerate(zip(inputs[::2], inputs[1::2], strict=True)):
        if launch == 2:
            exec(change, cell)
        try:
            expected = list(cell["program"](a, b))
        except ZeroDivisionError:
            continue
        assert on_chip(cell["program"], a, b) == expected


OPERATORS = ["+", "-", "*", "//", "%", "&", "|", "^", "<", ">=", "=="]
BOTH_WAYS = run_cell(
    f"""
    @asc.jit
    def results(a, b):
        return {", ".join(f"a {op} b" for op in OPERATORS)}, a >> 3, asc.ceildiv(a, b)
    """
)["results"]


@given(st.integers(-(2**30), 2**30), st.integers(-(2**30), 2**30).filter(bool))
@settings(max_examples=15, deadline=None)
def test_constants_and_run_time_values_divide_alike(a, b):
    expected = [*(eval(f"({a}) {op} ({b})") for op in OPERATORS), a >> 3, -(-a // b)]
    assert on_chip(BOTH_WAYS, a, b) == expected
    assert on_chip(lambda: BOTH_WAYS(a, b)) == expected
    assert on_chip(lambda first: BOTH_WAYS(first, b), a) == expected


def test_division_by_zero_is_a_finding_both_ways():
    assert finding(on_chip, BOTH_WAYS, 1, 0).kind == "range"
    assert finding(on_chip, lambda: BOTH_WAYS(1, 0)).kind == "range"
