"""Where each register and tensor is declared.

A Program's registers live as long as the kernel, and its tensors are evaluated at every use. C++
reads better with each declared once, as near to its uses as keeps that meaning.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

import attrs

from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.instructions.scalar_unit import Declare
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.ir import (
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
from ascdsl_isa.program.scalar import Expr, Reg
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


def flattened(body: Body) -> Body:
    """The body with each call that has no early return spliced in.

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
    if not inner or call.site.frames[0].library:
        return inner
    return (attrs.evolve(call, body=()), *inner, Inlined("", (), call.site))


def _refs(statement: Statement) -> list[Ref]:
    """Its tensors. C++ names none for a result register, which has a call of its own."""
    given = refs(statement) if isinstance(statement, Issue) else ()
    return [ref for _, ref in given if ref.space is not Space.SPR]


def _read_by(statement: Statement) -> list[Expr]:
    """What it evaluates in C++, where a tensor's address belongs to the tensor's declaration."""
    if not isinstance(statement, Issue):
        return expressions(statement)
    if statement.instruction is Declare:
        return []
    scalars = [expr for _, expr in given_operands(statement, Role.NUMBER, Role.VALUE)]
    return scalars + [part for ref in _refs(statement) for part in (ref.offset, ref.which)]


def _span(paths: list[Path]) -> tuple[Path, int, int]:
    """The innermost body that holds all these statements, and the stretch of it that they take."""
    block = paths[0][:-1]
    while any(len(path) <= len(block) or path[: len(block)] != block for path in paths):
        block = block[:-2]
    indices = [path[len(block)] for path in paths]
    return block, min(indices), max(indices)


class Declarations:
    def __init__(self, body: Body, parameters: Iterable[Reg]) -> None:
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
        tensors = [(key, self._place_tensor(key, uses)) for key, uses in self._tensor_uses.items()]
        given = set(parameters)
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

    def changes_within(self, loop: Path, expr: Expr) -> bool:
        writes = (path for storage in storage_in(expr) for path in self.writes.get(storage, ()))
        return any(path[: len(loop)] == loop for path in writes)

    def _survey(self, body: Body, block: Path) -> None:
        for index, statement in enumerate(body):
            path = (*block, index)
            self.statements[path] = statement
            for storage in storage_in(*_read_by(statement)):
                self._reads[storage].append(path)
            if (written := written_by(statement)) is not None:
                self.writes[written].append(path)
            places = isinstance(statement, Issue) and statement.instruction is Declare
            for ref in _refs(statement):
                for tensor in ref.candidates:
                    uses = (
                        self._placements[tensor] if places else self._tensor_uses[tensor, ref.dtype]
                    )
                    uses.append(path)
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
            if isinstance(self.statements[path], Assign | Issue):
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
            return isinstance(statement, Assign | Issue) and written_by(statement) == register
        mentions = self._reads.get(register, []) + self.writes.get(register, [])
        for branch in ((*path, 0), (*path, 1)):
            inside = [each[len(branch)] for each in mentions if each[: len(branch)] == branch]
            if not inside or not self._sets_first(register, (*branch, min(inside))):
                return False
        return True
