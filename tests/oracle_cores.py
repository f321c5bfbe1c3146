"""The oracle's scalar unit: walks a Program in plain Python, and yields what it issues."""

import dataclasses
import functools
import itertools
import math
import operator

import numpy as np

from ascdsl_backends.interpreter.issue.vector_functions import runnable
from ascdsl_isa.instructions.definition.operation import elaborate
from ascdsl_isa.instructions.definition.sync import UNIT_FLAG_BYTES, UnitFlag
from ascdsl_isa.instructions.scalar_unit import EndBlock, GetValue, ScalarAccess, SetValue
from ascdsl_isa.instructions.synchronisation import spelled_out
from ascdsl_isa.instructions.uncached import Uncached
from ascdsl_isa.machine.core import Space, Unit
from ascdsl_isa.program import ir, scalar as ex
from ascdsl_isa.program.binding import bind, sketch
from ascdsl_isa.program.traversal import refs

_APART = 1 << 40
_UNARY = {
    "-": operator.neg, "~": operator.invert, "not": operator.not_, "abs": abs, "sqrt": math.sqrt,
    "bool": bool, "int": int, "float": float,
}  # fmt: skip
_BINARY = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "//": operator.floordiv, "%": operator.mod, "**": operator.pow, "&": operator.and_,
    "|": operator.or_, "^": operator.xor, "<<": operator.lshift, ">>": operator.rshift,
    "min": min, "max": max, "<": operator.lt, "<=": operator.le, ">": operator.gt,
    ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
}  # fmt: skip


@dataclasses.dataclass(frozen=True)
class Bytes:
    """Bit i of `mask` stands for byte `low + i` of one memory."""

    memory: tuple
    low: int
    mask: int
    writes: bool
    atomic: bool = False
    element: int = 1
    """The size of one element."""

    def conflicts(self, other):
        first, second = sorted((self, other), key=lambda each: each.low)
        shared = first.mask >> (second.low - first.low) & second.mask
        return self.memory == other.memory and (self.writes or other.writes) and bool(shared)

    def offsets(self):
        """Each byte's distance from the start of its buffer or argument."""
        packed = np.frombuffer(self.mask.to_bytes(self.mask.bit_length() // 8 + 1, "little"), "u1")
        return self.low % _APART + np.flatnonzero(np.unpackbits(packed, bitorder="little"))

    def line(self, size):
        """The whole cache line of a scalar access."""
        return dataclasses.replace(self, low=self.low - self.low % size, mask=(1 << size) - 1)


class Event:
    """One issued instruction."""

    def __init__(self, operation, site, address, accesses):
        self.operation, self.pipe, self.site = operation, operation.pipe, site
        self.mnemonic, self.line = operation.instruction.mnemonic, site.frames[0].line
        self.address, self.accesses = address, accesses
        scalar = isinstance(operation.instruction, ScalarAccess)
        self.cached = scalar and not isinstance(operation.instruction, Uncached)
        self.ends_with = self
        self.loader = None
        """For a cached access to GM, the one that loaded its line."""
        self.whole = None
        """For a scalar access, all of its tensor."""
        if isinstance(operation.sync, UnitFlag):
            self.unit_blocks = _blocks(operation.sync.blocks)


@functools.lru_cache(maxsize=4096)
def _mask(run, axes):
    """Counted from the region's first byte."""
    mask = (1 << run) - 1
    for count, pitch in axes:
        mask = functools.reduce(operator.or_, (mask << i * abs(pitch) for i in range(count)))
    return mask


def _blocks(region):
    blocks = set()
    for steps in itertools.product(*([i * pitch for i in range(n)] for n, pitch in region.axes)):
        start = region.start + sum(steps)
        blocks.update(range(start // UNIT_FLAG_BYTES, -(-(start + region.run) // UNIT_FLAG_BYTES)))
    return blocks


def place_arguments(arguments):
    """Each parameter's value, and what scalar reads find: the arrays, and bytes stored over them.

    Arrays must not overlap, unless they are the same.
    """
    values, arrays = dict(arguments), {}
    for name, given in arguments.items():
        if isinstance(given, np.ndarray):
            number = next((n for n, seen in arrays.items() if seen is given), len(arrays) + 1)
            arrays[number], values[name] = given, number * _APART
    return values, {number: array.tobytes() for number, array in arrays.items()}


def issue_block(program, target, core, blocks, values, memory):
    """Yields the Events of one core. A scalar access happens when its Event is resumed."""
    siblings = program.kind.cores.count(core.unit)
    registers = {each.register: values[each.register.name] for each in program.parameters} | {
        ex.Special.BLOCK_IDX: core.block * siblings + core.side,
        ex.Special.BLOCK_NUM: blocks,
        ex.Special.SUB_BLOCK_IDX: core.side,
        ex.Special.SUB_BLOCK_NUM: siblings,
        ex.Special.IS_AIC: core.unit is Unit.AIC,
        ex.Special.IS_AIV: core.unit is Unit.AIV,
    }
    unit = _ScalarUnit(program, target, core, registers, memory)
    yield from unit.run(program.body)
    yield from unit.run([ir.Issue(EndBlock, (), program.site)])


_elaborated = functools.lru_cache(maxsize=4096)(elaborate)


class _ScalarUnit:
    """What pipes compute is not known here: a scalar read of it gives 0."""

    def __init__(self, program, target, core, registers, memory):
        self.kind, self.target, self.core = program.kind, target, core
        self.registers, self.memory, self.state = registers, memory, {}
        self.units = {}

    def run(self, body):
        """Returns the Break, Continue or Return that left the body, if one did."""
        for statement in body:
            if leaving := (yield from self._statement(statement)):
                return leaving
        return None

    def _statement(self, statement):
        value = self.value
        match statement:
            case ir.Issue():
                yield from self._issue(statement)
            case ir.Assign(destination, expr):
                result = float(value(expr)) if destination.type is ex.Type.FLOAT else value(expr)
                self.registers[self._slot(destination)] = result
            case ir.If(condition, then, otherwise):
                return (yield from self.run(then if value(condition) else otherwise))
            case ir.For(counter, start, stop, step, body):
                trips = range(value(start), value(stop), value(step))
                return (yield from self._loop((self._set(counter, i) for i in trips), body))
            case ir.While(condition, body):
                return (yield from self._loop(iter(lambda: bool(value(condition)), False), body))
            case ir.Inlined():
                yield from self.run(statement.body)
            case ir.Assert():
                assert value(statement.condition), statement.message
            case _:
                return statement
        return None

    def _loop(self, trips, body):
        for _ in trips:
            leaving = yield from self.run(body)
            if isinstance(leaving, ir.Break | ir.Return):
                return leaving if isinstance(leaving, ir.Return) else None
        return None

    def _set(self, register, value):
        self.registers[register] = value

    def _slot(self, place):
        if isinstance(place, ex.Element):
            return place.array, self.value(place.index) % place.array.length
        return place

    def value(self, expr):
        match expr:
            case ex.Const():
                return expr.value
            case ex.Unary():
                return _UNARY[expr.op.value](self.value(expr.operand))
            case ex.Binary():
                return _BINARY[expr.op.value](self.value(expr.left), self.value(expr.right))
            case ex.Select():
                return self.value(expr.then if self.value(expr.condition) else expr.otherwise)
            case ex.Convert():
                return np.array(self.value(expr.operand)).astype(expr.dtype.numpy).item()
            case ex.Bitcast():
                source = np.array(self.value(expr.operand)).astype(expr.source.numpy)
                return source.view(expr.dtype.numpy).item()
        return self.registers.get(self._slot(expr), 0)

    def _within(self, issue, implied):
        for each in spelled_out(implied):
            yield Event(_elaborated(each, self.target, self.kind), issue.site, 0, [])

    def _issue(self, issue):
        if id(issue) not in self.units:
            self.units[id(issue)] = sketch(issue, checked=False).units(self.target)
        if self.core.unit not in self.units[id(issue)]:
            return
        instruction = bind(issue, self.value, self.state)
        operation = _elaborated(runnable(instruction), self.target, self.kind)
        self.state |= instruction.changes(self.target)
        scalar, base, size, address = isinstance(instruction, ScalarAccess), 0, 0, 0
        for _, ref in refs(issue):
            if scalar or ref.space is Space.GM:
                chosen = ref.candidates[self.value(ref.which)]
                base, size = self.value(chosen.base), self.value(chosen.size)
                address = base + self.value(ref.offset)
        accesses = [self._bytes(access, address, scalar) for access in operation.footprint]
        event = Event(operation, issue.site, address, accesses)
        if scalar:
            space = accesses[0].memory[0]
            if space is Space.GM:
                base, size = base // _APART * _APART, len(self.memory[base // _APART])
            elif size == -1:
                size = self.target.sizes[space] - base
            event.whole = dataclasses.replace(accesses[0], low=base, mask=(1 << size) - 1)
        implied = instruction.implied(self.target)
        yield from self._within(issue, implied.before)
        yield event
        yield from self._within(issue, implied.after)
        if scalar:
            self._access(issue, instruction, accesses[0])

    def _bytes(self, access, address, scalar):
        region, core = access.region, self.core
        side = core.side if core.unit is Unit.AIV else region.sub_block
        memory = region.space, core.block, side if region.space.unit is Unit.AIV else 0
        if region.space is Space.GM:
            memory = (Space.GM,)
        low = region.hull[0] + (address if scalar or region.space is Space.GM else 0)
        mask, element = _mask(region.run, region.axes), region.dtype.numpy.itemsize
        return Bytes(memory, low, mask, access.writes, access.atomic, element)

    def _access(self, issue, instruction, place):
        dtype = next(instruction.tensors()).dtype.numpy
        keys = [(place.memory, place.low + byte) for byte in range(dtype.itemsize)]
        if isinstance(instruction, SetValue):
            data = np.array(self.value(issue["scalar"])).astype(dtype).tobytes()
            self.memory.update(zip(keys, data, strict=True))
        elif isinstance(instruction, GetValue) and issue.result:
            data = bytes(self.memory.get(key, self._initial(*key)) for key in keys)
            self.registers[issue.result] = np.frombuffer(data, dtype)[0].item()

    def _initial(self, memory, address):
        return self.memory[address // _APART][address % _APART] if memory[0] is Space.GM else 0
