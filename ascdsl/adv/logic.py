"""Tests, choices and bits, for each element. A truth value is 0 or 1, and a bool is a uint8."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, Protocol

from ascdsl.adv import structs
from ascdsl.adv.elementwise import (
    ALL_FLOATS,
    FLOATS,
    each_element,
    element_count,
    expect_terms,
    named,
)
from ascdsl.adv.lanewise import values
from ascdsl.adv.lanewise.evaluate import apply
from ascdsl.adv.lanewise.scratch import begin, each_row, expect
from ascdsl.adv.lanewise.values import Value, filled, nonzero
from ascdsl.language.ascendc import ascendc
from ascdsl.language.core import LocalTensor
from ascdsl.language.scalars import Int, Number, is_number, select
from ascdsl_isa.machine.dtypes import DTYPES, float32, int8, int16, int32, uint8, uint16, uint32

_BOOLS = (uint8, int8)
_INTEGERS = tuple(dtype for dtype in DTYPES.values() if not dtype.floating and dtype.bits >= 8)


class Test(Protocol):
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        count: Int | None = None,
        temp_buffer: LocalTensor | None = None,
        config: object = None,
    ) -> None: ...


class Binary(Protocol):
    def __call__(
        self,
        dst: LocalTensor,
        src0: LocalTensor | Number,
        src1: LocalTensor | Number,
        count: Int | None = None,
        temp_buffer: LocalTensor | None = None,
        config: object = None,
    ) -> None: ...


def _truth(mask: Value) -> Value:
    return (mask.view(uint32) >> 31).view(int32).to(float32)


def _test(name: str, meaning: str, mask: Callable[[Value], Value], spelling: str) -> Test:
    def call(
        dst: LocalTensor,
        src: LocalTensor,
        count: Int | None = None,
        temp_buffer: LocalTensor | None = None,
        config: object = None,
    ) -> None:
        expect(name, (*_BOOLS, *ALL_FLOATS), dst=dst)
        expect(name, ALL_FLOATS, src=src)
        each_element(name, "", lambda x: _truth(mask(x)), dst, [src], count, temp_buffer)

    doc = f"dst is 1 where src is {meaning}, and 0 elsewhere. It holds bools or floats."
    function: Test = named(call, name, doc, spelling)
    return function


is_nan = _test(
    "is_nan",
    "NaN",
    values.is_nan,
    "IsNan<config: structs.IsNanConfig, T=dst, U=src>(dst, src, temp_buffer?, count)",
)
is_inf = _test(
    "is_inf",
    "infinite",
    values.is_infinite,
    "IsInf<config: structs.IsInfConfig, T=dst, U=src>(dst, src, temp_buffer?, count)",
)
is_finite = _test(
    "is_finite", "finite", values.is_finite, "IsFinite<T=src, U=dst>(dst, src, count)"
)


@ascendc("Clamp<config, T=dst>(dst, src, min, max, count)")
def clamp(
    dst: LocalTensor,
    src: LocalTensor,
    min: LocalTensor | Number,
    max: LocalTensor | Number,
    count: Int | None = None,
    config: structs.ClampConfig | None = None,
) -> None:
    """dst = src, but at least `min` and then at most `max`. A NaN stays."""
    expect("clamp", None, dst=dst, src=src)
    expect_terms("clamp", None, dst=dst, src=src, min=min, max=max)

    def formula(x: Value, low: Any, high: Any) -> Value:
        if not x.dtype.floating:  # not every integer has the forms with a scalar
            low, high = filled(low, x.dtype), filled(high, x.dtype)
        return x.at_least(low).at_most(high)

    each_element("clamp", "", formula, dst, [src, min, max], count, None, wide=None)


@ascendc("ClampMax<T=dst, is_reuse_source>(dst, src, temp_buffer?, scalar, count)")
def clamp_max(
    dst: LocalTensor,
    src: LocalTensor,
    scalar: Number,
    count: Int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst = src, but at most `scalar`. A NaN stays."""
    expect("clamp_max", FLOATS, dst=dst, src=src)
    each_element("clamp_max", "", Value.at_most, dst, [src, scalar], count, temp_buffer, wide=None)


@ascendc("ClampMin<T=dst, is_reuse_source>(dst, src, temp_buffer?, scalar, count)")
def clamp_min(
    dst: LocalTensor,
    src: LocalTensor,
    scalar: Number,
    count: Int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst = src, but at least `scalar`. A NaN stays."""
    expect("clamp_min", FLOATS, dst=dst, src=src)
    each_element("clamp_min", "", Value.at_least, dst, [src, scalar], count, temp_buffer, wide=None)


@ascendc("Where<T=dst>(dst, src0, src1, condition, count)")
def where(
    dst: LocalTensor,
    src0: LocalTensor | Number,
    src1: LocalTensor | Number,
    condition: LocalTensor,
    count: Int | None = None,
) -> None:
    """dst = src0 where the bool in `condition` is true, and src1 elsewhere."""
    sides = {
        name: side for name, side in {"src0": src0, "src1": src1}.items() if not is_number(side)
    }
    expect("where", None, dst=dst, **sides)
    expect("where", _BOOLS, condition=condition)

    def formula(flag: Value, then: Any, otherwise: Any) -> Value:
        return values.where(nonzero(flag, dst.dtype), then, otherwise, dst.dtype)

    each_element("where", "", formula, dst, [condition, src0, src1], count, None, wide=None)


def _xor(a: Value, b: Value) -> Value:
    return (a | b) & ~(a & b)


@ascendc("Xor<T=dst, is_reuse_source>(dst, src0, src1, temp_buffer?, count?)")
def xor(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    count: Int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst = src0 ^ src1, of int16 or uint16."""
    expect("xor", (int16, uint16), dst=dst, src0=src0, src1=src1)
    each_element("xor", "Xor", _xor, dst, [src0, src1], count, temp_buffer, wide=None)


def _bitwise(word: str, formula: Callable[[Value, Value], Value]) -> Binary:
    name = f"bitwise_{word.lower()}"

    def call(
        dst: LocalTensor,
        src0: LocalTensor,
        src1: LocalTensor,
        count: Int | None = None,
        temp_buffer: LocalTensor | None = None,
        config: object = None,
    ) -> None:
        expect(name, _INTEGERS, dst=dst, src0=src0, src1=src1)
        each_element(name, "", formula, dst, [src0, src1], count, temp_buffer, wide=None)

    spelling = f"Bitwise{word}<config: structs.Bitwise{word}Config, T=dst>(dst, src0, src1, count)"
    function: Binary = named(call, name, f"dst = src0 {word.upper()} src1, bit by bit.", spelling)
    return function


bitwise_and = _bitwise("And", operator.and_)
bitwise_or = _bitwise("Or", operator.or_)
bitwise_xor = _bitwise("Xor", _xor)


@ascendc("BitwiseNot<config, T=dst>(dst, src, count)")
def bitwise_not(
    dst: LocalTensor,
    src: LocalTensor,
    count: Int | None = None,
    config: structs.BitwiseNotConfig | None = None,
) -> None:
    """dst = ~src."""
    expect("bitwise_not", _INTEGERS, dst=dst, src=src)
    each_element("bitwise_not", "", operator.invert, dst, [src], count, None, wide=None)


def _mask(term: Value | Number) -> Value:
    if isinstance(term, Value):
        return nonzero(term, int32)
    return filled(select(term != 0, -1, 0), int32)


def _logical(word: str, combine: Callable[[Value, Value], Value]) -> Binary:
    name, with_scalar = f"logical_{word.lower()}", word.endswith("s")

    def call(
        dst: LocalTensor,
        src0: LocalTensor | Number,
        src1: LocalTensor | Number,
        count: Int | None = None,
        temp_buffer: LocalTensor | None = None,
        config: object = None,
    ) -> None:
        expect(name, _BOOLS, dst=dst)
        sources: list[Any] = [src0, src1]
        tensors: list[Any] = [each for each in sources if not is_number(each)] or sources
        expect(name, None, **{f"src{sources.index(each)}": each for each in tensors})
        if with_scalar and len(tensors) == 2:
            index = getattr(config, "scalar_tensor_index", 1)
            sources[index] = each_row(tensors.pop(index), 1)
        total = element_count(name, count, tensors[0])
        scratch = begin(name, temp_buffer, beside=(dst, src0, src1))
        apply(lambda a, b: _truth(combine(_mask(a), _mask(b))), dst, sources, total, scratch)

    doc = f"dst = src0 {word.rstrip('s').upper()} src1, as bools. Any value other than 0 is true."
    doc += " One source is a number, or the first element of a tensor." * with_scalar
    template = f"config: structs.Logical{word}Config, T=dst"
    function: Binary = named(call, name, doc, f"Logical{word}<{template}>(dst, src0, src1, count)")
    return function


logical_and = _logical("And", operator.and_)
logical_or = _logical("Or", operator.or_)
logical_xor = _logical("Xor", _xor)
logical_ands = _logical("Ands", operator.and_)
logical_ors = _logical("Ors", operator.or_)


@ascendc("LogicalNot<config, T=dst, U=src>(dst, src, count)")
def logical_not(
    dst: LocalTensor,
    src: LocalTensor,
    count: Int | None = None,
    config: structs.LogicalNotConfig | None = None,
) -> None:
    """dst is true where src is 0."""
    expect("logical_not", _BOOLS, dst=dst)
    expect("logical_not", None, src=src)
    each_element("logical_not", "", lambda x: _truth(~_mask(x)), dst, [src], count, None, wide=None)
