"""What is known about a kernel's registers, which decides their types in C++."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program import scalar as ex
from ascdsl_isa.program.ir import Assign, For, Issue, Program, Statement, walk
from ascdsl_isa.program.ranges import ValueAnalysis, Values
from ascdsl_isa.program.scalar import Binary, BinaryOp, Const, Expr, Reg, Select, Special, Type
from ascdsl_isa.program.traversal import Storage, expressions, storage_in, written_by

MOST_TRIPS = 65535
"""Of a loop in a vector function."""

_INT32 = range(-(1 << 31) + 1, 1 << 31)
_CORES = {
    Special.BLOCK_IDX: Values(0, 2 * 65535),
    Special.BLOCK_NUM: Values(1, 65535),
    Special.SUB_BLOCK_NUM: Values(1, 2),
}
_DOUBLE_OPS = frozenset(map(BinaryOp, ("+", "-", "*", "/", "min", "max")))


class _Ranges(ValueAnalysis):
    def __call__(self, expr: Expr) -> Values:
        known = _CORES.get(expr) if isinstance(expr, Special) else None
        return known or super().__call__(expr)


class Facts:
    def __init__(self, program: Program, of_registers: bool = False) -> None:
        """A vector function, `of_registers`, has no doubles and counts its loops in 16 bits."""
        self._values, self._has_doubles = _Ranges(program), not of_registers
        counters = {e.counter for e in walk(program.body) if of_registers and isinstance(e, For)}
        self._writers: dict[Storage, list[Statement]] = defaultdict(list)
        """Of all but the parameters."""
        parameters = {each.register for each in program.parameters}
        for statement in walk(program.body):
            if (home := written_by(statement)) and home not in parameters:
                self._writers[home].append(statement)
        self.pointers = {each.register: each.pointee for each in program.parameters if each.pointee}
        """Registers that C++ holds as pointers into GM."""
        for storage in self._writers:
            values = self._assigned(storage)
            if values and isinstance(storage, Reg) and (pointee := self.pointee(values[0])):
                self.pointers[storage] = pointee
        self.tensors: dict[Expr, DType] = {}
        """Registers that C++ holds as LocalTensors. To the Program they are addresses."""
        self._find_tensors()
        for counter in counters:
            if all(isinstance(each, For) for each in self._writers[counter]):
                self._values.held[counter] = self._values(counter).narrowed("<", MOST_TRIPS)
        self.narrow = {each for each in self._writers if self._is_narrow(each)}
        self.narrow |= {each for each in counters if self.fits(each)}
        """Those that 32 bits hold."""
        self._derived = {each for each in self._writers if each.type is Type.FLOAT}
        """The floats that are computed from integers and constants alone."""
        while others := {each for each in self._derived if not self._stays_derived(each)}:
            self._derived -= others
        self.doubles = self._deciding(program)
        """Those of them from which an integer or a truth value follows."""

    def _assigned(self, storage: Storage) -> list[Expr]:
        """Its values, or none if anything but an assignment writes it."""
        values = [each.value for each in self._writers[storage] if isinstance(each, Assign)]
        return values if len(values) == len(self._writers[storage]) else []

    def pointee(self, address: Expr) -> DType | None:
        """The element type, if the address is a pointer moved by whole elements."""
        if isinstance(address, Binary) and address.op in (BinaryOp.ADD, BinaryOp.SUB):
            dtype = self.pointee(address.left)
            return dtype if dtype and divided(address.right, dtype.sizeof()) else None
        return self.pointers.get(address) if isinstance(address, Reg) else None

    def natural(self, expr: Expr) -> bool:
        """Whether it is never negative. C's / and % then agree with Python's."""
        return self._values(expr).low >= 0

    def fits(self, expr: Expr) -> bool:
        """Whether 32 bits hold it, and its negative."""
        values = self._values(expr)
        return _INT32.start <= values.low <= values.high < _INT32.stop

    def _is_narrow(self, storage: Storage) -> bool:
        def writes_narrow(statement: Statement) -> bool:
            if isinstance(statement, For):  # the counter takes one step beyond its last value
                beyond = Binary(BinaryOp.ADD, statement.counter, statement.step)
                return all(map(self.fits, (*expressions(statement), statement.counter, beyond)))
            return isinstance(statement, Assign) and self.fits(statement.value)

        plain = storage not in self.pointers and storage not in self.tensors
        return (
            storage.type is Type.INT and plain and all(map(writes_narrow, self._writers[storage]))
        )

    def tensor_type(self, address: Expr) -> DType | None:
        """The element type, if C++ holds a LocalTensor in place of this address."""
        if isinstance(address, Select):
            return self.tensor_type(address.otherwise) and self.tensor_type(address.then)
        return self.tensors.get(address)

    def _find_tensors(self) -> None:
        """Finds all that a library's tensor reaches, and drops those that hold a number too."""

        def written(statement: Statement) -> list[DType | None]:
            if isinstance(statement, Assign):
                return [self.tensors.get(each) for each in _options(statement.value)]
            operands = statement.operands if isinstance(statement, Issue) else ()
            spelling = dict(operands).get("spelling")
            return [spelling.tensor if spelling else None]

        def dtypes(register: Reg) -> list[DType | None]:
            return [dtype for each in self._writers[register] for dtype in written(each)]

        registers = [each for each in self._writers if isinstance(each, Reg)]
        while reached := {r: d for r in registers if r not in self.tensors for d in dtypes(r) if d}:
            self.tensors.update(reached.items())
        while mixed := [
            each for each in registers if each in self.tensors and None in dtypes(each)
        ]:
            for register in mixed:
                del self.tensors[register]

    def is_derived(self, expr: Expr) -> bool:
        """Whether it is a float that Python computes from integers and constants alone."""
        if expr.type is not Type.FLOAT or not self._has_doubles:
            return False
        match expr:
            case Const():
                return abs(expr.value) < 1e300
            case Reg():
                return expr in self._derived
            case ex.Element():
                return expr.array in self._derived
            case Binary(op=BinaryOp.FLOOR_DIV, right=Const(value=1)) | ex.Unary() | Select():
                pass
            case _ if not (isinstance(expr, Binary) and expr.op in _DOUBLE_OPS):
                return False
        parts = ex.children(expr)[isinstance(expr, Select) :]
        return all(each.type is not Type.FLOAT or self.is_derived(each) for each in parts)

    def _stays_derived(self, storage: Storage) -> bool:
        values = self._assigned(storage)
        return bool(values) and all(v.type is not Type.FLOAT or self.is_derived(v) for v in values)

    def decides_exactly(self, expr: Expr) -> bool:
        """Whether it makes an integer or a truth value of floats that need Python's precision."""
        floats = [each for each in ex.children(expr) if each.type is Type.FLOAT]
        decides = expr.type is not Type.FLOAT and isinstance(expr, ex.Unary | Binary | ex.Convert)
        return decides and bool(floats) and all(map(self.is_derived, floats))

    def _deciding(self, program: Program) -> set[Storage]:
        read = (expr for statement in walk(program.body) for expr in expressions(statement))
        parts = (part for expr in read for part in ex.subexpressions(expr))
        pending = list(filter(self.decides_exactly, parts)) if self._derived else []
        found: set[Storage] = set()
        for expr in pending:
            for storage in storage_in(expr) & self._derived - found:
                found.add(storage)
                pending += self._assigned(storage)
        return found


def _options(expr: Expr) -> Iterator[Expr]:
    if isinstance(expr, Select):
        yield from (*_options(expr.then), *_options(expr.otherwise))
    else:
        yield expr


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
