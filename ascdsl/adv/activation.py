"""Activation functions of each element. They compute in float32."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from ascdsl.adv import approximations
from ascdsl.adv.elementwise import ALL_FLOATS, FLOATS, each_element, named, unary
from ascdsl.adv.lanewise.scratch import expect
from ascdsl.adv.lanewise.values import Value, exp
from ascdsl.language.ascendc import ascendc
from ascdsl.language.core import LocalTensor
from ascdsl.language.scalars import Int, Number, convert


def _swish(x: Value, beta: Number) -> Value:
    return approximations.swish(x, x * -beta)


sigmoid = unary("Sigmoid", "1 / (1 + exp(-src))", lambda x: 1 / (exp(-x) + 1))


@ascendc("Silu<T=dst, is_reuse_source>(dst, src, count)")
def silu(
    dst: LocalTensor,
    src: LocalTensor,
    count: Int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst = src * sigmoid(src). The two must not overlap."""
    expect("silu", FLOATS, dst=dst, src=src)
    each_element("silu", "Silu", _swish, dst, [src, 1], count, temp_buffer, through_dst=True)


@ascendc("Swish<T=dst, is_reuse_source>(dst, src, count, scalar)")
def swish(
    dst: LocalTensor,
    src: LocalTensor,
    count: Int | None = None,
    scalar: Number = 1.0,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst = src * sigmoid(scalar * src). The two must not overlap."""
    expect("swish", FLOATS, dst=dst, src=src)
    sources = [src, convert(scalar, dst.dtype)]
    each_element("swish", "Swish", _swish, dst, sources, count, temp_buffer, through_dst=True)


class Gelu(Protocol):
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        count: Int | None = None,
        temp_buffer: LocalTensor | None = None,
        high_precision: bool = False,
        high_performance: bool = False,
    ) -> None: ...


def _gelu(name: str, cpp_name: str, doc: str, formula: Callable[[Value], Value]) -> Gelu:
    def call(
        dst: LocalTensor,
        src: LocalTensor,
        count: Int | None = None,
        temp_buffer: LocalTensor | None = None,
        high_precision: bool = False,
        high_performance: bool = False,
    ) -> None:
        expect(name, FLOATS, dst=dst, src=src)
        each_element(name, "Gelu", formula, dst, [src], count, temp_buffer)

    spelling = f"{cpp_name}<T=dst, high_precision, high_performance>(dst, src, temp_buffer?, count)"
    function: Gelu = named(call, name, f"{doc} The last two parameters have no effect.", spelling)
    return function


gelu = _gelu("gelu", "Gelu", "dst = GELU(src), in the form with tanh.", approximations.gelu)
faster_gelu = _gelu(
    "faster_gelu", "FasterGelu", "dst = src * sigmoid(1.702 * src).", lambda x: _swish(x, 1.702)
)
faster_gelu_v2 = _gelu(
    "faster_gelu_v2",
    "FasterGeluV2",
    "dst = GELU(src), with erf approximated by a parabola.",
    approximations.faster_gelu_v2,
)


@ascendc("SwiGLU<T=dst, is_reuse_source>(dst, src0, src1, scalar, temp_buffer?, count?)")
def swiglu(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    scalar: Number = 1.0,
    count: Int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst = src0 * src1 * sigmoid(scalar * src1). dst must not overlap a source."""
    expect("swiglu", FLOATS, dst=dst, src0=src0, src1=src1)

    def formula(x: Value, gate: Value) -> Value:
        return _swish(gate, scalar) * x

    sources = [src0, src1]
    each_element("swiglu", "SwiGLU", formula, dst, sources, count, temp_buffer, through_dst=True)


@ascendc("GeGLU<T=dst, is_reuse_source>(dst, src0, src1, temp_buffer?, count?)")
def geglu(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    count: Int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst = src0 * gelu(src1). dst must not overlap a source."""
    expect("geglu", FLOATS, dst=dst, src0=src0, src1=src1)

    def formula(x: Value, gate: Value) -> Value:
        return approximations.gelu(gate) * x

    each_element("geglu", "GeGLU", formula, dst, [src0, src1], count, temp_buffer, through_dst=True)


@ascendc("ReGlu<T=dst, is_reuse_source>(dst, src0, src1, temp_buffer?, count)")
def reglu(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    count: Int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst = src0 * max(src1, 0). It also takes bfloat16."""
    expect("reglu", ALL_FLOATS, dst=dst, src0=src0, src1=src1)

    def formula(x: Value, gate: Value) -> Value:
        return gate.at_least(0) * x

    each_element("reglu", "ReGlu", formula, dst, [src0, src1], count, temp_buffer)
