"""Tensors under run-time control flow, what libraries hook into, and the names in a Program."""

import numpy as np

import ascdsl as asc
from ascdsl.frontend import outline
from ascdsl.language import builder
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.program.ir import Assign, For, While, issues, walk
from frontend_support import finding, on_chip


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
        x, y, *z = (asc.LocalTensor(asc.half, asc.TPosition.VECIN, 0, 16) for _ in range(3))
        print(ping, pong, slots, x, y, z)

    program = asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)(kernel).compile()
    declared = [i["tensor"] for i in issues(program.body) if i.instruction.mnemonic == "declare"]
    names = [ref.candidates[0].name for ref in declared]
    assert names == ["a_l1", "t1", "pong", "slots_0", "slots_1", "x", "y", "tensor"]
