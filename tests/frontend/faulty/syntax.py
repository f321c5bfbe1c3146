import ascdsl as asc


@asc.jit
def generator(n: int):
    yield n  # expect syntax: cannot use `yield`


@asc.jit
def deletion(n: int):
    del (n)  # expect syntax: cannot use `del`  # fmt: skip


@asc.jit
def handler(n: int):
    try:  # expect syntax: cannot use `try`
        pass
    finally:
        pass


@asc.jit
def local_import():
    import math  # expect syntax: import at the top  # noqa: F401


@asc.jit
def loop_else(n: int):
    for _ in range(n):
        break
    else:  # expect syntax: use a bool variable
        pass


@asc.jit
def matching(n: int):
    match n:  # expect syntax: use if and elif
        case 1:
            pass


@asc.jit
def walrus(n: int):
    print(m := n, m)  # expect syntax: cannot use `:=`
