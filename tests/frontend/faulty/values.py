import ascdsl as asc

UB = asc.TPosition.VECIN


@asc.jit
def misspelt_variable(count: int):
    print(cuont)  # expect type: did you mean count?  # noqa: F821


@asc.jit
def misspelt_function():
    asc.set_flg(asc.HardEvent.MTE2_V)  # expect type: did you mean set_flag?


@asc.jit
def spelt_as_in_cpp():
    asc.PipeBarrier(asc.PipeID.PIPE_V)  # expect type: it is spelled asc.pipe_barrier


@asc.jit
def not_modelled():
    asc.set_hccl_context()  # expect type: set_hccl_context is part of AscendC, but is not modelled


@asc.jit
def modelled_only_on_registers():
    asc.truncate()  # expect type: truncate on tensors is not modelled; on dav-3510, asc.reg.trunc


@asc.jit
def misspelt_field():
    params = asc.DataCopyParams()
    params.block_cuont = 1  # expect type: block_cuont


@asc.jit
def unset_after_a_loop(n: int):
    for i in range(n):
        last = i
    print(last)  # expect uninitialized: last is not set when the loop at line


@asc.jit
def unset_in_the_first_iteration(n: int):
    for i in range(n):
        print(previous)  # expect uninitialized: previous is not set the first time  # noqa: F821
        previous = i  # noqa: F841


@asc.jit
def run_time_static_range(n: int):
    for _ in asc.static_range(n):  # expect type: needs compile-time bounds
        pass


@asc.jit
def run_time_comprehension(n: int):
    print([i for i in range(n)])  # expect type: comprehensions and zip need  # noqa: C416


@asc.jit
def growing_list(n: int):
    items = []
    for i in range(n):  # expect type: a list gains or loses items
        items.append(i)


@asc.jit
def list_carried_between_iterations(n: int):
    state = [0]
    for i in range(n):
        state = [state[0] + i]  # expect type: made in an earlier iteration


@asc.jit
def run_time_event(n: int):
    event = asc.HardEvent.MTE2_V if n else asc.HardEvent.V_MTE3
    asc.set_flag(event)  # expect type: must be known at compile time


@asc.jit
def float_offset(n: int):
    tile = asc.LocalTensor(asc.half, UB, 0, 64)
    tile[n / 2 :].get_value(0)  # expect type: use // or int()


@asc.jit
def slice_with_an_end():
    asc.LocalTensor(asc.half, UB, 0, 64)[0:16]  # expect type: has only a start


@asc.jit
def tensor_without_a_buffer():
    source = asc.GlobalTensor()
    source.get_value(0)  # expect uninitialized: source has no memory yet


@asc.jit
def pointer_for_a_tensor(x: asc.GlobalAddress[asc.half]):
    asc.dump_tensor(x, 0, 16)  # expect type: this is a pointer


@asc.jit
def wrong_allocator():
    allocator = asc.LocalMemAllocator()
    allocator.alloc(asc.TPosition.A1, asc.half, 16)  # expect type: one allocator for each


@asc.jit
def tensor_past_its_buffer():
    asc.LocalTensor(asc.half, UB, 190 * 1024, 4096)  # expect bounds: past the end of UB


@asc.jit
def _needs_a_constant(tile: asc.ConstExpr[int]):
    pass


@asc.jit
def run_time_constexpr(n: int):
    _needs_a_constant(n)  # expect type: tile of _needs_a_constant is a ConstExpr


@asc.jit
def missing_argument():
    _needs_a_constant()  # expect type: missing a required argument: 'tile'


@asc.jit
def failed_assertion():
    assert asc.get_target().arch == 3510, "wrong chip"  # expect range: wrong chip


@asc.jit
def huge_constant(n: int):
    print(n + 2**64)  # expect range: overflows the 64 bits


@asc.jit
def wrong_format(n: int):
    asc.printf("%d and %d\n", n)  # expect type: formats 2 values, but is given 1


@asc.jit
def returning(n: int):
    return n  # expect type: a kernel returns nothing


@asc.jit
def indexed_pointer(x: asc.GlobalAddress[asc.half]):
    x[0] = 1  # expect type: write asc.GlobalTensor(pointer)


@asc.jit
def field_spelt_as_in_cpp():
    lengths = asc.DataCopyParams()
    lengths.blockLen = 3  # expect type: did you mean block_len?
