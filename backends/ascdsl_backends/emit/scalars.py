"""Scalar expressions in C++.

An integer has 64 bits unless its range is known. Floats are float, since the core has no double.
"""

from __future__ import annotations

import enum
import math

import numpy as np

from ascdsl_backends.emit.facts import Facts, divided
from ascdsl_backends.emit.names import Names
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.scalar import (
    COMPARISONS,
    INT_MAX,
    INT_MIN,
    Array,
    Binary,
    BinaryOp,
    Bitcast,
    Const,
    Convert,
    Element,
    Expr,
    Reg,
    Select,
    Special,
    Type,
    Unary,
    UnaryOp,
    children,
)

SCALAR_TYPES = {Type.BOOL: "bool", Type.INT: "int64_t", Type.FLOAT: "float"}


class Level(enum.IntEnum):
    """How tightly a form binds. Operators that are easy to misread share a level."""

    CONDITIONAL = 0
    LOGIC = enum.auto()
    BITS = enum.auto()
    COMPARISON = enum.auto()
    SUM = enum.auto()
    PRODUCT = enum.auto()
    PREFIX = enum.auto()
    ATOM = enum.auto()


Form = tuple[str, Level]

_SPECIALS: dict[Special, Form] = {
    Special.BLOCK_IDX: ("AscendC::GetBlockIdx()", Level.ATOM),
    Special.BLOCK_NUM: ("AscendC::GetBlockNum()", Level.ATOM),
    Special.SUB_BLOCK_IDX: ("AscendC::GetSubBlockIdx()", Level.ATOM),
    Special.SUB_BLOCK_NUM: ("AscendC::GetSubBlockNum()", Level.ATOM),
    Special.IS_AIC: ("g_coreType == AscendC::AIC", Level.COMPARISON),
    Special.IS_AIV: ("g_coreType == AscendC::AIV", Level.COMPARISON),
}
_HELPED = {
    BinaryOp.FLOOR_DIV: "FloorDiv",
    BinaryOp.MOD: "Mod",
    BinaryOp.MIN: "Min",
    BinaryOp.MAX: "Max",
    BinaryOp.POW: "Pow",
}


def element_type(dtype: DType) -> str:
    return f"AscendC::{dtype.ascendc}" if dtype is dtypes.int4 else dtype.ascendc


def pointer_type(dtype: DType) -> str:
    return f"__gm__ {element_type(dtype)}*"


def widened(element: str, dtype: DType) -> str:
    """An element as a register holds it."""
    if dtype is dtypes.bfloat16:
        return f"AscendC::Cast({element})"
    held = "float" if dtype.floating else "int64_t"
    return element if held == dtype.ascendc or dtype is dtypes.float64 else f"{held}({element})"


class Scalars:
    def __init__(self, names: Names, facts: Facts, namespace: str, helpers: set[str]) -> None:
        self.facts = facts
        self._names = names
        self._namespace = namespace
        self._helpers = helpers

    def __call__(self, expr: Expr, within: int = Level.CONDITIONAL) -> str:
        text, level = self._form(expr)
        return text if level >= within else f"({text})"

    def name(self, storage: Reg | Array) -> str:
        return self._names.of(storage, storage.name)

    def type_of(self, storage: Reg | Array) -> str:
        facts = self.facts
        if isinstance(storage, Reg) and storage in facts.pointers:
            return pointer_type(facts.pointers[storage])
        if isinstance(storage, Reg) and storage in facts.tensors:
            return f"AscendC::LocalTensor<{element_type(facts.tensors[storage])}>"
        if storage in facts.doubles:
            return self._double_type()
        return "int32_t" if storage in facts.narrow else SCALAR_TYPES[storage.type]

    def value_for(self, storage: Reg | Array, value: Expr) -> str:
        """The value, as the register holds it."""
        facts = self.facts
        if isinstance(storage, Reg) and storage in facts.pointers:
            return self.pointer(value, facts.pointers[storage])
        if isinstance(storage, Reg) and storage in facts.tensors:
            return self.tensor(value, facts.tensors[storage])
        return self._double(value) if storage in facts.doubles else self(value)

    def tensor(self, address: Expr, dtype: DType) -> str:
        """The LocalTensor that C++ holds in place of this address."""
        if isinstance(address, Select):
            then, otherwise = (self.tensor(e, dtype) for e in (address.then, address.otherwise))
            return f"({self(address.condition, Level.COMPARISON)} ? {then} : {otherwise})"
        assert isinstance(address, Reg)
        cast = f".ReinterpretCast<{element_type(dtype)}>()"
        return self.name(address) + cast * (self.facts.tensors[address] is not dtype)

    def helper(self, name: str, *arguments: str) -> str:
        self._helpers.add(name)
        return f"{self._namespace}::{name}({', '.join(arguments)})"

    def index(self, index: Expr, length: int) -> str:
        """Python counts a negative index from the end."""
        if isinstance(index, Const):
            return str(int(index.value) % length)
        text = self(index)
        return text if self.facts.natural(index) else self.helper("Index", text, str(length))

    def elements(self, size: Expr, dtype: DType, within: int = Level.CONDITIONAL) -> str:
        """A number of bytes as a number of elements."""
        if dtype.bits < 8:
            return f"{self(size, Level.PRODUCT)} * 2"
        exact = divided(size, dtype.sizeof())
        return self(exact, within) if exact else f"{self(size, Level.PRODUCT)} / {dtype.sizeof()}"

    def pointer(self, address: Expr, dtype: DType) -> str:
        pointee = self.facts.pointee(address)
        text = self._moved_pointer(address, pointee) if pointee else self(address)
        return text if pointee is dtype else f"reinterpret_cast<{pointer_type(dtype)}>({text})"

    def _moved_pointer(self, address: Expr, pointee: DType) -> str:
        if isinstance(address, Reg):
            return self.name(address)
        assert isinstance(address, Binary)
        step = divided(address.right, pointee.sizeof())
        assert step is not None
        start = self._moved_pointer(address.left, pointee)
        return f"{start} {address.op.value} {self(step, Level.PRODUCT)}"

    def element(self, expr: Expr, dtype: DType) -> str:
        """The value as an element of a tensor."""
        if dtype is dtypes.bfloat16:
            return f"AscendC::Cast({self._float(expr)})"
        if dtype.floating:
            text = self._float(expr)
            return text if dtype is dtypes.float32 else f"{element_type(dtype)}({text})"
        if isinstance(expr, Const) and math.isfinite(expr.value):
            expr = Const(int(expr.value))
        whole = Unary(UnaryOp.INT, expr) if expr.type is Type.FLOAT else expr
        return f"{element_type(dtype)}({self(whole)})"

    def _float(self, expr: Expr, within: int = Level.CONDITIONAL) -> str:
        if isinstance(expr, Const):
            return self(Const(float(expr.value)), within)
        return self(expr, within) if expr.type is Type.FLOAT else f"float({self(expr)})"

    def _form(self, expr: Expr) -> Form:
        match expr:
            case Const():
                text = _literal(expr)
                return text, Level.PREFIX if text.startswith("-") else Level.ATOM
            case Reg() if expr in self.facts.pointers:
                return f"reinterpret_cast<int64_t>({self.name(expr)})", Level.ATOM
            case Reg() if expr in self.facts.tensors:
                return f"int64_t({self.name(expr)}.GetPhyAddr())", Level.ATOM
            case Reg() | Element():
                place, exact = self.place(expr), _storage(expr) in self.facts.doubles
                return f"float({place})" if exact else place, Level.ATOM
            case _ if self.facts.decides_exactly(expr) and self._all_doubles(expr):
                return self._exactly(expr)
            case Special():
                return _SPECIALS[expr]
            case Convert(dtype=dtypes.float64):
                return self._float(expr.operand, Level.ATOM), Level.ATOM
            case Convert():
                return widened(self.element(expr.operand, expr.dtype), expr.dtype), Level.ATOM
            case Bitcast():
                return self._bitcast(expr), Level.ATOM
            case Unary():
                return self._unary(expr)
            case Binary():
                return self._binary(expr)
            case Select():
                return self._select(expr)

    def place(self, home: Reg | Element) -> str:
        if isinstance(home, Reg):
            return self.name(home)
        return f"{self.name(home.array)}[{self.index(home.index, home.array.length)}]"

    def _all_doubles(self, expr: Expr) -> bool:
        floats = [each for each in children(expr) if each.type is Type.FLOAT]
        homes = (_storage(each) for each in floats if isinstance(each, Reg | Element))
        return self.facts.doubles.issuperset(homes) and all(map(self._all_doubles, floats))

    def _exactly(self, expr: Expr) -> Form:
        """An integer or a truth value that follows from floats with Python's precision."""
        if isinstance(expr, Binary):
            test = self.helper("Compare", self._double(expr.left), self._double(expr.right))
            return f"{test} {expr.op.value} 0", Level.COMPARISON
        (operand,) = children(expr)
        match expr:
            case Unary(UnaryOp.INT, Binary(BinaryOp.DIV, a, b)) if a.type is b.type is Type.INT:
                return f"{self._wide(a, Level.PRODUCT)} / {self(b, Level.PREFIX)}", Level.PRODUCT
        if isinstance(expr, Convert):
            return self._form(Convert(Unary(UnaryOp.INT, operand), expr.dtype))
        if isinstance(expr, Unary) and expr.op is UnaryOp.NOT:
            return "!" + self._double(operand, Level.PREFIX), Level.PREFIX
        return f"{SCALAR_TYPES[expr.type]}({self._double(operand)})", Level.ATOM

    def _double_type(self) -> str:
        return self.helper("Double").removesuffix("()")

    def _double(self, expr: Expr, within: int = Level.CONDITIONAL) -> str:
        """As the emitted file's own Double, which rounds as Python does."""
        kind = self._double_type()
        match expr:
            case Const(value=float(value)) if not (value.is_integer() and abs(value) < INT_MAX):
                fraction, power = math.frexp(value)
                digits = int(fraction * (1 << 53))
                zeros = (digits & -digits).bit_length() - 1
                return f"{kind}({digits >> zeros}, {power - 53 + zeros} /* {value} */)"
            case Const():
                return f"{kind}({int(expr.value)})"
            case _ if expr.type is not Type.FLOAT:
                return f"{kind}({self(expr)})"
            case Reg() | Element():
                return self.place(expr)
            case Unary(op=UnaryOp.FLOAT):
                return self._double(expr.operand, within)
            case Unary(op=UnaryOp.NEG):
                text, level = "-" + self._double(expr.operand, Level.ATOM), Level.PREFIX
            case Unary(op=op) | Binary(op=BinaryOp.MIN | BinaryOp.MAX as op):
                operands = ", ".join(map(self._double, children(expr)))
                return f"{self._namespace}::{op.name.capitalize()}({operands})"
            case Binary(op=BinaryOp.FLOOR_DIV):
                return self.helper("Floor", self._double(expr.left))
            case Binary():
                level, *sides = _levels(expr.op)
                text = f" {expr.op.value} ".join(map(self._double, children(expr), sides))
            case _:
                assert isinstance(expr, Select)
                then, otherwise = self._double(expr.then, Level.LOGIC), self._double(expr.otherwise)
                test = self(expr.condition, Level.COMPARISON)
                text, level = f"{test} ? {then} : {otherwise}", Level.CONDITIONAL
        return text if level >= within else f"({text})"

    def _bitcast(self, expr: Bitcast) -> str:
        if dtypes.float64 in (expr.source, expr.dtype):
            raise Fault(Kind.TYPE, "AscendC has no float64 to bitcast; use float32")
        bits = self.element(expr.operand, expr.source)
        return widened(f"__builtin_bit_cast({element_type(expr.dtype)}, {bits})", expr.dtype)

    def _unary(self, expr: Unary) -> Form:
        operand = expr.operand
        match expr.op:
            case UnaryOp.NOT:
                return "!" + self(operand, Level.PREFIX), Level.PREFIX
            case UnaryOp.NEG | UnaryOp.INVERT:
                write = self if self.is_narrow(expr) else self._wide
                return expr.op.value + write(operand, Level.ATOM), Level.PREFIX
            case UnaryOp.ABS:
                name = "AbsFloat" if expr.type is Type.FLOAT else "Abs"
                return self.helper(name, self(operand)), Level.ATOM
            case UnaryOp.SQRT:
                return f"sqrt({self._float(operand)})", Level.ATOM
        return f"{SCALAR_TYPES[expr.type]}({self(operand)})", Level.ATOM

    def _binary(self, expr: Binary) -> Form:
        op, left, right = expr.op, expr.left, expr.right
        floating = Type.FLOAT in (left.type, right.type) or op is BinaryOp.DIV
        natural = self.facts.natural(left) and self.facts.natural(right)
        divides = op.value in ("//", "%") and not (floating or natural)
        if divides and isinstance(right, Const) and int(right.value).bit_count() == 1 < right.value:
            mask = int(right.value) - 1
            step = f"& {mask}" if op is BinaryOp.MOD else f">> {mask.bit_length()}"
            write = self if mask < 1 << 30 else self._wide
            return f"{write(left, Level.PREFIX)} {step}", Level.BITS
        if op in _HELPED and (floating or not natural or op.value not in ("//", "%")):
            if op is BinaryOp.POW and right.type is Type.FLOAT:
                raise Fault(
                    Kind.TYPE,
                    "AscendC's scalar unit has no ** with a float exponent; compute the power "
                    "on the host, or use sqrt",
                )
            name = _HELPED[op] + "Float" * floating
            return self.helper(name, self(left), self(right)), Level.ATOM
        if op is BinaryOp.SHR and not (isinstance(right, Const) and right.value < 64):
            return self.helper("ShiftRight", self(left), self(right)), Level.ATOM
        level, left_level, right_level = _levels(op)
        if floating:
            first, second = self._float(left, left_level), self._float(right, right_level)
        else:
            shifts = op in (BinaryOp.SHL, BinaryOp.SHR)
            mixes = level > Level.COMPARISON and self.is_narrow(right)
            widen = (shifts or mixes) and not self.is_narrow(expr)
            first, second = (
                (self._wide if widen else self)(left, left_level),
                self(right, right_level),
            )
        return f"{first} {'/' if op is BinaryOp.FLOOR_DIV else op.value} {second}", level

    def _wide(self, expr: Expr, within: int) -> str:
        return f"int64_t({self(expr)})" if self.is_narrow(expr) else self(expr, within)

    def is_narrow(self, expr: Expr) -> bool:
        """Whether C++ may give it 32 bits, so that arithmetic with another such could overflow."""
        if expr.type is not Type.INT:
            return expr.type is Type.BOOL
        match expr:
            case Reg() | Element():
                return _storage(expr) in self.facts.narrow
            case Select():
                return self.is_narrow(expr.then) and self.is_narrow(expr.otherwise)
            case Binary(op=BinaryOp.AND | BinaryOp.OR | BinaryOp.XOR):
                return self.is_narrow(expr.left) and self.is_narrow(expr.right)
            case Binary(op=BinaryOp.FLOOR_DIV | BinaryOp.MOD):  # neither can overflow
                return self.is_narrow(expr.left) and self.is_narrow(expr.right)
            case Binary(op=BinaryOp.SHL | BinaryOp.SHR) if not _is_small(expr.right):
                return False
            case Binary() | Unary(op=UnaryOp.NEG | UnaryOp.INVERT):
                return all(map(self.is_narrow, children(expr))) and self.facts.fits(expr)
        return isinstance(expr, Const)

    def _select(self, expr: Select) -> Form:
        condition, then, otherwise = expr.condition, expr.then, expr.otherwise
        if expr.type is Type.BOOL:
            for symbol, settled, other, outcome in (
                ("&&", otherwise, then, False),
                ("||", then, otherwise, True),
            ):
                if settled in (condition, Const(outcome)):
                    sides = (self(side, Level.COMPARISON) for side in (condition, other))
                    return f" {symbol} ".join(sides), Level.LOGIC
        test, first = self(condition, Level.COMPARISON), self(then, Level.LOGIC)
        return f"{test} ? {first} : {self(otherwise)}", Level.CONDITIONAL


def _levels(op: BinaryOp) -> tuple[Level, Level, Level]:
    """That of the result, and those that the two sides need to go without parentheses."""
    if op in COMPARISONS:
        return Level.COMPARISON, Level.SUM, Level.SUM
    if op in (BinaryOp.ADD, BinaryOp.SUB):
        return Level.SUM, Level.SUM, Level.PRODUCT
    if op.value in ("*", "/", "//", "%"):
        return Level.PRODUCT, Level.PRODUCT, Level.PREFIX
    return Level.BITS, Level.PREFIX, Level.PREFIX


def _storage(home: Reg | Element) -> Reg | Array:
    return home if isinstance(home, Reg) else home.array


def _is_small(shift: Expr) -> bool:
    return isinstance(shift, Const) and shift.value < 31


def _literal(constant: Const) -> str:
    value = constant.value
    if constant.type is Type.BOOL:
        return "true" if value else "false"
    if constant.type is Type.INT:
        if value == INT_MIN:
            return "INT64_MIN"
        return f"{int(value):#x}ULL" if value > INT_MAX else str(int(value))
    with np.errstate(over="ignore"):
        single = np.float32(value)
    if math.isnan(single):
        return '__builtin_nanf("")'
    return f"{'-' * bool(single < 0)}__builtin_inff()" if math.isinf(single) else f"{single!s}f"
