"""Random scalar programs with objects, iterators, context managers and containers."""

from hypothesis import strategies as st

PRELUDE = """
import collections, contextlib, types
from ascdsl.language import builder

SCALE, settings = 1, types.SimpleNamespace(table=[1, 2])

class Ring(list):
    laps = [0]

class Steps:
    def __init__(self, left):
        self.left = left

    def __iter__(self):
        return self

    def __next__(self):
        if not self.left:
            raise StopIteration
        self.left -= 1
        return self.left * SCALE

@contextlib.contextmanager
def tripling(cells):
    cells[1] = (cells[1] + settings.table[1]) % 31
    yield cells[1]
    cells[1] = cells[1] * 3 % 31

class Guard:
    def __init__(self, box):
        self.box = box

    def __enter__(self):
        return self.box.plain(SCALE)

    def __exit__(self, *_):
        self.box.plain(2)

class HostTensor:
    def __init__(self, address):
        self.address = address

    def __getitem__(self, part):
        return HostTensor(self.address + 2 * part.start)

def tile(address):
    if builder.compiling():
        return asc.LocalTensor(asc.half, asc.TPosition.VECIN, address, 16)
    return HostTensor(address)

class Box:
    total = 0

    def __init__(self, v):
        self.v = v

    @asc.jit
    def bump(self, by):
        if by % 2:
            self.v = (self.v + by) % 97
            return self.v
        self.total += 1
        return -by

    def plain(self, by):
        self.v = (self.v * 3 + by) % 89
        return self.v

    @property
    @asc.jit
    def parity(self):
        return 1 if self.v & 1 else 0
"""
START = [
    "c, d, pair = 1, 0, (2, a)",
    "first, second = Box(a), Box(3)",
    "box, cells, maybe = first, [0, b, 5], None",
    "tiles = [tile(0), tile(64)]",
    "view = tiles[0]",
    "ring, queue, table = Ring([a, 4]), collections.deque([1, b, 3]), {'p': 1, 'q': a}",
    "ring.top = Ring.laps[0] = 0",
]
END = "return a, b, c, d, *pair, first.v, first.total, second.v, second.total, box.v, *cells"
END += ", -1 if maybe is None else maybe[0], view.address"
END += ", *ring, ring.top, *Ring.laps, *queue, *table.values()"
VIEWS = ["tiles[{} % 2]", "tile({} % 9 * 32)", "view[{} % 3 :]", "view if {} else tiles[1][2:]"]
VARIABLES = ["a", "b", "c", "d"]
PLACES = [*VARIABLES, "first.v", "second.v", "box.v", "cells[0]", "cells[2]"]
PLACES += ["ring.top", "ring.laps[0]", "queue[1]", "table['q']"]
ITERABLES = ["cells", "reversed(cells)", "table.values()", "Steps(2)", "iter(ring)"]
ITERABLES += ["(v * SCALE for v in ring)", "map(first.plain, (1, 2))", "settings.table"]
MANAGERS = ["tripling(cells)", "Guard(first)", "Guard(second)", "contextlib.nullcontext(SCALE)"]
CHANGES = ["SCALE += 1", "settings.table[1] += 1", "settings.table.append(5)", "Box.total += 1"]


@st.composite
def expressions(draw, names, depth=2):
    if depth == 0 or draw(st.integers(0, 3)) == 0:
        return draw(st.sampled_from([*names, "pair[1]", "box.parity", "0", "1", "2", "-3", "7"]))
    form = draw(
        st.sampled_from(
            [
                *(f"({{}} {op} {{}})" for op in "+ - * & | ^ < <= == != and or".split()),  # noqa: SIM905
                "({} // ({} or -2))",
                "({} % ({} or 3))",
                "(7 // {} if {} else 1)",
                "({} if {} else {})",
                "({} < {} <= {})",
                "(not {})",
                "(-{} >> 1)",
                "min({}, {})",
                "max({}, {}, 1)",
                "abs({})",
                "(SCALE + settings.table[{} % 2])",
                "({} if maybe is None else maybe[0] - maybe[1])",
                "(view.address % 7 + {})",
                "cells[{} % 3]",
                "cells[{} % 3 - 2]",
                "({} in (1, {}))",
                "box.bump({})",
                "second.plain({})",
                "(first if {} else second).bump(1)",
            ]
        )
    )
    parts = [draw(expressions(names, depth - 1)) for _ in range(form.count("{}"))]
    return form.format(*parts)


@st.composite
def blocks(draw, names, depth, in_loop):
    lines = []
    for _ in range(draw(st.integers(1, 3))):
        lines += draw(statements(names, depth, in_loop))
    return ["    " + line for line in lines]


@st.composite
def statements(draw, names, depth, in_loop):
    def value():
        return draw(expressions([*names, *names[len(PLACES) :] * 3]))

    def place():
        return draw(st.sampled_from(PLACES))

    def body(*more, loop=in_loop):
        return draw(blocks([*names, *more], depth - 1, loop))

    counter = f"i{depth}"
    simple = {
        "assign": lambda: [f"{place()} = {value()} % 101"],
        "copy": lambda: [f"{place()} = {draw(st.sampled_from([*names, '4']))}"],
        "augment": lambda: [f"{place()} += {value()} % 5"],
        "swap": lambda: ["{0}, {1} = {1}, {0}".format(place(), place())],
        "pair": lambda: [f"pair = pair[1], {value()} % 11"],
        "store": lambda: [f"cells[{value()} % 3] = {value()} % 13"],
        "maybe": lambda: [f"maybe = ({draw(st.sampled_from(names))}, {value()} % 7)"],
        "forget": lambda: ["maybe = None"],
        "view": lambda: [f"view = {draw(st.sampled_from(VIEWS)).format(value())}"],
        "choose": lambda: [f"box = first if {value()} else second"],
        "rotate": lambda: [draw(st.sampled_from(["queue.rotate(1)", "ring.reverse()"]))],
        "shift": lambda: [f"ring.append({value()} % 17)", "d = ring.pop(0)"],
        "update": lambda: [f"table.update(p={value()} % 19)"],
        "return": lambda: [f"if {value()} == 2:", f"    {END}"],
    }
    jumps = {
        "break": lambda: [f"if {value()}:", f"    {place()} = 9", "    break"],
        "continue": lambda: [f"if {value()}:", "    continue"],
    }
    nested = {
        "if": lambda: [f"if {value()}:", *body()],
        "else": lambda: [f"if {value()}:", *body(), f"elif {value()}:", *body(), "else:", *body()],
        "for": lambda: [f"for {counter} in range({value()} % 4):", *body(counter, loop=True)],
        "down": lambda: [
            f"for {counter} in range(4, 0, -2):",
            *body(counter, loop=True),
            f"c = {counter}",
        ],
        "static": lambda: [f"for {counter} in asc.static_range(2):", *body(counter, loop=True)],
        "items": lambda: [
            f"for {counter} in {draw(st.sampled_from(ITERABLES))}:",
            *body(counter, loop=True),
        ],
        "with": lambda: [f"with {draw(st.sampled_from(MANAGERS))} as {counter}:", *body(counter)],
        "while": lambda: [
            f"{counter} = 0",
            f"while {counter} < 3 and {value()} != 5:",
            f"    {counter} += 1",
            *body(counter, loop=True),
        ],
    }
    forms = (nested if depth else {}) | (jumps if in_loop else {}) | simple
    return forms[draw(st.sampled_from(list(forms)))]()
