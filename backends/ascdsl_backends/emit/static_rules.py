"""What the vendor's manual asks of a whole kernel, on its page about static Tensor programming.

A kernel either places its tensors and numbers its flags itself, or leaves both to a TPipe. The
first kind starts with InitSocState, ends with a barrier, keeps off event ids 6 and 7, and uses
only the calls that the page lists. A kernel that does more is rewritten as the second kind.
"""

from __future__ import annotations

import functools
import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import attrs

from ascdsl_backends.emit.helpers import template
from ascdsl_backends.emit.library import (
    PIPE,
    PIPE_TYPE,
    Instance,
    NeedsExpansion,
    Number,
    Spelling,
    Text,
    library_call,
    spelling_in,
)
from ascdsl_backends.emit.tensors import position_of
from ascdsl_isa.diagnostics import Fault, KernelError, Kind
from ascdsl_isa.instructions.definition.spelling import spelling_of
from ascdsl_isa.instructions.definition.sync import EVENT_IDS
from ascdsl_isa.instructions.scalar_unit import Declare
from ascdsl_isa.instructions.synchronisation import (
    FREE_EVENT_IDS,
    HardEvent,
    PipeBarrier,
    PipeID,
    SetFlag,
    WaitFlag,
)
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.target import load_target
from ascdsl_isa.program import ir
from ascdsl_isa.program.binding import sketch
from ascdsl_isa.program.instruction_set import INSTRUCTIONS
from ascdsl_isa.program.ranges import ValueAnalysis
from ascdsl_isa.program.rewriting import replaced, with_bodies
from ascdsl_isa.program.scalar import Array, Binary, BinaryOp, Const, Element, Expr, Reg, Type
from ascdsl_isa.program.traversal import may_fault, refs, storage_in, written_by

_STATIC_CALLS = tomllib.loads(template("static_calls.toml"))
_DEEPEST_ADDRESS = 24
_TAKEN_BY_THE_PIPE = {HardEvent.M_MTE1: 3}


@attrs.frozen
class LegalKernel:
    program: ir.Program
    buffers: dict[Space, Instance] | None = None
    """With a TPipe, the TBuf that holds each buffer's static tensors."""
    reason: str = ""
    """Why it has a TPipe that its author did not write."""


def legal_kernel(program: ir.Program) -> LegalKernel:
    spellings = filter(None, map(spelling_in, ir.walk(program.body)))
    values = ValueAnalysis(program)
    if any(each.makes and each.makes.type == PIPE_TYPE for each in spellings):
        return LegalKernel(_with_own_pipe(program, values), {})
    if reason := next(_needs_a_pipe(program, values), ""):
        return _with_new_pipe(program, values, reason)
    return LegalKernel(_without_pipe(program))


def _without_pipe(program: ir.Program) -> ir.Program:
    start = ir.Issue(INSTRUCTIONS["init_soc_state"], (), program.site)
    barrier = ir.Issue(PipeBarrier, (("on", PipeID.PIPE_ALL),), program.site)
    acting = (each for each in _certain(program.body) if not _is_inert(each))
    first = next(acting, None)
    starts = isinstance(first, ir.Issue) and first.instruction is start.instruction
    body = _before_leaving(program.body, [barrier])
    return attrs.evolve(program, body=body if starts else (start, *body))


def _certain(body: ir.Body) -> Iterator[ir.Statement]:
    """The statements that lie in no branch or loop."""
    for statement in body:
        yield from _certain(statement.body) if isinstance(statement, ir.Inlined) else [statement]


def _is_inert(statement: ir.Statement) -> bool:
    if isinstance(statement, ir.Issue):
        return statement.instruction in (Declare, SetFlag)
    return isinstance(statement, ir.Assign | ir.Assert)


def _function_of(issue: ir.Issue) -> str | None:
    call = spelling_of(issue.instruction)
    return call.function if call else None


def _before_leaving(body: ir.Body, ending: list[ir.Statement], top: bool = True) -> ir.Body:
    """Puts the ending before each way out of the kernel, unless it is already there."""
    result: list[ir.Statement] = []

    def end() -> None:
        last = [*_certain(tuple(result[-1:]))][-1:]
        written = [attrs.evolve(each, site=ending[0].site) for each in last]
        if written != ending or any(isinstance(each, ir.Return) for each in ir.walk(result[-1:])):
            result.extend(ending)

    for statement in body:
        if isinstance(statement, ir.Return):
            end()
        elif not isinstance(statement, ir.Inlined):
            statement = with_bodies(statement, lambda inner: _before_leaving(inner, ending, False))
        result.append(statement)
    if top and not (body and isinstance(body[-1], ir.Return)):
        end()
    return tuple(result)


def _needs_a_pipe(program: ir.Program, values: ValueAnalysis) -> Iterator[str]:
    listed = _STATIC_CALLS["both"].split() + _STATIC_CALLS[program.target].split()
    for issue in ir.issues(program.body):
        if spelling := spelling_in(issue):
            if spelling.function not in listed:
                yield f"{spelling.function} needs a TPipe"
        elif issue.instruction in (SetFlag, WaitFlag):
            if FREE_EVENT_IDS <= values(issue["event_id"]).high < EVENT_IDS:
                yield "Event ids 6 and 7 need a TPipe"
        elif (name := _function_of(issue)) and (name not in listed or _is_unlisted_form(issue)):
            yield f"{name} needs a TPipe" if name not in listed else f"This {name} needs a TPipe"


def _is_unlisted_form(issue: ir.Issue) -> bool:
    """The page lists some calls with exceptions."""
    tensors = {operand.name: ref for operand, ref in refs(issue)}
    match _function_of(issue):
        case "DataCopy" | "DataCopyPad":
            return (tensors["src"].space, tensors["dst"].space) == (Space.UB, Space.L1)
        case "TransDataTo5HD":
            return any(ref.dtype.bits == 64 for ref in tensors.values())
        case "Select":
            return "sel_mask" not in tensors
    return False


def _with_own_pipe(program: ir.Program, values: ValueAnalysis) -> ir.Program:
    """The pipe is made first in C++, so what came before it must not be undone by it."""
    target = load_target(program.target)
    for issue in ir.issues(program.body):
        if (spelling := spelling_in(issue)) and spelling.makes:
            if spelling.makes.type == PIPE_TYPE:
                return _with_allocated_ids(program, values, spelling.makes, guess=False)
        elif not spelling and sketch(issue, checked=False).changes(target):
            break
    raise NeedsExpansion("it changes a setting before it makes its TPipe")


def _with_new_pipe(program: ir.Program, values: ValueAnalysis, reason: str) -> LegalKernel:
    target, site = load_target(program.target), program.site
    tensors: defaultdict[Space, dict[ir.Allocation, None]] = defaultdict(dict)
    for _, ref in (each for issue in ir.issues(program.body) for each in refs(issue)):
        tensors[ref.space] |= dict.fromkeys(ref.candidates)
    spellings = filter(None, map(spelling_in, ir.walk(program.body)))
    borrows = any(each.borrows_ub for each in spellings)
    start = [library_call(Spelling("", makes=PIPE), site)]
    buffers = {}
    for space in sorted(tensors.keys() - {Space.GM, Space.SPR}):
        size = _extent(tensors[space], program, values, target.sizes[space])
        if size is None and borrows and space is Space.UB:
            raise NeedsExpansion("a call has no temp_buffer, and the free part of UB is not known")
        buffers[space] = Instance(space.name.lower(), f"AscendC::TBuf<{position_of(space)}>")
        text = Text("{}.InitBuffer({}, {})", (PIPE, buffers[space], Number(0)))
        numbers = (size or Const(target.sizes[space]),)
        start.append(library_call(Spelling(text, makes=buffers[space]), site, numbers))
    program = _with_allocated_ids(program, values, PIPE, guess=True)
    return LegalKernel(attrs.evolve(program, body=(*start, *program.body)), buffers, reason)


def _extent(
    tensors: Iterable[ir.Allocation], program: ir.Program, values: ValueAnalysis, capacity: int
) -> Expr | None:
    """How far these tensors reach into their buffer, if that is known when the kernel starts."""
    writes = Counter(map(written_by, ir.walk(program.body)))
    fixed = {each.register for each in program.parameters} - writes.keys()

    def from_parameters(expr: Expr, depth: int = 0) -> Expr:
        def value(part: Any) -> Expr | None:
            once = isinstance(part, Reg) and writes[part] == 1 and depth < _DEEPEST_ADDRESS
            given = values.assigned[part] if once else []
            return from_parameters(given[0], depth + 1) if given else None

        known: Expr = replaced(expr, value)
        return known

    reach = BLOCK_BYTES
    varying: list[Expr] = []
    for tensor in tensors:
        end: Expr = Binary(BinaryOp.ADD, tensor.base, tensor.size)
        if tensor.size == ir.UNSIZED:
            return None
        if (bound := values(end).high) < capacity:
            reach = max(reach, int(bound))
        elif storage_in(end := from_parameters(end)) <= fixed and not may_fault(end):
            varying.append(end)
        else:
            return None
    return functools.reduce(functools.partial(Binary, BinaryOp.MAX), [*varying, Const(reach)])


def _with_allocated_ids(
    program: ir.Program, values: ValueAnalysis, pipe: Instance, guess: bool
) -> ir.Program:
    """Takes an id from the pipe for each that the kernel has numbered itself.

    An id without known bounds has come from the pipe, unless there was none and we must `guess`.
    """
    flags: defaultdict[HardEvent, list[ir.Issue]] = defaultdict(list)
    for issue in ir.issues(program.body):
        is_flag = issue.instruction in (SetFlag, WaitFlag)
        if is_flag and (guess or values(issue["event_id"]).high < EVENT_IDS):
            flags[issue["event"]].append(issue)
    start: list[ir.Statement] = []
    ending: list[ir.Statement] = []
    renumbered: dict[ir.Statement, ir.Statement] = {}
    for event, issues in flags.items():
        ids = _EventIds(event, pipe, issues, values)
        start += ids.allocations()
        ending += ids.releases()
        for issue in issues:
            operands = ("event", event), ("event_id", ids.taken_for(issue["event_id"]))
            renumbered[issue] = attrs.evolve(issue, operands=operands)
    if not flags:
        return program
    body = _with_issues(program.body, lambda each: renumbered.get(each, each))
    return attrs.evolve(program, body=(*start, *_before_leaving(body, ending)))


def _with_issues(body: ir.Body, change: Callable[[ir.Statement], ir.Statement]) -> ir.Body:
    return tuple(
        change(each)
        if isinstance(each, ir.Issue)
        else with_bodies(each, lambda inner: _with_issues(inner, change))
        for each in body
    )


class _EventIds:
    """Constant ids become variables. If any is a run-time value, all are in an array."""

    def __init__(
        self, event: HardEvent, pipe: Instance, flags: list[ir.Issue], values: ValueAnalysis
    ) -> None:
        self._event, self._pipe, self._site = event, pipe, flags[0].site
        self._name, given = f"{event.name.lower()}_id#", [each["event_id"] for each in flags]
        self._ids: dict[Expr, Reg] = {}
        self._array: Array | None = None
        free = EVENT_IDS - _TAKEN_BY_THE_PIPE.get(event, 0)
        if all(isinstance(each, Const) for each in given):
            count = len(distinct := dict.fromkeys(given))
            self._ids = {each: Reg(f"{self._name}{each.value}", Type.INT) for each in distinct}
        else:
            highest = max(values(each).high for each in given)
            count = int(highest) + 1 if highest < EVENT_IDS else min(FREE_EVENT_IDS, free)
            self._array = Array(f"{event.name.lower()}_ids#", Type.INT, count)
        if count > free:
            message = (
                f"this kernel needs a TPipe, which leaves {free} ids of {event.name}, but it uses "
                f"{count}; use fewer"
            )
            raise KernelError([Fault(Kind.FLAG, message).at(self._site)])

    def taken_for(self, given: Expr) -> Expr:
        return Element(self._array, given) if self._array else self._ids[given]

    def allocations(self) -> list[ir.Statement]:
        if self._array is None:
            return [self._call("Alloc", result=each) for each in self._ids.values()]
        taken = Reg(f"id#{self._event.name}", Type.INT)
        return self._for_each(
            lambda place: (self._call("Alloc", result=taken), ir.Assign(place, taken, self._site))
        )

    def releases(self) -> list[ir.Statement]:
        if self._array is None:
            return [self._call("Release", each) for each in self._ids.values()]
        return self._for_each(lambda place: (self._call("Release", place),))

    def _for_each(self, body: Callable[[Element], ir.Body]) -> list[ir.Statement]:
        assert self._array is not None
        counter, count = Reg("at#", Type.INT), Const(self._array.length)
        trip = body(Element(self._array, counter))
        return [ir.For(counter, Const(0), count, Const(1), trip, self._site)]

    def _call(self, verb: str, *ids: Expr, result: Reg | None = None) -> ir.Statement:
        call = f"{{}}.{verb}EventID<AscendC::HardEvent::{self._event.name}>({'{}' * len(ids)})"
        text = Text(call, (self._pipe, *map(Number, range(len(ids)))))
        return library_call(Spelling(text), self._site, ids, result=result)
