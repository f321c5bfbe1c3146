"""Ordinary Python gives CPython's value in a kernel, or is refused at the user's line."""

import pytest

from frontend_support import finding, on_chip, on_host, run_cell

PRELUDE = """
import collections, contextlib, dataclasses, functools, heapq, io, itertools, random, time
import enum, weakref
import numpy as np

class Plain:
    shared = [0]
    count = 0

OWNER = Plain()
parent = weakref.ref(OWNER)

class Ring(list):
    pass

class Slotted:
    __slots__ = ("v",)

class Lazy:
    def __init__(self, n):
        self.n = n
    def __len__(self):
        return self.n
    @functools.cached_property
    def twice(self):
        return 2 * self.n

class Saturating(int):
    def __add__(self, other):
        return min(int(self) + other, 5)

Mode = enum.IntEnum("Mode", "A B")

class Countdown:
    def __init__(self, n):
        self.n = n
    def __iter__(self):
        return self
    def __next__(self):
        if not self.n:
            raise StopIteration
        self.n -= 1
        return self.n

@dataclasses.dataclass(frozen=True)
class Pair:
    a: int

@contextlib.contextmanager
def doubling(cells):
    cells[0] += 1
    try:
        yield cells[0]
    finally:
        cells[0] *= 2

def counter():
    count = 0
    def step():
        nonlocal count
        count += 1
        return count
    return step

TOTAL, LOG, MEMO = 0, [], {}
def add_to_total(n):
    global TOTAL
    TOTAL = TOTAL + n if n is not None else 0
    return TOTAL

def logged(n):
    LOG.append("called")
    return n

def memoised(n):
    if n not in MEMO:
        MEMO[n] = n * n
    return MEMO[n]

@functools.cache
def cached(n):
    return n + 1

@asc.jit
def accumulate(n, cells=[0]):
    cells[0] = cells[0] + n if n else 0
    return cells[0]

@asc.jit
def bump(cells):
    cells[0] += 1
    return cells[0]

def squares():
    yield from (1, 4, 9, 16, 25)

class Finalized:
    def __del__(self): pass

def matched(n):
    match n:
        case int(): return 1
    return 2

@functools.singledispatch
def dispatched(n): return 2
dispatched.register(int, lambda n: 1)

def take(items): return next(items)
def is_none(o): return o.v is None
def is_int(n): return isinstance(n, int)
def is_list(n): return isinstance(n, (list, tuple))
def or_default(n=None): return 7 if n is None else n
def has_v(o): return hasattr(o, "v")
def digits(n): return len(str(n))
def label(n): return f"n is {n}"
def careful(n):
    try:
        return 1 if n > 2 else 0
    except Exception:
        return -1
"""

RIGHT = {
    "any stops a map and an iterator": """
        calls, rest = [0], iter([0, 1, 2, 3])
        def exceeds(v):
            calls[0] += 1
            return v > n
        return any(map(exceeds, (1, 3, 5, 7))), calls[0], any(rest), sum(rest)""",
    "chosen number with its own arithmetic": "return (Saturating(4) if n else Saturating(1)) + 3",
    "chosen text in an f-string": """
        word = "ab" if n > 2 else "abc"
        return len(f"{word}!")""",
    "cached property that stays true, and an object's truth": """
        lazy, x = Lazy(n), 0
        for i in range(n):
            x += lazy.twice
        return x + lazy.twice, 1 if lazy else 2, not lazy""",
    "object behind a weak reference": """
        for i in range(n):
            parent().count += 2
        return parent().count""",
    "list changed by its loop": """
        l = [n, n, n, n]
        for i, v in enumerate(l):
            if i < 3:
                l[i + 1] += v
        return l""",
    "list that grows in its loop": """
        l = [1]
        for v in l:
            if v < 4:
                l.append(v + 1)
        return l""",
    "dict changed by its loop": """
        d, x = {"a": 1, "b": 2}, 0
        for k, v in d.items():
            d["b"] = n
            x += v
        return x""",
    "list changed by its comprehension": """
        l = [1, 2]
        return [v + bump(l) for v in reversed(l)]""",
    "class attributes": """
        o = Plain(); o.shared[0] = Plain.count = 0
        for i in range(n):
            o.shared[0] += 1
            Plain.count += i
        return o.shared[0], o.count""",
    "subclasses and slots": """
        r, s, u = Ring([1]), Slotted(), collections.UserDict(k=0)
        r.top = s.v = 0
        for i in range(n):
            r.top += 1; r[0] += 2; s.v += 3; u["k"] += 4
        return r.top, r[0], s.v, u["k"]""",
    "rotated deque": """
        q = collections.deque([1, 2, 3])
        for i in range(n):
            q.rotate(1)
        return q[0]""",
    "default arguments": """
        def inner(cells=[0]):
            return bump(cells)
        x = y = accumulate(0)
        for i in range(n):
            x, y = accumulate(2), inner()
        return x, y""",
    "closure and global of a plain function": """
        step, x, y = counter(), 0, add_to_total(None)
        for i in range(n):
            x, y = step(), add_to_total(i)
        return x, y""",
    "memo, cache and log": """
        x = 0
        for i in range(n):
            x += memoised(3) + cached(4) + logged(i)
        return x""",
    "iterators made in the loop": """
        x = 0
        for i in range(n):
            for a, b in zip(squares(), Countdown(3)):
                if a > i:
                    break
                x += a * b
        return x""",
    "lazy generator expression": """
        cells = [1]
        g = (cells[0] * k for k in (1, 2))
        cells[0] = n
        return sum(g), sum(g)""",
    "any and all stop early": """
        cells = [0]
        found = any(bump(cells) >= n for _ in range(4))
        return found, cells[0], all(k and 12 // k for k in (n, n - 1))""",
    "jumps out of generator managers": """
        cells = [0]
        for i in range(n):
            with doubling(cells) as a, doubling(cells):
                if i == 1:
                    continue
                for j in range(i):
                    if a + j > 400:
                        return cells
                if i == 3:
                    break
                cells[0] += 3
        return cells""",
    "exit stack": """
        cells = [0]
        for i in range(n):
            with contextlib.ExitStack() as stack:
                stack.enter_context(doubling(cells))
                if i == 1:
                    continue
                cells[0] += 3
        return cells""",
    "chosen lists and managers": """
        a, b, x = [1, 2], [3, 4], 0
        p, q = contextlib.nullcontext(1), contextlib.nullcontext(5)
        for i in range(n):
            with p as v:
                x += v + sum([w for w in a]) + sum(w for _ in (0, 1) for w in b)
            a, b, p, q = b, a, q, p
        return x""",
    "comparisons and rounding": """
        return [n, 1] == [4, 1], (n, 1) in [(0, 1), (4, 1)], round(n * 5, -1), round(-n * 5, -1)""",
    "types": """
        return type(n) is int, is_list(n), or_default(n), or_default(), getattr(Plain(), "v", n)""",
    "types in plain code": """
        return is_int(n), matched(n), matched(n / 2), dispatched(n), np.isscalar(n)""",
    "attributes of a number": """
        x = 1 if n > 2 else 2.5
        return n.__class__ is int, hasattr(n, "real"), hasattr(n, "expr"), type(x / 2) is float""",
    "text that is only shown": """
        assert n < 9, label(n) + ", ".join([f"{n}", str(n)])
        return n""",
}

REFUSED = {
    "generator left by any": """
        tests = (v > n for v in (1, 5, 7))
        found = any(tests)
        return found + sum(tests)  # cannot follow""",
    "class of a chosen member": "return isinstance(Mode.A if n else 1, Mode)  # does not remember",
    "cached property that a loop outdates": """
        lazy = Lazy(1)
        for i in range(n):
            lazy.n += lazy.twice  # read it once before""",
    "cached property that a branch may have read": """
        lazy = Lazy(1)
        lazy.n = lazy.twice if n > 2 else 7
        return lazy.twice  # read it once before""",
    "iterator shared by two branches": """
        z, x = zip([1, 2], [3, 4]), 0
        if n > 2:
            x = sum(p for p, q in z)
        return x + len(list(z))  # cannot follow""",
    "iterator left by a break": """
        items = iter([1, 2, 3])
        for v in items:
            if v == n:
                break
        return sum(items)  # cannot follow""",
    "cycle": """
        slots = itertools.cycle([1, 2])
        for i in range(n):  # cannot follow
            take(slots)""",
    "generator": """
        items = squares()
        for i in range(n):  # cannot follow
            take(items)""",
    "generator expression": """
        items, x = (k for k in (1, 2)), 0
        for i in range(n):  # cannot follow
            x += sum(items)""",
    "random numbers": """
        for i in range(n):  # cannot follow
            random.random()""",
    "numpy's random numbers": """
        rng = np.random.default_rng(0)
        for i in range(n):  # cannot follow
            rng.integers(9)""",
    "numpy array": """
        a = np.zeros(2)
        if n > 2:
            a.fill(1)
        return a[0]  # cannot follow""",
    "shared numpy array": """
        a = b = np.zeros(2)
        a += 1  # in place""",
    "bytearray": """
        a = bytearray(2)
        if n > 2:
            a.append(1)
        return len(a)  # cannot follow""",
    "text buffer": """
        a = io.StringIO()
        if n > 2:
            a.write("x")
        return a.tell()  # cannot follow""",
    "clock": """
        for i in range(n):
            time.time()  # would run once""",
    "order of keys": """
        d = collections.OrderedDict(a=1, b=2)
        if n > 2:  # order of the keys
            d.move_to_end("a")""",
    "value of an earlier iteration": """
        f = abs
        for i in range(n):
            x = f(1)  # earlier iteration
            f = functools.partial(max, i)""",
    "field of an earlier iteration": """
        o = Plain()
        for i in range(n):
            x = hasattr(o, "v")  # only some iterations
            o.v = 1""",
    "hasattr in plain code": """
        o = Plain()
        if n > 2:
            o.v = 1
        return has_v(o)  # is not set""",
    "is in plain code": """
        o = Plain(); o.v = None if n > 2 else "a"
        return is_none(o)  # mark is_none""",
    "type that depends on a branch": """
        x = 1 if n > 2 else 2.5
        return is_int(x)  # mark is_int""",
    "type that depends on a loop": """
        x = 0
        for i in range(n):
            x += 0.5
        return isinstance(-x * 2, int)  # depends on the path""",
    "finalizer": "Finalized()  # __del__ would not run",
    "class that changes": """
        o = Plain()
        o.__class__ = Slotted  # cannot set""",
    "identity of a chosen record": """
        a = Pair(1)
        return (a if n > 2 else Pair(2)) is a  # is a copy""",
    "caught refusal": "return careful(n)  # cannot test",
    "text as a key": "return {'k0': 1}.get(f'k{n}', 2)  # can only be printed",
    "text compared": "return str(n) == '4'  # can only be printed",
    "text measured": "return len('%d' % n)  # can only be printed",
    "text measured in plain code": "return digits(n)  # can only be printed",
    "text searched": "return f'{n}'.startswith('4')  # can only be printed",
    "the frame": "return len(locals())  # cannot use locals",
}


def define(body):
    lines = body if body.startswith("\n") else f"\n        {body}"
    return run_cell(f"{PRELUDE}\n@asc.jit\ndef f(n):{lines}")["f"]


@pytest.mark.parametrize("body", RIGHT.values(), ids=RIGHT)
def test_the_value_is_that_of_cpython(body):
    function = define(body)
    for n in (0, 1, 4, 5):
        assert on_chip(function, n) == on_host(define(body), n)


@pytest.mark.parametrize("body", REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_followed_is_refused_at_its_line(body):
    function = define(body)
    found = finding(on_chip, function, 4)
    lines = body.removeprefix("\n").splitlines()
    ((offset, words),) = [(at, line.split("# ")[1]) for at, line in enumerate(lines) if "#" in line]
    place = found.locations[0]
    assert words in found.message
    assert function.line + 2 + offset in [place.line, *(frame.line for frame in place.callers)]
