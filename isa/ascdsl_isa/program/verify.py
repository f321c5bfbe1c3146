"""Refuses a Program that is malformed, or that is sure to fault on its target.

A wrong *form* (a type, a buffer, an instruction that the chip lacks) is refused wherever it
stands. A wrong *value* is refused only where some core is sure to meet it: code that a branch or
a loop may skip is checked when it is issued.
"""

from __future__ import annotations

from collections.abc import Collection

import attrs

from ascdsl_isa.allowances import is_allowed
from ascdsl_isa.diagnostics import Diagnostic, Fault, KernelError, Kind, Site
from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.instructions.definition.operation import elaborate
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.definition.sync import CrossCore, Flag, Mutex
from ascdsl_isa.instructions.scalar_unit import Declare
from ascdsl_isa.instructions.synchronisation import PipeBarrier
from ascdsl_isa.instructions.vector.saturation import CTRL_STATES
from ascdsl_isa.machine.core import Unit
from ascdsl_isa.machine.target import TARGET_NAMES, Target, load_target
from ascdsl_isa.program import binding
from ascdsl_isa.program.ir import (
    Body,
    Break,
    Continue,
    For,
    If,
    Inlined,
    Issue,
    Program,
    Return,
    Statement,
    While,
    issues,
)
from ascdsl_isa.program.scalar import Binary, BinaryOp, Const, Expr, Select, Special, Unary, UnaryOp
from ascdsl_isa.program.traversal import given_operands
from ascdsl_isa.program.wellformed import MAX_NESTING, Wellformedness, too_deep

MAX_DIAGNOSTICS = 20

_NO_UNITS: frozenset[Unit] = frozenset()
_ROWS_SHOWN = 24
_CORE_NAMES = {Unit.AIC: "cube", Unit.AIV: "vector"}


def verify(program: Program, target: Target, allow: Collection[str] = ()) -> None:
    """Raises KernelError with the faults that can be found without running the program.

    An overrun that `allow` or a comment allows is left for the launch to judge.
    """
    if program.target not in TARGET_NAMES or load_target(program.target).arch != target.arch:
        message = (
            f"{program.name} is written for {program.target} and cannot run on {target.name}; "
            "compile it for that target"
        )
        raise KernelError([Fault(Kind.TYPE, message).at(program.site)])
    findings = _Findings(allow)
    cores = frozenset(program.kind.cores)
    _Verifier(program, target, findings).run(_Reach(cores, cores), depth=0)
    if findings.diagnostics:
        raise KernelError(findings.diagnostics)


class _Findings:
    """One diagnostic per site and per message, so that an unrolled loop is reported once."""

    def __init__(self, allow: Collection[str]) -> None:
        self._allow = allow
        self.diagnostics: list[Diagnostic] = []
        self._seen: set[Site | str] = set()

    def add(self, fault: Fault, site: Site) -> None:
        if fault.kind == Kind.BOUNDS and is_allowed(fault.at(site), self._allow):
            return
        keys = (site, fault.message)
        if self._seen.isdisjoint(keys):
            self.diagnostics.append(fault.at(site))
        self._seen.update(keys)
        if len(self.diagnostics) == MAX_DIAGNOSTICS:
            raise KernelError(self.diagnostics)


@attrs.frozen
class _Reach:
    """The kinds of core that may arrive at a statement, and those that surely do."""

    may: frozenset[Unit]
    must: frozenset[Unit] = _NO_UNITS

    def where(self, condition: Expr, outcome: bool) -> _Reach:
        truth = {unit: truth_on(unit, condition) for unit in self.may}
        return _Reach(
            frozenset(unit for unit in self.may if truth[unit] in (outcome, None)),
            frozenset(unit for unit in self.must if truth[unit] is outcome),
        )


def truth_on(unit: Unit, condition: Expr) -> bool | None:
    """The condition's truth on every core of this kind, or None if only a run can tell."""
    match condition:
        case Const():
            return bool(condition.value)
        case Special.IS_AIC | Special.IS_AIV:
            return (condition is Special.IS_AIC) == (unit is Unit.AIC)
        case Unary(op=UnaryOp.BOOL | UnaryOp.NOT):
            truth = truth_on(unit, condition.operand)
            return None if truth is None else truth != (condition.op is UnaryOp.NOT)
        case Binary(op=BinaryOp.AND):
            sides = (truth_on(unit, condition.left), truth_on(unit, condition.right))
            return False if False in sides else None
        case Select():
            picked = truth_on(unit, condition.condition)
            outcomes = {
                taken if side is condition.condition else truth_on(unit, side)
                for taken, side in ((True, condition.then), (False, condition.otherwise))
                if picked in (taken, None)
            }
            return outcomes.pop() if len(outcomes) == 1 else None
    return None


class _NotConstant(Exception):
    pass


def _constant(expr: Expr) -> int | float:
    if not isinstance(expr, Const):
        raise _NotConstant
    return expr.value


class _Verifier:
    def __init__(self, program: Program, target: Target, findings: _Findings) -> None:
        self._program = program
        self._target = target
        self._findings = findings
        self._rules = Wellformedness()
        self._elaborated: set[Instruction] = set()
        self._jumps: list[tuple[Break | Continue | Return, frozenset[Unit]]] = []
        """The jumps met so far that have not landed yet, and the cores that may take them."""

    def run(self, reach: _Reach, depth: int) -> None:
        for parameter in self._program.parameters:
            try:
                self._rules.parameter(parameter)
            except Fault as fault:
                self._findings.add(fault, self._program.site)
        self._function(self._program.body, reach, depth)

    def _function(self, body: Body, reach: _Reach, depth: int) -> None:
        first = len(self._jumps)
        self._body(body, reach, depth)
        for jump, _ in self._jumps[first:]:
            if not isinstance(jump, Return):
                message = f"{type(jump).__name__.lower()} is outside a loop"
                self._findings.add(Fault(Kind.SYNTAX, message), jump.site)
        del self._jumps[first:]

    def _body(self, body: Body, reach: _Reach, depth: int) -> frozenset[Unit]:
        """Returns the cores that may get to its end."""
        for statement in body:
            first = len(self._jumps)
            try:
                if depth > MAX_NESTING:
                    raise too_deep("statements")
                self._rules.statement(statement)
                may = self._statement(statement, reach, depth + 1)
            except Fault as fault:
                self._findings.add(fault, statement.site)
                continue
            if len(self._jumps) > first:
                reach = _Reach(may, reach.must.difference(*(u for _, u in self._jumps[first:])))
        return reach.may

    def _statement(self, statement: Statement, reach: _Reach, depth: int) -> frozenset[Unit]:
        match statement:
            case Issue():
                self._issue(statement, reach, depth)
            case If(condition=condition):
                then = self._body(statement.then, reach.where(condition, True), depth)
                return then | self._body(statement.otherwise, reach.where(condition, False), depth)
            case For():
                self._loop(statement.body, _first_iteration(statement, reach), depth)
            case While():
                self._loop(statement.body, reach.where(statement.condition, True), depth)
            case Inlined():
                self._function(statement.body, reach, depth)
            case Break() | Continue() | Return():
                self._jumps.append((statement, reach.may))
                return _NO_UNITS
        return reach.may

    def _loop(self, body: Body, reach: _Reach, depth: int) -> None:
        first = len(self._jumps)
        self._body(body, reach, depth)
        self._jumps[first:] = [each for each in self._jumps[first:] if isinstance(each[0], Return)]

    def _issue(self, issue: Issue, reach: _Reach, depth: int) -> None:
        definition, target = issue.instruction, self._target
        if target.arch not in definition.archs:
            chips = " and ".join(f"dav-{arch}" for arch in definition.archs)
            raise Fault(
                Kind.TYPE, f"{target.name} has no {definition.mnemonic}; it exists on {chips}"
            )
        form = binding.sketch(issue, checked=False)
        form.check_form(target)
        units = form.units(target)
        if reach.may and units.isdisjoint(self._program.kind.cores):
            if not isinstance(form, PipeBarrier):
                raise self._no_core(form, units)
        elif reach.must & units:
            self._check_values(issue)
        for _, given in given_operands(issue, Role.CONSTANT):
            if isinstance(given, Program):
                _Verifier(given, target, self._findings).run(_Reach(reach.may & units), depth)

    def _check_values(self, issue: Issue) -> None:
        binding.sketch(issue)
        # What is a fault while CTRL has its default is one in any mode.
        if {each.state for each in issue.instruction.operands} - {None, *CTRL_STATES.values()}:
            return
        try:
            instruction = binding.bind(issue, _constant)
        except _NotConstant:
            return
        if instruction not in self._elaborated:
            try:
                elaborate(instruction, self._target, self._program.kind)
            except Fault as fault:
                if isinstance(instruction, Declare):
                    raise Fault(
                        fault.kind, fault.message + self._others(instruction.tensor)
                    ) from None
                raise
            self._elaborated.add(instruction)

    def _others(self, tensor: Tensor) -> str:
        """A table of what else is placed in a tensor's buffer, to show where there is room."""
        others = {
            (int(each.base.value), int(each.base.value + each.size.value), each.name)
            for issue in issues(self._program.body)
            if issue.instruction is Declare
            for each in issue["tensor"].candidates
            if each.space is tensor.space and each.name != tensor.name
            if isinstance(each.base, Const) and isinstance(each.size, Const) and each.size.value > 0
        }
        rows = [f"\n  {low:>8} to {high:<8} {name}" for low, high, name in sorted(others)]
        return (
            f"\n  {tensor.space.name} also holds these bytes:" + "".join(rows[:_ROWS_SHOWN])
            if rows
            else ""
        )

    def _no_core(self, form: Instruction, units: frozenset[Unit]) -> Fault:
        target = self._target
        # Only the sync of an instruction that touches no tensor is safe to ask of a sketch.
        sync = None if any(form.tensors()) else form.sync(target)
        kind = Kind.FLAG if isinstance(sync, Flag | Mutex | CrossCore) else Kind.TYPE
        what = f"{form.mnemonic} on pipe {form.pipe(target).name}"
        if isinstance(sync, Flag):
            what = f"the flag pair {sync.source.name}_{sync.destination.name}"
        if not units:
            return Fault(kind, f"no core of {target.name} has {what}; name pipes of one core")
        (needed,) = units
        return Fault(
            kind,
            f"{what} needs a {_CORE_NAMES[needed]} core, but {self._program.name} runs on "
            f"{_CORE_NAMES[self._program.kind.cores[0]]} cores only; "
            "use this core's pipes, or choose a kernel_type that has both",
        )


def _first_iteration(loop: For, reach: _Reach) -> _Reach:
    if loop.step == Const(0) and reach.must:
        raise Fault(Kind.RANGE, "the step of a range cannot be 0")
    try:
        start, stop, step = map(_constant, (loop.start, loop.stop, loop.step))
    except _NotConstant:
        return _Reach(reach.may)
    return reach if (stop - start) * step > 0 else _Reach(reach.may)
