import ascdsl as asc


@asc.jit
def endless_recursion(n: int):
    endless_recursion(n - 1)  # expect limit: calls nest more than 32 deep


@asc.jit
def huge_unrolling():
    for _ in asc.static_range(10**12):  # expect limit: unrolls more than 4096
        pass


@asc.jit
def huge_power():
    print(9**9**9**9)  # expect range: overflows 64 bits


@asc.jit
def growing_tuple(n: int):
    chain = ()
    for i in range(n):  # expect limit: becomes larger in every iteration
        chain = (chain, i)


@asc.jit
def huge_array():
    asc.array(asc.int32, 10**9)  # expect limit: use a tensor in UB
