"""Traces as register code. Where a guard fails, a later trace may take over, so they form trees."""

from __future__ import annotations

import bisect
import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ascdsl_backends.interpreter.bytecode.operations import Bytecode, Op
from ascdsl_backends.interpreter.native.tables import Table
from ascdsl_backends.interpreter.symbolic.symbols import (
    Expressions,
    Trace,
    Untraceable,
)
from ascdsl_backends.interpreter.symbolic.tables import Appends, SharedTable


class Templates:
    """The templates that append to one set of tables. Operation 0 of `code` stands for none."""

    def __init__(self) -> None:
        self.tables: list[SharedTable[Any]] = []
        self.code = Table(Bytecode)
        self.code.reserve(1)
        self.registers = Table(np.int64)
        self._expressions = Expressions()
        self._homes: dict[int, int] = {}
        """The register of each expression."""
        self._assembled: dict[int, tuple[int, ...]] = {}
        self._paths: list[tuple[int, tuple[int, ...]]] = [(0, ())]
        """Where the code of each trace ends, and all the expressions that have run by then."""
        self._kept: dict[object, Any] = {}

    def counts(self) -> list[int]:
        return [table.count for table in self.tables]

    def make_room(self) -> bool:
        """After a template has found none. False if no table is near its end."""
        return sum(table.make_room() for table in self.tables) > 0

    def add(
        self, run: Callable[[list[int]], object], inputs: list[int], models: list[int], failed: int
    ) -> int:
        """Traces `run`, which has just run on the plain inputs, and returns where its code starts.

        `models` are the `counts` from before that run. `failed` is the operation at which earlier
        templates gave up on these inputs, or 0. If `run` cannot be traced, the result is 0.
        """
        # The plain run has succeeded, so whatever fails now has only met a Symbol.
        with Trace(self._expressions, self._kept) as trace, contextlib.suppress(Exception):
            for table, model in zip(self.tables, models, strict=True):
                table.begin(trace, model)
            try:
                run([trace.symbol(trace.expression(Op.GET, at), v) for at, v in enumerate(inputs)])
            finally:
                appends = [table.end() for table in self.tables]
            first = self._attach(self._in_order(trace, appends), failed)
            for table, model in zip(self.tables, models, strict=True):
                table.expect_more(model)
            return first
        return 0

    def _in_order(self, trace: Trace, appends: Sequence[Appends]) -> Iterator[int]:
        """All that can fail comes before the first effect."""
        expressions = self._expressions
        rooms = [room for each in appends if (room := each.finish()) is not None]
        for expression, word in trace.guards.items():
            yield expressions[Op.EXPECT, (), expression, expressions[word]]
        effects = [effect for each in reversed(appends) for effect in each.effects]
        for effect in effects:
            yield from expressions.listed[effect][2:]
        yield from rooms + effects

    def _attach(self, expressions: Iterable[int], failed: int) -> int:
        end, earlier = self._paths[bisect.bisect_left(self._paths, (failed,))]
        shared = len(earlier) - (end - failed)
        found = dict.fromkeys(earlier[:shared])
        self._visit(expressions, found)
        path, first = tuple(found), self.code.count
        self._check_calls(path)
        self.code.extend([*map(self._bytecode, path[shared:]), (Op.END, 0, 0, 0, 0, 0)])
        self._paths.append((self.code.count - 1, path))
        if failed:
            self.code.array[failed].c = first
        return first

    def _visit(self, numbers: Iterable[int], path: dict[int, None]) -> None:
        """Adds expressions to a path, each after those that it needs."""
        listed = self._expressions.listed
        for number in numbers:
            if number not in path and type(expression := listed[number]) is tuple:
                self._visit(expression[1] + expression[2:], path)
                path[number] = None

    def _check_calls(self, path: Sequence[int]) -> None:
        """A second call of a loop would overwrite what the first one has left."""
        listed = map(self._expressions.listed.__getitem__, path)
        loops = [each[2:4] for each in listed if each[0] == Op.CALL]
        if len(set(loops)) < len(loops):
            raise Untraceable

    def _bytecode(self, number: int) -> tuple[int, ...]:
        if number not in self._assembled:
            op, _, *operands = self._expressions.listed[number]
            a, b, *rest = map(self._register, operands if operands[1:] else operands * 2)
            d, c = (*(rest or [self._register(number)]), 0)[:2]
            self._assembled[number] = op, 0, d, a, b, c
        return self._assembled[number]

    def _register(self, number: int) -> int:
        if number not in self._homes:
            home = self._homes[number] = self.registers.reserve(1)
            if type(held := self._expressions.listed[number]) is int:
                self.registers.array[home] = held
        return self._homes[number]
