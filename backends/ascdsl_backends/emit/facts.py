"""What is known about a kernel's integers, so that its C++ can be plainer."""

from __future__ import annotations

from collections.abc import Mapping

from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.ir import Assign, Program, Statement
from ascdsl_isa.program.ranges import ANYTHING, NATURAL, ValueAnalysis, Values
from ascdsl_isa.program.scalar import Array, Binary, BinaryOp, Const, Expr, Reg, Select, Type


class _Signs(ValueAnalysis):
    """Keeps only whether a value can be negative, which is all that C++ needs."""

    def __call__(self, expr: Expr) -> Values:
        return NATURAL if super().__call__(expr).low >= 0 else ANYTHING


class Facts:
    def __init__(self, program: Program, writers: Mapping[Reg | Array, list[Statement]]) -> None:
        self._values = _Signs(program)
        self.pointers = {each.register: each.pointee for each in program.parameters if each.pointee}
        """Registers that C++ holds as pointers into GM."""
        parameters = {each.register for each in program.parameters}
        for storage, statements in writers.items():
            values = [each.value for each in statements if isinstance(each, Assign)]
            plain = storage not in parameters and storage.type is Type.INT
            fits = plain and len(values) == len(statements)
            if fits and isinstance(storage, Reg) and (pointee := self.pointee(values[0])):
                self.pointers[storage] = pointee

    def pointee(self, address: Expr) -> DType | None:
        """The element type, if the address is a pointer moved by whole elements."""
        if isinstance(address, Binary) and address.op in (BinaryOp.ADD, BinaryOp.SUB):
            dtype = self.pointee(address.left)
            return dtype if dtype and divided(address.right, dtype.sizeof()) else None
        return self.pointers.get(address) if isinstance(address, Reg) else None

    def natural(self, expr: Expr) -> bool:
        """Whether it is never negative. C's / and % then agree with Python's."""
        return self._values(expr).low >= 0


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
