"""Puts a formula inside the loops of a pass over memory, as the function `f(layout, bases)`.

`layout` holds the counts of two axes and the lanes of a run. For each operand it then holds an
index into `bases`, an offset from that address, and a pitch for each axis. The function returns 1
if the formula refuses, and 0 otherwise. It may read up to OVERREAD bytes past the end of a run.
"""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

from ascdsl_backends.interpreter.formulas.expressions import (
    ONCE,
    PER_CHUNK,
    PER_RUN,
    Writer,
    element_type,
    vector_type,
)
from ascdsl_backends.interpreter.native.processor import MASKS_STORES
from ascdsl_isa.instructions.definition.passes import Formula
from ascdsl_isa.instructions.definition.vectors import Vector, constant
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType, int32, uint8

OVERREAD = 1024
_HEADER_WORDS, _OPERAND_WORDS = 3, 4
_BLOCKS_PER_NUMPY_CALL = 8


class Use(enum.Enum):
    STREAM = enum.auto()
    """A few lanes at a time."""
    RUN = enum.auto()
    """A fixed number of lanes for each run."""
    SCALAR = enum.auto()
    """One lane for the whole pass."""
    TABLE = enum.auto()


class Operand(NamedTuple):
    use: Use
    dtype: DType
    lanes: int = 1


class Signature(NamedTuple):
    """All that decides the machine code of a pass."""

    formula: Formula
    outputs: int
    operands: tuple[Any, ...]
    """The Operands of the outputs, then the formula's arguments: Operands and constants."""
    has_axes: bool = True
    blocks: int = 1
    """How many of them the widest stream takes at a time."""


def write_pass(signature: Signature, *, converts_halves: bool) -> tuple[str, Writer] | None:
    """The body of the function, or None if it would do nothing."""
    operands = [each for each in signature.operands if type(each) is Operand]
    streams = [each.dtype.bits for each in operands if each.use is Use.STREAM]
    chunk = max(8, 8 * BLOCK_BYTES // max(streams)) if streams else 0
    written = _Pass(signature, chunk * signature.blocks, converts_halves)
    if any(dtype.bits == 32 for _, dtype in written.writer.symbols.values()):
        written = _Pass(signature, chunk * _BLOCKS_PER_NUMPY_CALL, converts_halves)
    return (written.text(), written.writer) if written.results else None


class _Pass:
    def __init__(self, signature: Signature, chunk: int, converts_halves: bool) -> None:
        self.writer = Writer(converts_halves=converts_halves)
        self._chunk, self._has_axes = chunk, signature.has_axes
        self._next_word = _HEADER_WORDS
        self._counts = [self._word(index) for index in range(_HEADER_WORDS)]
        outputs, inputs = (
            signature.operands[: signature.outputs],
            signature.operands[signature.outputs :],
        )
        places = [self._place(each)[0] for each in outputs]
        given = [self._input(each) if type(each) is Operand else each for each in inputs]
        results = signature.formula(*given)
        self.results: Sequence[Vector] = [results] if isinstance(results, Vector) else results
        # Everything is read before anything is stored, since an output may be an input too.
        for result in self.results:
            for each in result.args if result.op in ("only", "put", "refuse") else [result]:
                self.writer.value(each)
        for effect in self.results[len(places) :]:
            (self._refuse if effect.op == "refuse" else self._put)(effect)
        for operand, place, result in zip(outputs, places, self.results, strict=False):
            self._store(operand, place, result)

    def text(self) -> str:
        once, per_run, per_chunk = self.writer.lines
        outer, inner, lanes = self._counts
        if self._chunk:
            left = f"%left = sub i64 {lanes}, %lane"
            per_chunk = _loop("lane", lanes, [left, *per_chunk], self._chunk)
        body = per_run + per_chunk
        if self._has_axes:
            body = _loop("outer", outer, _loop("inner", inner, body))
        return "\n".join([*once, *body, "ret i64 0", "refused:", "ret i64 1"])

    def _word(self, index: int) -> str:
        place = self.writer.emit(ONCE, f"getelementptr i64, ptr %layout, i64 {index}")
        return self.writer.emit(ONCE, f"load i64, ptr {place}")

    def _place(self, operand: Operand) -> tuple[str, int]:
        """The address of the operand's present lanes, and how often it changes."""
        emit = self.writer.emit
        base, offset, *pitches = (self._word(self._next_word + i) for i in range(_OPERAND_WORDS))
        self._next_word += _OPERAND_WORDS
        place = emit(ONCE, f"getelementptr ptr, ptr %bases, i64 {base}")
        place = emit(
            ONCE, f"getelementptr i8, ptr {emit(ONCE, f'load ptr, ptr {place}')}, i64 {offset}"
        )
        if operand.use is Use.SCALAR:
            return place, ONCE
        for counter, pitch in zip(("%outer", "%inner") * self._has_axes, pitches, strict=False):
            step = emit(PER_RUN, f"mul i64 {counter}, {pitch}")
            place = emit(PER_RUN, f"getelementptr i8, ptr {place}, i64 {step}")
        if operand.use is not Use.STREAM:
            return place, PER_RUN
        step = self._bytes("%lane", operand.dtype)
        return emit(PER_CHUNK, f"getelementptr i8, ptr {place}, i64 {step}"), PER_CHUNK

    def _bytes(self, lanes: str, dtype: DType) -> str:
        places = dtype.bits.bit_length() - 4
        shift = "shl" if places >= 0 else "lshr"
        return self.writer.emit(PER_CHUNK, f"{shift} i64 {lanes}, {abs(places)}")

    def _input(self, operand: Operand) -> Vector:
        place, level = self._place(operand)
        if operand.use is Use.TABLE:
            table = Vector("table", operand.dtype, 1)
            self.writer.bind(table, place, level)
            return table
        lanes = self._chunk if operand.use is Use.STREAM else operand.lanes
        if operand.dtype.bits < 8:
            held = Vector("input", uint8, operand.dtype.bytes(lanes))
        else:
            held = Vector("input", operand.dtype, lanes)
        loaded = self.writer.emit(level, f"load {vector_type(held)}, ptr {place}, align 1")
        self.writer.bind(held, loaded, level)
        return held.view(operand.dtype)

    def _add(self, *lines: str) -> None:
        self.writer.lines[PER_CHUNK].extend(lines)

    def _in_run(self, on: Vector) -> Vector:
        """Turns off the lanes of the last chunk that are past the end of the run."""
        if on.lanes != self._chunk:
            return on
        count = self.writer.emit(PER_CHUNK, "trunc i64 %left to i32")
        left = Vector("input", int32, 1)
        self.writer.bind(
            left, self.writer.emit(PER_CHUNK, f"bitcast i32 {count} to <1 x i32>"), PER_CHUNK
        )
        return on & (constant(range(on.lanes), int32) < left)

    def _is(self, bits: Vector, pattern: int) -> str:
        word = self.writer.emit(PER_CHUNK, f"bitcast {self.writer.typed(bits)} to i{bits.lanes}")
        return self.writer.emit(PER_CHUNK, f"icmp eq i{bits.lanes} {word}, {pattern}")

    def _refuse(self, effect: Vector) -> None:
        fine, label = self._is(self._in_run(effect.args[0]), 0), self.writer.name()
        self._add(f"br i1 {fine}, label %{label}, label %refused", f"{label}:")

    def _put(self, effect: Vector) -> None:
        on, values, offsets, table = effect.args
        self._add(*self._one_by_one(self._in_run(on), values, offsets, self.writer.value(table)))

    def _one_by_one(self, on: Vector, values: Vector, offsets: Vector, place: str) -> list[str]:
        """A loop that stores each lane. Those that are off go to a place that nobody reads."""
        name, lines = self.writer.name(), []
        for part, held in (("on", on.astype(uint8)), ("value", values), ("offset", offsets)):
            element, spilled = element_type(held.dtype), self.writer.spilled(PER_CHUNK, held)
            lines += [
                f"%{name}{part}_at = getelementptr {element}, ptr {spilled}, i64 %{name}",
                f"%{name}{part} = load {element}, ptr %{name}{part}_at",
            ]
        lines += [
            f"%{name}is_on = trunc i8 %{name}on to i1",
            f"%{name}at = getelementptr i8, ptr {place}, i{offsets.dtype.bits} %{name}offset",
            f"%{name}to = select i1 %{name}is_on, ptr %{name}at, ptr {self.writer.stack('i64')}",
            f"store {element_type(values.dtype)} %{name}value, ptr %{name}to, align 1",
        ]
        return _loop(name, str(values.lanes), lines)

    def _store(self, operand: Operand, place: str, result: Vector) -> None:
        writer = self.writer
        on, values = result.args if result.op == "only" else (None, result)
        lanes = self._chunk if operand.use is Use.STREAM else operand.lanes
        if values.lanes == 1:
            values = values.repeat(lanes * operand.dtype.bits // values.dtype.bits)
        if values.lanes * values.dtype.bits != lanes * operand.dtype.bits:
            raise TypeError(f"a formula gives {values.lanes} of {values.dtype} for {operand}")
        values = values.view(uint8) if values.dtype.bits < 8 else values
        store = f"store {writer.typed(values)}, ptr {place}, align 1"
        if on is None and operand.use is not Use.STREAM:
            self._add(store)
            return
        if on is None:
            whole = writer.emit(PER_CHUNK, f"icmp sge i64 %left, {lanes}")
        else:
            whole = self._is(on, -1)
        label = writer.name()
        self._add(f"br i1 {whole}, label %{label}all, label %{label}some")
        self._add(f"{label}all:", store, f"br label %{label}", f"{label}some:")
        if on is None:
            size, spilled = self._bytes("%left", operand.dtype), writer.spilled(PER_CHUNK, values)
            writer.declarations["declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)"] = None
            self._add(
                f"call void @llvm.memcpy.p0.p0.i64(ptr {place}, ptr {spilled}, i64 {size}, i1 0)"
            )
        elif MASKS_STORES:
            self._store_under_mask(values.raw(), on, place)
        else:
            offsets = constant(range(0, values.dtype.bytes(on.lanes), values.dtype.sizeof()), int32)
            self._add(*self._one_by_one(on, values, offsets, place))
        self._add(f"br label %{label}", f"{label}:")

    def _store_under_mask(self, values: Vector, on: Vector, place: str) -> None:
        name = f"void @llvm.masked.store.v{values.lanes}{element_type(values.dtype)}.p0"
        kinds = f"{vector_type(values)}, ptr, i32, {vector_type(on)}"
        self.writer.declarations[f"declare {name}({kinds})"] = None
        given = f"{self.writer.typed(values)}, ptr {place}, i32 1, {self.writer.typed(on)}"
        self._add(f"call {name}({given})")


def _loop(counter: str, count: str, body: list[str], step: int = 1) -> list[str]:
    """A loop that runs at least once."""
    return [
        f"br label %{counter}_before",
        f"{counter}_before:",
        f"br label %{counter}_top",
        f"{counter}_top:",
        f"%{counter} = phi i64 [0, %{counter}_before], [%{counter}_next, %{counter}_bottom]",
        *body,
        f"br label %{counter}_bottom",
        f"{counter}_bottom:",
        f"%{counter}_next = add i64 %{counter}, {step}",
        f"%{counter}_more = icmp slt i64 %{counter}_next, {count}",
        f"br i1 %{counter}_more, label %{counter}_top, label %{counter}_after",
        f"{counter}_after:",
    ]
