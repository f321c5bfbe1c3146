"""Objects, containers and tensors under run-time control flow."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np
import pytest

import ascdsl as asc
from ascdsl.frontend import outline
from ascdsl.language import builder
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.program import Assign, For, While, issues, walk
from frontend_support import finding, on_chip, on_host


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


def filled(value, address):
    tensor = asc.LocalTensor(asc.int32, asc.TPosition.VECIN, address, 8, name=f"t{value}")
    tensor.set_value(0, value)
    tensor.set_value(1, -value)
    return tensor


def test_tensors_chosen_at_run_time_keep_their_candidates():
    @asc.jit
    def choosing(n):
        slots = [filled(1, 0), filled(2, 32), filled(3, 64)[1:]]
        current, other = slots[:2]
        for _ in range(n):
            current, other = other, current
        either = slots[0] if n > 1 else slots[2]
        return slots[n - 2].get_value(0), current.get_value(0), either.get_value(0)

    assert [on_chip(choosing, n) for n in range(4)] == [
        [2, 1, -3],
        [-3, 2, -3],
        [1, 1, 1],
        [2, 2, 1],
    ]
    assert finding(on_chip, choosing, 5).kind == "bounds"


def test_a_carried_tensor_keeps_the_address_it_was_made_with():
    @asc.jit
    def carrying(n):
        previous, total = filled(100, 0), 0
        for i in range(n):
            made = asc.LocalTensor(asc.int32, asc.TPosition.VECIN, 32 + 32 * i, 8)
            made.set_value(0, i)
            total = total * 10 + previous.get_value(0)
            previous = made
        return total, previous.get_value(0)

    assert on_chip(carrying, 4) == [100_012, 3]


def test_pointers_and_buffers_chosen_at_run_time():
    @asc.jit
    def kernel(x, y, n):
        pointer = x if n > 1 else y
        for _ in range(n):
            pointer += 1
        tensor = asc.GlobalTensor()
        if n < 3:
            tensor.set_global_buffer(asc.GlobalAddress(pointer.address, x.dtype))
        tensor.set_value(0, n)

    x, y = np.zeros(4, np.int32), np.zeros(4, np.int32)
    kernel[1](x, y, 1)
    kernel[1](x, y, 2)
    assert (x.tolist(), y.tolist()) == ([0, 0, 2, 0], [0, 1, 0, 0])
    assert finding(kernel[1], x, y, 3).kind == "bounds"


def test_an_allocator_in_a_run_time_loop():
    @asc.jit
    def allocating(n):
        allocator = asc.LocalMemAllocator()
        for i in range(n):
            allocator.alloc(asc.TPosition.VECIN, asc.half, 16 * i)
        last = allocator.alloc(asc.TPosition.VECOUT, asc.float32, 24)
        return last.get_phy_addr(2), last[8:].get_size(), last.reinterpret_cast(asc.half).get_size()

    assert on_chip(allocating, 4) == [200, 16, 48]


def test_exit_hooks_run_on_every_path_that_registered_them():
    @asc.jit
    def leave():
        builder.exit_kernel()

    @asc.jit
    def maybe_leave(n):
        if n == 4:
            return
        if n >= 3:
            leave()

    @asc.jit
    def kernel(out, n):
        results, stage = asc.GlobalTensor(), [1]
        results.set_global_buffer(out)
        if n > 0:
            builder.at_exit(lambda: results.set_value(0, stage[0]))
        if n == 1:
            return
        stage[0] = 2
        maybe_leave(n)
        stage[0] = 3
        builder.at_exit(lambda: results.set_value(1, 1))

    seen = []
    for n in range(5):
        kernel[1](out := np.zeros(2, np.int32), n)
        seen.append(out.tolist())
    assert seen == [[0, 1], [1, 0], [3, 1], [2, 0], [3, 1]]


def test_a_hook_does_not_run_on_a_core_that_left_before_it():
    @asc.jit
    def kernel(out, n):
        results = asc.GlobalTensor()
        results.set_global_buffer(out)
        if n:
            builder.exit_kernel()
        builder.at_exit(lambda: results.set_value(0, 1))

    for n in (0, 1):
        kernel[1](out := np.zeros(1, np.int32), n)
        assert out[0] == 1 - n


def test_a_library_chooses_the_kind_of_a_finding():
    @asc.jit
    def checking(n):
        if n > 2:
            raise Fault(Kind.FLAG, f"{n} {{slots}} are taken")
        return n

    assert on_chip(checking, 2) == [2]
    found = finding(on_chip, checking, 3)
    assert (found.kind, found.message) == ("flag", "3 {slots} are taken")
    assert finding(on_chip, lambda: checking(4)).message == "4 {slots} are taken"


def test_an_outlined_call_takes_the_values_that_it_uses():
    @asc.jit
    def inner(count, unused):
        for i in range(count):
            asc.set_flag(asc.HardEvent.MTE2_V, i)

    @asc.jit
    def kernel(n: int, m: int):
        doubled = 2 * n
        program, values = outline(inner, doubled, m)
        assert [parameter.register.name for parameter in program.parameters] == ["doubled"]
        assert [type(statement) for statement in program.body] == [For]
        return values

    assert on_chip(kernel, 4, 5) == [8]


def test_registers_keep_the_names_of_variables():
    @asc.jit
    def kernel(n: int):
        total = 0
        for i in range(n):
            for j in range(total, n):
                total += i * j
        while total > 9:
            total //= 2
        print(total)

    statements = list(walk(kernel.compile().body))
    assert [s.destination.name for s in statements if isinstance(s, Assign)] == ["total"] * 3
    assert [s.counter.name for s in statements if isinstance(s, For)] == ["i", "j"]
    assert [s.condition.op.value for s in statements if isinstance(s, While)] == [">"]


def test_tensors_are_named_after_their_variables():
    class Holder:
        @asc.jit
        def __init__(self):
            self.a_l1 = asc.LocalTensor(asc.half, asc.TPosition.A1, 0, 16)

    @asc.jit
    def kernel():
        Holder()
        ping, pong = filled(1, 0), asc.LocalMemAllocator().alloc(asc.TPosition.VECIN, asc.half, 16)
        slots = [asc.LocalTensor(asc.half, asc.TPosition.VECIN, 0, 16) for _ in range(2)]
        print(ping, pong, slots)

    program = asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)(kernel).compile()
    declared = [i["tensor"] for i in issues(program.body) if i.instruction.mnemonic == "declare"]
    names = [ref.candidates[0].name for ref in declared]
    assert names == ["a_l1", "t1", "pong", "slots_0", "slots_1"]


@pytest.mark.parametrize("number", [3, 2.5, True])
def test_a_run_time_number_is_an_instance_of_its_python_type(number):
    @asc.jit
    def kinds(value):
        return [isinstance(value, each) for each in (int, float, bool, tuple)]

    assert on_chip(kinds, number) == on_host(kinds, number)
