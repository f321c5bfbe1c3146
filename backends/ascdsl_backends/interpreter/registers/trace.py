"""One call of a vector function as a graph of values, with the bytes of each that matter."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from ascdsl_isa.diagnostics import Fault, KernelError, Kind, Site
from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.instructions.register.base import (
    EVERY_LANE,
    REGISTER_BYTES,
    Enabled,
    RegisterInstruction,
)
from ascdsl_isa.instructions.register.indexed import Indexed, Scatter
from ascdsl_isa.instructions.register.markers import Marker, Unroll
from ascdsl_isa.instructions.register.masks import NEEDS_NO_DATA
from ascdsl_isa.instructions.register.transfers import Load, LoadStore, Store
from ascdsl_isa.instructions.vector.lanes import bits_of, first_bits, mask_of
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program import binding
from ascdsl_isa.program.ir import ZERO, Issue, Ref
from ascdsl_isa.program.scalar import Expr
from ascdsl_isa.program.traversal import ref_expressions

EVERY_BYTE = first_bits(REGISTER_BYTES)


class Late(NamedTuple):
    """Stands for an argument that only the Stream row carries."""

    position: int


class Gate(NamedTuple):
    """What is known of a mask without the data: the bits that may be on, and if all of them are."""

    bits: int = EVERY_BYTE
    exact: bool = False

    def row(self) -> NDArray:
        return bits_of(self.bits, REGISTER_BYTES).view(np.uint8)[None]


OPEN = Gate(exact=True)


@attrs.frozen(eq=False, slots=False)
class IssueTemplate:
    """An instruction under a gate. The issues that share one can run together."""

    instruction: RegisterInstruction
    gate: Gate
    site: Site
    needs: Callable[[tuple[int, ...]], list[int]] = attrs.field(init=False)
    """Maps the bytes of the outputs that matter to those of the inputs, with the mask last."""

    @needs.default
    def _remembered(self) -> Callable[[tuple[int, ...]], list[int]]:
        return functools.cache(self._needs)

    @functools.cached_property
    def may(self) -> NDArray:
        return self.instruction.enabled(self.gate.row())

    @functools.cached_property
    def on(self) -> NDArray:
        """The lanes of an exact gate."""
        return EVERY_LANE if self.may.all() else self.may

    @functools.cached_property
    def written(self) -> int:
        """The bytes of its output that an instruction may write to UB."""
        if isinstance(self.instruction, Store):
            return mask_of(self.may)
        return EVERY_BYTE if isinstance(self.instruction, Scatter) else 0

    def taint(self, inputs: Sequence[NDArray], mask: NDArray | None) -> Sequence[NDArray]:
        clean = np.zeros_like(self.may)
        tainted = clean
        if mask is not None:
            # An instruction that ignores its mask has lanes enabled by a mask of zeros.
            enabled = self.instruction.enabled
            tainted = enabled(mask) & ~enabled(np.zeros_like(mask)) & self.may
        must = self.may if self.gate.exact else clean
        return self.instruction.taint(Enabled(self.may, must, tainted), *inputs)

    @functools.cached_property
    def _dependence(self) -> tuple[list[int], Sequence[NDArray]]:
        """Taints each input byte alone, to see which output bytes follow it."""
        instruction = self.instruction
        sizes = [instruction.span] if isinstance(instruction, Load) else []
        sizes += [REGISTER_BYTES] * (len(instruction.inputs()) + (not self.gate.exact))
        edges = np.cumsum(sizes)[:-1].tolist()
        probes = [each.copy() for each in np.hsplit(np.eye(sum(sizes), dtype=np.uint8), edges)]
        mask = None if self.gate.exact else probes.pop()
        return edges, self.taint(probes, mask)

    def _needs(self, wanted: tuple[int, ...]) -> list[int]:
        has_inputs = self.instruction.inputs() or isinstance(self.instruction, Load)
        if self.gate.exact and not has_inputs:
            return []
        edges, outputs = self._dependence
        needed = np.logical_or.reduce(
            [
                output[:, bits_of(bits, output.shape[1])].any(axis=1)
                for output, bits in zip(outputs, wanted, strict=True)
            ]
        )
        return [mask_of(each) for each in np.split(needed, edges)]


class Value(NamedTuple):
    """One output of a node. Without a node, it is what a register holds before it is written."""

    node: TracedIssue | None
    output: int = 0
    gate: Gate = Gate()


@attrs.define(eq=False)
class TracedIssue:
    """One issue of an instruction."""

    number: int
    form: IssueTemplate
    inputs: list[Value]
    """Those of its meaning, then its mask if it has one."""
    address: int
    scalar: Any
    wanted: list[int]
    """The bytes of each output that reach UB."""
    bytes_in_ub: int = 0
    """Those of its span that a load needs, or that a store writes."""
    sources: Sequence[Value | None] = ()
    """The inputs that it runs with: None for one of which no byte matters."""
    level: int = 0
    """It runs after every node of a lower level."""

    @property
    def instruction(self) -> RegisterInstruction:
        return self.form.instruction

    @property
    def live(self) -> bool:
        return any(self.wanted) or bool(self.form.written)


@attrs.define
class Stretch:
    """Nodes in straight-line code: one iteration of a run of a loop, or what lies between."""

    loop: object | None
    unroll: int = 1
    nodes: list[TracedIssue] = attrs.Factory(list)


@attrs.frozen
class _Statement:
    """The parts of an Issue that are evaluated each time."""

    shape: tuple[Expr, ...]
    ref: Ref | None
    scalar: Expr | None
    inputs: list[str]
    outputs: list[str]
    masked: bool

    @classmethod
    def of(cls, issue: Issue) -> _Statement:
        by_role: dict[Role, list[Any]] = {role: [] for role in Role}
        for operand in issue.instruction.operands:
            by_role[operand.role].append(issue[operand.name])
        shape = by_role[Role.NUMBER]
        for ref in by_role[Role.TENSOR]:
            shape += ref_expressions(attrs.evolve(ref, offset=ZERO))
        form: Any = binding.sketch(issue, checked=False)
        masked = "mask" in form.registers()
        inputs = form.inputs() + ([form.mask] if masked else [])
        ref, scalar = (next(iter(by_role[role]), None) for role in (Role.TENSOR, Role.VALUE))
        return cls(tuple(shape), ref, scalar, inputs, form.outputs(), masked)


class Trace:
    """Listens to a function's control, and records what it issues."""

    def __init__(self, target: Target) -> None:
        self.nodes: list[TracedIssue] = []
        self.stretches = [Stretch(None)]
        self._target = target
        self._registers: dict[str, Value] = {}
        self._statements: dict[int, _Statement] = {}
        self._forms: dict[object, IssueTemplate] = {}
        self._gates = functools.cache(_gate_of_result)
        self._hint = 1
        self._unrolls: dict[object, int] = {}

    def boundary(self, loop: object | None, first: bool = False) -> None:
        if first:
            self._unrolls[loop] = self._hint
        self._hint = 1
        self.stretches.append(Stretch(loop, self._unrolls.get(loop, 1)))

    def issue(self, issue: Issue, evaluate: Callable[[Expr], Any]) -> None:
        if not issubclass(issue.instruction, RegisterInstruction):
            return
        if (statement := self._statements.get(id(issue))) is None:
            statement = self._statements[id(issue)] = _Statement.of(issue)
        inputs = [self._registers.get(name) or Value(None) for name in statement.inputs]
        gate = inputs[-1].gate if statement.masked else OPEN
        address = evaluate(statement.ref.offset) if statement.ref else 0
        placed = issubclass(issue.instruction, Indexed) and address
        key = id(issue), gate, placed, *map(evaluate, statement.shape)
        if (form := self._forms.get(key)) is None:
            form = self._forms[key] = IssueTemplate(self._bound(issue, evaluate), gate, issue.site)
        if isinstance(form.instruction, Unroll):
            self._hint = form.instruction.factor
            return
        if isinstance(form.instruction, LoadStore):
            address += form.instruction.tensor.base
            self._check_alignment(form.instruction, address)
        scalar = statement.scalar and evaluate(statement.scalar)
        node = TracedIssue(
            len(self.nodes), form, inputs, address, scalar, [0] * len(statement.outputs)
        )
        self.nodes.append(node)
        self.stretches[-1].nodes.append(node)
        for output, name in enumerate(statement.outputs):
            known = self._gates(form, *(value.gate for value in inputs))
            self._registers[name] = Value(node, output, known)

    def _bound(self, issue: Issue, evaluate: Callable[[Expr], Any]) -> Any:
        instruction = binding.bind(issue, evaluate)
        instruction.check(self._target)
        return instruction

    def _check_alignment(self, access: LoadStore, address: int) -> None:
        tensor = access.tensor
        if address % (multiple := access.alignment(tensor, self._target)):
            raise Fault(
                Kind.ALIGNMENT,
                f"{access.mnemonic}: {tensor.operand} starts at byte {address} of UB "
                f"({tensor.name} is at {tensor.base}), which is not a multiple of {multiple}; "
                "load and store take any element",
            )

    def find_what_matters(self) -> None:
        """Works back from the stores. A load then needs only the bytes that reach UB again."""
        for node in reversed(self.nodes):
            if isinstance(node.instruction, Marker) or not node.live:
                continue
            form = node.form
            needs = list(form.needs(tuple(node.wanted) or (form.written,)))
            node.bytes_in_ub = needs.pop(0) if isinstance(form.instruction, Load) else form.written
            node.sources = [
                self._want(value, bits, node) if bits else None
                for value, bits in zip(node.inputs, needs, strict=False)
            ]

    def _want(self, value: Value, bits: int, user: TracedIssue) -> Value:
        if value.node is None:
            names = [*user.instruction.inputs(), getattr(user.instruction, "mask", "")]
            name = names[next(i for i, each in enumerate(user.inputs) if each is value)]
            message = (
                f"{user.instruction.mnemonic} uses the register {name} before anything has "
                "written it; load it or fill it with duplicate first"
            )
            raise KernelError([Fault(Kind.UNINITIALIZED, message).at(user.form.site)])
        value.node.wanted[value.output] |= bits
        return value


def _gate_of_result(form: IssueTemplate, *inputs: Gate) -> Gate:
    instruction = form.instruction
    if "dst" not in instruction.masks:
        return Gate()
    if instruction.rate == NEEDS_NO_DATA and all(gate.exact for gate in inputs):
        rows = [gate.row() for gate in inputs[: len(instruction.inputs())]]
        return Gate(mask_of(instruction.compute(form.may, *rows)[0]), exact=True)
    return Gate(form.gate.bits)
