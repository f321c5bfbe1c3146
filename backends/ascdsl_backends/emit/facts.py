"""What is known about a kernel's integers, so that its C++ can be plainer."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.ir import Assign, For, Parameter, Statement
from ascdsl_isa.program.scalar import (
    Array,
    Binary,
    BinaryOp,
    Const,
    Element,
    Expr,
    Reg,
    Select,
    Special,
    Type,
    Unary,
    UnaryOp,
)

_NEED_BOTH = frozenset(map(BinaryOp, ("+", "*", "//", "|", "^", "min")))


class Facts:
    def __init__(
        self, parameters: Iterable[Parameter], writers: Mapping[Reg | Array, list[Statement]]
    ) -> None:
        self.pointers: dict[Reg, DType] = {}
        """Registers that C++ holds as pointers into GM."""
        self._signed: set[Reg | Array] = set()
        for parameter in parameters:
            self._signed.add(parameter.register)
            if parameter.pointee is not None:
                self.pointers[parameter.register] = parameter.pointee
        self._find_pointers(writers)
        while newly_signed := [
            storage
            for storage, statements in writers.items()
            if storage not in self._signed and not all(map(self._writes_natural, statements))
        ]:
            self._signed.update(newly_signed)

    def _find_pointers(self, writers: Mapping[Reg | Array, list[Statement]]) -> None:
        for storage, statements in writers.items():
            values = [each.value for each in statements if isinstance(each, Assign)]
            plain = isinstance(storage, Reg) and storage not in self._signed
            fits = plain and storage.type is Type.INT and len(values) == len(statements)
            if fits and isinstance(storage, Reg) and (pointee := self.pointee(values[0])):
                self.pointers[storage] = pointee

    def pointee(self, address: Expr) -> DType | None:
        """The element type, if the address is a pointer moved by whole elements."""
        if isinstance(address, Binary) and address.op in (BinaryOp.ADD, BinaryOp.SUB):
            dtype = self.pointee(address.left)
            return dtype if dtype and divided(address.right, dtype.sizeof()) else None
        return self.pointers.get(address) if isinstance(address, Reg) else None

    def _writes_natural(self, statement: Statement) -> bool:
        if isinstance(statement, For):
            return self.natural(statement.start) and self.natural(statement.step)
        return isinstance(statement, Assign) and self.natural(statement.value)

    def natural(self, expr: Expr) -> bool:
        """Whether it is never negative. C's / and % then agree with Python's."""
        match expr:
            case _ if expr.type is Type.BOOL:
                return True
            case Const():
                return expr.value >= 0
            case Special() | Unary(op=UnaryOp.ABS):
                return True
            case Reg():
                return expr not in self._signed
            case Element():
                return expr.array not in self._signed
            case Unary(op=UnaryOp.INT):
                return self.natural(expr.operand)
            case Binary(op=BinaryOp.MOD):
                return self.natural(expr.right)
            case Binary(op=BinaryOp.SHL | BinaryOp.SHR):
                return self.natural(expr.left)
            case Binary(op=BinaryOp.AND | BinaryOp.MAX):
                return self.natural(expr.left) or self.natural(expr.right)
            case Binary() if expr.op in _NEED_BOTH:
                return self.natural(expr.left) and self.natural(expr.right)
            case Select():
                return self.natural(expr.then) and self.natural(expr.otherwise)
        return False


def divided(expr: Expr, divisor: int) -> Expr | None:
    """`expr / divisor`, if the expression's own factors show that it divides exactly."""
    match expr:
        case _ if divisor == 1:
            return expr
        case Const(value=int(value)) if value % divisor == 0:
            return Const(value // divisor)
        case Binary(op=BinaryOp.MUL, left=left, right=right):
            if (factor := divided(right, divisor)) is not None:
                return left if factor == Const(1) else Binary(BinaryOp.MUL, left, factor)
            if (factor := divided(left, divisor)) is not None:
                return right if factor == Const(1) else Binary(BinaryOp.MUL, factor, right)
        case Binary(op=BinaryOp.ADD | BinaryOp.SUB):
            first, second = divided(expr.left, divisor), divided(expr.right, divisor)
            return first and second and Binary(expr.op, first, second)
        case Select():
            then, otherwise = divided(expr.then, divisor), divided(expr.otherwise, divisor)
            return then and otherwise and Select(expr.condition, then, otherwise)
    return None
