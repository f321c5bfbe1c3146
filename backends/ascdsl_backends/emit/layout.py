"""Where each register and tensor is declared.

A Program's registers live as long as the kernel, and its tensors are evaluated at every use. C++
reads better with each declared once, as near to its uses as keeps that meaning.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import TypeAlias

import attrs

from ascdsl_isa.diagnostics import Site
from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.instructions.scalar_unit import Declare
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.ir import (
    ZERO,
    Allocation,
    Assign,
    Body,
    For,
    If,
    Inlined,
    Issue,
    Ref,
    Return,
    Statement,
    While,
    bodies,
)
from ascdsl_isa.program.scalar import Element, Expr, Reg
from ascdsl_isa.program.traversal import (
    Storage,
    expressions,
    given_operands,
    leaves_early,
    refs,
    storage_in,
    with_bodies,
    written_by,
)

Path: TypeAlias = tuple[int, ...]
"""A statement's index, then which of its bodies, then an index in that, and so on."""
TensorKey: TypeAlias = tuple[Allocation, DType]


@attrs.frozen
class HelperCall:
    """Stands in place of an Inlined whose body becomes a function."""

    source: Inlined
    body: Body
    tensors: tuple[tuple[Allocation, Ref], ...]
    """What the body calls each tensor that it is given, and the caller's view for it."""
    inputs: tuple[Storage, ...]
    outputs: tuple[Storage, ...]
    """They are passed by reference."""
    result: Reg | None
    site: Site


@attrs.frozen
class ReturnValue:
    register: Reg
    site: Site


def flattened(body: Body) -> Body:
    """The body with each inlined call that has no early return spliced in.

    An Inlined with no body is left as a heading, and one with no name where the call ended.
    """
    flat: list[Statement] = []
    for statement in body:
        if isinstance(statement, Inlined):
            flat += _spliced(statement)
        else:
            flat.append(with_bodies(statement, [flattened(each) for each in bodies(statement)]))
    return tuple(flat)


def _spliced(call: Inlined) -> Body:
    inner = flattened(call.body)
    if inner and isinstance(inner[-1], Return):
        inner = inner[:-1]
    if leaves_early(inner, (Return,)):
        return (attrs.evolve(call, body=inner),)
    unnamed = call.function == "lambda" or call.site.frames[0].library
    if unnamed or not any(map(writes_a_line, inner)):
        return inner
    return (attrs.evolve(call, body=()), *inner, Inlined("", (), call.site))


def writes_a_line(statement: Statement) -> bool:
    if isinstance(statement, Issue):
        spelling = dict(statement.operands).get("spelling")
        return statement.instruction is not Declare and not (spelling and not spelling.text)
    return not isinstance(statement, Inlined) or bool(statement.body)


def tensor_operands(statement: Statement) -> list[Ref]:
    """Its tensors. C++ names none for a result register, which has a call of its own."""
    given = refs(statement) if isinstance(statement, Issue) else ()
    return [ref for _, ref in given if ref.space is not Space.SPR]


def tensors_of(statement: Statement | HelperCall) -> list[TensorKey]:
    """Those that it uses."""
    if isinstance(statement, HelperCall):
        return [(each, ref.dtype) for _, ref in statement.tensors for each in ref.candidates]
    if isinstance(statement, Issue) and statement.instruction is Declare:
        return []
    return [(tensor, ref.dtype) for ref in tensor_operands(statement) for tensor in ref.candidates]


def written(statement: Statement | HelperCall) -> list[Storage]:
    if isinstance(statement, HelperCall):
        return [*statement.outputs, *filter(None, [statement.result])]
    return [*filter(None, [written_by(statement)])]


def read_by(statement: Statement | HelperCall | ReturnValue) -> list[Expr]:
    """What it evaluates in C++, where a tensor's address belongs to the tensor's declaration."""
    if isinstance(statement, HelperCall):
        given = (*statement.inputs, *statement.outputs)
        views = [part for _, ref in statement.tensors for part in (ref.offset, ref.which)]
        return [*views, *(each if isinstance(each, Reg) else Element(each, ZERO) for each in given)]
    if isinstance(statement, ReturnValue):
        return [statement.register]
    if not isinstance(statement, Issue):
        return expressions(statement)
    if statement.instruction is Declare:
        return []
    scalars = [expr for _, expr in given_operands(statement, Role.NUMBER, Role.VALUE)]
    return scalars + [
        part for ref in tensor_operands(statement) for part in (ref.offset, ref.which)
    ]


def _span(paths: list[Path]) -> tuple[Path, int, int]:
    """The innermost body that holds all these statements, and the stretch of it that they take."""
    block = paths[0][:-1]
    while any(len(path) <= len(block) or path[: len(block)] != block for path in paths):
        block = block[:-2]
    indices = [path[len(block)] for path in paths]
    return block, min(indices), max(indices)


class Declarations:
    def __init__(
        self,
        body: Body,
        given: Collection[Storage | TensorKey],
        is_held: Callable[[Expr], object],
    ) -> None:
        """`given` are the parameters. If an address `is_held`, its register is the tensor."""
        self.before: dict[Path, list[Storage | TensorKey]] = defaultdict(list)
        """What is declared just above a statement. Registers there start as zero."""
        self.declaring: set[Path] = set()
        """Statements that declare the register which they assign."""
        self.tensors: dict[TensorKey, bool] = {}
        """Whether a tensor has a variable. If its address moves, it is built at each use."""
        self.writes: dict[Storage, list[Path]] = defaultdict(list)
        self.statements: dict[Path, Statement] = {}
        self._reads: dict[Storage, list[Path]] = defaultdict(list)
        self._tensor_uses: dict[TensorKey, list[Path]] = defaultdict(list)
        self._placements: dict[Allocation, list[Path]] = defaultdict(list)

        self._survey(body, ())
        tensors = []
        for key, uses in self._tensor_uses.items():
            self.tensors[key] = key in given
            if is_held(key[0].base):
                for storage in storage_in(key[0].base):
                    self._reads[storage] += uses
            elif key not in given:
                tensors.append((key, self._place_tensor(key, uses)))
        for storage in [
            *self.writes,
            *sorted(self._reads.keys() - self.writes, key=lambda each: each.name),
        ]:
            if storage not in given:
                self._place_register(storage)
        for key, path in tensors:
            self.tensors[key] = path is not None
            if path is not None:
                self.before[path].append(key)

    def reads(self, storage: Storage) -> int:
        """How many statements read it."""
        return len(self._reads.get(storage, ()))

    def changes_within(self, loop: Path, expr: Expr) -> bool:
        writes = (path for storage in storage_in(expr) for path in self.writes.get(storage, ()))
        return any(path[: len(loop)] == loop for path in writes)

    def _survey(self, body: Body, block: Path) -> None:
        for index, statement in enumerate(body):
            path = (*block, index)
            self.statements[path] = statement
            for storage in storage_in(*read_by(statement)):
                self._reads[storage].append(path)
            for storage in written(statement):
                self.writes[storage].append(path)
            for key in tensors_of(statement):
                self._tensor_uses[key].append(path)
            if isinstance(statement, Issue) and statement.instruction is Declare:
                for tensor in statement["tensor"].candidates:
                    self._placements[tensor].append(path)
            for which, nested in enumerate(bodies(statement)):
                self._survey(nested, (*path, which))

    def _place_tensor(self, key: TensorKey, uses: list[Path]) -> Path | None:
        """Where the user placed it if that will do, and otherwise just above its uses."""
        tensor = key[0]
        inputs = list(storage_in(tensor.base, tensor.size))
        writes = [path for storage in inputs for path in self.writes.get(storage, ())]
        placed = self._placements[attrs.evolve(tensor, bypass_l2=False)]
        found = None
        for block, first, last in map(_span, (placed + uses, uses)):
            inside = (path[len(block)] for path in writes if path[: len(block)] == block)
            if not any(first <= index <= last for index in inside):
                found = (*block, first)
                break
        for storage in inputs:
            self._reads[storage] += uses if found is None else [found]
        return found

    def _place_register(self, storage: Storage) -> None:
        reads, writes = self._reads.get(storage, []), self.writes.get(storage, [])
        if self._only_counts(reads, writes):
            self.declaring.update(writes)
            return
        block, first, _ = _span(reads + writes)
        path = (*block, first)
        if isinstance(storage, Reg) and self._sets_first(storage, path):
            if isinstance(self.statements[path], Assign | Issue | HelperCall):
                self.declaring.add(path)
                return
        else:  # it may carry a value from one iteration to the next
            outer = (path[:end] for end in range(1, len(path), 2))
            path = next((p for p in outer if isinstance(self.statements[p], For | While)), path)
        self.before[path].append(storage)

    def _only_counts(self, reads: list[Path], writes: list[Path]) -> bool:
        """Whether it is the counter of some loops, and is seen nowhere else."""
        loops = set(writes)

        def inside(path: Path) -> bool:
            return any(path[:end] in loops for end in range(1, len(path), 2))

        counts = all(isinstance(self.statements[path], For) for path in writes)
        return counts and all(map(inside, reads)) and not any(map(inside, writes))

    def _sets_first(self, register: Reg, path: Path) -> bool:
        """Whether this statement assigns the register on every way through, before any read."""
        statement = self.statements[path]
        if path in self._reads.get(register, ()):
            return False
        if not isinstance(statement, If):
            return not isinstance(statement, For) and written(statement)[-1:] == [register]
        mentions = self._reads.get(register, []) + self.writes.get(register, [])
        for branch in ((*path, 0), (*path, 1)):
            inside = [each[len(branch)] for each in mentions if each[: len(branch)] == branch]
            if not inside or not self._sets_first(register, (*branch, min(inside))):
                return False
        return True
