"""Writes a graph of Vectors as the text of LLVM IR, one instruction or so for each node."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

import numpy as np

from ascdsl_isa.instructions.definition import vectors
from ascdsl_isa.instructions.definition.vectors import Vector, is_signed
from ascdsl_isa.machine.dtypes import DType, float32, float64, half, int64

ONCE, PER_RUN, PER_CHUNK = range(3)
"""How often a value changes, and so in which of a pass's loops it is computed."""

_OPCODES = {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "div": ("fdiv", "sdiv", "udiv"),
    "shr": ("", "ashr", "lshr"),
    "lt": ("fcmp olt", "icmp slt", "icmp ult"),
    "le": ("fcmp ole", "icmp sle", "icmp ule"),
    "eq": ("fcmp oeq", "icmp eq", "icmp eq"),
    **{op: ("", op, op) for op in ("and", "or", "xor", "shl")},
}
"""For floats, signed integers and unsigned integers."""


def _width(dtype: DType) -> int:
    return 8 if dtype.bits == 4 else dtype.bits


def element_type(dtype: DType) -> str:
    """Narrow floats are held as their bits."""
    return {float32: "float", float64: "double"}.get(dtype, f"i{_width(dtype)}")


def vector_type(values: Vector) -> str:
    return f"<{values.lanes} x {element_type(values.dtype)}>"


def _literal(element: str, numbers: Iterable[int]) -> str:
    items = [f"{element} {number}" for number in numbers]
    return f"<{len(items)} x {element}> <{', '.join(items)}>"


class Writer:
    def __init__(self, *, converts_halves: bool) -> None:
        self.lines: tuple[list[str], ...] = [], [], []
        """The code that runs once, for each run, and for each chunk of lanes."""
        self.declarations: dict[str, None] = {}
        self.symbols: dict[str, tuple[np.ufunc, DType]] = {}
        """The functions of numpy that the code calls, or for half, the tables of their values."""
        self._converts_halves = converts_halves
        self._known: dict[Vector, tuple[str, int]] = {}
        self._serials = itertools.count()

    def name(self) -> str:
        return f"v{next(self._serials)}"

    def emit(self, level: int, instruction: str) -> str:
        self.lines[level].append(f"{(result := '%' + self.name())} = {instruction}")
        return result

    def stack(self, kind: str) -> str:
        return self.emit(ONCE, f"alloca {kind}, align 64")

    def bind(self, node: Vector, value: str, level: int) -> None:
        self._known[node] = value, level

    def value(self, node: Vector) -> str:
        if node not in self._known:
            for each in node.args:
                self.value(each)
            level = max((self._known[each][1] for each in node.args), default=ONCE)
            level = PER_CHUNK if node.op == "take" else level  # a table may change meanwhile
            self.bind(node, self._compute(node, level), level)
        return self._known[node][0]

    def typed(self, node: Vector) -> str:
        return f"{vector_type(node)} {self.value(node)}"

    def spilled(self, level: int, node: Vector) -> str:
        place = self.stack(vector_type(node))
        self.lines[level].append(f"store {self.typed(node)}, ptr {place}, align 64")
        return place

    def lane(self, level: int, node: Vector, lane: int) -> str:
        held = self.emit(level, f"extractelement {self.typed(node)}, i32 {lane}")
        return f"{element_type(node.dtype)} {held}"

    def _compute(self, node: Vector, level: int) -> str:
        match node.op:
            case "spill":
                return self.spilled(level, node.args[0])
            case "take":
                return self._take(node, self.value(node.args[0]), node.args[1], level)
            case "ufunc":
                return self._ufunc(node, level)
            case "join":
                return self._join(node, level)
            case "convert" if half in (node.dtype, node.args[0].dtype):
                return self._convert_halves(node, level)
        return self.emit(level, self._instruction(node))

    def _instruction(self, node: Vector) -> str:
        kind, args = vector_type(node), [self.typed(each) for each in node.args]
        match node.op:
            case "constant":
                return f"bitcast {_literal(f'i{_width(node.dtype)}', node.detail)} to {kind}"
            case "view":
                return f"bitcast {args[0]} to {kind}"
            case "convert":
                return f"{_conversion(node.args[0].dtype, node.dtype)} {args[0]} to {kind}"
            case "shuffle":
                return f"shufflevector {args[0]}, {args[0]}, {_literal('i32', node.detail)}"
            case "where":
                return f"select {', '.join(args)}"
            case op if op in _OPCODES:
                given = node.args[0].dtype
                opcode = _OPCODES[op][0 if given.floating else 1 if is_signed(given) else 2]
                return f"{opcode} {args[0]}, {self.value(node.args[1])}"
        intrinsic = f"{kind} @llvm.{node.op}.v{node.lanes}f{node.dtype.bits}"
        self.declarations[f"declare {intrinsic}({kind})"] = None
        return f"call {intrinsic}({args[0]})"

    def _join(self, node: Vector, level: int) -> str:
        """LLVM joins two vectors of one length."""
        first, *rest = node.args
        if not rest:
            return self.value(first)
        second = vectors.join(*rest)
        longer = max(first.lanes, second.lanes)
        sides = [each[np.arange(longer).clip(max=each.lanes - 1)] for each in (first, second)]
        picked = _literal("i32", [*range(first.lanes), *range(longer, longer + second.lanes)])
        return self.emit(level, f"shufflevector {', '.join(map(self.typed, sides))}, {picked}")

    def _convert_halves(self, node: Vector, level: int) -> str:
        (given,), halves = node.args, f"<{node.lanes} x half>"
        narrows = node.dtype is half
        if not self._converts_halves:
            return self.value(vectors.encoded(given, half) if narrows else vectors.decoded(given))
        first, second = ("fptrunc", "bitcast") if narrows else ("bitcast", "fpext")
        between = self.emit(level, f"{first} {self.typed(given)} to {halves}")
        return self.emit(level, f"{second} {halves} {between} to {vector_type(node)}")

    def _take(self, node: Vector, table: str, offsets: Vector, level: int) -> str:
        kind, element, taken = vector_type(node), element_type(node.dtype), "undef"
        for lane in range(node.lanes):
            offset = self.lane(level, offsets, lane)
            place = self.emit(level, f"getelementptr i8, ptr {table}, {offset}")
            item = self.emit(level, f"load {element}, ptr {place}, align 1")
            taken = self.emit(level, f"insertelement {kind} {taken}, {element} {item}, i32 {lane}")
        return taken

    def _ufunc(self, node: Vector, level: int) -> str:
        (given,), symbol = node.args, f"ascdsl_{node.detail.__name__}_{node.dtype}"
        self.symbols[symbol] = node.detail, node.dtype
        if node.dtype is half:
            self.declarations[f"@{symbol} = external global i16"] = None
            return self._take(node, f"@{symbol}", given.raw().astype(int64) * 2, level)
        self.declarations[f"declare void @{symbol}(ptr, ptr, ptr, ptr)"] = None
        self.declarations[f"@{symbol}_data = external global ptr"] = None
        source, result = self.spilled(level, given), self.stack(vector_type(node))
        pointers, sizes = self.stack("[2 x ptr]"), self.stack("<3 x i64>")
        second = self.emit(ONCE, f"getelementptr ptr, ptr {pointers}, i64 1")
        steps = self.emit(ONCE, f"getelementptr i64, ptr {sizes}, i64 1")
        data = self.emit(ONCE, f"load ptr, ptr @{symbol}_data")
        self.lines[level].extend(
            [
                f"store ptr {source}, ptr {pointers}",
                f"store ptr {result}, ptr {second}",
                f"store {_literal('i64', [node.lanes, 4, 4])}, ptr {sizes}, align 8",
                f"call void @{symbol}(ptr {pointers}, ptr {sizes}, ptr {steps}, ptr {data})",
            ]
        )
        return self.emit(level, f"load {vector_type(node)}, ptr {result}, align 64")


def _conversion(source: DType, to: DType) -> str:
    if source.floating and to.floating:
        return "fpext" if to.bits > source.bits else "fptrunc"
    if source.floating:
        return "fptosi" if is_signed(to) else "fptoui"
    if to.floating:
        return "sitofp" if is_signed(source) else "uitofp"
    if to.bits > source.bits:
        return "sext" if is_signed(source) else "zext"
    return "trunc" if to.bits < source.bits else "bitcast"
