"""Finds the loops of a Program that wait for another core by reading GM again and again.

A read that merely happens to see a write orders nothing, because it could have come too early. It
is a poll only if coming too early changes nothing: the loop then goes round and reads again. So a
spin loop is a `while` loop with an idle trip, which is a path through it that leaves no trace.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ascdsl_backends.interpreter.stream.poll_records import Polling
from ascdsl_isa.instructions import scalar_unit, synchronisation, uncached
from ascdsl_isa.machine.core import Space
from ascdsl_isa.program import ir
from ascdsl_isa.program.scalar import Expr, Reg, Type
from ascdsl_isa.program.traversal import (
    Storage,
    expressions,
    ref_expressions,
    refs,
    storage_in,
    written_by,
)

_Statements = list[ir.Statement]
_TRACELESS = (
    *(scalar_unit.Declare, scalar_unit.FlushCache, scalar_unit.GetValue, uncached.DataSyncBarrier),
    *(synchronisation.SetFlag, synchronisation.WaitFlag, synchronisation.PipeBarrier),
)


def polling_roles(body: ir.Body) -> dict[int, Polling]:
    """The role of each Issue that has one, by its `id`."""
    roles: dict[int, Polling] = {}
    if atomics := [each for each in ir.issues(body) if _is_a(each, uncached.ScalarAtomic)]:
        used = storage_in(*(expr for each in ir.walk(body) for expr in expressions(each)))
        roles = {id(each): Polling.USED_ATOMIC for each in atomics if each.result in used}
    for block in (body, *(nested for each in ir.walk(body) for nested in ir.bodies(each))):
        for at, loop in enumerate(block):
            if isinstance(loop, ir.While):
                roles |= _roles_in(loop, block[:at])
    return roles


def _roles_in(loop: ir.While, before: ir.Body) -> dict[int, Polling]:
    if not (trip := _idle_trip(loop)):
        return {}
    issues = [each for each in trip if isinstance(each, ir.Issue)]
    tests = [loop.condition, *(each.condition for each in trip if isinstance(each, ir.If))]
    tested = _sources(storage_in(*tests), trip)
    reads = [each for each in issues if each.result in tested]
    flushes = any(_is_a(each, scalar_unit.FlushCache) for each in issues)
    polls = [each for each in reads if reads_gm(each) and (flushes or not _is_cached(each))]
    polls += _copies_behind([each for each in reads if not reads_gm(each)], issues)
    if not polls:
        return {id(each): Polling.STALE for each in reads if reads_gm(each)}
    # The first attempt often stands before the loop.
    earlier = list(ir.walk(before))
    tested = _sources(tested, earlier)
    attempts = {(each.instruction, *_places(each)) for each in polls}
    polls += [
        each
        for each in ir.issues(before)
        if each.result in tested and (each.instruction, *_places(each)) in attempts
    ]
    return dict.fromkeys(map(id, issues), Polling.IDLES) | dict.fromkeys(
        map(id, polls), Polling.POLLS
    )


def _idle_trip(loop: ir.While) -> _Statements | None:
    """Every statement of the paths that only read, wait and come back to the top."""
    jumps = (ir.Break, ir.Continue, ir.Return)
    if (trip := _idle_paths(loop.body, jumps, has_effect)) is None:
        return None
    counters = _counters(loop, trip)
    if not loop.site.frames[0].library:
        # A queue that holds the polled word counts its buffers, which decides nothing.
        counters -= {written_by(each) for each in trip if each.site.frames[0].library}

    def leaves_a_trace(statement: ir.Statement) -> bool:
        copies = isinstance(statement, ir.Assign) and isinstance(statement.value, Reg)
        counts = written_by(statement) in counters and not copies
        return counts or has_effect(statement)

    return _idle_paths(loop.body, jumps, leaves_a_trace)


def _idle_paths(
    body: ir.Body, jumps: tuple[type, ...], leaves_a_trace: Callable[[ir.Statement], bool]
) -> _Statements | None:
    """None if there is no such path. `jumps` are those that would concern the spin loop."""
    found: _Statements = []
    until_continue = None
    for statement in body:
        if isinstance(statement, jumps):
            return [*found, statement] if isinstance(statement, ir.Continue) else until_continue
        returns = tuple({ir.Return} & {*jumps})
        inner = {ir.If: jumps, ir.For: returns, ir.While: returns}.get(type(statement), ())
        arms = [_idle_paths(arm, inner, leaves_a_trace) for arm in ir.bodies(statement)]
        if leaves_a_trace(statement) or (arms and all(arm is None for arm in arms)):
            return until_continue
        nested = [each for arm in arms for each in arm or ()]
        found += [statement, *nested]
        if ir.Continue in inner and any(isinstance(each, ir.Continue) for each in nested):
            until_continue = list(found)
    return found


def has_effect(statement: ir.Statement) -> bool:
    if isinstance(statement, ir.Issue):
        return not (_is_a(statement, *_TRACELESS) or _is_copy_in(statement))
    return isinstance(statement, ir.While) and any(ir.issues(statement.body))


def _counters(loop: ir.While, trip: _Statements) -> set[Storage]:
    """What is computed from its own value in the trip before, and steers the loop.

    The registers that hold its value on the way count too.
    """
    steering = [loop, *(each for each in trip if isinstance(each, ir.If | ir.For | ir.Issue))]
    read, written = storage_in(loop.condition), set[Storage | None]()
    for statement in trip:
        read |= storage_in(*expressions(statement)) - written
        written.add(written_by(statement))
    steers = _sources(storage_in(*(e for each in steering for e in expressions(each))), trip)
    sources = {each: _sources(_inputs({each}, trip), trip) for each in steers}
    return {
        step
        for each in read & steers
        for step in sources[each]
        if each.type is not Type.BOOL and each in sources[step]
    }


def _inputs(storages: set[Storage], statements: _Statements) -> set[Storage]:
    """What these are computed from in one step. What is read depends on its address alone."""
    read: list[Expr] = []
    for each in statements:
        if written_by(each) in storages:
            read += _places(each) if isinstance(each, ir.Issue) else expressions(each)
    return storage_in(*read)


def _sources(storages: set[Storage], statements: _Statements) -> set[Storage]:
    """These, and all that they are computed from."""
    found = set(storages)
    while more := _inputs(found, statements) - found:
        found |= more
    return found


def _copies_behind(on_chip_reads: list[ir.Issue], issues: list[ir.Issue]) -> list[ir.Issue]:
    """The copies that fill the tensors which these read, or all of them if that is not plain."""
    copies = [each for each in issues if _is_copy_in(each)] if on_chip_reads else []
    tensors = _bases(on_chip_reads)
    return [each for each in copies if _bases([each]) & tensors] or copies


def _bases(issues: Iterable[ir.Issue]) -> set[Expr]:
    return {at.base for each in issues for _, ref in refs(each) for at in ref.candidates}


def _places(issue: ir.Issue) -> list[Expr]:
    return [expr for _, ref in refs(issue) for expr in ref_expressions(ref)]


def _is_a(issue: ir.Issue, *kinds: type) -> bool:
    return issubclass(issue.instruction, kinds)


def _is_cached(issue: ir.Issue) -> bool:
    return not _is_a(issue, uncached.Uncached)


def reads_gm(issue: ir.Issue) -> bool:
    return any(operand.reads and ref.space is Space.GM for operand, ref in refs(issue))


def _is_copy_in(issue: ir.Issue) -> bool:
    return reads_gm(issue) and any(ref.space is Space.UB for _, ref in refs(issue))
