"""Any Program, printed and parsed, is the same Program."""

import enum
import math
import random
import typing

import attrs
import pytest
from hypothesis import given, settings, strategies as st

from ascdsl_isa.diagnostics import Frame, Kind, Site
from ascdsl_isa.instructions.definition.instruction import instruction
from ascdsl_isa.instructions.definition.operands import Role, constant
from ascdsl_isa.instructions.scalar_unit import OnScalarUnit
from ascdsl_isa.machine.core import KernelKind
from ascdsl_isa.machine.dtypes import DTYPES, DType
from ascdsl_isa.machine.target import TARGET_NAMES
from ascdsl_isa.program import scalar
from ascdsl_isa.program.instruction_set import INSTRUCTIONS
from ascdsl_isa.program.ir import (
    UNSIZED,
    ZERO,
    Allocation,
    Assert,
    Assign,
    Break,
    Continue,
    For,
    If,
    Inlined,
    Issue,
    Parameter,
    Program,
    Ref,
    Return,
    While,
)
from ascdsl_isa.program.scalar import (
    Array,
    Binary,
    Const,
    Element,
    Reg,
    Select,
    Special,
    Type,
    Unary,
)
from ascdsl_isa.program.wellformed import result_type
from ascdsl_isa.text import format_program, parse_program

AWKWARD_NAMES = ["i", "tiling.m", "行数", "a b", "if", "inf", "none", "size", "min", "x'2", "t[0]"]
AWKWARD_NAMES += ["`", 'q"\\', "block_idx", "#\n", "half", "in", "as", "and", "2x", "MTE2", "..."]
AWKWARD_NUMBERS = [0, 1, -1, 7, True, False, 0.5, -2.0, 1e-320, 1e300, math.inf, -math.inf]
AWKWARD_NUMBERS += [scalar.INT_MIN, scalar.INT_MAX, 2**64 - 1]


class Generator:
    """Draws the parts of a Program. Each register's name fixes its type."""

    def __init__(self, rng, extra_names=()):
        self.rng = rng
        self.pick = rng.choice
        self.names = list(dict.fromkeys([*AWKWARD_NAMES, *extra_names]))
        self.registers = [Reg(name, self.pick(list(Type))) for name in self.names]
        self.arrays = [Array("slots[]", Type.INT, 3), Array("权重[]", Type.FLOAT, 2)]

    def some(self, make, most, least=0):
        return tuple(make() for _ in range(self.rng.randint(least, most)))

    def dtype(self):
        return self.pick(list(DTYPES.values()))

    def site(self, callers=()):
        def frame():
            file = self.pick(["/a/kernel.py", "/b/kernel.py", "C:\\内核\\my k.py", "<cell>", ""])
            line, column = self.rng.randrange(500), self.rng.randrange(3)
            return Frame(
                file, line, column, self.pick(["", *self.names[:4]]), self.pick([0, 1]) > 0
            )

        return Site(self.some(frame, 2, 1) + self.pick([callers, callers, ()]))

    def expr(self, depth=3):
        def inner():
            return self.expr(depth - 1)

        leaves = [
            lambda: Const(self.pick(AWKWARD_NUMBERS)),
            lambda: self.pick(self.registers),
            lambda: self.pick([*Special, *self.registers]),
        ]
        branches = [
            lambda: Element(self.pick(self.arrays), inner()),
            lambda: Unary(self.pick(list(scalar.UnaryOp)), inner()),
            *[lambda: Binary(self.pick(list(scalar.BinaryOp)), inner(), inner())] * 4,
            lambda: Select(inner(), inner(), inner()),
            lambda: Select(first := inner(), first, inner()),
            lambda: Select(first := inner(), inner(), first),
            lambda: scalar.Convert(inner(), self.dtype()),
            lambda: scalar.Bitcast(inner(), self.dtype(), self.dtype()),
        ]
        return self.pick(leaves + branches * (depth > 0))()

    def ref(self, spaces):
        space = self.pick(spaces)

        def allocation():
            base, size = self.pick([ZERO, self.expr(1)]), self.pick([UNSIZED, self.expr(1)])
            return Allocation(self.pick(self.names), space, base, size, self.rng.random() < 0.2)

        offset, which = (self.pick([ZERO, self.expr(2)]) for _ in range(2))
        return Ref(self.some(allocation, 2, 1), self.dtype(), offset, which)

    def constant(self, kind):
        if kind is Program:
            return Generator(self.rng).program(lambda inner: inner.some(inner.assignment, 2))
        if isinstance(kind, enum.EnumType):
            return self.pick(list(kind))
        if attrs.has(kind) and kind is not DType:
            hints = typing.get_type_hints(kind)
            return kind(
                **{each.alias: self.constant(hints[each.name]) for each in attrs.fields(kind)}
            )
        choices = {DType: [self.dtype()], str: self.names, int: [0, 2, -9], bool: [True, False]}
        return self.pick((choices | {float: [0.5, -math.inf]})[kind])

    def operand(self, operand):
        if operand.many:
            return self.some(lambda: self.operand(attrs.evolve(operand, many=False, default=0)), 3)
        if operand.default is None and self.rng.random() < 0.4:
            return None
        if operand.role is Role.TENSOR:
            return self.ref(operand.spaces)
        if operand.role is Role.CONSTANT:
            return self.constant(operand.type)
        usual = [Const(self.rng.randrange(3))]
        if isinstance(default := operand.default, int | float):
            usual.append(Const(int(default) if isinstance(default, enum.Enum) else default))
        return self.pick([*usual, self.expr(2)])

    def issue(self, definition, callers=()):
        operands = [each for each in definition.operands if each.role is not Role.STATE]
        given = tuple((operand.name, self.operand(operand)) for operand in operands)
        issue = Issue(definition, given, self.site(callers))
        return attrs.evolve(issue, result=result_type(issue) and self.pick(self.registers))

    def assignment(self, callers=()):
        element = Element(self.pick(self.arrays), self.expr(1))
        return Assign(self.pick([*self.registers, element]), self.expr(), self.site(callers))

    def statement(self, depth, callers=()):
        site, kind = self.site(callers), self.pick(list(Kind))

        def body(within=callers):
            return self.some(lambda: self.statement(depth - 1, within), 3)

        def bound():
            return self.pick([ZERO, Const(1), self.expr(1)])

        flat = [
            lambda: self.issue(INSTRUCTIONS[self.pick(sorted(INSTRUCTIONS))], callers),
            lambda: self.assignment(callers),
            lambda: self.pick([Break, Continue, Return])(site),
            lambda: Assert(self.expr(), self.pick(self.names), self.some(self.expr, 2), site, kind),
        ]
        nested = [
            lambda: If(self.expr(), body(), body(), site),
            lambda: For(self.pick(self.registers), bound(), bound(), bound(), body(), site),
            lambda: While(self.expr(), body(), site),
            lambda: Inlined(self.pick(self.names), body(site.frames), site),
        ]
        return self.pick(flat + nested * (depth > 0))()

    def program(self, make_body):
        parameters = tuple(
            Parameter(each, self.pick([None, self.dtype()]) if each.type is Type.INT else None)
            for each in self.rng.sample(self.registers, self.rng.randrange(4))
        )
        target, kind = self.pick(TARGET_NAMES), self.pick(list(KernelKind))
        auto_sync = self.rng.random() < 0.5
        name = self.pick(self.names)
        return Program(name, target, kind, parameters, make_body(self), self.site(), auto_sync)


generators = st.builds(
    Generator, st.builds(random.Random, st.integers()), st.lists(st.text(min_size=1), max_size=4)
)


def assert_round_trips(program):
    text = format_program(program)
    assert parse_program(text) == program, text


@settings(max_examples=60)
@given(generators)
def test_statements_and_expressions(generator):
    assert_round_trips(generator.program(lambda g: g.some(lambda: g.statement(3), 4)))


@settings(max_examples=1)
@given(generators)
def test_every_instruction(generator):
    assert_round_trips(generator.program(lambda g: tuple(map(g.issue, INSTRUCTIONS.values()))))


@pytest.mark.parametrize("number", [math.nan, -math.nan, 0.0, -0.0])
def test_numbers_that_equality_cannot_tell_apart(number):
    site = Site((Frame("k.py", 1),))
    body = (Assign(Reg("x", Type.FLOAT), Const(number), site),)
    text = format_program(Program("k", "dav-2201", KernelKind.VECTOR, (), body, site))
    read = parse_program(text).body[0].value.value
    assert (str(read), math.copysign(1, read)) == (str(number), math.copysign(1, number))


@attrs.frozen
class Config:
    held_as: DType | None = None
    shape: tuple[int, ...] = ()
    kind: KernelKind = KernelKind.CUBE


@pytest.fixture
def call_function():
    @instruction("call_function", "")
    class CallFunction(OnScalarUnit):
        function: Program = constant(Program)
        config: Config = constant(Config)

    yield CallFunction
    del INSTRUCTIONS["call_function"]


def test_programs_and_records_as_operands(call_function):
    generator = Generator(random.Random(1))

    def calling(function, config):
        operands = (("function", function), ("config", config))
        return Issue(call_function, operands, generator.site())

    leaf = generator.constant(Program)
    config = Config(DTYPES["half"], (1, 2), KernelKind.VECTOR)
    middle = attrs.evolve(leaf, body=(calling(leaf, config),))
    body = (calling(middle, Config()), calling(leaf, config))
    assert_round_trips(generator.program(lambda _: body))
